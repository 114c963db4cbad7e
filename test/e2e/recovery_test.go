package e2e

import (
	"bytes"
	"compress/gzip"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/kube"
	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
	"github.com/slipway-eks/slipway/test/harness"
)

// loseTemporal ends an installation, and starts one that knows nothing.
func (w world) loseTemporal(worker *harness.Worker) *harness.Worker {
	worker.Kill()
	w.UseNamespace(w.Namespace + "x")
	return w.StartWorker(harness.QuickTakeover)
}

func (w world) awaitLeaseEnd(owner harness.Owner) {
	w.Eventually("the Lease has run out", func() bool {
		lease, err := owner.CoordinationV1().Leases(kube.SystemNamespace).Get(w.Context(), "watcher", metav1.GetOptions{})
		return apierrors.IsNotFound(err) || err == nil && kube.HolderOf(lease, time.Now()) == ""
	})
}

func (w world) awaitStep(name, step string) {
	w.AwaitStatus(name, "has done "+step, func(status api.Status) bool { return stepState(status, step) == api.StepDone })
}

func TestClusterThatIsLostEarlyIsRecoveredFromItsTags(t *testing.T) {
	w := newWorld(t)
	before := w.Resources()
	worker := w.StartWorker(harness.QuickTakeover)
	absent := w.Inject(awsfront.Fault{Kind: awsfront.HoldBefore, Action: "CreateCluster"})
	w.start(managed("early", "network: {availabilityZones: [us-east-1b, us-east-1d, us-east-1f]}"))
	w.awaitStep("early", "NAT gateway in us-east-1b")
	id := w.Status("early").ID

	// This spec leaves the zones open, and Slipway would choose others.
	spec := managed("early", "")
	loseAndRecover := func(release ...int) {
		worker = w.loseTemporal(worker)
		for _, fault := range release {
			w.clearFault(fault)
		}
		require.Contains(t, w.refused(api.Conflict, spec), "--recover")
		require.Contains(t, w.Fails(1, "slipway", "plan", "-f", w.File("other.yaml", managed("early", "network: {cidr: 10.9.0.0/16}")), "--recover"), "network.cidr must be 10.0.0.0/16")
		w.Run("slipway", "apply", "-f", w.File("spec.yaml", spec), "--recover", "--yes", "--no-wait")
		require.Equal(t, id, w.Status("early").ID)
	}
	creating := w.Inject(awsfront.Fault{Kind: awsfront.Stall, Action: "CreateCluster"})
	loseAndRecover(absent)
	w.Eventually("the control plane is being made", func() bool { return w.Count("CreateCluster") > 0 })

	shut := w.Inject(awsfront.Fault{Kind: awsfront.HoldBefore, Action: "AssociateAccessPolicy"})
	loseAndRecover()
	w.clearFault(creating)
	w.awaitStep("early", "Node group system")

	loseAndRecover(shut)
	require.Equal(t, id, w.apply(spec).ID)
	require.Equal(t, oneDefaultCluster(), w.Resources().Since(before))
	worker.AwaitMetric("temporal_workflow_completed_total", 1)
}

func TestDestroyFindsWhatALostClusterLeft(t *testing.T) {
	w := newWorld(t)
	before := w.Resources()
	worker := w.StartWorker(harness.QuickTakeover)
	spec := "name: gone\naws: {region: us-east-1, clusterName: Gone_1}\n"
	w.apply(spec + "deletionProtection: true")
	const earlier = "cearlier234"
	leak := harness.Must(w.EC2().AllocateAddress(w.Context(), &ec2.AllocateAddressInput{TagSpecifications: []ec2types.TagSpecification{{
		ResourceType: ec2types.ResourceTypeElasticIp, Tags: []ec2types.Tag{
			{Key: new(api.KeyCluster), Value: new("gone")}, {Key: new(api.KeyClusterID), Value: new(earlier)}, {Key: new(api.KeyResource), Value: new("address/us-east-1a")},
		},
	}}}))(t)
	id := w.Status("gone").ID
	destroy := []string{"destroy", "gone", "--yes", "-o", "json", "--recover", "--region", "us-east-1", "--id", id}
	owner := w.Owner("Gone_1")
	owner.AwaitWatcher("")
	w.UseNamespace(w.Namespace + "-anew")
	second := w.StartWorker(harness.QuickTakeover)
	require.Contains(t, w.Fails(1, "slipway", destroy...), "still holds this cluster's Lease")
	worker.Kill()
	w.awaitLeaseEnd(owner)
	require.Contains(t, w.Fails(2, "slipway", destroy[:6]...), "--region")
	require.Contains(t, w.Fails(1, "slipway", destroy[:8]...), "2 Slipway clusters named gone")
	require.Contains(t, w.Fails(1, "slipway", destroy...), "deletion protection")

	// The leak does not stand in the way of the cluster that runs.
	require.Equal(t, id, w.apply(spec+"deletionProtection: false", "--recover").ID)
	require.Contains(t, w.Fails(1, "slipway", "destroy", "gone", "--yes", "--id", earlier), earlier)
	w.loseTemporal(second)
	w.awaitLeaseEnd(owner)
	preview := harness.Decode[api.DeleteResult](t, w.Run("slipway", append(destroy, "--dry-run")...))
	report := harness.Decode[api.DeleteResult](t, w.Run("slipway", destroy...))
	require.Equal(t, map[string]int{"address": 1}, w.Resources().Since(before))
	require.Contains(t, ids(preview.Kept), *leak.AllocationId)
	var command []string
	for _, kept := range report.Kept {
		if kept.ID == *leak.AllocationId {
			command = strings.Fields(regexp.MustCompile("`slipway (.*)`").FindStringSubmatch(kept.Reason)[1])
		}
	}
	w.Run("slipway", append(command, "--yes")...)
	require.Equal(t, before, w.Resources())
	require.Contains(t, w.Fails(1, "slipway", destroy...), "nothing to recover")
}

const recordKey = "stored.v1.json.gz"

// record is the JSON in the cluster's record.
func (w world) record(owner harness.Owner) string {
	secret := harness.Must(owner.CoreV1().Secrets(kube.SystemNamespace).Get(w.Context(), "cluster", metav1.GetOptions{}))(w.t)
	return string(harness.Must(io.ReadAll(harness.Must(gzip.NewReader(bytes.NewReader(secret.Data[recordKey])))(w.t)))(w.t))
}

func (w world) setRecord(owner harness.Owner, key, content string) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	harness.Must(io.WriteString(writer, content))(w.t)
	require.NoError(w.t, writer.Close())
	secrets := owner.CoreV1().Secrets(kube.SystemNamespace)
	secret := harness.Must(secrets.Get(w.Context(), "cluster", metav1.GetOptions{}))(w.t)
	secret.Data = map[string][]byte{key: packed.Bytes()}
	harness.Must(secrets.Update(w.Context(), secret, metav1.UpdateOptions{}))(w.t)
}

func TestRecordOfANewerSlipwayIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	w.StartWorker("")
	owner := w.ownersCluster("ahead", "API")
	w.apply(imported("ahead", ""))
	known := w.record(owner)
	newer := strings.Replace(known, `"partition"`, `"future":1,"partition"`, 1)
	w.setRecord(owner, recordKey, newer)
	changed := imported("ahead", "ingressClasses: {public: nginx}")
	require.Contains(t, w.refused(api.Conflict, changed), `a newer Slipway wrote`)
	require.Equal(t, newer, w.record(owner))

	w.setRecord(owner, recordKey, "damaged")
	w.apply(changed)
	require.Contains(t, w.record(owner), "nginx")

	w.Run("slipway", "forget", "ahead", "--yes")
	for key, content := range map[string]string{recordKey: newer, "stored.v2.json.gz": known} {
		w.setRecord(owner, key, content)
		require.Contains(t, w.Fails(1, "slipway", "apply", "-f", w.File("spec.yaml", changed), "--recover", "--yes"), "a newer Slipway wrote")
	}
}

func TestRecoveryBringsBackWhatWasUnderWay(t *testing.T) {
	w := newWorld(t)
	worker := w.StartWorker(harness.QuickTakeover)
	owner := w.ownersCluster("midway", "API")
	w.apply(imported("midway", "addons: [{name: keda}]"))
	// A finalizer keeps the removal from ending.
	deployment := strings.Fields(owner.Kubectl("-n", "keda", "get", "deployments", "-o", "name"))[0]
	owner.Kubectl("-n", "keda", "patch", deployment, "--type=merge", `-p={"metadata": {"finalizers": ["example.com/hold"]}}`)
	harness.Must(w.Slipway.DeleteAddon(w.Context(), "midway", api.DeleteAddonRequest{Name: "keda", Purge: true}))(t)
	w.Run("slipway", "pause", "midway")
	w.Eventually("the record has the pause", func() bool { return strings.Contains(w.record(owner), `"paused":true`) })
	require.Contains(t, w.record(owner), `"purge":true`)
	owner.Kubectl("-n", "keda", "patch", deployment, "--type=merge", `-p={"metadata": {"finalizers": null}}`)

	worker = w.loseTemporal(worker)
	w.awaitLeaseEnd(owner)
	w.Run("slipway", "import", "midway", "--region", "us-east-1", "--recover", "--yes", "--no-wait")
	w.Eventually("the pause is listed", func() bool { return strings.Contains(w.Run("slipway", "list", "--paused"), "(paused)") })
	worker.AwaitMetric(`slipway_cluster_paused{cluster="midway"}`, 1)
	require.NotEmpty(t, owner.Revisions())

	// After a Terminate, each command says how to go on, and what it says works.
	require.NoError(t, w.Temporal.TerminateWorkflow(w.Context(), "cluster/midway", "", "a slip of the hand"))
	file := w.File("spec.yaml", imported("midway", ""))
	for _, command := range [][]string{
		{"status", "midway"}, {"resume", "midway"}, {"addon", "install", "midway", "keda"}, {"plan", "-f", file}, {"apply", "-f", file, "--yes"},
		{"import", "midway", "--region", "us-east-1", "--yes"}, {"detach", "midway", "--yes"},
	} {
		require.Contains(t, w.Fails(1, "slipway", command...), "slipway detach midway --recover", command)
	}
	input := regexp.MustCompile(`{"recover".*`).FindString(w.Fails(1, "slipway", "get", "midway"))
	w.Run("temporal", "workflow", "start", "--task-queue", api.TaskQueue, "--type", api.WorkflowApplyCluster, "--input", input)
	require.True(t, w.AwaitStatus("midway", "is back", func(api.Status) bool { return true }).Paused)
	w.Run("slipway", "resume", "midway")
	w.Eventually("the addon is deleted", func() bool { return len(owner.Revisions()) == 0 })

	require.NoError(t, w.Temporal.TerminateWorkflow(w.Context(), "cluster/midway", "", "once more"))
	w.Run("slipway", "forget", "midway", "--recover", "--yes")
	require.Contains(t, w.Fails(1, "slipway", "status", "midway"), "there is no cluster")
}
