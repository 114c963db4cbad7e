package resource

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
)

// Updates are EKS's changes to a control plane, a node group or an add-on, which take a while and go one at a time.
type Updates Cluster

// run starts an update of the control plane or a node group once no other
// is in progress, and follows it. Their own status would not show that it failed.
// The client token comes from the detail, so that must tell one update from another.
func (k Updates) run(ctx context.Context, target thing, detail string, timeout time.Duration, start func(token *string) (*ekstypes.Update, error)) error {
	what := fmt.Sprintf("the update of %s (%s)", target, detail)
	var update *ekstypes.Update
	err := k.update(target, detail, func() error {
		err := k.await(ctx, what, timeout, func() (_ string, _ bool, err error) {
			if update, err = start(k.token(target.String(), detail)); awscloud.IsInUse(err) {
				return "waiting for another update", false, nil
			}
			return "", true, err
		})
		if awscloud.Says(err, "No changes needed", "already at the desired configuration", "update from API to API") {
			return errDoneAlready // An earlier attempt's update has finished meanwhile.
		}
		return err
	})
	if err != nil || update == nil {
		return err
	}
	return k.follow(ctx, target, what, update.Id, timeout)
}

// updateScope is how EKS's calls about updates name their target. Both are nil for the control plane.
func updateScope(target thing) (nodeGroup, addon *string) {
	switch target.kind {
	case blueprint.KindNodeGroup:
		return &target.name, nil
	case blueprint.KindEKSAddon:
		return nil, &target.name
	default:
		return nil, nil
	}
}

func (k Updates) describe(ctx context.Context, target thing, id *string) (*ekstypes.Update, error) {
	nodeGroup, addon := updateScope(target)
	got, err := k.aws.EKS.DescribeUpdate(ctx, &eks.DescribeUpdateInput{Name: k.name(), NodegroupName: nodeGroup, AddonName: addon, UpdateId: id})
	return orEmpty(got).Update, err
}

func (k Updates) follow(ctx context.Context, target thing, what string, id *string, timeout time.Duration) error {
	return k.await(ctx, what, timeout, func() (string, bool, error) {
		update, err := k.describe(ctx, target, id)
		if err != nil {
			return "not visible", false, wrap(awscloud.IgnoreNotFound(err), "following %s", what)
		}
		status := update.Status
		if status == ekstypes.UpdateStatusInProgress || status == ekstypes.UpdateStatusSuccessful {
			return string(status), status == ekstypes.UpdateStatusSuccessful, nil
		}
		var issues []string
		for _, cause := range update.Errors {
			issues = append(issues, fmt.Sprintf("%s: %s", cause.ErrorCode, aws.ToString(cause.ErrorMessage)))
		}
		return "", false, api.Errorf(api.Failed, "%s ended as %s", what, withIssues(string(status), issues))
	})
}

// advance starts an update to the version that due returns, unless that is empty. An update that is in progress is
// followed first, whoever started it: a client token lasts only for one pass, and a second roll would replace every node again.
func (k Updates) advance(
	ctx context.Context, target thing, timeout time.Duration, due func() (string, error), start func(version, token *string) (*ekstypes.Update, error),
) error {
	what := "the upgrade of " + target.String()
	var moved bool
	err := k.await(ctx, what, timeout, func() (string, bool, error) {
		update, err := k.pending(ctx, target)
		if err == nil && update == nil {
			update, err = k.startIfDue(target, due, start)
		}
		switch {
		case awscloud.IsInUse(err):
			return "waiting for another update", false, nil
		case err != nil || update == nil:
			return "", true, err
		}
		err = k.follow(ctx, target, what, update.Id, timeout)
		if !slices.Contains([]ekstypes.UpdateType{ekstypes.UpdateTypeVersionUpdate, ekstypes.UpdateTypeVersionRollback, ekstypes.UpdateTypeAddonUpdate}, update.Type) {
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

func (k Updates) startIfDue(
	target thing, due func() (string, error), start func(version, token *string) (*ekstypes.Update, error),
) (update *ekstypes.Update, err error) {
	version, err := due()
	if version == "" {
		return nil, err
	}
	err = k.update(target, "to "+version, func() error {
		update, err = start(&version, k.token(target.String(), "version", version))
		return err
	})
	return update, err
}

// pending returns nil if no update of the target is in progress.
func (k Updates) pending(ctx context.Context, target thing) (found *ekstypes.Update, err error) {
	err = k.each(ctx, target, func(update *ekstypes.Update) bool {
		if update.Status == ekstypes.UpdateStatusInProgress {
			found = update
		}
		return found == nil
	})
	return found, err
}

// each visits the target's updates while visit returns true. EKS lists them in no stated order.
func (k Updates) each(ctx context.Context, target thing, visit func(*ekstypes.Update) bool) error {
	nodeGroup, addon := updateScope(target)
	ids, err := awscloud.All(ctx, eks.NewListUpdatesPaginator(k.aws.EKS, &eks.ListUpdatesInput{Name: k.name(), NodegroupName: nodeGroup, AddonName: addon}),
		func(page *eks.ListUpdatesOutput) []string { return page.UpdateIds })
	if err != nil {
		return wrap(awscloud.IgnoreNotFound(err), "listing the updates of %s", target)
	}
	for _, id := range slices.Backward(ids) {
		update, err := k.describe(ctx, target, &id)
		if err != nil || !visit(update) {
			return wrap(err, "reading the update %s of %s", id, target)
		}
	}
	return nil
}

// UpgradedAt is when the upgrade to the control plane's version began. It is zero if the version came another way: at its creation, or by an undo.
func (k Updates) UpgradedAt(ctx context.Context) (time.Time, error) {
	var last ekstypes.Update
	err := k.each(ctx, k.controlPlane(), func(update *ekstypes.Update) bool {
		moved := update.Type == ekstypes.UpdateTypeVersionUpdate || update.Type == ekstypes.UpdateTypeVersionRollback
		if moved && update.Status == ekstypes.UpdateStatusSuccessful && aws.ToTime(update.CreatedAt).After(aws.ToTime(last.CreatedAt)) {
			last = *update
		}
		return true
	})
	if last.Type != ekstypes.UpdateTypeVersionUpdate {
		return time.Time{}, err
	}
	return aws.ToTime(last.CreatedAt), err
}
