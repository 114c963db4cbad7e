// Package admission decides whether a cluster takes a request. It applies the
// rules that need the catalog, the stored spec, AWS or the cluster itself, and
// resolves the defaults that need them. It writes nothing.
package admission

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/addon"
	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/helm"
	"github.com/slipway-eks/slipway/internal/incluster"
	"github.com/slipway-eks/slipway/internal/spec"
	"github.com/slipway-eks/slipway/internal/steps"
	"github.com/slipway-eks/slipway/internal/takeover"
	"github.com/slipway-eks/slipway/internal/upgrade"
)

// Gate admits requests.
type Gate struct {
	incluster.Deployer
	Catalog addon.Catalog

	// Stamp says who asks and why, for the history. RunID is the run of the cluster's workflow that was given the stored state.
	Stamp api.Generation
	RunID string
	// Earlier are the addons of the generation that a request's AddonsOf names.
	Earlier cluster.Addons
	// only is the addon that a request is about, if it is about one.
	only string
	// skipCharts leaves the charts to a diagnosis, which tries them all.
	skipCharts bool
}

// review is one request on its way through the gate.
type review struct {
	Gate
	request      api.ApplyRequest
	stored, next cluster.Stored
	worker       awscloud.Identity
	findings     []api.Finding
	stages       []api.Stage
	// patches says that the request moves node images.
	patches bool
	// recovered says that stored was read from the cluster.
	recovered bool
	// blind is set if the cluster is being recovered without a record of its last spec.
	blind *tagged
	// taking is set if the request takes the cluster over.
	taking *takingOver
	// installed is nil, or else stands for the stored addons once it is known which of them the owner runs.
	installed cluster.Addons
	// emptied are the titles of the groups whose pods are evicted, though their nodes are not replaced.
	emptied []string
	// blocker is the first finding that stops the request.
	blocker *api.Error
}

func (r *review) find(check string, level api.FindingLevel, format string, args ...any) {
	r.findings = append(r.findings, api.Finding{Check: check, Level: level, Message: fmt.Sprintf(format, args...)})
}

func (r *review) block(check string, failure *api.Error) {
	r.find(check, api.FindingBlocker, "%s", failure.Message)
	if r.blocker == nil {
		r.blocker = failure
	}
}

// waivable notes findings that the request may overrule by their ids, and blocks it with the others.
func (r *review) waivable(headline string, findings []api.Finding) {
	findings = upgrade.Waive(cluster.Upgrade{Ignore: r.request.IgnoreFindings}, findings)
	r.findings, r.blocker = append(r.findings, findings...), cmp.Or(r.blocker, upgrade.Blockers(api.Refused, headline+", and nothing was changed", findings))
}

func (r *review) losses() []string {
	if r.blind != nil {
		return r.blind.losses(r.next.Desired.Record)
	}
	return losses(r.baseline(), r.next.Desired)
}

// Apply returns what is to be stored for a request. The generation goes up only if it asks for something new.
func (g Gate) Apply(ctx context.Context, stored cluster.Stored, request api.ApplyRequest) (cluster.Stored, error) {
	r, err := g.review(ctx, stored, request)
	if err != nil {
		return cluster.Stored{}, err
	}
	if r.blocker != nil {
		return cluster.Stored{}, r.blocker
	}
	if lost := r.losses(); len(lost) > 0 && !request.AllowDelete {
		return cluster.Stored{}, api.Errorf(api.Refused, "this would %s. If that is meant, say --allow-delete (allowDelete)", strings.Join(lost, ", "))
	}
	return r.next, nil
}

// Plan says what applying a request would do.
func (g Gate) Plan(ctx context.Context, stored cluster.Stored, request api.ApplyRequest) (api.Plan, error) {
	if request.AWSOnly && (request.Recover || request.TakeOver) {
		return api.Plan{}, api.Errorf(api.Refused, "a recovery or a takeover needs the API server, so only a worker can plan it")
	}
	g.AWSOnly = request.AWSOnly
	r, err := g.review(ctx, withPlaceholderID(stored), request)
	if err != nil {
		return api.Plan{}, err
	}
	plan, err := r.preview(ctx, stored.Desired)
	if err == nil && !request.AWSOnly {
		plan.Findings = append(plan.Findings, r.quickExam(ctx, plan.Changes)...)
	}
	return plan, err
}

// withPlaceholderID lets names show where a new cluster's id will stand. That is drawn when the spec is accepted.
func withPlaceholderID(stored cluster.Stored) cluster.Stored {
	if !stored.Desired.Exists() {
		stored.Desired.Record.ID = "xxxxxxxxxxx"
	}
	return stored
}

// advice is all that the review has found, as far as it came.
func (r *review) advice() []api.Finding {
	return slices.Concat(plainSecretWarnings(r.request.Spec.Addons), r.findings, supportFindings(r.next, time.Now()), addonWarnings(r.next.Desired), nodeWarnings(r.next.Desired.Record), r.poolWarnings())
}

// preview makes the plan for a request that has passed its review. was is what the cluster's workflow has, before any recovery.
func (r *review) preview(ctx context.Context, was cluster.Desired) (api.Plan, error) {
	plan := api.Plan{
		Name: r.request.Spec.Name, Generation: was.Generation, AccountID: r.worker.Account, Principal: r.worker.PrincipalARN,
		Changes: []api.Change{}, Findings: r.advice(), Stages: r.stages, ReplacesNodes: replacedNodes(r.stored.Desired, r.next.Desired),
	}
	if r.request.UpgradeAddons || r.versionStep() > 0 {
		plan.Catalog = r.catalogDigest()
	}
	if r.next.Upgrade != nil {
		plan.NodeImages = r.next.Upgrade.Images
	}
	if was.Exists() {
		plan.ID = was.Record.ID
	}
	plan.EvictsPods = slices.DeleteFunc(slices.Clone(r.emptied), func(title string) bool { return slices.Contains(plan.ReplacesNodes, title) })
	if !was.Exists() && r.stored.Desired.Exists() {
		plan.Recovered = &r.stored.Desired.Record.Spec
	}
	if plan.Blocked() {
		return plan, nil
	}
	plan.NeedsAllowDelete = len(r.losses()) > 0
	if r.taking != nil {
		plan.Used = takeover.Used(r.next.Desired.Record.Spec)
	}
	if r.stored.Desired.Exists() && r.next.Desired.Generation != r.stored.Desired.Generation {
		plan.Changes = append(plan.Changes, api.Change{Action: api.ChangeUpdate, Kind: "stored spec", Name: plan.Name, Detail: r.next.Summary})
	}
	plan.Changes = append(plan.Changes, dnsChanges(r.stored.Desired.Record, r.next.Desired.Record)...)
	if r.stored.Rest != cluster.Awake && !r.planWaking(&plan) {
		return plan, nil
	}
	if r.AWSOnly {
		plan.Changes = append(plan.Changes, addonChanges(r.stored.Desired.Addons, r.next)...)
		plan.Findings = append(plan.Findings, api.Finding{Check: blueprint.SubjectReachability, Level: api.FindingWarning,
			Message: "the API server was not asked, so no Kubernetes object is listed or checked"})
	}
	forecast := helm.NewForecast(r.request.Diff)
	compared, _, err := steps.Compare(ctx, r.Deployer, r.next, forecast)
	plan.Changes, plan.Kept = append(plan.Changes, compared.Changes...), forecast.Kept
	plan.ReplacesNodes = withRolls(plan.ReplacesNodes, r.next.Desired.Record, compared.Changes)
	plan.Findings = append(plan.Findings, r.ofThisRequest(forecast.Findings())...)
	// The review has looked at some of the same things.
	plan.Findings = append(plan.Findings, slices.DeleteFunc(compared.Findings, func(found api.Finding) bool {
		return slices.ContainsFunc(plan.Findings, func(known api.Finding) bool { return known.Message == found.Message })
	})...)
	return fitted(plan), err
}

// review also returns, with an error, what it had found until then.
func (g Gate) review(ctx context.Context, stored cluster.Stored, request api.ApplyRequest) (*review, error) {
	request.Spec = spec.WithDefaults(request.Spec)
	r := &review{Gate: g, request: request, stored: stored}
	if err := r.checkExpectations(); err != nil {
		return r, err
	}
	if request.Recover && !stored.Desired.Exists() {
		if err := r.recover(ctx); err != nil {
			return r, err
		}
		r.recovered = true
	}
	if err := r.observeOwners(ctx); err != nil {
		return r, err
	}
	if err := r.applyRules(); err != nil {
		return r, err
	}
	check := r.checkManaged
	if !r.next.Desired.Record.IsManaged() {
		check = r.checkImported
	}
	if err := check(ctx); err != nil || r.blocker != nil {
		return r, err
	}
	if err := r.fetchNewCharts(ctx); err != nil {
		return r, err
	}
	r.scheduleRemovals()
	if err := r.resolveImages(ctx); err != nil {
		return r, err
	}
	r.number()
	if err := r.checkUpgrade(ctx); err != nil {
		return r, err
	}
	if r.AWSOnly {
		return r, nil
	}
	r.checkDrains(ctx)
	r.checkLeavingAWSAuth(ctx)
	if r.stored.Rest != cluster.Awake {
		return r, nil // No webhook answers, and the steps check again.
	}
	return r, r.checkAddonsInCluster(ctx)
}

// applyRules does all that needs no call, so that a refusal by the rules costs none.
func (r *review) applyRules() error {
	was := r.stored.Desired
	r.next = cluster.Stored{Desired: cluster.Desired{Record: inherit(was.Record, r.request.Spec)}, Infrastructure: r.stored.Infrastructure, Paused: r.stored.Paused, Rest: r.stored.Rest}
	next := &r.next.Desired
	// Tags do not tell the revision, so a cluster that is recovered by them alone stays at the first.
	if isNew := !was.Exists() && r.blind == nil; isNew || r.request.UpgradeAddons && next.Record.Revision.Number() < cluster.NewestRevision.Number() {
		next.Record.Revision = cluster.NewestRevision
	}
	if r.taking != nil {
		next.Record.Takeover = r.taking.Begin()
		next.Record = next.Record.Derive()
	}
	if was.Exists() {
		if err := checkInPlace(r.withdrawableRecord(), next.Record); err != nil {
			return err
		}
	}
	return r.settleAddons()
}

// settleAddons resolves the addons, and applies the rules that go by them.
func (r *review) settleAddons() error {
	was, next := r.stored.Desired, &r.next.Desired
	if err := r.resolveAddons(); err != nil {
		return err
	}
	r.next.Adopt = nil
	for _, instance := range next.Addons {
		before, _ := was.Addons.Find(instance.Name)
		pending := slices.Contains(r.stored.Adopt, instance.Name) && before.SamePlace(instance)
		if pending || r.request.Adopt && (r.only == "" || r.only == instance.Name) {
			r.next.Adopt = append(r.next.Adopt, instance.Name)
		}
	}
	return cmp.Or(checkEditorNamespaces(*next), checkServiceAccounts(*next))
}

// newAddons points at the addons that the cluster does not have yet.
func (r *review) newAddons() []*cluster.Addon {
	var added []*cluster.Addon
	for i, instance := range r.next.Desired.Addons {
		if !slices.ContainsFunc(r.stored.Desired.Addons, instance.SamePlace) {
			added = append(added, &r.next.Desired.Addons[i])
		}
	}
	return added
}

// fetchNewCharts finds a chart that cannot be had now, not after a quarter of an hour of provisioning.
func (r *review) fetchNewCharts(ctx context.Context) error {
	for _, instance := range r.next.Desired.Addons {
		was, _ := r.stored.Desired.Addons.Find(instance.Name)
		if err := r.Helm.AllowManifests(); err != nil && !cluster.SameJSON(was.Config.Manifests, instance.Config.Manifests) && instance.Config.Manifests != nil {
			return fmt.Errorf("the addon %s: %w", instance.Name, err)
		}
		if was.Chart() == instance.Chart() || instance.Config.Manifests != nil || r.skipCharts {
			continue
		}
		for _, release := range instance.Releases {
			if err := r.Helm.Fetch(ctx, release.Chart); err != nil {
				return fmt.Errorf("the addon %s: %w", instance.Name, err)
			}
		}
	}
	return nil
}

// scheduleRemovals adds what this spec drops to what earlier ones did, less what it brings back.
func (r *review) scheduleRemovals() {
	removals := slices.Clone(r.stored.Removals)
	for _, was := range slices.Backward(r.stored.Desired.Addons) {
		if !was.External {
			removals = append(removals, cluster.Removal{Addon: was, Purge: r.request.Purge})
		}
	}
	r.next.Removals = slices.DeleteFunc(removals, func(removal cluster.Removal) bool {
		return slices.ContainsFunc(r.next.Desired.Addons, removal.Addon.SamePlace)
	})
}

// Delete checks that a cluster may go in the way that is asked.
func (g Gate) Delete(ctx context.Context, stored cluster.Stored, action api.DeleteAction) error {
	record := stored.Desired.Record
	switch {
	case action != api.ActionDestroy:
		return nil
	case !record.IsManaged():
		return api.Errorf(api.Refused, "%s is an imported cluster, which is not Slipway's to destroy: `slipway detach %[1]s` stops managing it and leaves it running", record.Spec.Name)
	case record.Spec.Protected():
		return api.Errorf(api.Refused, "%s has deletion protection on: apply its spec with `deletionProtection: false` first", record.Spec.Name)
	}
	target, err := g.Connections.Resources(ctx, record)
	if err != nil {
		return err
	}
	return target.CheckDestroy(ctx)
}
