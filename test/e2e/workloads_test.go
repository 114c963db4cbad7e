package e2e

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/devserver"
	"github.com/slipway-eks/slipway/internal/programs"
	"github.com/slipway-eks/slipway/internal/sandbox"
	"github.com/slipway-eks/slipway/test/conformance"
	"github.com/slipway-eks/slipway/test/harness"
)

// bare makes a cluster without a controller manager, and returns a spec that has Slipway stand in for that.
func (w world) bare() (owner harness.Owner, spec string) {
	w.t.Helper()
	ref := sandbox.ClusterRef{Name: "bare-" + w.ID}
	require.NoError(w.t, w.CreateCluster(w.Context(), sandbox.ClusterSpec{ClusterRef: ref, Bare: true}))
	w.t.Cleanup(func() { require.NoError(w.t, w.DeleteCluster(context.Background(), ref)) })
	owner = w.OwnerOf(ref)
	w.File("kubeconfig", string(harness.Must(os.ReadFile(owner.Kubeconfig))(w.t)))
	return owner, "name: bare\nmode: imported\nkubeContext: " + ref.Name + "\ncontrollers: [workloads]\n"
}

// replacesAPod deletes one of the three pods of the Deployment web, and waits until there are three again.
func (w world) replacesAPod(owner harness.Owner) {
	w.t.Helper()
	running := func() []string {
		return strings.Fields(owner.Kubectl("get", "pods", "-l", "app=web", "--field-selector", "status.phase=Running", "-o", "name"))
	}
	before := running()
	require.Len(w.t, before, 3)
	owner.Kubectl("delete", before[0])
	w.Eventually("there are three pods again", func() bool {
		after := running()
		return len(after) == 3 && !slices.Contains(after, before[0])
	})
}

func deployThree(owner harness.Owner) {
	owner.Kubectl("create", "deployment", "web", "--image", "web:1", "--replicas", "3")
	owner.Kubectl("rollout", "status", "deployment/web")
}

func TestBareClusterRunsWorkloadsUntilAControllerManagerComes(t *testing.T) {
	w := newWorld(t)
	owner, spec := w.bare()
	w.StartWorker("")

	// The addon can only become ready if the controllers start before it.
	status := w.apply(spec + "addons: [{name: metrics-server}]\nselfManaged: {controllerManagerOmits: [cronjob]}")
	require.True(t, slices.ContainsFunc(status.Addons, func(addon api.AddonStatus) bool {
		return addon.Name == "metrics-server" && addon.State == api.AddonReady
	}), "%+v", status.Addons)
	owner.Kubectl("wait", "--for=condition=Available", "--timeout=3m", "apiservice/v1beta1.metrics.k8s.io")
	deployThree(owner)
	w.replacesAPod(owner)
	for _, name := range api.WorkloadControllers() {
		w.AwaitController("bare", name, true, "")
	}

	conformance.StartManager(t, owner.Kubeconfig, "--leader-elect")
	w.AwaitController("bare", api.ControllerReplicaSet, false, "kube-controller-manager holds its Lease")
	w.AwaitController("bare", api.ControllerCronJob, true, "")
	require.Contains(t, w.Run("slipway", "status", "bare"), "kube-controller-manager holds its Lease")
	w.replacesAPod(owner)
	require.Len(t, strings.Fields(owner.Kubectl("get", "replicasets", "-o", "name")), 1, "it carries on with Slipway's ReplicaSet")
}

func TestDetachFromABareClusterLeavesNoNamespaceTerminating(t *testing.T) {
	w := newWorld(t)
	owner, spec := w.bare()
	w.StartWorker("")
	w.apply(spec)
	w.awaitField(owner, "-n slipway-system serviceaccount default", "{.metadata.name}", "default")
	deployThree(owner)

	w.detach("bare")
	require.Equal(t, "absent", w.get(owner, "namespace slipway-system", "{.metadata.name}"))
	require.Empty(t, owner.Kubectl("-n", "slipway-system", "get", "leases,secrets,serviceaccounts,configmaps", "-o", "name"))
	require.Equal(t, "3", w.get(owner, "deployment web", "{.status.readyReplicas}"))
}

func TestWorkloadControllersOutliveTemporal(t *testing.T) {
	w := newWorld(t)
	options := devserver.Options{DBFile: filepath.Join(w.Home, "temporal.db"), Port: harness.Must(programs.FreePort(w.Context()))(t)}
	server := harness.Must(devserver.Start(w.Context(), options))(t)
	defer server.Stop()
	w.Extra = []string{"TEMPORAL_ADDRESS=" + server.Address, "TEMPORAL_NAMESPACE=" + devserver.Namespace}
	owner, spec := w.bare()
	worker := w.StartWorker("timeouts: {heartbeat: 5s}\n")
	w.apply(spec)
	owner.AwaitWatcher("")

	server.Stop()
	w.Eventually("the worker has missed a roll call", func() bool { return strings.Contains(worker.Log(), "each watcher carries on") })
	deployThree(owner)
	w.replacesAPod(owner)
}

func TestWorkloadControllersAreRefusedOnEKSAndStandDownElsewhere(t *testing.T) {
	w := newWorld(t)
	w.selfManaged("whole")
	w.StartWorker("")
	require.Contains(t, w.Fails(2, "slipway", "apply", "--yes", "-f", w.File("eks.yaml", imported("eks", "controllers: [workloads]"))), "only for a cluster that is not EKS")
	const spec = "name: lab\nmode: imported\nkubeContext: lab\ncontrollers: [serviceaccount]\n"
	w.apply(spec)
	w.AwaitController("lab", api.ControllerServiceAccount, false, "kube-controller-manager holds its Lease")
	w.apply(spec + "selfManaged: {controllerManagerOmits: [workloads]}")
	w.AwaitController("lab", api.ControllerServiceAccount, true, "")
}
