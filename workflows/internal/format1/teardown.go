package format1

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

func (r *Run) tearDown(ctx workflow.Context) *api.Error {
	if r.Deletion.Action == api.ActionDestroy {
		return r.destroy(ctx)
	}
	switch failure := r.stopWatcher(ctx); {
	case ctx.Err() == nil && r.Deletion.Action == api.ActionForget:
		return nil
	case ctx.Err() != nil || failure != nil:
		return failure
	default:
		return r.result(ctx, r.startChild(ctx, "detach/"+r.Run.Name, api.WorkflowDetachCluster), nil)
	}
}

func (r *Run) destroy(ctx workflow.Context) *api.Error {
	found, failure := r.survey(ctx)
	if failure != nil {
		return failure
	}
	silence := func() {
		if !found.Live || r.stopWatcher(ctx) != nil {
			r.dropWatcher()
		}
	}
	if found.Live && !r.Teardown.Drained {
		if silence(); found.Occupied && ctx.Err() == nil {
			r.startWatcher("the drain")
		}
		if failure := r.result(ctx, r.startChild(ctx, "drain/"+r.Run.Name, api.WorkflowDrainCluster), nil); failure != nil || ctx.Err() != nil {
			return failure
		}
	}
	r.Teardown.Drained = true
	if silence(); found.Occupied {
		if _, failure := r.survey(ctx); failure != nil {
			return failure
		}
	}
	var kept []api.Resource
	if failure = r.result(ctx, r.startChild(ctx, "destroy/"+r.Run.Name, api.WorkflowDestroyCluster), &kept); failure == nil && ctx.Err() == nil {
		r.NoteKept(kept)
	}
	return failure
}

func (r *Run) survey(ctx workflow.Context) (cluster.Survey, *api.Error) {
	var result activities.Result[cluster.Survey]
	failure := r.result(ctx, activity(ctx, "SurveyCluster", true), &result)
	switch {
	case failure != nil:
	case ctx.Err() != nil:
		failure = activities.Cause(ctx.Err())
	default:
		r.NoteSurvey(result.Value)
		r.NoteWarnings(result.Warnings)
	}
	return result.Value, failure
}

// DestroyedKinds are those that a DestroyCluster of format 1 deletes. Its input does not name them.
func DestroyedKinds() []cluster.Kind {
	return []cluster.Kind{
		"node group", "launch template", "EKS cluster", "NAT gateway", "Elastic IP", "internet gateway", "subnet", "route table", "VPC",
		"instance profile", "IAM role", "log group", "EventBridge rule", "SQS queue",
	}
}
