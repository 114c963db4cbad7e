package workflows

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/lifecycle"
)

// Pass is what every child of ReconcileCluster is told.
type Pass struct {
	// Number counts the cluster's passes.
	Number     int64 `json:"number"`
	Generation int64 `json:"generation"`
	// Cluster has only the parts that the child reads.
	Cluster cluster.Record `json:"cluster"`
	// Infrastructure is what is known so far.
	Infrastructure cluster.Infrastructure `json:"infrastructure,omitzero"`
}

// signalProgress carries a [lifecycle.Progress] from a child to ReconcileCluster.
const signalProgress = "progress"

// checkParent refuses a workflow that is not a child of its cluster's: a cluster has one writer.
func checkParent(ctx workflow.Context, pass Pass) error {
	info := workflow.GetInfo(ctx)
	if parent := info.ParentWorkflowExecution; parent != nil && parent.ID == api.ClusterWorkflowID(pass.Cluster.Spec.Name) {
		return nil
	}
	return failf(api.Refused, "%s is started only by %s: start %s with {\"spec\": {...}}, or %s",
		info.WorkflowType.Name, api.WorkflowReconcileCluster, api.WorkflowApplyCluster, api.WorkflowDeleteCluster)
}

// runner runs blueprints in one of a cluster's children, and reports their progress to the cluster's workflow.
type runner struct {
	workflows *Workflows
	pass      Pass
	hooks     map[blueprint.ActionName]func(value json.RawMessage) error
	unsent    lifecycle.Progress
}

func (w *Workflows) newRunner(pass Pass) *runner {
	return &runner{workflows: w, pass: pass, hooks: map[blueprint.ActionName]func(json.RawMessage) error{}}
}

// when has take called with the value of each step of an action, as soon as that is done.
func when[Params, Value any](r *runner, action blueprint.Action[Params, Value], take func(Value)) {
	r.hooks[blueprint.ActionName(action)] = func(given json.RawMessage) error {
		value, err := action.Value(given)
		take(value)
		return err
	}
}

// run starts each step as soon as it may. It returns once no step can make progress, and the parent has been told of all.
func (r *runner) run(ctx workflow.Context, b *blueprint.Blueprint) error {
	if err := checkParent(ctx, r.pass); err != nil {
		return err
	}
	failures := make([]*api.Error, len(b.Steps))
	for i, step := range b.Steps {
		r.report(api.Step{Name: step.Title, State: api.StepPending})
		workflow.Go(ctx, func(ctx workflow.Context) { b.Steps[i].State, failures[i] = r.runStep(ctx, b, i) })
	}
	ended := func() bool {
		return !slices.ContainsFunc(b.Steps, func(step blueprint.Step) bool { return !step.State.Ended() })
	}
	// Steps wind down after a cancellation, and that is reported too.
	steady, _ := workflow.NewDisconnectedContext(ctx)
	parent := workflow.GetInfo(ctx).ParentWorkflowExecution
	for len(r.unsent.Steps) > 0 || !ended() {
		if len(r.unsent.Steps) > 0 {
			// Sending one signal at a time keeps them in order. What happens meanwhile goes into the next.
			news := r.unsent
			news.Pass, r.unsent = r.pass.Number, lifecycle.Progress{}
			if err := workflow.SignalExternalWorkflow(steady, parent.ID, "", signalProgress, news).Get(steady, nil); err != nil {
				return fmt.Errorf("reporting to %s: %w", parent.ID, err)
			}
		}
		await(steady, func() bool { return len(r.unsent.Steps) > 0 || ended() })
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if failure := lifecycle.Combine(failures...); failure != nil {
		return activities.Failure(failure)
	}
	return nil
}

func (r *runner) runStep(ctx workflow.Context, b *blueprint.Blueprint, index int) (blueprint.State, *api.Error) {
	if workflow.Await(ctx, func() bool { return b.Gate(index).Decided }) != nil || ctx.Err() != nil || !b.Gate(index).Open() {
		return blueprint.Undone, nil
	}
	step := b.Steps[index]
	shown := api.Step{Name: step.Title, State: api.StepRunning, StartedAt: workflow.Now(ctx)}
	r.report(shown)
	defer func() { r.report(shown) }()
	changes, err := r.execute(ctx, b, step)
	switch {
	case err == nil:
		shown.State, shown.Message, shown.FinishedAt = api.StepDone, summarize(changes), workflow.Now(ctx)
		return blueprint.Done, nil
	case ctx.Err() != nil || temporal.IsCanceledError(err):
		shown = api.Step{Name: step.Title, State: api.StepPending, Message: "interrupted"}
		return blueprint.Undone, nil
	}
	failure := activities.Cause(err)
	shown.State, shown.Message, shown.FinishedAt = lifecycle.FailedStepState(failure), failure.Message, workflow.Now(ctx)
	return blueprint.Undone, api.Errorf(failure.Type, "%s: %s", step.Title, failure.Message)
}

func (r *runner) execute(ctx workflow.Context, b *blueprint.Blueprint, step blueprint.Step) (changes []string, err error) {
	var result activities.Result[json.RawMessage]
	input := activities.Input[any]{Cluster: step.Cluster, Infrastructure: b.Found, Params: b.Params(step)}
	var pool string
	if step.Action.NeedsAPIServer() {
		pool = step.Cluster.Spec.WorkerPool
	}
	if err = r.workflows.startIn(r.workflows.asStep(ctx, step.Title), pool, string(step.Action), input).Get(ctx, &result); err != nil {
		result.Warnings, result.Kept = activities.Remarks(err)
		r.unsent.Setbacks = append(r.unsent.Setbacks, activities.Setbacks(err)...)
	} else if err = b.Note(step, result.Value); err == nil && r.hooks[step.Action] != nil {
		err = r.hooks[step.Action](result.Value)
	}
	r.unsent.Warnings, r.unsent.Kept = append(r.unsent.Warnings, result.Warnings...), append(r.unsent.Kept, result.Kept...)
	return result.Changes, err
}

func (r *runner) noteImage(image api.ImageStatus) {
	if image.Nodes != "" {
		r.unsent.Facts.Images = append(r.unsent.Facts.Images, image)
	}
}

func (r *runner) report(step api.Step) { r.unsent.Steps = lifecycle.WithStep(r.unsent.Steps, step) }

// summarize keeps a step's message to a line. Its activity's result lists everything.
func summarize(changes []string) string {
	const shown = 2
	switch {
	case len(changes) == 0:
		return "no change"
	case len(changes) <= shown+1:
		return strings.Join(changes, ", ")
	default:
		return fmt.Sprintf("%s, and %d more changes", strings.Join(changes[:shown], ", "), len(changes)-shown)
	}
}
