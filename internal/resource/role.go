package resource

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/iampolicy"
)

// Role is the cluster's IAM roles. Each has a purpose, which its name shows.
type Role Cluster

type role struct {
	purpose string
	trust   iampolicy.Document
	// managed names AWS's own policies. Those that others attach are left alone.
	managed []string
}

// EnsureForControlPlane makes the role that EKS acts as.
func (k Role) EnsureForControlPlane(ctx context.Context) error {
	return k.ensure(ctx, role{
		purpose: cluster.PurposeControlPlane,
		trust:   iampolicy.TrustService("eks.amazonaws.com"),
		managed: k.builtIns().ControlPlanePolicies,
	})
}

// EnsureForNodes makes the role of the managed node groups.
func (k Role) EnsureForNodes(ctx context.Context) error {
	return k.ensure(ctx, k.nodeRole(cluster.PurposeNode))
}

func (k Role) nodeRole(purpose string) role {
	service := "ec2.amazonaws.com"
	if k.record.Partition == "aws-cn" {
		service += ".cn"
	}
	return role{
		purpose: purpose,
		trust:   iampolicy.TrustService(service),
		managed: k.builtIns().NodePolicies,
	}
}

// EnsureForAccess makes the admin, editor and viewer roles. They have no rights in AWS.
func (k Role) EnsureForAccess(ctx context.Context) error {
	for _, access := range api.AccessRoles() {
		trust := iampolicy.TrustPrincipals(k.record.Spec.Access.Principals(access))
		if err := k.ensure(ctx, role{purpose: string(access), trust: trust}); err != nil {
			return wrap(err, "access.%s", access)
		}
	}
	return nil
}

// RemoveForAccess deletes those of the roles that are the cluster's own.
func (k Role) RemoveForAccess(ctx context.Context, roles []api.AccessRole) error {
	for _, access := range roles {
		if err := k.removeOwn(ctx, string(access)); err != nil {
			return err
		}
	}
	return nil
}

// HasHadAddons goes by the admin role, which comes with the first addons and outlasts a detach.
func (k Role) HasHadAddons(ctx context.Context) (bool, error) {
	name := k.record.RoleName(string(api.RoleAdmin))
	_, err := k.aws.IAM.GetRole(ctx, &iam.GetRoleInput{RoleName: &name})
	return err == nil, wrap(awscloud.IgnoreNotFound(err), "reading the role %s", name)
}

const spotService = "spot.amazonaws.com"

func (k Role) usesSpot() bool {
	return slices.ContainsFunc(k.record.Spec.NodePools, func(pool api.NodePool) bool { return slices.Contains(pool.CapacityTypes, api.Spot) })
}

func (k Role) spotRoles(ctx context.Context) ([]iamtypes.Role, error) {
	return k.under(ctx, "/aws-service-role/"+spotService+"/")
}

// EnsureForSpot makes the account's service-linked role for Spot, if a pool
// needs it. The whole account shares it, so it is never deleted.
func (k Role) EnsureForSpot(ctx context.Context) error {
	if !k.usesSpot() {
		return nil
	}
	if found, err := k.spotRoles(ctx); err != nil || len(found) > 0 {
		return err
	}
	return k.create(thing{blueprint.KindRole, "AWSServiceRoleForEC2Spot"}, "shared by the whole account", func() error {
		_, err := k.aws.IAM.CreateServiceLinkedRole(ctx, &iam.CreateServiceLinkedRoleInput{AWSServiceName: new(spotService)})
		if awscloud.Says(err, "has been taken") {
			return errDoneAlready
		}
		return err
	})
}

func (k Role) get(ctx context.Context, name string) (*iam.GetRoleOutput, error) {
	return recall(k.scope, "role "+name, func() (*iam.GetRoleOutput, error) { return k.aws.IAM.GetRole(ctx, &iam.GetRoleInput{RoleName: &name}) })
}

func (k Role) removeOwn(ctx context.Context, purpose string) error {
	name := k.record.RoleName(purpose)
	got, err := k.get(ctx, name)
	if err != nil || !k.owns(blueprint.KindRole, name, awscloud.FromIAMTags(got.Role.Tags)) {
		return wrap(awscloud.IgnoreNotFound(err), "reading the role %s", name)
	}
	return Cluster(k).startRemoval(ctx, blueprint.KindRole, name)
}

func (k Role) ensure(ctx context.Context, want role) error {
	name := k.record.RoleName(want.purpose)
	tags := k.record.TagsFor(cluster.RoleResource(want.purpose))
	if k.supplied(blueprint.KindRole, name) {
		return nil
	}
	got, err := k.get(ctx, name)
	switch {
	case awscloud.IsNotFound(err):
		err = k.add(ctx, name, want.trust, tags)
	case err != nil:
		err = wrap(err, "reading the role %s", name)
	default:
		err = k.amend(ctx, got.Role, want.trust, tags)
	}
	if err != nil {
		return err
	}
	return k.ensureManagedPolicies(ctx, name, want.managed)
}

func (k Role) add(ctx context.Context, name string, trust iampolicy.Document, tags cluster.Tags) error {
	return k.create(thing{blueprint.KindRole, name}, trusted(trust), func() error {
		_, err := k.aws.IAM.CreateRole(ctx, &iam.CreateRoleInput{
			RoleName:                 &name,
			Description:              new("Made by Slipway for the cluster " + k.record.Spec.Name),
			AssumeRolePolicyDocument: new(trust.String()),
			Tags:                     awscloud.ToIAMTags(tags),
		})
		return lookAgain(err, "EntityAlreadyExists")
	})
}

// trusted says whom a trust policy lets in.
func trusted(trust iampolicy.Document) string {
	var names []string
	for _, statement := range trust {
		if statement.Effect == iampolicy.Allow {
			names = append(names, slices.Concat(slices.Collect(maps.Values(statement.Principal))...)...)
		}
	}
	slices.Sort(names)
	return "trust " + cmp.Or(strings.Join(names, ", "), "nobody")
}

func (k Role) amend(ctx context.Context, live *iamtypes.Role, trust iampolicy.Document, tags cluster.Tags) error {
	name := live.RoleName
	what := thing{blueprint.KindRole, *name}
	if !k.owns(what.kind, *name, awscloud.FromIAMTags(live.Tags)) {
		return notOurs(what)
	}
	if !trust.Matches(policyText(live.AssumeRolePolicyDocument)) {
		if err := k.update(what, trusted(trust), func() error {
			return errOf(k.aws.IAM.UpdateAssumeRolePolicy(ctx, &iam.UpdateAssumeRolePolicyInput{RoleName: name, PolicyDocument: new(trust.String())}))
		}); err != nil {
			return err
		}
	}
	return k.retag(what, awscloud.FromIAMTags(live.Tags), tags,
		func(set cluster.Tags) error {
			return errOf(k.aws.IAM.TagRole(ctx, &iam.TagRoleInput{RoleName: name, Tags: awscloud.ToIAMTags(set)}))
		},
		func(keys []string) error {
			return errOf(k.aws.IAM.UntagRole(ctx, &iam.UntagRoleInput{RoleName: name, TagKeys: keys}))
		})
}

// roleNotSeenYet matches the ways in which EKS says that it cannot see a role
// made seconds ago. They all look permanent.
func roleNotSeenYet(err error) bool {
	return awscloud.HasCode(err, "InvalidParameterException", "InvalidRequestException") && awscloud.Says(err,
		"does not exist", "Error in role params", "could not be assumed", "doesn't have the Amazon EKS Managed Policies",
		"policy must include", "principalArn is invalid", "Trust policy of the role provided is invalid",
		"required service principals")
}

func (k Role) under(ctx context.Context, pathPrefix string) ([]iamtypes.Role, error) {
	found, err := awscloud.All(ctx, iam.NewListRolesPaginator(k.aws.IAM, &iam.ListRolesInput{PathPrefix: &pathPrefix, MaxItems: new(int32(1000))}),
		func(page *iam.ListRolesOutput) []iamtypes.Role { return page.Roles })
	return found, wrap(err, "listing IAM roles")
}

// List reads the tags of the likely ones only: IAM lists roles without them.
func (k Role) List(ctx context.Context) ([]string, error) {
	all, err := k.under(ctx, "/")
	if err != nil {
		return nil, err
	}
	var names []string
	for _, role := range all {
		if _, bound := k.binding(blueprint.KindRole, *role.RoleName); !bound && !k.record.MayHaveNamed(*role.RoleName) {
			continue
		}
		got, err := k.aws.IAM.GetRole(ctx, &iam.GetRoleInput{RoleName: role.RoleName})
		if awscloud.IgnoreNotFound(err) != nil {
			return nil, wrap(err, "reading the role %s", *role.RoleName)
		}
		if err == nil && k.owns(blueprint.KindRole, *role.RoleName, awscloud.FromIAMTags(got.Role.Tags)) {
			names = append(names, *role.RoleName)
		}
	}
	return names, nil
}

// Delete first frees the role of all that IAM would refuse for, whoever added it.
func (k Role) Delete(ctx context.Context, name string) error {
	attached, err := k.attachedPolicies(ctx, name)
	if err != nil {
		return err
	}
	for _, policy := range attached {
		if err := k.detach(ctx, name, policy.PolicyArn); err != nil {
			return err
		}
	}
	inline, err := awscloud.All(ctx, iam.NewListRolePoliciesPaginator(k.aws.IAM, &iam.ListRolePoliciesInput{RoleName: &name}),
		func(page *iam.ListRolePoliciesOutput) []string { return page.PolicyNames })
	if err != nil {
		return err
	}
	for _, policy := range inline {
		if _, err := k.aws.IAM.DeleteRolePolicy(ctx, &iam.DeleteRolePolicyInput{RoleName: &name, PolicyName: &policy}); awscloud.IgnoreNotFound(err) != nil {
			return err
		}
	}
	profiles, err := awscloud.All(ctx, iam.NewListInstanceProfilesForRolePaginator(k.aws.IAM, &iam.ListInstanceProfilesForRoleInput{RoleName: &name}),
		func(page *iam.ListInstanceProfilesForRoleOutput) []iamtypes.InstanceProfile {
			return page.InstanceProfiles
		})
	if err != nil {
		return err
	}
	for _, profile := range profiles {
		_, err := k.aws.IAM.RemoveRoleFromInstanceProfile(ctx, &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: profile.InstanceProfileName, RoleName: &name})
		if awscloud.IgnoreNotFound(err) != nil {
			return err
		}
	}
	_, err = k.aws.IAM.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: &name})
	return err
}
