package resource

import (
	"cmp"
	"errors"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/iampolicy"
	"github.com/slipway-eks/slipway/internal/sandbox"
)

// gone waits until the cluster has nothing of a kind.
func (w *world) gone(t *testing.T, kind cluster.Kind) error {
	t.Helper()
	return awscloud.Poll(t.Context(), time.Minute, func() (bool, error) { return len(w.owned(t, kind)) == 0, nil })
}

func (w *world) updateNodeGroup(t *testing.T, input eks.UpdateNodegroupConfigInput) error {
	t.Helper()
	input.ClusterName, input.NodegroupName = new("prod"), w.nodeGroup(t).NodegroupName
	if _, err := w.aws.EKS.UpdateNodegroupConfig(t.Context(), &input); err != nil {
		return err
	}
	return errOf(NodeGroup(w.pass(t)).awaitActive(t.Context(), *input.NodegroupName, nil))
}

func testDrift(t *testing.T, w *world) {
	ctx, name, c := t.Context(), new("prod"), w.pass(t)
	named := func(purpose string) *string { return new(w.record.Name(purpose)) }
	// Drifts that share a row are repaired by one pass, which keeps the test short.
	for _, row := range []struct {
		name  string
		drift func() error
		want  []string
	}{
		{"a deleted route, a changed tag and DNS turned off", func() error {
			tables, err := routeTables(c.scope).find(ctx, awscloud.Filter("tag:Name", "prod/routes/public"))
			require.NoError(t, err)
			return errors.Join(
				errOf(w.aws.EC2.DeleteRoute(ctx, &ec2.DeleteRouteInput{RouteTableId: tables[0].live.RouteTableId, DestinationCidrBlock: new(anywhere)})),
				errOf(w.aws.EC2.CreateTags(ctx, &ec2.CreateTagsInput{
					Resources: w.owned(t, blueprint.KindInternetGateway), Tags: awscloud.ToEC2Tags(cluster.Tags{"team": "other", "theirs": "stays"}),
				})),
				errOf(w.aws.EC2.ModifyVpcAttribute(ctx, &ec2.ModifyVpcAttributeInput{
					VpcId: tables[0].live.VpcId, EnableDnsHostnames: &ec2types.AttributeBooleanValue{Value: new(false)},
				})))
		}, []string{"update VPC vpc", "update internet gateway internet-gateway", "update route table routes/public"}},

		{"a deleted NAT gateway", func() error { return NATGateway(c).Delete(ctx, w.owned(t, blueprint.KindNATGateway)[0]) }, []string{
			"create NAT gateway nat/us-east-1a", "update route table routes/private/us-east-1a", "update route table routes/private/us-east-1b",
		}},

		{"role policies, and a deleted Pod Identity association", func() error {
			association, _, err := PodIdentity(c).find(ctx, externalDNSRole().association(c.record))
			require.NoError(t, err)
			return errors.Join(
				errOf(w.aws.IAM.UpdateAssumeRolePolicy(ctx, &iam.UpdateAssumeRolePolicyInput{
					RoleName: named("control-plane"), PolicyDocument: new(iampolicy.TrustPrincipals(nil).String()),
				})),
				errOf(w.aws.IAM.DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: named("node"), PolicyArn: new("arn:aws:iam::aws:policy/AmazonEKS_CNI_Policy")})),
				errOf(w.aws.IAM.DeleteRolePolicy(ctx, &iam.DeleteRolePolicyInput{RoleName: named("addon-external-dns"), PolicyName: new(inlinePolicyName)})),
				errOf(w.aws.EKS.DeletePodIdentityAssociation(ctx, &eks.DeletePodIdentityAssociationInput{ClusterName: name, AssociationId: association.AssociationId})))
		}, []string{
			"update IAM role control-plane", "update IAM role node", "update IAM role addon-external-dns", "create Pod Identity association dns/external-dns",
		}},

		{"a deleted role, whose access entry is then of no use", func() error { return Role(c).Delete(ctx, *named("karpenter-node")) }, []string{
			"create IAM role karpenter-node", "update instance profile karpenter-node", "replace access entry role/karpenter-node",
		}},

		{"the queue, its rules and the logs' retention", func() error {
			queue, _, err := Queue(c).find(ctx, Queue(c).queueName())
			require.NoError(t, err)
			return errors.Join(
				errOf(w.aws.Logs.DeleteRetentionPolicy(ctx, &cloudwatchlogs.DeleteRetentionPolicyInput{LogGroupName: new(LogGroup(c).groupName())})),
				errOf(w.aws.SQS.SetQueueAttributes(ctx, &sqs.SetQueueAttributesInput{QueueUrl: queue, Attributes: map[string]string{"MessageRetentionPeriod": "60"}})),
				Rule(c).Delete(ctx, *named("health")),
				errOf(w.aws.Events.DisableRule(ctx, &eventbridge.DisableRuleInput{Name: named("spot")})),
				errOf(w.aws.Events.RemoveTargets(ctx, &eventbridge.RemoveTargetsInput{Rule: named("rebalance"), Ids: []string{"karpenter"}})))
		}, []string{
			"update log group /aws/eks/prod/cluster", "update SQS queue interruptions",
			"create EventBridge rule health", "update EventBridge rule spot", "update EventBridge rule rebalance",
		}},

		{"endpoint settings, the worker's rights and an add-on that is being deleted", func() error {
			return errors.Join(
				ControlPlane(c).RestoreEndpoint(ctx, api.Endpoint{Private: new(false)}),
				AccessEntry(c).setPolicies(ctx, "arn:aws:iam::"+w.account.ID+":role/teams/"+sandbox.Role, adminOnly(true), nil),
				EKSAddon(c).remove(ctx, blueprint.KubeProxy, false))
		}, []string{"update EKS cluster prod", "update access entry role/teams/sandbox-admin", "create EKS add-on kube-proxy"}},

		{"a deleted node group", func() error {
			return cmp.Or(NodeGroup(c).Delete(ctx, *w.nodeGroup(t).NodegroupName), w.gone(t, blueprint.KindNodeGroup))
		}, []string{"create node group system"}},

		{"an autoscaler's desired size is not drift", func() error {
			return w.updateNodeGroup(t, eks.UpdateNodegroupConfigInput{ScalingConfig: &ekstypes.NodegroupScalingConfig{DesiredSize: new(int32(3))}})
		}, nil},
	} {
		require.NoError(t, row.drift(), row.name)
		t.Run(row.name, func(t *testing.T) { require.Equal(t, row.want, w.summary(w.converge(t, everything))) })
	}
	gateways, err := internetGateways(c.scope).owned(ctx)
	require.NoError(t, err)
	require.Equal(t, "stays", gateways[0].tags["theirs"])
}

func testLostTags(t *testing.T, w *world) {
	for _, kind := range []cluster.Kind{blueprint.KindVPC, blueprint.KindAddress} {
		ids := w.owned(t, kind)
		mark := awscloud.ToEC2Tags(cluster.Tags{api.KeyClusterID: w.record.ID})
		require.NoError(t, errOf(w.aws.EC2.DeleteTags(t.Context(), &ec2.DeleteTagsInput{Resources: ids, Tags: mark})))
		require.Empty(t, writes(w.during(func() {
			err := w.run(t, everything)
			requireFailure(t, err, api.Conflict, "has lost its tags")
			require.ErrorContains(t, err, ids[0])
		})))
		require.NoError(t, errOf(w.aws.EC2.CreateTags(t.Context(), &ec2.CreateTagsInput{Resources: ids, Tags: mark})))
	}
}

func testDegraded(t *testing.T, w *world) {
	c := w.pass(t)
	require.NoError(t, Role(c).Delete(t.Context(), w.record.Name(cluster.PurposeNode)))
	require.NoError(t, Rule(c).Delete(t.Context(), w.record.Name("health")))
	changes, err := w.plan(t, afterItWasUp)
	requireFailure(t, err, api.Failed, "DEGRADED (IamNodeRoleNotFound")
	require.Equal(t, []string{"create IAM role node", "create EventBridge rule health"}, w.summary(changes))
	require.NoError(t, w.run(t, everything))
}
