package activities

import (
	"context"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/incluster"
	"github.com/slipway-eks/slipway/internal/lifecycle"
	"github.com/slipway-eks/slipway/internal/spec"
)

// DeleteAdmission asks whether a cluster takes a delete request.
type DeleteAdmission struct {
	Admission
	// Teardown is what a destroy that has begun knows.
	Teardown cluster.Teardown `json:"teardown,omitzero"`
}

// AdmittedDelete is the outline of a delete request's result, which for a dry run is all of it.
type AdmittedDelete = lifecycle.Deletion

// AdmitDelete judges a delete request.
func (a *Activities) AdmitDelete(ctx context.Context, in DeleteAdmission) (result AdmittedDelete, err error) {
	request, err := spec.DecodeDelete(in.Request)
	if err != nil {
		return result, err
	}
	if err := in.checkName("name", request.Name); err != nil {
		return result, err
	}
	result.DeleteResult = api.DeleteResult{Name: request.Name, Action: request.Action, DryRun: request.DryRun, Removed: []api.Resource{}, Kept: []api.Resource{}}
	if !in.Stored.Desired.Exists() {
		if !request.Recover {
			return result, noCluster(request.Name)
		}
		if in.Stored, err = a.Gate.FindLost(ctx, request); err != nil {
			return result, err
		}
		result.Recovered = &in.Stored
	}
	record := &in.Stored.Desired.Record
	if request.ID != "" && request.ID != record.ID {
		return result, api.Errorf(api.Conflict, "the request is for the cluster with the id %s, but %s is now another, with the id %s", request.ID, request.Name, record.ID)
	}
	if region := record.Spec.AWS.Region; request.Region != "" && request.Region != region {
		return result, api.Errorf(api.Conflict, "the request is for %s, but the cluster %s that Temporal knows is in the region %q, and has the name until it is deleted",
			request.Region, request.Name, region)
	}
	if result.ID, result.Said = record.ID, request.Attribution; in.Stored.Rest != cluster.Awake {
		result.Warnings = []string{map[api.DeleteAction]string{
			api.ActionDestroy: "the cluster sleeps, so its node groups start first: its controllers must let go of load balancers and volumes",
			api.ActionDetach:  "the cluster sleeps, so it is woken first",
			api.ActionForget:  "the cluster sleeps, and stays so: `slipway wake " + request.Name + "` must come first if it is to have nodes",
		}[request.Action]}
	}
	if request.RoleARN != "" {
		if !record.UsesAWS() {
			return result, api.Invalid(api.Problem{Field: "roleArn", Message: "is given, but " + request.Name + " has no AWS account"})
		}
		// The account stays, so a role of any other is refused.
		record.Spec.AWS.RoleARN, record.Spec.AWS.ExternalID = request.RoleARN, request.ExternalID
		result.AWS = &record.Spec.AWS
	}
	if err := a.Gate.Delete(ctx, in.Stored, request.Action); err != nil {
		return result, err
	}
	var listed cluster.Survey
	switch job := a.Deployer.Job(*record, in.Stored.Infrastructure, ""); {
	case request.Action == api.ActionForget:
		listed.Kept = []api.Resource{{Kind: "cluster", ID: record.Spec.EKSName(),
			Reason: "forget touches only Temporal: all that is marked " + api.KeyClusterID + "=" + record.ID + " stays, and is billed"}}
	case request.Action == api.ActionDetach:
		// A real detach is previewed too, so that what would stop it is found while the cluster still takes changes.
		listed.Inventory, err = incluster.Detachment(job).Preview(ctx, in.Stored.Present())
	case request.DryRun:
		listed, err = incluster.Teardown(job).Survey(ctx, in.Teardown)
		result.Warnings = append(result.Warnings, job.Warnings...)
	}
	result.Removed, result.Kept = append(result.Removed, listed.Owned...), append(result.Kept, listed.Kept...)
	return result, err
}

// UnmarshalJSON is as strict as that of [Input].
func (in *DeleteAdmission) UnmarshalJSON(data []byte) error {
	var fields struct {
		admissionFields
		Teardown cluster.Teardown `json:"teardown"`
	}
	err := cluster.DecodeWhole(data, &fields)
	*in = DeleteAdmission{Admission(fields.admissionFields), fields.Teardown}
	return err
}
