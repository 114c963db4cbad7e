package watcher

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/helm"
	"github.com/slipway-eks/slipway/internal/kube"
	"github.com/slipway-eks/slipway/internal/programs"
	"github.com/slipway-eks/slipway/internal/sandbox/sandboxtest"
)

const (
	patience = time.Minute
	tick     = 10 * time.Millisecond
	// editor is the field manager of the tests' own edits.
	editor = "editor"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// world is one test's addon on the shared cluster. There is one Lease, so the tests take turns.
type world struct {
	*kube.Client
	t *testing.T
	// parent is the context of the watchers.
	parent context.Context
	// name is that of the addon, its namespace and its cluster. NAME stands for it in manifests.
	name    string
	addon   Addon
	manager *helm.Manager
	release helm.Release
	// charts holds the chart's folder, and is served as a repository.
	charts string
}

func newWorld(t *testing.T) *world {
	client, err := kube.New(sandboxtest.ControlPlane(t))
	require.NoError(t, err)
	dir := t.TempDir()
	digest := sha256.Sum256([]byte(dir))
	w := &world{Client: client, t: t, parent: t.Context(), name: fmt.Sprintf("test-%x", digest[:5]), charts: dir}
	w.addon = Addon{Name: w.name, Namespace: w.name}
	require.NoError(t, client.EnsureNamespace(t.Context(), w.name))
	t.Cleanup(func() { _ = client.Leases().Delete(context.Background(), leaseName, metav1.DeleteOptions{}) })
	return w
}

func (w *world) fill(text string) string { return strings.ReplaceAll(text, "NAME", w.name) }

func (w *world) owner() kube.Owner { return kube.Owner{ClusterID: w.name, Addon: w.name} }

func (w *world) parse(documents ...string) []*unstructured.Unstructured {
	w.t.Helper()
	objects, err := kube.ParseManifest(w.fill(strings.Join(documents, "\n---\n")))
	require.NoError(w.t, err)
	return objects
}

// sync makes the documents the addon's plain objects.
func (w *world) sync(documents ...string) {
	w.t.Helper()
	w.addon.Objects = w.parse(documents...)
	_, err := w.Sync(w.t.Context(), w.owner(), w.addon.Objects)
	require.NoError(w.t, err)
}

// helm runs the real helm command.
func (w *world) helm(args ...string) string {
	w.t.Helper()
	paths, err := programs.Find(w.t.Context(), os.Stderr, programs.Helm)
	sandboxtest.RequireStarted(w.t, err)
	kubeconfig := filepath.Join(w.charts, "kubeconfig")
	require.NoError(w.t, clientcmd.WriteToFile(*sandboxtest.Cluster(w.t).Kubeconfig("test"), kubeconfig))
	command := exec.CommandContext(w.t.Context(), paths[programs.Helm], args...)
	command.Dir, command.Env = w.charts, []string{"HOME=" + w.charts, "KUBECONFIG=" + kubeconfig, "HELM_NAMESPACE=" + w.name}
	output, err := command.CombinedOutput()
	require.NoError(w.t, err, "%s", output)
	return string(output)
}

// install makes the addon's release "app" of a chart with these templates, and with crd, unless it is empty.
func (w *world) install(crd string, templates ...string) {
	w.t.Helper()
	files := map[string]string{"Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}", "templates/all.yaml": strings.Join(templates, "\n---\n")}
	if crd != "" {
		files["crds/crd.yaml"] = crd
	}
	for path, text := range files {
		path = filepath.Join(w.charts, "app", path)
		require.NoError(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(w.t, os.WriteFile(path, []byte(w.fill(text)), 0o600))
	}
	w.helm("package", "app")
	w.helm("repo", "index", ".")
	repository := httptest.NewServer(http.FileServer(http.Dir(w.charts)))
	w.t.Cleanup(repository.Close)
	var err error
	w.manager, err = helm.NewManager(helm.Config{CacheDir: w.t.TempDir()}, patience, nil)
	require.NoError(w.t, err)
	w.release = helm.Release{Name: "app", Namespace: w.name, Owner: w.owner(), Chart: api.Chart{Repository: repository.URL, Name: "app", Version: "1.0.0"}}
	w.addon.Releases = []string{"app"}
	w.ensure("{}")
}

func (w *world) ensure(values string) helm.Outcome {
	w.t.Helper()
	w.release.Values = []byte(values)
	outcome, err := w.manager.Ensure(w.t.Context(), w.Client, w.release)
	require.NoError(w.t, err)
	return outcome
}

// ref names an object of the test.
type ref struct {
	w        *world
	resource dynamic.ResourceInterface
	name     string
	title    string
}

func (w *world) ref(document string) ref {
	w.t.Helper()
	object := w.parse(document)[0]
	mapping, err := w.Mapping(w.t.Context(), object.GroupVersionKind())
	require.NoError(w.t, err)
	return ref{w: w, resource: w.Dynamic.Resource(mapping.Resource).Namespace(object.GetNamespace()), name: object.GetName(), title: kube.Describe(object)}
}

func (r ref) get() *unstructured.Unstructured {
	r.w.t.Helper()
	live, err := r.resource.Get(r.w.t.Context(), r.name, metav1.GetOptions{})
	require.NoError(r.w.t, err)
	return live
}

func field(live *unstructured.Unstructured, path string) string {
	value, _, _ := unstructured.NestedFieldNoCopy(live.Object, strings.Split(path, " ")...)
	return fmt.Sprint(value)
}

// field prints the value under keys that are joined by spaces.
func (r ref) field(path string) string { return field(r.get(), path) }

func (r ref) exists() bool {
	_, err := r.resource.Get(r.w.t.Context(), r.name, metav1.GetOptions{})
	return err == nil
}

func (r ref) edit(mergePatch string, subresource ...string) {
	r.w.t.Helper()
	_, err := r.resource.Patch(r.w.t.Context(), r.name, types.MergePatchType, []byte(r.w.fill(mergePatch)), metav1.PatchOptions{FieldManager: editor}, subresource...)
	require.NoError(r.w.t, err)
}

func (r ref) delete() {
	r.w.t.Helper()
	require.NoError(r.w.t, r.resource.Delete(r.w.t.Context(), r.name, metav1.DeleteOptions{}))
}

// create makes an object as someone other than Slipway.
func (w *world) create(document string) {
	w.t.Helper()
	_, err := w.ref(document).resource.Create(w.t.Context(), w.parse(document)[0], metav1.CreateOptions{FieldManager: editor})
	require.NoError(w.t, err)
}

func (w *world) await(what string, condition func() bool) {
	w.t.Helper()
	require.Eventually(w.t, condition, patience, tick, what)
}

func (r ref) await(path, want string) {
	r.w.t.Helper()
	require.EventuallyWithT(r.w.t, func(c *assert.CollectT) {
		live, err := r.resource.Get(r.w.t.Context(), r.name, metav1.GetOptions{})
		require.NoError(c, err)
		require.Contains(c, field(live, path), r.w.fill(want))
	}, patience, tick)
}

// run is a running watcher, and all that it has done.
type run struct {
	w      *world
	cancel context.CancelFunc
	done   chan struct{}
	err    error

	mu sync.Mutex
	// intercept, if set, may answer a request in place of the API server.
	intercept    func(*http.Request) (*http.Response, error)
	requests     []string
	digests      []Digest
	observations []Observation
}

func (w *world) start(adjust ...func(*Watcher, *run)) *run {
	w.t.Helper()
	r := &run{w: w, done: make(chan struct{})}
	config := rest.CopyConfig(sandboxtest.ControlPlane(w.t))
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) { return r.roundTrip(request, next) })
	})
	client, err := kube.New(config)
	require.NoError(w.t, err)
	watcher := &Watcher{
		Client: client, ClusterID: w.name, Epoch: 1, Mode: api.DriftCorrect, Addons: []Addon{w.addon}, LeaseDuration: patience,
		Report: func(_ context.Context, digest Digest) error {
			r.locked(func() { r.digests = append(r.digests, digest) })
			return nil
		},
		Observe: func(seen Observation) { r.locked(func() { r.observations = append(r.observations, seen) }) },
	}
	for _, change := range adjust {
		change(watcher, r)
	}
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(w.parent)
	go func() {
		defer close(r.done)
		r.err = watcher.Run(ctx)
	}()
	w.t.Cleanup(func() { <-r.done })
	return r
}

func warning(w *Watcher, _ *run) { w.Mode = api.DriftWarn }

func withLease(duration time.Duration) func(*Watcher, *run) {
	return func(w *Watcher, _ *run) { w.LeaseDuration = duration }
}

func withEpoch(epoch int64) func(*Watcher, *run) {
	return func(w *Watcher, _ *run) { w.Epoch = epoch }
}

func (r *run) locked(fn func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fn()
}

// roundTrip notes each request, once it is answered, as its verb and path.
func (r *run) roundTrip(request *http.Request, next http.RoundTripper) (*http.Response, error) {
	verb := request.Method
	switch query := request.URL.Query(); {
	case query.Has("dryRun"):
		verb = "DRY"
	case query.Has("watch"):
		verb = "WATCH"
	case verb != http.MethodGet:
		verb = "WRITE"
	}
	defer r.locked(func() { r.requests = append(r.requests, verb+" "+request.URL.RequestURI()) })
	var intercept func(*http.Request) (*http.Response, error)
	r.locked(func() { intercept = r.intercept })
	if intercept != nil {
		if response, err := intercept(request); response != nil || err != nil {
			return response, err
		}
	}
	return next.RoundTrip(request)
}

func (r *run) sent(verb, fragment string) (found []string) {
	r.locked(func() { found = slices.Clone(r.requests) })
	return slices.DeleteFunc(found, func(request string) bool {
		return !strings.HasPrefix(request, verb+" ") || !strings.Contains(request, fragment)
	})
}

// writes leaves out those of the Lease and its namespace.
func (r *run) writes() []string {
	return slices.DeleteFunc(r.sent("WRITE", ""), func(request string) bool {
		return strings.Contains(request, "/leases") || strings.Contains(request, "/namespaces?")
	})
}

// judges waits until a change to an object has been through a dry run.
func (r *run) judges(object ref, change func()) {
	r.w.t.Helper()
	path := "/" + object.name + "?"
	r.w.await("the first check of "+object.title, func() bool { return len(r.sent("DRY", path)) > 0 })
	before := len(r.sent("DRY", path))
	change()
	r.w.await("a dry run of "+object.title, func() bool { return len(r.sent("DRY", path)) > before })
}

// watches waits until each object has had its first check.
func (r *run) watches(objects ...ref) *run {
	r.w.t.Helper()
	for _, object := range objects {
		r.w.await("the first check of "+object.title, func() bool { return len(r.sent("DRY", "/"+object.name+"?")) > 0 })
	}
	return r
}

func (r *run) observed() (all []Observation) {
	r.locked(func() { all = slices.Clone(r.observations) })
	return all
}

func (r *run) awaitDrifts(count int) {
	r.w.t.Helper()
	r.w.await(fmt.Sprintf("%d drifts", count), func() bool { return len(r.observed()) >= count })
}

func (r *run) awaitDigest(wanted func(Digest) bool) (found Digest) {
	r.w.t.Helper()
	r.w.await("a digest", func() (ok bool) {
		r.locked(func() {
			if ok = len(r.digests) > 0 && wanted(r.digests[len(r.digests)-1]); ok {
				found = r.digests[len(r.digests)-1]
			}
		})
		return ok
	})
	return found
}

func (r *run) result() error {
	r.w.t.Helper()
	select {
	case <-r.done:
	case <-time.After(patience):
		require.Fail(r.w.t, "the watcher is still running")
	}
	return r.err
}

// finish supersedes the watcher, which lets the checks in flight end, and returns its events as lines.
func (r *run) finish() []string {
	r.w.t.Helper()
	require.NoError(r.w.t, Stop(r.w.t.Context(), r.w.Client, 100))
	require.NoError(r.w.t, r.result())
	require.NoError(r.w.t, r.w.Leases().Delete(r.w.t.Context(), leaseName, metav1.DeleteOptions{}))
	var lines []string
	for _, digest := range r.digests {
		for _, event := range digest.Events {
			line := fmt.Sprintf("%s|%s|%s|%s", event.Reason, event.Object, event.By, event.Message)
			lines = append(lines, strings.ReplaceAll(line, r.w.name, "NAME"))
		}
	}
	return lines
}

const (
	settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: NAME}, data: {a: one, b: two}}"
	sentinel = "{apiVersion: v1, kind: ConfigMap, metadata: {name: sentinel, namespace: NAME}, data: {a: one}}"
	password = "{apiVersion: v1, kind: Secret, metadata: {name: password, namespace: NAME}, stringData: {word: correct-horse}}"
	service  = "{apiVersion: v1, kind: Service, metadata: {name: front, namespace: NAME}, spec: {selector: {app: NAME}, ports: [{name: https, port: 443}]}}"
	widget   = "{apiVersion: NAME.example.com/v1, kind: Widget, metadata: {name: gadget, namespace: NAME}, spec: {size: 1}}"
	web      = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: NAME, annotations: null}
spec:
  replicas: 1
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}, creationTimestamp: null}
    spec: {containers: [{name: main, image: app, env: null, resources: {limits: {cpu: 0.5}}}]}
`
	widgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.NAME.example.com}
spec:
  group: NAME.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`
)
