package starter

import (
	"context"
	"time"

	"github.com/slipway-eks/slipway/api"
)

// slowestPoll is where the polling of a long wait ends up, since Temporal Cloud charges for each query.
const slowestPoll = 2 * time.Second

// Await waits until a cluster has done the work for a request that it has
// accepted. It outlasts a pause, and the restart of a worker or of Temporal.
func (c *Client) Await(ctx context.Context, accepted api.Accepted) (api.Status, error) {
	for start := time.Now(); ; {
		status, err := c.Status(ctx, accepted.Name)
		switch {
		case err == nil:
			if done, err := outcome(accepted, status); done {
				return status, err
			}
		case api.TypeOf(err) == api.NotFound:
			if terminated, unknown := c.Terminated(ctx, accepted.Name); terminated || unknown != nil {
				return status, err
			}
			return status, deletedMeanwhile(accepted.Name)
		case api.TypeOf(err) != api.Unavailable:
			return status, err
		}
		if err := sleep(ctx, min(pollInterval+time.Since(start)/60, slowestPoll)); err != nil {
			return status, err
		}
	}
}

func outcome(accepted api.Accepted, status api.Status) (done bool, err error) {
	progressing, _ := status.Condition(api.ConditionProgressing)
	switch {
	case status.ID != accepted.ID || status.Phase.Ended():
		return true, deletedMeanwhile(accepted.Name)
	case status.Phase == api.PhaseDeleting:
		return true, api.Errorf(api.Superseded, "a request to delete %s took over", accepted.Name)
	case status.Generation > accepted.Generation:
		return true, api.Errorf(api.Superseded, "a newer spec (generation %d) took over", status.Generation)
	case progressing.Status != api.ConditionFalse:
		return false, nil
	case status.Phase == api.PhaseDegraded && progressing.Reason == api.ReasonIdle:
		ready, _ := status.Condition(api.ConditionReady)
		return true, &api.Error{Type: api.ErrorType(ready.Reason), Message: ready.Message}
	default:
		return status.Phase == api.PhaseReady || status.Phase == api.PhaseSleeping, nil
	}
}

func deletedMeanwhile(name string) *api.Error {
	return api.Errorf(api.Superseded, "%s has been deleted meanwhile", name)
}
