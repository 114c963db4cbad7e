// Package e2e tests the slipway binary as its users run it. The tests named
// TestMainPath... run in `make test`, the others in `make e2e`. Every change
// waits for the former, so they are only the life of a managed and of an imported
// cluster, and what needs no cluster.
package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/spec"
	"github.com/slipway-eks/slipway/starter"
	"github.com/slipway-eks/slipway/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// world is a harness.World for a test that runs beside others.
type world struct {
	*harness.World
	t *testing.T
}

func newWorld(t *testing.T) world {
	t.Parallel()
	return world{harness.New(t), t}
}

// managed is the smallest spec, with more lines of YAML.
func managed(name, more string) string {
	return fmt.Sprintf("name: %s\naws: {region: us-east-1}\n%s", name, more)
}

func (w world) request(text string) api.ApplyRequest {
	w.t.Helper()
	return api.ApplyRequest{Spec: harness.Must(spec.Parse("spec.yaml", []byte(text)))(w.t)[0].Spec}
}

// apply must end Ready.
func (w world) apply(text string, flags ...string) api.Status {
	w.t.Helper()
	args := append([]string{"apply", "-f", w.File("spec.yaml", text), "--yes", "-o", "json"}, flags...)
	status := harness.Decode[api.Status](w.t, w.Run("slipway", args...))
	require.Equal(w.t, api.PhaseReady, status.Phase)
	return status
}

// start returns once the cluster has taken the spec.
func (w world) start(text string) *starter.Request[api.Status] {
	w.t.Helper()
	request := harness.Must(w.Slipway.StartApply(w.Context(), w.request(text)))(w.t)
	harness.Must(request.WaitAccepted(w.Context()))(w.t)
	return request
}

// refused applies a spec through the Go client, and returns the message of the failure.
func (w world) refused(kind api.ErrorType, text string) string {
	w.t.Helper()
	_, err := w.Slipway.Apply(w.Context(), w.request(text))
	return w.failure(kind, err)
}

func (w world) failure(kind api.ErrorType, err error) string {
	w.t.Helper()
	require.Error(w.t, err)
	require.Equal(w.t, kind, api.TypeOf(err), "%v", err)
	return err.Error()
}

func (w world) destroy(name string) api.DeleteResult {
	w.t.Helper()
	return harness.Decode[api.DeleteResult](w.t, w.Run("slipway", "destroy", name, "--yes", "-o", "json"))
}

func (w world) awaitFault(id int) {
	w.t.Helper()
	require.NoError(w.t, w.WaitFault(w.Context(), id))
}

func (w world) clearFault(id int) {
	w.t.Helper()
	require.NoError(w.t, w.ClearFault(w.Context(), id))
}

func (w world) requireNoWorkflow(name string) {
	w.t.Helper()
	_, err := w.Temporal.DescribeWorkflow(w.Context(), api.ClusterWorkflowID(name), "")
	require.ErrorContains(w.t, err, "not found")
}

func (w world) workflows(query string) *workflowservice.ListWorkflowExecutionsResponse {
	w.t.Helper()
	return harness.Must(w.Temporal.ListWorkflow(w.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: query}))(w.t)
}

// oneDefaultCluster is all that the smallest spec makes. The route tables and security groups include those that AWS adds.
func oneDefaultCluster() map[string]int {
	return map[string]int{
		"vpc": 1, "subnet": 6, "gateway": 1, "address": 1, "nat": 1, "route table": 5, "security group": 2,
		"launch template": 1, "cluster": 1, "role": 9, "instance profile": 1, "queue": 1, "rule": 5, "log group": 1,
		"instance": 2, "volume": 2, "network interface": 6,
	}
}

// firstRevisions is the essential addons' releases, each installed once.
func firstRevisions() []string {
	return []string{
		"aws-load-balancer-controller 1 deployed", "external-dns 1 deployed", "karpenter 1 deployed",
		"karpenter-crd 1 deployed", "metrics-server 1 deployed",
	}
}

func addonOf(t *testing.T, status api.Status, name string) api.AddonStatus {
	t.Helper()
	for _, addon := range status.Addons {
		if addon.Name == name {
			return addon
		}
	}
	require.FailNow(t, "no such addon", "%s in %v", name, status.Addons)
	return api.AddonStatus{}
}
