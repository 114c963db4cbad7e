package activities

import (
	"context"

	"github.com/slipway-eks/slipway/api"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/steps"
)

// Check is the result of a look at a cluster.
type Check struct {
	cluster.Comparison
	// Version is an imported cluster's.
	Version api.Version `json:"version,omitempty"`
}

// CheckDrift compares a cluster with what it should be, and writes nothing.
func (a *Activities) CheckDrift(ctx context.Context, stored cluster.Stored) (Check, error) {
	compared, found, err := steps.Compare(ctx, a.Deployer, stored)
	if compared.Fault != nil {
		// The API server answers expired credentials with a plain 401.
		a.Deployer.Connections.AWS.Reload(compared.Fault.Type, awscloud.TargetOf(stored.Desired.Record.Spec))
	}
	return Check{Comparison: compared, Version: found.Version}, err
}
