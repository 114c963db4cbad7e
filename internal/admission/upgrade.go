package admission

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/incluster"
	"github.com/slipway-eks/slipway/internal/resource"
	"github.com/slipway-eks/slipway/internal/upgrade"
)

// versionStep is positive if the request raises the spec's version, and negative if it lowers it.
func (r *review) versionStep() int {
	was := r.stored.Desired.Record.Spec.Version
	if was == "" {
		return 0
	}
	return r.next.Desired.Record.Spec.Version.Compare(was)
}

// withdrawableRecord is the stored record, with the lowest version that a request may name.
// An upgrade that has stopped can be withdrawn, as far as the control plane has not come.
func (r *review) withdrawableRecord() cluster.Record {
	record := r.baseline().Record
	if u := r.stored.Upgrade; u != nil && u.Failure != nil {
		record.Spec.Version = slices.MinFunc([]api.Version{cmp.Or(u.Running, record.Spec.Version), record.Spec.Version}, api.Version.Compare)
	}
	if r.request.UndoUpgrade {
		record.Spec.Version = "" // checkUndo has the rules for that.
	}
	return record
}

// resolveAddons takes the catalog's offers if the request asks for that, and notes the upgrade that the request leads to.
func (r *review) resolveAddons() (err error) {
	next, have := &r.next.Desired, r.stored.Desired.Addons
	if r.installed != nil {
		have = r.installed
	}
	have = r.withEarlier(have)
	catalog, offered := r.Catalog.For(next.Record.Spec.Version), have
	if r.request.UpgradeAddons || r.versionStep() > 0 && !r.callsUndoOff() {
		next.Record.Spec.Addons, offered = catalog.Refresh(next.Record.Spec, have, r.stored.RunningVersion)
	}
	if next.Addons, next.Record.Spec.Addons, err = catalog.Resolve(next.Record.Spec, offered); err != nil {
		return err
	}
	var u cluster.Upgrade
	if r.stored.Upgrade != nil {
		u = *r.stored.Upgrade
	}
	if u.Moves, u.Failure = nil, nil; r.request.AddonsOf > 0 {
		u.Images = nil // So a rollback calls off a move that cannot end.
	}
	for i, offer := range offered {
		instance, _ := next.Addons.Find(offer.Name)
		move, pending := r.stored.Upgrade.Move(offer.Name)
		if !pending {
			move = cluster.Move{Addon: offer.Name, From: have[i].Version(), Before: have[i].Kubernetes}
		}
		move.To, move.After = offer.Version(), offer.Kubernetes
		// One that the request replaces, or gives a version of its own, is an ordinary change.
		if (pending || !cluster.SameJSON(offer, have[i])) && instance.SamePlace(have[i]) && instance.Version() == offer.Version() {
			u.Moves = append(u.Moves, move)
		}
	}
	if r.versionStep() != 0 {
		was := r.stored.Desired.Record.Spec.Version
		u.From, u.Running, u.To, u.Images = cmp.Or(u.From, was), cmp.Or(u.Running, was), next.Record.Spec.Version, nil
		if u.Undo = r.request.UndoUpgrade && u.To.Compare(u.Running) < 0; u.Undo {
			u.From, u.Stage = u.To, cluster.Stage{}
		}
	}
	u.Ignore = slices.Compact(slices.Sorted(slices.Values(slices.Concat(u.Ignore, r.request.IgnoreFindings))))
	if u.ReplacesNodes() || len(u.Moves) > 0 {
		r.next.Upgrade = &u
	}
	return nil
}

func checkOffered(version api.Version, offer resource.Offer) []api.Problem {
	if offer.Calendar.Of(version) != nil {
		return nil
	}
	var offered []string
	for _, other := range offer.Calendar.Versions() {
		offered = append(offered, string(other))
	}
	return []api.Problem{{Field: "version", Message: fmt.Sprintf("EKS does not offer %s here; it has %s", version, strings.Join(offered, ", "))}}
}

// checkUpgrade plans the stages, and has a higher version pass the preflight before it is stored.
func (r *review) checkUpgrade(ctx context.Context) error {
	if err := r.findUnfinishedUpgrade(ctx); err != nil {
		return err
	}
	u, record := r.next.Upgrade, r.next.Desired.Record
	if err := r.checkUndo(ctx); err != nil {
		return err
	}
	if u == nil || r.next.Infrastructure.ControlPlane.Endpoint == "" {
		return nil // A control plane that is still to come is looked at once it is there.
	}
	if !record.IsManaged() {
		for _, move := range u.Moves {
			instance, _ := r.next.Desired.Addons.Find(move.Addon)
			if running := r.next.Infrastructure.Version; running.Compare(move.After.Min) < 0 {
				return checkRunsOn(instance, running)
			}
		}
	}
	err := r.previewUpgrade(ctx, u)
	if err != nil && r.versionStep() == 0 && !r.beginsUpgrade() && ctx.Err() == nil && api.TypeOf(err) != api.Refused {
		// The request may be the cure, and the upgrade looks again.
		r.find("Upgrade", api.FindingWarning, "its stages could not be worked out: %v", err)
		return nil
	}
	return err
}

func (r *review) previewUpgrade(ctx context.Context, u *cluster.Upgrade) error {
	job := r.DryJob(r.next.Desired.Record, r.next.Infrastructure)
	observed, err := incluster.Upgrade(job).Observe(ctx, *u)
	if err != nil {
		return err
	}
	for _, stage := range upgrade.Stages(*u, observed) {
		r.stages = append(r.stages, upgrade.Describe(*u, stage))
	}
	if !u.ReplacesNodes() || len(r.stages) == 0 {
		return nil
	}
	u.Running = observed.Version
	for _, instance := range r.newAddons() {
		if u.To != "" && !instance.RunsOn(observed.Version) {
			return api.Errorf(api.Refused, "%s %s does not run on Kubernetes %s: add it once the upgrade has ended", instance.Name, instance.Version(), observed.Version)
		}
	}
	evidence, err := incluster.Upgrade(job).GatherEvidence(ctx, *u, observed, r.next.Desired.Addons)
	if err != nil {
		return err
	}
	evidence.Releases = slices.DeleteFunc(evidence.Releases, func(release upgrade.Release) bool { return r.changesFirst(release.Addon) })
	findings := upgrade.Preflight(*u, u.To, evidence)
	if r.beginsUpgrade() {
		r.blocker = upgrade.Blockers(api.Refused, fmt.Sprintf("the upgrade to %s is blocked, and nothing was changed", cmp.Or(u.To, "other node images")), findings)
	}
	for _, finding := range findings {
		if finding.Level == api.FindingBlocker && r.blocker == nil {
			// The cluster has to take other changes while its upgrade is blocked.
			finding.Level, finding.Message = api.FindingWarning, "may stop the upgrade: "+finding.Message
		}
		r.findings = append(r.findings, finding)
	}
	return nil
}

// beginsUpgrade reports whether the request itself asks for nodes to be replaced, and is not another change during an upgrade.
func (r *review) beginsUpgrade() bool {
	return r.versionStep() > 0 || r.versionStep() < 0 && r.next.Upgrade.Undo || r.patches
}

// changesFirst reports whether the request changes or deletes an addon, which is done before the upgrade's own preflight.
func (r *review) changesFirst(name string) bool {
	was, _ := r.stored.Desired.Addons.Find(name)
	is, _ := r.next.Desired.Addons.Find(name)
	return !r.next.Upgrade.Moving(name) && !cluster.SameJSON(was, is)
}

// findUnfinishedUpgrade takes up an upgrade that a recovered cluster was in the middle of, if its record does not say so.
func (r *review) findUnfinishedUpgrade(ctx context.Context) error {
	record := r.next.Desired.Record
	if !r.recovered || !record.IsManaged() || r.versionStep() != 0 || r.next.Infrastructure.ControlPlane.Endpoint == "" {
		return nil
	}
	if u := r.next.Upgrade; u != nil && u.To != "" {
		return nil
	}
	whole := cluster.Upgrade{To: record.Spec.Version}
	observed, err := incluster.Upgrade(r.DryJob(record, r.next.Infrastructure)).Observe(ctx, whole)
	if api.TypeOf(err) == api.Refused {
		return nil // Someone else has upgraded it, and a recovery does not follow unasked.
	}
	if err != nil || observed.Version == whole.To && !observed.Unpinned {
		return err
	}
	r.next.Upgrade = cmp.Or(r.next.Upgrade, &cluster.Upgrade{Ignore: r.request.IgnoreFindings})
	r.next.Upgrade.From, r.next.Upgrade.To = observed.Version, whole.To
	return nil
}
