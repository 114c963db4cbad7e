package incluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway-eks/slipway/api"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/eks"
	"github.com/slipway-eks/slipway/internal/kube"
)

// Compare runs a pass's own steps dry. What would stop one addon is a finding, and the others are still compared.
func (d Deployer) Compare(ctx context.Context, stored cluster.Stored) (cluster.Comparison, error) {
	c := comparer{Job: d.DryJob(stored.Desired.Record, stored.Infrastructure)}
	err := c.compare(ctx, stored)
	c.Changes = c.Planned
	return c.Comparison, err
}

type comparer struct {
	*Job
	cluster.Comparison
}

func (c *comparer) compare(ctx context.Context, stored cluster.Stored) error {
	if c.record.IsManaged() {
		err := c.InAWS(ctx, func(target *eks.Cluster) error {
			// A failure to read it is the plan's to report.
			if live, err := target.Describe(ctx); err == nil && live.Version.Compare(c.record.Spec.Version) > 0 {
				c.Warnings = append(c.Warnings, fmt.Sprintf("someone else has upgraded the control plane to %s: "+
					"`slipway upgrade %s --to %[1]s` brings the rest of the cluster level", live.Version, c.record.Spec.Name))
			}
			return target.PlanInfrastructure(ctx, !c.unborn())
		})
		if failure, err := c.note("Infrastructure", err); err != nil {
			return err
		} else if c.Fault = failure; failure != nil && !slices.Contains([]api.ErrorType{api.Failed, api.NotReady, api.QuotaExceeded}, failure.Type) {
			return failure // Those three only say that something is unhealthy, after a whole plan.
		}
	}
	if failure, err := c.note("Reachability", c.Reach(ctx)); err != nil || failure != nil {
		c.Fault = cmp.Or(c.Fault, failure)
		return err
	}
	if _, err := c.note("Ownership", c.EnsureMirror(ctx, cluster.Mirrored{Desired: stored.Desired})); err != nil {
		return err
	}
	for _, removal := range stored.Removals {
		if _, err := c.note(removal.Addon.Name, c.RemoveAddon(ctx, removal)); err != nil {
			return err
		}
	}
	for _, install := range stored.Installs() {
		if _, err := c.note(install.Addon.Name, c.install(ctx, install)); err != nil {
			return err
		}
	}
	return nil
}

// note turns the job's warnings, and a failure that trying again at once would not mend, into findings. It returns any other error.
func (c *comparer) note(check string, err error) (*api.Error, error) {
	for _, warning := range c.Warnings {
		c.Findings = append(c.Findings, api.Finding{Check: check, Level: api.FindingWarning, Message: warning})
	}
	c.Warnings = nil
	failure, typed := errors.AsType[*api.Error](kube.Classify(awscloud.Classify(err)))
	if !typed || failure.Type == api.CredentialsUnavailable {
		return nil, err
	}
	// Only a conflict is sure to stay: a missing Secret, say, may come from an addon before this one.
	level := api.FindingWarning
	if failure.Type == api.Conflict {
		level = api.FindingBlocker
	}
	c.Findings = append(c.Findings, api.Finding{Check: check, Level: level, Message: failure.Message})
	return failure, nil
}

// install takes the steps of InstallAddon one after another.
func (j *Job) install(ctx context.Context, install cluster.Install) error {
	instance := install.Addon
	if instance.Name == api.AddonAWSAuth {
		return errors.Join(j.EnsureAccessRoles(ctx), j.EnsureRBAC(ctx, instance.Config.IgnoreDrift), j.EnsureMappings(ctx))
	}
	var faults []error
	if instance.HasRole() {
		faults = append(faults, j.EnsureRole(ctx, instance))
	}
	if instance.HasRole() && instance.Credentials.PodIdentity {
		faults = append(faults, j.EnsurePodIdentity(ctx, install))
	}
	for index := range instance.Releases {
		faults = append(faults, j.EnsureRelease(ctx, install, index))
	}
	return errors.Join(append(faults, j.EnsureObjects(ctx, instance))...)
}
