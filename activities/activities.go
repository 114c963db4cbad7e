// Package activities adapts Slipway's logic to Temporal. Every activity is
// idempotent, and may run twice at once. [Boundary] gives them their heartbeats,
// keeps a late attempt from writing, and decides which of their errors are retried.
package activities

import (
	"context"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/admission"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/eks"
	"github.com/slipway-eks/slipway/internal/incluster"
)

// Activities holds what the activities share. Each exported method is one activity.
type Activities struct {
	Temporal client.Client
	Gate     admission.Gate
	Deployer incluster.Deployer

	turnstile turnstile
}

// Input is the input of a step on one cluster.
type Input[Params any] struct {
	Cluster cluster.Record `json:"cluster"`
	// Infrastructure is empty until provisioning or import has found it.
	Infrastructure cluster.Infrastructure `json:"infrastructure,omitzero"`
	Params         Params                 `json:"params,omitzero"`
}

// Result is the result of a step.
type Result[Value any] struct {
	Value Value `json:"value,omitzero"`
	// Changes lists what the step wrote.
	Changes []string `json:"changes,omitempty"`
	// Warnings are for a person to settle. They do not fail the step.
	Warnings []string `json:"warnings,omitempty"`
	// Kept lists what a removal left in place.
	Kept []api.Resource `json:"kept,omitempty"`
}

// None is the parameter or the value of a step that has none.
type None struct{}

// Done is the result of a step that gives no value.
type Done = Result[None]

// inJob runs work as a step. A workflow's run is one pass, so its id is the same for every attempt and new for each pass.
func inJob[P, V any](ctx context.Context, a *Activities, in Input[P], work func(*incluster.Job) (V, error)) (Result[V], error) {
	job := a.Deployer.Job(in.Cluster, in.Infrastructure, activity.GetInfo(ctx).WorkflowExecution.RunID)
	value, err := work(job)
	for _, change := range job.Done {
		activity.GetLogger(ctx).Info(change, "cluster", in.Cluster.Spec.Name)
	}
	return Result[V]{Value: value, Changes: job.Done, Warnings: job.Warnings, Kept: job.Kept}, err
}

// deployed is inJob for work that gives no value.
func deployed[P any](ctx context.Context, a *Activities, in Input[P], work func(*incluster.Job) error) (Done, error) {
	return inJob(ctx, a, in, func(job *incluster.Job) (None, error) { return None{}, work(job) })
}

// call runs one of eks.Cluster's methods as a step. The three after it are for methods without a parameter or a value.
func call[P, V any](ctx context.Context, a *Activities, in Input[P], method func(*eks.Cluster, context.Context, P) (V, error)) (Result[V], error) {
	return inJob(ctx, a, in, func(job *incluster.Job) (value V, err error) {
		err = job.InAWS(ctx, func(target *eks.Cluster) error {
			value, err = method(target, ctx, in.Params)
			return err
		})
		return value, err
	})
}

func get[V any](ctx context.Context, a *Activities, in Input[None], method func(*eks.Cluster, context.Context) (V, error)) (Result[V], error) {
	return call(ctx, a, in, func(target *eks.Cluster, ctx context.Context, _ None) (V, error) { return method(target, ctx) })
}

func doWith[P any](ctx context.Context, a *Activities, in Input[P], method func(*eks.Cluster, context.Context, P) error) (Done, error) {
	return call(ctx, a, in, func(target *eks.Cluster, ctx context.Context, params P) (None, error) {
		return None{}, method(target, ctx, params)
	})
}

func do(ctx context.Context, a *Activities, in Input[None], method func(*eks.Cluster, context.Context) error) (Done, error) {
	return doWith(ctx, a, in, func(target *eks.Cluster, ctx context.Context, _ None) error { return method(target, ctx) })
}
