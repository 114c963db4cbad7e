package activities

import (
	"context"
	"encoding/json"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/admission"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/spec"
)

// maxStoredBytes leaves room in Temporal's payloads for the rest of a cluster's state.
const maxStoredBytes = 768 << 10

// Admission asks whether a cluster takes a request.
type Admission struct {
	// Name is the cluster that was asked.
	Name   string         `json:"name"`
	Stored cluster.Stored `json:"stored"`
	// Request is as its sender wrote it, so that a misspelt key is noticed.
	Request json.RawMessage `json:"request"`
	// Waiter is the workflow that the request names as its sender, and UpdateID the id under which it came.
	Waiter   *Execution `json:"waiter,omitempty"`
	UpdateID string     `json:"updateId,omitempty"`
}

// admit reads a request strictly, and has it judged.
func admit[Request any](
	ctx context.Context, a *Activities, in Admission,
	decode func([]byte) (Request, error), judge func(admission.Gate, context.Context, cluster.Stored, Request) (cluster.Stored, error),
) (cluster.Stored, error) {
	request, err := decode(in.Request)
	if err != nil {
		return cluster.Stored{}, err
	}
	gate := a.Gate
	if gate.Stamp, err = a.stamp(ctx, in); err != nil {
		return cluster.Stored{}, err
	}
	gate.RunID = caller(ctx).RunID
	return admitted(judge(gate, ctx, in.Stored, request))
}

// admitted refuses what a cluster's workflow has no room for. Any one spec fits, but the addons that earlier ones have dropped add up.
func admitted(next cluster.Stored, err error) (cluster.Stored, error) {
	if err != nil {
		return cluster.Stored{}, err
	}
	for i := range next.Removals {
		config := &next.Removals[i].Addon.Config
		config.Values, config.Manifests = nil, nil // A deletion does not read them.
	}
	if encoded, err := json.Marshal(next); err != nil || len(encoded) <= maxStoredBytes && len(next.Removals) <= api.MaxAddons {
		return next, err
	}
	return cluster.Stored{}, api.Errorf(api.Refused, "with the %d addons that are still to be deleted, this is more than a cluster can store (%d KiB, and %d deletions): "+
		"let those deletions finish, or make the change in two steps", len(next.Removals), maxStoredBytes>>10, api.MaxAddons)
}

func (in Admission) checkName(field, name string) error {
	if name != in.Name {
		return api.Invalid(api.Problem{Field: field, Message: "is " + name + ", but the request went to the cluster " + in.Name})
	}
	return nil
}

// AdmitApply returns what is to be stored for an apply request. So do the next three for theirs.
func (a *Activities) AdmitApply(ctx context.Context, in Admission) (cluster.Stored, error) {
	return admit(ctx, a, in, spec.DecodeApply, func(gate admission.Gate, ctx context.Context, stored cluster.Stored, request api.ApplyRequest) (cluster.Stored, error) {
		if err := in.checkName("spec.name", request.Spec.Name); err != nil {
			return cluster.Stored{}, err
		}
		gate, err := a.withEarlier(ctx, gate, stored, request)
		if err != nil {
			return cluster.Stored{}, err
		}
		return gate.Apply(ctx, stored, request)
	})
}

// AdmitInstallAddon judges an install-addon request.
func (a *Activities) AdmitInstallAddon(ctx context.Context, in Admission) (cluster.Stored, error) {
	return admit(ctx, a, in, spec.DecodeAddon, admission.Gate.InstallAddon)
}

// AdmitConfigureAddon judges a configure-addon request.
func (a *Activities) AdmitConfigureAddon(ctx context.Context, in Admission) (cluster.Stored, error) {
	return admit(ctx, a, in, spec.DecodeAddon, admission.Gate.ConfigureAddon)
}

// AdmitDeleteAddon judges a delete-addon request.
func (a *Activities) AdmitDeleteAddon(ctx context.Context, in Admission) (cluster.Stored, error) {
	return admit(ctx, a, in, spec.DecodeDeleteAddon, admission.Gate.DeleteAddon)
}

// Plan says what an apply request would do.
func (a *Activities) Plan(ctx context.Context, raw json.RawMessage) (api.Plan, error) {
	request, err := spec.DecodeApply(raw)
	if err != nil {
		return api.Plan{}, err
	}
	found, stored, err := a.storedFor(ctx, request)
	switch {
	case err != nil:
		return api.Plan{}, err
	case found.state.Deletion != nil:
		return api.Plan{
			Name: found.name, Generation: stored.Desired.Generation, Findings: []api.Finding{},
			Changes: []api.Change{{Action: api.ChangeDelete, Kind: "cluster", Name: found.name, Detail: found.deletionNote()}},
		}, nil
	}
	gate, err := a.withEarlier(ctx, a.Gate, stored, request)
	if err != nil {
		return api.Plan{}, err
	}
	plan, err := gate.Plan(ctx, stored, request)
	if found.recalled() {
		// As for any recovery, the plan is made against a cluster that Temporal does not run.
		plan.Generation, plan.Recovered = 0, &stored.Desired.Record.Spec
	}
	return plan, err
}

// Diagnose lists what would stop an apply request.
func (a *Activities) Diagnose(ctx context.Context, raw json.RawMessage) (api.Diagnosis, error) {
	request, err := spec.DecodeApply(raw)
	if err != nil {
		return api.Diagnosis{}, err
	}
	found, stored, err := a.storedFor(ctx, request)
	if err != nil {
		return api.Diagnosis{}, err
	}
	if found.state.Deletion != nil {
		return api.Diagnosis{Name: found.name, Findings: []api.Finding{{Check: "Spec", Level: api.FindingBlocker, Message: found.deletionNote()}}}, nil
	}
	return a.Gate.Diagnose(ctx, stored, request)
}

// storedFor finds what a request would be judged against.
func (a *Activities) storedFor(ctx context.Context, request api.ApplyRequest) (whereabouts, cluster.Stored, error) {
	found, err := a.locate(ctx, request.Spec.Name, request.Recover)
	stored := found.state.Stored
	if found.running {
		stored, err = ask[cluster.Stored](ctx, a, found.name, "", QueryStored)
	}
	if err == nil && found.conflict != nil {
		err = found.conflict
	}
	return found, stored, err
}

// admissionFields is an [Admission] without its method.
type admissionFields Admission

// UnmarshalJSON is as strict as that of [Input].
func (in *Admission) UnmarshalJSON(data []byte) error {
	return cluster.DecodeWhole(data, (*admissionFields)(in))
}
