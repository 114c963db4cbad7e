package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/workflows/internal/format1"
)

// ConvergeInput is the input of ProvisionCluster and ImportCluster.
type ConvergeInput struct {
	Pass
	Desired  cluster.Desired  `json:"desired"`
	Underway cluster.Underway `json:"underway,omitzero"`
}

// ProvisionCluster brings a managed cluster's AWS resources in line with its spec. It also runs as
// ImportCluster, whose blueprint only reads the cluster and marks it as taken.
func (w *Workflows) ProvisionCluster(ctx workflow.Context, in ConvergeInput) (cluster.Infrastructure, error) {
	r, b := w.newRunner(in.Pass), blueprint.Build(cluster.Mirrored{Desired: in.Desired, Underway: in.Underway}, in.Infrastructure)
	when(r, blueprint.EnsureControlPlane, func(found cluster.ControlPlane) { r.unsent.Facts.ControlPlane = &found })
	when(r, blueprint.AwaitAPIServer, func(blueprint.None) { r.unsent.Facts.Endpoint = &in.Cluster.Spec.Endpoint })
	when(r, blueprint.EnsureNodeGroup, r.noteImage)
	err := r.run(ctx, b)
	return b.Found, err
}

// InstallInput is the input of InstallAddon.
type InstallInput struct {
	Pass
	cluster.Install
}

// InstallAddon brings one addon in line with the spec, and waits until it is Ready.
func (w *Workflows) InstallAddon(ctx workflow.Context, in InstallInput) error {
	return w.newRunner(in.Pass).run(ctx, blueprint.Install(in.Cluster, in.Infrastructure, in.Install))
}

// RemoveInput is the input of RemoveAddon.
type RemoveInput struct {
	Pass
	cluster.Removal
}

// RemoveAddon takes one addon out of the cluster.
func (w *Workflows) RemoveAddon(ctx workflow.Context, in RemoveInput) error {
	return w.newRunner(in.Pass).run(ctx, blueprint.Remove(in.Cluster, in.Infrastructure, in.Removal))
}

// SleepCluster takes a cluster to no nodes.
func (w *Workflows) SleepCluster(ctx workflow.Context, in ConvergeInput) error {
	return w.newRunner(in.Pass).run(ctx, blueprint.Sleep(cluster.Mirrored{Desired: in.Desired, Underway: in.Underway}, in.Infrastructure))
}

// WakeInput is the input of WakeCluster.
type WakeInput struct {
	Pass
	// Addons are those that were Ready before the sleep.
	Addons     cluster.Addons `json:"addons"`
	ForDestroy bool           `json:"forDestroy,omitempty"`
}

// WakeCluster brings the nodes back.
func (w *Workflows) WakeCluster(ctx workflow.Context, in WakeInput) error {
	return w.newRunner(in.Pass).run(ctx, blueprint.Wake(in.Cluster, in.Infrastructure, in.Addons, in.ForDestroy))
}

// DrainInput is the input of DrainCluster.
type DrainInput struct {
	Pass
	Addons cluster.Addons `json:"addons"`
	// Doomed are the volumes whose claims go.
	Doomed []cluster.Volume `json:"doomed,omitempty"`
}

// DrainCluster has a live cluster take down what it has made. Where it cannot, the steps only warn.
func (w *Workflows) DrainCluster(ctx workflow.Context, in DrainInput) error {
	return w.newRunner(in.Pass).run(ctx, blueprint.Drain(in.Cluster, in.Infrastructure, in.Addons, in.Doomed))
}

// DestroyInput is the input of DestroyCluster.
type DestroyInput struct {
	Pass
	Teardown cluster.Teardown `json:"teardown"`
	// Kinds are those that Slipway knew when the run began.
	Kinds []cluster.Kind `json:"kinds,omitempty"`
}

// DestroyCluster removes all that provisioning and the cluster itself made, and returns what stays.
func (w *Workflows) DestroyCluster(ctx workflow.Context, in DestroyInput) (kept []api.Resource, err error) {
	if in.Kinds == nil {
		in.Kinds = format1.DestroyedKinds()
	}
	r := w.newRunner(in.Pass)
	when(r, blueprint.SweepLeftovers, func(swept []api.Resource) { r.unsent.Facts.Swept = append(r.unsent.Facts.Swept, swept...) })
	when(r, blueprint.ConfirmRemoved, func(left []api.Resource) { kept = left })
	err = r.run(ctx, blueprint.Destroy(in.Cluster, in.Infrastructure, in.Teardown, in.Kinds))
	return kept, err
}

// DetachInput is the input of DetachCluster.
type DetachInput struct {
	Pass
	Addons cluster.Addons `json:"addons"`
}

// DetachCluster takes Slipway out of a cluster, and leaves it running.
func (w *Workflows) DetachCluster(ctx workflow.Context, in DetachInput) error {
	r := w.newRunner(in.Pass)
	when(r, blueprint.PreviewDetach, func(listed cluster.Inventory) { r.unsent.Facts.Inventory = &listed })
	return r.run(ctx, blueprint.Detach(in.Cluster, in.Infrastructure, in.Addons))
}
