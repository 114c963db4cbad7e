package compat

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/spec"
	"github.com/slipway-eks/slipway/test/harness"
)

const (
	imported = "mode: imported\naddons: [{name: metrics-server}]\n"
	mapping  = "access: {mappings: [{arn: 'arn:aws:iam::111122223333:role/leaver', username: leaver, groups: [deployers]}]}\n"
	service  = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, loadBalancerClass: " + api.LoadBalancerClass + ", ports: [{port: 80}]}}\n---\n"
)

// useCloud gives the cluster a load balancer, and a volume with that reclaim policy.
func (h handover) useCloud(owner harness.Owner, policy string) {
	owner.Apply(service + harness.EBSClass("fast", "reclaimPolicy: "+policy) + harness.Claim("data", "fast"))
	owner.Kubectl("wait", "--timeout=4m", "pvc/data", "--for=jsonpath={.status.phase}=Bound")
	owner.Kubectl("wait", "--timeout=4m", "service/web", "--for=jsonpath={.status.loadBalancer.ingress}")
}

func heals(owner harness.Owner) { owner.DeleteAndAwait("kube-system", "metrics-server", func() {}) }

func requireFirstRevisions(t *testing.T, owner harness.Owner) {
	t.Helper()
	revisions := owner.Revisions()
	require.NotEmpty(t, revisions)
	for _, revision := range revisions {
		require.True(t, strings.HasSuffix(revision, " 1 deployed"), revision)
	}
}

// spotRole is in the report of every destroy. It has the emulator's name for it.
var spotRole = api.Resource{Kind: "IAM role", ID: "AWSServiceRoleForspot", Reason: "the whole account shares it, and it costs nothing"}

func TestReady(t *testing.T) {
	forEachRelease(t, func(t *testing.T, h handover) {
		const addons = "addons: [{name: cert-manager, values: {replicaCount: 2}}]\n"
		old := h.StartWorker(harness.QuickTakeover)
		h.apply(addons + mapping)
		owner := h.Owner(name)
		h.useCloud(owner, "Delete")
		before, stored, events := h.status(), h.Run("slipway", "get", name), h.Run("slipway", "events", name)

		h.requireNoWrite(owner, func() {
			holder := owner.AwaitWatcher("")
			h.takeOver(old)
			owner.AwaitWatcher(holder)
			h.AwaitController(name, api.ControllerService, true, "")
			h.Run("slipway", "reconcile", name)
			after := h.apply(addons + mapping)
			require.Equal(t, []any{before.ID, before.Generation, before.Addons, before.Connection}, []any{after.ID, after.Generation, after.Addons, after.Connection})
			require.Equal(t, stored, h.Run("slipway", "get", name))
			require.Subset(t, strings.Fields(h.Run("slipway", "events", name)), strings.Fields(events))
			h.Eventually("the list has it as Ready", func() bool {
				return slices.ContainsFunc(strings.Split(h.Run("slipway", "list"), "\n"), func(row string) bool {
					return strings.HasPrefix(row, name) && strings.Contains(row, string(api.PhaseReady))
				})
			})
		})
		// A pause and its end are noted in the cluster's record, so these two write to Kubernetes.
		require.Empty(t, h.WritesDuring(func() {
			h.Run("slipway", "pause", name)
			require.True(t, h.status().Paused)
			h.Run("slipway", "resume", name)
			require.Equal(t, api.PhaseReady, h.Settled(name).Phase)
		}))
		requireFirstRevisions(t, owner)
		heals(owner)

		// Only the released worker's ledger says that this entry is Slipway's.
		awsAuth := func() string { return owner.Kubectl("-n", "kube-system", "get", "configmap", "aws-auth", "-o", "yaml") }
		require.Contains(t, awsAuth(), "leaver")
		require.Equal(t, before.Generation+1, h.apply(addons, "--allow-delete").Generation)
		require.NotContains(t, awsAuth(), "leaver")
		require.Equal(t, []api.Resource{spotRole}, begin[api.DeleteResult](h, "destroy", name)().Kept)
		require.Equal(t, h.empty, h.Resources())
	})
}

func TestIdleUntilAnUpdate(t *testing.T) {
	forEachRelease(t, func(t *testing.T, h handover) {
		// The watcher stays with the dead worker, and so sends no signal that would come first.
		old := h.StartWorker("timeouts: {heartbeat: 1h, lease: 3s}")
		owner := h.ownersCluster()
		before := h.Resources()
		h.apply(imported)
		h.AwaitController(name, api.ControllerService, true, "")
		h.Settled(name)
		old.Kill()
		last := h.lastTask()
		h.startTodaysWorker()
		// A query leaves no history. This one sits out the time for which Temporal tries the dead worker.
		h.Status(name)
		require.Equal(t, last, h.lastTask())

		h.Run("slipway", "addon", "install", name, "keda", "--yes")
		require.Equal(t, []string{"keda 1 deployed", "metrics-server 1 deployed"}, owner.Revisions())
		require.EqualValues(t, 2, h.status().ObservedGeneration)
		heals(owner)
		require.Contains(t, fmt.Sprint(begin[api.DeleteResult](h, "detach", name)().Kept), "keda")
		require.Equal(t, before, h.Resources())
		require.Contains(t, h.Fails(1, "slipway", "status", name), string(api.NotFound))
	})
}

func TestPaused(t *testing.T) {
	forEachRelease(t, func(t *testing.T, h handover) {
		old := h.StartWorker(harness.QuickTakeover)
		owner := h.ownersCluster()
		h.apply(imported)
		h.Run("slipway", "pause", name)
		owner.Kubectl("-n", "kube-system", "delete", "service", "metrics-server")
		waiting := h.beginApply("mode: imported\naddons: [{name: metrics-server}, {name: keda}]")
		h.AwaitStatus(name, "has taken the spec", func(status api.Status) bool { return status.Generation == 2 })

		h.requireNoWrite(owner, func() {
			h.takeOver(old)
			h.Reconcile(name)
			status := h.status()
			require.True(t, status.Paused)
			require.EqualValues(t, 1, status.ObservedGeneration)
			require.Empty(t, owner.Watcher())
		})
		h.Run("slipway", "resume", name)
		require.EqualValues(t, 2, waiting().ObservedGeneration)
		owner.Kubectl("-n", "kube-system", "wait", "--timeout=4m", "--for=create", "service/metrics-server")
		require.Equal(t, []string{"keda 1 deployed", "metrics-server 1 deployed"}, owner.Revisions())
	})
}

func TestProvisioning(t *testing.T) {
	forEachRelease(t, func(t *testing.T, h handover) {
		old := h.StartWorker(harness.QuickTakeover)
		var waiting func() api.Status
		release := h.stallAt("CreateCluster", func() { waiting = h.beginApply("") })
		id := h.status().ID
		h.takeOver(old)
		release()

		require.Equal(t, id, waiting().ID)
		require.Subset(t, h.Resources().Since(h.empty), map[string]int{
			"vpc": 1, "subnet": 6, "gateway": 1, "address": 1, "nat": 1, "route table": 5, "security group": 2,
			"launch template": 1, "cluster": 1, "role": 9, "instance profile": 1, "queue": 1, "rule": 5, "log group": 1, "instance": 2,
		})
		owner := h.Owner(name)
		requireFirstRevisions(t, owner)
		heals(owner)
	})
}

func TestUpgrading(t *testing.T) {
	forEachRelease(t, func(t *testing.T, h handover) {
		old := h.StartWorker(harness.QuickTakeover)
		h.apply("version: '1.33'")
		before := h.Resources().Since(h.empty)
		var waiting func() api.Status
		release := h.stallAt("UpdateClusterVersion", func() { waiting = h.beginApply("version: '1.34'") })
		h.takeOver(old)
		require.Equal(t, api.PhaseUpgrading, h.status().Phase)
		release()

		status := waiting()
		require.EqualValues(t, "1.34", status.Version)
		require.Nil(t, status.Upgrade)
		require.Len(t, harness.Must(h.EKS().ListUpdates(h.Context(), &eks.ListUpdatesInput{Name: new(name)}))(t).UpdateIds, 1)
		owner := h.Owner(name)
		for kubelet := range strings.FieldsSeq(owner.Kubectl("get", "nodes", "-o", "jsonpath={..kubeletVersion}")) {
			require.Contains(t, kubelet, "v1.34.")
		}
		require.Equal(t, before, h.Resources().Since(h.empty))
		requireFirstRevisions(t, owner)
	})
}

func TestDestroying(t *testing.T) {
	forEachRelease(t, func(t *testing.T, h handover) {
		old := h.StartWorker(harness.QuickTakeover)
		h.apply("")
		h.useCloud(h.Owner(name), "Retain")
		var waiting func() api.DeleteResult
		release := h.stallAt("DeleteCluster", func() { waiting = begin[api.DeleteResult](h, "destroy", name) })
		h.takeOver(old)
		require.Equal(t, api.PhaseDeleting, h.status().Phase)
		release()

		// Only the released worker has seen the load balancer, and the volume's reclaim policy.
		report := waiting()
		require.Contains(t, fmt.Sprint(report.Removed), "load balancer")
		require.Len(t, report.Kept, 2)
		require.Equal(t, spotRole, report.Kept[0])
		h.empty["volume"] = []string{report.Kept[1].ID}
		require.Equal(t, h.empty, h.Resources())
	})
}

func TestRecoveredFromItsRecord(t *testing.T) {
	forEachRelease(t, func(t *testing.T, h handover) {
		old := h.StartWorker(harness.QuickTakeover)
		h.apply("")
		before := h.apply(mapping)
		owner := h.Owner(name)
		owner.AwaitWatcher("")
		revisions := owner.Revisions()
		old.Kill()

		require.Empty(t, h.WritesDuring(func() {
			// An empty namespace is what a wiped database leaves.
			h.UseNamespace(h.Namespace + "-anew")
			h.startTodaysWorker()
			request := api.ApplyRequest{Spec: harness.Must(spec.Parse("spec.yaml", []byte(specText(mapping))))(t)[0].Spec, Recover: true}
			h.Eventually("the Lease has run out", func() bool {
				_, err := h.Slipway.Plan(h.Context(), request)
				return err == nil
			})
			after := h.apply(mapping, "--recover")
			require.Equal(t, []any{before.ID, before.Generation}, []any{after.ID, after.Generation})
		}))
		require.Equal(t, revisions, owner.Revisions())
		heals(owner)
	})
}
