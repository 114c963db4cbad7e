// Package activities adapts Slipway's logic to Temporal. Every activity is
// idempotent, and may run twice at once. [Boundary] gives them their heartbeats,
// keeps a late attempt from writing, and decides which of their errors are retried.
package activities

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/admission"
	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/incluster"
	"github.com/slipway-eks/slipway/internal/notify"
	"github.com/slipway-eks/slipway/internal/steps"
)

// Activities holds what the activities share.
type Activities struct {
	Temporal client.Client
	Gate     admission.Gate
	Deployer incluster.Deployer
	// Fleet stands in for the clusters that rollouts work on. With nil, they are Temporal's.
	Fleet    Fleet
	Webhooks notify.Targets
	// Delivered is told of each attempt at a notification, for metrics. It may be nil.
	Delivered func(target string, err error)

	// CheckInterval is the mean time between two looks at a cluster's AWS resources.
	CheckInterval time.Duration

	turnstile turnstile
	// looks counts the waiters that are asking after their clusters.
	looks atomic.Int32
}

// Input is the input of a step on one cluster.
type Input[Params any] struct {
	Cluster cluster.Record `json:"cluster"`
	// Infrastructure is empty until provisioning or import has found it.
	Infrastructure cluster.Infrastructure `json:"infrastructure,omitzero"`
	Params         Params                 `json:"params,omitzero"`
}

// UnmarshalJSON fails on a field that this release does not know. Temporal then offers the task again, perhaps to a newer worker.
func (in *Input[Params]) UnmarshalJSON(data []byte) error {
	type fields Input[Params]
	return cluster.DecodeWhole(data, (*fields)(in))
}

// Result is the result of a step.
type Result[Value any] struct {
	Value Value `json:"value,omitzero"`
	// Changes lists what the step wrote.
	Changes []string `json:"changes,omitempty"`
	// Warnings are for a person to deal with. They do not fail the step.
	Warnings []string `json:"warnings,omitempty"`
	// Kept lists what a removal left in place.
	Kept []api.Resource `json:"kept,omitempty"`
	// Setbacks goes only with a failure.
	Setbacks []cluster.Setback `json:"-"`
}

// None is the parameter or the value of a step that has none.
type None = blueprint.None

// Done is the result of a step that gives no value.
type Done = Result[None]

// step returns the activity of one of a blueprint's actions.
func (a *Activities) step(action blueprint.ActionName) func(context.Context, Input[json.RawMessage]) (Result[json.RawMessage], error) {
	return func(ctx context.Context, in Input[json.RawMessage]) (Result[json.RawMessage], error) {
		// A workflow's run is one pass, so its id is the same for every attempt and new for each pass.
		job := a.Deployer.Job(in.Cluster, in.Infrastructure, activity.GetInfo(ctx).WorkflowExecution.RunID)
		value, err := steps.Do(ctx, job, action, in.Params)
		for _, change := range job.Done {
			activity.GetLogger(ctx).Info(change, "cluster", in.Cluster.Spec.Name)
		}
		return Result[json.RawMessage]{Value: value, Changes: job.Done, Warnings: job.Warnings, Kept: job.Kept, Setbacks: job.Setbacks}, err
	}
}

// Check is the result of a look at a cluster.
type Check struct {
	cluster.Comparison
	// Version is an imported cluster's.
	Version api.Version `json:"version,omitempty"`
	// Calendar is empty if it could not be read.
	Calendar cluster.Calendar `json:"calendar,omitempty"`
	// Pause is the time until the next. Drawn by the workflow, it would cost an action more.
	Pause time.Duration `json:"pause,omitempty"`
}

// Checked is the input of a check.
type Checked struct {
	cluster.Stored
	Depth cluster.Depth `json:"depth,omitempty"`
}

// CheckDrift compares a cluster with what it should be, and writes nothing.
func (a *Activities) CheckDrift(ctx context.Context, in Checked) (Check, error) {
	compared, found, err := steps.Check(ctx, a.Deployer, in.Stored, in.Depth)
	if compared.Fault != nil {
		// The API server answers expired credentials with a plain 401.
		a.Deployer.Connections.AWS.Reload(compared.Fault.Type, awscloud.TargetOf(in.Desired.Record.Spec))
	}
	check := Check{Comparison: compared, Version: found.Version, Pause: DrawPause(a.CheckInterval)}
	if in.Depth == cluster.DepthAll {
		check.Calendar = a.Deployer.Connections.Calendar(ctx, in.Desired.Record)
	}
	return check, err
}

// DrawPause spreads a fleet's checks out, by a fifth of the interval either way.
func DrawPause(interval time.Duration) time.Duration {
	return time.Duration(float64(interval) * (0.8 + 0.4*rand.Float64()))
}
