package chaos

import (
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/test/harness"
)

// damageKubernetes scales an addon's Deployment to nothing, deletes a binding and raises the viewers' rights. It waits for the watcher.
func (r *run) damageKubernetes(namespace, deployment string) {
	ctx, configMaps := r.t.Context(), r.owner.CoreV1().ConfigMaps("kube-system")
	r.owner.Kubectl("-n", namespace, "scale", "deployment", deployment, "--replicas=0")
	r.owner.Kubectl("delete", "clusterrolebinding", "slipway:admin")
	awsAuth := harness.Must(configMaps.Get(ctx, "aws-auth", metav1.GetOptions{}))(r.t)
	awsAuth.Data["mapRoles"] = strings.Replace(awsAuth.Data["mapRoles"], "slipway:viewers", "system:masters", 1)
	harness.Must(configMaps.Update(ctx, awsAuth, metav1.UpdateOptions{}))(r.t)

	r.await("the Deployment has its replicas", func() bool {
		return *harness.Must(r.owner.AppsV1().Deployments(namespace).Get(ctx, deployment, metav1.GetOptions{}))(r.t).Spec.Replicas > 0
	})
	r.await("the binding is back", func() bool {
		_, err := r.owner.RbacV1().ClusterRoleBindings().Get(ctx, "slipway:admin", metav1.GetOptions{})
		return err == nil
	})
	r.await("the viewers are viewers", func() bool {
		return strings.Contains(harness.Must(configMaps.Get(ctx, "aws-auth", metav1.GetOptions{}))(r.t).Data["mapRoles"], "slipway:viewers")
	})
}

// damageAWS takes away a route, a role's policy and a rule, asks for a check, and waits for the repair.
func (r *run) damageAWS() {
	var repaired []func() bool
	r.calmly(func() { repaired = []func() bool{r.deleteRoute(), r.detachPolicy(), r.deleteRule()} })
	// A check starts over after each call that fails, and the pause between checks doubles. Asking again cuts that pause short.
	asking := rate.Sometimes{Interval: 5 * time.Second}
	for _, holds := range repaired {
		r.await("AWS is repaired", func() bool {
			// A workflow that was just terminated takes no signal, and gets the next.
			asking.Do(func() { _ = r.Temporal.SignalWorkflow(r.t.Context(), clusterWorkflow, "", api.SignalReconcile, nil) })
			return holds()
		})
	}
}

func (r *run) deleteRoute() (repaired func() bool) {
	table := func() ec2types.RouteTable {
		public := []ec2types.Filter{{Name: new("tag:" + api.KeyResource), Values: []string{"routes/public"}}}
		return harness.Must(r.EC2().DescribeRouteTables(r.t.Context(), &ec2.DescribeRouteTablesInput{Filters: public}))(r.t).RouteTables[0]
	}
	whole := table()
	harness.Must(r.EC2().DeleteRoute(r.t.Context(), &ec2.DeleteRouteInput{RouteTableId: whole.RouteTableId, DestinationCidrBlock: new("0.0.0.0/0")}))(r.t)
	return func() bool { return len(table().Routes) == len(whole.Routes) }
}

func (r *run) detachPolicy() (repaired func() bool) {
	ctx := r.t.Context()
	roles := harness.Must(r.IAM().ListRoles(ctx, nil))(r.t).Roles
	role := roles[slices.IndexFunc(roles, func(role iamtypes.Role) bool { return strings.Contains(*role.RoleName, clusterName+"-node") })].RoleName
	attached := func() []iamtypes.AttachedPolicy {
		return harness.Must(r.IAM().ListAttachedRolePolicies(ctx, &iam.ListAttachedRolePoliciesInput{RoleName: role}))(r.t).AttachedPolicies
	}
	whole := attached()
	harness.Must(r.IAM().DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: role, PolicyArn: whole[0].PolicyArn}))(r.t)
	return func() bool { return len(attached()) == len(whole) }
}

func (r *run) deleteRule() (repaired func() bool) {
	ctx, events := r.t.Context(), eventbridge.NewFromConfig(r.AWSConfig())
	rule := harness.Must(events.ListRules(ctx, nil))(r.t).Rules[0].Name
	input := &eventbridge.ListTargetsByRuleInput{Rule: rule}
	target := harness.Must(events.ListTargetsByRule(ctx, input))(r.t).Targets[0].Id
	harness.Must(events.RemoveTargets(ctx, &eventbridge.RemoveTargetsInput{Rule: rule, Ids: []string{*target}}))(r.t)
	harness.Must(events.DeleteRule(ctx, &eventbridge.DeleteRuleInput{Name: rule}))(r.t)
	return func() bool {
		found, err := events.ListTargetsByRule(ctx, input)
		return err == nil && len(found.Targets) > 0
	}
}
