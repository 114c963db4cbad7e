package e2e

import (
	"bytes"
	"compress/gzip"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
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
