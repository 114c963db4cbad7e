package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
	"github.com/slipway-eks/slipway/starter"
	"github.com/slipway-eks/slipway/test/harness"
)

// These are what TestRecordHistories plays.

// mainBranches runs every workflow.
func (w recorder) mainBranches() {
	const config = "checkInterval: 3s\n" + harness.QuickTakeover
	earlier := w.StartWorker(config + w.earlierRelease("1.34", api.AddonKarpenter, api.AddonMetricsServer))

	w.refused(api.InvalidSpec, managed("made", "version: '1.20'"))
	held := w.Inject(awsfront.Fault{Kind: awsfront.HoldAfter, Action: "CreateSubnet", Count: 1})
	w.start(managed("made", "version: '1.33'"))
	w.awaitFault(held)
	quota := w.Inject(awsfront.Fault{Kind: awsfront.Quota, Action: "AllocateAddress", Limit: 1})
	perZone := managed("made", "network: {natGateways: per-zone}")
	w.refused(api.QuotaExceeded, perZone)
	w.clearFault(quota)
	owner := w.watched("made", perZone)
	heals(owner)
	w.deleteDefaultRoute("public")
	w.awaitEvent("made", api.EventDriftRepaired, "route table")
	w.Run("slipway", "pause", "made")
	w.Run("slipway", "resume", "made")

	earlier.Stop()
	w.StartWorker(config)
	updating := w.Inject(awsfront.Fault{Kind: awsfront.Stall, Action: "UpdateClusterVersion"})
	w.Inject(awsfront.Fault{Kind: awsfront.Fail, Action: "UpdateAddon", Count: 1})
	w.Run("slipway", "upgrade", "made", "--to", "1.34", "--yes", "--no-wait")
	w.awaitFault(updating)
	require.NoError(w.t, w.Slipway.Pause(w.Context(), "made"))
	w.clearFault(updating)
	w.Settled("made")
	w.Run("slipway", "resume", "made")
	require.Equal(w.t, api.PhaseDegraded, w.Settled("made").Phase)
	w.Run("slipway", "upgrade", "made", "--yes")
	w.balancersOf(owner).create("web", api.LoadBalancerClass)
	w.Run("slipway", "destroy", "made", "--dry-run")
	w.destroy("made")

	w.ownersCluster("found", "API")
	zone := w.HostedZone("example.com")
	owner = w.watched("found", imported("found", "addons: [{name: prometheus}]\ndns: {zones: [example.com]}"))
	owner.Apply(harness.EBSClass("fast", "") + harness.Claim("data", "fast") + `{apiVersion: v1, kind: Service,
  metadata: {name: web, annotations: {external-dns.kubernetes.io/hostname: web.example.com}},
  spec: {type: LoadBalancer, loadBalancerClass: slipway.dev/nlb, ports: [{port: 80}]}}`)
	w.bound(owner, "data")
	w.Eventually("the Service has its name", func() bool { return len(w.Records(zone)) > 0 })
	owner.Kubectl("delete", "service/web", "pvc/data")
	w.Eventually("the volume is gone", func() bool { return len(w.volumesOf("data")) == 0 })
	w.Run("slipway", "addon", "configure", "found", "prometheus", "--set", "a=1")
	w.Run("slipway", "addon", "install", "found", "keda")
	w.Run("slipway", "addon", "delete", "found", "keda", "--yes")
	outage := w.Inject(awsfront.Fault{Kind: awsfront.Unreachable})
	w.AwaitStatus("found", "is Degraded", func(status api.Status) bool { return status.Phase == api.PhaseDegraded })
	w.clearFault(outage)
	w.continueAsNew("found")
	w.Reconcile("found")
	w.detach("found")
}

// interruptedLife has a managed cluster paused, overtaken and refused in each of its phases.
func (w recorder) interruptedLife() {
	const name, id = "made", "cluster/made"
	w.StartWorker(harness.QuickTakeover)
	spec := managed(name, "version: '1.33'")
	creating := w.Inject(awsfront.Fault{Kind: awsfront.Stall, Action: "CreateCluster"})
	overtaken := w.start(spec)
	w.awaitFault(creating)
	w.snapshot("provisioning", id, overtaken.WorkflowID())
	w.Run("slipway", "pause", name)
	w.Settled(name)
	w.snapshot("paused-provisioning", id)
	cancelled := w.start(spec)
	require.NoError(w.t, w.Temporal.CancelWorkflow(w.Context(), cancelled.WorkflowID(), ""))
	w.awaitLookIn(overtaken.WorkflowID())
	w.snapshot("long-wait", overtaken.WorkflowID())
	w.Run("slipway", "resume", name)
	w.AwaitStatus(name, "is at work again", func(status api.Status) bool { return len(status.Steps) > 0 && !status.Paused })
	newer := w.start(managed(name, "version: '1.33'\naccess: {editorNamespaces: [default]}"))
	w.snapshot("overtaken", id)
	w.clearFault(creating)
	harness.Must(newer.Wait(w.Context()))(w.t)
	owner := w.Owner(name)
	owner.AwaitWatcher("")
	w.snapshot("ready", id)
	w.continueAsNew(name)

	updating := w.Inject(awsfront.Fault{Kind: awsfront.Stall, Action: "UpdateClusterVersion"})
	upgrade := w.start(managed(name, "version: '1.34'\naccess: {editorNamespaces: [default]}"))
	w.awaitFault(updating)
	w.snapshot("upgrading", id)
	require.NoError(w.t, w.Slipway.Pause(w.Context(), name))
	w.AwaitStatus(name, "is paused", func(status api.Status) bool { return status.Paused })
	w.snapshot("pausing-upgrade", id)
	w.clearFault(updating)
	w.Settled(name)
	w.snapshot("paused-upgrade", id)
	w.continueAsNew(name)
	w.Run("slipway", "resume", name)
	harness.Must(upgrade.Wait(w.Context()))(w.t)

	w.balancersOf(owner).create("web", api.LoadBalancerClass)
	owner.Apply(harness.EBSClass("fast", "") + harness.Claim("data", "fast") + harness.EBSClass("safe", "reclaimPolicy: Retain") + harness.Claim("kept", "safe"))
	w.bound(owner, "data")
	w.bound(owner, "kept")
	w.Eventually("there is a load balancer", func() bool { return len(w.balancersOf(owner).service("web").Status.LoadBalancer.Ingress) > 0 })
	w.previewDestroy(name)
	draining := w.Inject(awsfront.Fault{Kind: awsfront.HoldBefore, Action: "DeleteLoadBalancer"})
	deleting := w.Inject(awsfront.Fault{Kind: awsfront.Stall, Action: "DeleteCluster"})
	denied := w.Inject(awsfront.Fault{Kind: awsfront.Error, Action: "DeleteVpc", Code: "UnauthorizedOperation", Status: 403})
	withdrawn := w.startDelete(name, api.ActionDestroy)
	w.awaitFault(draining)
	w.snapshot("draining", id, withdrawn.WorkflowID())
	require.NoError(w.t, w.Temporal.CancelWorkflow(w.Context(), withdrawn.WorkflowID(), ""))
	w.refused(api.Refused, spec)
	require.NoError(w.t, w.Slipway.Pause(w.Context(), name))
	w.clearFault(draining)
	w.awaitFault(deleting)
	failing := w.startDelete(name, api.ActionDestroy)
	w.awaitLookIn(failing.WorkflowID())
	w.snapshot("destroying", id, failing.WorkflowID())
	w.clearFault(deleting)
	_, err := failing.Wait(w.Context())
	w.failure(api.AccessDenied, err)
	w.snapshot("failed-destroy", id)
	w.continueAsNew(name)
	w.clearFault(denied)
	w.destroy(name)
}

// troubledAddons has addons fail, wait for each other and go, and others meddle with them.
func (w recorder) troubledAddons() {
	const name, id = "found", "cluster/found"
	w.StartWorker("timeouts: {heartbeat: 5s, lease: 3s, addonReady: 15s}")
	owner := w.ownersCluster(name, "API_AND_CONFIG_MAP")
	spec := func(keda string) string {
		return imported(name, "addons: [{name: metrics-server}, {name: keda"+keda+"}, {name: external-secrets, dependsOn: [keda]}]")
	}
	failing := w.start(spec(", values: {image: {repository: does-not-exist}}"))
	w.AwaitStatus(name, "installs keda", func(status api.Status) bool { return stepState(status, "keda: chart keda") == api.StepRunning })
	w.snapshot("installing", id)
	_, err := failing.Wait(w.Context())
	w.failure(api.NotReady, err)
	w.snapshot("failed-addon", id)
	w.Reconcile(name)
	w.watched(name, spec(""))

	for round := range 4 {
		w.Settled(name)
		owner.Helm("upgrade", "external-secrets", "external-secrets", "--repo", "http://"+w.ChartsAddress+"/charts", "-n", "external-secrets", "--set", "replicaCount=2")
		if round < 3 {
			w.Eventually("Slipway has undone it", func() bool {
				return slices.Contains(owner.Revisions(), fmt.Sprintf("external-secrets %d deployed", 2*round+3))
			})
		}
		if round == 0 {
			w.snapshot("undoing-helm", id)
		}
	}
	w.awaitEvent(name, api.EventDriftContested, "the next repair waits")
	w.snapshot("contested", id)
	w.continueAsNew(name)
	w.Run("slipway", "addon", "delete", name, "metrics-server", "--purge", "--yes")

	w.Run("slipway", "pause", name)
	w.Run("slipway", "apply", "-f", w.File("spec.yaml", imported(name, "")), "--allow-delete", "--purge", "--yes", "--no-wait")
	w.Settled(name)
	w.snapshot("paused-removals", id)
	w.continueAsNew(name)
	w.Run("slipway", "resume", name)
	w.Settled(name)
	w.detach(name)
}

// crowdedMessages has signals and Updates come together, and the workflows cancelled and ended from outside.
func (w recorder) crowdedMessages() {
	const name, id = "busy", "cluster/busy"
	worker := w.StartWorker(harness.QuickTakeover)
	owner := w.ownersCluster(name, "API")
	spec := imported(name, withMetricsServer)
	w.watched(name, spec)
	w.Run("slipway", "pause", name)
	w.Settled(name)
	w.apply(spec)
	w.snapshot("paused-ready", id)
	w.Run("slipway", "resume", name)
	w.Settled(name)

	for i, signals := range [][]string{
		{api.SignalPause, api.SignalResume, api.SignalPause},
		{api.SignalResume, api.SignalReconcile, api.SignalPause, api.SignalPause, api.SignalResume, api.SignalReconcile},
	} {
		worker.Stop()
		for _, signal := range signals {
			require.NoError(w.t, w.Temporal.SignalWorkflow(w.Context(), id, "", signal, "whatever a person types"))
		}
		worker = w.StartWorker(harness.QuickTakeover)
		w.Settled(name)
		w.snapshot(fmt.Sprint("buffered-signals-", i+1), id)
	}
	w.Run("slipway", "resume", name)

	// Admission reads the cluster, so this keeps the Updates in line behind the first.
	admitting := w.Inject(awsfront.Fault{Kind: awsfront.HoldBefore, Action: "DescribeCluster"})
	var updates sync.WaitGroup
	for _, addon := range []string{"keda", "external-secrets", api.AddonKarpenter, "no-such-addon"} {
		handle := harness.Must(w.Temporal.UpdateWorkflow(w.Context(), client.UpdateWorkflowOptions{
			WorkflowID: id, UpdateName: api.UpdateInstallAddon, Args: []any{api.Addon{Name: addon}}, WaitForStage: client.WorkflowUpdateStageAccepted,
		}))(w.t)
		ctx, refused := w.Context(), addon == api.AddonKarpenter || addon == "no-such-addon"
		updates.Go(func() { assert.Equal(w.t, refused, handle.Get(ctx, nil) != nil, addon) })
	}
	w.snapshot("admitting", id)
	w.clearFault(admitting)
	updates.Wait()
	w.Fails(1, "temporal", "workflow", "update", "execute", "--workflow-id", id, "--name", api.UpdateApply, "--input", `"no object"`)
	w.refused(api.Refused, spec)
	w.Settled(name)
	w.snapshot("updated", id)

	require.NoError(w.t, w.Temporal.CancelWorkflow(w.Context(), id, ""))
	w.Reconcile(name)
	w.snapshot("cancelled", id)
	holder := owner.AwaitWatcher("")
	for _, watcher := range w.workflows(`WorkflowType = "WatchCluster" AND ExecutionStatus = "Running"`).GetExecutions() {
		_ = w.Temporal.TerminateWorkflow(w.Context(), watcher.GetExecution().GetWorkflowId(), "", "a slip of the hand") // The list may be behind.
	}
	owner.AwaitWatcher(holder)
	w.snapshot("watcher-replaced", id)
	w.continueAsNew(name)

	owner.Kubectl("cordon", "--selector", "kubernetes.io/os=linux")
	owner.Kubectl("-n", "kube-system", "delete", "pods", "--all")
	w.AwaitStatus(name, "is Degraded", func(status api.Status) bool { return status.Phase == api.PhaseDegraded })
	owner.Kubectl("-n", "slipway-system", "delete", "secret", "cluster")
	w.Reconcile(name)
	w.snapshot("unhealthy", id)
	outage := w.Inject(awsfront.Fault{Kind: awsfront.Unreachable})
	w.AwaitStatus(name, "is out of reach", func(status api.Status) bool { return readyCondition(status).Reason == string(api.Unavailable) })
	w.snapshot("unreachable", id)
	harness.Must(w.startDelete(name, api.ActionForget).Wait(w.Context()))(w.t)
	w.clearFault(outage)

	_, err := w.Slipway.Delete(w.Context(), api.DeleteRequest{Name: name, Action: api.ActionDetach})
	w.failure(api.NotFound, err)
	byHand := client.StartWorkflowOptions{ID: "cluster/specless", TaskQueue: api.TaskQueue}
	harness.Must(w.Temporal.ExecuteWorkflow(w.Context(), byHand, api.WorkflowReconcileCluster))(w.t)
	w.snapshot("specless", byHand.ID)
	w.Fails(1, "temporal", "workflow", "update", "execute", "--workflow-id", byHand.ID, "--name", api.UpdateApply, "--input", "{}")
	byHand.ID = "not-a-cluster"
	harness.Must(w.Temporal.ExecuteWorkflow(w.Context(), byHand, api.WorkflowReconcileCluster, json.RawMessage("{}")))(w.t)
}

func (w recorder) startDelete(name string, action api.DeleteAction) *starter.Request[api.DeleteResult] {
	request := harness.Must(w.Slipway.StartDelete(w.Context(), api.DeleteRequest{Name: name, Action: action}))(w.t)
	harness.Must(request.WaitAccepted(w.Context()))(w.t)
	return request
}

// awaitLookIn waits until a request has waited so long that it has checked on its cluster.
func (w recorder) awaitLookIn(workflowID string) {
	w.Eventually(workflowID+" has looked in on its cluster", func() bool {
		timers := slices.DeleteFunc(w.History(workflowID, ""), func(event *history.HistoryEvent) bool { return event.GetTimerStartedEventAttributes() == nil })
		return len(timers) > 1
	})
}

// continueAsNew lengthens a cluster's history with signals that change nothing.
func (w recorder) continueAsNew(name string) {
	id, signal := api.ClusterWorkflowID(name), api.SignalResume
	if w.Status(name).Paused {
		signal = api.SignalPause
	}
	run := func() string {
		return harness.Must(w.Temporal.DescribeWorkflow(w.Context(), id, ""))(w.t).WorkflowExecution.RunID
	}
	first := run()
	w.Eventually(id+" has continued as new", func() bool {
		for range 40 {
			// Temporal refuses a signal to a run that is about to close.
			_ = w.Temporal.SignalWorkflow(w.Context(), id, first, signal, nil)
		}
		return run() != first
	})
	w.snapshot("continued", id)
	w.saveStored(name)
}

// diagnoses has one that ends with findings, and one whose input is refused.
func (w recorder) diagnoses() {
	if *historiesCommit == "4edf432" {
		w.t.Skip("that release has no doctor")
	}
	w.StartWorker("")
	w.diagnose(managed("checked", ""))
	_, err := w.Slipway.Diagnose(w.Context(), api.ApplyRequest{})
	w.failure(api.InvalidSpec, err)
}

// fleet has a rollout that halts and is undone, a rollback, a patch, a sleep and a wake.
func (w recorder) fleet() {
	if *historiesCommit == "4edf432" {
		w.t.Skip("that release has no rollouts")
	}
	notifications, awaitHeard := w.listenForNotifications()
	w.StartWorker(notifications)
	w.apply(managed("dev", small+"labels: {env: dev}\nsleep: {wakeAt: '0 7 * * *'}"))
	w.Owner("dev").Kubectl("create", "secret", "generic", "values", "--from-literal=values.yaml={}")
	w.labelled("prod", "prod")
	w.Run("slipway", "rollout", "start", "-f", w.File("rollout.yaml", needsASecret("keda")), "--yes", "--no-wait")
	w.awaitRollout("keda", "waits for approval", inPhase(api.RolloutAwaitingApproval))
	w.Run("slipway", "rollout", "approve", "keda")
	awaitHeard("keda RolloutHalted")
	w.Run("slipway", "rollout", "undo", "keda", "--yes")
	harness.Must(w.Slipway.Rollback(w.Context(), api.RollbackRequest{Name: "dev"}))(w.t)
	w.Run("slipway", "upgrade", "dev", "--node-image", "--yes")
	w.Run("slipway", "sleep", "dev", "--yes")
	w.Run("slipway", "wake", "dev")
	w.Run("slipway", "forget", "prod", "--yes")
	w.destroy("dev")
}
