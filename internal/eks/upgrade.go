package eks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/slipway-eks/slipway/api"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/upgrade"
)

const controlPlaneUpgradeTimeout = 90 * time.Minute

func versionOf(text *string) api.Version { return api.Version(aws.ToString(text)) }

// Versions reads how far the control plane, the add-ons and the node groups have come.
func (c *Cluster) Versions(ctx context.Context) (upgrade.Observed, error) {
	// An update that ends between the two reads then shows in the version, and is not missed.
	pending, err := c.pendingUpdate(ctx, c.controlPlane())
	if err != nil {
		return upgrade.Observed{}, err
	}
	live, err := c.runningControlPlane(ctx)
	if err != nil {
		return upgrade.Observed{}, err
	}
	observed := upgrade.Observed{Version: versionOf(live.Version)}
	observed.Updating = pending != nil && slices.ContainsFunc(pending.Params, func(param ekstypes.UpdateParam) bool {
		return param.Type == ekstypes.UpdateParamTypeVersion && versionOf(param.Value) == observed.Version.Next()
	})
	for _, addon := range Addons() {
		release, err := c.dueRelease(ctx, addon, observed.Version)
		if err != nil {
			return observed, err
		}
		observed.EKSAddonsBehind = observed.EKSAddonsBehind || release != ""
	}
	observed.NodeGroups, err = c.nodeGroupVersions(ctx, observed.Version)
	return observed, err
}

func (c *Cluster) nodeGroupVersions(ctx context.Context, controlPlane api.Version) (groups []upgrade.NodeGroup, err error) {
	add := func(group upgrade.NodeGroup, name string) error {
		live, exists, err := c.findNodeGroup(ctx, name)
		if exists {
			group.Version, group.Updating = versionOf(live.Version), live.Status == ekstypes.NodegroupStatusUpdating
		}
		groups = append(groups, group)
		return err
	}
	for _, group := range c.record.Spec.NodeGroups {
		// One that is still to be made gets the control plane's version.
		if err := add(upgrade.NodeGroup{Name: group.Name, Version: controlPlane, Ours: true}, cluster.NodeGroupName(group)); err != nil {
			return nil, err
		}
	}
	_, others, err := c.nodeGroups(ctx)
	for _, name := range others {
		err = cmp.Or(err, add(upgrade.NodeGroup{Name: name, Version: controlPlane}, name))
	}
	return groups, err
}

// ControlPlaneUpgrade is one step of the control plane.
type ControlPlaneUpgrade struct {
	Version api.Version `json:"version"`
	// Force has EKS pass over its insights.
	Force bool `json:"force,omitempty"`
}

// UpgradeControlPlane takes the control plane to the next version, unless it is there.
func (c *Cluster) UpgradeControlPlane(ctx context.Context, to ControlPlaneUpgrade) error {
	return c.advance(ctx, c.controlPlane(), controlPlaneUpgradeTimeout, func() (string, error) {
		live, err := c.runningControlPlane(ctx)
		if err != nil || versionOf(live.Version).Compare(to.Version) >= 0 {
			return "", err
		}
		return string(to.Version), nil
	}, func(version, token *string) (*ekstypes.Update, error) {
		started, err := c.aws.EKS.UpdateClusterVersion(ctx, &eks.UpdateClusterVersionInput{Name: c.name(), Version: version, Force: to.Force, ClientRequestToken: token})
		if err != nil {
			return nil, err
		}
		return started.Update, nil
	})
}

// NodeGroupUpgrade names one of the spec's node groups, and the control plane's version.
type NodeGroupUpgrade struct {
	Name    string      `json:"name"`
	Version api.Version `json:"version"`
}

// UpgradeNodeGroup has EKS replace a group's nodes with those of the newest image for the version.
// It never forces a drain, so a disruption budget makes it fail.
func (c *Cluster) UpgradeNodeGroup(ctx context.Context, to NodeGroupUpgrade) error {
	at := slices.IndexFunc(c.record.Spec.NodeGroups, func(group api.NodeGroup) bool { return group.Name == to.Name })
	if at < 0 {
		return api.Errorf(api.NotFound, "the spec has no node group %s", to.Name)
	}
	group := c.record.Spec.NodeGroups[at]
	what := thing{KindNodeGroup, cluster.NodeGroupName(group)}
	return c.advance(ctx, what, rollTimeout(group.Max), func() (string, error) {
		switch live, exists, err := c.findNodeGroup(ctx, what.name); {
		case !exists:
			return "", cmp.Or[error](err, api.Errorf(api.NotFound, "%s no longer exists: `slipway reconcile` makes it again", what))
		case !c.record.Owns(live.Tags):
			return "", notOurs(what)
		case versionOf(live.Version).Compare(to.Version) >= 0:
			return "", nil
		}
		return string(to.Version), nil
	}, func(version, token *string) (*ekstypes.Update, error) {
		started, err := c.aws.EKS.UpdateNodegroupVersion(ctx, &eks.UpdateNodegroupVersionInput{
			ClusterName: c.name(), NodegroupName: &what.name, Version: version, ClientRequestToken: token,
		})
		if err != nil {
			return nil, err
		}
		return started.Update, nil
	})
}

// advance starts an update to the version that due returns, unless that is empty. An update that is in progress is
// followed first, whoever started it: a client token lasts only for one pass, and a second roll would replace every node again.
func (c *Cluster) advance(
	ctx context.Context, target thing, timeout time.Duration, due func() (string, error), start func(version, token *string) (*ekstypes.Update, error),
) error {
	what := "the upgrade of " + target.String()
	var moved bool
	err := c.await(ctx, what, timeout, func() (string, bool, error) {
		update, err := c.pendingUpdate(ctx, target)
		if err == nil && update == nil {
			update, err = c.startIfDue(target, due, start)
		}
		switch {
		case awscloud.IsInUse(err):
			return "waiting for another update", false, nil
		case err != nil || update == nil:
			return "", true, err
		}
		err = c.followUpdate(ctx, target, what, update.Id, timeout)
		if update.Type != ekstypes.UpdateTypeVersionUpdate && update.Type != ekstypes.UpdateTypeAddonUpdate {
			if api.TypeOf(err) == api.Failed {
				err = nil // That is for whoever started it.
			}
			return "waiting for another update", false, err
		}
		moved = true
		return "", true, err
	})
	if err != nil || !moved {
		return err
	}
	// The new version shows a moment after its update has ended.
	var left string
	err = awscloud.Poll(ctx, time.Minute, func() (done bool, err error) {
		left, err = due()
		return left == "", err
	})
	if left != "" && ctx.Err() == nil {
		// Trying again starts the update, if the one that ended was someone else's.
		return fmt.Errorf("an update of %s has ended, but it is not at %s", target, left)
	}
	return err
}

func (c *Cluster) startIfDue(
	target thing, due func() (string, error), start func(version, token *string) (*ekstypes.Update, error),
) (update *ekstypes.Update, err error) {
	version, err := due()
	if version == "" {
		return nil, err
	}
	err = c.update(target, "to "+version, func() error {
		update, err = start(&version, c.token(target.String(), "version", version))
		return err
	})
	return update, err
}

// pendingUpdate returns nil if no update of the target is in progress. EKS lists them in no stated order.
func (c *Cluster) pendingUpdate(ctx context.Context, target thing) (*ekstypes.Update, error) {
	nodeGroup, addon := updateScope(target)
	ids, err := awscloud.All(ctx, eks.NewListUpdatesPaginator(c.aws.EKS, &eks.ListUpdatesInput{Name: c.name(), NodegroupName: nodeGroup, AddonName: addon}),
		func(page *eks.ListUpdatesOutput) []string { return page.UpdateIds })
	if err != nil {
		return nil, wrap(awscloud.IgnoreNotFound(err), "listing the updates of %s", target)
	}
	for _, id := range slices.Backward(ids) {
		update, err := c.describeUpdate(ctx, target, &id)
		if err != nil || update.Status == ekstypes.UpdateStatusInProgress {
			return update, wrap(err, "reading the update %s of %s", id, target)
		}
	}
	return nil, nil
}
