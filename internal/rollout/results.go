package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/schedule"
)

// Outcome is how a task ended.
type Outcome string

// The outcomes.
const (
	// Succeeded has planned a member, found its way clear, had it take a request, or found it Ready.
	Succeeded Outcome = "succeeded"
	// Working is on its way, or could not be asked.
	Working Outcome = "working"
	// HeldUp waits for something that is no fault.
	HeldUp Outcome = "held-up"
	Failed Outcome = "failed"
	Gone   Outcome = "gone"
	// Moved says that someone has changed the member since the rollout did.
	Moved Outcome = "moved"
)

// Result answers a [Task].
type Result struct {
	Outcome Outcome  `json:"outcome"`
	Message string   `json:"message,omitempty"`
	Planned *Planned `json:"planned,omitempty"`
	// Before and Generation are set once the cluster's history shows the rollout's change.
	Before     int64 `json:"before,omitempty"`
	Generation int64 `json:"generation,omitempty"`
}

// Note takes the results of a batch, in the order of its tasks. Signals may have come meanwhile.
func (s *State) Note(now time.Time, batch Batch, results []Result) {
	for i, task := range batch.Tasks {
		member := &s.Members[slices.IndexFunc(s.Members, func(member Member) bool { return member.Name == task.Member.Name })]
		result := results[i]
		member.Before, member.Generation = cmp.Or(member.Before, result.Before), max(member.Generation, result.Generation)
		if member.State == task.Member.State && (task.Verb != Look || batch.Undoing == (s.Course == api.RolloutUndoing)) {
			s.note(now, member, task.Verb, result)
		}
	}
}

func (s *State) note(now time.Time, member *Member, verb Verb, result Result) {
	switch {
	case result.Outcome == Gone:
		member.enter(api.MemberGone, result.Message, now)
	case result.Outcome == Moved:
		member.enter(api.MemberKept, result.Message, now)
	case result.Outcome == Failed:
		s.fail(now, member, result.Message)
	case result.Outcome == Succeeded:
		s.succeed(now, member, verb, result)
	case result.Outcome == HeldUp && (verb == Change || verb == Undo):
		s.stepBack(now, member, verb, result.Message)
	case result.Outcome == HeldUp && member.State != api.MemberSoaking && verb == Watch:
		// A pause does not count towards the timeout.
		member.Since, member.LookAt = now, now.Add(slowestLook)
		member.say(result.Message)
	case result.Outcome == HeldUp && verb == Watch:
		member.LookAt = now.Add(pauseAfter(now.Sub(member.Since)))
		member.say(result.Message)
		s.Waves[member.Wave].rest(now, member.LookAt)
	case verb != Look && member.State != api.MemberSoaking && now.Sub(cmp.Or(member.Since, now)) > s.timeout():
		s.fail(now, member, strings.TrimSuffix(fmt.Sprintf("it was not Ready within %s: %s", s.timeout(), result.Message), ": "))
	default:
		member.Since = cmp.Or(member.Since, now)
		member.LookAt = now.Add(pauseAfter(now.Sub(member.Since)))
		member.say(result.Message)
	}
}

// rest lengthens a soak by a time in which a member runs nothing, however many do so at once.
func (w *Wave) rest(from, until time.Time) {
	if from.Before(w.RestsUntil) {
		from = w.RestsUntil
	}
	if from.Before(w.SoakUntil) && from.Before(until) {
		w.SoakUntil, w.RestsUntil = w.SoakUntil.Add(until.Sub(from)), until
	}
}

// stepBack frees the place of a member that something has come in the way of.
func (s *State) stepBack(now time.Time, member *Member, verb Verb, message string) {
	if verb == Change && s.Course == api.RolloutUndoing {
		member.enter(api.MemberPending, "", now)
		return
	}
	member.enter(api.MemberWaiting, message, now)
	member.LookAt = now.Add(quickestLook)
}

func (s *State) succeed(now time.Time, member *Member, verb Verb, result Result) {
	switch {
	case verb == Plan:
		member.Planned = result.Planned
		member.enter(api.MemberPending, result.Message, now)
	case verb == Look:
		member.Clear, member.Message = true, ""
	case verb != Watch:
		member.Sent, member.LookAt = true, now.Add(quickestLook)
	case member.State == api.MemberUndoing:
		member.enter(api.MemberUndone, "", now)
	default:
		if member.State == api.MemberChanging {
			member.enter(api.MemberSoaking, "", now)
		}
		// The cluster remembers when it was Degraded, so rare looks miss nothing.
		until := s.Waves[member.Wave].SoakUntil
		member.Clear, member.Message = !until.IsZero() && !now.Before(until), ""
		if member.LookAt = now.Add(5 * pauseAfter(now.Sub(member.Since))); until.After(now) {
			member.LookAt = schedule.Earliest(member.LookAt, until)
		}
	}
}

// Temporal Cloud charges for each query, so looks get rarer as a wait goes on.
const (
	quickestLook = time.Second
	slowestLook  = time.Minute
)

func pauseAfter(waited time.Duration) time.Duration { return min(quickestLook+waited/10, slowestLook) }

func (s *State) timeout() time.Duration {
	if change := s.Rollout.Change; change.Version != "" || change.NodeImage {
		return s.Rollout.Timeout.Or(6 * time.Hour)
	}
	return s.Rollout.Timeout.Or(30 * time.Minute)
}

func (s *State) fail(now time.Time, member *Member, message string) {
	if member.State == api.MemberUndoing || member.State == api.MemberWaiting && s.Course == api.RolloutUndoing {
		member.enter(api.MemberStuck, message, now)
		return
	}
	member.enter(api.MemberFailed, message, now)
	if s.Course != api.RolloutRunning || s.Halted {
		return
	}
	if s.Message = member.Name + " has failed: " + member.Message; s.Rollout.OnFailure == api.OnFailureUndo {
		s.beginUndo(now)
	} else {
		s.halt(now, s.Message)
	}
}
