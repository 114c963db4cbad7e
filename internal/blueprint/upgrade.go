package blueprint

import (
	"slices"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// The actions of an upgrade.
const (
	PlanUpgrade         Action[cluster.Upgrade, UpgradePlan]      = "PlanUpgrade"
	PreflightUpgrade    Action[cluster.Checkpoint, None]          = "PreflightUpgrade"
	UpgradeControlPlane Action[ControlPlaneUpgrade, None]         = "UpgradeControlPlane"
	UpgradeEKSAddon     Action[EKSAddonUpgrade, None]             = "UpgradeEKSAddon"
	UpgradeNodeGroup    Action[NodeGroupUpgrade, api.ImageStatus] = "UpgradeNodeGroup"
	AwaitKarpenterNodes Action[cluster.Checkpoint, None]          = "AwaitKarpenterNodes"
	AwaitHealth         Action[cluster.Checkpoint, None]          = "AwaitHealth"
	// ReadEarlierImages gives the newest releases of a version that the control plane does not run.
	ReadEarlierImages Action[api.Version, []api.ImageMove] = "ReadEarlierImages"
)

// UpgradePlan is what is left of an upgrade.
type UpgradePlan struct {
	// Running is the control plane's version. It is empty if only addons move.
	Running api.Version     `json:"running,omitempty"`
	Stages  []cluster.Stage `json:"stages,omitempty"`
}

// ControlPlaneUpgrade takes the control plane to the next version.
type ControlPlaneUpgrade struct {
	Version api.Version `json:"version"`
	// Force has EKS ignore its insights.
	Force bool `json:"force,omitempty"`
	// Undo takes it to the one before instead.
	Undo bool `json:"undo,omitempty"`
}

// EKSAddonUpgrade names an add-on, and the control plane's version.
type EKSAddonUpgrade struct {
	Addon   EKSAddon    `json:"addon"`
	Version api.Version `json:"version"`
	// Undo says that the control plane is about to go back to that version.
	Undo bool `json:"undo,omitempty"`
}

// NodeGroupUpgrade names one of the spec's node groups, and the control plane's version.
type NodeGroupUpgrade struct {
	Name    string      `json:"name"`
	Version api.Version `json:"version"`
	// Undo says that the control plane is about to go back to that version.
	Undo bool `json:"undo,omitempty"`
	// Release takes the place of Version if only the image moves.
	Release string `json:"release,omitempty"`
}

// nodeStep is for the steps that look at node groups, node pools and EKS add-ons.
func nodeStep[Params, Value any](title string, action Action[Params, Value], params Params) draft {
	return step(title, action, params).reads(cluster.PartNodeGroups, cluster.PartNodePools, cluster.PartEKSAddons)
}

// FindStages works out an upgrade's stages from what the cluster has.
func FindStages(record cluster.Record, found cluster.Infrastructure, upgrade cluster.Upgrade) *Blueprint {
	b := start(record, found)
	b.add(nodeStep("Plan the upgrade", PlanUpgrade, upgrade))
	return b
}

// Stage gives the steps of one stage of an upgrade. The last is its health gate.
func Stage(want cluster.Mirrored, found cluster.Infrastructure, upgrade cluster.Upgrade, stage cluster.Stage) *Blueprint {
	b, name, version := start(want.Record, found), stage.Name(), stage.Version
	checkpoint := cluster.Checkpoint{Upgrade: upgrade, Version: version, Addons: bare(want.Addons)}
	// The cluster's record gets a new image before Karpenter does, so that a recovery does not put the earlier one back.
	setNodeImage := func(title string) {
		karpenter, _ := want.Addons.Find(api.AddonKarpenter)
		recorded := b.add(step(name+": record the image", MirrorSpec, want), b.all())
		b.add(step(name+": "+title, EnsureAddonObjects, AddonObjects{Addon: karpenter, Gated: true}).reads(cluster.PartNodePools), recorded)
	}
	switch stage.Kind {
	case cluster.StagePreflight:
		b.add(nodeStep(name, PreflightUpgrade, checkpoint))
	case cluster.StageFirstAddons, cluster.StageOtherAddons:
		b.addMoves(want.Addons, stage.Addons)
	case cluster.StageControlPlane:
		if upgrade.Undo {
			b.add(step(name, UpgradeControlPlane, ControlPlaneUpgrade{Version: version, Force: upgrade.IgnoresInsights(), Undo: true}))
			if b.Found.NodeVersion != "" {
				// Karpenter now finds the same images by itself.
				b.Found.NodeVersion = ""
				setNodeImage("pin the image")
			}
			break
		}
		if want.Record.SetsUpKarpenter() {
			b.Found.NodeImage = cluster.UnpinnedImage
			setNodeImage("hold Karpenter's nodes")
		}
		b.add(step(name, UpgradeControlPlane, ControlPlaneUpgrade{Version: version, Force: upgrade.IgnoresInsights()}), b.all())
	case cluster.StageEKSAddons:
		// They go one at a time, since each restarts something that every pod depends on.
		for _, addon := range EKSAddons(want.Record) {
			b.add(step(name+": "+string(addon), UpgradeEKSAddon, EKSAddonUpgrade{Addon: addon, Version: version, Undo: upgrade.Undo}).reads(cluster.PartEKSAddons), b.all())
		}
	case cluster.StageNodeGroupRoll:
		roll := NodeGroupUpgrade{Name: stage.NodeGroup, Version: version, Undo: upgrade.Undo}
		if len(stage.Images) > 0 {
			roll.Release = stage.Images[0].To
		}
		b.add(nodeStep(name, UpgradeNodeGroup, roll))
	case cluster.StageKarpenterNodes:
		// Auto Mode moves its nodes by itself, and so does the owner's Karpenter.
		if want.Record.SetsUpKarpenter() {
			b.addPoolImages(stage, upgrade.Undo)
			setNodeImage("pin the image")
		}
		b.add(nodeStep(name, AwaitKarpenterNodes, checkpoint), b.all())
	}
	b.add(nodeStep(name+": health gate", AwaitHealth, checkpoint), b.all())
	return b
}

// bare leaves out the addons' policies and values, which no check reads.
func bare(addons cluster.Addons) cluster.Addons {
	addons = slices.Clone(addons)
	for i := range addons {
		addons[i].Identity, addons[i].Config = nil, api.Addon{}
	}
	return addons
}

// addPoolImages chooses the images that a stage gives Karpenter's nodes.
func (b *Blueprint) addPoolImages(stage cluster.Stage, undo bool) {
	title := stage.Name() + ": choose the "
	switch b.Found.NodeVersion = ""; {
	case len(stage.Images) > 0:
		b.Found = b.Found.WithImages(stage.Images)
	case undo:
		b.Found.NodeVersion = stage.Version
		b.add(nodeStep(title+"images", ReadEarlierImages, stage.Version))
	default:
		b.add(nodeStep(title+"image", ReadNodeImage, None{}))
		if b.record.NeedsBottlerocketImage() {
			b.add(step(title+"Bottlerocket image", ReadBottlerocketImage, None{}))
		}
	}
}

// addMoves installs the named addons at once, but each after those that it depends on.
func (b *Blueprint) addMoves(addons cluster.Addons, names []string) {
	last := map[string]steps{}
	for _, addon := range addons {
		if slices.Contains(names, addon.Name) {
			var after steps
			for _, dependency := range addon.DependsOn {
				after = append(after, last[dependency]...)
			}
			last[addon.Name] = b.addInstall(cluster.Install{Addon: addon}, after)
		}
	}
}
