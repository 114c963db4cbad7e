package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/eks"
	"github.com/slipway-eks/slipway/internal/lifecycle"
	"github.com/slipway-eks/slipway/internal/sweep"
)

// DrainInput is the input of DrainCluster.
type DrainInput struct {
	Pass
	Addons cluster.Addons `json:"addons"`
	// Doomed are the volumes whose claims go.
	Doomed []cluster.Volume `json:"doomed,omitempty"`
}

// DrainCluster has a live cluster take down what it has made. Where it cannot, the steps only warn.
func (w *Workflows) DrainCluster(ctx workflow.Context, in DrainInput) error {
	g, err := w.newGraph(ctx, in.Pass)
	if err != nil {
		return err
	}
	// The controllers that the first step needs may run on Karpenter's nodes.
	workloads := add(g, "Delete Ingresses, Services and claims", act().DrainWorkloads, given(in.Doomed))
	nodes := add(g, "Release Karpenter's nodes", act().DrainNodes, none, workloads.step)
	add(g, "Uninstall the addons", act().UninstallAddons, given(in.Addons), nodes.step)
	return g.run(ctx)
}

// DestroyInput is the input of DestroyCluster.
type DestroyInput struct {
	Pass
	Teardown cluster.Teardown `json:"teardown"`
}

// DestroyCluster removes all that provisioning and the cluster itself made, and returns
// what stays. It asks AWS what there is, so it works from any half-built state.
func (w *Workflows) DestroyCluster(ctx workflow.Context, in DestroyInput) ([]api.Resource, error) {
	g, err := w.newGraph(ctx, in.Pass)
	if err != nil {
		return nil, err
	}
	g.record = in.Cluster.Only(cluster.PartZones)
	remove := func(kind eks.Kind, after ...*step) *step {
		return add(g, "Delete "+string(kind)+"s", act().RemoveResources, given(kind), after...).step
	}
	sweepUp := func(kind sweep.Kind, after ...*step) *step {
		leftovers := activities.Leftovers{Kind: kind, Evidence: in.Teardown.Evidence}
		if kind != sweep.KindVolume {
			leftovers.Evidence.Volumes = nil // They would swell every input.
		}
		swept := add(g, "Sweep "+string(kind)+"s", act().SweepLeftovers, given(leftovers), after...)
		swept.reveal(g, func(known *lifecycle.Facts, removed []api.Resource) { known.Swept = append(known.Swept, removed...) })
		return swept.step
	}
	syncs := add(g, stepAwaitSyncs, act().AwaitSyncs, given(true)).step

	// Karpenter runs on the node groups, and would replace its instances. With those, the last pods are gone.
	groups := remove(eks.KindNodeGroup)
	nodes := sweepUp(sweep.KindInstance, groups)
	remove(eks.KindLaunchTemplate, groups)
	// Karpenter's templates are known by the control plane's security group.
	controlPlane := remove(eks.KindControlPlane, sweepUp(sweep.KindLaunchTemplate, nodes))
	sweepUp(sweep.KindRecord, nodes, syncs)
	sweepUp(sweep.KindVolume, nodes, syncs)

	// The control plane makes load balancers too.
	balancers, classic := sweepUp(sweep.KindBalancer, controlPlane, syncs), sweepUp(sweep.KindClassicBalancer, controlPlane)
	sweepUp(sweep.KindTargetGroup, balancers)
	vacated := sweepUp(sweep.KindInterface, balancers, classic)
	securityGroups := sweepUp(sweep.KindSecurityGroup, vacated)

	// Nodes need the NAT gateways to drain. The control plane does not.
	addresses := remove(eks.KindAddress, remove(eks.KindNATGateway, groups))
	gateway := remove(eks.KindInternetGateway, addresses, vacated)
	routes := remove(eks.KindRouteTable, remove(eks.KindSubnet, addresses, vacated))
	remove(eks.KindVPC, gateway, routes, securityGroups)

	// EKS uses its role to clean up, and would make the log group again.
	remove(eks.KindRole, remove(eks.KindInstanceProfile, controlPlane), sweepUp(sweep.KindInstanceProfile, nodes))
	remove(eks.KindLogGroup, controlPlane)
	remove(eks.KindQueue, remove(eks.KindRule))

	kept := add(g, "Confirm that nothing is left", act().ConfirmRemoved, given(in.Teardown), g.steps...).reads(g, cluster.PartNodePools, cluster.PartZones)
	err = g.run(ctx)
	return kept.value, err
}

const stepAwaitSyncs = "Wait for the controllers' workflows"
