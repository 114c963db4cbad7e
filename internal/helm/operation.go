package helm

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-eks/slipway/internal/kube"
)

// operation brings one release to its target, under the release's Lease.
type operation struct {
	manager *Manager
	cluster *kube.Client
	logger  *slog.Logger
	want    target
	archive []byte

	outcome Outcome
	// unproven says that the outcome's revision has never been seen ready.
	unproven bool
	// prepared says that BeforeWait has been called.
	prepared bool
}

func (o *operation) run(ctx context.Context) error {
	// The Lease's previous holder may have done the work, or have died in it.
	last, err := lastRevision(ctx, o.cluster, o.want)
	if err != nil {
		return err
	}
	current := classify(last, o.want, time.Now())
	if current == stateInterrupted {
		status := last.Info.Status
		if err := markFailed(ctx, o.cluster, last); err != nil {
			return err
		}
		o.changed(ctx, fmt.Sprintf("marked revision %d of %s as failed: it was left %s", last.Version, last.Name, status))
		current = classify(last, o.want, time.Now())
	}
	switch current {
	case stateInSync:
		return o.found(ctx, last)
	case stateAbsent, stateHooksOwed:
		return o.deploy(ctx, verbInstall, last)
	case stateFailed, stateOutdated:
		return o.deploy(ctx, verbUpgrade, last)
	default:
		return refusal(current, last, o.want)
	}
}

// found takes a revision that is as wanted for the outcome.
func (o *operation) found(ctx context.Context, last *release.Release) (err error) {
	o.outcome.Revision, o.unproven = last.Version, marked(last, labelUnproven)
	o.outcome.Objects, err = manifestObjects(ctx, o.cluster, last.Manifest, o.want.Namespace)
	return err
}

// verb is a Helm action, as it is reported when it is done.
type verb string

const (
	verbInstall verb = "installed"
	verbUpgrade verb = "upgraded"
)

// deploy writes the revision after last, which is nil if there is none.
func (o *operation) deploy(ctx context.Context, how verb, last *release.Release) error {
	fallback, err := o.fallback(ctx, how, last)
	if err != nil {
		return err
	}
	if err := o.cluster.EnsureNamespace(ctx, o.want.Namespace); err != nil {
		return err
	}
	if err := o.applyCRDs(ctx, how, last); err != nil {
		return err
	}
	session, err := newSession(ctx, o.cluster, o.want, o.logger)
	if err != nil {
		return err
	}
	giveBack, err := o.manager.renderSlot(ctx)
	if err != nil {
		return err
	}
	defer giveBack()
	session.records.beforeCreate = giveBack
	if last != nil && last.Info.Status == release.StatusFailed {
		session.failedManifest = last.Manifest
	}
	// With a revision to go back to, the new one stays pending until it is ready.
	// So a crash leaves the good one deployed, and Helm never prunes it.
	session.mustBeReady, session.waitReady = fallback != nil, o.waitReady
	o.unproven = o.want.ReadyTimeout > 0 && fallback == nil
	session.records.unproven = o.unproven

	deployed, err := o.act(ctx, session, how)
	giveBack()
	if err != nil {
		err = session.explain(err)
		if fallback != nil && ctx.Err() == nil && (session.records.revision != nil || last.Version != fallback.Version) {
			return o.rollBack(ctx, fallback, err)
		}
		return err
	}
	if err := session.records.updateErr; err != nil {
		return session.explain(err)
	}
	o.outcome.Revision, o.outcome.Objects = deployed.Version, session.rendered
	o.changed(ctx, fmt.Sprintf("%s %s %s (revision %d)", how, o.want.Name, o.want.Chart.Version, deployed.Version))
	for _, adopted := range session.adoptedNames() {
		o.changed(ctx, "adopted "+adopted)
	}
	return nil
}

// act calls Run, not RunWithContext, which returns on cancellation while Helm
// goes on writing. The session's transport stops it instead.
func (o *operation) act(ctx context.Context, session *session, how verb) (*release.Release, error) {
	chart, err := loadChart(o.archive)
	if err != nil {
		return nil, err
	}
	for _, name := range dropExternalSchemas(chart) {
		o.logger.WarnContext(ctx, "values are not validated: the chart's schema refers to other files", "chart", name)
	}
	labels := o.want.Owner.Labels()
	labels[labelRepository] = repositoryDigest(o.want.Chart)
	// Helm's own check of ownership stops at the first object, and trusts the
	// manifest of a failed revision. TakeOwnership leaves it to this one.
	guard := inspector(session.checkRendered)

	if how == verbInstall {
		install := action.NewInstall(session.config)
		install.ReleaseName, install.Namespace = o.want.Name, o.want.Namespace
		install.Labels, install.Timeout = labels, o.want.waitTimeout()
		install.PostRenderer, install.TakeOwnership = guard, true
		install.Replace = true
		install.SkipCRDs = true
		install.Wait = true // kubeClient.Wait decides whether to wait.
		return install.Run(chart, o.want.chartValues())
	}
	upgrade := action.NewUpgrade(session.config)
	upgrade.Namespace = o.want.Namespace
	upgrade.Labels, upgrade.Timeout = labels, o.want.waitTimeout()
	upgrade.PostRenderer, upgrade.TakeOwnership = guard, true
	upgrade.ResetValues = true
	upgrade.MaxHistory = maxHistory
	upgrade.Wait = true
	return upgrade.Run(o.want.Name, chart, o.want.chartValues())
}

// applyCRDs applies the chart's crds folders, which Helm would never update.
func (o *operation) applyCRDs(ctx context.Context, how verb, last *release.Release) error {
	giveBack, err := o.manager.renderSlot(ctx)
	if err != nil {
		return err
	}
	crds, err := chartCRDs(o.archive, o.want)
	giveBack()
	if err != nil {
		return err
	}
	adopting := last != nil && kube.OwnerOf(last.Labels) != o.want.Owner
	ours := func(live *unstructured.Unstructured) bool {
		owner := kube.OwnerOf(live.GetLabels())
		// A CRD that another release holds as a template is left to it. This one may have moved its own to the folder.
		return releaseOf(live) == o.want.id() || releaseOf(live) == releaseName{} && (owner == o.want.Owner || adopting && owner.ClusterID != o.want.Owner.ClusterID)
	}
	changes, err := o.cluster.ApplyCRDs(ctx, o.want.Owner, crds, ours, o.want.Timeout)
	if how == verbUpgrade {
		for _, change := range changes {
			o.changed(ctx, change)
		}
	}
	return err
}

func (o *operation) changed(ctx context.Context, change string) {
	o.outcome.Changes = append(o.outcome.Changes, change)
	o.logger.DebugContext(ctx, "changed a Helm release", "change", change)
}

// inspector is a post-renderer that reads the manifest and may refuse it.
type inspector func(manifest string) error

func (inspect inspector) Run(manifest *bytes.Buffer) (*bytes.Buffer, error) {
	return manifest, inspect(manifest.String())
}
