package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/internal/cluster"
)

// ImportCluster reads an owner's cluster and marks it as taken. It changes nothing else.
func (w *Workflows) ImportCluster(ctx workflow.Context, in ConvergeInput) (cluster.Infrastructure, error) {
	g, err := w.newGraph(ctx, in.Pass)
	if err != nil {
		return cluster.Infrastructure{}, err
	}
	observed := add(g, "Preflight", act().ObserveCluster, none)
	add(g, "Record the spec in the cluster", act().MirrorSpec, func() cluster.Mirrored {
		g.infrastructure = observed.value
		return cluster.Mirrored{Desired: in.Desired, Underway: in.Underway}
	}, observed.step)
	err = g.run(ctx)
	return observed.value, err
}
