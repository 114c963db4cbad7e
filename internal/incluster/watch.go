package incluster

import (
	"context"
	"slices"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/addon"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/watcher"
)

// Watch starts and stops the cluster's watcher.
type Watch Job

// Watcher describes a cluster's addons to the watcher, which keeps them as they were deployed. Of those
// that are behind the spec it gets only the releases: their other objects may have to wait for those.
func (j Watch) Watcher(ctx context.Context, addons cluster.Addons, behind []string) (*watcher.Watcher, error) {
	if err := APIServer(j).Reach(ctx); err != nil {
		return nil, err
	}
	client, err := j.kube(ctx)
	if err != nil {
		return nil, err
	}
	keeper := &watcher.Watcher{Client: client, ClusterID: j.record.ID, Mode: j.record.Spec.Drift.Mode}
	for _, instance := range addons {
		watched := watcher.Addon{Name: instance.Name, Namespace: instance.Namespace, Ignore: instance.Config.IgnoreDrift}
		var objects addon.Objects
		switch {
		case slices.Contains(behind, instance.Name):
		case instance.Name == api.AddonAWSAuth:
			objects.Wanted, err = Access(j).rbac(ctx, false)
			keeper.SyncAWSAuth = Access(j).resyncMappings
		default:
			objects, err = addon.ObjectsOf(instance, j.record, j.infrastructure)
		}
		if err != nil {
			return nil, err
		}
		watched.Objects = objects.Wanted
		for _, release := range instance.Releases {
			watched.Releases = append(watched.Releases, release.Name)
		}
		keeper.Addons = append(keeper.Addons, watched)
	}
	return keeper, nil
}

// resyncMappings looks at aws-auth alone first, so that someone else's edit of it costs no call to AWS.
func (j Access) resyncMappings(ctx context.Context, dry bool) ([]string, error) {
	client, err := j.kube(ctx)
	if err != nil {
		return nil, err
	}
	drifted, unfinished, err := j.awsAuth(client).Drift(ctx, j.nodeMappings())
	if err != nil || dry || len(drifted) == 0 && !unfinished {
		return drifted, err
	}
	job := j.deployer.Job(j.record, j.infrastructure, j.journal.Seed)
	err = Access(job).EnsureMappings(ctx)
	return job.Done, err
}

// StopWatcher returns once no watcher from before epoch holds the cluster's Lease.
func (j Watch) StopWatcher(ctx context.Context, epoch int64) error {
	client, err := j.reachable(ctx)
	if client == nil {
		return err
	}
	if err := APIServer(j).Reach(ctx); err != nil {
		return err
	}
	return watcher.Stop(ctx, client, epoch)
}

// DoubtRecords reaches the watcher through its Lease, since Temporal has no way to a running activity.
func (j Watch) DoubtRecords(ctx context.Context) error {
	client, err := j.kube(ctx)
	if client == nil {
		return err
	}
	return watcher.Doubt(ctx, client)
}
