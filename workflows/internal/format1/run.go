// Package format1 replays the runs of ReconcileCluster that format 1 began, to learn their state.
//
// It never does new work: at a run's first new task it stops where it is, and the state machine takes over.
// A replay compares only the kinds, names and order of commands, so they have no inputs here. That order, and
// with it every wait and coroutine, must stay exactly as it was released, faults included.
package format1

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/lifecycle"
)

// state is embedded under another name, which leaves State for the method.
type state = lifecycle.State

// Run is one run that is being replayed.
type Run struct {
	// Ended says that the history went on to the run's end, which was Err.
	Ended bool
	Err   error

	state
	steady  workflow.Context
	present func() bool
	show    func(*lifecycle.State)
	signals workflow.Selector
	// unfinished holds the children and the signals to waiters, which the run must not end before.
	unfinished, outbox []workflow.Future

	admitting, refused, settled bool
	// interrupt is nil between passes, and work is the running one's.
	interrupt        workflow.CancelFunc
	work             lifecycle.Work
	reached, delayed bool
	watch            *watch
	earlyEnds        int
}

// Start begins the replay. present says when it is over, listen registers the handlers, and show is given each state.
func Start(steady workflow.Context, start lifecycle.State, present func() bool, listen func(workflow.Context) error, show func(*lifecycle.State)) *Run {
	r := &Run{state: start, steady: steady, present: present, show: show}
	workflow.Go(steady, func(ctx workflow.Context) {
		r.takeSignals(ctx)
		if r.Err = listen(ctx); r.Err == nil {
			r.Err = r.run(ctx)
		}
		r.Ended = true
	})
	return r
}

// State is what the replay has come to.
func (r *Run) State() lifecycle.State {
	s := r.state
	if s.Halted = r.settled; r.interrupt != nil {
		s.Run.Pass = &lifecycle.Pass{Work: r.work}
	}
	if r.watch != nil {
		s.Run.Watcher = &lifecycle.Watcher{}
	}
	return s
}

// Leave interrupts the pass, and returns a test of whether all has wound down.
func (r *Run) Leave(ctx workflow.Context) (woundDown func() bool) {
	r.stopPass()
	// The selector holds on to the first new signal until its coroutine has had a turn.
	turn, done := workflow.NewFuture(ctx)
	workflow.Go(ctx, func(workflow.Context) { done.Set(nil, nil) })
	_ = turn.Get(ctx, nil)
	return func() bool { return allReady(r.unfinished) && allReady(r.outbox) }
}

func allReady(futures []workflow.Future) bool {
	return !slices.ContainsFunc(futures, func(future workflow.Future) bool { return !future.IsReady() })
}

// stay never returns once the replay is over. It follows every wait.
func (r *Run) stay(ctx workflow.Context) {
	if r.present() {
		workflow.NewChannel(ctx).Receive(ctx, nil)
	}
}

func (r *Run) await(ctx workflow.Context, condition func() bool) error {
	err := workflow.Await(ctx, condition)
	r.stay(ctx)
	return err
}

func (r *Run) get(ctx workflow.Context, future workflow.Future, result any) error {
	err := future.Get(ctx, result)
	r.stay(ctx)
	return err
}

func (r *Run) awaitUntil(ctx workflow.Context, deadline time.Time, condition func() bool) (met bool) {
	timing, cancel := workflow.WithCancel(ctx)
	timer := workflow.NewTimer(timing, deadline.Sub(workflow.Now(ctx)))
	_ = r.await(ctx, func() bool { return condition() || timer.IsReady() })
	met = condition()
	cancel()
	return met
}

func activity(ctx workflow.Context, name string, waitForCancellation bool) workflow.Future {
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute, WaitForCancellation: waitForCancellation}), name)
}

func (r *Run) run(ctx workflow.Context) error {
	r.publish(ctx)
	if !r.Desired.Exists() {
		r.awaitUntil(ctx, workflow.Now(ctx).Add(time.Minute), func() bool { return r.Desired.Exists() || r.refused })
		if _ = r.await(ctx, func() bool { return r.Desired.Exists() || workflow.AllHandlersFinished(ctx) }); !r.Desired.Exists() {
			return errors.New("no spec was accepted")
		}
	}
	if r.Watching {
		r.ensureWatcher()
	}
	quiet := func() bool { return workflow.AllHandlersFinished(ctx) && !r.signals.HasPending() && allReady(r.outbox) }
	for {
		switch {
		case r.Gone:
			return r.await(ctx, quiet)
		case historyIsLong(ctx):
			_ = r.await(ctx, quiet)
			return workflow.NewContinueAsNewError(ctx, api.WorkflowReconcileCluster)
		case r.mustSettle():
			_ = r.stopWatcher(ctx)
			r.settled = r.Paused
			r.publish(ctx)
		case r.passIsDue():
			r.runPass(ctx)
		default:
			r.idle(ctx)
		}
	}
}

func historyIsLong(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return info.GetContinueAsNewSuggested() || info.GetCurrentHistoryLength() > 1000
}

func (r *Run) mayWork() bool { return !r.Paused || r.Deletion != nil }

func (r *Run) passIsDue() bool { return r.Wanted != lifecycle.WorkNone && r.mayWork() }

func (r *Run) mustSettle() bool { return !r.mayWork() && r.Watching && !r.settled }

func (r *Run) idle(ctx workflow.Context) {
	at, paused := r.ScheduledAt, !r.mayWork()
	wake := func() bool {
		return r.passIsDue() || r.mustSettle() || historyIsLong(ctx) || !r.ScheduledAt.Equal(at) || paused == r.mayWork()
	}
	if at.IsZero() || paused {
		_ = r.await(ctx, wake)
	} else if !r.awaitUntil(ctx, at, wake) {
		r.want(r.Scheduled)
	}
}

func (r *Run) phase() api.Phase {
	current := r.ObservedGeneration == r.Desired.Generation
	switch {
	case r.Deletion != nil:
		return api.PhaseDeleting
	case r.Failure != nil && (current || lasting(r.Failure)), current && r.UnhealthyAddons() != nil:
		return api.PhaseDegraded
	case r.ObservedGeneration == 0 && !r.Desired.Record.IsManaged():
		return api.PhaseImporting
	case r.ObservedGeneration == 0:
		return api.PhaseProvisioning
	case r.Upgrade != nil:
		return api.PhaseUpgrading
	case !current:
		return api.PhaseUpdating
	default:
		return api.PhaseReady
	}
}

func (r *Run) publish(ctx workflow.Context) {
	if !r.Desired.Exists() {
		return
	}
	shown := r.State()
	shown.StampConditions(workflow.Now(ctx))
	r.Conditions = shown.Conditions
	r.show(&shown)

	spec, current := r.Desired.Record.Spec, workflow.GetTypedSearchAttributes(ctx)
	version := cmp.Or(spec.Version, r.Infrastructure.Version)
	if r.Upgrade != nil && r.Deletion == nil {
		version = cmp.Or(r.Upgrade.Running, version)
	}
	var updates []temporal.SearchAttributeUpdate
	for _, attribute := range [][2]string{
		{api.AttributePhase, string(r.phase())}, {api.AttributeMode, string(spec.Mode)}, {api.AttributeRegion, spec.AWS.Region}, {api.AttributeVersion, string(version)},
	} {
		key := temporal.NewSearchAttributeKeyKeyword(attribute[0])
		if have, _ := current.GetKeyword(key); have != attribute[1] {
			updates = append(updates, key.ValueSet(attribute[1]))
		}
	}
	if len(updates) > 0 {
		_ = workflow.UpsertTypedSearchAttributes(ctx, updates...)
	}
}

func (r *Run) log(events ...api.Event) {
	for _, event := range events {
		r.AddEvent(workflow.Now(r.steady), event)
	}
}

func (r *Run) say(reason, message string) { r.log(api.Event{Reason: reason, Message: message}) }

func lasting(failure *api.Error) bool { return failure != nil && !failure.Type.Transient() }
