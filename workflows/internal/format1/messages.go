package format1

import (
	"errors"
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/lifecycle"
)

// ErrLeft says that an Update was not answered before the replay was over.
var ErrLeft = errors.New("the replay is over")

func (r *Run) takeSignals(ctx workflow.Context) {
	r.signals = workflow.NewSelector(ctx)
	on := func(name string, handle func(workflow.ReceiveChannel)) {
		r.signals.AddReceive(workflow.GetSignalChannel(ctx, name), func(channel workflow.ReceiveChannel, _ bool) {
			r.stay(ctx)
			handle(channel)
		})
	}
	plain := func(handle func()) func(workflow.ReceiveChannel) {
		return func(channel workflow.ReceiveChannel) { channel.ReceiveAsync(nil); handle() }
	}
	on(api.SignalReconcile, plain(r.reconcile))
	on(api.SignalPause, plain(r.pause))
	on(api.SignalResume, plain(r.resume))
	on("progress", decoded(r.noteProgress))
	on("digest", decoded(r.noteDigest))
	on("controllers", decoded(func(news lifecycle.Roster) {
		if news.ClusterID == r.Desired.Record.ID && r.watch != nil && news.Epoch == r.WatchEpoch {
			r.Controllers = news.Controllers
		}
	}))
	workflow.Go(ctx, func(inner workflow.Context) {
		for ctx = inner; ; {
			r.signals.Select(ctx)
			r.publish(ctx)
		}
	})
}

func decoded[News any](handle func(News)) func(workflow.ReceiveChannel) {
	return func(channel workflow.ReceiveChannel) {
		var news News
		if channel.ReceiveAsync(&news) {
			handle(news)
		}
	}
}

func (r *Run) reconcile() {
	r.RepairFailed = false
	if r.Deletion == nil && r.ObservedGeneration == r.Desired.Generation && len(r.Removals) == 0 && r.FailedAddons() == nil {
		r.want(lifecycle.WorkCheck)
	} else {
		r.want(lifecycle.WorkFull)
	}
}

func (r *Run) pause() {
	if r.Paused {
		return
	}
	r.Paused = true
	r.say(api.EventPaused, "Slipway writes nothing to the cluster until it is resumed")
	if !r.Upgrading && r.Deletion == nil {
		r.stopPass()
	}
}

func (r *Run) resume() {
	if r.Paused {
		r.Paused, r.settled = false, false
		r.say(api.EventResumed, "the pause has ended")
		r.reconcile()
	}
}

func (r *Run) noteProgress(news lifecycle.Progress) {
	if news.Pass != r.Passes {
		return
	}
	r.log(r.NoteProgress(news)...)
	r.reached = r.reached || news.Facts.Endpoint != nil
	if r.Upgrade != nil && news.Facts.Upgrade.Passed.Kind != "" && r.WatchedGeneration == r.Desired.Generation {
		r.KeepWatcherOffNodeClass()
		r.ensureWatcher()
	}
}

// Update replays one, or returns [ErrLeft].
func (r *Run) Update(ctx workflow.Context, request lifecycle.Requested) (api.Accepted, error) {
	if _ = workflow.Await(ctx, func() bool { return r.present() || !r.admitting }); r.present() {
		return api.Accepted{}, ErrLeft
	}
	r.admitting = true
	defer func() { r.admitting = false }()
	if at := slices.IndexFunc(r.Recent, func(seen lifecycle.AcceptedRequest) bool { return seen.UpdateID == request.ID }); at >= 0 {
		return r.Recent[at].Answer, nil
	}
	handle := r.change
	if request.Update == api.UpdateDelete {
		handle = r.delete
	}
	changed, err := handle(ctx, request.Update)
	if err != nil {
		r.refused = true
		return api.Accepted{}, err
	}
	answer := api.Accepted{Name: r.Run.Name, ID: r.Desired.Record.ID, Generation: r.Desired.Generation, Changed: changed}
	r.Recent = append(r.Recent[max(0, len(r.Recent)-49):], lifecycle.AcceptedRequest{UpdateID: request.ID, Answer: answer})
	if request.Waiter != nil {
		r.Waiters = append(r.Waiters, *request.Waiter)
	}
	if !r.mayWork() && r.phase() == api.PhaseReady && len(r.Removals) == 0 {
		r.notify(ctx)
		return answer, nil
	}
	r.want(lifecycle.WorkFull)
	r.publish(ctx)
	return answer, nil
}

// errNotStored stands for a refusal or a dry run. The history has the answer that was given.
var errNotStored = errors.New("the request stored nothing")

func (r *Run) admit(ctx workflow.Context, name string, verdict any) error {
	admission := activity(ctx, name, false)
	if _ = workflow.Await(ctx, func() bool { return r.present() || admission.IsReady() }); r.present() {
		return ErrLeft
	}
	return admission.Get(ctx, verdict)
}

func (r *Run) change(ctx workflow.Context, update string) (changed bool, err error) {
	if r.Deletion != nil {
		return false, errNotStored
	}
	var next cluster.Stored
	if err := r.admit(ctx, map[string]string{
		api.UpdateApply: "AdmitApply", api.UpdateInstallAddon: "AdmitInstallAddon",
		api.UpdateConfigureAddon: "AdmitConfigureAddon", api.UpdateDeleteAddon: "AdmitDeleteAddon",
	}[update], &next); err != nil {
		return false, err
	}
	if !r.Desired.Exists() {
		r.Infrastructure = next.Infrastructure
	}
	r.Adopt, r.Removals = next.Adopt, next.Removals
	if next.Desired.Generation == r.Desired.Generation {
		if r.Upgrade != nil && next.Upgrade != nil {
			r.Upgrade.Ignore = next.Upgrade.Ignore
		}
		return false, nil
	}
	r.Desired, r.Upgrade = next.Desired, next.Upgrade
	r.say(api.EventSpecAccepted, fmt.Sprintf("generation %d: %s", next.Desired.Generation, next.Summary))
	r.takeOver(ctx)
	return true, nil
}

func (r *Run) delete(ctx workflow.Context, _ string) (changed bool, err error) {
	if !r.Desired.Exists() || r.Gone {
		return false, errNotStored
	}
	var admitted lifecycle.Deletion
	if err := r.admit(ctx, "AdmitDelete", &admitted); err != nil {
		return false, err
	}
	if r.Gone || admitted.DryRun {
		return false, errNotStored
	}
	if admitted.AWS != nil {
		r.Desired.Record.Spec.AWS, r.Retries = *admitted.AWS, 0
	}
	if changed = r.Deletion == nil || r.Deletion.Action != admitted.Action; changed {
		r.Deletion = &admitted.DeleteResult
		r.say(api.EventDeleteAccepted, string(admitted.Action))
		r.takeOver(ctx)
	}
	return changed, nil
}

func (r *Run) takeOver(ctx workflow.Context) {
	r.Failure, r.Retries, r.Drift = nil, 0, nil
	r.stopPass()
	r.notify(ctx)
}

func (r *Run) notify(ctx workflow.Context) {
	for _, waiter := range r.Waiters {
		r.outbox = append(r.outbox, workflow.SignalExternalWorkflow(ctx, waiter.WorkflowID, waiter.RunID, "outcome", nil))
	}
	r.Waiters = nil
}
