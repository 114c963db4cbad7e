package starter_test

import (
	"errors"
	"strings"
	"sync"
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

const troubledWorkflow = "Troubled"

// troubledCluster turns away its first queries and Updates, and panics when it is told to reconcile.
func troubledCluster(ctx workflow.Context, stored api.Spec, refusals int) error {
	workflow.Go(ctx, func(ctx workflow.Context) {
		workflow.GetSignalChannel(ctx, api.SignalReconcile).Receive(ctx, nil)
		panic("the state has a field that this worker does not know")
	})
	refuse := func(left *int, kind, message string) error {
		if *left--; *left >= 0 {
			return temporal.NewNonRetryableApplicationError(message, kind, nil)
		}
		return nil
	}
	queries, updates, generation := refusals, refusals, int64(1)
	install := func(ctx workflow.Context, _ api.AddonRequest) (api.Accepted, error) {
		generation++
		accepted := api.Accepted{Generation: generation}
		return accepted, workflow.Sleep(ctx, 3*time.Second)
	}
	return errors.Join(
		workflow.SetQueryHandler(ctx, api.QueryStatus, func() (api.Status, error) {
			return api.Status{Name: stored.Name, Generation: 1}, refuse(&queries, string(api.Unavailable), "it is taking its state back")
		}),
		workflow.SetQueryHandler(ctx, api.QuerySpec, func() (api.Spec, error) { return stored, nil }),
		workflow.SetQueryHandler(ctx, api.QueryAddons, func() (api.AddonList, error) { return api.AddonList{Addons: []api.AddonStatus{{Name: "keda"}}}, nil }),
		workflow.SetQueryHandler(ctx, api.QueryAddon, func(api.AddonQuery) (api.AddonDetail, error) {
			return api.AddonDetail{}, temporal.NewNonRetryableApplicationError("no such addon", string(api.NotFound), nil)
		}),
		workflow.SetUpdateHandlerWithOptions(ctx, api.UpdateInstallAddon, install, workflow.UpdateHandlerOptions{
			Validator: func(workflow.Context, api.AddonRequest) error { return refuse(&updates, api.Busy, "not now") },
		}),
		workflow.Await(ctx, func() bool { return false }),
	)
}

func testTrouble(t *testing.T, connection client.Client) {
	ctx, slipway := t.Context(), starter.New(connection)
	start := func(t *testing.T, stored api.Spec, phase api.Phase, refusals int) {
		_, err := connection.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
			ID: api.ClusterWorkflowID(stored.Name), TaskQueue: api.TaskQueue,
			TypedSearchAttributes: temporal.NewSearchAttributes(
				temporal.NewSearchAttributeKeyKeyword(api.AttributePhase).ValueSet(string(phase)),
				temporal.NewSearchAttributeKeyKeyword(api.AttributeMode).ValueSet(string(stored.Mode))),
		}, troubledWorkflow, stored, refusals)
		require.NoError(t, err)
	}
	impatient := starter.New(connection)
	impatient.WorkerTimeout = 2 * time.Second

	t.Run("what is turned away for now is sent again", func(t *testing.T) {
		start(t, api.Spec{Name: "busy", Mode: api.ModeManaged}, api.PhaseReady, 3)
		// Temporal allows ten Updates in flight.
		var senders sync.WaitGroup
		taken := make([]int64, 12)
		for i := range taken {
			senders.Go(func() {
				accepted, err := impatient.InstallAddon(ctx, "busy", api.AddonRequest{})
				assert.NoError(t, err)
				taken[i] = accepted.Generation
			})
		}
		senders.Wait()
		assert.ElementsMatch(t, []int64{2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13}, taken)
		_, err := slipway.Addon(ctx, "busy", "kead")
		assert.Equal(t, api.Errorf(api.NotFound, `busy has no addon "kead"; did you mean "keda"?`), err)

		start(t, api.Spec{Name: "never", Mode: api.ModeManaged}, api.PhaseReady, 1e6)
		_, err = impatient.Status(ctx, "never")
		assert.Equal(t, api.Errorf(api.Unavailable, "it is taking its state back"), err)
	})

	t.Run("a failing task is explained", func(t *testing.T) {
		start(t, api.Spec{Name: "stalled", Mode: api.ModeManaged}, api.PhaseReady, 0)
		require.NoError(t, slipway.Reconcile(ctx, "stalled"))
		// Temporal answers in one way at first, and in another after some tries.
		for range 3 {
			_, err := impatient.Status(ctx, "stalled")
			assert.Equal(t, api.Unavailable, api.TypeOf(err))
			assert.ErrorContains(t, err, "a field that this worker does not know")
		}
	})

	t.Run("a terminated workflow says how to go on", func(t *testing.T) {
		for _, test := range []struct {
			stored api.Spec
			phase  api.Phase
			want   []string
		}{
			{api.Spec{Name: "short", Mode: api.ModeManaged}, api.PhaseReady, []string{
				"slipway apply -f FILE --recover", `{"recover": true, "spec": {"name":"short","mode":"managed"}}`, "slipway destroy short --recover", "slipway forget short --recover"}},
			{api.Spec{Name: "long", Mode: api.ModeImported, KubeContext: strings.Repeat("x", 3000)}, api.PhaseReady, []string{
				"temporal workflow query --workflow-id cluster/long --name spec", "slipway detach long --recover"}},
			{api.Spec{Name: "going", Mode: api.ModeManaged}, api.PhaseDeleting, []string{"while going was being deleted", "slipway destroy going --recover"}},
		} {
			name := test.stored.Name
			start(t, test.stored, test.phase, 0)
			_, err := slipway.Status(ctx, name)
			require.NoError(t, err)
			require.NoError(t, connection.TerminateWorkflow(ctx, api.ClusterWorkflowID(name), "", "test"))
			_, viaAwait := slipway.Await(ctx, api.Accepted{Name: name})
			_, viaAddon := slipway.Addon(ctx, name, "keda")
			_, viaUpdate := slipway.InstallAddon(ctx, name, api.AddonRequest{})
			for _, err := range []error{viaAwait, viaAddon, viaUpdate, slipway.Pause(ctx, name)} {
				assert.Equal(t, api.NotFound, api.TypeOf(err))
				for _, want := range test.want {
					assert.ErrorContains(t, err, want)
				}
			}
		}
		start(t, api.Spec{Name: "done", Mode: api.ModeManaged}, api.PhaseDestroyed, 0)
		require.NoError(t, connection.TerminateWorkflow(ctx, api.ClusterWorkflowID("done"), "", "test"))
		_, err := slipway.Status(ctx, "done")
		assert.ErrorContains(t, err, "there is no cluster")
	})
}
