package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
	"github.com/slipway-eks/slipway/test/harness"
)

// watched applies a spec, and returns once the cluster is being watched.
func (w world) watched(name, text string) harness.Owner {
	w.t.Helper()
	w.apply(text)
	owner := w.Owner(name)
	owner.AwaitWatcher("")
	return owner
}

// get returns a field of an object, or "absent".
func (w world) get(owner harness.Owner, object, field string) string {
	output := w.Try("kubectl", slices.Concat([]string{"--kubeconfig", owner.Kubeconfig, "get"}, strings.Fields(object), []string{"-o", "jsonpath=" + field})...)
	if strings.Contains(output.Stderr, "NotFound") {
		return "absent"
	}
	require.Zero(w.t, output.Code, output.Stderr)
	return output.Stdout
}

// undone does a change, and waits until a field is as it was before.
func (w world) undone(owner harness.Owner, object, field string, change ...string) {
	w.t.Helper()
	before := w.get(owner, object, field)
	require.NotContains(w.t, []string{"", "absent"}, before)
	owner.Kubectl(slices.Concat(change[:1], strings.Fields(object), change[1:])...)
	w.Eventually(object+" is as it was", func() bool { return w.get(owner, object, field) == before })
}

func (w world) awaitEvent(name, reason, text string) api.Event {
	w.t.Helper()
	var found api.Event
	w.Eventually("there is an event "+reason+" on "+text, func() bool {
		for _, found = range harness.Must(w.Slipway.Events(w.Context(), name))(w.t) {
			if found.Reason == reason && strings.Contains(found.Object+" "+found.Message, text) {
				return true
			}
		}
		return false
	})
	return found
}

const metricsServer = "-n kube-system deployment/metrics-server"

func TestDriftInTheClusterIsRepairedWithoutHelm(t *testing.T) {
	w := newWorld(t)
	worker := w.StartWorker("")
	owner := w.watched("steady", managed("steady", ""))
	awsAuth := w.awsAuth(owner).Data

	w.undone(owner, metricsServer, "{..image}", "patch", "--type=json", `-p=[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "other"}]`)
	event := w.awaitEvent("steady", api.EventDriftRepaired, "Deployment kube-system/metrics-server")
	require.Equal(t, "kubectl-patch", event.By)
	require.Contains(t, w.Run("slipway", "events", "steady"), "kubectl-patch")

	copied := strings.Replace(owner.Kubectl("get", "nodepool", "spot", "-o", "yaml"), "\n  name: spot\n", "\n  name: copied\n", 1)
	owner.Kubectl("create", "-f", w.File("copied.yaml", copied))

	require.Empty(t, w.WritesDuring(func() {
		w.undone(owner, metricsServer, "{.spec.replicas}", "delete")
		w.undone(owner, metricsServer, "{.spec.replicas}", "scale", "--replicas=0")
		w.undone(owner, "-n external-dns serviceaccount/external-dns", "{.metadata.name}", "delete")
		w.undone(owner, "clusterrolebinding/slipway:admin", "{.subjects}", "delete")
		w.undone(owner, "clusterrole/slipway:viewer", "{.rules}", "patch", "--type=json", `-p=[{"op": "add", "path": "/rules/0/resources/-", "value": "secrets"}]`)
		w.undone(owner, "ingressclass/alb-public", "{.spec}", "delete")
		w.undone(owner, "ingressclassparams/alb-private", "{.spec.scheme}", "patch", "--type=merge", `-p={"spec": {"scheme": "internet-facing"}}`)
		w.undone(owner, "nodepool/spot", "{.spec.limits}", "patch", "--type=merge", `-p={"spec": {"limits": {"cpu": "9999"}}}`)
		w.undone(owner, "nodepool/on-demand", "{.spec}", "delete")

		const theirs = "- {rolearn: 'arn:aws:iam::111122223333:role/theirs', username: theirs}\n"
		w.editAWSAuth(owner, func(edited *corev1.ConfigMap) {
			edited.Data["mapRoles"] = strings.Replace(edited.Data["mapRoles"], "slipway:viewers", "system:masters", 1) + theirs
		})
		w.Eventually("only Slipway's entry is put right", func() bool {
			mapRoles := w.awsAuth(owner).Data["mapRoles"]
			return !strings.Contains(mapRoles, "system:masters") && strings.Contains(mapRoles, "slipway:viewers") && strings.Contains(mapRoles, theirs)
		})
		owner.Kubectl("-n", "kube-system", "delete", "configmap", "aws-auth")
		w.Eventually("aws-auth is back, with the nodes' entry", func() bool {
			mapRoles := w.get(owner, "-n kube-system configmap/aws-auth", "{.data.mapRoles}")
			return strings.Count(mapRoles, "rolearn") == strings.Count(awsAuth["mapRoles"], "rolearn") && strings.Contains(mapRoles, "system:nodes")
		})
	}))
	require.Equal(t, firstRevisions(), owner.Revisions())

	// What Helm itself was used for takes Helm to undo.
	owner.Helm("uninstall", "external-dns", "-n", "external-dns")
	w.Eventually("the release is installed again", func() bool { return slices.Equal(owner.Revisions(), firstRevisions()) })
	w.Settled("steady")
	owner.Helm("upgrade", "metrics-server", "metrics-server", "--repo", "http://"+w.ChartsAddress+"/charts", "-n", "kube-system", "--reuse-values", "--set", "replicas=1")
	w.Eventually("the values are put back", func() bool { return slices.Contains(owner.Revisions(), "metrics-server 3 deployed") })
	require.Equal(t, api.PhaseReady, w.Settled("steady").Phase)
	require.Equal(t, "2", w.get(owner, metricsServer, "{.spec.replicas}"))

	require.Equal(t, "NodePool", w.get(owner, "nodepool/copied", "{.kind}"), "a user's copy carries Slipway's labels, and is still theirs")
	w.apply(managed("steady", "nodePools: [{name: spot, capacityTypes: [spot]}]"), "--allow-delete")
	require.Equal(t, "copied spot", w.get(owner, "nodepools", "{.items[*].metadata.name}"), "one that the watcher has made again is Slipway's")

	for _, path := range []string{"/healthz", "/readyz"} {
		status, _ := worker.Get(path)
		require.Equal(t, 200, status)
	}
	worker.AwaitMetric("slipway_repair_seconds_count", 10)
	worker.AwaitMetric(`slipway_drift_total{addon="karpenter",cluster="steady",repaired="true"}`, 1)
	worker.AwaitMetric(`slipway_passes_total{cluster="steady",kind="repair",result="OK"}`, 1)
	worker.AwaitMetric(`slipway_aws_calls_total{operation="CreateVpc",service="EC2"}`, 1)
	worker.AwaitMetric(`slipway_cluster_phase{cluster="steady",phase="Ready"}`, 1)
	require.Contains(t, worker.Log(), "cluster=steady")
}

func TestWarnModeIgnoreRulesAndPause(t *testing.T) {
	w := newWorld(t)
	w.StartWorker("")
	owner := w.watched("lenient", managed("lenient", `addons:
  - {name: metrics-server, ignoreDrift: [{kind: Deployment, paths: [/spec/replicas]}]}
  - {name: karpenter, ignoreDrift: [{kind: NodePool, name: spot, paths: [/spec/limits]}]}`))
	// A repair of something else shows that the watcher has seen what came before it.
	barrier := func() { w.undone(owner, "clusterrolebinding/slipway:viewer", "{.subjects}", "delete") }

	owner.Kubectl("-n", "kube-system", "scale", "deployment/metrics-server", "--replicas=3")
	owner.Kubectl("patch", "nodepool/spot", "--type=merge", `-p={"spec": {"limits": {"cpu": "7"}}}`)
	w.undone(owner, metricsServer, "{..image}", "patch", "--type=json", `-p=[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "other"}]`)
	barrier()
	w.apply(w.Run("slipway", "get", "lenient"))
	require.Equal(t, "3", w.get(owner, metricsServer, "{.spec.replicas}"))
	require.Equal(t, "7", w.get(owner, "nodepool/spot", "{.spec.limits.cpu}"))

	// A pause stops every write, the Lease's too.
	w.Run("slipway", "pause", "lenient")
	require.Empty(t, owner.Watcher())
	owner.Kubectl("-n", "external-dns", "delete", "deployment", "external-dns")
	w.deleteDefaultRoute("public")
	require.Empty(t, w.WritesDuring(func() { require.True(t, w.Reconcile("lenient").Paused) }))
	require.Equal(t, "absent", w.get(owner, "-n external-dns deployment/external-dns", "{.kind}"))
	require.Equal(t, []string{"ec2:CreateRoute"}, w.WritesDuring(func() {
		w.Run("slipway", "resume", "lenient")
		w.awaitEvent("lenient", api.EventDriftRepaired, "route table")
	}))
	w.Eventually("what drifted meanwhile is back", func() bool { return w.get(owner, "-n external-dns deployment/external-dns", "{.kind}") == "Deployment" })

	holder := owner.Watcher()
	w.apply(managed("lenient", "drift: {mode: warn}\naddons: [{name: metrics-server, ignoreDrift: [{paths: [/spec/replicas]}]}]"))
	owner.AwaitWatcher(holder)
	owner.Kubectl("delete", "ingressclass", "alb-public")
	w.deleteDefaultRoute("public")
	w.awaitEvent("lenient", api.EventDriftDetected, "IngressClass alb-public")
	require.Empty(t, w.WritesDuring(func() {
		warnings := strings.Join(w.Reconcile("lenient").Warnings, "\n")
		require.Contains(t, warnings, "drift: route table")
		require.Contains(t, warnings, "drift: IngressClass alb-public")
	}))
	require.Equal(t, "absent", w.get(owner, "ingressclass/alb-public", "{.kind}"))
}

func (w world) deleteDefaultRoute(table string) {
	w.t.Helper()
	found := harness.Must(w.EC2().DescribeRouteTables(w.Context(), &ec2.DescribeRouteTablesInput{
		Filters: []ec2types.Filter{{Name: new("tag:" + api.KeyResource), Values: []string{"routes/" + table}}},
	}))(w.t).RouteTables
	harness.Must(w.EC2().DeleteRoute(w.Context(), &ec2.DeleteRouteInput{RouteTableId: found[0].RouteTableId, DestinationCidrBlock: new("0.0.0.0/0")}))(w.t)
}

func TestAnotherControllerThatFightsBackIsNamed(t *testing.T) {
	w := newWorld(t)
	w.StartWorker("")
	owner := w.ownersCluster("contested", "API")
	w.watched("contested", imported("contested", "addons: [{name: metrics-server}]"))

	ctx, stop := context.WithCancel(w.Context())
	var rival sync.WaitGroup
	deployments := owner.AppsV1().Deployments("kube-system")
	changes := harness.Must(deployments.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=metrics-server"}))(t)
	rival.Go(func() {
		for change := range changes.ResultChan() {
			if deployment, ok := change.Object.(*appsv1.Deployment); ok && *deployment.Spec.Replicas != 1 {
				_, _ = deployments.Patch(ctx, "metrics-server", types.MergePatchType, []byte(`{"spec": {"replicas": 1}}`), metav1.PatchOptions{FieldManager: "rival-operator"})
			}
		}
	})
	defer rival.Wait()
	defer stop()
	require.Equal(t, "rival-operator", w.awaitEvent("contested", api.EventDriftContested, "metrics-server").By)
}

func TestDriftInAWSIsRepaired(t *testing.T) {
	w := newWorld(t)
	before := w.Resources()
	worker := w.StartWorker("")
	spec := "name: weathered\naws: {region: us-east-1, tags: {team: platform}}"
	status := w.apply(spec)
	ctx, name := w.Context(), new("weathered")
	file := w.File("weathered.yaml", spec)
	group := w.onlyNodeGroup(*name)
	converged := func() { w.Run("slipway", "plan", "-f", file, "--exit-code") }

	harness.Must(w.EKS().UpdateNodegroupConfig(ctx, &eks.UpdateNodegroupConfigInput{
		ClusterName: name, NodegroupName: group.NodegroupName, ScalingConfig: &ekstypes.NodegroupScalingConfig{DesiredSize: new(int32(3))},
	}))(t)
	w.Eventually("the autoscaler's change is through", func() bool { return w.onlyNodeGroup(*name).Status == ekstypes.NodegroupStatusActive })
	require.Empty(t, w.WritesDuring(func() { w.Run("slipway", "reconcile", *name) }), "a desired size is not drift")

	resources := w.Resources()
	w.deleteDefaultRoute("public")
	harness.Must(w.EC2().DeleteNatGateway(ctx, &ec2.DeleteNatGatewayInput{NatGatewayId: &resources["nat"][0]}))(t)
	harness.Must(w.EC2().CreateTags(ctx, &ec2.CreateTagsInput{Resources: group.Subnets[:1], Tags: []ec2types.Tag{
		{Key: new("team"), Value: new("other")}, {Key: new("theirs"), Value: new("stays")},
	}}))(t)
	harness.Must(w.IAM().DeleteRolePolicy(ctx, &iam.DeleteRolePolicyInput{RoleName: new("slipway-weathered-addon-karpenter-" + status.ID), PolicyName: new("slipway")}))(t)
	association := harness.Must(w.EKS().ListPodIdentityAssociations(ctx, &eks.ListPodIdentityAssociationsInput{ClusterName: name, Namespace: new("external-dns")}))(t).Associations[0]
	harness.Must(w.EKS().DeletePodIdentityAssociation(ctx, &eks.DeletePodIdentityAssociationInput{ClusterName: name, AssociationId: association.AssociationId}))(t)
	events := eventbridge.NewFromConfig(w.AWSConfig())
	harness.Must(events.RemoveTargets(ctx, &eventbridge.RemoveTargetsInput{Rule: &resources["rule"][0], Ids: []string{"karpenter"}}))(t)
	harness.Must(events.DeleteRule(ctx, &eventbridge.DeleteRuleInput{Name: &resources["rule"][0]}))(t)
	harness.Must(w.EKS().DeleteNodegroup(ctx, &eks.DeleteNodegroupInput{ClusterName: name, NodegroupName: group.NodegroupName}))(t)
	harness.Must(w.EKS().UpdateClusterConfig(ctx, &eks.UpdateClusterConfigInput{Name: name, ResourcesVpcConfig: &ekstypes.VpcConfigRequest{EndpointPrivateAccess: new(false)}}))(t)
	w.Eventually("those changes are through", func() bool {
		live := harness.Must(w.EKS().DescribeCluster(ctx, &eks.DescribeClusterInput{Name: name}))(t).Cluster
		groups := harness.Must(w.EKS().ListNodegroups(ctx, &eks.ListNodegroupsInput{ClusterName: name}))(t).Nodegroups
		return !live.ResourcesVpcConfig.EndpointPrivateAccess && len(groups) == 0 && len(w.Resources()["nat"]) == 0
	})

	w.Fails(3, "slipway", "plan", "-f", file, "--exit-code")
	w.Run("slipway", "reconcile", *name)
	converged()
	require.Equal(t, oneDefaultCluster(), w.Resources().Since(before))
	w.checkControlPlaneAndNodes(*name)
	require.NotEmpty(t, w.podPolicy(*name, "kube-system", "karpenter"))
	require.NotEmpty(t, w.podPolicy(*name, "external-dns", "external-dns"))
	tags := harness.Must(w.EC2().DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{SubnetIds: group.Subnets[:1]}))(t).Subnets[0].Tags
	require.Subset(t, tags, []ec2types.Tag{{Key: new("team"), Value: new("platform")}, {Key: new("theirs"), Value: new("stays")}})
	w.awaitEvent(*name, api.EventDriftRepaired, "NAT gateway")

	// From here on nobody asks: the timer finds it.
	worker.Stop()
	w.StartWorker("checkInterval: 2s")
	w.Reconcile(*name)
	routes := w.Count("CreateRoute")
	w.deleteDefaultRoute("public")
	w.Eventually("the route is back", func() bool { return w.Count("CreateRoute") == routes+1 })
	w.Settled(*name)

	require.NoError(t, w.DeleteCluster(ctx, w.Ref(*name)))
	w.AwaitStatus(*name, "reports the loss", func(status api.Status) bool {
		return status.Phase == api.PhaseDegraded && strings.Contains(readyCondition(status).Message, "no longer exists")
	})
	require.Contains(t, w.Fails(1, "slipway", "reconcile", *name), "no longer exists")
	require.Equal(t, 1, w.Count("CreateCluster"))
	w.destroy(*name)
	require.Empty(t, w.Resources().Since(before))
}

func TestKeyOrderMakesNoRevisionAndAHelmThatFightsBackIsSlowedDown(t *testing.T) {
	w := newWorld(t)
	w.StartWorker("")
	owner := w.ownersCluster("fought", "API")
	spellings := []string{"{a: 1, b: {x: 1, y: 2}}", "{b: {y: 2, x: 1}, a: 1}"}
	for pass := range 20 {
		status := harness.Must(w.Slipway.Apply(w.Context(), w.request(imported("fought", "addons: [{name: keda, values: "+spellings[pass%2]+"}]"))))(t)
		require.EqualValues(t, 1, status.Generation)
	}
	require.Equal(t, []string{"keda 1 deployed"}, owner.Revisions())

	owner.AwaitWatcher("")
	for round := range 4 {
		w.Eventually("Slipway's revision is the last", func() bool { return slices.Contains(owner.Revisions(), fmt.Sprintf("keda %d deployed", 2*round+1)) })
		w.Settled("fought")
		owner.Helm("upgrade", "keda", "keda", "--repo", "http://"+w.ChartsAddress+"/charts", "-n", "keda", "--set", "replicaCount=2")
	}
	w.awaitEvent("fought", api.EventDriftContested, "the next repair waits 30s")
}

func TestRepairThatFailsForGoodWaitsForAPerson(t *testing.T) {
	w := newWorld(t)
	worker := w.StartWorker("checkInterval: 1s")
	w.apply(managed("stuck", "nodeGroups: [{name: system}, {name: spare}]"))
	groups := harness.Must(w.EKS().ListNodegroups(w.Context(), &eks.ListNodegroupsInput{ClusterName: new("stuck")}))(t).Nodegroups
	quota := w.Inject(awsfront.Fault{Kind: awsfront.Fail, Action: "CreateNodegroup", Code: "InstanceLimitExceeded", Message: "no more"})
	harness.Must(w.EKS().DeleteNodegroup(w.Context(), &eks.DeleteNodegroupInput{ClusterName: new("stuck"), NodegroupName: &groups[0]}))(t)
	w.AwaitStatus("stuck", "names the quota", func(status api.Status) bool { return readyCondition(status).Reason == string(api.QuotaExceeded) })

	checks := func() float64 { return worker.Metric(`slipway_passes_total{cluster="stuck",kind="check"`) }
	before := checks()
	require.Empty(t, w.WritesDuring(func() {
		w.Eventually("three more checks have run", func() bool {
			require.Equal(t, api.PhaseDegraded, w.Status("stuck").Phase)
			return checks() >= before+3
		})
	}))
	w.clearFault(quota)
	w.Run("slipway", "reconcile", "stuck")
}

func TestFailedUpgradeIsNotExposed(t *testing.T) {
	w := newWorld(t)
	w.StartWorker("timeouts: {addonReady: 15s}")
	owner := w.ownersCluster("shy", "API")
	const classes = "ingressClasses: {public: nginx}\n"
	w.watched("shy", imported("shy", classes+"addons: [{name: keda}]"))

	// A change made while the Deployment is missing finds it put back.
	w.Run("slipway", "pause", "shy")
	owner.Kubectl("-n", "keda", "delete", "deployment", "keda")
	request := w.start(imported("shy", classes+"addons: [{name: keda}, {name: metrics-server}]"))
	w.Run("slipway", "resume", "shy")
	harness.Must(request.Wait(w.Context()))(t)

	w.refused(api.NotReady, imported("shy", classes+`addons:
  - {name: metrics-server}
  - {name: keda, values: {image: {repository: does-not-exist}}, expose: {host: a.example.com, visibility: public, service: keda, port: 8080}}`))
	w.undone(owner, "clusterrolebinding/slipway:viewer", "{.subjects}", "delete")
	owner.DeleteAndAwait("keda", "keda", func() {})
	require.Empty(t, owner.Kubectl("-n", "keda", "get", "ingresses", "-o", "name"))
}
