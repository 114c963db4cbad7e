package rollout

import (
	"fmt"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Signal is what a person asks of a rollout.
type Signal struct {
	// Name is such as [api.SignalPause]. Only an approval has a wave.
	Name string
	api.Approval
}

// Hear notes in the events what it has made of a signal.
func (s *State) Hear(now time.Time, signal Signal) {
	message := "taken"
	if why := s.obey(now, signal); why != "" {
		message = "dropped: " + why
	}
	if signal.Reason != "" {
		message += " (" + cluster.Abridge(signal.Reason, api.MaxReasonBytes) + ")"
	}
	s.Events = append(s.Events, api.Event{Time: now, Reason: signal.Name, Message: message, By: cluster.Abridge(signal.By, api.MaxByBytes)})
	s.Events = s.Events[max(0, len(s.Events)-maxEvents):]
}

// obey returns why it does not.
func (s *State) obey(now time.Time, signal Signal) string {
	undoable := s.Course == api.RolloutRunning || s.Course == api.RolloutDone || s.Course == api.RolloutAborted
	switch {
	case signal.Name == api.SignalUndo && undoable:
		s.Paused, s.Halted = false, false
		s.beginUndo(now)
	case s.Course.Ended():
		return "the rollout has ended"
	case signal.Name == api.SignalAbort, signal.Name == api.SignalUndo && s.Course == api.RolloutPlanning:
		s.end(now, api.RolloutAborted, s.Message)
	case signal.Name == api.SignalPause:
		s.Paused = true
	case signal.Name == api.SignalResume, signal.Name == api.SignalUndo:
		s.resume(now)
	case !s.awaitsApproval():
		return "no wave waits for approval"
	case signal.Wave != s.Wave+1:
		return fmt.Sprintf(`it is wave %d that waits, so the signal needs {"wave": %[1]d}`, s.Wave+1)
	default:
		s.Waves[s.Wave].Approved = true
	}
	return ""
}

// resume tries the members that have failed again, and starts their wave's soak anew.
func (s *State) resume(now time.Time) {
	if s.Paused = false; !s.Halted {
		return
	}
	s.Halted, s.Message = false, ""
	if s.Course == api.RolloutUndoing {
		for _, member := range s.those(api.MemberStuck) {
			member.enter(api.MemberPending, "", now)
			s.Wave = max(s.Wave, member.Wave)
		}
		return
	}
	s.Waves[s.Wave].SoakUntil = time.Time{}
	for _, member := range s.those(api.MemberFailed) {
		member.enter(api.MemberPending, "", now)
	}
}

func (s *State) beginUndo(now time.Time) {
	s.Course = api.RolloutUndoing
	for _, member := range s.those(api.MemberWaiting, api.MemberStuck) {
		member.enter(api.MemberPending, "", now)
	}
	// An undo that was aborted has left the wave where it had come to.
	for _, member := range s.Members {
		if member.Before > 0 {
			s.Wave = max(s.Wave, member.Wave)
		}
	}
}
