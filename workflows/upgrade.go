package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/eks"
	"github.com/slipway-eks/slipway/internal/lifecycle"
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
	g, err := w.newGraph(ctx, in.Pass)
	if err != nil {
		return UpgradeResult{}, err
	}
	plan := add(g, "Plan the upgrade", act().PlanUpgrade, given(in.Upgrade))
	plan.reveal(g, func(known *lifecycle.Facts, value activities.UpgradePlan) { known.Upgrade.Running = value.Running })
	if err := g.run(ctx); err != nil {
		return UpgradeResult{}, err
	}
	stages := plan.value.Stages
	if in.OnlyUnfinished {
		stages = stages[:1+slices.IndexFunc(stages, func(stage cluster.Stage) bool { return stage.Name() == in.Upgrade.Stage.Name() })]
	}
	hold := workflow.GetSignalChannelWithOptions(ctx, signalHold, workflow.SignalChannelOptions{Description: "For Slipway's own use"})
	for i, stage := range stages {
		if hold.ReceiveAsync(nil) || i > 0 && historyIsFull(ctx) {
			return UpgradeResult{Held: true}, nil
		}
		g.steps = nil
		stageGraph{g, stage, in}.build()
		if err := g.run(ctx); err != nil {
			return UpgradeResult{}, err
		}
		in.Upgrade.Pass(stage)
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

// stageGraph adds the steps of one stage.
type stageGraph struct {
	*graph
	stage cluster.Stage
	in    UpgradeInput
}

func (s stageGraph) build() {
	g, version := s.graph, s.stage.Version
	g.unsent.Facts.Upgrade.Begun = s.stage
	switch s.stage.Kind {
	case cluster.StagePreflight:
		add(g, s.stage.Name(), act().PreflightUpgrade, s.checkpoint)
	case cluster.StageFirstAddons, cluster.StageOtherAddons:
		s.addMoves()
	case cluster.StageControlPlane:
		held := s.setNodeImage("hold Karpenter's nodes", given(cluster.UnpinnedImage))
		to := eks.ControlPlaneUpgrade{Version: version, Force: s.in.Upgrade.IgnoresInsights()}
		add(g, s.stage.Name(), act().UpgradeControlPlane, given(to), held).
			reveal(g, func(known *lifecycle.Facts, _ activities.None) { known.Upgrade.Running = version })
	case cluster.StageEKSAddons:
		// One at a time, since each restarts something that every pod depends on.
		for _, name := range eks.Addons() {
			add(g, s.named(string(name)), act().UpgradeEKSAddon, given(eks.AddonUpgrade{Addon: name, Version: version}), g.steps...)
		}
	case cluster.StageNodeGroupRoll:
		add(g, s.stage.Name(), act().UpgradeNodeGroup, given(eks.NodeGroupUpgrade{Name: s.stage.NodeGroup, Version: version}))
	case cluster.StageKarpenterNodes:
		image := add(g, s.named("choose the image"), act().ReadNodeImage, none)
		add(g, s.stage.Name(), act().AwaitKarpenterNodes, s.checkpoint, s.setNodeImage("pin the image", image.output, image.step))
	}
	add(g, s.named("health gate"), act().AwaitHealth, s.checkpoint, g.steps...).
		reveal(g, func(known *lifecycle.Facts, _ activities.None) { known.Upgrade.Passed = s.stage })
}

func (s stageGraph) named(part string) string { return s.stage.Name() + ": " + part }

// checkpoint leaves out the addons' policies and values, which no check reads.
func (s stageGraph) checkpoint() cluster.Checkpoint {
	addons := slices.Clone(s.in.Desired.Addons)
	for i := range addons {
		addons[i].Identity, addons[i].Config = nil, api.Addon{}
	}
	return cluster.Checkpoint{Upgrade: s.in.Upgrade, Version: s.stage.Version, Addons: addons}
}

// addMoves installs the stage's addons at once, but each after those that it depends on.
func (s stageGraph) addMoves() {
	last := map[string][]*step{}
	for _, instance := range s.in.Desired.Addons {
		if slices.Contains(s.stage.Addons, instance.Name) {
			var after []*step
			for _, dependency := range instance.DependsOn {
				after = append(after, last[dependency]...)
			}
			last[instance.Name] = addInstall(s.graph, cluster.Install{Addon: instance}, after...)
		}
	}
}

// setNodeImage gives Karpenter another image, and returns its last step. The cluster's workflow
// and its record learn of the image first, so that neither puts the earlier one back.
func (s stageGraph) setNodeImage(title string, image func() string, after ...*step) *step {
	recorded := add(s.graph, s.named("record the image"), act().MirrorSpec, func() cluster.Mirrored {
		s.infrastructure.NodeImage, s.unsent.Facts.Upgrade.NodeImage = image(), image()
		return cluster.Mirrored{Desired: s.in.Desired, Underway: s.in.Underway}
	}, after...)
	karpenter, _ := s.in.Desired.Addons.Find(api.AddonKarpenter)
	return add(s.graph, s.named(title), act().EnsureAddonObjects, given(karpenter), recorded.step).step
}
