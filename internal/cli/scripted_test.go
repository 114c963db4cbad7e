package cli_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"log/slog"
	"os/exec"
	"slices"
	"testing"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/devserver"
	"github.com/slipway-eks/slipway/internal/sandbox/sandboxtest"
	"github.com/slipway-eks/slipway/starter"
)

// These scripts run against a real Temporal server and scripted workflows,
// which answer by the cluster's name and echo each request that they take.
func TestScriptsWithAWorker(t *testing.T) {
	server, err := devserver.Start(t.Context(), devserver.Options{})
	sandboxtest.RequireStarted(t, err)
	t.Cleanup(server.Stop)
	t.Setenv("TEMPORAL_ADDRESS", server.Address)
	t.Setenv("SLIPWAY_USER", "ana")
	t.Setenv("TEMPORAL_NAMESPACE", devserver.Namespace)
	connection, _, err := starter.DialTemporal(t.Context(), slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(connection.Close)

	running := worker.New(connection, api.TaskQueue, worker.Options{})
	running.RegisterWorkflowWithOptions(scriptedPlan, workflow.RegisterOptions{Name: api.WorkflowPlanCluster})
	running.RegisterWorkflowWithOptions(scriptedApply, workflow.RegisterOptions{Name: api.WorkflowApplyCluster})
	running.RegisterWorkflowWithOptions(scriptedDelete, workflow.RegisterOptions{Name: api.WorkflowDeleteCluster})
	running.RegisterWorkflowWithOptions(scriptedCluster, workflow.RegisterOptions{Name: api.WorkflowReconcileCluster})
	require.NoError(t, running.Start())
	t.Cleanup(running.Stop)

	for _, cluster := range []api.Spec{
		{Name: "prod", Mode: api.ModeManaged, Addons: []api.Addon{{Name: "grafana"}, {Name: "prometheus"}}},
		{Name: "lab", Mode: api.ModeImported, KubeContext: "lab"},
		{
			Name: "legacy", Mode: api.ModeImported, AWS: api.AWS{Region: "us-east-1"},
			Access: api.Access{Admin: []string{"arn:aws:iam::111122223333:role/old"}},
			DNS:    api.DNS{Zones: []api.Zone{{Name: "example.com"}}},
			Addons: []api.Addon{{Name: api.AddonAWSAuth, Enabled: new(false)}},
		},
	} {
		options := client.StartWorkflowOptions{ID: api.ClusterWorkflowID(cluster.Name), TaskQueue: api.TaskQueue}
		_, err := connection.ExecuteWorkflow(t.Context(), options, api.WorkflowReconcileCluster, cluster)
		require.NoError(t, err)
	}
	t.Run("the answer holds for the cluster that was shown", testDeleteIsBound)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/worker",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("SLIPWAY_USER", "ana")
			env.Setenv("TEMPORAL_ADDRESS", server.Address)
			env.Setenv("TEMPORAL_NAMESPACE", devserver.Namespace)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

func testDeleteIsBound(t *testing.T) {
	var report bytes.Buffer
	destroy := exec.CommandContext(t.Context(), "slipway", "destroy", "lost")
	keyboard, terminal, err := pty.Open()
	require.NoError(t, err)
	defer keyboard.Close()
	defer terminal.Close()
	_, err = keyboard.WriteString("lost\n")
	require.NoError(t, err)
	destroy.Stdin, destroy.Stderr, destroy.Stdout = terminal, terminal, &report
	require.NoError(t, destroy.Run())
	require.Contains(t, report.String(), `took {"name":"lost","action":"destroy","id":"cshown","by":"ana"}`)
}

func refuse(message string) error {
	return temporal.NewNonRetryableApplicationError(message, string(api.Refused), nil)
}

func scriptedPlan(_ workflow.Context, request api.ApplyRequest) (api.Plan, error) {
	plan := api.Plan{Name: request.Spec.Name, Generation: 7, AccountID: "111122223333", Principal: "arn:aws:iam::111122223333:role/worker"}
	created := api.Change{Action: api.ChangeCreate, Kind: "Helm release", Name: "keda"}
	switch plan.Name {
	case "same":
	case "refused":
		return plan, refuse("the region cannot change")
	case "blocked":
		plan.Findings = []api.Finding{{Check: "Rights", Level: api.FindingBlocker, Message: "cannot read aws-auth"}}
	case "shrinks":
		plan.NeedsAllowDelete = true
		plan.Findings = []api.Finding{
			{Check: "Reachability", Level: api.FindingOK, Message: "it answers"},
			{Check: "Quota", Level: api.FindingWarning, Message: "nearly used up; run\naws service-quotas"},
		}
		plan.Changes = []api.Change{
			created,
			{Action: api.ChangeDelete, Kind: "StorageClass", Name: "fast", Release: "keda/keda"},
			{Action: api.ChangeUpdate, Kind: "Service", Name: "keda/keda", Release: "keda/keda", Detail: "/spec/type"},
			{Action: api.ChangeUpdate, Kind: "ConfigMap", Name: "aws-auth", Detail: " mapRoles:\n+- rolearn: a\x1b[2J\n"},
			{Action: api.ChangeReplace, Kind: "Node group", Name: "system", Detail: "diskGiB 50 to 80"},
			{Action: api.ChangeDelete, Kind: "NodePool", Name: "spot"},
		}
		plan.Kept = []api.Resource{{Kind: "Namespace", ID: "old", Reason: "it may hold more"}}
		if request.Diff {
			plan.Changes[2].Diff = "/spec/type: \"NodePort\" -> \"ClusterIP\"\n"
		}
	default:
		plan.Changes = []api.Change{created}
	}
	return plan, nil
}

// scriptedApply fails with its input, so that a script sees what was sent.
func scriptedApply(_ workflow.Context, request json.RawMessage) error {
	return refuse("took " + string(request))
}

func scriptedDelete(_ workflow.Context, request api.DeleteRequest) (api.DeleteResult, error) {
	if request.Name == "lost" {
		sent, err := json.Marshal(request)
		return api.DeleteResult{ID: "cshown", Warnings: []string{"took " + string(sent)}}, err
	}
	return api.DeleteResult{
		Name: request.Name, Action: request.Action, DryRun: request.DryRun,
		Kept:     []api.Resource{{Kind: "Helm release", ID: "keda", Reason: "on " + string(request.Action)}},
		Warnings: []string{"a role may be left"},
	}, nil
}

func scriptedCluster(ctx workflow.Context, stored api.Spec) error {
	status := api.Status{
		Name: stored.Name, Mode: stored.Mode, Generation: 7, Phase: api.PhaseReady,
		Conditions: []api.Condition{{Type: api.ConditionProgressing, Status: api.ConditionFalse, Reason: "Idle"}},
	}
	addons := []api.AddonDetail{
		{AddonStatus: api.AddonStatus{Name: "grafana", Description: "Dashboards", State: api.AddonReady, Version: "9.0.0"}, DependsOn: []string{"prometheus"}},
		{AddonStatus: api.AddonStatus{Name: "keda", Description: "Scales on events", State: api.AddonNotInstalled}},
		{
			AddonStatus: api.AddonStatus{Name: "load-balancer", Description: "Makes ALBs", State: api.AddonReady, Version: "1.2.3"},
			Locked:      true, Values: []byte(`{"publicIngressClass": "alb-public"}`),
		},
		{AddonStatus: api.AddonStatus{Name: "prometheus", Description: "Metrics", State: api.AddonReady, Version: "27.0.0"}},
	}
	for _, addon := range addons {
		status.Addons = append(status.Addons, addon.AddonStatus)
	}
	events := api.EventList{Events: []api.Event{{Reason: "Repaired", Object: "Deployment a/b", By: "kubectl", Message: "was deleted"}}}
	accepted := api.Accepted{Name: status.Name, Generation: status.Generation, Changed: true}
	remove := func(_ workflow.Context, request api.DeleteAddonRequest) (api.Accepted, error) {
		if request.Name != "grafana" {
			return api.Accepted{}, refuse("'" + request.Name + "' must stay")
		}
		return accepted, nil
	}
	return errors.Join(
		workflow.SetQueryHandler(ctx, api.QueryStatus, func() (api.Status, error) { return status, nil }),
		workflow.SetQueryHandler(ctx, api.QuerySpec, func() (api.Spec, error) { return stored, nil }),
		workflow.SetQueryHandler(ctx, api.QueryEvents, func() (api.EventList, error) { return events, nil }),
		workflow.SetQueryHandler(ctx, api.QueryAddons, func() (api.AddonList, error) { return api.AddonList{Addons: status.Addons}, nil }),
		workflow.SetQueryHandler(ctx, api.QueryAddon, func(query api.AddonQuery) (api.AddonDetail, error) {
			if i := slices.IndexFunc(addons, func(addon api.AddonDetail) bool { return addon.Name == query.Name }); i >= 0 {
				return addons[i], nil
			}
			return api.AddonDetail{}, nil
		}),
		workflow.SetUpdateHandler(ctx, api.UpdateInstallAddon, func(workflow.Context, api.AddonRequest) (api.Accepted, error) { return accepted, nil }),
		workflow.SetUpdateHandler(ctx, api.UpdateConfigureAddon, scriptedApply),
		workflow.SetUpdateHandler(ctx, api.UpdateDeleteAddon, remove),
		workflow.Await(ctx, func() bool { return false }),
	)
}
