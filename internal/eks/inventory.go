package eks

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/slipway-eks/slipway/api"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Kind is a kind of AWS resource that provisioning makes. Add-ons, access
// entries and Pod Identity associations are not listed: they go with the control plane.
type Kind string

// The kinds.
const (
	KindNodeGroup       Kind = "node group"
	KindLaunchTemplate  Kind = "launch template"
	KindControlPlane    Kind = "EKS cluster"
	KindNATGateway      Kind = "NAT gateway"
	KindAddress         Kind = "Elastic IP"
	KindInternetGateway Kind = "internet gateway"
	KindSubnet          Kind = "subnet"
	KindRouteTable      Kind = "route table"
	KindVPC             Kind = "VPC"
	KindRule            Kind = "EventBridge rule"
	KindQueue           Kind = "SQS queue"
	KindInstanceProfile Kind = "instance profile"
	KindRole            Kind = "IAM role"
	KindLogGroup        Kind = "log group"
)

// The kinds that go with the control plane.
const (
	kindAddon       Kind = "EKS add-on"
	kindAccessEntry Kind = "access entry"
	kindPodIdentity Kind = "Pod Identity association"
)

// Kinds lists every kind, each before those that it holds on to.
func Kinds() []Kind {
	return []Kind{
		KindNodeGroup, KindLaunchTemplate, KindControlPlane, KindNATGateway, KindAddress, KindInternetGateway,
		KindSubnet, KindRouteTable, KindVPC, KindRule, KindQueue, KindInstanceProfile, KindRole, KindLogGroup,
	}
}

// Inventory lists the cluster's resources from AWS itself, so it is right for any half-built state.
func (c *Cluster) Inventory(ctx context.Context) (cluster.Inventory, error) {
	var inventory cluster.Inventory
	for _, kind := range Kinds() {
		ids, err := c.handler(kind).list(ctx)
		if err != nil {
			return cluster.Inventory{}, err
		}
		for _, id := range ids {
			inventory.Owned = append(inventory.Owned, api.Resource{Kind: string(kind), ID: id})
		}
	}
	var err error
	inventory.Kept, err = c.kept(ctx)
	return inventory, err
}

func (c *Cluster) kept(ctx context.Context) ([]api.Resource, error) {
	var kept []api.Resource
	keep := func(kind Kind, id, reason string) {
		kept = append(kept, api.Resource{Kind: string(kind), ID: id, Reason: reason})
	}
	if network := c.record.Spec.Network; network.Existing() {
		keep(KindVPC, network.VPCID, "yours, with its subnets")
	}
	for _, zone := range c.record.HostedZones {
		keep("hosted zone", zone.ID, "yours")
	}
	live, exists, err := c.findControlPlane(ctx)
	if err != nil {
		return nil, err
	}
	if exists && !c.record.Owns(live.Tags) {
		keep(KindControlPlane, *c.name(), "it has the same name, but not this cluster's id")
	}
	group, exists, err := c.findLogGroup(ctx)
	if err != nil {
		return nil, err
	}
	if exists && !c.record.Owns(group.tags) {
		keep(KindLogGroup, c.logGroupName(), "Slipway did not make it")
	}
	if !c.usesSpot() {
		return kept, nil
	}
	roles, err := c.spotRoles(ctx)
	for _, role := range roles {
		keep(KindRole, *role.RoleName, "the whole account shares it, and it costs nothing")
	}
	return kept, err
}

// CheckDestroy refuses a destroy that would remove the nodes and then stop at the control plane.
func (c *Cluster) CheckDestroy(ctx context.Context) error {
	live, exists, err := c.findControlPlane(ctx)
	if !exists || !c.record.Owns(live.Tags) {
		return err
	}
	if aws.ToBool(live.DeletionProtection) {
		return api.Errorf(api.Refused, "the EKS cluster %s has deletion protection on in AWS: apply the spec with `deletionProtection: false` first, and resume the cluster if it is paused", *c.name())
	}
	_, others, err := c.nodeGroups(ctx)
	if len(others) > 0 {
		return api.Errorf(api.Conflict, "the EKS cluster %s has node groups that Slipway did not make (%s): delete them first",
			*c.name(), strings.Join(others, ", "))
	}
	return err
}

// listEC2 adapts a look-up to a listing of the cluster's ids.
func listEC2[T any](c *Cluster, find func(context.Context, ...ec2types.Filter) ([]T, error), id func(T) *string) lister {
	return func(ctx context.Context) ([]string, error) {
		found, err := find(ctx, c.ours()...)
		ids := make([]string, len(found))
		for i, item := range found {
			ids[i] = *id(item)
		}
		return ids, err
	}
}

// ifOwned is the listing of a resource that was looked up by its name.
func (c *Cluster) ifOwned(id string, tags cluster.Tags, err error) ([]string, error) {
	if err != nil || !c.record.Owns(tags) {
		return nil, err
	}
	return []string{id}, nil
}

func (c *Cluster) listControlPlane(ctx context.Context) ([]string, error) {
	live, exists, err := c.findControlPlane(ctx)
	if !exists {
		return nil, err
	}
	return c.ifOwned(*c.name(), live.Tags, nil)
}

func (c *Cluster) listNodeGroups(ctx context.Context) ([]string, error) {
	ours, _, err := c.nodeGroups(ctx)
	return ours, err
}

func (c *Cluster) listLogGroup(ctx context.Context) ([]string, error) {
	group, _, err := c.findLogGroup(ctx)
	return c.ifOwned(c.logGroupName(), group.tags, err)
}

func (c *Cluster) listQueue(ctx context.Context) ([]string, error) {
	_, tags, err := c.findQueue(ctx)
	return c.ifOwned(c.queueName(), tags, err)
}

func (c *Cluster) listRules(ctx context.Context) ([]string, error) {
	var names []string
	for _, rule := range interruptionRules() {
		name := c.record.Name(rule.purpose)
		_, tags, err := c.findRule(ctx, name)
		if err != nil {
			return nil, err
		}
		if c.record.Owns(tags) {
			names = append(names, name)
		}
	}
	return names, nil
}

func (c *Cluster) listInstanceProfile(ctx context.Context) ([]string, error) {
	name := c.record.Name(cluster.PurposeKarpenterNode)
	got, err := c.aws.IAM.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: &name})
	if err != nil {
		return nil, wrap(awscloud.IgnoreNotFound(err), "reading the instance profile %s", name)
	}
	return c.ifOwned(name, awscloud.FromIAMTags(got.InstanceProfile.Tags), nil)
}

func (c *Cluster) roles(ctx context.Context, pathPrefix string) ([]iamtypes.Role, error) {
	found, err := awscloud.All(ctx, iam.NewListRolesPaginator(c.aws.IAM, &iam.ListRolesInput{PathPrefix: &pathPrefix, MaxItems: new(int32(1000))}),
		func(page *iam.ListRolesOutput) []iamtypes.Role { return page.Roles })
	return found, wrap(err, "listing IAM roles")
}

// listRoles reads the tags of the likely ones only: IAM lists roles without them.
func (c *Cluster) listRoles(ctx context.Context) ([]string, error) {
	all, err := c.roles(ctx, "/")
	if err != nil {
		return nil, err
	}
	var names []string
	for _, role := range all {
		if !c.record.MayHaveNamed(*role.RoleName) {
			continue
		}
		got, err := c.aws.IAM.GetRole(ctx, &iam.GetRoleInput{RoleName: role.RoleName})
		if awscloud.IgnoreNotFound(err) != nil {
			return nil, wrap(err, "reading the role %s", *role.RoleName)
		}
		if err == nil && c.record.Owns(awscloud.FromIAMTags(got.Role.Tags)) {
			names = append(names, *role.RoleName)
		}
	}
	return names, nil
}
