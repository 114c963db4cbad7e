package incluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway-eks/slipway/api"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/resource"
)

// DestroyCommand removes what carries an id under a spec's name, in its region and account.
func DestroyCommand(spec api.Spec, id string) string {
	command := fmt.Sprintf("slipway destroy %s --recover --region %s --id %s", spec.Name, spec.AWS.Region, id)
	if spec.AWS.RoleARN != "" {
		command += " --role-arn " + spec.AWS.RoleARN
	}
	if spec.AWS.ExternalID != "" {
		command += " --external-id " + spec.AWS.ExternalID
	}
	return command
}

// withEarlierRemains adds to what stays all that an earlier cluster of the name has left. One that has a control plane is no leftover.
func (j Teardown) withEarlierRemains(ctx context.Context, target resource.Cluster, kept []api.Resource) ([]api.Resource, error) {
	all, err := resource.Account(target).Remains(ctx)
	if api.TypeOf(awscloud.Classify(err)) == api.AccessDenied {
		j.Warnings = append(j.Warnings, "what an earlier cluster of this name may have left is not listed: "+awscloud.Describe(err))
		return kept, nil
	}
	for _, remains := range all {
		if remains.ID == j.record.ID || remains.ControlPlane != nil {
			continue
		}
		for _, item := range remains.Resources {
			kept = slices.DeleteFunc(kept, func(other api.Resource) bool { return other.Kind == item.Kind && other.ID == item.ID })
			item.Reason = fmt.Sprintf("an earlier cluster of this name left it; once this one is gone, `%s` removes it", DestroyCommand(j.record.Spec, remains.ID))
			kept = append(kept, item)
		}
	}
	return kept, err
}
