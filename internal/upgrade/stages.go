package upgrade

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Describe is a stage as a plan shows it.
func Describe(u cluster.Upgrade, stage cluster.Stage) api.Stage {
	var moves []string
	for _, name := range stage.Addons {
		if move, _ := u.Move(name); move.From == move.To {
			moves = append(moves, fmt.Sprintf("%s %s with new settings", name, move.To))
		} else {
			moves = append(moves, fmt.Sprintf("%s %s to %s", name, move.From, move.To))
		}
	}
	described := api.Stage{Name: stage.Name(), Detail: strings.Join(moves, ", ")}
	switch stage.Kind {
	case cluster.StageControlPlane:
		if !u.Undo {
			described.Detail = "it can be undone for seven days"
		}
	case cluster.StageNodeGroupRoll, cluster.StageKarpenterNodes:
		described.Detail = "drains and replaces every node"
		for _, move := range stage.Images {
			described.Detail += fmt.Sprintf(", from %s to %s", move.From, move.To)
		}
	}
	return described
}

// Stages lists what is left to do. It goes by what the cluster has, so it serves a plan, a start and every resumption alike.
func Stages(u cluster.Upgrade, observed Observed) []cluster.Stage {
	p := planner{observed: observed, moves: slices.Clone(u.Moves)}
	if u.Undo {
		p.undo(u)
	} else if !observed.Updating && u.To != "" {
		p.level(u)
	}
	p.patch(u.Images)
	last := cluster.Stage{Kind: cluster.StageOtherAddons, Version: u.To}
	for version := observed.Version; u.To != "" && version.Compare(u.To) < 0; version = version.Next() {
		next := version.Next()
		// Once EKS has begun, it is too late for these two.
		if !observed.Updating || version != observed.Version {
			p.add(cluster.Stage{Kind: cluster.StagePreflight, Version: next})
			p.move(cluster.Stage{Kind: cluster.StageFirstAddons, Version: next}, func(move cluster.Move) bool { return goesBefore(move, version) })
		}
		p.add(cluster.Stage{Kind: cluster.StageControlPlane, Version: next})
		p.add(cluster.Stage{Kind: cluster.StageEKSAddons, Version: next})
		p.roll(next, func(NodeGroup) bool { return true })
		p.add(cluster.Stage{Kind: cluster.StageKarpenterNodes, Version: next})
		if next != u.To {
			p.move(cluster.Stage{Kind: cluster.StageOtherAddons, Version: next}, func(move cluster.Move) bool { return move.After.Contains(next) })
		}
	}
	if u.To == "" {
		p.move(cluster.Stage{Kind: cluster.StageFirstAddons}, func(move cluster.Move) bool { return move.Addon == api.AddonKarpenter })
	}
	p.move(last, func(cluster.Move) bool { return true })
	return p.stages
}

// goesBefore reports whether the move comes before the control plane leaves a version.
func goesBefore(m cluster.Move, version api.Version) bool {
	return m.After.Contains(version) && (m.Addon == api.AddonKarpenter || !m.Before.Contains(version.Next()))
}

type planner struct {
	observed Observed
	stages   []cluster.Stage
	// moves are those that have no stage yet.
	moves []cluster.Move
}

func (p *planner) add(stage cluster.Stage) { p.stages = append(p.stages, stage) }

// level brings all that lags up to the control plane. A stage that did its work and did not pass its gate is taken again.
func (p *planner) level(u cluster.Upgrade) {
	version := p.observed.Version
	ungated := func(kind cluster.StageKind) bool { return u.Stage.Kind == kind && u.Stage.Version == version }
	if ungated(cluster.StageControlPlane) {
		p.add(u.Stage)
	}
	if ungated(cluster.StageEKSAddons) || p.observed.EKSAddonsBehind {
		p.add(cluster.Stage{Kind: cluster.StageEKSAddons, Version: version})
	}
	p.roll(version, func(group NodeGroup) bool {
		return group.Updating || group.Version.Compare(version) < 0 || ungated(cluster.StageNodeGroupRoll) && u.Stage.NodeGroup == group.Name
	})
	lagging := slices.ContainsFunc(p.observed.Nodes, func(node Node) bool { return node.NodePool != "" && node.Replaced() && node.Behind(version) })
	if ungated(cluster.StageKarpenterNodes) || lagging || p.observed.Unpinned || u.From.Compare(version) < 0 {
		p.add(cluster.Stage{Kind: cluster.StageKarpenterNodes, Version: version})
	}
}

// undo has EKS's order: no node may be ahead of the control plane, and no add-on may need what goes.
func (p *planner) undo(u cluster.Upgrade) {
	if p.observed.Version != u.To && !p.observed.RollingBack {
		p.add(cluster.Stage{Kind: cluster.StagePreflight, Version: u.To})
		p.roll(u.To, func(group NodeGroup) bool {
			return group.Updating || group.Version != u.To || u.Stage.NodeGroup == group.Name
		})
		p.add(cluster.Stage{Kind: cluster.StageKarpenterNodes, Version: u.To})
		p.add(cluster.Stage{Kind: cluster.StageEKSAddons, Version: u.To})
	}
	p.add(cluster.Stage{Kind: cluster.StageControlPlane, Version: u.To})
}

// patch gives each group a stage, and the pools one together. The preflight's gate keeps a cluster that is unwell as it is.
func (p *planner) patch(moves []api.ImageMove) {
	if len(moves) > 0 {
		p.add(cluster.Stage{Kind: cluster.StagePreflight})
	}
	pools := cluster.Stage{Kind: cluster.StageKarpenterNodes}
	for _, move := range moves {
		if group, isGroup := move.Nodes.Group(); isGroup {
			p.add(cluster.Stage{Kind: cluster.StageNodeGroupRoll, NodeGroup: group, Images: []api.ImageMove{move}})
		} else {
			pools.Images = append(pools.Images, move)
		}
	}
	if len(pools.Images) > 0 {
		p.add(pools)
	}
}

func (p *planner) roll(version api.Version, wanted func(NodeGroup) bool) {
	for _, group := range p.observed.NodeGroups {
		if group.Ours && !group.OwnImage && wanted(group) {
			p.add(cluster.Stage{Kind: cluster.StageNodeGroupRoll, Version: version, NodeGroup: group.Name})
		}
	}
}

// move adds the stage with the moves that are due, if any is.
func (p *planner) move(stage cluster.Stage, due func(cluster.Move) bool) {
	for _, move := range p.moves {
		if due(move) {
			stage.Addons = append(stage.Addons, move.Addon)
		}
	}
	if p.moves = slices.DeleteFunc(p.moves, due); len(stage.Addons) > 0 {
		p.add(stage)
	}
}
