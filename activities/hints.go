package activities

import (
	"context"
	"fmt"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/lifecycle"
	"github.com/slipway-eks/slipway/internal/steps"
	"github.com/slipway-eks/slipway/internal/visibility"
)

// The signals of ReconcileCluster that come of AWS's events. They are Slipway's own.
const (
	// SignalHint carries a [lifecycle.Hinted].
	SignalHint = "hint"
	// SignalHearing carries a [lifecycle.Hearing].
	SignalHearing = "hearing"
)

// Look is the input of [Activities.Glance].
type Look struct {
	Stored cluster.Stored     `json:"stored"`
	Steps  []cluster.StepName `json:"steps,omitempty"`
}

// Glance carries out a [lifecycle.Glance], and writes nothing.
func (a *Activities) Glance(ctx context.Context, look Look) (found lifecycle.Glanced, err error) {
	if len(look.Steps) == 0 {
		found.Sightings, err = steps.Sight(ctx, a.Deployer, look.Stored)
	} else {
		found.Changes, err = steps.Glance(ctx, a.Deployer, look.Stored, look.Steps)
	}
	return found, err
}

// Audience is the clusters' workflows, as those who receive AWS's events see them.
type Audience struct{ Temporal client.Client }

// Interests lists them by the cluster's name.
func (a Audience) Interests(ctx context.Context) (map[string]cluster.Interest, error) {
	interests := map[string]cluster.Interest{}
	for run, err := range visibility.Runs(ctx, a.Temporal, fmt.Sprintf(`WorkflowType = %q AND ExecutionStatus = "Running"`, api.WorkflowReconcileCluster)) {
		if err != nil {
			return nil, fmt.Errorf("listing the clusters: %w", err)
		}
		var interest cluster.Interest
		name, _ := api.ClusterName(run.GetExecution().GetWorkflowId())
		if memo := run.GetMemo().GetFields()[cluster.MemoInterest]; memo != nil && converter.GetDefaultDataConverter().FromPayload(memo, &interest) == nil {
			interests[name] = interest
		}
	}
	return interests, nil
}

// Tell passes over a cluster that has gone.
func (a Audience) Tell(ctx context.Context, name string, hint cluster.Hint) error {
	if err := a.Temporal.SignalWorkflow(ctx, api.ClusterWorkflowID(name), "", SignalHint, lifecycle.Hinted{Hint: hint}); !isNotFound(err) {
		return err
	}
	return nil
}
