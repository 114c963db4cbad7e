package blueprint

import (
	"slices"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// The kinds of resource that provisioning makes.
const (
	KindNodeGroup       cluster.Kind = "node group"
	KindLaunchTemplate  cluster.Kind = "launch template"
	KindControlPlane    cluster.Kind = "EKS cluster"
	KindNATGateway      cluster.Kind = "NAT gateway"
	KindAddress         cluster.Kind = "Elastic IP"
	KindInternetGateway cluster.Kind = "internet gateway"
	KindSubnet          cluster.Kind = "subnet"
	KindRouteTable      cluster.Kind = "route table"
	KindVPC             cluster.Kind = "VPC"
	KindRule            cluster.Kind = "EventBridge rule"
	KindQueue           cluster.Kind = "SQS queue"
	KindInstanceProfile cluster.Kind = "instance profile"
	KindRole            cluster.Kind = "IAM role"
	KindLogGroup        cluster.Kind = "log group"
	KindEgressGateway   cluster.Kind = "egress-only gateway"
	KindVPCEndpoint     cluster.Kind = "VPC endpoint"
	KindFargateProfile  cluster.Kind = "Fargate profile"
	KindOIDCProvider    cluster.Kind = "OIDC provider"

	// KindEventFeed is the cluster's share in a region's rule and queue for CloudTrail's events.
	KindEventFeed cluster.Kind = "event feed"
	// KindGuardDutyEndpoint is not made by provisioning, but keeps a VPC that was from being deleted.
	KindGuardDutyEndpoint cluster.Kind = "GuardDuty endpoint"

	// EKS deletes these with the control plane.
	KindEKSAddon    cluster.Kind = "EKS add-on"
	KindAccessEntry cluster.Kind = "access entry"
	KindPodIdentity cluster.Kind = "Pod Identity association"
)

// The kinds that the cluster's own controllers make. They make launch templates and instance profiles too. The security
// groups that provisioning makes are swept with theirs.
const (
	KindInstance        cluster.Kind = "instance"
	KindRecord          cluster.Kind = "DNS record"
	KindBalancer        cluster.Kind = "load balancer"
	KindClassicBalancer cluster.Kind = "classic load balancer"
	KindTargetGroup     cluster.Kind = "target group"
	KindInterface       cluster.Kind = "network interface"
	KindSecurityGroup   cluster.Kind = "security group"
	KindVolume          cluster.Kind = "volume"
)

// The actions of a destroy and of a detach.
const (
	SurveyCluster Action[cluster.Teardown, cluster.Survey] = "SurveyCluster"
	// StopWatcher takes an epoch, and ends the watchers from before it.
	StopWatcher Action[int64, None] = "StopWatcher"
	// DoubtRecords has the watcher list the hosted zones again.
	DoubtRecords Action[None, None] = "DoubtRecords"
	// DrainWorkloads takes the volumes whose claims are to go.
	DrainWorkloads  Action[[]cluster.Volume, None] = "DrainWorkloads"
	DrainNodes      Action[None, None]             = "DrainNodes"
	UninstallAddons Action[cluster.Addons, None]   = "UninstallAddons"
	// AwaitSyncs takes whether to terminate those of the controllers' workflows that take too long. That is safe only before a sweep.
	AwaitSyncs      Action[bool, None]         = "AwaitSyncs"
	RemoveResources Action[cluster.Kind, None] = "RemoveResources"
	// SweepLeftovers gives what it has deleted, and ConfirmRemoved what stays.
	SweepLeftovers Action[Leftovers, []api.Resource]         = "SweepLeftovers"
	ConfirmRemoved Action[cluster.Teardown, []api.Resource]  = "ConfirmRemoved"
	PreviewDetach  Action[cluster.Addons, cluster.Inventory] = "PreviewDetach"
	DetachCluster  Action[None, None]                        = "Detach"
)

// Leftovers is one kind of what a cluster's own controllers have made.
type Leftovers struct {
	Kind     cluster.Kind     `json:"kind"`
	Evidence cluster.Evidence `json:"evidence"`
}

const (
	// TitleSurvey is that of the step which lists a deletion's work.
	TitleSurvey     = "List what goes and what stays"
	titleAwaitSyncs = "Wait for the controllers' workflows"
)

// Drain has a live cluster take down what it has made.
func Drain(record cluster.Record, found cluster.Infrastructure, addons cluster.Addons, doomed []cluster.Volume) *Blueprint {
	b := start(record, found)
	// The controllers that the first step needs may run on Karpenter's nodes.
	workloads := b.add(step("Delete Ingresses, Services and claims", DrainWorkloads, doomed))
	nodes := workloads
	// Auto Mode's nodes go with the control plane.
	if !record.Spec.AutoMode {
		nodes = b.add(step("Release Karpenter's nodes", DrainNodes, None{}), workloads)
	}
	b.add(step("Uninstall the addons", UninstallAddons, addons), nodes)
	return b
}

// Detach takes Slipway out of a cluster, and leaves it running.
func Detach(record cluster.Record, found cluster.Infrastructure, addons cluster.Addons) *Blueprint {
	b, parts := start(record, found), []cluster.Part{cluster.PartAccess, cluster.PartNodePools, cluster.PartZones}
	syncs := b.add(step(titleAwaitSyncs, AwaitSyncs, false))
	listing := b.add(step(TitleSurvey, PreviewDetach, addons).reads(parts...), syncs)
	b.add(step("Remove Slipway's access and records", DetachCluster, None{}).reads(parts...), listing)
	return b
}

// Kinds lists the kinds that a destroy deletes of what provisioning made, each before those that it needs.
func Kinds() []cluster.Kind { return destroyed(func(kind cluster.Kind) cluster.Kind { return kind }) }

// SweptKinds is [Kinds] for what the cluster's own controllers made.
func SweptKinds() []cluster.Kind {
	return destroyed(func(swept Leftovers) cluster.Kind { return swept.Kind })
}

func destroyed[Params any](kindOf func(Params) cluster.Kind) (kinds []cluster.Kind) {
	for _, step := range Destroy(cluster.Record{}, cluster.Infrastructure{}, cluster.Teardown{}, nil).Steps {
		if params, ok := step.Params.(Params); ok {
			kinds = append(kinds, kindOf(params))
		}
	}
	return kinds
}

// Destroy deletes all that provisioning and the cluster itself have made. Each step asks AWS what there is, so it works from any state.
// Unless kinds is nil, only those are deleted: a destroy that is running must not gain a step when a release gains a kind.
func Destroy(record cluster.Record, found cluster.Infrastructure, known cluster.Teardown, kinds []cluster.Kind) *Blueprint {
	b := start(record, found)
	remove := func(kind cluster.Kind, after ...steps) steps {
		if kinds != nil && !slices.Contains(kinds, kind) {
			return slices.Concat(after...)
		}
		return b.add(step("Delete "+string(kind)+"s", RemoveResources, kind), after...)
	}
	sweep := func(kind cluster.Kind, after ...steps) steps {
		leftovers := Leftovers{Kind: kind, Evidence: known.Evidence}
		if kind != KindVolume {
			leftovers.Evidence.Volumes = nil // They would swell every input.
		}
		return b.add(step("Sweep "+string(kind)+"s", SweepLeftovers, leftovers).reads(cluster.PartZones), after...)
	}
	syncs := b.add(step(titleAwaitSyncs, AwaitSyncs, true))

	// Karpenter runs on the node groups, and would replace its instances. With those instances, the last pods are gone.
	groups := remove(KindNodeGroup)
	fargate := remove(KindFargateProfile)
	nodes := sweep(KindInstance, groups, fargate)
	remove(KindLaunchTemplate, groups)
	// Karpenter's templates are recognised by the control plane's security group, so they go before it.
	controlPlane := remove(KindControlPlane, sweep(KindLaunchTemplate, nodes))
	sweep(KindRecord, nodes, syncs)
	sweep(KindVolume, nodes, syncs)

	// The control plane makes load balancers too.
	balancers, classic := sweep(KindBalancer, controlPlane, syncs), sweep(KindClassicBalancer, controlPlane)
	sweep(KindTargetGroup, balancers)
	vacated := sweep(KindInterface, balancers, classic)
	unguarded := slices.Concat(remove(KindGuardDutyEndpoint, vacated), remove(KindVPCEndpoint, controlPlane))
	securityGroups := sweep(KindSecurityGroup, unguarded)

	// Nodes need the NAT gateways to drain. The control plane does not.
	addresses := remove(KindAddress, remove(KindNATGateway, groups, fargate))
	gateway := remove(KindInternetGateway, addresses, vacated)
	routes := remove(KindRouteTable, remove(KindSubnet, addresses, unguarded))
	remove(KindVPC, gateway, routes, securityGroups, remove(KindEgressGateway, controlPlane))

	// EKS uses its role to clean up, and would make the log group again.
	remove(KindRole, remove(KindInstanceProfile, controlPlane), sweep(KindInstanceProfile, nodes))
	remove(KindLogGroup, controlPlane)
	remove(KindOIDCProvider, controlPlane)
	remove(KindQueue, remove(KindRule))
	remove(KindEventFeed)

	b.add(step("Confirm that nothing is left", ConfirmRemoved, known).reads(cluster.PartNodePools, cluster.PartZones), b.all())
	return b
}
