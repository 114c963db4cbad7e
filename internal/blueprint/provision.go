package blueprint

import (
	"slices"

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
	AwaitAPIServer            Action[api.Endpoint, None]         = "AwaitAPIServer"
	MirrorSpec                Action[cluster.Mirrored, None]     = "MirrorSpec"
	RequestNodeAddons         Action[None, None]                 = "RequestNodeAddons"
	EnsureEKSAddon            Action[EKSAddon, None]             = "EnsureEKSAddon"
	EnsureNodeRole            Action[None, None]                 = "EnsureNodeRole"
	EnsureLaunchTemplate      Action[api.NodeGroup, string]      = "EnsureLaunchTemplate"
	EnsureNodeGroup           Action[NodeGroup, api.ImageStatus] = "EnsureNodeGroup"
	RemoveOldNodeGroups       Action[None, None]                 = "RemoveOldNodeGroups"
	ReadNodeImage             Action[None, string]               = "ReadNodeImage"
	EnsureKarpenterNodeRole   Action[None, None]                 = "EnsureKarpenterNodeRole"
	EnsureKarpenterNodeAccess Action[None, None]                 = "EnsureKarpenterNodeAccess"
	EnsureSpotRole            Action[None, None]                 = "EnsureSpotRole"
	EnsureInterruptionQueue   Action[None, None]                 = "EnsureInterruptionQueue"
	EnsureInterruptionRules   Action[None, None]                 = "EnsureInterruptionRules"
	EnsureEventFeed           Action[None, None]                 = "EnsureEventFeed"
	EnsureAutoNodeRole        Action[None, None]                 = "EnsureAutoNodeRole"
	EnsureIdentityProvider    Action[None, None]                 = "EnsureIdentityProvider"
	EnsureGroupRole           Action[api.NodeGroup, None]        = "EnsureGroupRole"
	EnsureFargateProfiles     Action[SubnetIDs, None]            = "EnsureFargateProfiles"
	ReadBottlerocketImage     Action[None, string]               = "ReadBottlerocketImage"
	// ConfigureEKSAddon is EnsureEKSAddon for one that a spec names, or has named.
	ConfigureEKSAddon  Action[api.EKSAddon, None] = "ConfigureEKSAddon"
	RemoveOldEKSAddons Action[None, None]         = "RemoveOldEKSAddons"
	ClaimResources     Action[None, None]         = "ClaimResources"
	WarnOfStacks       Action[None, None]         = "WarnOfStacks"
)

const titleMirror = "Record the spec in the cluster"

// Build gives all that a cluster needs before its addons. known is what earlier passes have found.
func Build(want cluster.Mirrored, known cluster.Infrastructure) *Blueprint {
	record := want.Record
	mirror := func(title string) draft { return step(title, MirrorSpec, want).about(SubjectOwnership) }
	if !record.IsManaged() {
		b := start(record, known)
		claimed := b.add(mirror(titleMirror), b.add(step("Preflight", ObserveCluster, None{}).about(SubjectReachability).reads(cluster.PartAccess)))
		b.addIdentities(claimed, claimed, claimed)
		return b
	}
	b := start(record, cluster.Infrastructure{VPCID: record.Spec.Network.VPCID, NodeImage: known.NodeImage, NodeVersion: known.NodeVersion, Endpoint: record.Spec.Endpoint, AcceptsIAM: true})
	if record.NeedsBottlerocketImage() {
		b.Found.BottlerocketImage = known.BottlerocketImage
	}
	var taken steps
	if record.IsTakenOver() {
		taken = b.add(step("Take the cluster over", ClaimResources, None{}).reads(cluster.PartClaims))
		b.add(step("Look for CloudFormation stacks", WarnOfStacks, None{}).about(SubjectOwnership))
	}
	preflight := b.add(step("Preflight", Preflight, known.ControlPlane.Endpoint != "" || record.IsTakenOver()), taken)
	network := b.addNetwork(preflight)
	controlPlane := b.addControlPlane(network, preflight)
	access := b.add(step("Worker's access entry", EnsureWorkerAccess, None{}), controlPlane)
	claimed := b.add(step("Reach the API server", AwaitAPIServer, known.Endpoint).about(SubjectReachability), access)
	if known.NodeImage == "" && record.SetsUpKarpenter() {
		// The full record comes last. Until then, this one keeps the cluster from being imported under another name.
		claimed = b.add(mirror("Mark the cluster as taken"), claimed)
	}
	nodes := b.addNodes(network, preflight, controlPlane)
	if !record.Spec.Network.Existing() {
		after := slices.Concat(controlPlane, network.routes)
		if len(record.NATZones()) == 0 {
			// The nodes that are being replaced need their NAT gateway or their VPC endpoints to the last.
			after = b.all()
		}
		b.add(step("Tidy the network", TidyNetwork, network.vpc), after)
	}
	// A pod gets its credentials only as it is created, and a new association takes a while
	// to count. Made here, the associations have the minutes that the node groups take.
	for _, addon := range want.Addons {
		if addon.Essential && addon.HasRole() {
			b.addIdentity(cluster.Install{Addon: addon}, preflight, controlPlane)
		}
	}
	if record.SetsUpKarpenter() {
		b.addKarpenterResources(preflight, controlPlane)
	}
	if record.Uses(cluster.OptionDriftEvents) {
		b.add(step("Events from CloudTrail", EnsureEventFeed, None{}), preflight)
	}
	b.addIdentities(preflight, controlPlane, claimed)
	if record.Uses(cluster.OptionIdentityProvider) {
		// EKS may take half an hour for it, and takes no other change of the control plane meanwhile.
		b.add(step("Identity provider", EnsureIdentityProvider, None{}).reads(cluster.PartAccess), b.all())
	}
	b.add(mirror(titleMirror), claimed, nodes)
	return b
}

func (b *Blueprint) addControlPlane(network network, preflight steps) steps {
	var needs steps
	if b.record.Spec.AWS.ClusterRoleARN == "" {
		needs = b.add(step("Control plane role", EnsureControlPlaneRole, None{}).makes(cluster.RoleResource(cluster.PurposeControlPlane)), preflight)
	}
	needs = append(needs, b.add(step("Log group", EnsureLogGroup, None{}).makes(cluster.ResourceLogGroup), preflight)...)
	if b.record.Uses(cluster.OptionPrivateCIDRs) {
		needs = append(needs, b.add(step("Security group of the private endpoint", EnsureAPIGroup, network.vpc), preflight)...)
	}
	if b.record.Spec.AutoMode && !b.record.IsTakenOver() {
		needs = append(needs, b.add(step("Auto Mode's node role", EnsureAutoNodeRole, None{}), preflight)...)
	}
	subnets := network.private
	if own := b.record.Spec.Network.ControlPlaneSubnetIDs; len(own) > 0 {
		subnets = own
	}
	return b.add(step("Control plane", EnsureControlPlane, subnets), needs)
}
