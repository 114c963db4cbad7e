package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/admission"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/incluster"
	"github.com/slipway-eks/slipway/internal/rollout"
	"github.com/slipway-eks/slipway/internal/spec"
)

// stamp says who has sent a request, and why.
//
// Temporal notes who has started a workflow, but gives an Update the principal of the worker that accepts it.
// So only a request that has come through one of Slipway's own workflows has an author who is more than claimed.
func (a *Activities) stamp(ctx context.Context, in Admission) (api.Generation, error) {
	var said struct {
		api.Attribution
		Rollout string `json:"rollout"`
	}
	_ = json.Unmarshal(in.Request, &said) // A request may be YAML, or have a number for a text. It then claims less.
	stamp := api.Generation{Time: time.Now().UTC().Truncate(time.Second), By: api.Author{Name: said.By}, Reason: said.Reason, Rollout: said.Rollout}
	switch {
	case said.Rollout != "":
		hold, err := temporalFleet{a}.Holds(ctx, said.Rollout, rollout.Claim{Cluster: in.Name})
		if err == nil && !hold.Held {
			err = api.Errorf(api.Refused, "the rollout %s is not at work on %s", said.Rollout, in.Name)
		}
		stamp.By = hold.By
		return stamp, err
	case in.Waiter == nil:
		return stamp, nil
	}
	started, err := a.firstEvent(ctx, *in.Waiter)
	if isNotFound(err) || is[*serviceerror.InvalidArgument](err) {
		return stamp, nil
	}
	if hasSent(started.GetWorkflowExecutionStartedEventAttributes(), in) {
		stamp.By = authorOf(started, said.By)
	}
	return stamp, err
}

// hasSent keeps the sender of an Update from naming someone else's workflow as its own.
func hasSent(started *history.WorkflowExecutionStartedEventAttributes, in Admission) bool {
	var input json.RawMessage
	if converter.GetDefaultDataConverter().FromPayloads(started.GetInput(), &input) != nil {
		return false
	}
	if started.GetWorkflowType().GetName() == api.WorkflowRollbackCluster {
		asked, err := spec.DecodeRollback(input)
		sent, otherErr := spec.DecodeApply(in.Request)
		return err == nil && otherErr == nil && asked.Name == in.Name && !asked.DryRun && asked.By == sent.By &&
			sent.AddonsOf == cmp.Or(asked.To, in.Stored.Desired.Generation-1) && strings.HasPrefix(in.UpdateID, started.GetOriginalExecutionRunId())
	}
	return started.GetWorkflowType().GetName() == api.WorkflowApplyCluster && cluster.SameJSON(input, in.Request) &&
		strings.HasPrefix(in.UpdateID, started.GetOriginalExecutionRunId())
}

func authorOf(event *history.HistoryEvent, claimed string) api.Author {
	if principal := event.GetPrincipal(); principal.GetName() != "" {
		return api.Author{Name: cluster.Abridge(strings.TrimPrefix(principal.GetType()+"/"+principal.GetName(), "/"), api.MaxByBytes), Authenticated: true}
	}
	return api.Author{Name: claimed}
}

func (a *Activities) firstEvent(ctx context.Context, run Execution) (*history.HistoryEvent, error) {
	page, err := a.Temporal.WorkflowService().GetWorkflowExecutionHistory(ctx, &workflowservice.GetWorkflowExecutionHistoryRequest{
		Namespace: activity.GetInfo(ctx).Namespace, Execution: &common.WorkflowExecution{WorkflowId: run.WorkflowID, RunId: run.RunID}, MaximumPageSize: 1,
	})
	if events := page.GetHistory().GetEvents(); len(events) > 0 {
		return events[0], nil
	}
	return nil, fmt.Errorf("reading how the workflow %s began: %w", run.WorkflowID, err)
}

// Rollback is a rollback that is ready to be sent.
type Rollback struct {
	api.RollbackResult
	DryRun bool `json:"dryRun,omitempty"`
	// Pool is set, and nothing else, if only a worker of that pool can read the earlier spec.
	Pool string `json:"pool,omitempty"`
}

// PrepareRollback makes the apply request for a rollback.
func (a *Activities) PrepareRollback(ctx context.Context, raw json.RawMessage) (Rollback, error) {
	asked, err := spec.DecodeRollback(raw)
	if err != nil {
		return Rollback{}, err
	}
	found, stored, err := a.storedFor(ctx, api.ApplyRequest{Spec: api.Spec{Name: asked.Name}})
	if err == nil && (!found.running || !stored.Desired.Exists()) {
		err = noCluster(asked.Name)
	}
	if err != nil {
		return Rollback{}, err
	}
	result, err := temporalFleet{a}.Rollback(ctx, stored, cmp.Or(asked.To, stored.Desired.Generation-1))
	record := stored.Desired.Record
	if forAPool := a.Deployer.Connections.CheckPool(record) != nil; forAPool && api.TypeOf(err) == api.Unavailable {
		return Rollback{Pool: record.Spec.WorkerPool}, nil
	}
	request := &result.Request
	request.ExpectedGeneration = cmp.Or(asked.ExpectedGeneration, &stored.Desired.Generation)
	request.AllowDelete, request.IgnoreFindings, request.By = asked.AllowDelete, asked.IgnoreFindings, asked.By
	request.Reason = cmp.Or(asked.Reason, fmt.Sprint("goes back to generation ", request.AddonsOf))
	return Rollback{RollbackResult: result, DryRun: asked.DryRun}, err
}

// withEarlier gives the gate the addons that a request goes back to.
func (a *Activities) withEarlier(ctx context.Context, gate admission.Gate, stored cluster.Stored, request api.ApplyRequest) (admission.Gate, error) {
	if request.AddonsOf == 0 {
		return gate, nil
	}
	archived, err := a.archived(ctx, stored, request.AddonsOf)
	gate.Earlier = archived.Addons
	return gate, err
}

// archived asks Temporal first, which has it also while the cluster is out of reach.
func (a *Activities) archived(ctx context.Context, stored cluster.Stored, generation int64) (cluster.Archived, error) {
	name, listed := stored.Desired.Record.Spec.Name, stored.Generations()
	entry, found := stored.History.Find(generation)
	if !found || generation >= stored.Desired.Generation {
		if len(listed) < 2 {
			return cluster.Archived{}, api.Errorf(api.NotFound, "the history of %s has no earlier generation", name)
		}
		return cluster.Archived{}, api.Errorf(api.NotFound, "%s can go back to generations %d to %d, not to %d", name, listed[0].Number, stored.Desired.Generation-1, generation)
	}
	if entry.RunID != "" {
		archived, found, err := a.archivedInTemporal(ctx, name, entry)
		if found || err != nil && !isNotFound(err) {
			return archived, err
		}
	}
	return incluster.Recorder(a.Deployer.Job(stored.Desired.Record, stored.Infrastructure, "")).ReadArchived(ctx, entry)
}

// archivedInTemporal finds the generation in the input of the admission that replaced it.
func (a *Activities) archivedInTemporal(ctx context.Context, name string, entry cluster.Entry) (archived cluster.Archived, found bool, err error) {
	for events := a.Temporal.GetWorkflowHistory(ctx, api.ClusterWorkflowID(name), entry.RunID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return archived, false, fmt.Errorf("reading the history of %s: %w", api.ClusterWorkflowID(name), err)
		}
		var in admissionFields
		if scheduled := event.GetActivityTaskScheduledEventAttributes(); strings.HasPrefix(scheduled.GetActivityType().GetName(), "Admit") &&
			converter.GetDefaultDataConverter().FromPayloads(scheduled.GetInput(), &in) == nil && in.Stored.Desired.Generation == entry.Number {
			return in.Stored.Desired.Archived(), true, nil
		}
	}
	return archived, false, nil
}
