package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
	"github.com/slipway-eks/slipway/test/harness"
)

func readyCondition(status api.Status) api.Condition {
	ready, _ := status.Condition(api.ConditionReady)
	return ready
}

func TestQuotaDegradesAndBothResumingAndDestroyingWork(t *testing.T) {
	w := newWorld(t)
	before := w.Resources()
	w.StartWorker("")
	spec := managed("tight", "network: {natGateways: per-zone}")
	quota := w.Inject(awsfront.Fault{Kind: awsfront.Quota, Action: "AllocateAddress", Limit: 2})

	require.Contains(t, w.refused(api.QuotaExceeded, spec), "AddressLimitExceeded")
	status := w.Status("tight")
	require.Equal(t, api.PhaseDegraded, status.Phase)
	require.Equal(t, string(api.QuotaExceeded), readyCondition(status).Reason)
	require.Len(t, w.Resources()["nat"], 2, "nothing is rolled back")
	w.destroy("tight")
	require.Equal(t, before, w.Resources())

	w.refused(api.QuotaExceeded, spec)
	require.NotEqual(t, status.ID, w.Status("tight").ID)
	w.clearFault(quota)
	require.Equal(t, api.PhaseReady, w.Reconcile("tight").Phase)
	require.Len(t, w.Resources()["nat"], 3)

	// Going back to one gateway deletes two, so it has to be asked for.
	single := managed("tight", "")
	require.Contains(t, w.refused(api.Refused, single), "delete the NAT gateway in")
	w.apply(single, "--allow-delete")
	require.Equal(t, oneDefaultCluster(), w.Resources().Since(before))
}

func TestExpiredCredentialsAreWaitedForAndAnotherAccountsTouchNothing(t *testing.T) {
	w := newWorld(t)
	worker := w.StartWorker("")
	creating := w.Inject(awsfront.Fault{Kind: awsfront.Stall, Action: "CreateCluster"})
	request := w.start(managed("lunch", ""))
	w.awaitFault(creating)

	expired := w.Inject(awsfront.Fault{Kind: awsfront.Expire})
	status := w.AwaitStatus("lunch", "waits for credentials", func(status api.Status) bool {
		return readyCondition(status).Reason == string(api.CredentialsUnavailable)
	})
	require.Equal(t, api.PhaseProvisioning, status.Phase)
	require.Contains(t, readyCondition(status).Message, "Renew them")

	w.clearFault(creating)
	w.clearFault(expired)
	require.Equal(t, api.PhaseReady, harness.Must(request.Wait(w.Context()))(t).Phase)
	worker.Stop()

	other := world{harness.New(t), t}
	other.Extra = []string{"TEMPORAL_NAMESPACE=" + w.Namespace}
	other.StartWorker("")
	require.Empty(t, other.WritesDuring(func() {
		status := w.Reconcile("lunch")
		require.Equal(t, api.PhaseDegraded, status.Phase)
		require.Contains(t, readyCondition(status).Message, "are for account "+other.ID)
		require.Contains(t, w.Fails(1, "slipway", "destroy", "lunch", "--yes"), "belongs to AWS account "+w.ID)
	}))
}

func TestStoppedWorkerHandsItsStepOverAndAFailedNodeGroupIsMadeAgain(t *testing.T) {
	w := newWorld(t)
	// No heartbeat timeout could end within the test's patience.
	const slowTakeover = "timeouts: {heartbeat: 1h}"
	first := w.StartWorker(slowTakeover)
	creating := w.Inject(awsfront.Fault{Kind: awsfront.Stall, Action: "CreateCluster"})
	w.Inject(awsfront.Fault{Kind: awsfront.Fail, Action: "CreateNodegroup", Count: 1, Code: "AsgInstanceLaunchFailures", Message: "VcpuLimitExceeded"})
	request := w.start(managed("again", ""))
	w.awaitFault(creating)
	w.StartWorker(slowTakeover)
	first.Stop()
	w.clearFault(creating)

	// The request comes as far as the node group only if the control plane's step was handed over.
	_, err := request.Wait(w.Context())
	require.Contains(t, w.failure(api.QuotaExceeded, err), "VcpuLimitExceeded")
	w.apply(managed("again", ""))
	require.Equal(t, 2, w.Count("CreateNodegroup"))
}

func TestDestroyTakesOverFromProvisioning(t *testing.T) {
	w := newWorld(t)
	before := w.Resources()
	w.StartWorker("")
	for _, action := range []string{"CreateSubnet", "CreateNodegroup"} {
		held := w.Inject(awsfront.Fault{Kind: awsfront.HoldAfter, Action: action, Count: 1})
		request := w.start(managed("brief", ""))
		w.awaitFault(held)
		w.destroy("brief")
		_, err := request.Wait(w.Context())
		w.failure(api.Superseded, err)
		require.Equal(t, before, w.Resources(), "destroyed during %s", action)
	}
}

func TestAddonsInstallWhileTheLoadBalancerWebhookIsDown(t *testing.T) {
	w := newWorld(t)
	w.StartWorker("")
	unready := w.Inject(awsfront.Fault{Kind: awsfront.HoldPods, Selector: "app.kubernetes.io/name=aws-load-balancer-controller"})
	// Karpenter's own chart comes after its CRDs, and is held back here until the webhook is registered.
	nodes := w.Inject(awsfront.Fault{Kind: awsfront.HoldAfter, Action: "CreateNodegroup", Count: 1})
	request := w.start(managed("hooked", ""))
	w.awaitFault(nodes)
	owner := w.Owner("hooked")
	gate := deadWebhook("poddisruptionbudgets")
	gate.Webhooks[0].ObjectSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"app.kubernetes.io/name": "karpenter"}}
	webhooks := owner.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	harness.Must(webhooks.Create(w.Context(), gate, metav1.CreateOptions{}))(t)
	w.clearFault(nodes)

	w.Eventually("the webhook refuses Services", func() bool {
		output := w.Try("kubectl", "--kubeconfig", owner.Kubeconfig, "create", "service", "clusterip", "probe", "--tcp=80", "--dry-run=server")
		return strings.Contains(output.Stderr, "mservice.elbv2.k8s.aws")
	})
	require.NoError(t, webhooks.Delete(w.Context(), gate.Name, metav1.DeleteOptions{}))
	w.Eventually("Karpenter's install has come as far as its Service", func() bool {
		return w.Try("kubectl", "--kubeconfig", owner.Kubeconfig, "get", "clusterrolebinding", "karpenter").Code == 0
	})
	require.True(t, slices.Contains(owner.Revisions(), "karpenter 1 pending-install"))

	w.clearFault(unready)
	harness.Must(request.Wait(w.Context()))(t)
	require.Equal(t, firstRevisions(), owner.Revisions())
}

func TestAddonThatIsNotReadyNamesItsPod(t *testing.T) {
	w := newWorld(t)
	w.StartWorker("timeouts: {addonReady: 30s}")
	unready := w.Inject(awsfront.Fault{Kind: awsfront.HoldPods, Selector: "app.kubernetes.io/name=external-dns"})

	require.Regexp(t, `(?i)pod (external-dns/)?external-dns-\w+-\w+`, w.refused(api.NotReady, managed("slow", "")))
	status := w.Status("slow")
	require.Equal(t, api.AddonFailed, addonOf(t, status, api.AddonExternalDNS).State)
	require.Equal(t, api.AddonReady, addonOf(t, status, api.AddonKarpenter).State)

	w.clearFault(unready)
	w.apply(managed("slow", ""))
	require.Equal(t, firstRevisions(), w.Owner("slow").Revisions())
}
