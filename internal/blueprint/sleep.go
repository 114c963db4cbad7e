package blueprint

import (
	"slices"

	"github.com/slipway-eks/slipway/internal/cluster"
)

// The actions of a sleep and of its end. Those for a node group take its name in EKS.
const (
	LimitNodePools    Action[None, None]           = "LimitNodePools"
	EmptyNodePools    Action[None, None]           = "EmptyNodePools"
	EmptyNodeGroup    Action[string, None]         = "EmptyNodeGroup"
	RestoreNodeGroups Action[None, None]           = "RestoreNodeGroups"
	RestoreNodePools  Action[None, None]           = "RestoreNodePools"
	AwaitAwake        Action[cluster.Addons, None] = "AwaitAwake"
)

// Sleep takes a cluster to no nodes. Karpenter's go first, since Karpenter itself runs on the groups'.
func Sleep(want cluster.Mirrored, found cluster.Infrastructure) *Blueprint {
	b := start(want.Record, found)
	recorded := b.add(step("Record the sleep in the cluster", MirrorSpec, want))
	limited := b.add(step("Stop Karpenter's launches", LimitNodePools, None{}), recorded)
	emptied := b.add(step("Remove Karpenter's nodes", EmptyNodePools, None{}).reads(cluster.PartNodeGroups), limited)
	for _, group := range want.Record.Spec.NodeGroups {
		b.add(step("Empty the node group "+group.Name, EmptyNodeGroup, want.Record.GroupName(group)), emptied)
	}
	return b
}

// Wake brings the nodes back. For a destroy it starts only what has to let go of load balancers and volumes.
func Wake(record cluster.Record, found cluster.Infrastructure, addons cluster.Addons, forDestroy bool) *Blueprint {
	b := start(record, found)
	addons = bare(addons)
	essential := slices.DeleteFunc(slices.Clone(addons), func(addon cluster.Addon) bool { return !addon.Essential && addon.CSIDriver == "" })
	b.add(step("Start the node groups", RestoreNodeGroups, None{}).reads(cluster.PartNodeGroups))
	b.add(step("Wait for the essential addons", AwaitAwake, essential), b.all())
	if !forDestroy {
		b.add(step("Let Karpenter launch nodes", RestoreNodePools, None{}), b.all())
		b.add(step("Wait for all addons", AwaitAwake, addons), b.all())
	}
	return b
}
