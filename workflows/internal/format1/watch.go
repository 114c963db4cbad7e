package format1

import (
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/lifecycle"
)

type watch struct {
	covers string
	cancel workflow.CancelFunc
}

func (r *Run) watchable() (names []string) {
	for _, instance := range r.Desired.Addons {
		moving := slices.ContainsFunc(r.Removals, func(removal cluster.Removal) bool { return removal.Addon.Name == instance.Name })
		if !moving && r.AddonStates[instance.Name].ReadyGeneration != 0 {
			names = append(names, instance.Name)
		}
	}
	return names
}

func (r *Run) ensureWatcher() {
	if !r.Paused && r.Deletion == nil {
		behind := slices.DeleteFunc(r.watchable(), func(name string) bool { return r.AddonStates[name].ReadyGeneration == r.Desired.Generation })
		r.startWatcher(fmt.Sprint(r.Desired.Generation, r.watchable(), behind))
	}
}

func (r *Run) startWatcher(covers string) {
	if r.watch != nil && r.watch.covers == covers {
		return
	}
	r.dropWatcher()
	watching, cancel := workflow.WithCancel(r.steady)
	started, since := &watch{covers: covers, cancel: cancel}, workflow.Now(r.steady)
	r.watch, r.Watching, r.WatchedGeneration = started, true, r.Desired.Generation
	options := workflow.ChildWorkflowOptions{WorkflowID: fmt.Sprintf("watch/%s/%d", r.Run.Name, r.NextEpoch(since))}
	child := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(watching, options), api.WorkflowWatchCluster)
	workflow.Go(r.steady, func(ctx workflow.Context) {
		if _ = r.get(ctx, child, nil); r.watch != started {
			return
		}
		if r.watch, r.Controllers = nil, nil; r.Deletion != nil {
			return
		}
		if workflow.Now(ctx).Sub(since) > 5*time.Minute {
			r.earlyEnds = 0
		}
		r.Retries, r.earlyEnds = max(r.Retries, r.earlyEnds), r.earlyEnds+1
		r.retryLater(lifecycle.WorkCheck)
		r.publish(ctx)
	})
}

func (r *Run) dropWatcher() {
	if r.watch != nil {
		r.watch.cancel()
	}
	r.watch = nil
}

func (r *Run) stopWatcher(ctx workflow.Context) *api.Error {
	if !r.Watching {
		return nil
	}
	r.dropWatcher()
	r.Controllers = nil
	r.NextEpoch(workflow.Now(ctx))
	failure := r.result(ctx, activity(ctx, "StopWatcher", false), nil)
	r.Watching = r.Watching && failure != nil
	return failure
}

func (r *Run) noteDigest(digest lifecycle.Digest) {
	if digest.ClusterID != r.Desired.Record.ID {
		return
	}
	if r.log(digest.Events...); r.watch == nil || digest.Epoch != r.WatchEpoch {
		return
	}
	r.log(r.NoteHealth(digest.Unhealthy)...)
	if r.Unhealthy = digest.Unhealthy; digest.NeedsPass == "" {
		return
	}
	now := workflow.Now(r.steady)
	if now.Sub(r.HelmRepairedAt) > 20*time.Minute {
		r.HelmRepairs = 0
	}
	if drift := (api.Event{Reason: api.EventDriftDetected, Message: digest.NeedsPass}); !slices.Contains(r.Drift, drift) {
		r.Drift = append(r.Drift, drift)
	}
	if r.HelmRepairs, r.HelmRepairedAt = r.HelmRepairs+1, now; r.HelmRepairs <= 3 {
		r.want(lifecycle.WorkRepair)
	} else {
		r.say(api.EventDriftContested, "someone else's Helm keeps changing what Slipway installed: "+digest.NeedsPass)
		r.schedule(lifecycle.WorkRepair, 30*time.Second, r.HelmRepairs-4)
	}
}
