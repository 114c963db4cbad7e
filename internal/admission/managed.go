package admission

import (
	"cmp"
	"context"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/resource"
)

// checkAccount resolves who the worker is, and what the account has for the spec.
func (r *review) checkAccount(ctx context.Context) (offer resource.Offer, problems []api.Problem, err error) {
	record := &r.next.Desired.Record
	if r.worker, err = r.Connections.Worker(ctx, record.Spec); err != nil {
		return offer, nil, err
	}
	record.Spec.AWS.AccountID, record.Partition = r.worker.Account, r.worker.Partition
	record.DefaultAdmin = cmp.Or(record.DefaultAdmin, r.worker.PrincipalARN)
	if record.Spec.Access.Admin == nil {
		record.Spec.Access.Admin = []string{record.DefaultAdmin}
	}
	if problems, err = r.resolveZones(ctx); err != nil || !record.IsManaged() {
		return offer, problems, err
	}
	target, err := r.Connections.Resources(ctx, *record)
	if err == nil {
		offer, err = resource.Account(target).Offer(ctx)
	}
	return offer, problems, err
}

func (r *review) checkManaged(ctx context.Context) error {
	offer, problems, err := r.checkAccount(ctx)
	if err != nil {
		return err
	}
	next := &r.next.Desired
	if r.versionStep() > 0 {
		problems = append(problems, checkOffered(next.Record.Spec.Version, offer)...)
	}
	if problems = append(resolve(&next.Record, next.Addons, offer, !r.stored.Desired.Exists()), problems...); len(problems) > 0 {
		return api.Invalid(problems...)
	}
	for _, instance := range r.newAddons() {
		if err := checkRunsOn(*instance, next.Record.Spec.Version); err != nil {
			return err
		}
	}
	for i, instance := range next.Addons {
		next.Addons[i].Credentials.PodIdentity = instance.Identity != nil
	}
	target, err := r.Connections.Resources(ctx, next.Record)
	if err != nil {
		return err
	}
	if !r.stored.Desired.Exists() && !r.recovered {
		if err := checkNoRemains(ctx, target, next.Record.Spec); err != nil {
			return err
		}
	}
	_, err = resource.Network(target).Preflight(ctx, false)
	return err
}

func checkRunsOn(instance cluster.Addon, version api.Version) error {
	if instance.RunsOn(version) {
		return nil
	}
	return api.Errorf(api.Refused, "%s %s does not run on Kubernetes %s: choose a chart version that does", instance.Name, instance.Version(), version)
}
