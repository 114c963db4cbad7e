package blueprint

import (
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// The actions of provisioning and of an import.
const (
	// Preflight takes whether the control plane has been up, and gives a supplied VPC's subnets.
	Preflight              Action[bool, cluster.Subnets]           = "Preflight"
	ObserveCluster         Action[None, cluster.Infrastructure]    = "ObserveCluster"
	EnsureControlPlaneRole Action[None, None]                      = "EnsureControlPlaneRole"
	EnsureLogGroup         Action[None, None]                      = "EnsureLogGroup"
	EnsureControlPlane     Action[SubnetIDs, cluster.ControlPlane] = "EnsureControlPlane"
	EnsureWorkerAccess     Action[None, None]                      = "EnsureWorkerAccess"
	// AwaitAPIServer takes the endpoint access to go back to, should a new one shut the worker out.
	AwaitAPIServer            Action[api.Endpoint, None]     = "AwaitAPIServer"
	MirrorSpec                Action[cluster.Mirrored, None] = "MirrorSpec"
	RequestNodeAddons         Action[None, None]             = "RequestNodeAddons"
	EnsureEKSAddon            Action[EKSAddon, None]         = "EnsureEKSAddon"
	EnsureNodeRole            Action[None, None]             = "EnsureNodeRole"
	EnsureLaunchTemplate      Action[api.NodeGroup, string]  = "EnsureLaunchTemplate"
	EnsureNodeGroup           Action[NodeGroup, None]        = "EnsureNodeGroup"
	RemoveOldNodeGroups       Action[None, None]             = "RemoveOldNodeGroups"
	ReadNodeImage             Action[None, string]           = "ReadNodeImage"
	EnsureKarpenterNodeRole   Action[None, None]             = "EnsureKarpenterNodeRole"
	EnsureKarpenterNodeAccess Action[None, None]             = "EnsureKarpenterNodeAccess"
	EnsureSpotRole            Action[None, None]             = "EnsureSpotRole"
	EnsureInterruptionQueue   Action[None, None]             = "EnsureInterruptionQueue"
	EnsureInterruptionRules   Action[None, None]             = "EnsureInterruptionRules"
)

// EKSAddon is one of the add-ons that EKS itself installs.
type EKSAddon string

// The add-ons of every managed cluster.
const (
	VPCCNI           EKSAddon = "vpc-cni"
	KubeProxy        EKSAddon = "kube-proxy"
	PodIdentityAgent EKSAddon = "eks-pod-identity-agent"
	CoreDNS          EKSAddon = "coredns"
)

// EKSAddons lists them, in the order of an upgrade.
func EKSAddons() []EKSAddon { return []EKSAddon{VPCCNI, KubeProxy, PodIdentityAgent, CoreDNS} }

// NodeGroup places one of the spec's node groups.
type NodeGroup struct {
	Spec             api.NodeGroup `json:"spec"`
	LaunchTemplateID string        `json:"launchTemplateId"`
	SubnetIDs        SubnetIDs     `json:"subnetIds"`
}

func (g NodeGroup) withIDs(replace func(string) string) any {
	g.LaunchTemplateID, g.SubnetIDs = replace(g.LaunchTemplateID), g.SubnetIDs.replaced(replace)
	return g
}

const titleMirror = "Record the spec in the cluster"

// Build gives all that a cluster needs before its addons. known is what earlier passes have found.
func Build(want cluster.Mirrored, known cluster.Infrastructure) *Blueprint {
	record := want.Record
	mirror := func(title string) draft { return step(title, MirrorSpec, want).about(SubjectOwnership) }
	if !record.IsManaged() {
		b := start(record, known)
		b.add(mirror(titleMirror), b.add(step("Preflight", ObserveCluster, None{}).about(SubjectReachability).reads(cluster.PartAccess)))
		return b
	}
	b := start(record, cluster.Infrastructure{VPCID: record.Spec.Network.VPCID, NodeImage: known.NodeImage, Endpoint: record.Spec.Endpoint, AcceptsIAM: true})
	preflight := b.add(step("Preflight", Preflight, known.ControlPlane.Endpoint != ""))
	subnets, routes := b.addNetwork(preflight)

	role := b.add(step("Control plane role", EnsureControlPlaneRole, None{}).makes(cluster.RoleResource(cluster.PurposeControlPlane)), preflight)
	logs := b.add(step("Log group", EnsureLogGroup, None{}).makes(cluster.ResourceLogGroup), preflight)
	controlPlane := b.add(step("Control plane", EnsureControlPlane, subnets), role, logs)
	access := b.add(step("Worker's access entry", EnsureWorkerAccess, None{}), controlPlane)
	claimed := b.add(step("Reach the API server", AwaitAPIServer, known.Endpoint).about(SubjectReachability), access)
	if known.NodeImage == "" {
		// The full record comes last. Until then, this one keeps the cluster from being imported under another name.
		claimed = b.add(mirror("Mark the cluster as taken"), claimed)
	}

	nodes := b.addNodes(subnets, preflight, controlPlane, routes)
	if !record.Spec.Network.Existing() {
		b.add(step("Tidy the network", TidyNetwork, VPCID(ref(cluster.ResourceVPC))), controlPlane, routes)
	}
	// A pod gets its credentials only as it is created, and a new association takes a while
	// to count. Made here, the associations have the minutes that the node groups take.
	for _, addon := range want.Addons {
		if addon.Essential && addon.HasRole() {
			b.addIdentity(cluster.Install{Addon: addon}, preflight, controlPlane)
		}
	}
	b.addKarpenterResources(preflight, controlPlane)
	b.add(mirror(titleMirror), claimed, nodes)
	return b
}

// addNodes returns the step after which the nodes' image is known.
func (b *Blueprint) addNodes(subnets SubnetIDs, preflight, controlPlane, routes steps) steps {
	eksAddon := func(name EKSAddon, after ...steps) steps {
		return b.add(step("EKS add-on "+string(name), EnsureEKSAddon, name), after...)
	}
	// No node becomes Ready without these two, but they can be installed while the nodes boot.
	requested := b.add(step("Request vpc-cni and kube-proxy", RequestNodeAddons, None{}), controlPlane)
	cni, proxy := eksAddon(VPCCNI, requested), eksAddon(KubeProxy, requested)
	eksAddon(PodIdentityAgent, controlPlane)

	role := b.add(step("Node role", EnsureNodeRole, None{}).makes(cluster.RoleResource(cluster.PurposeNode)), preflight)
	var groups steps
	for _, group := range b.record.Spec.NodeGroups {
		template := cluster.LaunchTemplateResource(group)
		b.add(step("Launch template for "+group.Name, EnsureLaunchTemplate, group).makes(template), preflight)
		placed := NodeGroup{Spec: group, LaunchTemplateID: ref(template), SubnetIDs: subnets}
		groups = append(groups, b.add(step("Node group "+group.Name, EnsureNodeGroup, placed), role, requested, routes)...)
	}
	// If CoreDNS came before the nodes, EKS might take a quarter of an hour to call it active.
	coreDNS := eksAddon(CoreDNS, cni, proxy, groups)
	b.add(step("Remove old node groups", RemoveOldNodeGroups, None{}).reads(cluster.PartNodeGroups), coreDNS)
	if b.Found.NodeImage != "" {
		return coreDNS
	}
	return b.add(step("Pin the node image", ReadNodeImage, None{}).reads(cluster.PartNodeGroups), groups)
}

func (b *Blueprint) addKarpenterResources(preflight, controlPlane steps) {
	const prefix = api.AddonKarpenter + ": "
	role := b.add(step(prefix+"node role", EnsureKarpenterNodeRole, None{}), preflight)
	b.add(step(prefix+"node access entry", EnsureKarpenterNodeAccess, None{}), role, controlPlane)
	b.add(step(prefix+"Spot role", EnsureSpotRole, None{}).reads(cluster.PartNodePools), preflight)
	queue := b.add(step(prefix+"interruption queue", EnsureInterruptionQueue, None{}), preflight)
	b.add(step(prefix+"interruption rules", EnsureInterruptionRules, None{}), queue)
}
