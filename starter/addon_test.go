package starter_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/starter"
)

const (
	refusal      = "'karpenter' is an essential addon of this managed cluster and cannot be deleted"
	signalStatus = "set-status"
)

func scriptedPlan(_ workflow.Context, request api.ApplyRequest) (api.Plan, error) {
	return api.Plan{Name: request.Spec.Name, NeedsAllowDelete: request.Purge}, nil
}

// scriptAddons gives a scripted cluster one addon, and lets a test replace its status.
func scriptAddons(ctx workflow.Context, status *api.Status) error {
	workflow.Go(ctx, func(ctx workflow.Context) {
		for {
			workflow.GetSignalChannel(ctx, signalStatus).Receive(ctx, status)
		}
	})
	keda := api.AddonDetail{AddonStatus: api.AddonStatus{Name: "keda", State: api.AddonNotInstalled}}
	set := func(ctx workflow.Context, request api.AddonRequest) (api.Accepted, error) {
		// A slow admission outlasts the time that a worker has to answer.
		if request.Adopt {
			if err := workflow.Sleep(ctx, 3*time.Second); err != nil {
				return api.Accepted{}, err
			}
		}
		keda.Values, keda.Message = request.Values, workflow.GetCurrentUpdateInfo(ctx).Name
		status.Generation++
		return api.Accepted{Name: status.Name, Generation: status.Generation, Changed: true}, nil
	}
	return errors.Join(
		workflow.SetQueryHandler(ctx, api.QueryAddons, func() (api.AddonList, error) {
			return api.AddonList{Addons: []api.AddonStatus{keda.AddonStatus}}, nil
		}),
		workflow.SetQueryHandler(ctx, api.QueryAddon, func(query api.AddonQuery) (api.AddonDetail, error) {
			return map[string]api.AddonDetail{keda.Name: keda}[query.Name], nil
		}),
		workflow.SetUpdateHandler(ctx, api.UpdateInstallAddon, set),
		workflow.SetUpdateHandler(ctx, api.UpdateConfigureAddon, set),
		workflow.SetUpdateHandler(ctx, api.UpdateDeleteAddon, func(workflow.Context, api.DeleteAddonRequest) (api.Accepted, error) {
			return api.Accepted{}, temporal.NewNonRetryableApplicationError(refusal, string(api.Refused), nil)
		}),
	)
}

func testAddons(t *testing.T, connection client.Client) {
	ctx, slipway := t.Context(), starter.New(connection)
	request := api.AddonRequest{Addon: api.Addon{Name: "keda", Values: []byte(`{"gone":null}`)}}
	accepted, err := slipway.InstallAddon(ctx, "two", request)
	require.NoError(t, err)
	assert.Equal(t, api.Accepted{Name: "two", Generation: 2, Changed: true}, accepted)
	detail, err := slipway.Addon(ctx, "two", "keda")
	require.NoError(t, err)
	assert.Equal(t, api.UpdateInstallAddon, detail.Message)
	assert.JSONEq(t, `{"gone": null}`, string(detail.Values))

	_, err = slipway.Addon(ctx, "two", "kead")
	assert.Equal(t, api.Errorf(api.NotFound, `two has no addon "kead"; did you mean "keda"?`), err)
	_, err = slipway.DeleteAddon(ctx, "two", api.DeleteAddonRequest{Name: "karpenter"})
	assert.Equal(t, &api.Error{Type: api.Refused, Message: refusal}, err)
	for _, cluster := range []string{"absent", "empty", "closed"} {
		_, err = slipway.InstallAddon(ctx, cluster, request)
		assert.Equal(t, api.NotFound, api.TypeOf(err), cluster)
	}

	slipway.WorkerTimeout, request.Adopt = 2*time.Second, true
	_, err = slipway.ConfigureAddon(ctx, "two", request)
	require.NoError(t, err)
	addons, err := slipway.Addons(ctx, "two")
	require.NoError(t, err)
	assert.Equal(t, api.UpdateConfigureAddon, addons[0].Message)
}

func testAwait(t *testing.T, connection client.Client) {
	accepted, slipway := api.Accepted{Name: "two", ID: "a", Generation: 5}, starter.New(connection)
	status := func(phase api.Phase, progressing api.ConditionStatus, reason string) api.Status {
		return api.Status{Name: "two", ID: "a", Generation: 5, Phase: phase, Conditions: []api.Condition{
			{Type: api.ConditionReady, Reason: string(api.NotReady), Message: "keda did not start"},
			{Type: api.ConditionProgressing, Status: progressing, Reason: reason},
		}}
	}
	ready := status(api.PhaseReady, api.ConditionFalse, "Idle")
	newer, reborn := ready, ready
	newer.Generation, reborn.ID = 6, "b"
	for name, test := range map[string]struct {
		status api.Status
		want   error
	}{
		"ready":    {ready, nil},
		"failed":   {status(api.PhaseDegraded, api.ConditionFalse, "Idle"), api.Errorf(api.NotReady, "keda did not start")},
		"checking": {status(api.PhaseReady, api.ConditionTrue, "Working"), context.DeadlineExceeded},
		"retrying": {status(api.PhaseDegraded, api.ConditionTrue, "Waiting"), context.DeadlineExceeded},
		"paused":   {status(api.PhaseDegraded, api.ConditionFalse, "Paused"), context.DeadlineExceeded},
		"newer":    {newer, api.Errorf(api.Superseded, "a newer spec (generation 6) took over")},
		"deleting": {status(api.PhaseDeleting, api.ConditionTrue, "Working"), api.Errorf(api.Superseded, "a request to delete two took over")},
		"ending":   {status(api.PhaseDestroyed, api.ConditionFalse, "Idle"), api.Errorf(api.Superseded, "two has been deleted meanwhile")},
		"reborn":   {reborn, api.Errorf(api.Superseded, "two has been deleted meanwhile")},
		"gone":     {api.Status{}, api.Errorf(api.Superseded, "two has been deleted meanwhile")},
	} {
		require.NoError(t, connection.SignalWorkflow(t.Context(), api.ClusterWorkflowID("two"), "", signalStatus, test.status))
		patience := time.Minute
		if errors.Is(test.want, context.DeadlineExceeded) {
			patience = 300 * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		_, err := slipway.Await(ctx, accepted)
		cancel()
		assert.Equal(t, test.want, err, name)
	}
}
