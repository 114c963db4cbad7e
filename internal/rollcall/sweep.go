package rollcall

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/temporal"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/visibility"
)

// Handover is the failure that has Temporal offer a watcher again.
func Handover(cause error) error {
	return temporal.NewApplicationErrorWithOptions(cause.Error(), "Handover", temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign})
}

// sweep fails the attempts that no worker is running, and Temporal then offers those watchers again.
func (c *Caller) sweep(ctx context.Context) {
	const atOnce, patience = 8, 5 * time.Minute
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s := &sweep{Caller: c, doubted: c.unhosted}
	c.unhosted = map[Attempt]bool{}
	var looking errgroup.Group
	looking.SetLimit(atOnce)
	var err error
	for run, failure := range visibility.Runs(bounded, c.Temporal, fmt.Sprintf(`WorkflowType = %q AND ExecutionStatus = "Running"`, api.WorkflowWatchCluster)) {
		if err = failure; err == nil {
			looking.Go(func() error { return s.free(bounded, run.GetExecution()) })
		}
	}
	if err = errors.Join(err, looking.Wait()); err != nil && ctx.Err() == nil {
		c.Logger.WarnContext(ctx, "looking for the watchers of dead workers has failed, and is tried again", "error", err)
	}
	if s.freed > 0 {
		c.Logger.InfoContext(ctx, "freed the watchers that no worker was running", "watchers", s.freed)
	}
	if err != nil || s.freed > 0 {
		c.roll.unsettle(time.Now())
	}
}

type sweep struct {
	*Caller
	doubted map[Attempt]bool

	mu    sync.Mutex
	freed int
}

func (s *sweep) free(ctx context.Context, run *common.WorkflowExecution) error {
	described, err := s.Temporal.WorkflowService().DescribeWorkflowExecution(ctx, &workflowservice.DescribeWorkflowExecutionRequest{Namespace: s.Namespace, Execution: run})
	for _, pending := range described.GetPendingActivities() {
		if pending.GetState() == enums.PENDING_ACTIVITY_STATE_STARTED && s.isLost(pending.GetLastWorkerIdentity(), Attempt{run.GetRunId(), pending.GetAttempt()}) {
			cause := Handover(errors.New("its worker does not answer for it"))
			err = s.Temporal.CompleteActivityByID(ctx, s.Namespace, run.GetWorkflowId(), run.GetRunId(), pending.GetActivityId(), nil, cause)
		}
	}
	if _, ended := errors.AsType[*serviceerror.NotFound](err); ended {
		return nil
	}
	return err
}

func (s *sweep) isLost(holder string, attempt Attempt) (lost bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case holder != s.Identity:
		lost = strings.HasPrefix(holder, identityPrefix) && s.roll.mayFree(time.Now(), holder)
	case !s.Hosted.has(attempt):
		// The reply that brought it may have been lost with a connection. Or it is just about to begin.
		lost, s.unhosted[attempt] = s.doubted[attempt], true
	}
	if lost {
		s.freed++
	}
	return lost
}
