package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// signalHold asks UpgradeCluster to return at the next safe point.
const signalHold = "hold"

// UpgradeInput is the input of UpgradeCluster.
type UpgradeInput struct {
	Pass
	Desired  cluster.Desired  `json:"desired"`
	Underway cluster.Underway `json:"underway,omitzero"`
	Upgrade  cluster.Upgrade  `json:"upgrade"`
	// OnlyUnfinished stops it after the stage that an earlier run had begun.
	OnlyUnfinished bool `json:"onlyUnfinished,omitempty"`
}

// UpgradeResult is the result of UpgradeCluster.
type UpgradeResult struct {
	// Held says that it stopped at a safe point, and is to be started again.
	Held bool `json:"held,omitempty"`
}

// UpgradeCluster takes a cluster through the stages that it still lacks, one at a time, with a health gate after each.
func (w *Workflows) UpgradeCluster(ctx workflow.Context, in UpgradeInput) (UpgradeResult, error) {
	r, found := w.newRunner(in.Pass), in.Infrastructure
	facts := &r.unsent.Facts.Upgrade
	var stages []cluster.Stage
	when(r, blueprint.PlanUpgrade, func(plan blueprint.UpgradePlan) { stages, facts.Running = plan.Stages, plan.Running })
	if err := r.run(ctx, blueprint.FindStages(in.Cluster, found, in.Upgrade)); err != nil {
		return UpgradeResult{}, err
	}
	if in.OnlyUnfinished {
		stages = stages[:1+slices.IndexFunc(stages, func(stage cluster.Stage) bool { return stage.Name() == in.Upgrade.Stage.Name() })]
	}
	hold := workflow.GetSignalChannelWithOptions(ctx, signalHold, workflow.SignalChannelOptions{Description: "For Slipway's own use"})
	for i, stage := range stages {
		if hold.ReceiveAsync(nil) || i > 0 && historyIsFull(ctx) {
			return UpgradeResult{Held: true}, nil
		}
		b := blueprint.Stage(cluster.Mirrored{Desired: in.Desired, Underway: in.Underway}, found, in.Upgrade, stage)
		// The cluster's workflow learns of a new image before Karpenter does, so that it does not put the earlier one back.
		facts.Begun, facts.NodeImage, facts.BottlerocketImage, facts.NodeVersion = stage, b.Found.NodeImage, b.Found.BottlerocketImage, new(b.Found.NodeVersion)
		if in.Upgrade.Undo {
			facts.NodeVersion = nil // It holds only with the images of that version, and until the control plane has gone back.
		}
		when(r, blueprint.ReadEarlierImages, func([]api.ImageMove) {
			facts.NodeImage, facts.BottlerocketImage, facts.NodeVersion = b.Found.NodeImage, b.Found.BottlerocketImage, new(b.Found.NodeVersion)
		})
		when(r, blueprint.UpgradeNodeGroup, r.noteImage)
		when(r, blueprint.ReadNodeImage, func(image string) { facts.NodeImage = image })
		when(r, blueprint.ReadBottlerocketImage, func(image string) { facts.BottlerocketImage = image })
		when(r, blueprint.UpgradeControlPlane, func(blueprint.None) { facts.Running, facts.NodeVersion = stage.Version, new(b.Found.NodeVersion) })
		when(r, blueprint.AwaitHealth, func(blueprint.None) { facts.Passed = stage })
		if err := r.run(ctx, b); err != nil {
			return UpgradeResult{}, err
		}
		found = b.Found
		in.Upgrade.Complete(stage)
	}
	hold.ReceiveAsync(nil) // The end is a safe point too.
	return UpgradeResult{Held: in.OnlyUnfinished}, nil
}

// historyIsFull has a large cluster's upgrade go on in a new child, well before Temporal would end this one.
func historyIsFull(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return (info.GetCurrentHistorySize() > fullHistoryBytes || info.GetCurrentHistoryLength() > fullHistoryEvents) &&
		workflow.GetVersion(ctx, "full-upgrade", workflow.DefaultVersion, 1) == 1
}
