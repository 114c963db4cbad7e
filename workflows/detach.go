package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/lifecycle"
)

// DetachInput is the input of DetachCluster.
type DetachInput struct {
	Pass
	Addons cluster.Addons `json:"addons"`
}

// DetachCluster takes Slipway out of a cluster, and leaves it running.
func (w *Workflows) DetachCluster(ctx workflow.Context, in DetachInput) error {
	g, err := w.newGraph(ctx, in.Pass)
	if err != nil {
		return err
	}
	syncs := add(g, stepAwaitSyncs, act().AwaitSyncs, given(false))
	listing := add(g, "List what goes and what stays", act().PreviewDetach, given(in.Addons), syncs.step)
	listing.reveal(g, func(known *lifecycle.Facts, value cluster.Inventory) { known.Inventory = &value })
	add(g, "Remove Slipway's access and records", act().Detach, none, listing.step)
	return g.run(ctx)
}
