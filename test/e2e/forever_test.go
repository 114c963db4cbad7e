package e2e

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/devserver"
	"github.com/slipway-eks/slipway/internal/programs"
	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
	"github.com/slipway-eks/slipway/test/harness"
)

const withMetricsServer = "addons: [{name: metrics-server}]"

func heals(owner harness.Owner) { owner.DeleteAndAwait("kube-system", "metrics-server", func() {}) }

func TestUnreachableClusterDegradesRecoversAndSlowsNoOther(t *testing.T) {
	w := newWorld(t)
	other := world{harness.New(t), t}
	w.StartWorker(harness.QuickTakeover)
	w.ownersCluster("near", "API")
	far, role := other.ownersCluster("far", "API"), other.trustingRole("deployer", w, "")
	other.grantAdmin("far", role)
	near := w.watched("near", imported("near", withMetricsServer))
	w.apply(fmt.Sprintf("name: far\nmode: imported\naws: {region: us-east-1, roleArn: %q}\n%s", role, withMetricsServer))
	far.AwaitWatcher("")

	outage := other.Inject(awsfront.Fault{Kind: awsfront.Unreachable})
	status := w.AwaitStatus("far", "is Degraded", func(status api.Status) bool { return status.Phase == api.PhaseDegraded })
	require.Equal(t, string(api.Unavailable), readyCondition(status).Reason)
	heals(near)
	w.apply(imported("near", "addons: [{name: metrics-server}, {name: keda}]"))

	// What changes while nobody can watch is found afterwards.
	far.DeleteAndAwait("kube-system", "metrics-server", func() { other.clearFault(outage) })
	w.AwaitStatus("far", "is Ready again", func(status api.Status) bool { return status.Phase == api.PhaseReady })
}

func TestUnhealthyAddonIsNamedUntilItRecovers(t *testing.T) {
	w := newWorld(t)
	w.StartWorker(harness.QuickTakeover)
	owner := w.ownersCluster("ailing", "API")
	w.watched("ailing", imported("ailing", withMetricsServer))

	owner.Kubectl("cordon", "--selector", "kubernetes.io/os=linux")
	owner.Kubectl("-n", "kube-system", "delete", "pods", "--all")
	status := w.AwaitStatus("ailing", "is Degraded", func(status api.Status) bool { return status.Phase == api.PhaseDegraded })
	require.Equal(t, api.AddonDegraded, addonOf(t, status, api.AddonMetricsServer).State)
	require.Contains(t, readyCondition(status).Message, "Unschedulable")

	// Neither a repair of something else nor a new watcher changes that.
	owner.Kubectl("-n", "slipway-system", "delete", "secret", "cluster")
	require.Equal(t, api.AddonDegraded, addonOf(t, w.Reconcile("ailing"), api.AddonMetricsServer).State)
	w.awaitEvent("ailing", api.EventDriftRepaired, "slipway-system/cluster")
	w.Run("slipway", "pause", "ailing")
	w.Run("slipway", "resume", "ailing")
	require.Equal(t, api.PhaseDegraded, w.Settled("ailing").Phase)

	owner.Kubectl("uncordon", "--selector", "kubernetes.io/os=linux")
	w.AwaitStatus("ailing", "is Ready again", func(status api.Status) bool { return status.Phase == api.PhaseReady })
}

func TestWorkersHandTheWatcherOverAndARestartWritesNothing(t *testing.T) {
	w := newWorld(t)
	first := w.StartWorker(harness.QuickTakeover)
	owner := w.watched("relay", managed("relay", ""))
	second := w.StartWorker(harness.QuickTakeover)

	heals(owner)
	first.AwaitMetric("slipway_drift_total", 1)
	require.Zero(t, second.Metric("slipway_drift_total"), "one watcher for each cluster")
	first.Stop()
	heals(owner)
	second.Kill()
	var third *harness.Worker
	owner.DeleteAndAwait("kube-system", "metrics-server", func() { third = w.StartWorker(harness.QuickTakeover) })
	owner.Kubectl("-n", "kube-system", "rollout", "status", "deployment/metrics-server")

	// The controllers have the last word on the pods that were replaced.
	var writes map[string]string
	w.Eventually("the cluster is quiet", func() bool {
		writes = owner.Writes()
		w.Reconcile("relay")
		return maps.Equal(writes, owner.Writes())
	})
	require.Empty(t, w.WritesDuring(func() {
		holder := owner.Watcher()
		third.Stop()
		w.StartWorker(harness.QuickTakeover)
		owner.AwaitWatcher(holder)
		require.Equal(t, api.PhaseReady, w.Reconcile("relay").Phase)
		w.apply(managed("relay", ""))
	}))
	require.Equal(t, writes, owner.Writes())
	require.Equal(t, firstRevisions(), owner.Revisions())
}

func TestContinueAsNewLosesNothing(t *testing.T) {
	w := newWorld(t)
	worker := w.StartWorker("")
	owner := w.ownersCluster("ancient", "API")
	w.watched("ancient", imported("ancient", withMetricsServer))
	signal := func(name string) {
		assert.NoError(t, w.Temporal.SignalWorkflow(t.Context(), "cluster/ancient", "", name, nil))
	}
	run := func() string { return w.describe("cluster/ancient").WorkflowExecution.RunID }

	// Repeated pauses only lengthen the history. The resume is the signal that makes it too long.
	signal(api.SignalPause)
	first := run()
	for w.Settled("ancient"); ; w.Status("ancient") {
		described := harness.Must(w.Temporal.DescribeWorkflow(w.Context(), "cluster/ancient", first))(t)
		// A signal adds four events at most, and the workflow sees three of them.
		room := (1001 - described.RawResponse.GetWorkflowExecutionInfo().GetHistoryLength()) / 4
		if room == 0 {
			break
		}
		for range room {
			signal(api.SignalPause)
		}
	}
	require.Equal(t, first, run())
	signal(api.SignalResume)
	require.False(t, w.Settled("ancient").Paused)
	require.NotEqual(t, first, run())

	// Signals that wait for a worker count in the order in which they were sent.
	for _, last := range []string{api.SignalPause, api.SignalResume} {
		worker.Stop()
		for _, name := range []string{api.SignalResume, api.SignalPause, api.SignalReconcile, api.SignalResume, api.SignalPause, last} {
			signal(name)
		}
		worker = w.StartWorker("")
		require.Equal(t, last == api.SignalPause, w.Settled("ancient").Paused)
	}

	// Requests that wait for their outcome keep coming while signals make the run change.
	stop := make(chan struct{})
	var flood sync.WaitGroup
	flood.Go(func() {
		for {
			select {
			case <-stop:
				return
			case <-time.After(10 * time.Millisecond):
				signal(api.SignalResume)
			}
		}
	})
	applied := int64(1)
	for ; len(w.workflows(`WorkflowId = "cluster/ancient"`).GetExecutions()) < 4; applied++ {
		status := harness.Must(w.Slipway.Apply(w.Context(), w.request(imported("ancient", fmt.Sprintf("%s\ningressClasses: {public: class-%d}", withMetricsServer, applied)))))(t)
		require.Equal(t, applied+1, status.ObservedGeneration)
	}
	close(stop)
	flood.Wait()

	require.NoError(t, w.Temporal.CancelWorkflow(w.Context(), "cluster/ancient", ""))
	require.Equal(t, applied, w.Reconcile("ancient").Generation, "a cancellation does not end the cluster's workflow")
	w.awaitEvent("ancient", api.EventCancelIgnored, "DeleteCluster")
	heals(owner)
	w.awaitWatchers(1)

	// A storm of drift is one digest at once, and then one a minute.
	w.awaitEvent("ancient", api.EventDriftRepaired, "metrics-server")
	start, length := time.Now(), len(w.History("cluster/ancient", ""))
	for range 30 {
		heals(owner)
	}
	digests := 1 + int(time.Since(start)/time.Minute)
	require.LessOrEqual(t, len(w.History("cluster/ancient", ""))-length, 4*digests)
}

func TestWatcherOutlivesARestartOfTemporal(t *testing.T) {
	w := newWorld(t)
	options := devserver.Options{DBFile: filepath.Join(w.Home, "temporal.db"), Port: harness.Must(programs.FreePort(w.Context()))(t)}
	server := harness.Must(devserver.Start(w.Context(), options))(t)
	defer func() { server.Stop() }()
	w.Extra = []string{"TEMPORAL_ADDRESS=" + server.Address, "TEMPORAL_NAMESPACE=" + devserver.Namespace}
	worker := w.StartWorker(harness.QuickTakeover)
	w.ownersCluster("outage", "API")
	owner := w.watched("outage", imported("outage", withMetricsServer))

	server.Stop()
	w.Eventually("the worker has missed a roll call", func() bool { return strings.Contains(worker.Log(), "each watcher carries on") })
	heals(owner)
	healthy, _ := worker.Get("/healthz")
	ready, _ := worker.Get("/readyz")
	require.Equal(t, []int{200, 503}, []int{healthy, ready})

	server = harness.Must(devserver.Start(w.Context(), options))(t)
	w.Eventually("the repair is reported after all", func() bool {
		return strings.Contains(w.Try("slipway", "events", "outage").Stdout, api.EventDriftRepaired)
	})
	require.EqualValues(t, 2, w.apply(imported("outage", "addons: [{name: metrics-server}, {name: keda}]")).Generation)
	heals(owner)
}

func TestRecoverTakesOverWithoutAWrite(t *testing.T) {
	w := newWorld(t)
	before := w.Resources()
	lost := w.StartWorker(harness.QuickTakeover)
	w.apply(managed("orphan", ""))
	spec := managed("orphan", "addons: [{name: cert-manager, values: {replicaCount: 2}}]")
	status := w.apply(spec)
	owner := w.Owner("orphan")
	owner.AwaitWatcher("")
	revisions := owner.Revisions()
	recovering := w.request(spec)
	recovering.Recover = true
	recovered := func() {
		w.Eventually("the Lease has run out", func() bool {
			_, err := w.Slipway.Plan(w.Context(), recovering)
			return err == nil
		})
		writes := owner.Writes()
		again := w.apply(spec, "--recover")
		require.Equal(t, status.ID, again.ID)
		require.Equal(t, status.Generation, again.Generation)
		require.Equal(t, writes, owner.Writes())
		owner.AwaitWatcher("")
	}

	require.Empty(t, w.WritesDuring(func() {
		// An empty namespace is what a wiped database leaves.
		w.UseNamespace(w.Namespace + "-anew")
		w.StartWorker(harness.QuickTakeover)
		require.Contains(t, w.refused(api.Conflict, spec), "--recover")
		_, err := w.Slipway.Apply(w.Context(), recovering)
		require.Contains(t, w.failure(api.Conflict, err), "still holds this cluster's Lease")
		lost.Kill()
		recovered()

		require.NoError(t, w.Temporal.TerminateWorkflow(w.Context(), "cluster/orphan", "", "a slip of the hand"))
		recovered()
	}))
	require.Equal(t, revisions, owner.Revisions())
	heals(owner)
	w.destroy("orphan")
	require.Equal(t, before, w.Resources())
}
