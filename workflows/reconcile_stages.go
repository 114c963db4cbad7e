package workflows

import (
	"errors"
	"fmt"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/lifecycle"
)

func (s *shell) runStage(stage lifecycle.Stage) {
	state, name := &s.state, s.state.Run.Name
	record := state.Desired.Record
	// The other parts are read only by the watcher, or from the whole spec that a child is given.
	most := s.pass(cluster.PartAccess, cluster.PartNodeGroups, cluster.PartNodePools, cluster.PartZones, cluster.PartEKSAddons)
	switch stage {
	case lifecycle.StageConverge:
		input := ConvergeInput{Pass: s.pass(cluster.PartNodeGroups, cluster.PartNodePools, cluster.PartZones), Desired: state.Desired, Underway: state.Underway()}
		id, summary, workflowType := "provision/", "The AWS resources of ", api.WorkflowProvisionCluster
		if !record.IsManaged() {
			id, summary, workflowType, input.Pass = "import/", "Import ", api.WorkflowImportCluster, most
		}
		endStage(s, s.startChild(id+name, summary+name, workflowType, input), func(found cluster.Infrastructure) lifecycle.StageEnded {
			return lifecycle.StageEnded{Infrastructure: found}
		})
	case lifecycle.StageUnwatch, lifecycle.StageSilence:
		endStage(s, startStep(s.workflows.asCheck(s.inPass(), "Stop the watcher"), s.workflows, blueprint.StopWatcher, s.pass(), state.WatchEpoch), plainEnd[activities.Done])
	case lifecycle.StageUpgrade:
		input := UpgradeInput{Pass: most, Desired: state.Desired, Underway: state.Underway(), Upgrade: *state.Upgrade, OnlyUnfinished: state.Run.Pass.OnlyUnfinished}
		s.upgrade = s.startChild("upgrade/"+name, "Upgrade "+name, api.WorkflowUpgradeCluster, input)
		endStage(s, s.upgrade, func(result UpgradeResult) lifecycle.StageEnded { return lifecycle.StageEnded{Held: result.Held} })
	case lifecycle.StageSleep:
		input := ConvergeInput{Pass: s.pass(), Desired: state.Desired, Underway: state.Underway()}
		endStage(s, s.startChild("sleep/"+name, "Put "+name+" to sleep", api.WorkflowSleepCluster, input), plainEnd[activities.None])
	case lifecycle.StageWake:
		input := WakeInput{Pass: s.pass(cluster.PartNodeGroups), Addons: state.Checked().Desired.Addons, ForDestroy: state.Deletion != nil && state.Deletion.Action == api.ActionDestroy}
		endStage(s, s.startChild("wake/"+name, "Wake "+name, api.WorkflowWakeCluster, input), plainEnd[activities.None])
	case lifecycle.StageCheck:
		checked := activities.Checked{Stored: state.Checked(), Depth: state.Run.Pass.Depth}
		endStage(s, s.workflows.startIn(s.workflows.asCheck(s.inPass(), "Check for drift"), record.Spec.WorkerPool, string(activities.NameCheckDrift), checked),
			func(found activities.Check) lifecycle.StageEnded {
				return lifecycle.StageEnded{Comparison: found.Comparison, Version: found.Version, Calendar: found.Calendar, Pause: found.Pause}
			})
	case lifecycle.StageRecord:
		recording := workflow.WithWaitForCancellation(s.workflows.asCheck(s.inPass(), "Record what is under way in the cluster"), true)
		endStage(s, startStep(recording, s.workflows, blueprint.MirrorSpec, s.pass(), cluster.Mirrored{Desired: state.Desired, Underway: state.Underway()}), plainEnd[activities.Done])
	case lifecycle.StageSurvey, lifecycle.StageResurvey:
		endStage(s, startStep(s.workflows.asStep(s.inPass(), blueprint.TitleSurvey), s.workflows, blueprint.SurveyCluster, most, state.Teardown),
			func(result activities.Result[cluster.Survey]) lifecycle.StageEnded {
				return lifecycle.StageEnded{Survey: result.Value, Warnings: result.Warnings}
			})
	case lifecycle.StageDrain:
		input := DrainInput{Pass: most, Addons: state.Present(), Doomed: state.Run.Pass.Survey.Doomed}
		endStage(s, s.startChild("drain/"+name, "Drain "+name, api.WorkflowDrainCluster, input), plainEnd[activities.None])
	case lifecycle.StageDestroy:
		input := DestroyInput{Pass: s.pass(cluster.PartNodePools, cluster.PartZones), Teardown: state.Teardown, Kinds: blueprint.Kinds()}
		endStage(s, s.startChild("destroy/"+name, "Destroy "+name, api.WorkflowDestroyCluster, input),
			func(kept []api.Resource) lifecycle.StageEnded { return lifecycle.StageEnded{Kept: kept} })
	case lifecycle.StageDetach:
		input := DetachInput{Pass: most, Addons: state.Present()}
		endStage(s, s.startChild("detach/"+name, "Detach "+name, api.WorkflowDetachCluster, input), plainEnd[activities.None])
	}
}

func plainEnd[Result any](Result) lifecycle.StageEnded { return lifecycle.StageEnded{} }

func endStage[Result any](s *shell, work workflow.Future, ended func(Result) lifecycle.StageEnded) {
	s.postWhen(func(ctx workflow.Context) lifecycle.Event {
		var result Result
		if err := getWhole(ctx, work, &result); err != nil {
			warnings, _ := activities.Remarks(err)
			return lifecycle.StageEnded{Failure: causeOfEnd(ctx, err), Warnings: warnings}
		}
		return ended(result)
	})
}

func (s *shell) runAddon(index int, job lifecycle.AddonJob) {
	var child workflow.Future
	if name, pass := s.state.Run.Name, s.pass(blueprint.AddonParts(job.Name)...); job.Removal != nil {
		id := fmt.Sprintf("remove-addon/%s/%s/%d", name, job.Name, index)
		child = s.startChild(id, "Delete the addon "+job.Name+" of "+name, api.WorkflowRemoveAddon, RemoveInput{pass, *job.Removal})
	} else {
		child = s.startChild("addon/"+name+"/"+job.Name, "The addon "+job.Name+" of "+name, api.WorkflowInstallAddon, InstallInput{pass, *job.Install})
	}
	s.postWhen(func(ctx workflow.Context) lifecycle.Event {
		ended := lifecycle.AddonEnded{Index: index}
		if err := child.Get(ctx, nil); err != nil {
			ended.Failure = causeOfEnd(ctx, err)
		}
		return ended
	})
}

// causeOfEnd takes what a person has done to a child for a delay, so that the work is done all the same.
func causeOfEnd(ctx workflow.Context, err error) *api.Error {
	child, isChild := errors.AsType[*temporal.ChildWorkflowExecutionError](err)
	_, idTaken := errors.AsType[*temporal.ChildWorkflowExecutionAlreadyStartedError](err)
	switch {
	case !isChild:
		return activities.Cause(err)
	case idTaken:
		return api.Errorf(api.Unavailable, "another workflow has the id %s; the next pass takes a new one", child.WorkflowID())
	case temporal.IsCanceledError(err):
	case temporal.IsTerminatedError(err) || isOfType(err, typeReset):
		// Nothing has waited for its steps, and a destroy must not begin while one may still create something.
		_ = workflow.Sleep(ctx, activities.WindDown)
	default:
		return activities.Cause(err)
	}
	return api.Errorf(api.Unavailable, "the workflow %s was stopped in Temporal, and its work is started again. To stop the work, pause the cluster", child.WorkflowID())
}

// inPass returns the context of all that passes start, until one is interrupted.
func (s *shell) inPass() workflow.Context {
	if s.cancelPass == nil {
		s.passing, s.cancelPass = workflow.WithCancel(s.steady)
	}
	return s.passing
}

func (s *shell) startChild(id, summary, workflowType string, input any) workflow.ChildWorkflowFuture {
	return workflow.ExecuteChildWorkflow(workflow.WithChildOptions(s.inPass(), workflow.ChildWorkflowOptions{
		WorkflowID: fmt.Sprintf("%s/%d", id, s.state.Passes), StaticSummary: summary, WaitForCancellation: true,
	}), workflowType, input)
}

func (s *shell) pass(parts ...cluster.Part) Pass {
	state := &s.state
	return Pass{Number: state.Passes, Generation: state.Desired.Generation, Cluster: state.Desired.Record.Only(parts...), Infrastructure: state.Infrastructure}
}
