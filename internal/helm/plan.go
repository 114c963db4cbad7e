package helm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/release"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/kube"
)

const (
	kindRelease = "Helm release"
	// maxShownValue keeps a dashboard or a certificate from filling a plan.
	maxShownValue = 120
)

// Plan returns what [Manager.Ensure] would do, or the Conflict that it would
// meet, and writes nothing. cluster is nil if it does not exist yet. Old values
// are never shown, and nor are new ones that hold any of the release's Secrets.
func (m *Manager) Plan(ctx context.Context, cluster *kube.Client, release Release) ([]api.Change, error) {
	defer hideFromStandardLog(release.Secrets)()
	changes, err := m.plan(ctx, cluster, release)
	return changes, release.failure(err)
}

func (m *Manager) plan(ctx context.Context, cluster *kube.Client, wanted Release) ([]api.Change, error) {
	want, err := newTarget(wanted)
	if err != nil {
		return nil, err
	}
	var last *release.Release
	if cluster != nil {
		if last, err = lastRevision(ctx, cluster, want); err != nil {
			return nil, err
		}
	}
	current := classify(last, want, time.Now())
	if err := refusal(current, last, want); err != nil || current == stateInSync {
		return nil, err
	}
	change := api.Change{Action: api.ChangeUpdate, Kind: kindRelease, Name: want.id().String()}
	if current == stateAbsent {
		change.Action, last = api.ChangeCreate, nil
	}
	lines := describeChange(last, want)
	if cluster != nil {
		adopted, err := m.newOperation(cluster, want).preview(ctx, last != nil && current != stateHooksOwed)
		if err != nil {
			return nil, err
		}
		for _, name := range adopted {
			lines = append(lines, "adopts "+kube.Redact(name, want.Secrets))
		}
	}
	change.Detail = strings.Join(lines, "\n")
	return []api.Change{change}, nil
}

// preview renders the chart, checks whose its objects are, and names those that would be adopted.
func (o *operation) preview(ctx context.Context, upgrade bool) ([]string, error) {
	archive, err := o.manager.charts.archive(ctx, o.want.Chart)
	if err != nil {
		return nil, err
	}
	session, err := newSession(ctx, o.cluster, o.want, o.logger)
	if err != nil {
		return nil, err
	}
	giveBack, err := o.manager.renderSlot(ctx)
	if err != nil {
		return nil, err
	}
	defer giveBack()
	chart, err := loadChart(archive)
	if err != nil {
		return nil, err
	}
	dropExternalSchemas(chart)

	// Helm is stopped once it has rendered: it would go on to need kinds that the
	// chart's own CRDs, or another addon's, have yet to bring.
	rendered := errors.New("rendered")
	var manifest string
	install := action.NewInstall(session.config)
	install.ReleaseName, install.Namespace = o.want.Name, o.want.Namespace
	install.DryRun, install.DryRunOption, install.IsUpgrade, install.SkipCRDs = true, "server", upgrade, true
	install.PostRenderer = inspector(func(text string) error {
		manifest = text
		return rendered
	})
	if _, err := install.Run(chart, o.want.chartValues()); err != nil && !errors.Is(err, rendered) {
		return nil, session.explain(err)
	}
	objects, err := manifestObjects(ctx, o.cluster, manifest, o.want.Namespace)
	if err == nil {
		err = session.checkOwnership(objects)
	}
	return session.adoptedNames(), err
}

// describeChange says how the wanted release differs from last, which is nil for an install.
func describeChange(last *release.Release, want target) []string {
	chart := want.Chart.Name + " " + want.Chart.Version
	lines := []string{"chart " + chart}
	var before map[string]any
	if last != nil {
		before = last.Config
		if old := chartOf(last); old != chart {
			lines[0] = fmt.Sprintf("chart %s -> %s", old, chart)
		}
		if kube.OwnerOf(last.Labels) != want.Owner {
			lines = append(lines, "adopts the existing release")
		} else if last.Labels[labelRepository] != repositoryDigest(want.Chart) {
			lines = append(lines, "from "+want.Chart.Repository)
		}
		if last.Info.Status != release.StatusDeployed {
			lines = append(lines, fmt.Sprintf("revision %d is %s", last.Version, last.Info.Status))
		} else if kube.OwnerOf(last.Labels) == want.Owner && !marked(last, labelRevision) {
			lines = append(lines, fmt.Sprintf("revision %d was made with the helm command", last.Version))
		}
	}
	for _, difference := range kube.Differences(before, want.values) {
		value := "(removed)"
		if !difference.Removed {
			value = showValue(difference.Value, want.Secrets)
		}
		lines = append(lines, kube.Redact(difference.Path, want.Secrets)+": "+value)
	}
	return lines
}

// showValue hides a value that holds a secret of any length, or that is part of one.
func showValue(value any, secrets []string) string {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	text := strings.TrimSpace(encoded.String())
	parts := slices.Concat(scalars(value), []string{text})
	secret := slices.ContainsFunc(secrets, func(secret string) bool {
		return secret != "" && slices.ContainsFunc(parts, func(part string) bool {
			return strings.Contains(part, secret) || part != "" && strings.Contains(secret, part)
		})
	})
	switch {
	case err != nil || secret || kube.Redact(text, secrets) != text:
		return "(hidden)"
	case len(text) > maxShownValue:
		return strings.ToValidUTF8(text[:maxShownValue], "") + "..."
	default:
		return text
	}
}
