package watcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/drift"
	"github.com/slipway-eks/slipway/internal/helm"
	"github.com/slipway-eks/slipway/internal/sandbox/sandboxtest"
)

func TestRepairsTheObjectsOfARelease(t *testing.T) {
	w := newWorld(t)
	w.install("", settings, password, service, web)
	config, secret, front, deployment := w.ref(settings), w.ref(password), w.ref(service), w.ref(web)
	config.edit(`{"data":{"a":"before the start"}}`)
	r := w.start().watches(config, secret, front, deployment)
	config.await("data a", "one")

	deployment.delete()
	deployment.await("metadata annotations", "meta.helm.sh/release-name:app")
	secret.edit(`{"stringData":{"word":"battery-staple"}}`)
	secret.await("data word", "Y29ycmVjdC1ob3JzZQ==")
	front.edit(`{"spec":{"ports":[{"name":"https","port":8443,"targetPort":443}]}}`)
	front.await("spec ports", " port:443")

	require.ElementsMatch(t, []string{
		"DriftRepaired|ConfigMap NAME/settings|editor|changed /data/a",
		"DriftRepaired|Deployment NAME/web||it was deleted",
		"DriftRepaired|Secret NAME/password|editor|changed /data/word",
		"DriftRepaired|Service NAME/front|editor|changed /spec/ports/0/port",
	}, r.finish())
	require.Len(t, r.writes(), 4)
	for _, seen := range r.observed() {
		require.True(t, seen.Addon == w.name && seen.Repaired && seen.Latency > 0, "%+v", seen)
	}
	require.Equal(t, 1, w.ensure("{}").Revision)
}

func TestEditedCustomResourceIsRepairedOnceWithNoUpgrade(t *testing.T) {
	w := newWorld(t)
	w.install(widgetCRD, widget)
	gadget := w.ref(widget)
	r := w.start().watches(gadget)
	gadget.edit(`{"spec":{"size":9}}`)
	gadget.await("spec size", "1")
	for range 3 {
		outcome := w.ensure("{}")
		require.Empty(t, outcome.Changes)
		require.Equal(t, 1, outcome.Revision)
	}
	require.Equal(t, []string{"DriftRepaired|Widget NAME/gadget|editor|changed /spec/size"}, r.finish())
	require.Len(t, r.writes(), 1)
}

func TestDeletedCRDComesBackWithItsObjects(t *testing.T) {
	w := newWorld(t)
	w.install(widgetCRD, widget)
	crd, gadget := w.ref(widgetCRD), w.ref(widget)
	w.start().watches(crd, gadget)
	crd.edit(`{"spec":{"names":{"singular":"widget","listKind":"WidgetList"},"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object","x-kubernetes-preserve-unknown-fields":true}}}]}}`)
	crd.await("spec versions", "subresources")

	old := gadget.field("metadata uid")
	crd.delete()
	w.await("a new Widget", func() bool {
		live, err := gadget.resource.Get(t.Context(), gadget.name, metav1.GetOptions{})
		return err == nil && field(live, "metadata uid") != old
	})
	gadget.edit(`{"spec":{"size":9}}`)
	gadget.await("spec size", "1")
}

func TestWhatIsNotDrift(t *testing.T) {
	const (
		sloppy = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: sloppy, namespace: NAME}, spec: {replicas: 0, misspelt: 1, selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: app}]}}}}`
		twice = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: twice, namespace: NAME}, spec: {replicas: 0, selector: {matchLabels: {c: d}},
  template: {metadata: {labels: {c: d}}, spec: {containers: [{name: main, image: app, resources: {requests: {cpu: 1000m}},
    env: [{name: OPTS, value: -small}, {name: OPTS, value: $(OPTS) -verbose}]}]}}}}`
		role = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAME-role}, rules: [],
  aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}]}}`
		hook = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NAME-hook},
  webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {caBundle: Cg==, service: {name: none, namespace: NAME}}}]}`
		certificate = `{apiVersion: v1, kind: Secret, metadata: {name: certificate, namespace: NAME}, data: {tls.crt: ""}}`
		job         = `{apiVersion: batch/v1, kind: Job, metadata: {name: once, namespace: NAME}, spec: {suspend: true, ttlSecondsAfterFinished: 0,
  template: {spec: {restartPolicy: Never, containers: [{name: main, image: app}]}}}}`
		autoscaler = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: NAME},
  spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`
	)
	w := newWorld(t)
	w.install("", web, service, settings, sloppy, twice, role, hook, certificate, job)
	deployment := w.ref(web)
	w.ref(role).await("rules", "pods")
	deployment.await("status availableReplicas", "1")
	w.create(autoscaler)
	r := w.start().watches(w.ref(service), w.ref(sloppy), w.ref(twice), w.ref(role), w.ref(job))
	w.ref(job).delete()
	for document, patch := range map[string]string{
		web:         `{"spec":{"replicas":3,"template":{"metadata":{"annotations":{"restartedAt":"now"}}}}}`,
		settings:    `{"data":{"c":"added"},"metadata":{"labels":{"team":"blue"}}}`,
		certificate: `{"data":{"tls.crt":"Z2VuZXJhdGVk"}}`,
		hook:        `{"webhooks":[{"name":"a.example.com","sideEffects":"None","admissionReviewVersions":["v1"],"clientConfig":{"caBundle":"aW5qZWN0ZWQ=","service":{"name":"none","namespace":"NAME"}}}]}`,
	} {
		r.judges(w.ref(document), func() { w.ref(document).edit(patch) })
	}
	require.Empty(t, r.finish())
	require.Empty(t, r.writes())
	require.Empty(t, r.digests)

	w.ref(autoscaler).delete()
	w.start()
	deployment.await("spec replicas", "1")
	require.Equal(t, "now", deployment.field("spec template metadata annotations restartedAt"))
}

func TestStatusCostsNoDryRunAndOthersObjectsNothing(t *testing.T) {
	w := newWorld(t)
	w.install(widgetCRD, widget, settings)
	gadget := w.ref(widget)
	r := w.start().watches(gadget, w.ref(settings))
	w.create(sentinel)
	for i := range 5 {
		reads := len(r.sent("GET", "/gadget"))
		gadget.edit(fmt.Sprintf(`{"status":{"count":%d}}`, i), "status")
		w.await("a look at it", func() bool { return len(r.sent("GET", "/gadget")) > reads })
	}
	r.finish()
	require.Len(t, r.sent("DRY", "/gadget"), 1)
	require.Empty(t, r.sent("GET", "sentinel"))
	require.NotEmpty(t, r.sent("WATCH", ""))
	for _, request := range r.sent("WATCH", "") {
		require.Contains(t, request, "Selector=")
	}
}

func TestRemovingTheLabelIsDrift(t *testing.T) {
	w := newWorld(t)
	w.install("", settings)
	w.sync(sentinel)
	released, plain := w.ref(settings), w.ref(sentinel)
	plain.edit(`{"metadata":{"labels":null}}`)
	w.start().watches(released, plain)
	plain.await("metadata labels "+api.KeyClusterID, "NAME")
	released.edit(`{"metadata":{"labels":null,"annotations":null}}`)
	released.await("metadata labels "+helm.LabelWatched, "NAME")
	released.await("metadata annotations", "release-name:app")
}

func TestLaterWritesStillRemoveWhatTheyDrop(t *testing.T) {
	const optional = `{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: NAME}, data: {a: one, %s}}`
	w := newWorld(t)
	w.install("", fmt.Sprintf(optional, "released", "{{ if not .Values.drop }}b: two{{ end }}"))
	w.sync(fmt.Sprintf(optional, "edited", "b: two"), fmt.Sprintf(optional, "deleted", "b: two"))
	released, edited, deleted := w.ref(fmt.Sprintf(optional, "released", "")), w.ref(fmt.Sprintf(optional, "edited", "")), w.ref(fmt.Sprintf(optional, "deleted", ""))
	r := w.start().watches(released, edited, deleted)
	released.edit(`{"data":{"b":"edited"}}`)
	edited.edit(`{"data":{"b":"edited"}}`)
	deleted.delete()
	r.awaitDrifts(3)

	r.judges(released, func() { w.ensure(`{"drop":true}`) })
	require.Len(t, r.finish(), 3)
	w.sync(fmt.Sprintf(optional, "edited", ""), fmt.Sprintf(optional, "deleted", ""))
	for _, object := range []ref{released, edited, deleted} {
		require.Equal(t, "map[a:one]", object.field("data"), object.title)
	}
}

func TestImmutableAndForeignObjectsAreReportedNotForced(t *testing.T) {
	w := newWorld(t)
	w.install("", password, settings, sentinel)
	secret, taken, remade := w.ref(password), w.ref(settings), w.ref(sentinel)
	remade.delete()
	w.create(strings.Replace(sentinel, "one", "theirs", 1))
	r := w.start().watches(secret, taken)
	secret.edit(`{"immutable":true,"stringData":{"word":"battery-staple"}}`)
	taken.edit(`{"data":{"a":"theirs"},"metadata":{"annotations":{"meta.helm.sh/release-name":"other"}}}`)
	r.awaitDrifts(3)
	require.ElementsMatch(t, []string{
		"DriftDetected|Secret NAME/password|editor|it was changed and cannot be changed back, so delete it to have it made again: the API server refuses data",
		"DriftDetected|ConfigMap NAME/settings|editor|it now belongs to Helm release NAME/other, and is left alone",
		"DriftDetected|ConfigMap NAME/sentinel|editor|it now belongs to whoever made it anew, and is left alone",
	}, r.finish())
	require.Empty(t, r.writes())

	r = w.start(withLease(2 * time.Second))
	r.awaitDrifts(3)
	remade.delete()
	remade.await("data a", "one")
}

func TestBacksOffFromAFight(t *testing.T) {
	w := newWorld(t)
	w.sync(settings)
	config := w.ref(settings)
	r := w.start().watches(config)
	for round := range sameEditsAllowed + 2 {
		config.edit(`{"data":{"a":"mine"}}`)
		r.awaitDrifts(round + 1)
	}
	config.edit(`{"data":{"a":"mine"}}`)
	config.delete()
	config.await("data a", "one")
	events := strings.Join(r.finish(), "\n")
	require.Contains(t, events, "DriftContested|ConfigMap NAME/settings|editor|editor keeps undoing its repair, so the next one waits 2s")
}

func TestRepeatedDeletionIsNoFight(t *testing.T) {
	w := newWorld(t)
	w.sync(settings)
	config := w.ref(settings)
	r := w.start().watches(config)
	for round := range 30 {
		config.delete()
		r.awaitDrifts(round + 1)
	}
	events := r.finish()
	require.Len(t, events, 2)
	require.Regexp(t, `^DriftRepaired.*it was deleted \(\d+ times\)$`, events[1])
}

func TestIgnoreRules(t *testing.T) {
	w := newWorld(t)
	w.sync(settings, sentinel, password)
	w.addon.Ignore = []api.DriftRule{{Name: "settings", Paths: []string{"/data/a"}}, {Kind: "Secret"}, {Name: "sentinel", Namespace: w.name}}
	config, secret, whole := w.ref(settings), w.ref(password), w.ref(sentinel)
	r := w.start().watches(config)
	secret.delete()
	whole.edit(`{"data":{"a":"mine"}}`)
	config.edit(`{"data":{"a":"mine","b":"mine"}}`)
	r.awaitDrifts(1)
	require.Equal(t, []string{"DriftRepaired|ConfigMap NAME/settings|editor|changed /data/b"}, r.finish())
	require.False(t, secret.exists())

	config.edit(`{"data":{"b":"mine"}}`)
	spareAndSync := func() []string {
		spared, err := drift.Spare(t.Context(), w.Client, w.addon.Objects, w.addon.Ignore)
		require.NoError(t, err)
		changes, err := w.Sync(t.Context(), w.owner(), spared, schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"})
		require.NoError(t, err)
		return changes
	}
	require.Equal(t, []string{"updated " + config.title, "created " + secret.title}, spareAndSync())
	whole.edit(`{"metadata":{"labels":null}}`)
	require.Empty(t, spareAndSync())
	require.Equal(t, "map[a:mine b:two]", config.field("data"))
	require.Equal(t, "mine", whole.field("data a"))
}

func TestWarnModeReportsEachDriftOnceAndWritesNothing(t *testing.T) {
	w := newWorld(t)
	w.install("", settings)
	w.sync(sentinel)
	config := w.ref(settings)
	r := w.start(warning).watches(config, w.ref(sentinel))
	config.edit(`{"data":{"a":"mine"}}`)
	r.awaitDrifts(1)
	r.awaitDigest(func(Digest) bool { return true })
	r.judges(config, func() { config.edit(`{"data":{"c":"no drift"}}`) })
	w.ref(sentinel).delete()
	r.awaitDrifts(2)
	config.edit(`{"data":{"a":"another"}}`)
	r.awaitDrifts(3)
	w.helm("uninstall", "app")
	r.awaitDrifts(4)
	require.Equal(t, []string{
		"DriftDetected|ConfigMap NAME/settings|editor|changed /data/a",
		"DriftDetected|ConfigMap NAME/sentinel||it was deleted",
		"DriftDetected|ConfigMap NAME/settings|editor|changed /data/a",
		"DriftDetected|Helm release NAME/app||it was uninstalled",
	}, r.finish())
	require.Empty(t, r.writes())
	for _, digest := range r.digests {
		require.Empty(t, digest.NeedsPass)
	}
	require.False(t, r.observed()[0].Repaired)
}

func TestWatchGapHidesNothing(t *testing.T) {
	w := newWorld(t)
	w.sync(settings)
	config := w.ref(settings)
	// The first watch of ConfigMaps shows nothing, and then ends.
	silence, end := io.Pipe()
	context.AfterFunc(t.Context(), func() { _ = end.Close() })
	var silenced atomic.Bool
	r := w.start(func(_ *Watcher, r *run) {
		r.intercept = func(request *http.Request) (response *http.Response, err error) {
			if request.URL.Query().Has("watch") && strings.HasSuffix(request.URL.Path, "/configmaps") && !silenced.Swap(true) {
				response = &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: silence}
			}
			return response, nil
		}
	}).watches(config)
	config.delete()
	require.NoError(t, end.CloseWithError(io.ErrUnexpectedEOF))
	r.awaitDrifts(1)
	require.True(t, config.exists())
}

func TestFailingReportStopsNoRepair(t *testing.T) {
	w := newWorld(t)
	w.sync(settings)
	config := w.ref(settings)
	var refusals atomic.Int32
	r := w.start(func(watcher *Watcher, _ *run) {
		deliver := watcher.Report
		watcher.Report = func(ctx context.Context, digest Digest) error {
			if refusals.Add(1) == 1 {
				return errors.New("not now")
			}
			return deliver(ctx, digest)
		}
	}).watches(config)
	config.delete()
	w.await("the refusal", func() bool { return refusals.Load() > 0 })
	config.delete()
	r.awaitDrifts(2)
	r.cancel()
	require.ErrorIs(t, r.result(), context.Canceled)
	require.Len(t, r.digests, 1)
	require.Equal(t, "it was deleted (2 times)", r.digests[0].Events[0].Message)
}

func TestUnreadyWorkloadIsReportedUntilItRecovers(t *testing.T) {
	w := newWorld(t)
	holds := sandboxtest.Cluster(t).Holds()
	require.NoError(t, holds.Hold(t.Context(), "app="+w.name))
	w.sync(web)
	r := w.start(withLease(2 * time.Second))
	digest := r.awaitDigest(func(Digest) bool { return true })
	require.Regexp(t, w.fill(`^Deployment NAME/web is not ready: .*pod web-`), digest.Unhealthy[w.name])

	// It recovers between two watchers.
	w.ref(leaseDocument).await("metadata annotations", annotationUnhealthy)
	r.cancel()
	require.ErrorIs(t, r.result(), context.Canceled)
	require.Len(t, r.digests, 1)
	require.NoError(t, holds.Release(t.Context(), "app="+w.name))
	r = w.start(withLease(2 * time.Second))
	r.awaitDigest(func(digest Digest) bool { return len(digest.Unhealthy) == 0 })
	require.Empty(t, r.finish())
}
