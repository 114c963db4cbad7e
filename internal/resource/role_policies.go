package resource

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/iampolicy"
)

const inlinePolicyName = "slipway"

func (k Role) attachedPolicies(ctx context.Context, name string) ([]iamtypes.AttachedPolicy, error) {
	return awscloud.All(ctx, iam.NewListAttachedRolePoliciesPaginator(k.aws.IAM, &iam.ListAttachedRolePoliciesInput{RoleName: &name}),
		func(page *iam.ListAttachedRolePoliciesOutput) []iamtypes.AttachedPolicy { return page.AttachedPolicies })
}

func (k Role) ensureManagedPolicies(ctx context.Context, name string, policies []string) (err error) {
	what := thing{blueprint.KindRole, name}
	var attached []iamtypes.AttachedPolicy
	if len(policies) > 0 && !k.toCome(what) {
		if attached, err = whenVisible(ctx, k.scope, func() ([]iamtypes.AttachedPolicy, error) { return k.attachedPolicies(ctx, name) }); err != nil {
			return wrap(err, "listing the policies of %s", name)
		}
	}
	find := func(policy string) (policyARN string, isAttached bool) {
		policyARN = fmt.Sprintf("arn:%s:iam::aws:policy/%s", k.record.Partition, policy)
		return policyARN, slices.ContainsFunc(attached, func(have iamtypes.AttachedPolicy) bool { return aws.ToString(have.PolicyArn) == policyARN })
	}
	for _, policy := range policies {
		policyARN, isAttached := find(policy)
		if isAttached {
			continue
		}
		if err := k.update(what, "attach "+policy, func() error {
			_, err := k.aws.IAM.AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: &name, PolicyArn: &policyARN})
			if awscloud.IsNotFound(err) && awscloud.Says(err, policyARN) {
				return api.Errorf(api.Failed, "AWS has no managed policy %s for the role %s: check its name and path", policyARN, name)
			}
			return err
		}); err != nil {
			return err
		}
	}
	// These go last, so that the role is never without a right that it still needs.
	for _, policy := range k.builtIns().DroppedPolicies {
		if policyARN, isAttached := find(policy); isAttached && !slices.Contains(policies, policy) {
			if err := k.update(what, "detach "+policy, func() error { return k.detach(ctx, name, &policyARN) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (k Role) detach(ctx context.Context, name string, policyARN *string) error {
	return awscloud.IgnoreNotFound(errOf(k.aws.IAM.DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: &name, PolicyArn: policyARN})))
}

// ensureInlinePolicy keeps the one inline policy that is ours. An empty document removes it.
func (k Role) ensureInlinePolicy(ctx context.Context, name string, policy iampolicy.Document) error {
	what := thing{blueprint.KindRole, name}
	if k.supplied(what.kind, name) {
		return nil
	}
	got, err := k.aws.IAM.GetRolePolicy(ctx, &iam.GetRolePolicyInput{RoleName: &name, PolicyName: new(inlinePolicyName)})
	switch exists := err == nil; {
	case awscloud.IgnoreNotFound(err) != nil:
		return wrap(err, "reading the policy of %s", name)
	case !exists && len(policy) == 0, exists && policy.Matches(policyText(got.PolicyDocument)):
		return nil
	case len(policy) == 0:
		return k.update(what, "remove its inline policy", func() error {
			return awscloud.IgnoreNotFound(errOf(k.aws.IAM.DeleteRolePolicy(ctx, &iam.DeleteRolePolicyInput{RoleName: &name, PolicyName: new(inlinePolicyName)})))
		})
	}
	return k.update(what, "write its inline policy", func() error {
		return k.visible(ctx, func() error {
			return errOf(k.aws.IAM.PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: &name, PolicyName: new(inlinePolicyName), PolicyDocument: new(policy.String())}))
		})
	})
}

// policyText undoes the URL encoding in which IAM returns documents.
func policyText(document *string) string {
	text, err := url.PathUnescape(aws.ToString(document))
	if err != nil {
		return aws.ToString(document)
	}
	return text
}
