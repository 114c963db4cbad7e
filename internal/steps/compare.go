package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/helm"
	"github.com/slipway-eks/slipway/internal/incluster"
	"github.com/slipway-eks/slipway/internal/kube"
	"github.com/slipway-eks/slipway/internal/resource"
)

// Compare walks a pass's own steps dry, and also returns the infrastructure that they found.
// What would stop one addon is a finding, and the others are still compared. Without a forecast, the objects of releases are not listed.
func Compare(ctx context.Context, deployer incluster.Deployer, stored cluster.Stored, forecast *helm.Forecast) (cluster.Comparison, cluster.Infrastructure, error) {
	w := &walk{job: deployer.DryJob(stored.Desired.Record, stored.Infrastructure).Foreseeing(forecast), awsOnly: deployer.AWSOnly}
	return w.compare(ctx, stored)
}

// Check is [Compare] for a check for drift.
func Check(ctx context.Context, deployer incluster.Deployer, stored cluster.Stored, depth cluster.Depth) (cluster.Comparison, cluster.Infrastructure, error) {
	return (&walk{job: deployer.DryJob(stored.Desired.Record, stored.Infrastructure), depth: depth}).compare(ctx, stored)
}

func (w *walk) compare(ctx context.Context, stored cluster.Stored) (cluster.Comparison, cluster.Infrastructure, error) {
	if w.depth != cluster.DepthNone && (stored.Upgrade == nil || !stored.Upgrade.Undo) {
		w.warnOfOthersUpgrade(ctx, stored.Desired.Record)
	}
	found, err := w.throughAll(ctx, stored)
	return w.Comparison, found, err
}

func (w *walk) throughAll(ctx context.Context, stored cluster.Stored) (cluster.Infrastructure, error) {
	record := stored.Desired.Record
	base := blueprint.Build(cluster.Mirrored{Desired: stored.Desired}, stored.Infrastructure)
	if w.only != nil || w.depth == cluster.DepthNone {
		base.Found = stored.Infrastructure // The steps that find it may be left out.
	}
	err := w.through(ctx, base)
	reached := slices.ContainsFunc(base.Steps, func(step blueprint.Step) bool {
		return step.Subject == blueprint.SubjectReachability && step.State == blueprint.Done
	})
	if !reached && !w.failed[blueprint.SubjectReachability] {
		w.find(blueprint.SubjectReachability, api.FindingWarning, "the addons were not compared, since that needs the API server")
	}
	for _, removal := range stored.Removals {
		if reached && err == nil {
			err = w.through(ctx, blueprint.Remove(record, base.Found, removal))
		}
	}
	for _, install := range stored.Installs() {
		if reached && err == nil {
			err = w.through(ctx, blueprint.Install(record, base.Found, install))
		}
	}
	w.Changes = w.job.Planned()
	return base.Found, err
}

// walk is one dry run.
type walk struct {
	cluster.Comparison
	job     incluster.Job
	awsOnly bool
	depth   cluster.Depth
	// only, unless it is nil, has the steps to take.
	only []cluster.StepName
	// finders has the step that found each change.
	finders []cluster.StepName
	// sightings, unless it is nil, gathers what each step reads.
	sightings *cluster.Sightings
	// failed holds the subjects of this blueprint that have their finding. A second failure mostly follows from the first.
	failed map[string]bool
}

func (w *walk) warnOfOthersUpgrade(ctx context.Context, record cluster.Record) {
	if !record.IsManaged() {
		return
	}
	// The first step reports a failure to read it.
	_ = w.job.InAWS(ctx, func(target resource.Cluster) error {
		live, err := resource.ControlPlane(target).Describe(ctx)
		if err == nil && live.Version.Compare(record.Spec.Version) > 0 {
			w.find(blueprint.SubjectInfrastructure, api.FindingWarning, fmt.Sprintf("someone else has upgraded the control plane to %s: "+
				"`slipway upgrade %s --to %[1]s` brings the rest of the cluster level", live.Version, record.Spec.Name))
		}
		return err
	})
}

func (w *walk) find(subject string, level api.FindingLevel, message string) {
	w.Findings = append(w.Findings, api.Finding{Check: subject, Level: level, Message: message})
}

// through takes the steps in their order, which is one in which they could run.
func (w *walk) through(ctx context.Context, b *blueprint.Blueprint) (err error) {
	w.failed = map[string]bool{}
	needed := w.needed(b)
	for i := range b.Steps {
		switch step := &b.Steps[i]; {
		case !b.Gate(i).Open():
			step.State = blueprint.Undone
		case !needed[i], !step.Action.IsReadAt(w.depth), w.awsOnly && step.Action.NeedsAPIServer() && !blueprint.EnsureIdentity.Is(*step):
			step.State = blueprint.Done
		case blueprint.CheckUnclaimed.Is(*step):
			step.State = blueprint.Done // It looks for conflicts by running the later steps dry, which this walk does anyway.
		default:
			if step.State, err = w.judge(*step, w.take(ctx, b, *step)); err != nil {
				return err
			}
		}
	}
	return nil
}

// take gives a step just what its activity would get.
func (w *walk) take(ctx context.Context, b *blueprint.Blueprint, step blueprint.Step) error {
	params, err := json.Marshal(b.Params(step))
	if err != nil {
		return err
	}
	job := w.job.Next(step.Cluster, b.Found)
	value, err := Do(w.sighting(ctx, step), job, step.Action, params)
	for len(w.finders) < len(w.job.Planned()) {
		w.finders = append(w.finders, nameOf(step))
	}
	for _, warning := range job.Warnings {
		w.find(step.Subject, api.FindingWarning, warning)
	}
	if image, _ := blueprint.EnsureNodeGroup.Value(value); blueprint.EnsureNodeGroup.Is(step) && image.Release != "" {
		w.Images = append(w.Images, image)
	}
	return cmp.Or(err, b.Note(step, value))
}

// judge makes a finding of a failure that trying again at once would not mend. An error that it returns ends the walk.
func (w *walk) judge(step blueprint.Step, err error) (blueprint.State, error) {
	failure, typed := errors.AsType[*api.Error](kube.Classify(awscloud.Classify(err)))
	if !typed || failure.Type == api.CredentialsUnavailable {
		return blueprint.Done, err
	}
	first := !w.failed[step.Subject]
	if first {
		// Only a conflict is sure to stay. A missing Secret, say, may come from an addon before this one.
		level := api.FindingWarning
		if failure.Type == api.Conflict {
			level = api.FindingBlocker
		}
		w.find(step.Subject, level, failure.Message)
	}
	w.failed[step.Subject] = true
	if step.Subject != blueprint.SubjectInfrastructure && step.Subject != blueprint.SubjectReachability {
		return blueprint.Done, nil
	}
	// The infrastructure's first fault is the likelier cause of an API server that cannot be reached.
	if w.Fault == nil || step.Subject == blueprint.SubjectInfrastructure && first {
		w.Fault = failure
	}
	switch unhealthy := slices.Contains([]api.ErrorType{api.Failed, api.NotReady, api.QuotaExceeded}, failure.Type); {
	case step.Subject == blueprint.SubjectInfrastructure && !unhealthy:
		return blueprint.Undone, failure
	case blueprint.EnsureEKSAddon.Is(step), blueprint.ConfigureEKSAddon.Is(step), blueprint.EnsureNodeGroup.Is(step):
		return blueprint.Done, nil // The rest of the plan may hold the cure.
	default:
		return blueprint.Undone, nil
	}
}
