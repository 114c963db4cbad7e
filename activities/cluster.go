package activities

import (
	"context"

	"github.com/slipway-eks/slipway/api"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/incluster"
)

// AwaitAPIServer waits until the worker is let in. It takes the endpoint access to go back to, should a new one shut the worker out.
func (a *Activities) AwaitAPIServer(ctx context.Context, in Input[api.Endpoint]) (Done, error) {
	return deployed(ctx, a, in, func(job *incluster.Job) error { return job.AwaitAPIServer(ctx, in.Params) })
}

// ObserveCluster reads an imported cluster.
func (a *Activities) ObserveCluster(ctx context.Context, in Input[None]) (Result[cluster.Infrastructure], error) {
	return inJob(ctx, a, in, func(job *incluster.Job) (cluster.Infrastructure, error) { return job.Observe(ctx) })
}

// MirrorSpec records the cluster's id, its spec and what is under way in the cluster.
func (a *Activities) MirrorSpec(ctx context.Context, in Input[cluster.Mirrored]) (Done, error) {
	return deployed(ctx, a, in, func(job *incluster.Job) error { return job.EnsureMirror(ctx, in.Params) })
}

// PreviewDetach takes the cluster's addons, and lists what a detach would remove and keep.
func (a *Activities) PreviewDetach(ctx context.Context, in Input[cluster.Addons]) (Result[cluster.Inventory], error) {
	report, err := a.Deployer.DryJob(in.Cluster, in.Infrastructure).PreviewDetach(ctx, in.Params)
	return Result[cluster.Inventory]{Value: report}, err
}

// Detach removes Slipway's access and records.
func (a *Activities) Detach(ctx context.Context, in Input[None]) (Done, error) {
	defer a.Deployer.Connections.Forget(in.Cluster)
	return deployed(ctx, a, in, func(job *incluster.Job) error { return job.Detach(ctx) })
}

// Check is the result of a look at a cluster.
type Check struct {
	cluster.Comparison
	// Version is an imported cluster's.
	Version api.Version `json:"version,omitempty"`
}

// CheckDrift compares a cluster with what it should be, and writes nothing.
func (a *Activities) CheckDrift(ctx context.Context, stored cluster.Stored) (Check, error) {
	compared, err := a.Deployer.Compare(ctx, stored)
	if record := stored.Desired.Record; err == nil && compared.Fault == nil && !record.IsManaged() {
		job := a.Deployer.DryJob(record, stored.Infrastructure)
		found, err := job.Observe(ctx)
		for _, warning := range job.Warnings {
			compared.Findings = append(compared.Findings, api.Finding{Level: api.FindingWarning, Message: warning})
		}
		return Check{Comparison: compared, Version: found.Version}, err
	}
	if compared.Fault != nil {
		// The API server answers expired credentials with a plain 401.
		a.Deployer.Connections.AWS.Reload(compared.Fault.Type, awscloud.TargetOf(stored.Desired.Record.Spec))
	}
	return Check{Comparison: compared}, err
}

// StopWatcher takes an epoch, and returns once no watcher from before it is at work.
func (a *Activities) StopWatcher(ctx context.Context, in Input[int64]) (Done, error) {
	return deployed(ctx, a, in, func(job *incluster.Job) error { return job.StopWatcher(ctx, in.Params) })
}
