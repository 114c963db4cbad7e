package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/sandbox"
	"github.com/slipway-eks/slipway/test/harness"
)

// webhook notes the notifications that it is sent. It fails the first attempt at each.
type webhook struct {
	mu       sync.Mutex
	attempts map[string]int
	heard    []string
}

func (h *webhook) ServeHTTP(reply http.ResponseWriter, request *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var notification api.Notification
	_ = json.NewDecoder(request.Body).Decode(&notification) // What does not decode is not waited for.
	if h.attempts[notification.ID]++; h.attempts[notification.ID] == 1 {
		reply.WriteHeader(http.StatusBadGateway)
		return
	}
	h.heard = append(h.heard, fmt.Sprint(notification.Cluster, notification.Rollout, " ", notification.Reason))
}

// listenForNotifications returns the worker's configuration, and a wait for what the webhook has heard.
func (w world) listenForNotifications() (config string, await func(heard ...string)) {
	hook := &webhook{attempts: map[string]int{}}
	server := httptest.NewServer(hook)
	w.t.Cleanup(server.Close)
	config = fmt.Sprintf("notifications: [{name: ops, url: %q, secretFile: %q}]\n", server.URL+"/T0KEN", w.File("signing-key", "0123456789abcdef"))
	return config, func(heard ...string) {
		w.Eventually(fmt.Sprint("the webhook has heard ", heard), func() bool {
			hook.mu.Lock()
			defer hook.mu.Unlock()
			return !slices.ContainsFunc(heard, func(each string) bool { return !slices.Contains(hook.heard, each) })
		})
	}
}

// labelled imports a new cluster with the addon of [settings].
func (w world) labelled(name, env string) harness.Owner {
	require.NoError(w.t, w.CreateCluster(w.Context(), sandbox.ClusterSpec{ClusterRef: w.Ref(name)}))
	w.apply(managed(name, fmt.Sprintf("mode: imported\nlabels: {env: %s}\naddons: [%s]", env, settings("old"))))
	w.Eventually(name+" is listed", func() bool { return strings.Contains(w.Run("slipway", "list", "-l", "env="+env), name) })
	return w.Owner(name)
}

func (w world) awaitRollout(name, what string, holds func(api.RolloutStatus) bool) (status api.RolloutStatus) {
	w.t.Helper()
	defer func() {
		if w.t.Failed() {
			w.t.Logf("the last status: %+v", status)
		}
	}()
	w.Eventually("the rollout "+what, func() bool {
		status, _ = w.Slipway.Rollout(w.Context(), name)
		return holds(status)
	})
	return status
}

func inPhase(phase api.RolloutPhase) func(api.RolloutStatus) bool {
	return func(status api.RolloutStatus) bool { return status.Phase == phase }
}

// needsASecret is a rollout that fails on a cluster without the Secret default/values.
func needsASecret(name string) string {
	return fmt.Sprintf(`kind: Rollout
name: %s
change: {patch: {addons: [%s, {name: keda, valuesFrom: [{secret: default/values}]}]}}
waves: [{select: {env: dev}, soak: 1s}, {select: {env: prod}, approve: true}]
`, name, settings("new"))
}

func TestRolloutHaltsIsUndoneAndTellsAWebhook(t *testing.T) {
	w := newWorld(t)
	notifications, awaitHeard := w.listenForNotifications()
	worker := w.StartWorker(harness.QuickTakeover + notifications)
	dev, prod := w.labelled("dev", "dev"), w.labelled("prod", "prod")
	dev.Kubectl("create", "secret", "generic", "values", "--from-literal=values.yaml={}")
	file, id := w.File("rollout.yaml", needsASecret("keda")), api.RolloutWorkflowID("keda")

	require.Regexp(t, `2 +prod +Pending +changes settings, adds keda`, w.Run("slipway", "rollout", "start", "-f", file, "--dry-run"))
	require.Contains(t, w.Fails(1, "slipway", "rollout", "start", "--yes", "-f", w.File("narrow.yaml", "{kind: Rollout, name: keda, change: {addons: true}, waves: [{select: {env: dev}}]}")),
		"in no wave: prod")
	w.Run("slipway", "pause", "dev")
	w.Run("slipway", "rollout", "start", "-f", file, "--yes", "--no-wait", "--reason", "CHG-7")
	require.Contains(t, w.Fails(1, "slipway", "rollout", "start", "-f", file, "--yes"), "has not ended")
	w.awaitPage(id, "waits while it is paused")
	w.Run("slipway", "resume", "dev")
	w.AwaitStatus("dev", "has taken the change", func(status api.Status) bool { return status.Generation == 2 })
	worker.Kill()
	worker = w.StartWorker(harness.QuickTakeover + notifications)
	w.awaitRollout("keda", "waits for approval", inPhase(api.RolloutAwaitingApproval))
	require.Equal(t, []string{"new", "old"}, []string{settingOf(dev), settingOf(prod)})

	w.reset(id, "FirstWorkflowTask")
	w.awaitRollout("keda", "still waits", inPhase(api.RolloutAwaitingApproval))
	w.Run("temporal", "workflow", "signal", "--workflow-id", id, "--name", api.SignalApprove, "--input", `{"wave": 2}`)
	require.Contains(t, w.Fails(1, "slipway", "rollout", "status", "keda", "--watch"), "has halted")
	awaitHeard("keda ApprovalWaiting", "keda RolloutHalted", "prod Degraded")

	w.Run("slipway", "rollout", "undo", "keda", "--yes")
	require.Equal(t, []string{"old", "old"}, []string{settingOf(dev), settingOf(prod)})
	require.Equal(t, api.PhaseReady, w.Status("prod").Phase)
	history := w.history("dev")
	require.Len(t, history, 3)
	require.Equal(t, []string{"keda", "CHG-7", "changes settings, deletes keda"}, []string{history[1].Rollout, history[1].Reason, history[2].Changes})
	awaitHeard("keda RolloutEnded", "prod Recovered")

	// One that has ended well can be undone too, and Temporal's own tools can start it.
	w.Run("temporal", "workflow", "execute", "--type", api.WorkflowRolloutFleet, "--task-queue", api.TaskQueue, "--workflow-id", id,
		"--input", `{"name": "keda", "change": {"patch": {"labels": {"tier": "gold"}}}, "waves": [{"parallel": 2}]}`)
	require.Equal(t, "gold", w.Status("prod").Labels["tier"])
	w.Run("slipway", "rollout", "undo", "keda", "--yes")
	require.Equal(t, api.Labels{"env": "prod"}, w.Status("prod").Labels)
	w.Eventually("it is listed", func() bool { return strings.Contains(w.Run("slipway", "rollout", "list"), "keda  Undone") })

	require.NotContains(t, worker.Log(), "T0KEN")
	for _, run := range w.workflows("").GetExecutions() {
		require.NotContains(t, fmt.Sprint(w.History(run.GetExecution().GetWorkflowId(), run.GetExecution().GetRunId())), "T0KEN")
	}
}
