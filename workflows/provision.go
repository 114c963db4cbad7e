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

// ConvergeInput is the input of ProvisionCluster and ImportCluster.
type ConvergeInput struct {
	Pass
	Desired  cluster.Desired  `json:"desired"`
	Underway cluster.Underway `json:"underway,omitzero"`
}

// ProvisionCluster brings a managed cluster's AWS resources in line with its spec.
func (w *Workflows) ProvisionCluster(ctx workflow.Context, in ConvergeInput) (cluster.Infrastructure, error) {
	g, err := w.newGraph(ctx, in.Pass)
	if err != nil {
		return cluster.Infrastructure{}, err
	}
	// Only the record needs the infrastructure, and as this pass finds it.
	known := in.Infrastructure
	g.record, g.infrastructure = in.Cluster.Only(cluster.PartZones), cluster.Infrastructure{}
	preflight := add(g, "Preflight", act().Preflight, given(known.ControlPlane.Endpoint != ""))
	network := addNetwork(g, preflight)

	role := add(g, "Control plane role", act().EnsureControlPlaneRole, none, preflight.step)
	logs := add(g, "Log group", act().EnsureLogGroup, none, preflight.step)
	controlPlane := add(g, "Control plane", act().EnsureControlPlane, network.privateSubnetIDs, network.subnets.step, role.step, logs.step)
	controlPlane.reveal(g, func(known *lifecycle.Facts, value cluster.ControlPlane) { known.ControlPlane = &value })
	access := add(g, "Worker's access entry", act().EnsureWorkerAccess, none, controlPlane.step)
	reach := add(g, "Reach the API server", act().AwaitAPIServer, given(known.Endpoint), access.step)
	reach.reveal(g, func(known *lifecycle.Facts, _ activities.None) { known.Endpoint = &in.Cluster.Spec.Endpoint })
	claimed := reach.step
	if known.NodeImage == "" {
		// The full record comes last. Until then, this one keeps the cluster from being imported under another name.
		claimed = add(g, "Mark the cluster as taken", act().MirrorSpec, func() cluster.Mirrored {
			g.infrastructure.ControlPlane = controlPlane.value
			return cluster.Mirrored{Desired: in.Desired, Underway: in.Underway}
		}, reach.step).step
	}

	// Without these two no node becomes Ready, but they can be installed while the nodes boot.
	requested := add(g, "Request vpc-cni and kube-proxy", act().RequestNodeAddons, none, controlPlane.step)
	cni := addEKSAddon(g, eks.VPCCNI, requested.step)
	proxy := addEKSAddon(g, eks.KubeProxy, requested.step)
	addEKSAddon(g, eks.PodIdentityAgent, controlPlane.step)
	nodes := addNodeGroups(g, network, preflight.step, append([]*step{requested.step}, network.routes...))
	// Made before there are nodes, it may take EKS a quarter of an hour to call it active.
	coreDNS := addEKSAddon(g, eks.CoreDNS, append([]*step{cni, proxy}, nodes...)...)
	add(g, "Remove old node groups", act().RemoveOldNodeGroups, none, coreDNS).reads(g, cluster.PartNodeGroups)
	image := &task[string]{step: coreDNS, value: known.NodeImage}
	if image.value == "" {
		image = add(g, "Pin the node image", act().ReadNodeImage, none, nodes...).reads(g, cluster.PartNodeGroups)
	}
	if !in.Cluster.Spec.Network.Existing() {
		add(g, "Tidy the network", act().TidyNetwork, network.vpcID, append([]*step{controlPlane.step}, network.routes...)...)
	}

	// A pod gets its credentials only as it is created, and a new association takes
	// a while to count. Made here, they have the node groups' minutes to settle.
	for _, instance := range in.Desired.Addons {
		if instance.Essential && instance.HasRole() {
			addIdentity(g, cluster.Install{Addon: instance}, preflight.step, controlPlane.step)
		}
	}
	addKarpenterResources(g, preflight.step, controlPlane.step)

	add(g, "Record the spec in the cluster", act().MirrorSpec, func() cluster.Mirrored {
		g.infrastructure = cluster.Infrastructure{
			VPCID: network.vpcID(), Subnets: network.subnets.value, ControlPlane: controlPlane.value,
			NodeImage: image.value, Endpoint: in.Cluster.Spec.Endpoint, AcceptsIAM: true,
		}
		return cluster.Mirrored{Desired: in.Desired, Underway: in.Underway}
	}, claimed, image.step)

	err = g.run(ctx)
	return g.infrastructure, err
}

// network is the user's VPC, or the steps that make one.
type network struct {
	vpcID   func() string
	subnets *task[cluster.Subnets]
	// routes are done when nodes can reach the internet.
	routes []*step
}

func (n network) privateSubnetIDs() []string { return cluster.SubnetIDs(n.subnets.value.Private) }

func addNetwork(g *graph, preflight *task[cluster.Subnets]) network {
	record := g.pass.Cluster
	if record.Spec.Network.Existing() {
		return network{vpcID: given(record.Spec.Network.VPCID), subnets: preflight}
	}
	vpc := add(g, "VPC", act().EnsureVPC, none, preflight.step)
	gateway := add(g, "Internet gateway", act().EnsureInternetGateway, vpc.output, vpc.step)
	subnets := add(g, "Subnets", act().EnsureSubnets, vpc.output, vpc.step)
	public := add(g, "Public routes", act().EnsureRouteTable, func() eks.RouteTable {
		return eks.RouteTable{Name: "public", VPCID: vpc.value, SubnetIDs: cluster.SubnetIDs(subnets.value.Public), InternetGatewayID: &gateway.value}
	}, gateway.step, subnets.step)

	made := network{vpcID: vpc.output, subnets: subnets, routes: []*step{public.step}}
	var nat *task[string]
	for i, zone := range record.Zones {
		if slices.Contains(record.NATZones(), zone) {
			address := add(g, "Elastic IP in "+zone, act().EnsureAddress, given(zone), vpc.step)
			nat = add(g, "NAT gateway in "+zone, act().EnsureNATGateway, func() eks.NATGateway {
				return eks.NATGateway{Subnet: subnets.value.Public[i], AddressID: address.value}
			}, address.step, gateway.step, subnets.step)
		}
		// A zone without a gateway of its own uses the first zone's.
		outbound := nat
		private := add(g, "Private routes in "+zone, act().EnsureRouteTable, func() eks.RouteTable {
			return eks.RouteTable{Name: "private/" + zone, VPCID: vpc.value, SubnetIDs: []string{subnets.value.Private[i].ID}, NATGatewayID: &outbound.value}
		}, outbound.step)
		made.routes = append(made.routes, private.step)
	}
	return made
}

func addEKSAddon(g *graph, name eks.Addon, after ...*step) *step {
	return add(g, "EKS add-on "+string(name), act().EnsureEKSAddon, given(name), after...).step
}

// addNodeGroups prepares the groups after start, and makes them once all of ready is done.
func addNodeGroups(g *graph, network network, start *step, ready []*step) []*step {
	role := add(g, "Node role", act().EnsureNodeRole, none, start)
	var groups []*step
	for _, group := range g.pass.Cluster.Spec.NodeGroups {
		template := add(g, "Launch template for "+group.Name, act().EnsureLaunchTemplate, given(group), start).reads(g)
		nodes := add(g, "Node group "+group.Name, act().EnsureNodeGroup, func() eks.NodeGroup {
			return eks.NodeGroup{Spec: group, LaunchTemplateID: template.value, SubnetIDs: network.privateSubnetIDs()}
		}, append([]*step{role.step, template.step}, ready...)...).reads(g)
		groups = append(groups, nodes.step)
	}
	return groups
}

func addKarpenterResources(g *graph, start, controlPlane *step) {
	const prefix = api.AddonKarpenter + ": "
	role := add(g, prefix+"node role", act().EnsureKarpenterNodeRole, none, start)
	add(g, prefix+"node access entry", act().EnsureKarpenterNodeAccess, none, role.step, controlPlane)
	add(g, prefix+"Spot role", act().EnsureSpotRole, none, start).reads(g, cluster.PartNodePools)
	queue := add(g, prefix+"interruption queue", act().EnsureInterruptionQueue, none, start)
	add(g, prefix+"interruption rules", act().EnsureInterruptionRules, none, queue.step)
}
