package lifecycle

import (
	"slices"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Work is how much a pass does. Each kind includes those before it.
type Work int

// The kinds of pass. Their numbers are stored.
const (
	// WorkNone only stops the watcher, for a pause.
	WorkNone Work = iota
	// WorkCheck only looks.
	WorkCheck
	// WorkRepair runs every step, but leaves addons that have failed to a person.
	WorkRepair
	// WorkFull runs every step.
	WorkFull
)

func (w Work) String() string { return [...]string{"none", "check", "repair", "full"}[w] }

// Stage is one part of a pass. All but StageAddons are one child workflow or one activity.
type Stage string

// The stages.
const (
	// StageConverge provisions or imports.
	StageConverge Stage = "converge"
	// StageUnwatch stops the watcher, which must succeed. StageSilence only tries to.
	StageUnwatch Stage = "unwatch"
	StageSilence Stage = "silence"
	StageAddons  Stage = "addons"
	StageUpgrade Stage = "upgrade"
	StageCheck   Stage = "check"
	// StageRecord brings the cluster's own record up to date with what is under way.
	StageRecord Stage = "record"
	StageSleep  Stage = "sleep"
	StageWake   Stage = "wake"
	// StageSurvey lists what a destroy removes. StageResurvey does so again after the drain.
	StageSurvey   Stage = "survey"
	StageResurvey Stage = "resurvey"
	StageDrain    Stage = "drain"
	StageDestroy  Stage = "destroy"
	StageDetach   Stage = "detach"
)

// Pass is one round of work, from the first step on: those that are done already cost only a look.
type Pass struct {
	Work       Work  `json:"work"`
	Generation int64 `json:"generation"`
	// Stage is running, and Ahead are still to come.
	Stage Stage   `json:"stage,omitempty"`
	Ahead []Stage `json:"ahead,omitempty"`
	// Interrupted says that the pass starts nothing more, and is run again.
	Interrupted bool       `json:"interrupted,omitempty"`
	Failure     *api.Error `json:"failure,omitempty"`

	// Reached says that provisioning has got through to the API server.
	Reached bool `json:"reached,omitempty"`
	// Recording says that the running stage writes news into the cluster's record.
	Recording bool       `json:"recording,omitempty"`
	Addons    []AddonJob `json:"addons,omitempty"`
	// Delayed says that an addon has failed for a reason that may go away by itself.
	Delayed bool `json:"delayed,omitempty"`
	// OnlyUnfinished limits the upgrade to the stage that it had begun.
	OnlyUnfinished bool `json:"onlyUnfinished,omitempty"`
	// Sleeps says that the pass takes the nodes away. Unwoken is why they have not come back for it.
	Sleeps  bool          `json:"sleeps,omitempty"`
	Unwoken *api.Error    `json:"unwoken,omitempty"`
	Depth   cluster.Depth `json:"depth,omitempty"`
	// Pause is the time until the next check, if this pass has drawn it.
	Pause time.Duration `json:"pause,omitempty"`
	// Survey is what a destroy has found.
	Survey cluster.Survey `json:"survey,omitzero"`
}

func (s *State) want(work Work) { s.Wanted = max(s.Wanted, work) }

// schedule leaves an earlier date, or more work, as it is.
func (s *State) schedule(work Work, at time.Time) {
	if s.Scheduled = max(s.Scheduled, work); s.ScheduledAt.IsZero() || at.Before(s.ScheduledAt) {
		s.ScheduledAt = at
	}
}

// specRefused reports whether the spec waits for a person. Trying it unasked could make and delete things, or shut people out, for ever.
func (s *State) specRefused() bool {
	return s.Deletion == nil && s.ProvisionedGeneration != s.Desired.Generation && lasting(s.Failure)
}

// lasting reports whether a failure needs someone to act.
func lasting(failure *api.Error) bool { return failure != nil && !failure.Type.Transient() }

// beginPass reports whether one was due.
func (m *machine) beginPass() bool {
	switch {
	case !m.Desired.Exists() || m.Gone || m.Run.holdsPassesBack():
		return false
	case !m.mayWork():
		return m.beginPausedPass()
	case m.sleeps() && m.Rest == cluster.Asleep:
		m.Wanted, m.Scheduled, m.ScheduledAt = WorkNone, WorkNone, time.Time{}
		return false
	case m.Failure == nil && m.Scheduled < WorkRepair && (!m.CaughtUp() || m.Deletion != nil):
		// Work that is neither done nor failed is never left lying.
		m.want(WorkRepair)
	case m.Failure == nil && m.restIsDue():
		m.want(WorkCheck)
	case m.Wanted == WorkNone:
		return false
	}
	work := max(m.Wanted, m.Scheduled)
	m.Wanted, m.Scheduled, m.ScheduledAt = WorkNone, WorkNone, time.Time{}
	if work < WorkFull && m.specRefused() {
		m.ensureWatcher()
		return false
	}
	if work == WorkFull {
		m.forgetFailure()
	}
	switch {
	case m.Deletion != nil:
		m.begin(max(work, WorkRepair), m.withWake(deletionStages(m.Deletion.Action)...)...)
	case m.sleepIsDue():
		// It counts as a check, since it mends nothing.
		m.begin(WorkCheck, StageUnwatch, StageSleep, StageRecord)
		m.Run.Pass.Sleeps = true
	case work == WorkCheck:
		depth := m.nextDepth()
		m.begin(work, m.withWake(StageCheck, StageRecord)...)
		m.Run.Pass.Depth = depth
	default:
		m.begin(work, m.withWake(StageConverge, StageUnwatch, StageAddons, StageUpgrade, StageRecord)...)
	}
	return true
}

// beginPausedPass does what a pause waits for: the end of an upgrade's stage that a new run has cut short, and of the watcher.
func (m *machine) beginPausedPass() bool {
	switch {
	case m.Upgrading && m.Upgrade != nil && m.Upgrade.Stage.Kind != "" && m.Upgrade.Failure == nil:
		m.begin(WorkRepair, StageUpgrade)
		m.Run.Pass.OnlyUnfinished = true
	case !m.Halted:
		m.Halted, m.Upgrading = true, false
		m.begin(WorkNone, StageSilence, StageRecord)
	default:
		return false
	}
	return true
}

func (m *machine) begin(work Work, stages ...Stage) {
	m.Run.Pass, m.Upgrading = &Pass{Work: work, Generation: m.Desired.Generation, Ahead: stages}, false
	if work > WorkCheck || slices.Contains(stages, StageSleep) || slices.Contains(stages, StageWake) {
		m.Passes++
		m.Steps, m.Warnings, m.Listening.Sighted = nil, nil, false
	}
}

// forgetFailure is for a pass that someone has asked for, who may have mended the cause.
func (m *machine) forgetFailure() {
	if m.Unmended = nil; lasting(m.Failure) {
		m.Failure = nil
	}
	if m.Upgrade != nil {
		m.Upgrade.Failure = nil
	}
}

// interrupt leaves a pause's own pass alone, which is short and does no harm.
func (m *machine) interrupt() {
	if pass := m.Run.Pass; pass != nil && pass.Work != WorkNone && !pass.Interrupted {
		pass.Interrupted = true
		m.do(CancelPass{})
	}
}

// proceed starts the next stage that has something to do, or ends the pass.
func (m *machine) proceed() {
	pass := m.Run.Pass
	for len(pass.Ahead) > 0 && !pass.Interrupted {
		pass.Stage, pass.Ahead = pass.Ahead[0], pass.Ahead[1:]
		if m.enter(pass) {
			return
		}
	}
	m.Run.Pass, m.Run.Repeatable = nil, ""
	switch {
	case pass.Work == WorkNone:
	case pass.Interrupted:
		m.want(pass.Work)
	default:
		m.conclude(pass)
	}
}

// enter reports whether the pass's stage has started something.
func (m *machine) enter(pass *Pass) bool {
	needed := true
	switch pass.Stage {
	case StageAddons:
		return m.enterAddons(pass)
	case StageConverge:
		pass.Recording, m.Unrecorded = m.Unrecorded, false
	case StageUnwatch:
		// A watcher of an earlier generation would put back what this one changes.
		needed = (m.Deletion != nil || pass.Sleeps || m.WatchedGeneration != m.Desired.Generation) && m.dismissWatcher()
	case StageSilence:
		needed = m.dismissWatcher()
	case StageUpgrade:
		needed = m.enterUpgrade(pass)
	case StageSleep, StageWake:
		m.enterRest()
	case StageRecord:
		if needed = m.Unrecorded && m.ProvisionedGeneration > 0 && (pass.Failure == nil || lasting(pass.Failure)); needed {
			pass.Recording, m.Unrecorded = true, false
		}
	default:
		m.enterTeardown(pass)
	}
	if needed {
		m.do(RunStage{Stage: pass.Stage})
	}
	return needed
}

func (e StageEnded) happen(m *machine) {
	pass := m.Run.Pass
	m.Unrecorded, pass.Recording = m.Unrecorded || pass.Recording && e.Failure != nil, false
	switch pass.Stage {
	case StageConverge:
		m.leaveConverge(pass, e)
	case StageUnwatch, StageSilence:
		if m.Watching = e.Failure != nil; m.Watching && pass.Stage == StageUnwatch {
			pass.abandon(e.Failure)
		}
	case StageUpgrade:
		m.leaveUpgrade(pass, e)
	case StageCheck:
		m.leaveCheck(pass, e)
	case StageSleep, StageWake:
		m.leaveRest(pass, e.Failure)
	case StageRecord:
		// The record only serves a recovery, so the next pass may as well write it.
	default:
		m.leaveTeardown(pass, e)
	}
	m.proceed()
}

// abandon ends the pass with a failure.
func (p *Pass) abandon(failure *api.Error) { p.Failure, p.Ahead = Combine(p.Failure, failure), nil }

func (m *machine) leaveConverge(pass *Pass, result StageEnded) {
	m.RepairFailed = !pass.Interrupted && lasting(result.Failure)
	switch {
	case pass.Interrupted:
	case result.Failure == nil:
		m.Infrastructure, m.ProvisionedGeneration = result.Infrastructure, pass.Generation
	case pass.Reached:
		pass.Failure = result.Failure
	default:
		pass.abandon(result.Failure)
	}
}
