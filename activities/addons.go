package activities

import (
	"context"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/incluster"
)

// CheckUnclaimed fails if someone else's objects are in an addon's way.
func (a *Activities) CheckUnclaimed(ctx context.Context, in Input[cluster.Install]) (Done, error) {
	return deployed(ctx, a, in, func(job *incluster.Job) error { return job.CheckUnclaimed(ctx, in.Params) })
}

// EnsureAddonRole makes an addon's IAM role.
func (a *Activities) EnsureAddonRole(ctx context.Context, in Input[cluster.Addon]) (Done, error) {
	return deployed(ctx, a, in, func(job *incluster.Job) error { return job.EnsureRole(ctx, in.Params) })
}

// EnsurePodIdentity gives an addon's service account its role.
func (a *Activities) EnsurePodIdentity(ctx context.Context, in Input[cluster.Install]) (Done, error) {
	return deployed(ctx, a, in, func(job *incluster.Job) error { return job.EnsurePodIdentity(ctx, in.Params) })
}

// AddonRelease is one of an addon's Helm releases.
type AddonRelease struct {
	cluster.Install
	Index int `json:"index"`
}

// EnsureRelease installs or upgrades a release, and waits until it is Ready.
func (a *Activities) EnsureRelease(ctx context.Context, in Input[AddonRelease]) (Done, error) {
	return deployed(ctx, a, in, func(job *incluster.Job) error { return job.EnsureRelease(ctx, in.Params.Install, in.Params.Index) })
}

// EnsureAddonObjects applies the objects that an addon has beside its charts.
func (a *Activities) EnsureAddonObjects(ctx context.Context, in Input[cluster.Addon]) (Done, error) {
	return deployed(ctx, a, in, func(job *incluster.Job) error { return job.EnsureObjects(ctx, in.Params) })
}

// DeleteAddon takes an addon out of the cluster.
func (a *Activities) DeleteAddon(ctx context.Context, in Input[cluster.Removal]) (Done, error) {
	return deployed(ctx, a, in, func(job *incluster.Job) error { return job.RemoveAddon(ctx, in.Params) })
}

// EnsureAccessRoles makes the admin, editor and viewer IAM roles.
func (a *Activities) EnsureAccessRoles(ctx context.Context, in Input[None]) (Done, error) {
	return deployed(ctx, a, in, func(job *incluster.Job) error { return job.EnsureAccessRoles(ctx) })
}

// EnsureRBAC gives the access roles their rights in the cluster.
func (a *Activities) EnsureRBAC(ctx context.Context, in Input[[]api.DriftRule]) (Done, error) {
	return deployed(ctx, a, in, func(job *incluster.Job) error { return job.EnsureRBAC(ctx, in.Params) })
}

// EnsureMappings puts Slipway's entries into aws-auth, or makes access entries of them.
func (a *Activities) EnsureMappings(ctx context.Context, in Input[None]) (Done, error) {
	return deployed(ctx, a, in, func(job *incluster.Job) error { return job.EnsureMappings(ctx) })
}
