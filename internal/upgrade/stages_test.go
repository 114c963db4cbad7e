package upgrade_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/upgrade"
)

// level is a cluster whose parts are all at one version.
func level(version api.Version) upgrade.Observed {
	return upgrade.Observed{
		Version:    version,
		NodeGroups: []upgrade.NodeGroup{{Name: "system", Version: version, Ours: true}, {Name: "theirs", Version: version}},
		Nodes:      []upgrade.Node{{Name: "a", Version: version, NodePool: "spot"}},
	}
}

func with(observed upgrade.Observed, change func(*upgrade.Observed)) upgrade.Observed {
	change(&observed)
	return observed
}

func outline(stages []cluster.Stage) string {
	var parts []string
	for _, stage := range stages {
		parts = append(parts, strings.Join(strings.Fields(fmt.Sprint(stage.Kind, " ", stage.Version, " ", stage.NodeGroup, " ", strings.Join(stage.Addons, "+"))), " "))
	}
	return strings.Join(parts, ", ")
}

func TestStages(t *testing.T) {
	fromControlPlane := func(version string) string {
		return fmt.Sprintf("control-plane %s, eks-addons %[1]s, node-group %[1]s system, karpenter-nodes %[1]s", version)
	}
	karpenter, other := cluster.Move{Addon: api.AddonKarpenter}, cluster.Move{Addon: "other"}
	for name, test := range map[string]struct {
		upgrade  cluster.Upgrade
		observed upgrade.Observed
		want     string
	}{
		"nothing is left": {cluster.Upgrade{From: "1.34", To: "1.34"}, level("1.34"), ""},
		"Karpenter goes first and the others last": {
			cluster.Upgrade{From: "1.33", To: "1.34", Moves: []cluster.Move{other, karpenter}}, level("1.33"),
			"preflight 1.34, first-addons 1.34 karpenter, " + fromControlPlane("1.34") + ", other-addons 1.34 other",
		},
		"each addon moves at the version that needs or allows it": {
			cluster.Upgrade{From: "1.9", To: "1.11", Moves: []cluster.Move{
				{Addon: "outrun", Before: cluster.VersionRange{Max: "1.9"}},
				{Addon: api.AddonKarpenter, After: cluster.VersionRange{Min: "1.10"}},
				{Addon: "demanding", After: cluster.VersionRange{Min: "1.11"}},
			}}, level("1.9"),
			"preflight 1.10, first-addons 1.10 outrun, " + fromControlPlane("1.10") + ", other-addons 1.10 karpenter, " +
				"preflight 1.11, " + fromControlPlane("1.11") + ", other-addons 1.11 demanding",
		},
		"a lagging group is brought level first": {
			cluster.Upgrade{From: "1.33", To: "1.34"}, with(level("1.33"), func(o *upgrade.Observed) { o.NodeGroups[0].Version = "1.31" }),
			"node-group 1.33 system, preflight 1.34, " + fromControlPlane("1.34"),
		},
		"so are lagging nodes of a pool": {
			cluster.Upgrade{From: "1.33", To: "1.34"}, with(level("1.33"), func(o *upgrade.Observed) { o.Nodes[0].Version = "1.32" }),
			"karpenter-nodes 1.33, preflight 1.34, " + fromControlPlane("1.34"),
		},
		"an update in progress gets no preflight": {
			cluster.Upgrade{From: "1.33", To: "1.34", Moves: []cluster.Move{karpenter}},
			with(level("1.33"), func(o *upgrade.Observed) { o.Updating, o.Unpinned = true, true }),
			fromControlPlane("1.34") + ", other-addons 1.34 karpenter",
		},
		"a roll in progress is waited for": {
			cluster.Upgrade{From: "1.34", To: "1.34"}, with(level("1.34"), func(o *upgrade.Observed) { o.NodeGroups[0].Updating = true }), "node-group 1.34 system",
		},
		"a withdrawn upgrade only pins the image again": {
			cluster.Upgrade{From: "1.33", To: "1.33", Stage: cluster.Stage{Kind: cluster.StageControlPlane, Version: "1.34"}},
			with(level("1.33"), func(o *upgrade.Observed) { o.Unpinned = true }), "karpenter-nodes 1.33",
		},
		"only addons": {cluster.Upgrade{Moves: []cluster.Move{other, karpenter}}, upgrade.Observed{}, "first-addons karpenter, other-addons other"},
	} {
		require.Equal(t, test.want, outline(upgrade.Stages(test.upgrade, test.observed)), name)
	}
}

// perform does to a cluster what a stage's steps would.
func perform(stage cluster.Stage, o *upgrade.Observed) {
	switch stage.Kind {
	case cluster.StageControlPlane:
		o.Version, o.Unpinned, o.EKSAddonsBehind = stage.Version, true, true
	case cluster.StageEKSAddons:
		o.EKSAddonsBehind = false
	case cluster.StageNodeGroupRoll:
		o.NodeGroups[slices.IndexFunc(o.NodeGroups, func(group upgrade.NodeGroup) bool { return group.Name == stage.NodeGroup })].Version = stage.Version
	case cluster.StageKarpenterNodes:
		o.Nodes[0].Version, o.Unpinned = stage.Version, false
	}
}

func TestAnUpgradeThatStopsAnywhereGoesOnWithTheSameStagesAndSkipsNoGate(t *testing.T) {
	u := cluster.Upgrade{From: "1.31", To: "1.34", Moves: []cluster.Move{{Addon: api.AddonKarpenter}, {Addon: "last", After: cluster.VersionRange{Min: "1.34"}}}}
	observed := level("1.31")
	observed.NodeGroups = append(observed.NodeGroups, upgrade.NodeGroup{Name: "batch", Version: "1.31", Ours: true})
	// A preflight is made again for as long as its control plane has not begun.
	work := func(stages []cluster.Stage) string {
		return outline(slices.DeleteFunc(slices.Clone(stages), func(stage cluster.Stage) bool { return stage.Kind == cluster.StagePreflight }))
	}
	stages := upgrade.Stages(u, observed)
	require.Len(t, stages, 20)
	for i, stage := range stages {
		u.Stage = stage
		require.Equal(t, work(stages[i:]), work(upgrade.Stages(u, observed)), "before %s", stage.Name())
		perform(stage, &observed)
		require.Equal(t, work(stages[i:]), work(upgrade.Stages(u, observed)), "at the gate of %s", stage.Name())
		u.Complete(stage)
		require.Equal(t, work(stages[i+1:]), work(upgrade.Stages(u, observed)), "after %s", stage.Name())
	}
}
