package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
	"github.com/slipway-eks/slipway/test/harness"
)

func TestKilledWorkerIsReplacedAndNothingIsDuplicated(t *testing.T) {
	w := newWorld(t)
	before := w.Resources()
	worker := w.StartWorker(harness.QuickTakeover)
	// Each of these takes effect in AWS, and the worker dies before it hears so.
	actions := []string{"CreateVpc", "CreateNatGateway", "CreateCluster", "CreateNodegroup"}
	holds := map[string]int{}
	for _, action := range actions {
		holds[action] = w.Inject(awsfront.Fault{Kind: awsfront.HoldAfter, Action: action, Count: 1})
	}
	request := w.start(managed("phoenix", ""))
	replace := func(after ...string) {
		for _, action := range after {
			w.awaitFault(holds[action])
		}
		worker.Kill()
		worker = w.StartWorker(harness.QuickTakeover)
	}
	replace("CreateVpc")
	replace("CreateNatGateway", "CreateCluster")

	// A webhook that does not answer keeps Helm in the middle of its install.
	w.awaitFault(holds["CreateNodegroup"])
	owner := w.Owner("phoenix")
	webhooks := owner.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	harness.Must(webhooks.Create(w.Context(), deadWebhook("deployments"), metav1.CreateOptions{}))(t)
	w.clearFault(holds["CreateNodegroup"])
	w.Eventually("a release is half installed", func() bool { return slices.Contains(owner.Revisions(), "metrics-server 1 pending-install") })
	worker.Kill()
	require.NoError(t, webhooks.Delete(w.Context(), "dead", metav1.DeleteOptions{}))
	w.StartWorker(harness.QuickTakeover)

	require.Equal(t, api.PhaseReady, harness.Must(request.Wait(w.Context()))(t).Phase)
	require.Equal(t, oneDefaultCluster(), w.Resources().Since(before))
	for _, action := range actions {
		require.Equal(t, 1, w.Count(action), action)
	}
	revisions := owner.Revisions()
	require.Subset(t, revisions, []string{"metrics-server 2 deployed"})
	require.Equal(t, 5, strings.Count(strings.Join(revisions, "\n"), "deployed"), "%v", revisions)
	require.NotContains(t, strings.Join(revisions, "\n"), "pending")

	w.destroy("phoenix")
	require.Equal(t, before, w.Resources())
}

func deadWebhook(resource string) *admissionv1.ValidatingWebhookConfiguration {
	return &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "dead"},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name:                    "dead.example.com",
			ClientConfig:            admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: "default", Name: "nobody"}},
			SideEffects:             new(admissionv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{resource}},
			}},
		}},
	}
}

func TestLostRepliesStaleReadsAndThrottlingChangeNothing(t *testing.T) {
	w := newWorld(t)
	before := w.Resources()
	w.StartWorker("")
	for _, action := range []string{
		"CreateVpc", "CreateSubnet", "CreateInternetGateway", "AllocateAddress", "CreateNatGateway", "CreateRouteTable", "CreateRoute",
		"CreateLaunchTemplate", "CreateRole", "CreateCluster", "CreateNodegroup", "CreateAddon", "CreateAccessEntry",
		"CreatePodIdentityAssociation", "CreateQueue", "CreateLogGroup", "DeleteCluster", "DeleteVpc", "DeleteRole",
	} {
		w.Inject(awsfront.Fault{Kind: awsfront.DropReply, Action: action, Count: 1})
	}
	w.Inject(awsfront.Fault{Kind: awsfront.Stale, Service: "ec2", Count: 1})
	w.Inject(awsfront.Fault{Kind: awsfront.Stale, Action: "CreateRole", Count: 3})
	for _, service := range []string{"ec2", "eks", "iam"} {
		w.Inject(awsfront.Fault{Kind: awsfront.Throttle, Service: service, Skip: 12, Count: 3})
	}

	w.apply(managed("stormy", ""))
	require.Greater(t, w.Count("CreateVpc"), 1, "a lost reply and a stale read should have made a twin")
	require.Equal(t, oneDefaultCluster(), w.Resources().Since(before))
	w.destroy("stormy")
	require.Equal(t, before, w.Resources())
}
