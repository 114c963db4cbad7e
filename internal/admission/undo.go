package admission

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/resource"
	"github.com/slipway-eks/slipway/internal/upgrade"
)

// withEarlier gives the addons the catalog entries of an earlier generation. What has been learnt of the cluster since stays.
func (r *review) withEarlier(have cluster.Addons) cluster.Addons {
	have = slices.Clone(have)
	for _, earlier := range r.Earlier {
		at := slices.IndexFunc(have, earlier.SamePlace)
		if at < 0 || earlier.External || have[at].External {
			continue
		}
		// The copy may come from a cluster whose admins can edit it, so it never decides rights in AWS.
		earlier.Identity, earlier.Essential = have[at].Identity, have[at].Essential
		have[at].CatalogEntry, have[at].Default = earlier.CatalogEntry, earlier.Default
	}
	return have
}

// callsUndoOff reports whether the request goes back to the version that the control plane has not left.
func (r *review) callsUndoOff() bool {
	u := r.stored.Upgrade
	return u != nil && u.Undo && u.Running == r.next.Desired.Record.Spec.Version
}

// checkUndo refuses one that EKS would refuse only after the nodes have gone back.
func (r *review) checkUndo(ctx context.Context) error {
	u, record := r.next.Upgrade, r.next.Desired.Record
	if u == nil || !u.Undo || r.versionStep() == 0 {
		return nil
	}
	target, err := r.Connections.Resources(ctx, record)
	if err != nil {
		return err
	}
	observed, observeErr := resource.Health(target).Versions(ctx)
	began, err := resource.Updates(target).UpgradedAt(ctx)
	support := r.next.Calendar.Of(u.To)
	switch {
	case observeErr != nil || err != nil:
		return cmp.Or(observeErr, err)
	case observed.Updating:
		return api.Errorf(api.Refused, "EKS is taking the control plane to %s, and that cannot be stopped: undo it once it has ended", observed.Reached())
	case observed.Version != u.To.Next():
		return api.Errorf(api.Refused, "the control plane runs %s, and can go back only to the version before, not to %s", observed.Version, u.To)
	case began.IsZero():
		return api.Errorf(api.Refused, "there is no upgrade to undo: the control plane did not come to %s by one", observed.Version)
	case time.Since(began) > upgrade.UndoWindow:
		return api.Errorf(api.Refused, "the upgrade to %s began on %s, and EKS undoes one only for seven days", observed.Version, began.UTC().Format(time.DateOnly))
	case support == nil:
		return api.Errorf(api.Refused, "EKS no longer offers %s", u.To)
	case support.Tier == api.SupportExtended && record.Spec.SupportPolicy == api.PolicyStandard:
		return api.Errorf(api.Refused, "%s is in extended support, so the spec needs `supportPolicy: extended` first", u.To)
	}
	r.find("Undo", api.FindingWarning, "the nodes go back first, and the control plane must begin to by %s", began.Add(upgrade.UndoWindow).UTC().Format(time.RFC3339))
	return nil
}
