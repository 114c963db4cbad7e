package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/lifecycle"
	"github.com/slipway-eks/slipway/internal/schedule"
)

// carryOut never blocks. What an effect comes to is posted as an event.
func (s *shell) carryOut(effect lifecycle.Effect) {
	ctx, name := s.steady, s.state.Run.Name
	switch effect := effect.(type) {
	case lifecycle.Judge:
		s.judge(effect.Request)
	case lifecycle.Answer:
		s.answers[effect.ID] = effect
	case lifecycle.Tell:
		s.postAfter(start(s.workflows.asMessage(ctx, "Answer the waiting requests"), activities.NameTell, effect.Notice), lifecycle.Told{})
	case lifecycle.Brief:
		news := activities.Briefing{Headline: effect.Headline, Waiters: effect.Waiters}
		s.postAfter(start(s.workflows.asCheck(ctx, "Show the waiting requests the step"), activities.NameBrief, news), lifecycle.Briefed{})
	case lifecycle.RunStage:
		s.runStage(effect.Stage)
	case lifecycle.RunAddon:
		s.runAddon(effect.Index, effect.Job)
	case lifecycle.HoldUpgrade:
		child := s.upgrade
		// This waits for the child to have started, and fails only if it has ended.
		workflow.Go(ctx, func(ctx workflow.Context) { child.SignalChildWorkflow(ctx, signalHold, nil) })
	case lifecycle.CancelPass:
		cancel(&s.cancelPass)
	case lifecycle.CountPass:
		if tell := s.workflows.PassEnded; tell != nil && !workflow.IsReplaying(ctx) {
			tell(name, effect.Work, effect.Failure)
		}
	case lifecycle.StartWatcher:
		s.startWatcher(effect.Watched)
	case lifecycle.CancelWatcher:
		cancel(&s.cancelWatcher)
	case lifecycle.Glance:
		s.glance(effect)
	case lifecycle.DoubtRecords:
		s.doubtRecords()
	case lifecycle.SetTimer:
		s.setTimer(effect)
	case lifecycle.DrawCheck:
		s.post(lifecycle.CheckDrawn{After: s.drawCheck()})
	case lifecycle.ReadClock:
		s.post(lifecycle.ClockRead{Reading: s.readClock(effect.Since)})
	case lifecycle.Announce:
		s.announcer.announce(ctx, effect.Notification, []api.Labels{effect.Notification.Labels})
	case lifecycle.Recall:
		s.recall()
	case lifecycle.Log:
		workflow.GetLogger(ctx).Info(effect.Event.Reason, "cluster", name, "message", effect.Event.Message, "object", effect.Event.Object)
	}
}

func cancel(work *workflow.CancelFunc) {
	if *work != nil {
		(*work)()
	}
	*work = nil
}

// postWhen posts the event that wait returns, unless that is nil.
func (s *shell) postWhen(wait func(workflow.Context) lifecycle.Event) {
	workflow.Go(s.steady, func(ctx workflow.Context) {
		if event := wait(ctx); event != nil {
			s.post(event)
		}
	})
}

// postAfter is for work whose failure changes nothing.
func (s *shell) postAfter(work workflow.Future, event lifecycle.Event) {
	s.postWhen(func(ctx workflow.Context) lifecycle.Event {
		await(ctx, work.IsReady)
		return event
	})
}

func (s *shell) judge(request lifecycle.Requested) {
	checking := s.workflows.asCheck(s.steady, "Check the request")
	asked := activities.Admission{Name: s.state.Run.Name, Stored: s.state.Stored, Request: request.Body, Waiter: request.Waiter, UpdateID: request.ID}
	pool := s.state.Desired.Record.Spec.WorkerPool
	if request.Update == api.UpdateApply {
		pool = poolOf(request.Body)
	}
	if request.Update == api.UpdateDelete {
		verdict := s.workflows.startIn(checking, pool, string(activities.NameAdmitDelete), activities.DeleteAdmission{Admission: asked, Teardown: s.state.Teardown})
		s.postWhen(func(ctx workflow.Context) lifecycle.Event {
			var deletion lifecycle.Deletion
			if err := getWhole(ctx, verdict, &deletion); err != nil {
				return lifecycle.Judged{Refusal: activities.Cause(err)}
			}
			return lifecycle.Judged{Deletion: &deletion}
		})
		return
	}
	admit := map[string]activities.Name[activities.Admission, cluster.Stored]{
		api.UpdateApply: activities.NameAdmitApply, api.UpdateInstallAddon: activities.NameAdmitInstallAddon,
		api.UpdateConfigureAddon: activities.NameAdmitConfigureAddon, api.UpdateDeleteAddon: activities.NameAdmitDeleteAddon,
	}[request.Update]
	verdict := s.workflows.startIn(checking, pool, string(admit), asked)
	s.postWhen(func(ctx workflow.Context) lifecycle.Event {
		var next cluster.Stored
		if err := getWhole(ctx, verdict, &next); err != nil {
			return lifecycle.Judged{Refusal: activities.Cause(err)}
		}
		return lifecycle.Judged{Change: new(lifecycle.ChangeBetween(asked.Stored, next))}
	})
}

func (s *shell) recall() {
	memory := start(s.workflows.asMessage(s.steady, "Take the state back from the latest run"), activities.NameRecall, s.state.Run.Name)
	s.postWhen(func(ctx workflow.Context) lifecycle.Event {
		var recalled lifecycle.Recalled
		if err := getWhole(ctx, memory, &recalled.Memory); err != nil {
			recalled.Failure = activities.Cause(err)
		}
		return recalled
	})
}

func (s *shell) setTimer(set lifecycle.SetTimer) {
	cancel(&s.cancelTimer)
	if set.At.IsZero() {
		return
	}
	summary := "Wait for the next " + set.For.String() + " pass"
	if set.Alarm {
		summary = "Wait for the schedule"
	} else if set.For == lifecycle.WorkNone {
		summary = "Wait for the first spec"
	}
	var timing workflow.Context
	timing, s.cancelTimer = workflow.WithCancel(s.steady)
	timer := workflow.NewTimerWithOptions(timing, max(0, set.At.Sub(workflow.Now(timing))), workflow.TimerOptions{Summary: summary})
	s.postWhen(func(ctx workflow.Context) lifecycle.Event {
		if timer.Get(ctx, nil) != nil {
			return nil
		}
		return lifecycle.TimerFired{At: set.At}
	})
}

func (s *shell) drawCheck() (pause time.Duration) {
	// A number always decodes.
	_ = workflow.SideEffect(s.steady, func(workflow.Context) any {
		return activities.DrawPause(s.workflows.CheckInterval) //workflowcheck:ignore
	}).Get(&pause)
	return pause
}

// readClock puts its answer into the history, since the rules of a time zone change.
func (s *shell) readClock(since time.Time) (reading schedule.Reading) {
	spec, now := s.state.Desired.Record.Spec, workflow.Now(s.steady)
	// It was encoded from that type.
	_ = workflow.SideEffect(s.steady, func(workflow.Context) any {
		return schedule.Read(spec.Sleep, spec.Maintenance, since, now) //workflowcheck:ignore
	}).Get(&reading)
	return reading
}
