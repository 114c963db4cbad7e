package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	route53types "github.com/aws/aws-sdk-go-v2/service/route53/types"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/sandbox"
	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
	"github.com/slipway-eks/slipway/test/harness"
)

const (
	shortDrain   = "timeouts: {drain: 20s}"
	internalOnly = "scheme: internal"
)

// stubborn has an Ingress whose controller is dead, a budget that allows nothing, and a StatefulSet that would make its claim again.
const stubborn = `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: stuck, finalizers: [ingress.k8s.aws/resources]},
  spec: {ingressClassName: alb-private, defaultBackend: {service: {name: web, port: {number: 80}}}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: never}, spec: {maxUnavailable: 0, selector: {}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}
---
`

func (w world) previewDestroy(name string) api.DeleteResult {
	w.t.Helper()
	return harness.Decode[api.DeleteResult](w.t, w.Run("slipway", "destroy", name, "--dry-run", "-o", "json"))
}

func (w world) startDestroy(name string) (wait func() api.DeleteResult) {
	request := harness.Must(w.Slipway.StartDelete(w.Context(), api.DeleteRequest{Name: name, Action: api.ActionDestroy}))(w.t)
	return func() api.DeleteResult { return harness.Must(request.Wait(w.Context()))(w.t) }
}

func reasonFor(report api.DeleteResult, id string) string {
	if at := slices.IndexFunc(report.Kept, func(kept api.Resource) bool { return kept.ID == id }); at >= 0 {
		return report.Kept[at].Reason
	}
	return "not kept"
}

// requireAsBefore takes the ids that are to stay, each with a part of its reason.
func (w world) requireAsBefore(before harness.Resources, report api.DeleteResult, kept map[string]string) {
	w.t.Helper()
	after := w.Resources()
	for id, reason := range kept {
		require.Contains(w.t, reasonFor(report, id), reason, id)
		found := false
		for kind, ids := range after {
			found = found || slices.Contains(ids, id)
			if after[kind] = slices.DeleteFunc(ids, func(other string) bool { return other == id && !slices.Contains(before[kind], id) }); len(after[kind]) == 0 {
				delete(after, kind)
			}
		}
		require.True(w.t, found, "%s is listed as kept, and is gone", id)
	}
	require.Equal(w.t, before, after)
}

func TestDestroyLeavesNothingAndTakesNothingElse(t *testing.T) {
	w := newWorld(t)
	w.StartWorker(shortDrain)
	vpc, subnets := w.ownVPC()
	zone := w.HostedZone("example.com")
	w.PutRecord(zone, "www.example.com", route53types.RRTypeA, "192.0.2.1")
	provision := func(name string) harness.Litterer {
		w.apply(managed(name, fmt.Sprintf(`network: {vpcId: %s, privateSubnetIds: [%s]}
dns: {zones: [example.com], records: [{name: %s.example.com, type: A, values: [192.0.2.2]}]}`, vpc, strings.Join(subnets, ", "), name)))
		w.Eventually("the spec's record is there", func() bool { return w.Records(zone)[name+".example.com A"] != "" })
		return w.Litterer(name)
	}
	neighbour := provision("prod-2")
	users := neighbour.Group(cluster.Tags{"Name": "database"})
	shared := neighbour.Group(cluster.Tags{"kubernetes.io/cluster/prod": "shared", "elbv2.k8s.aws/cluster": "prod"})
	neighbour.Everything(zone, users)
	neighbours := neighbour.Volume(neighbour.Record.Tags())
	borrowed := neighbour.Volume(cluster.Tags{"Name": "restored"})
	_, guardDutys := neighbour.GuardDuty()
	others := map[string]string{guardDutys: "in a VPC that stays", users: "yours", shared: "shared", neighbour.NodeGroup: "belongs to the cluster prod-2"}

	t.Log("with the API server alive, and the cluster paused")
	before := w.Resources()
	prod, owner := provision("prod"), w.Owner("prod")
	prod.Everything(zone, users)
	doomed, retained, orphan := prod.Volume(prod.Record.Tags()), prod.Volume(prod.Record.Tags()), prod.Volume(prod.Record.Tags())
	owner.Apply("---\n" + harness.EBSClass("fast", "") + stubborn)
	owner.BindVolume("doomed", doomed, "Delete")
	owner.BindVolume("retained", retained, "Retain")
	owner.BindVolume("neighbours", neighbours, "Delete")
	owner.BindVolume("borrowed", borrowed, "Delete")
	services := w.balancersOf(owner)
	services.create("web", api.LoadBalancerClass, internalOnly)
	services.create("guarded", api.LoadBalancerClass, internalOnly, "attributes: deletion_protection.enabled=true")
	services.await("web", elbtypes.LoadBalancer{})
	services.await("guarded", elbtypes.LoadBalancer{})
	_, database := w.bound(owner, "data-db-0")
	gate := deadWebhook("ingresses")
	gate.Webhooks[0].Rules[0].Operations = []admissionv1.OperationType{admissionv1.OperationAll}
	harness.Must(owner.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(w.Context(), gate, metav1.CreateOptions{}))(t)
	w.Run("slipway", "pause", "prod")
	w.Settled("prod")

	var preview api.DeleteResult
	require.Empty(t, w.WritesDuring(func() { preview = w.previewDestroy("prod") }))
	drained := w.Inject(awsfront.Fault{Kind: awsfront.HoldBefore, Action: "DeleteNodegroup"})
	wait := w.startDestroy("prod")
	w.awaitFault(drained)
	require.Equal(t, "borrowed neighbours retained", w.get(owner, "pvc", "{.items[*].metadata.name}"))
	require.Equal(t, "absent", w.get(owner, "service web", "{.metadata.name}"), "Slipway's controller has let go of it")
	require.NotContains(t, w.Resources()["volume"], *database.VolumeId)
	require.NotEmpty(t, w.get(owner, "ingress stuck", "{.metadata.deletionTimestamp}"), "the dead webhook has not refused that")
	require.Empty(t, owner.Kubectl("get", "pdb,nodepools,ec2nodeclasses", "-A", "-o", "name"))
	require.Empty(t, owner.Revisions())
	w.clearFault(drained)
	report := wait()

	require.ElementsMatch(t, preview.Removed, report.Removed)
	require.Contains(t, fmt.Sprint(report.Removed), "*.prod.example.com", "ExternalDNS's record")
	require.Equal(t, preview.Kept, report.Kept)
	require.Len(t, report.Warnings, 1)
	require.Regexp(t, `these had not gone: Ingress default/stuck \(held by ingress.k8s.aws/resources\)$`, report.Warnings[0])
	w.requireAsBefore(before, report, cluster.Tags{
		retained: "Retain", orphan: "unknown", neighbours: "belongs to the cluster prod-2", borrowed: "nothing shows that this cluster made it",
	}.With(others))

	t.Log("under the same name again, with the API server dead")
	before = w.Resources()
	prod, owner = provision("prod"), w.Owner("prod")
	prod.Everything(zone, users)
	unread := prod.Volume(prod.Record.Tags())
	owner.BindVolume("unread", unread, "Delete")
	services = w.balancersOf(owner)
	services.create("web", api.LoadBalancerClass, internalOnly)
	services.await("web", elbtypes.LoadBalancer{})
	outage := w.Inject(awsfront.Fault{Kind: awsfront.Unreachable})
	preview, report = w.previewDestroy("prod"), w.destroy("prod")
	w.clearFault(outage)

	require.ElementsMatch(t, preview.Removed, report.Removed)
	require.Equal(t, preview.Kept, report.Kept)
	require.Contains(t, strings.Join(report.Warnings, "\n"), "cannot be drained")
	w.requireAsBefore(before, report, cluster.Tags{unread: "unknown"}.With(others))
	require.Equal(t, api.PhaseReady, w.Reconcile("prod-2").Phase)
}

func TestDestroyNamesItsBlockerAndCarriesOn(t *testing.T) {
	w := newWorld(t)
	w.StartWorker(shortDrain)
	first, second := w.trustingRole("first", w, ""), w.trustingRole("second", w, "open-sesame")
	w.ownersCluster("spare", "API") // Its VPC is there for the cluster that takes the name.
	require.NoError(t, w.DeleteCluster(w.Context(), w.Ref("spare")))
	before := w.Resources()
	owner := w.watched("held", fmt.Sprintf("name: held\naws: {region: us-east-1, roleArn: %q}", first))
	held := w.Litterer("held")
	group, database := held.Group(held.Record.Tags()), held.Group(cluster.Tags{"Name": "database"})
	held.Admit(database, group)
	bastion := held.NetworkInterface("bastion", group, nil)
	doomed := held.Volume(held.Record.Tags())
	owner.BindVolume("doomed", doomed, "Delete")

	// A Service was deleted just before, and its load balancer has not let go of its security group.
	services := w.balancersOf(owner)
	services.create("web", api.LoadBalancerClass)
	services.await("web", elbtypes.LoadBalancer{})
	lingering := w.Inject(awsfront.Fault{Kind: awsfront.Stall, Action: "DeleteLoadBalancer"})
	owner.Kubectl("delete", "service", "web", "--wait=false")
	w.awaitFault(lingering)

	attached := w.Inject(awsfront.Fault{Kind: awsfront.Error, Action: "DeleteVolume", Code: "VolumeInUse", Status: 400})
	alive := w.Inject(awsfront.Fault{Kind: awsfront.HoldBefore, Action: "DeleteNodegroup"})
	w.startDestroy("held")
	w.Eventually("the drain has begun", func() bool { return w.get(owner, "pvc doomed", "{.metadata.name}") == "absent" })
	w.clearFault(lingering)
	w.clearFault(alive)
	status := w.AwaitStatus("held", "names the blocker", func(status api.Status) bool {
		return strings.Contains(readyCondition(status).Message, "the security group "+group+" cannot be deleted yet: it is in use by "+bastion+" (bastion)")
	})
	require.Equal(t, api.PhaseDeleting, status.Phase)
	left := w.Resources()
	require.Equal(t, []string{"in " + database + ", naming " + group}, left["security group rule"], "the bastion still has its way in")
	require.Empty(t, left["cluster"])
	require.Empty(t, left["nat"], "what is billed does not wait")

	// Meanwhile another cluster takes the name, and the role is withdrawn.
	require.NoError(t, w.CreateCluster(w.Context(), sandbox.ClusterSpec{ClusterRef: w.Ref("held")}))
	successors := held.TargetGroup(elbtypes.ProtocolEnumTcp, held.Owned())
	w.ExpectDenials()
	w.DeleteRole("first")
	require.Contains(t, w.Fails(1, "slipway", "destroy", "held", "--yes", "--role-arn", second), "second")
	again := harness.Must(w.Slipway.StartDelete(w.Context(), api.DeleteRequest{Name: "held", Action: api.ActionDestroy, RoleARN: second, ExternalID: "open-sesame"}))(t)
	w.Eventually("the role is replaced", func() bool { return harness.Must(w.Slipway.Spec(w.Context(), "held"))(t).AWS.RoleARN == second })

	w.clearFault(attached)
	harness.Must(w.EC2().DeleteNetworkInterface(w.Context(), &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: &bastion}))(t)
	harness.Must(w.EC2().DeleteSecurityGroup(w.Context(), &ec2.DeleteSecurityGroupInput{GroupId: &database}))(t)
	report := harness.Must(again.Wait(w.Context()))(t)
	require.Contains(t, report.Removed, api.Resource{Kind: "volume", ID: doomed}, "its policy was read passes ago")
	require.Contains(t, reasonFor(report, "held"), "not this cluster's id")

	require.NoError(t, w.DeleteCluster(w.Context(), w.Ref("held")))
	before["role"] = slices.DeleteFunc(before["role"], func(name string) bool { return name == "first" })
	w.requireAsBefore(before, report, map[string]string{*successors.TargetGroupName: "another cluster has taken"})
}

func TestDestroyEndsAControllersWorkflowThatIsStuck(t *testing.T) {
	w := newWorld(t)
	before := w.Resources()
	w.StartWorker("timeouts: {drain: 5s}")
	owner := w.watched("busy", managed("busy", ""))
	silent := w.Inject(awsfront.Fault{Kind: awsfront.HoldAfter, Action: "CreateLoadBalancer", Count: 1})
	w.balancersOf(owner).create("web", api.LoadBalancerClass)
	w.awaitFault(silent)
	require.Len(t, w.Resources()["load balancer"], 1)

	w.destroy("busy")
	require.Equal(t, before, w.Resources())
	w.Eventually("no workflow is left", func() bool { return len(w.workflows(`ExecutionStatus = "Running"`).GetExecutions()) == 0 })
	require.Len(t, w.workflows(`WorkflowType = "SyncLoadBalancer" AND ExecutionStatus = "Terminated"`).GetExecutions(), 1)
}

func TestDetachWaitsForAControllersWorkflow(t *testing.T) {
	w := newWorld(t)
	w.StartWorker("")
	w.ownersCluster("busy", "API")
	owner := w.watched("busy", imported("busy", ""))
	silent := w.Inject(awsfront.Fault{Kind: awsfront.HoldBefore, Action: "CreateVolume", Count: 1})
	owner.Apply(harness.EBSClass("fast", "") + harness.Claim("data", "fast"))
	w.awaitFault(silent)

	request := harness.Must(w.Slipway.StartDelete(w.Context(), api.DeleteRequest{Name: "busy", Action: api.ActionDetach}))(t)
	w.AwaitStatus("busy", "waits for the workflow", func(status api.Status) bool {
		return slices.ContainsFunc(status.Steps, func(step api.Step) bool {
			// By then it would be over, had it found nothing to wait for.
			return strings.HasPrefix(step.Name, "Wait for") && step.State == api.StepRunning && time.Since(step.StartedAt) > 5*time.Second
		})
	})
	w.clearFault(silent)
	report := harness.Must(request.Wait(w.Context()))(t)
	require.Contains(t, reasonFor(report, *w.volumesOf("data")[0].VolumeId), "billed")
}
