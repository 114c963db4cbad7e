package e2e

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/test/harness"
)

// small is a cluster with one node, in two zones.
const small = "network: {zones: 2}\nnodeGroups: [{name: main, min: 1}]\n"

// settings is an addon that is one ConfigMap.
func settings(value string) string {
	return fmt.Sprintf("{name: settings, namespace: default, manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {value: %q}}]}", value)
}

func settingOf(owner harness.Owner) string {
	return owner.Kubectl("get", "configmap", "settings", "-o", "jsonpath={.data.value}", "--ignore-not-found")
}

func (w world) history(name string) []api.Generation {
	return harness.Decode[[]api.Generation](w.t, w.Run("slipway", "history", name, "-o", "json"))
}

// asReader runs slipway with only the pipeline's policy in AWS, and through a proxy that lets only Temporal's reads pass.
func (w world) asReader(args ...string) string {
	w.t.Helper()
	upstream := harness.Must(grpc.NewClient(w.TemporalAddress, grpc.WithTransportCredentials(insecure.NewCredentials())))(w.t)
	defer upstream.Close()
	proxy := harness.Must(client.NewWorkflowServiceProxyServer(client.WorkflowServiceProxyOptions{Client: workflowservice.NewWorkflowServiceClient(upstream)}))(w.t)
	server := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		assert.Regexp(w.t, `/(Get|List|Describe|Query|Count)\w+$`, info.FullMethod)
		return handle(ctx, request)
	}))
	workflowservice.RegisterWorkflowServiceServer(server, proxy)
	listener := harness.Must(new(net.ListenConfig).Listen(w.Context(), "tcp", "127.0.0.1:0"))(w.t)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	policy := harness.Must(os.ReadFile(filepath.Join(harness.Root(), "deploy", "pipeline", "plan-policy.json")))(w.t)
	reader := harness.Must(w.LimitedTo(w.Context(), string(policy)))(w.t).Credentials
	defer func(extra []string) { w.Extra = extra }(w.Extra)
	w.Extra = append(slices.Clone(w.Extra), "TEMPORAL_ADDRESS="+listener.Addr().String(),
		"AWS_ACCESS_KEY_ID="+reader.AccessKeyID, "AWS_SECRET_ACCESS_KEY="+reader.SecretAccessKey, "AWS_SESSION_TOKEN="+reader.SessionToken)
	return w.Run("slipway", args...)
}

func TestRepositoryIsPlannedLocallyAppliedExactlyAndRolledBack(t *testing.T) {
	w := newWorld(t)
	worker := w.StartWorker(harness.QuickTakeover)
	w.Extra = []string{"SLIPWAY_USER=ada"}
	require.NoError(t, os.Mkdir(filepath.Join(w.Home, "clusters"), 0o750))
	folder, saved := filepath.Join(w.Home, "clusters"), filepath.Join(w.Home, "plan.json")
	w.File("clusters/base.yaml", "aws: {region: us-east-1}\nlabels: {team: platform}\n"+small)
	write := func(value, more string) {
		w.File("clusters/prod.yaml", "extends: base.yaml\nname: prod\nlabels: {env: prod}\naddons: ["+settings(value)+"]\n"+more)
	}

	write("one", "")
	require.Contains(t, w.asReader("plan", "-f", folder, "--local", "--out", saved, "-o", "markdown"), "| `prod` | new;")
	w.Run("slipway", "apply", "--plan", saved, "--reason", "the first")
	owner := w.Owner("prod")
	require.Contains(t, w.Fails(1, "slipway", "apply", "--plan", saved), "(Conflict)")
	require.Contains(t, w.asReader("plan", "-f", folder, "--local", "--exit-code"), "No changes.")
	w.Eventually("the labels are listed", func() bool { return strings.Contains(w.Run("slipway", "list", "-l", "env=prod,team!=data"), "prod") })
	require.Empty(t, w.Run("slipway", "list", "-l", "env=dev"))
	require.Len(t, w.workflows(`SlipwayLabels = "env=prod" AND ExecutionStatus = "Running"`).GetExecutions(), 1)

	// Drift is no part of the plan that was reviewed.
	write("two", "identities: [{namespace: default, serviceAccount: api}]")
	local := w.asReader("plan", "-f", folder, "--local", "--out", saved)
	require.Contains(t, local, "~ addon settings: new ")
	require.Contains(t, local, "+ IAM role slipway-prod-app-default.api")
	logs := cloudwatchlogs.NewFromConfig(w.AWSConfig())
	harness.Must(logs.PutRetentionPolicy(w.Context(), &cloudwatchlogs.PutRetentionPolicyInput{LogGroupName: new("/aws/eks/prod/cluster"), RetentionInDays: new(int32(1))}))(t)
	require.Contains(t, w.Fails(1, "slipway", "apply", "--plan", saved), "has moved on since the plan was saved")
	w.Reconcile("prod")
	w.Run("slipway", "apply", "--plan", saved)
	require.Equal(t, "two", settingOf(owner))

	require.Contains(t, w.Fails(1, "slipway", "rollback", "prod", "--yes"), "--allow-delete")
	w.Run("slipway", "rollback", "prod", "--yes", "--allow-delete")
	require.Equal(t, "one", settingOf(owner))
	w.Run("slipway", "addon", "install", "prod", "cert-manager", "--reason", "TLS")
	history := w.history("prod")
	require.Len(t, history, 4)
	for i, want := range []api.Generation{
		{Reason: "the first", Changes: "the first spec"}, {Changes: "changes identities, changes settings"},
		{Reason: "goes back to generation 1", Changes: "changes identities, changes settings"}, {Reason: "TLS", Changes: "adds cert-manager"},
	} {
		want.Number, want.Time, want.By = int64(i+1), history[i].Time, api.Author{Name: "ada"}
		require.Equal(t, want, history[i])
	}

	// Once Temporal has lost everything, the specs come from the cluster.
	last := w.File("last.yaml", w.Run("slipway", "get", "prod"))
	w.loseTemporal(worker)
	w.awaitLeaseEnd(owner)
	w.Run("slipway", "apply", "-f", last, "--recover", "--yes")
	require.Equal(t, history, w.history("prod"))
	owner.Kubectl("-n", "slipway-system", "patch", "secret", "generation-1", "-p",
		fmt.Sprintf(`{"data": %s}`, owner.Kubectl("-n", "slipway-system", "get", "secret", "generation-2", "-o", "jsonpath={.data}")))
	require.Contains(t, w.Fails(1, "slipway", "rollback", "prod", "--to", "1", "--yes"), "does not hold generation 1 as it was accepted")
	rolled := harness.Must(w.Slipway.Rollback(w.Context(), api.RollbackRequest{Name: "prod", To: 2, AllowDelete: true}))(t)
	require.Equal(t, int64(5), rolled.Status.Generation)
	require.Equal(t, "two", settingOf(owner))

	w.File("clusters/prod.yaml", "extends: base.yaml\nname: other")
	w.Eventually("prod is named", func() bool {
		return strings.Contains(w.Run("slipway", "plan", "-f", folder), "no file here, and stay as they are: prod.")
	})
}
