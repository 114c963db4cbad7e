package chaos

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/slipway-eks/slipway/api"
)

// These are the buttons of Temporal's UI. Each is pressed just after a write, while its caller still waits.

const clusterWorkflow = "cluster/" + clusterName

// button returns what it has done. With errNoTarget or NotFound, there was nothing to press it on.
type button func(r *run, lot int) (did string, err error)

var errNoTarget = errors.New("no such workflow is running")

// resets resets the cluster's workflow once in each chapter, and its running child once.
func resets(seed uint64) disturbance {
	return func(r *run, writes []point) {
		r.press(resetCluster, seed, pick(writes, seed, chaptersOf(writes)))
		r.press(resetChild, seed, pick(writes, seed+1, chaptersOf(writes)))
	}
}

// terminations does the same with Terminate. The user recovers the cluster at once.
func terminations(seed uint64) disturbance {
	return func(r *run, writes []point) {
		r.press(terminateCluster, seed, pick(writes, seed, chaptersOf(writes)))
		r.press(terminateChild, seed, pick(writes, seed+1, chaptersOf(writes)))
	}
}

func chaptersOf(writes []point) int {
	return len(slices.CompactFunc(slices.Clone(writes), func(a, b point) bool { return a.chapter == b.chapter }))
}

func (r *run) press(b button, seed uint64, chosen []point) {
	r.and(func(at point) bool {
		if !slices.Contains(chosen, at) {
			return false
		}
		did, err := b(r, lot(seed, at))
		_, ended := errors.AsType[*serviceerror.NotFound](err)
		if !ended && !errors.Is(err, errNoTarget) && assert.NoError(r.t, err, "%s after %s", did, at) {
			r.strike(did + " after " + at.String())
		}
		return false
	})
}

// lot is a number that depends on the seed and the point alone.
func lot(seed uint64, at point) int {
	hash := fnv.New32a()
	fmt.Fprint(hash, seed, at)
	return int(hash.Sum32() >> 8)
}

func resetCluster(r *run, lot int) (string, error) { return r.reset(clusterWorkflow, lot) }

func resetChild(r *run, lot int) (string, error) {
	child, err := r.runningChild(lot)
	if err != nil {
		return "looked for a child", err
	}
	return r.reset(child, lot)
}

func terminateCluster(r *run, _ int) (string, error) {
	did, err := r.terminate(clusterWorkflow)
	if err == nil {
		r.terminated++
	}
	return did, err
}

func terminateChild(r *run, lot int) (string, error) {
	child, err := r.runningChild(lot)
	if err != nil {
		return "looked for a child", err
	}
	return r.terminate(child)
}

func (r *run) terminate(workflowID string) (string, error) {
	return "terminated " + workflowID, r.Temporal.TerminateWorkflow(r.t.Context(), workflowID, "", "the crash sweep")
}

// reset goes back to the first workflow task one time in three, and otherwise to any.
func (r *run) reset(workflowID string, lot int) (string, error) {
	var tasks []int64
	for events := r.Temporal.GetWorkflowHistory(r.t.Context(), workflowID, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return "read " + workflowID, err
		}
		if event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			tasks = append(tasks, event.GetEventId())
		}
	}
	if len(tasks) == 0 {
		return "", errNoTarget
	}
	task := tasks[0]
	if lot%3 > 0 {
		task = tasks[lot/3%len(tasks)]
	}
	_, err := r.Temporal.ResetWorkflowExecution(r.t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: r.Namespace, WorkflowExecution: &common.WorkflowExecution{WorkflowId: workflowID},
		WorkflowTaskFinishEventId: task, RequestId: rand.Text(), Reason: "the crash sweep",
	})
	return fmt.Sprintf("reset %s to event %d of %d", workflowID, task, tasks[len(tasks)-1]), err
}

// runningChild is the watcher only if there is no other.
func (r *run) runningChild(lot int) (workflowID string, err error) {
	described, err := r.Temporal.DescribeWorkflow(r.t.Context(), clusterWorkflow, "")
	if err != nil {
		return "", err
	}
	var watchers, others []string
	for _, child := range described.RawResponse.GetPendingChildren() {
		if child.GetWorkflowTypeName() == api.WorkflowWatchCluster {
			watchers = append(watchers, child.GetWorkflowId())
		} else {
			others = append(others, child.GetWorkflowId())
		}
	}
	if len(others) == 0 {
		others = watchers
	}
	if slices.Sort(others); len(others) == 0 {
		return "", errNoTarget
	}
	return others[lot%len(others)], nil
}
