package format1

import (
	"cmp"
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/lifecycle"
)

func (r *Run) converge(ctx workflow.Context, work lifecycle.Work) *api.Error {
	id, workflowType := "provision/", api.WorkflowProvisionCluster
	if !r.Desired.Record.IsManaged() {
		id, workflowType = "import/", api.WorkflowImportCluster
	}
	var found cluster.Infrastructure
	r.reached = false
	failure := r.result(ctx, r.startChild(ctx, id+r.Run.Name, workflowType), &found)
	r.RepairFailed = ctx.Err() == nil && lasting(failure)
	removals, installs := r.Removals, r.Installs()
	switch {
	case ctx.Err() != nil || failure != nil && !r.reached:
		return failure
	case failure != nil:
		removals, installs = nil, slices.DeleteFunc(installs, func(install cluster.Install) bool { return install.Addon.Name != api.AddonAWSAuth })
	default:
		r.Infrastructure, r.ProvisionedGeneration = found, r.Desired.Generation
	}
	if r.WatchedGeneration != r.Desired.Generation {
		if unstopped := r.stopWatcher(ctx); unstopped != nil || ctx.Err() != nil {
			return lifecycle.Combine(failure, unstopped)
		}
	}
	if len(r.watchable()) > 0 || slices.ContainsFunc(r.Desired.Record.Controllers(), func(name api.Controller) bool { return !name.OnByDefault() }) {
		r.ensureWatcher()
	}
	failure = lifecycle.Combine(failure, r.convergeAddons(ctx, removals, installs, work == lifecycle.WorkFull))
	if r.KeepWatcherOffNodeClass(); ctx.Err() == nil {
		r.ensureWatcher()
	}
	return failure
}

type addonWork struct {
	name        string
	after       []*addonWork
	run         func(workflow.Context) *api.Error
	ended, done bool
	failure     *api.Error
}

func (r *Run) convergeAddons(ctx workflow.Context, toRemove []cluster.Removal, toInstall []cluster.Install, retryFailed bool) *api.Error {
	generation := r.Desired.Generation
	var removals, installs []*addonWork
	named := func(works []*addonWork, names ...string) []*addonWork {
		return slices.DeleteFunc(slices.Clone(works), func(work *addonWork) bool { return !slices.Contains(names, work.name) })
	}
	for i, removal := range toRemove {
		work := &addonWork{name: removal.Addon.Name, run: func(ctx workflow.Context) *api.Error { return r.removeAddon(ctx, i, removal) }}
		for j, earlier := range toRemove[:i] {
			if earlier.Addon.Name == work.name || slices.Contains(earlier.Addon.DependsOn, work.name) {
				work.after = append(work.after, removals[j])
			}
		}
		removals = append(removals, work)
	}
	for _, install := range toInstall {
		name := install.Addon.Name
		install.Healthy = r.AddonStates[name].State == api.AddonReady && (!retryFailed || r.Unhealthy[name] == "")
		installs = append(installs, &addonWork{
			name: name, after: slices.Concat(named(installs, install.Addon.DependsOn...), named(removals, name)),
			run: func(ctx workflow.Context) *api.Error { return r.installAddon(ctx, generation, install) },
		})
	}
	all, working := slices.Concat(removals, installs), workflow.NewWaitGroup(ctx)
	for _, work := range all {
		working.Go(ctx, func(ctx workflow.Context) { r.runAddonWork(ctx, work, retryFailed); work.ended = true })
	}
	working.Wait(ctx)
	var failures []*api.Error
	for _, work := range all {
		failures, r.delayed = append(failures, work.failure), r.delayed || work.failure != nil && !lasting(work.failure)
	}
	return lifecycle.Combine(failures...)
}

func (r *Run) runAddonWork(ctx workflow.Context, work *addonWork, retryFailed bool) {
	if failure := r.FailureOf(work.name); failure != nil && !retryFailed {
		work.failure = failure
		return
	}
	for _, before := range work.after {
		if r.await(ctx, func() bool { return before.ended }) != nil || ctx.Err() != nil {
			return
		}
		if !before.done {
			if r.AddonStates[work.name].State != api.AddonReady {
				r.SetAddon(work.name, api.AddonPending, "waits for "+before.name)
			}
			return
		}
	}
	work.failure = work.run(ctx)
	if work.done = work.failure == nil; !work.done && ctx.Err() == nil {
		r.FailAddon(work.name, work.failure)
	}
	r.publish(ctx)
}

func (r *Run) installAddon(ctx workflow.Context, generation int64, install cluster.Install) *api.Error {
	name := install.Addon.Name
	if r.AddonStates[name].State != api.AddonReady {
		r.SetAddon(name, api.AddonInstalling, "")
	}
	if failure := r.result(ctx, r.startChild(ctx, "addon/"+r.Run.Name+"/"+name, api.WorkflowInstallAddon), nil); failure != nil {
		return failure
	}
	if r.ReadyAddon(name, generation); !install.Healthy {
		delete(r.Unhealthy, name)
	}
	r.Adopt = slices.DeleteFunc(slices.Clone(r.Adopt), func(other string) bool { return install.Adopt && other == name })
	return nil
}

func (r *Run) removeAddon(ctx workflow.Context, position int, removal cluster.Removal) *api.Error {
	name := removal.Addon.Name
	r.SetAddon(name, api.AddonDeleting, "")
	if failure := r.result(ctx, r.startChild(ctx, fmt.Sprintf("remove-addon/%s/%s/%d", r.Run.Name, name, position), api.WorkflowRemoveAddon), nil); failure != nil {
		return failure
	}
	r.Removals = slices.DeleteFunc(slices.Clone(r.Removals), func(other cluster.Removal) bool { return other.Addon.SamePlace(removal.Addon) })
	delete(r.AddonStates, name)
	r.say(api.EventAddonDeleted, name)
	return nil
}

func (r *Run) carryOnUpgrade(ctx workflow.Context, failure *api.Error) *api.Error {
	u := r.Upgrade
	if u == nil || ctx.Err() != nil {
		return failure
	}
	mending := lasting(failure) && (u.Stage.Kind == cluster.StageEKSAddons || u.Stage.Kind == cluster.StageNodeGroupRoll)
	if u.Failure != nil || failure != nil && !mending {
		return cmp.Or(failure, u.Failure)
	}
	r.Upgrading = true
	child := r.startChild(ctx, "upgrade/"+r.Run.Name, api.WorkflowUpgradeCluster)
	if r.await(ctx, func() bool { return r.Paused || child.IsReady() }) == nil && !child.IsReady() {
		// Sending waits for the child to have started, which may be news.
		_ = r.get(ctx, child.GetChildWorkflowExecution(), nil)
		_ = r.get(ctx, child.SignalChildWorkflow(ctx, "hold", nil), nil)
	}
	var result struct{ Held bool }
	failure = r.result(ctx, child, &result)
	steady, _ := workflow.NewDisconnectedContext(ctx)
	_ = r.await(steady, func() bool { return !r.signals.HasPending() })
	switch r.Upgrading = false; {
	case ctx.Err() != nil || failure != nil:
		return failure
	case result.Held:
		if mending {
			u.Stage = cluster.Stage{}
		}
		r.stopPass()
	default:
		r.Upgrade = nil
		r.say(api.EventUpgraded, cmp.Or(string(u.To), "the addons"))
		if u.To != "" {
			r.ReadyAddon(api.AddonKarpenter, r.Desired.Generation)
		}
		r.ensureWatcher()
	}
	return nil
}
