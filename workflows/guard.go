package workflows

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// guard stands around every workflow. It reads the input whole, and ends a run that was reset with what afterReset returns.
//
// A Reset gives a run an old memory, and sends it old messages again. Such a run ends in its
// first new task, and Temporal carries out none of the other commands of a task that ends a run.
func guard[In, Out any](
	run func(workflow.Context, In) (Out, error), afterReset func(workflow.Context) error,
) func(workflow.Context, json.RawMessage) (Out, error) {
	return func(ctx workflow.Context, input json.RawMessage) (none Out, _ error) {
		in, err := decodeInput[In](ctx, input)
		if err != nil {
			return none, err
		}
		var out Out
		var ended, rewound bool
		workflow.Go(workflow.WithValue(ctx, rewoundKey{}, &rewound), func(ctx workflow.Context) { out, err = run(ctx, in); ended = true })
		present := firstNewTask(ctx, "reset")
		steady, _ := workflow.NewDisconnectedContext(ctx)
		await(steady, func() bool {
			rewound = wasReset(ctx) && present()
			return rewound || ended
		})
		if rewound {
			return none, afterReset(ctx)
		}
		return out, err
	}
}

// guardPlain is guard for a workflow without a result.
func guardPlain[In any](run func(workflow.Context, In) error, afterReset func(workflow.Context) error) func(workflow.Context, json.RawMessage) error {
	guarded := guard(func(ctx workflow.Context, in In) (struct{}, error) { return struct{}{}, run(ctx, in) }, afterReset)
	return func(ctx workflow.Context, input json.RawMessage) error {
		_, err := guarded(ctx, input)
		return err
	}
}

type rewoundKey struct{}

// isRewound tells a query that the run has ended for a Reset, and knows only an old state.
func isRewound(ctx workflow.Context) bool {
	rewound, guarded := ctx.Value(rewoundKey{}).(*bool)
	return guarded && *rewound
}

// wasReset is true from the start of a reset run's history, so it must not decide a command by itself.
func wasReset(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return info.WorkflowExecution.RunID != info.OriginalRunID
}

// firstNewTask returns a test that is false while a history that was written without it is replayed, and true from then on.
// GetVersion remembers its answer for an id, so each task asks under an id of its own.
func firstNewTask(ctx workflow.Context, change string) func() bool {
	reached := false
	return func() bool {
		if !reached {
			id := fmt.Sprintf("%s-%d", change, workflow.GetInfo(ctx).GetCurrentHistoryLength())
			reached = workflow.GetVersion(ctx, id, workflow.DefaultVersion, 1) == 1
		}
		return reached
	}
}

func refuseRequest(ctx workflow.Context) error {
	return failf(api.Refused, "this request was reset, and a request that is reset does nothing: start a new %s", workflow.GetInfo(ctx).WorkflowType.Name)
}

// typeReset is the failure of a workflow that Slipway has started and a person has reset.
const typeReset = "Reset"

func refuseWork(ctx workflow.Context) error {
	return failf(typeReset, "this %s was reset, and does nothing: Slipway starts a new one if the work is still to do", workflow.GetInfo(ctx).WorkflowType.Name)
}

func recallAfterReset(ctx workflow.Context) error {
	return workflow.NewContinueAsNewError(ctx, api.WorkflowReconcileCluster, ReconcileInput{Recall: true})
}

// decodeInput leaves what a person has typed to the workflow's own refusal.
func decodeInput[In any](ctx workflow.Context, input json.RawMessage) (in In, err error) {
	if len(input) == 0 {
		return in, nil
	}
	info := workflow.GetInfo(ctx)
	ours := info.ParentWorkflowExecution != nil || info.ContinuedExecutionRunID != "" || strings.HasPrefix(info.WorkflowExecution.ID, "sync/")
	switch err := cluster.DecodeWhole(input, &in); {
	case errors.Is(err, cluster.ErrNewer) && ours:
		leaveAlone(err)
	case err != nil && !errors.Is(err, cluster.ErrNewer):
		return in, failf(api.Refused, "%s is not started by hand: start %s with {\"spec\": {...}}", info.WorkflowType.Name, api.WorkflowApplyCluster)
	}
	return in, nil
}

// getWhole waits for a result that goes into the cluster's state.
func getWhole[T any](ctx workflow.Context, future workflow.Future, value *T) error {
	var result json.RawMessage
	if err := future.Get(ctx, &result); err != nil || len(result) == 0 {
		return err
	}
	err := cluster.DecodeWhole(result, value)
	if errors.Is(err, cluster.ErrNewer) {
		leaveAlone(err)
	}
	return err
}

// leaveAlone fails the task, and not the workflow. That writes nothing, and Temporal offers the task again until a newer worker takes it.
func leaveAlone(cause error) { panic(cause.Error()) }

// await is for a context that is never cancelled.
func await(steady workflow.Context, condition func() bool) { _ = workflow.Await(steady, condition) }
