package rollout

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/spec"
)

// request makes the change on the spec that the cluster has now.
func (t *turn) request() (request api.ApplyRequest, err error) {
	change := t.Rollout.Change
	request = api.ApplyRequest{Spec: t.stored.Desired.Record.Spec, UpgradeAddons: change.Addons, AllowDelete: t.Rollout.AllowDelete, IgnoreFindings: t.Rollout.IgnoreFindings}
	planned := t.member.Planned
	switch at := slices.IndexFunc(change.Specs, func(spec api.Spec) bool { return spec.Name == t.member.Name }); {
	case change.Version != "" && request.Spec.Mode == api.ModeImported:
		err = api.Errorf(api.Refused, "it is imported, and its version is its owner's to change")
	case change.Version.Compare(request.Spec.Version) > 0:
		request.Spec.Version = change.Version
	case change.NodeImage && planned == nil:
		request.UpgradeNodeImage = true
	case change.Patch != nil:
		request.Spec, err = spec.Patch(request.Spec, change.Patch)
	case at >= 0:
		request.Spec = change.Specs[at]
		if planned != nil && t.movedOn(planned.Generation) != "" {
			err = api.Errorf(api.Conflict, "%s, and the whole spec would undo that", t.movedOn(planned.Generation))
		}
	}
	if planned != nil {
		request.ExpectedCatalog, request.NodeImages = planned.Catalog, planned.NodeImages
	}
	return request, err
}

func (t *turn) plan(ctx context.Context) (Result, error) {
	request, err := t.request()
	if err != nil {
		return Result{}, err
	}
	plan, err := t.fleet.Plan(ctx, request)
	if err != nil {
		return Result{}, err
	}
	for _, finding := range plan.Findings {
		if finding.Level == api.FindingBlocker {
			return Result{}, api.Errorf(api.Refused, "%s: %s", cmp.Or(finding.ID, finding.Check), finding.Message)
		}
	}
	if plan.NeedsAllowDelete && !request.AllowDelete {
		return Result{}, api.Errorf(api.Refused, "the change deletes or replaces something, so the rollout needs `allowDelete: true`")
	}
	planned := Planned{ID: t.status.ID, Generation: t.stored.Desired.Generation, Catalog: plan.Catalog}
	if t.Rollout.Change.NodeImage {
		planned.NodeImages = plan.NodeImages
	}
	return Result{Outcome: Succeeded, Planned: &planned, Message: summarize(plan)}, nil
}

func summarize(plan api.Plan) string {
	var parts []string
	for _, change := range plan.Changes {
		if change.Kind == "stored spec" {
			parts = append(parts, change.Detail)
		}
	}
	if len(plan.ReplacesNodes)+len(plan.NodeImages) > 0 {
		parts = append(parts, "replaces nodes")
	}
	if plan.NeedsAllowDelete {
		parts = append(parts, "deletes or replaces something")
	}
	return cmp.Or(strings.Join(parts, "; "), "has the change already")
}

// undoRequest may delete, since that takes away only what the rollout has added.
func (t *turn) undoRequest(ctx context.Context) (api.ApplyRequest, error) {
	if moves := t.member.Planned.NodeImages; t.Rollout.Change.NodeImage {
		request := api.ApplyRequest{Spec: t.stored.Desired.Record.Spec, IgnoreFindings: t.Rollout.IgnoreFindings}
		for _, move := range moves {
			request.NodeImages = append(request.NodeImages, api.ImageMove{Nodes: move.Nodes, From: move.To, To: move.From})
		}
		return request, nil
	}
	earlier, err := t.fleet.Rollback(ctx, t.stored, t.member.Before)
	request := earlier.Request
	request.AllowDelete, request.IgnoreFindings = true, t.Rollout.IgnoreFindings
	request.UndoUpgrade, request.Spec.Version = earlier.Version != request.Spec.Version, earlier.Version
	return request, err
}

// send holds only for the generation that was looked at. So of two rollouts that find a cluster free, one gets it.
func (t *turn) send(ctx context.Context, verb Verb, result *Result) (err error) {
	var request api.ApplyRequest
	reason := t.Rollout.Reason
	if verb == Undo {
		request, err = t.undoRequest(ctx)
		reason = "undoes the rollout"
	} else {
		request, err = t.request()
	}
	if err != nil {
		return err
	}
	seen := t.stored.Desired.Generation
	request.ExpectedGeneration, request.ExpectedID = &seen, t.member.Planned.ID
	request.Rollout, request.Attribution = t.Rollout.Name, api.Attribution{By: t.Rollout.By, Reason: reason}
	accepted, err := t.fleet.Submit(ctx, request)
	if api.TypeOf(err) == api.Conflict {
		if status, unknown := t.fleet.Status(ctx, t.member.Name); unknown != nil || status.Generation != seen {
			return api.Errorf(api.Unavailable, "it has just been changed")
		}
	}
	if accepted.Changed && verb == Change {
		result.Before, result.Generation = cmp.Or(result.Before, seen), accepted.Generation
	}
	return err
}
