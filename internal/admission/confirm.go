package admission

import (
	"context"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/addon"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/incluster"
	"github.com/slipway-eks/slipway/internal/spec"
	"github.com/slipway-eks/slipway/internal/watcher"
)

// answerTimeout is how long a cluster may take to answer when there is a way on without it.
const answerTimeout = 5 * time.Second

// Confirm checks state that was taken back from Temporal against the cluster, and reports whether the cluster's mirror has its id.
// A cluster that does not answer is no error. A watcher up to watchEpoch is the lost run's own.
//
// A mirror of a later generation replaces the state. Since the cluster's admins can edit
// it, the result is paused if it would change anything in AWS, and its summary says so.
func (g Gate) Confirm(ctx context.Context, remembered cluster.Stored, watchEpoch int64) (cluster.Stored, bool, error) {
	if !remembered.Desired.Exists() {
		return remembered, false, nil
	}
	record := remembered.Desired.Record
	mirror, rival, err := g.glance(ctx, remembered, watchEpoch)
	switch {
	case err != nil:
		return remembered, false, ctx.Err()
	case mirror.Excludes(record.ID):
		return cluster.Stored{}, false, mirror.Taken(record.Spec.Name)
	case rival != "":
		return cluster.Stored{}, false, leaseHeld(rival, record.Spec.Name)
	case mirror.ID != record.ID:
		return remembered, false, nil
	}
	mirrored, err := mirror.Stored()
	if api.TypeOf(err) == api.Conflict {
		return cluster.Stored{}, false, err
	}
	// A damaged one has no generation, and is written anew.
	return later(remembered, mirrored, g.Catalog), true, nil
}

func (g Gate) glance(ctx context.Context, remembered cluster.Stored, watchEpoch int64) (mirror incluster.Mirror, rival string, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	record := remembered.Desired.Record
	if err := incluster.APIServer(g.Job(record, remembered.Infrastructure, "")).Reach(ctx); err != nil {
		return mirror, "", err
	}
	client, err := g.Connections.Kube(ctx, record)
	if err != nil {
		return mirror, "", err
	}
	if rival, err = watcher.HolderAbove(ctx, client, watchEpoch); err != nil {
		return mirror, "", err
	}
	mirror, err = incluster.ReadMirror(ctx, client)
	return mirror, rival, err
}

// later chooses between what Temporal remembers and what the mirror says.
func later(remembered, mirrored cluster.Stored, catalog addon.Catalog) cluster.Stored {
	if mirrored.Desired.Generation <= remembered.Desired.Generation {
		return remembered
	}
	mirrored = distrust(anchor(mirrored, remembered), remembered.Desired.Record.ID, catalog)
	if len(spec.Validate(mirrored.Desired.Record.Spec)) > 0 {
		return remembered
	}
	for i, instance := range mirrored.Desired.Addons {
		if known, _ := remembered.Desired.Addons.Find(instance.Name); known.SamePlace(instance) {
			mirrored.Desired.Addons[i].Credentials = known.Credentials
		}
	}
	mirrored.Summary = "from the cluster's record: " + summarize(remembered.Desired, mirrored.Desired)
	if !sameInAWS(remembered, mirrored) {
		mirrored.Paused = true
		mirrored.Summary += "; paused, since that reaches into AWS and the cluster's admins can edit the record: check `slipway get`, then resume"
	}
	return mirrored
}
