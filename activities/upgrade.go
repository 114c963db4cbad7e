package activities

import (
	"context"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/eks"
	"github.com/slipway-eks/slipway/internal/incluster"
	"github.com/slipway-eks/slipway/internal/upgrade"
)

// UpgradePlan is what is left of an upgrade.
type UpgradePlan struct {
	// Running is the control plane's version. It is empty if only addons move.
	Running api.Version     `json:"running,omitempty"`
	Stages  []cluster.Stage `json:"stages,omitempty"`
}

// PlanUpgrade works the stages out from what the cluster has.
func (a *Activities) PlanUpgrade(ctx context.Context, in Input[cluster.Upgrade]) (Result[UpgradePlan], error) {
	return inJob(ctx, a, in, func(job *incluster.Job) (UpgradePlan, error) {
		observed, err := job.ObserveUpgrade(ctx, in.Params)
		if err != nil {
			return UpgradePlan{}, err
		}
		return UpgradePlan{Running: observed.Version, Stages: upgrade.Stages(in.Params, observed)}, nil
	})
}

// PreflightUpgrade fails if a finding blocks the way to the next version.
func (a *Activities) PreflightUpgrade(ctx context.Context, in Input[cluster.Checkpoint]) (Done, error) {
	return deployed(ctx, a, in, func(job *incluster.Job) error { return job.PreflightUpgrade(ctx, in.Params) })
}

// UpgradeControlPlane takes the control plane to the next version.
func (a *Activities) UpgradeControlPlane(ctx context.Context, in Input[eks.ControlPlaneUpgrade]) (Done, error) {
	return doWith(ctx, a, in, (*eks.Cluster).UpgradeControlPlane)
}

// UpgradeEKSAddon takes one of EKS's own add-ons to its release for a version.
func (a *Activities) UpgradeEKSAddon(ctx context.Context, in Input[eks.AddonUpgrade]) (Done, error) {
	return doWith(ctx, a, in, (*eks.Cluster).UpgradeAddon)
}

// UpgradeNodeGroup replaces a node group's nodes.
func (a *Activities) UpgradeNodeGroup(ctx context.Context, in Input[eks.NodeGroupUpgrade]) (Done, error) {
	return doWith(ctx, a, in, (*eks.Cluster).UpgradeNodeGroup)
}

// AwaitKarpenterNodes waits until Karpenter has replaced its nodes of an earlier version.
func (a *Activities) AwaitKarpenterNodes(ctx context.Context, in Input[cluster.Checkpoint]) (Done, error) {
	return deployed(ctx, a, in, func(job *incluster.Job) error { return job.AwaitKarpenterNodes(ctx, in.Params) })
}

// AwaitHealth is the gate after a stage.
func (a *Activities) AwaitHealth(ctx context.Context, in Input[cluster.Checkpoint]) (Done, error) {
	return deployed(ctx, a, in, func(job *incluster.Job) error { return job.AwaitHealth(ctx, in.Params) })
}
