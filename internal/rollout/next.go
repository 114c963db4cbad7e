package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/schedule"
)

const (
	// tasksAtOnce bounds one activity's input and result, and plansAtOnce its length.
	tasksAtOnce = 100
	plansAtOnce = 24
	// maxMessageBytes keeps the state of the most members within a payload.
	maxMessageBytes = 300
	maxEvents       = 50
)

// Verb says what a task does.
type Verb string

// The verbs.
const (
	Plan Verb = "plan"
	// Look asks whether anything is in a member's way, and Watch how it has fared since it was sent a request.
	Look  Verb = "look"
	Watch Verb = "watch"
	// Change and Undo send it a request.
	Change Verb = "change"
	Undo   Verb = "undo"
)

// Task is one thing to do for one member.
type Task struct {
	Verb   Verb   `json:"verb"`
	Member Member `json:"member"`
}

// Batch is tasks that can be done at once.
type Batch struct {
	// Rollout has only the specs of these tasks.
	Rollout api.Rollout `json:"rollout"`
	Undoing bool        `json:"undoing,omitempty"`
	Tasks   []Task      `json:"tasks"`
}

// Next moves the rollout on as far as it can by itself. It returns what is to be done, or else when to ask again, which may be never.
func (s *State) Next(now time.Time) (batch Batch, wakeAt time.Time) {
	for s.advance(now) {
	}
	batch.Rollout, batch.Undoing = s.Rollout, s.Course == api.RolloutUndoing
	batch.Rollout.Waves, batch.Rollout.Change.Specs = nil, nil
	limit := tasksAtOnce
	if s.Course == api.RolloutPlanning {
		limit = plansAtOnce
	}
	for i := range s.Members {
		member := &s.Members[i]
		switch verb := s.verbFor(member); {
		case verb == "":
		case member.LookAt.After(now):
			wakeAt = schedule.Earliest(wakeAt, member.LookAt)
		case len(batch.Tasks) < limit:
			batch.Tasks = append(batch.Tasks, Task{verb, *member})
			if at := slices.IndexFunc(s.Rollout.Change.Specs, func(spec api.Spec) bool { return spec.Name == member.Name }); at >= 0 && (verb == Plan || verb == Change) {
				batch.Rollout.Change.Specs = append(batch.Rollout.Change.Specs, s.Rollout.Change.Specs[at])
			}
		}
	}
	return batch, wakeAt
}

func (s *State) verbFor(member *Member) Verb {
	switch {
	case s.Course.Ended():
		return ""
	case s.Course == api.RolloutPlanning && member.Planned == nil && member.State == api.MemberPending:
		return Plan
	case member.State == api.MemberChanging && !member.Sent:
		return Change
	case member.State == api.MemberUndoing && !member.Sent:
		return Undo
	case member.State == api.MemberChanging, member.State == api.MemberUndoing:
		return Watch
	case s.Halted:
		return ""
	case member.State == api.MemberSoaking && s.Course == api.RolloutRunning:
		return Watch
	case member.State == api.MemberWaiting && !member.Clear && !s.Paused:
		return Look
	default:
		return ""
	}
}

// advance reports whether it has changed something.
func (s *State) advance(now time.Time) bool {
	switch {
	case s.Course == api.RolloutPlanning:
		return s.endPlanning(now)
	case s.Course.Ended() || s.Paused || s.Halted:
		return false
	case s.Course == api.RolloutUndoing:
		return s.advanceUndo(now)
	case s.awaitsApproval():
		if wave := &s.Waves[s.Wave]; !wave.Asked {
			wave.Asked = true
			s.announce(now, api.NotifyApprovalWaiting, s.Waves[s.Wave:s.Wave+1], "wave %d waits for `slipway rollout approve %s --wave %[1]d`", s.Wave+1, s.Rollout.Name)
		}
		return false
	}
	for _, member := range s.those(api.MemberPending) {
		if member.Wave == s.Wave {
			member.enter(api.MemberWaiting, "", now)
		}
	}
	s.admit(api.MemberChanging, now)
	return len(s.those(api.MemberWaiting, api.MemberChanging)) == 0 && s.soak(now)
}

func (s *State) endPlanning(now time.Time) bool {
	if slices.ContainsFunc(s.those(api.MemberPending), func(member *Member) bool { return member.Planned == nil }) {
		return false
	}
	switch failed := s.those(api.MemberFailed); {
	case len(failed) > 0:
		s.end(now, api.RolloutRefused, fmt.Sprintf("%d of the members cannot take the change, so none was changed. %s: %s", len(failed), failed[0].Name, failed[0].Message))
	case s.Rollout.DryRun:
		s.Course = api.RolloutPlanned
	default:
		s.Course = api.RolloutRunning
	}
	return true
}

// admit gives the wave's free places to members that nothing holds up. One that waits takes no place.
func (s *State) admit(state api.MemberState, now time.Time) {
	free := int(cmp.Or(s.Rollout.Waves[s.Wave].Parallel, 1)) - len(s.those(state))
	for _, member := range s.those(api.MemberWaiting) {
		if member.Clear && free > 0 {
			member.enter(state, "", now)
			free--
		}
	}
}

// soak reports whether the wave has passed. Each member must have been seen healthy at its end.
func (s *State) soak(now time.Time) bool {
	wave, soaking := &s.Waves[s.Wave], s.those(api.MemberSoaking)
	if wave.SoakUntil.IsZero() {
		wave.SoakUntil = now.Add(s.Rollout.Waves[s.Wave].Soak.Or(0))
		for _, member := range soaking {
			member.Clear, member.LookAt = false, schedule.Earliest(member.LookAt, wave.SoakUntil)
		}
	}
	if slices.ContainsFunc(soaking, func(member *Member) bool { return !member.Clear }) {
		return false
	}
	for _, member := range soaking {
		member.enter(api.MemberDone, "", now)
	}
	if s.Wave == len(s.Waves)-1 {
		s.end(now, api.RolloutDone, "")
	} else {
		s.Wave++
	}
	return true
}

// advanceUndo goes through the waves backwards, once the changes in flight have ended.
func (s *State) advanceUndo(now time.Time) bool {
	if len(s.those(api.MemberChanging)) > 0 {
		return false
	}
	for _, member := range s.those(api.MemberPending, api.MemberSoaking, api.MemberDone, api.MemberFailed) {
		if member.Wave == s.Wave && member.Before > 0 {
			member.enter(api.MemberWaiting, "", now)
		} else if member.Wave == s.Wave && member.State == api.MemberSoaking {
			member.enter(api.MemberDone, "", now)
		}
	}
	s.admit(api.MemberUndoing, now)
	// One that is held up, such as by its sleep, must not keep the earlier waves on a bad change.
	isNext := func(member *Member) bool { return member.Message == "" || s.Wave == 0 }
	switch stuck := s.those(api.MemberStuck); {
	case len(s.those(api.MemberUndoing)) > 0 || slices.ContainsFunc(s.those(api.MemberWaiting), isNext):
		return false
	case s.Wave > 0:
		s.Wave--
	case len(stuck) > 0:
		s.halt(now, fmt.Sprintf("%d of the members could not be undone. %s: %s", len(stuck), stuck[0].Name, stuck[0].Message))
	default:
		tally := fmt.Sprintf("%d went back, and %d kept the change", len(s.those(api.MemberUndone)), len(s.those(api.MemberKept)))
		s.end(now, api.RolloutUndone, strings.TrimPrefix(s.Message+"; "+tally, "; "))
	}
	return true
}

func (m *Member) enter(state api.MemberState, message string, now time.Time) {
	m.State, m.Since, m.LookAt, m.Clear, m.Sent = state, now, time.Time{}, false, false
	m.say(message)
}

func (m *Member) say(message string) { m.Message = cluster.Abridge(message, maxMessageBytes) }

func (s *State) halt(now time.Time, message string) {
	s.Halted, s.Message = true, message
	s.announce(now, api.NotifyRolloutHalted, s.Waves, "%s", message)
}

func (s *State) end(now time.Time, phase api.RolloutPhase, message string) {
	if s.Course, s.Message = phase, message; !s.Rollout.DryRun {
		s.announce(now, api.NotifyRolloutEnded, s.Waves, "%s", strings.TrimSuffix(string(phase)+": "+message, ": "))
	}
}

func (s *State) announce(now time.Time, reason api.NotificationReason, about []Wave, format string, args ...any) {
	s.Announced++
	notice := Notice{Notification: api.Notification{
		ID: cluster.Digest(s.Rollout.Name, fmt.Sprint(s.StartedAt.UnixNano(), s.Announced))[:32], Time: now.UTC(), Reason: reason,
		Rollout: s.Rollout.Name, Message: fmt.Sprintf(format, args...),
	}}
	for _, wave := range about {
		notice.Labels = append(notice.Labels, wave.Labels)
	}
	s.Outbox = append(s.Outbox, notice)
}
