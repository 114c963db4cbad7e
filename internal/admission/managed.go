package admission

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-eks/slipway/api"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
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
	acting := r.worker
	if r.AWSOnly {
		acting.PrincipalARN = fmt.Sprintf("arn:%s:iam::%s:role/%s", acting.Partition, acting.Account, workerPlaceholder)
	}
	if err := defaultAdmin(record, acting); err != nil {
		return offer, nil, err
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

// defaultAdmin fills in an omitted access.admin.
func defaultAdmin(record *cluster.Record, worker awscloud.Identity) error {
	if !worker.IsRoot() {
		record.DefaultAdmin = cmp.Or(record.DefaultAdmin, worker.PrincipalARN)
	}
	switch {
	case record.Spec.Access.Admin != nil:
	case record.DefaultAdmin == "":
		return api.Invalid(api.Problem{Field: "access.admin", Message: "is needed, since the worker acts as the account's root user, who cannot assume the admin role: " +
			"name an IAM role or user, or run the worker as one"})
	default:
		record.Spec.Access.Admin = []string{record.DefaultAdmin}
	}
	return nil
}

func (r *review) checkManaged(ctx context.Context) error {
	offer, problems, err := r.checkAccount(ctx)
	if err != nil {
		return err
	}
	next := &r.next.Desired
	r.next.Calendar = offer.Calendar
	if r.taking != nil {
		err = r.enterOwners(ctx)
	} else if next.Record.IsTakenOver() && !r.AWSOnly {
		err = r.reviseInstallations(ctx)
	}
	if err != nil || r.blocker != nil {
		return err
	}
	asked, isNew := next.Record.Spec.Version, !r.stored.Desired.Exists()
	var unoffered []api.Problem
	if isNew && r.taking == nil {
		next.Record.Spec.Version, unoffered = chooseVersion(asked, offer, next.Addons, r.Catalog)
	} else if r.versionStep() > 0 {
		unoffered = checkOffered(asked, offer)
	}
	have := existingGroups{stored: r.stored.Desired.Record.Spec.NodeGroups}
	if r.blind != nil {
		have.names = r.blind.nodeGroups
	} else if r.taking != nil {
		have.stored = r.taking.groups
	}
	if problems = slices.Concat(unoffered, resolve(&next.Record, offer, isNew, have), problems, checkVersionBound(r.stored, r.next)); len(problems) > 0 {
		return api.Invalid(problems...)
	}
	if r.taking != nil {
		if err := r.matchOwners(); err != nil {
			return err
		}
	}
	r.findings = append(r.findings, driverWarnings(next.Record.Spec.NodeGroups, offer)...)
	if asked == "" {
		// Which chart an addon gets may depend on the version.
		if err := r.resolveAddons(); err != nil {
			return err
		}
	}
	for _, instance := range r.newAddons() {
		if err := checkRunsOn(*instance, next.Record.Spec.Version); err != nil {
			return err
		}
	}
	for i, instance := range next.Addons {
		// One that had its role by IRSA while the cluster was imported keeps it.
		next.Addons[i].Credentials.PodIdentity = instance.Identity != nil && instance.Credentials.OIDCIssuer == ""
	}
	return r.DryJob(next.Record, r.next.Infrastructure).InAWS(ctx, func(target resource.Cluster) error { return r.checkResources(ctx, target) })
}

// checkResources holds a resolved spec against what exists under its names.
func (r *review) checkResources(ctx context.Context, target resource.Cluster) (err error) {
	if record := r.next.Desired.Record; record.IsTakenOver() {
		err = r.checkTakenOver(ctx, target)
	} else if !r.stored.Desired.Exists() && !r.recovered {
		err = checkNoRemains(ctx, target, record.Spec)
	}
	if err != nil {
		return err
	}
	if _, err = resource.Network(target).Preflight(ctx, false); err != nil {
		return err
	}
	if err := r.findEmptied(ctx, target); err != nil {
		return err
	}
	if err := r.resolveEKSAddons(ctx, target); err != nil {
		return err
	}
	return r.checkSupplied(ctx)
}

// checkVersionBound is for the settings that hold only at some versions, which a spec need not name.
func checkVersionBound(stored, next cluster.Stored) (problems []api.Problem) {
	was, is := stored.Desired.Record.Spec, next.Desired.Record.Spec
	running := cmp.Or(was.Version, is.Version)
	if support := next.Calendar.Of(running); is.SupportPolicy == api.PolicyStandard && was.SupportPolicy != is.SupportPolicy && support != nil && support.Tier == api.SupportExtended {
		problems = append(problems, api.Problem{Field: "supportPolicy", Message: fmt.Sprintf("cannot be standard on Kubernetes %s, whose standard support has ended", running)})
	}
	pinned := func(field string, image api.NodeImage) {
		switch field += ".image.release"; {
		case image.Release == "":
		case next.Upgrade != nil && next.Upgrade.To != "":
			problems = append(problems, api.Problem{Field: field, Message: "would hold the nodes back; drop it for the upgrade, and pin again afterwards"})
		case image.Family != api.ImageBottlerocket && !strings.HasPrefix(image.Release, string(is.Version)+"."):
			problems = append(problems, api.Problem{Field: field, Message: fmt.Sprintf("is not for the cluster's version, %s", is.Version)})
		}
	}
	for i, group := range is.NodeGroups {
		pinned(fmt.Sprintf("nodeGroups[%d]", i), group.Image)
	}
	for i, pool := range is.NodePools {
		pinned(fmt.Sprintf("nodePools[%d]", i), pool.Image)
	}
	return problems
}

func checkRunsOn(instance cluster.Addon, version api.Version) error {
	if instance.RunsOn(version) {
		return nil
	}
	return api.Errorf(api.Refused, "%s %s does not run on Kubernetes %s: choose a chart version that does", instance.Name, instance.Version(), version)
}
