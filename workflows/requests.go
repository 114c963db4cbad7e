package workflows

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/lifecycle"
)

// turnPatience is how long a request waits for its turn behind others.
const turnPatience = 15 * time.Minute

// ApplyCluster takes an [api.ApplyRequest], and completes when that spec is Ready. Cancelling it stops only the waiting.
// The input stays raw, so that a misspelt key is reported instead of dropped.
func (w *Workflows) ApplyCluster(ctx workflow.Context, input json.RawMessage) (*api.Status, error) {
	r, err := w.newRequest(ctx)
	if err != nil {
		return nil, err
	}
	result, err := r.run(ctx, "Submit the spec", activities.NameSubmitApply, input)
	return result.Status, err
}

// RollbackCluster takes an [api.RollbackRequest], and goes on as ApplyCluster does with the earlier spec.
func (w *Workflows) RollbackCluster(ctx workflow.Context, input json.RawMessage) (api.RollbackResult, error) {
	r, err := w.newRequest(ctx)
	if err != nil {
		return api.RollbackResult{}, err
	}
	var prepared activities.Rollback
	finding := w.asCheck(ctx, "Find the earlier spec")
	err = start(finding, activities.NamePrepareRollback, input).Get(ctx, &prepared)
	if err == nil && prepared.Pool != "" {
		err = w.startIn(finding, prepared.Pool, string(activities.NamePrepareRollback), input).Get(ctx, &prepared)
	}
	if err == nil && prepared.Request.AddonsOf == 0 {
		err = failf(api.Unavailable, "the earlier spec is in the cluster, and no worker of the pool %s is running", prepared.Pool)
	}
	if err != nil || prepared.DryRun {
		return prepared.RollbackResult, fail(err)
	}
	if input, err = json.Marshal(prepared.Request); err != nil {
		return api.RollbackResult{}, err
	}
	result, err := r.run(ctx, "Submit the spec", activities.NameSubmitApply, input)
	prepared.Status = result.Status
	return prepared.RollbackResult, err
}

// PlanCluster takes an [api.ApplyRequest], and returns what applying it would do. It writes nothing.
func (w *Workflows) PlanCluster(ctx workflow.Context, input json.RawMessage) (api.Plan, error) {
	var plan api.Plan
	err := w.startIn(w.asCheck(ctx, "Compare the spec with the cluster"), poolOf(input), string(activities.NamePlan), input).Get(ctx, &plan)
	return plan, fail(err)
}

// DiagnoseCluster takes an [api.ApplyRequest], and returns what would stop it. It writes nothing.
func (w *Workflows) DiagnoseCluster(ctx workflow.Context, input json.RawMessage) (api.Diagnosis, error) {
	var diagnosis api.Diagnosis
	err := w.startIn(w.as(ctx, "Check the spec against the account", 10*time.Minute, 4), poolOf(input), string(activities.NameDiagnose), input).Get(ctx, &diagnosis)
	return diagnosis, fail(err)
}

// DeleteCluster takes an [api.DeleteRequest], and completes when the cluster is gone and its name is free.
// A cancellation cannot call a deletion off, so it still waits for the report.
func (w *Workflows) DeleteCluster(ctx workflow.Context, input json.RawMessage) (*api.DeleteResult, error) {
	r, err := w.newRequest(ctx)
	if err != nil {
		return nil, err
	}
	if workflow.GetVersion(ctx, "bound-delete", workflow.DefaultVersion, 1) == 1 {
		// Without the id, a late second attempt could delete a newer cluster of that name.
		if err := start(w.asCheck(ctx, "Find the cluster"), activities.NameBindDelete, input).Get(ctx, &input); err != nil {
			return nil, fail(err)
		}
		ctx = r.outlastCancel()
	}
	result, err := r.run(ctx, "Submit the request", activities.NameSubmitDelete, input)
	if err != nil || result.Deleted.DryRun {
		return result.Deleted, err
	}
	err = start(w.asMessage(ctx, "Wait for the cluster's workflow to end"), activities.NameAwaitEnd, result.From).Get(ctx, nil)
	return result.Deleted, fail(err)
}

// request is one run of ApplyCluster, RollbackCluster or DeleteCluster.
type request struct {
	workflows *Workflows
	root      workflow.Context
	accepted  api.Accepted
	page      requestPage
	outcomes  workflow.ReceiveChannel
	outcome   *lifecycle.Outcome
}

func (w *Workflows) newRequest(ctx workflow.Context) (*request, error) {
	r := &request{workflows: w, root: ctx, outcomes: workflow.GetSignalChannel(ctx, activities.SignalOutcome)}
	r.page.namespace = workflow.GetInfo(ctx).Namespace
	return r, workflow.SetQueryHandlerWithOptions(ctx, api.QueryAccepted, func() (api.Accepted, error) { return r.accepted, nil },
		workflow.QueryHandlerOptions{Description: "The generation at which the cluster took this request, or 0 until it has"})
}

func (r *request) show() { workflow.SetCurrentDetails(r.root, r.page.String()) }

func (r *request) outlastCancel() workflow.Context {
	steady, _ := workflow.NewDisconnectedContext(r.root)
	workflow.Go(steady, func(ctx workflow.Context) {
		r.root.Done().Receive(ctx, nil)
		r.page.cancelled = true
		r.show()
	})
	return steady
}

// answered reports whether the cluster has sent the outcome.
func (r *request) answered() bool {
	return r.outcome != nil || r.outcomes.ReceiveAsync(&r.outcome) && r.outcome != nil
}

func (r *request) run(ctx workflow.Context, summary string, submit activities.Name[json.RawMessage, api.Accepted], input json.RawMessage) (lifecycle.Outcome, error) {
	defer func() { r.page.ended = true; r.show() }()
	err := r.submit(ctx, summary, submit, input)
	if preview := r.accepted.DryRun; preview != nil {
		r.accepted = api.Accepted{}
		return lifecycle.Outcome{Deleted: preview}, nil
	}
	if err == nil && r.accepted.Name != "" {
		r.follow(ctx)
		err = r.awaitOutcome(ctx)
	}
	// An outcome counts even after an error: a second attempt to submit may have found the cluster gone already.
	switch {
	case !r.answered():
		return lifecycle.Outcome{}, fail(err)
	case r.outcome.Failure != nil:
		return *r.outcome, activities.Failure(r.outcome.Failure)
	default:
		return *r.outcome, nil
	}
}

// submit tries again for as long as the cluster is busy with other requests.
func (r *request) submit(ctx workflow.Context, summary string, submit activities.Name[json.RawMessage, api.Accepted], input json.RawMessage) error {
	options := workflow.GetActivityOptions(r.workflows.asCheck(ctx, summary))
	// A crowd that came at once must not come back at once.
	spread := 0.5 + float64(crc32.ChecksumIEEE([]byte(workflow.GetInfo(ctx).OriginalRunID))%100)/100
	for try, began := 1, workflow.Now(ctx); ; try++ {
		submitted := r.workflows.startIn(workflow.WithActivityOptions(ctx, options), poolOf(input), string(submit), input)
		if r.supersededBefore(ctx, submitted) {
			return nil
		}
		err := submitted.Get(ctx, &r.accepted)
		switch {
		case !isOfType(err, api.Busy):
			return err
		case workflow.Now(ctx).Sub(began) > turnPatience:
			return failf(api.Unavailable, "the cluster was too busy with other requests to take this one within %s, and it changes nothing", turnPatience)
		}
		options.ActivityID = fmt.Sprint(activities.RetryPrefix, try)
		if err := workflow.Sleep(ctx, time.Duration(spread*float64(min(time.Second<<min(try, 6), time.Minute)))); err != nil {
			return err
		}
	}
}

// supersededBefore reports whether a lost reply has left the submission open, although a newer request has taken over.
// Another attempt could then undo that one.
func (r *request) supersededBefore(ctx workflow.Context, submitted workflow.Future) bool {
	superseded := func() bool {
		return !submitted.IsReady() && r.answered() && r.outcome.Failure != nil && r.outcome.Failure.Type == api.Superseded
	}
	return workflow.Await(ctx, func() bool { return submitted.IsReady() || superseded() }) == nil && superseded() &&
		workflow.GetVersion(ctx, "superseded-submission", workflow.DefaultVersion, 1) == 1
}

// follow keeps the page up to date with the cluster's headlines.
func (r *request) follow(ctx workflow.Context) {
	r.page.cluster, r.page.generation, r.page.headline.Paused = r.accepted.Name, r.accepted.Generation, r.accepted.Paused
	r.show()
	headlines := workflow.GetSignalChannel(ctx, activities.SignalHeadline)
	workflow.Go(ctx, func(ctx workflow.Context) {
		for {
			var headline lifecycle.Headline
			headlines.Receive(ctx, &headline)
			r.page.headline = headline
			r.show()
		}
	})
}

// awaitOutcome looks in on the cluster now and then, since a terminated workflow sends no word.
func (r *request) awaitOutcome(ctx workflow.Context) error {
	for patience := 30 * time.Second; ; patience = min(2*patience, time.Hour) {
		arrived, err := workflow.AwaitWithOptions(ctx,
			workflow.AwaitOptions{Timeout: patience, TimerOptions: workflow.TimerOptions{Summary: "Wait for the cluster"}}, r.answered)
		if arrived || err != nil {
			return err
		}
		looking := r.workflows.asMessage(ctx, "Check that the cluster is still there")
		if err := start(looking, activities.NameCheckCluster, r.accepted).Get(ctx, nil); err != nil {
			return err
		}
	}
}
