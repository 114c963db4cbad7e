package format1

import (
	"cmp"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/lifecycle"
)

func (r *Run) want(work lifecycle.Work) { r.Wanted = max(r.Wanted, work) }

func (r *Run) schedule(work lifecycle.Work, first time.Duration, tries int) {
	at := workflow.Now(r.steady).Add(min(first<<min(tries, 10), 5*time.Minute))
	if r.Scheduled = max(r.Scheduled, work); r.ScheduledAt.IsZero() || at.Before(r.ScheduledAt) {
		r.ScheduledAt = at
	}
}

func (r *Run) retryLater(work lifecycle.Work) {
	r.schedule(work, 2*time.Second, r.Retries)
	r.Retries++
}

func (r *Run) stopPass() {
	if r.interrupt != nil {
		r.interrupt()
	}
}

func (r *Run) specRefused() bool {
	return r.Deletion == nil && r.ProvisionedGeneration != r.Desired.Generation && lasting(r.Failure)
}

func (r *Run) runPass(ctx workflow.Context) {
	work := max(r.Wanted, r.Scheduled)
	r.Wanted, r.Scheduled, r.ScheduledAt = lifecycle.WorkNone, lifecycle.WorkNone, time.Time{}
	if work < lifecycle.WorkFull && r.specRefused() {
		r.ensureWatcher()
		r.publish(ctx)
		return
	}
	passing, interrupt := workflow.WithCancel(ctx)
	r.interrupt, r.work, r.delayed = interrupt, work, false
	if work > lifecycle.WorkCheck {
		r.Passes++
		r.Steps, r.Warnings = nil, nil
	}
	if work == lifecycle.WorkFull && lasting(r.Failure) {
		r.Failure = nil
	}
	if work == lifecycle.WorkFull && r.Upgrade != nil {
		r.Upgrade.Failure = nil
	}
	r.publish(ctx)

	var failure *api.Error
	switch {
	case r.Deletion != nil:
		failure = r.tearDown(passing)
	case work == lifecycle.WorkCheck:
		if failure = r.check(passing); failure == nil || lasting(failure) {
			r.ensureWatcher()
		}
	default:
		failure = r.carryOnUpgrade(passing, r.converge(passing, work))
	}
	_ = r.await(ctx, func() bool { return !r.signals.HasPending() })
	if r.interrupt = nil; passing.Err() != nil {
		r.want(work)
		r.publish(ctx)
		return
	}
	r.conclude(ctx, work, failure)
	r.publish(ctx)
	if work == lifecycle.WorkFull && (r.Failure == nil || lasting(r.Failure) && r.Wanted < lifecycle.WorkFull) {
		r.notify(ctx)
	}
}

func (r *Run) conclude(ctx workflow.Context, work lifecycle.Work, failure *api.Error) {
	previous := r.Failure
	if r.Failure = failure; r.Upgrade != nil && r.Upgrade.Failure == nil && lasting(failure) {
		r.Upgrade.Failure = failure
	}
	switch {
	case failure != nil:
		if previous == nil || previous.Type != failure.Type {
			r.say(string(failure.Type), failure.Message)
		}
	case r.Deletion != nil:
		r.Gone = true
	case work > lifecycle.WorkCheck || r.ObservedGeneration == r.Desired.Generation:
		if work > lifecycle.WorkCheck {
			r.log(r.NoteRepaired()...)
		}
		if r.ObservedGeneration != r.Desired.Generation || previous != nil {
			r.say(api.EventReady, fmt.Sprintf("generation %d", r.Desired.Generation))
		}
		r.ObservedGeneration = r.Desired.Generation
	}
	switch {
	case failure != nil && !lasting(failure):
		r.retryLater(work)
	case r.delayed:
		r.retryLater(lifecycle.WorkRepair)
	default:
		if r.Retries = 0; r.Deletion == nil && !r.specRefused() && r.Scheduled == lifecycle.WorkNone {
			var pause time.Duration
			_ = workflow.SideEffect(ctx, func(workflow.Context) any { return pause }).Get(&pause)
			r.Scheduled, r.ScheduledAt = lifecycle.WorkCheck, workflow.Now(ctx).Add(pause)
		}
	}
}

func (r *Run) startChild(ctx workflow.Context, id, workflowType string) workflow.ChildWorkflowFuture {
	options := workflow.ChildWorkflowOptions{WorkflowID: fmt.Sprintf("%s/%d", id, r.Passes), WaitForCancellation: true}
	child := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, options), workflowType)
	r.unfinished = append(r.unfinished, child)
	return child
}

func (r *Run) result(ctx workflow.Context, work workflow.Future, value any) *api.Error {
	if err := r.get(ctx, work, value); err != nil {
		return activities.Cause(err)
	}
	return nil
}

func (r *Run) check(ctx workflow.Context) *api.Error {
	var found activities.Check
	if failure := r.result(ctx, activity(ctx, "CheckDrift", false), &found); failure != nil {
		return failure
	}
	r.Infrastructure.Version = cmp.Or(found.Version, r.Infrastructure.Version)
	r.log(r.NoteDrift(found.Changes)...)
	r.RepairFailed = r.RepairFailed && len(found.Changes) > 0
	repair := len(found.Changes) > 0 && r.Desired.Record.Spec.Drift.Mode != api.DriftWarn
	if repair && !r.RepairFailed {
		r.want(lifecycle.WorkRepair)
	}
	switch {
	case found.Fault != nil:
		return found.Fault
	case repair && lasting(r.Failure):
		return r.Failure
	default:
		return r.NoteFindings(found.Findings)
	}
}
