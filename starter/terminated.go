package starter

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/slipway-eks/slipway/api"
)

const (
	// longestInlineSpec keeps an error readable.
	longestInlineSpec = 2000
	// specTimeout is short, since the error is of use without the spec.
	specTimeout = 3 * time.Second
)

// Terminated reports whether a cluster's workflow was terminated and has not been recovered. It needs no worker.
// Such a cluster runs on, and every call for it fails with NotFound and a message that says how to recover it.
func (c *Client) Terminated(ctx context.Context, name string) (bool, error) {
	_, terminated, err := c.lastRun(ctx, name)
	return terminated, err
}

// lastRun does not count a run that never had a spec, or had done its deletion, as terminated.
func (c *Client) lastRun(ctx context.Context, name string) (last api.Summary, terminated bool, err error) {
	bounded, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	described, err := c.temporal.DescribeWorkflow(bounded, api.ClusterWorkflowID(name), "")
	if is[*serviceerror.NotFound](err) {
		return last, false, nil
	}
	if err != nil {
		return last, false, serverFailure(ctx, err)
	}
	run := described.RawResponse.GetWorkflowExecutionInfo()
	last, isCluster := summarise(run)
	return last, isCluster && run.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_TERMINATED, nil
}

// absent explains why a cluster has no open workflow.
func (c *Client) absent(ctx context.Context, name string) error {
	last, terminated, err := c.lastRun(ctx, name)
	switch {
	case err != nil:
		return err
	case !terminated:
		return noCluster(name)
	case last.Phase == api.PhaseDeleting:
		return howToFinish(last)
	}
	bounded, cancel := context.WithTimeout(ctx, specTimeout)
	defer cancel()
	spec, _ := ask[json.RawMessage](bounded, c, api.ClusterWorkflowID(name), api.QuerySpec, enums.QUERY_REJECT_CONDITION_NONE)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return howToRecover(last, spec)
}

func howToRecover(last api.Summary, spec json.RawMessage) *api.Error {
	id := api.ClusterWorkflowID(last.Name)
	input := fmt.Sprintf(`  {"recover": true, "spec": %s}`, spec)
	if len(spec) == 0 || len(spec) > longestInlineSpec {
		input = `  {"recover": true, "spec": SPEC}` + "\nThis prints the last SPEC:\n  temporal workflow query --workflow-id " + id + " --name " + api.QuerySpec
	}
	return api.Errorf(api.NotFound, "the workflow %s was terminated, so nothing manages %s, which is still there. To recover it, run\n"+
		"  slipway apply -f FILE --recover\nor start the workflow %s on the task queue %s with\n%s\n%s",
		id, last.Name, api.WorkflowApplyCluster, api.TaskQueue, input, howToDelete("To be rid of it instead", last))
}

func howToFinish(last api.Summary) *api.Error {
	return api.Errorf(api.NotFound, "the workflow %s was terminated while %s was being deleted, and some of it may still be there.\n%s",
		api.ClusterWorkflowID(last.Name), last.Name, howToDelete("To finish that", last))
}

func howToDelete(purpose string, last api.Summary) string {
	action := api.ActionDestroy
	if last.Mode == api.ModeImported {
		action = api.ActionDetach
	}
	return fmt.Sprintf(`%s, run "slipway %s %s --recover", or start %s with {"name": %[3]q, "action": %[2]q, "recover": true}.`+"\n"+
		`"slipway forget %[3]s --recover" only frees the name.`, purpose, action, last.Name, api.WorkflowDeleteCluster)
}
