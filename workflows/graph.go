package workflows

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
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

// graph runs steps as soon as those that they come after are done. A failed
// step holds up only what comes after it. A step can only come after one that
// exists already, so no cycle can be written.
type graph struct {
	workflows *Workflows
	pass      Pass
	// record goes to each step that is added, and infrastructure to each that starts.
	record         cluster.Record
	infrastructure cluster.Infrastructure
	steps          []*step
	unsent         lifecycle.Progress
}

type step struct {
	api.Step
	after []*step
	// record is the step's view of the cluster.
	record  cluster.Record
	run     func(workflow.Context) (changes []string, err error)
	ended   bool
	failure *api.Error
}

// task is a step with a value, which steps that come after it may read.
type task[Value any] struct {
	*step
	value Value
}

type activityFunc[Params, Value any] func(context.Context, activities.Input[Params]) (activities.Result[Value], error)

// add adds a step. params is called once the steps that it comes after are done.
func add[Params, Value any](g *graph, name string, activity activityFunc[Params, Value], params func() Params, after ...*step) *task[Value] {
	added := &task[Value]{step: &step{Step: api.Step{Name: name, State: api.StepPending}, after: after, record: g.record}}
	added.run = func(ctx workflow.Context) ([]string, error) {
		var result activities.Result[Value]
		input := activities.Input[Params]{Cluster: added.record, Params: params()}
		input.Infrastructure = g.infrastructure // params may have set it.
		err := workflow.ExecuteActivity(g.workflows.asStep(ctx, name), activity, input).Get(ctx, &result)
		if added.value = result.Value; err != nil {
			result.Warnings, result.Kept = activities.Remarks(err)
		}
		g.unsent.Warnings = append(g.unsent.Warnings, result.Warnings...)
		g.unsent.Kept = append(g.unsent.Kept, result.Kept...)
		return result.Changes, err
	}
	g.steps = append(g.steps, added.step)
	g.report(added.step)
	return added
}

func none() activities.None { return activities.None{} }

func given[T any](value T) func() T { return func() T { return value } }

// output is a task's value, as the parameter of a later step.
func (t *task[Value]) output() Value { return t.value }

// reads gives the task only these parts of the pass's record.
func (t *task[Value]) reads(g *graph, parts ...cluster.Part) *task[Value] {
	t.record = g.pass.Cluster.Only(parts...)
	return t
}

// reveal has the task's value passed to ReconcileCluster as soon as it is known.
func (t *task[Value]) reveal(g *graph, into func(*lifecycle.Facts, Value)) {
	run := t.run
	t.run = func(ctx workflow.Context) ([]string, error) {
		changes, err := run(ctx)
		if err == nil {
			into(&g.unsent.Facts, t.value)
		}
		return changes, err
	}
}

// checkParent refuses a workflow that is not a child of its cluster's: a cluster has one writer.
func checkParent(ctx workflow.Context, pass Pass) error {
	info := workflow.GetInfo(ctx)
	if parent := info.ParentWorkflowExecution; parent != nil && parent.ID == api.ClusterWorkflowID(pass.Cluster.Spec.Name) {
		return nil
	}
	return failf(api.Refused, "%s is started only by %s: start %s with {\"spec\": {...}}, or %s",
		info.WorkflowType.Name, api.WorkflowReconcileCluster, api.WorkflowApplyCluster, api.WorkflowDeleteCluster)
}

func (w *Workflows) newGraph(ctx workflow.Context, pass Pass) (*graph, error) {
	return &graph{workflows: w, pass: pass, record: pass.Cluster, infrastructure: pass.Infrastructure}, checkParent(ctx, pass)
}

// run returns once no step can make progress, and the parent has been told of all.
func (g *graph) run(ctx workflow.Context) error {
	for _, s := range g.steps {
		workflow.Go(ctx, func(ctx workflow.Context) { g.runStep(ctx, s) })
	}
	// Steps wind down after a cancellation, and that is reported too.
	steady, _ := workflow.NewDisconnectedContext(ctx)
	parent := workflow.GetInfo(ctx).ParentWorkflowExecution
	for len(g.unsent.Steps) > 0 || !allEnded(g.steps) {
		if len(g.unsent.Steps) > 0 {
			// One signal at a time keeps them in order, and gathers what happens meanwhile into the next.
			news := g.unsent
			news.Pass, g.unsent = g.pass.Number, lifecycle.Progress{}
			if err := workflow.SignalExternalWorkflow(steady, parent.ID, "", signalProgress, news).Get(steady, nil); err != nil {
				return fmt.Errorf("reporting to %s: %w", parent.ID, err)
			}
		}
		if err := workflow.Await(steady, func() bool { return len(g.unsent.Steps) > 0 || allEnded(g.steps) }); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var failures []*api.Error
	for _, s := range g.steps {
		if s.failure != nil {
			failures = append(failures, api.Errorf(s.failure.Type, "%s: %s", s.Name, s.failure.Message))
		}
	}
	if failure := lifecycle.Combine(failures...); failure != nil {
		return activities.Failure(failure)
	}
	return nil
}

func allEnded(steps []*step) bool {
	return !slices.ContainsFunc(steps, func(s *step) bool { return !s.ended })
}

func (g *graph) runStep(ctx workflow.Context, s *step) {
	defer func() { s.ended = true }()
	if workflow.Await(ctx, func() bool { return allEnded(s.after) }) != nil || ctx.Err() != nil ||
		slices.ContainsFunc(s.after, func(before *step) bool { return before.State != api.StepDone }) {
		return
	}
	s.State, s.StartedAt = api.StepRunning, workflow.Now(ctx)
	g.report(s)
	changes, err := s.run(ctx)
	switch {
	case err == nil:
		s.State, s.Message, s.FinishedAt = api.StepDone, summarize(changes), workflow.Now(ctx)
	case ctx.Err() != nil || temporal.IsCanceledError(err):
		s.Step = api.Step{Name: s.Name, State: api.StepPending, Message: "interrupted"}
	default:
		s.failure = activities.Cause(err)
		s.State, s.Message, s.FinishedAt = lifecycle.FailedStepState(s.failure), s.failure.Message, workflow.Now(ctx)
	}
	g.report(s)
}

func (g *graph) report(s *step) { g.unsent.Steps = lifecycle.WithStep(g.unsent.Steps, s.Step) }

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
