package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// InstallInput is the input of InstallAddon.
type InstallInput struct {
	Pass
	cluster.Install
}

// InstallAddon brings one addon in line with the spec, and waits until it is Ready.
func (w *Workflows) InstallAddon(ctx workflow.Context, in InstallInput) error {
	g, err := w.newGraph(ctx, in.Pass)
	if err != nil {
		return err
	}
	if instance := in.Addon; instance.Name == api.AddonAWSAuth {
		const prefix = api.AddonAWSAuth + ": "
		// A role exists before it is mapped, so that nobody else can have made it.
		roles := add(g, prefix+"access roles", act().EnsureAccessRoles, none)
		add(g, prefix+"RBAC", act().EnsureRBAC, given(instance.Config.IgnoreDrift))
		add(g, prefix+"entries", act().EnsureMappings, none, roles.step)
	}
	addInstall(g, in.Install)
	return g.run(ctx)
}

// addInstall adds an addon's role, charts and objects, one after another, and returns the last.
func addInstall(g *graph, install cluster.Install, after ...*step) []*step {
	instance, last := install.Addon, after
	prefix := instance.Name + ": "
	// ProvisionCluster has seen to the identities of a managed cluster's essential addons.
	if instance.HasRole() && (!instance.Essential || !g.pass.Cluster.IsManaged()) {
		last = []*step{addIdentity(g, install, add(g, prefix+"check for others' objects", act().CheckUnclaimed, given(install), last...).step)}
	}
	for index, release := range instance.Releases {
		want := activities.AddonRelease{Install: install, Index: index}
		last = []*step{add(g, prefix+"chart "+release.Name, act().EnsureRelease, given(want), last...).step}
	}
	if title := instance.ObjectsTitle(g.pass.Cluster.Spec.Mode); title != "" {
		last = []*step{add(g, prefix+title, act().EnsureAddonObjects, given(instance), last...).step}
	}
	return last
}

// addIdentity makes an addon's role after start, and binds it once the cluster is up too. It returns its last step.
func addIdentity(g *graph, install cluster.Install, start *step, up ...*step) *step {
	install.Addon.Releases, install.Addon.Config = nil, api.Addon{}
	name := install.Addon.Name
	last := add(g, name+": IAM role", act().EnsureAddonRole, given(install.Addon), start)
	if install.Addon.Credentials.PodIdentity {
		last = add(g, name+": Pod Identity", act().EnsurePodIdentity, given(install), append(up, last.step)...)
	}
	return last.step
}

// RemoveInput is the input of RemoveAddon.
type RemoveInput struct {
	Pass
	cluster.Removal
}

// RemoveAddon takes one addon out of the cluster.
func (w *Workflows) RemoveAddon(ctx workflow.Context, in RemoveInput) error {
	g, err := w.newGraph(ctx, in.Pass)
	if err != nil {
		return err
	}
	add(g, in.Addon.Name+": delete", act().DeleteAddon, given(in.Removal))
	return g.run(ctx)
}
