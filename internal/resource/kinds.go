package resource

import (
	"context"

	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// kind is what a destroy needs of each kind of resource.
type kind interface {
	// List returns the ids of those that are the cluster's own.
	List(context.Context) ([]string, error)
	// Delete asks for a deletion, which may take a while to show. It takes only an id that was listed.
	Delete(ctx context.Context, id string) error
}

func (c Cluster) kinds() map[cluster.Kind]kind {
	return map[cluster.Kind]kind{
		blueprint.KindVPC:             VPC(c),
		blueprint.KindInternetGateway: InternetGateway(c),
		blueprint.KindSubnet:          Subnet(c),
		blueprint.KindAddress:         Address(c),
		blueprint.KindNATGateway:      NATGateway(c),
		blueprint.KindRouteTable:      RouteTable(c),
		blueprint.KindRole:            Role(c),
		blueprint.KindInstanceProfile: InstanceProfile(c),
		blueprint.KindLogGroup:        LogGroup(c),
		blueprint.KindControlPlane:    ControlPlane(c),
		blueprint.KindLaunchTemplate:  LaunchTemplate(c),
		blueprint.KindNodeGroup:       NodeGroup(c),
		blueprint.KindQueue:           Queue(c),
		blueprint.KindRule:            Rule(c),
		blueprint.KindEventFeed:       EventFeed(c),
		blueprint.KindEgressGateway:   EgressGateway(c),
		blueprint.KindVPCEndpoint:     VPCEndpoint(c),
		blueprint.KindFargateProfile:  FargateProfile(c),
		blueprint.KindOIDCProvider:    OIDCProvider(c),

		blueprint.KindGuardDutyEndpoint: GuardDutyEndpoint(c),
	}
}

// Handlers carry out the steps that need only AWS.
func (c Cluster) Handlers() []blueprint.Handler {
	return []blueprint.Handler{
		blueprint.Just(blueprint.ClaimResources, Takeover(c).Claim),
		blueprint.Gives(blueprint.Preflight, Network(c).Preflight),
		blueprint.Gives(blueprint.EnsureVPC, VPC(c).Ensure),
		blueprint.Gives(blueprint.EnsureInternetGateway, InternetGateway(c).Ensure),
		blueprint.Gives(blueprint.EnsureSubnets, Subnet(c).Ensure),
		blueprint.Gives(blueprint.EnsureAddress, Address(c).Ensure),
		blueprint.Gives(blueprint.EnsureNATGateway, NATGateway(c).Ensure),
		blueprint.Does(blueprint.EnsureRouteTable, RouteTable(c).Ensure),
		blueprint.Gives(blueprint.EnsureEgressGateway, EgressGateway(c).Ensure),
		blueprint.Does(blueprint.EnsureVPCEndpoints, VPCEndpoint(c).Ensure),
		blueprint.Does(blueprint.EnsureAPIGroup, SecurityGroup(c).EnsureForAPI),
		blueprint.Does(blueprint.TidyNetwork, Network(c).Tidy),
		blueprint.Just(blueprint.EnsureControlPlaneRole, Role(c).EnsureForControlPlane),
		blueprint.Just(blueprint.EnsureNodeRole, Role(c).EnsureForNodes),
		blueprint.Does(blueprint.EnsureGroupRole, Role(c).EnsureForGroup),
		blueprint.Just(blueprint.EnsureAutoNodeRole, Role(c).EnsureForAutoMode),
		blueprint.Does(blueprint.EnsureOIDCProvider, OIDCProvider(c).Ensure),
		blueprint.Just(blueprint.RevokeIdentities, Identity(c).RevokeOld),
		blueprint.Just(blueprint.EnsureSpotRole, Role(c).EnsureForSpot),
		blueprint.Just(blueprint.EnsureKarpenterNodeRole, InstanceProfile(c).Ensure),
		blueprint.Just(blueprint.EnsureLogGroup, LogGroup(c).Ensure),
		blueprint.Gives(blueprint.EnsureControlPlane, ControlPlane(c).Ensure),
		blueprint.Does(blueprint.UpgradeControlPlane, ControlPlane(c).Upgrade),
		blueprint.Just(blueprint.EnsureIdentityProvider, IdentityProvider(c).Ensure),
		blueprint.Just(blueprint.EnsureWorkerAccess, AccessEntry(c).EnsureForWorker),
		blueprint.Just(blueprint.EnsureKarpenterNodeAccess, AccessEntry(c).EnsureForKarpenter),
		blueprint.Just(blueprint.RequestNodeAddons, EKSAddon(c).RequestForNodes),
		blueprint.Does(blueprint.EnsureEKSAddon, EKSAddon(c).Ensure),
		blueprint.Does(blueprint.ConfigureEKSAddon, EKSAddon(c).Configure),
		blueprint.Just(blueprint.RemoveOldEKSAddons, EKSAddon(c).RemoveOld),
		blueprint.Does(blueprint.UpgradeEKSAddon, EKSAddon(c).Upgrade),
		blueprint.Gives(blueprint.EnsureLaunchTemplate, LaunchTemplate(c).Ensure),
		blueprint.Gives(blueprint.EnsureNodeGroup, NodeGroup(c).Ensure),
		blueprint.Gives(blueprint.UpgradeNodeGroup, NodeGroup(c).Upgrade),
		blueprint.Gives(blueprint.ReadEarlierImages, NodeImage(c).OfPools),
		blueprint.Does(blueprint.EmptyNodeGroup, NodeGroup(c).Empty),
		blueprint.Just(blueprint.RestoreNodeGroups, NodeGroup(c).Restore),
		blueprint.Just(blueprint.RemoveOldNodeGroups, NodeGroup(c).RemoveOld),
		blueprint.Gives(blueprint.ReadNodeImage, NodeImage(c).AmazonLinux),
		blueprint.Gives(blueprint.ReadBottlerocketImage, NodeImage(c).Bottlerocket),
		blueprint.Does(blueprint.EnsureFargateProfiles, FargateProfile(c).Ensure),
		blueprint.Just(blueprint.EnsureInterruptionQueue, Queue(c).Ensure),
		blueprint.Just(blueprint.EnsureInterruptionRules, Rule(c).Ensure),
		blueprint.Just(blueprint.EnsureEventFeed, EventFeed(c).Ensure),
		blueprint.Does(blueprint.RemoveResources, c.RemoveAll),
	}
}
