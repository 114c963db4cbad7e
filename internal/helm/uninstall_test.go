package helm

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/kube"
)

const claimSpec = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } }"

func claim(name string) string {
	return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + name + ", namespace: NAMESPACE}, spec: " + claimSpec + " }"
}

func removalOf(want Release, purge bool) Removal {
	return Removal{Name: want.Name, Namespace: want.Namespace, Owner: want.Owner, Purge: purge}
}

// uninstall returns the kinds and ids of what was kept.
func (w *world) uninstall(want Release, purge bool) (changes, kept []string) {
	w.t.Helper()
	changes, resources, err := w.manager.Uninstall(w.t.Context(), w.cluster, removalOf(want, purge))
	require.NoError(w.t, err)
	for _, resource := range resources {
		require.NotEmpty(w.t, resource.Reason)
		kept = append(kept, resource.Kind+" "+resource.ID)
	}
	return changes, kept
}

func (w *world) object(text string) *unstructured.Unstructured {
	w.t.Helper()
	objects, err := kube.ParseManifest(strings.ReplaceAll(text, "NAMESPACE", w.namespace))
	require.NoError(w.t, err)
	return objects[0]
}

// find returns nil if the object does not exist.
func (w *world) find(text string) *unstructured.Unstructured {
	w.t.Helper()
	live, err := w.cluster.Find(w.t.Context(), w.object(text))
	require.NoError(w.t, err)
	return live
}

// ownedClaim waits for a claim that is to go with its StatefulSet.
func (w *world) ownedClaim(name string) *unstructured.Unstructured {
	w.t.Helper()
	require.EventuallyWithT(w.t, func(c *assert.CollectT) {
		live, err := w.cluster.Find(w.t.Context(), w.object(claim(name)))
		assert.True(c, err == nil && live != nil && len(live.GetOwnerReferences()) > 0)
	}, patience, tick)
	return w.find(claim(name))
}

// createAsUser makes objects that are no addon's.
func (w *world) createAsUser(text string) {
	w.t.Helper()
	_, err := w.cluster.Sync(w.t.Context(), kube.Owner{ClusterID: "user", Addon: "user"}, []*unstructured.Unstructured{w.object(text)})
	require.NoError(w.t, err)
}

func TestUninstallKeepsDataUntilItIsPurged(t *testing.T) {
	const (
		namespace   = "{apiVersion: v1, kind: Namespace, metadata: {name: NAMESPACE-more} }"
		usersWidget = "{apiVersion: NAMESPACE.example.com/v1, kind: Widget, metadata: {name: users, namespace: NAMESPACE, finalizers: [example.com/gone]} }"
	)
	w := newWorld(t)
	w.manager.grace = time.Millisecond
	require.NoError(t, w.cluster.EnsureNamespace(t.Context(), w.namespace))
	w.createAsUser(crd("Shared", "v1"))
	w.createAsUser(claim("data-db-users"))
	want := w.release("db", "1.0.0", files{
		"crds/all.yaml":          crd("Widget", "v1") + "---" + crd("Shared", "v1"),
		"templates/crd.yaml":     crd("Gadget", "v1"),
		"templates/claim.yaml":   claim("own"),
		"templates/space.yaml":   namespace,
		"templates/config.yaml":  configMapTemplate,
		"templates/widget.yaml":  strings.Replace(usersWidget, "users", "own", 1),
		"templates/storage.yaml": statefulSetTemplate + "  volumeClaimTemplates: [{metadata: {name: data}, spec: " + claimSpec + " }]",
	})
	w.ensure(want)
	w.createAsUser(usersWidget)
	w.ownedClaim("data-db-0")

	data := []string{
		"CustomResourceDefinition gadgets." + w.namespace + ".example.com", "CustomResourceDefinition widgets." + w.namespace + ".example.com",
		"PersistentVolumeClaim " + w.namespace + "/own", "PersistentVolumeClaim " + w.namespace + "/data-db-0",
	}
	changes, kept := w.uninstall(want, false)
	require.Contains(t, changes, "uninstalled db (db 1.0.0)")
	require.ElementsMatch(t, append(data, "Namespace "+w.namespace+"-more"), kept)
	require.Empty(t, w.history("db"))
	require.Nil(t, w.find("{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: NAMESPACE}}"))
	require.Nil(t, w.find(strings.Replace(usersWidget, "users", "own", 1)))
	require.Nil(t, w.find(usersWidget).GetDeletionTimestamp())
	survivor := w.find(claim("data-db-0"))
	require.Empty(t, survivor.GetOwnerReferences())

	changes, again, err := w.manager.Uninstall(t.Context(), w.readOnly(), removalOf(want, false))
	require.NoError(t, err)
	require.Empty(t, changes)
	require.Len(t, again, len(data))

	w.ensure(want)
	require.Equal(t, survivor.GetUID(), w.find(claim("data-db-0")).GetUID())
	w.uninstall(want, false)
	changes, _ = w.uninstall(want, true)
	for _, name := range data {
		require.Contains(t, changes, "deleted "+name)
	}
	for _, gone := range []string{claim("own"), claim("data-db-0"), crd("Widget", "v1"), crd("Gadget", "v1")} {
		require.Nil(t, w.find(gone))
	}
	for _, left := range []string{claim("data-db-users"), crd("Shared", "v1"), namespace} {
		require.Nil(t, w.find(left).GetDeletionTimestamp())
	}
}

func TestUninstallCarriesOnAfterACrashAndRunsItsHooksOnce(t *testing.T) {
	hook := func(event string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + event + ", annotations: {helm.sh/hook: " + event + "} } }"
	}
	w := newWorld(t)
	contents := serviceChart()
	contents["templates/hooks.yaml"] = hook("pre-delete") + "\n---\n" + hook("post-delete")
	want := w.release("web", "1.0.0", contents)
	w.ensure(want)
	cut := w.intercepted(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if request.Method == http.MethodDelete && strings.HasSuffix(request.URL.Path, "/configmaps/web") {
			return nil, errors.New("killed")
		}
		return next.RoundTrip(request)
	})
	_, _, err := w.manager.Uninstall(t.Context(), cut, removalOf(want, false))
	requireType(t, "", err, "killed")
	require.Equal(t, []string{"deployed", "uninstalling"}, w.history("web"))
	ran := w.configMap("pre-delete").UID

	w.uninstall(want, false)
	require.Empty(t, w.history("web"))
	require.Nil(t, w.find("{apiVersion: v1, kind: ConfigMap, metadata: {name: web, namespace: NAMESPACE}}"))
	require.Equal(t, ran, w.configMap("pre-delete").UID)
	w.configMap("post-delete")
}

func TestInterruptedUninstallCanBeUndone(t *testing.T) {
	w := newWorld(t)
	want := w.release("web", "1.0.0", simpleChart())
	w.ensure(want)
	cut := w.intercepted(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if request.Method == http.MethodDelete && strings.Contains(request.URL.Path, "/secrets/") {
			return nil, errors.New("killed")
		}
		return next.RoundTrip(request)
	})
	_, _, err := w.manager.Uninstall(t.Context(), cut, removalOf(want, false))
	requireType(t, "", err, "killed")
	w.ensure(want)
	require.Equal(t, "hello", w.configMap("web").Data["greeting"])
}

func TestUninstallLeavesWhatIsNotItsOwn(t *testing.T) {
	w := newWorld(t)
	adopted := w.theirConfigMap("web")
	failing := withValues(w.release("web", "1.0.0", serviceChart()), `{"port":99999}`)
	failing.Adopt = true
	_, err := w.try(failing)
	requireType(t, api.Failed, err)
	_, kept := w.uninstall(failing, true)
	require.Equal(t, []string{"ConfigMap " + w.namespace + "/web"}, kept)
	require.Equal(t, adopted.UID, w.configMap("web").UID)

	want := w.release("api", "1.0.0", simpleChart())
	w.ensure(want)
	require.NoError(t, w.cluster.Typed.CoreV1().ConfigMaps(w.namespace).Delete(t.Context(), "api", metav1.DeleteOptions{}))
	remade := w.theirConfigMap("api")
	w.uninstall(want, true)
	require.Equal(t, remade.UID, w.configMap("api").UID)
}
