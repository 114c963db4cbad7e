package workflows

import (
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cloud"
)

// The controllers change the cloud through these workflows, so that a change which has begun is finished, whichever worker dies.

// SyncLoadBalancer makes, mends or deletes one Service's load balancer.
func (w *Workflows) SyncLoadBalancer(ctx workflow.Context, in activities.Input[activities.Change[cloud.LoadBalancer]]) (cloud.LoadBalancerStatus, error) {
	return syncObject(ctx, w, in, "load balancer", activities.NameEnsureLoadBalancer, activities.NameDeleteLoadBalancer)
}

// SyncVolume makes, grows or deletes one claim's volume.
func (w *Workflows) SyncVolume(ctx workflow.Context, in activities.Input[activities.Change[cloud.VolumeRequest]]) (cloud.Volume, error) {
	return syncObject(ctx, w, in, "volume", activities.NameEnsureVolume, activities.NameDeleteVolume)
}

// SyncDNSResult is the result of SyncDNS.
type SyncDNSResult struct {
	Refused []cloud.Refusal `json:"refused,omitempty"`
}

// SyncDNS changes records in one zone.
func (w *Workflows) SyncDNS(ctx workflow.Context, in activities.Input[activities.ZoneChange]) (result SyncDNSResult, err error) {
	if err = checkSyncID(ctx, in.Cluster.Spec.Name); err == nil {
		err = start(w.asStep(ctx, "Change the records"), activities.NameChangeRecords, in).Get(ctx, &result.Refused)
	}
	return result, fail(err)
}

func syncObject[Want, Made any](
	ctx workflow.Context, w *Workflows, in activities.Input[activities.Change[Want]], what string,
	ensure activities.Name[activities.Input[Want], Made], remove activities.Name[activities.Input[cloud.Object], activities.None],
) (made Made, err error) {
	switch err = checkSyncID(ctx, in.Cluster.Spec.Name); {
	case err != nil:
	case in.Params.Ensure != nil:
		input := activities.Input[Want]{Cluster: in.Cluster, Infrastructure: in.Infrastructure, Params: *in.Params.Ensure}
		err = start(w.asStep(ctx, "Make or mend the "+what), ensure, input).Get(ctx, &made)
	case in.Params.Delete != nil:
		input := activities.Input[cloud.Object]{Cluster: in.Cluster, Infrastructure: in.Infrastructure, Params: *in.Params.Delete}
		err = start(w.asStep(ctx, "Delete the "+what), remove, input).Get(ctx, nil)
	}
	return made, fail(err)
}

// checkSyncID keeps to the ids that a destroy waits for.
func checkSyncID(ctx workflow.Context, name string) error {
	info := workflow.GetInfo(ctx)
	if name != "" && strings.HasPrefix(info.WorkflowExecution.ID, api.SyncWorkflowPrefix(name)) {
		return nil
	}
	return failf(api.Refused, "%s is started only by a cluster's controllers: change the Kubernetes object, or the spec with %s",
		info.WorkflowType.Name, api.WorkflowApplyCluster)
}
