package resource

import (
	"context"
	"errors"
	"path"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/cluster"
)

func TestSameNamedThingsThatAreNotOurs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ctx, c := t.Context(), w.pass(t)
	for _, purpose := range []string{cluster.PurposeNode, "admin", "addon-external-dns"} {
		w.foreignRole(t, "/", w.record.Name(purpose))
	}
	require.NoError(t, errors.Join(
		errOf(w.aws.IAM.CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: new(w.record.Name(cluster.PurposeKarpenterNode))})),
		errOf(w.aws.SQS.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new(Queue(c).queueName())})),
		errOf(w.aws.Events.PutRule(ctx, &eventbridge.PutRuleInput{Name: new(w.record.Name("health")), ScheduleExpression: new("rate(1 day)")})),
		errOf(w.aws.Logs.CreateLogGroup(ctx, &cloudwatchlogs.CreateLogGroupInput{LogGroupName: new(LogGroup(c).groupName())}))))

	require.Empty(t, writes(w.during(func() {
		for _, err := range []error{
			Role(c).EnsureForNodes(ctx), Role(c).EnsureForAccess(ctx), PodIdentity(c).EnsureRole(ctx, externalDNSRole()),
			errOf(InstanceProfile(c).findOrAdd(ctx, w.record.Name(cluster.PurposeKarpenterNode))),
			Queue(c).Ensure(ctx), Rule(c).Ensure(ctx),
		} {
			requireFailure(t, err, api.Conflict, "will not touch it")
		}
		require.NoError(t, errors.Join(LogGroup(c).Ensure(ctx), Role(c).RemoveForAccess(ctx, api.AccessRoles()), PodIdentity(c).Remove(ctx, externalDNSRole())))
		w.destroy(t)
	})))
}

func TestAccessRoles(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	team := w.foreignRole(t, "/teams/", "platform")
	w.record.Spec.Access.Admin = []string{team}
	changes := w.converge(t, func(c Cluster, ctx context.Context) error { return Role(c).EnsureForAccess(ctx) })
	require.Equal(t, []string{"create IAM role admin", "create IAM role editor", "create IAM role viewer"}, w.summary(changes))
	require.Equal(t, "trust "+team, changes[0].Detail)

	w.record.Spec.Access.Admin = nil
	require.Equal(t, []api.Change{{Action: api.ChangeUpdate, Kind: "IAM role", Name: w.record.Name("admin"), Detail: "trust nobody"}},
		w.converge(t, func(c Cluster, ctx context.Context) error { return Role(c).EnsureForAccess(ctx) }))

	w.converge(t, func(c Cluster, ctx context.Context) error {
		return Role(c).RemoveForAccess(ctx, []api.AccessRole{api.RoleEditor, api.RoleViewer})
	})
	require.Equal(t, []string{w.record.Name("admin")}, w.owned(t, blueprint.KindRole))
}

func TestPodRolePolicies(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	role := externalDNSRole()
	ensure := func(c Cluster, ctx context.Context) error { return PodIdentity(c).EnsureRole(ctx, role) }
	w.converge(t, ensure)

	role.Policy, role.ManagedPolicies = nil, []string{"service-role/AmazonEBSCSIDriverPolicy"}
	require.Equal(t, "attach service-role/AmazonEBSCSIDriverPolicy; remove its inline policy", w.converge(t, ensure)[0].Detail)
	inline, err := w.aws.IAM.ListRolePolicies(t.Context(), &iam.ListRolePoliciesInput{RoleName: new(path.Base(role.ARN(w.record)))})
	require.NoError(t, err)
	require.Empty(t, inline.PolicyNames)

	role.ManagedPolicies = []string{"AmazonEBSCSIDriverPolicy"}
	requireFailure(t, w.run(t, ensure), api.Failed, "check its name and path")

	// There is no control plane.
	require.Equal(t, []string{"delete IAM role addon-external-dns"},
		w.summary(w.converge(t, func(c Cluster, ctx context.Context) error { return PodIdentity(c).Remove(ctx, role) })))
}
