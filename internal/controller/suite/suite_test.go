package suite

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cloud"
	"github.com/slipway-eks/slipway/internal/cloud/memory"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/controller/cloud/node"
	"github.com/slipway-eks/slipway/internal/controller/cloud/route"
	"github.com/slipway-eks/slipway/internal/controller/host"
	"github.com/slipway-eks/slipway/internal/kube"
	"github.com/slipway-eks/slipway/internal/sandbox/sandboxtest"
	"github.com/slipway-eks/slipway/internal/watcher"
	"github.com/slipway-eks/slipway/test/harness"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

const checkInterval = 20 * time.Millisecond

// world is a real cluster on a cloud in memory. A controller sees the whole cluster, so the tests take turns.
type world struct {
	*memory.Cloud
	t        *testing.T
	client   *kube.Client
	statuses sync.Map
}

func newWorld(t *testing.T) *world {
	return &world{Cloud: memory.New(), t: t, client: harness.Must(kube.New(sandboxtest.ControlPlane(t)))(t)}
}

func (w *world) background(run func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { run(w.t.Context()) })
	w.t.Cleanup(running.Wait)
}

func (w *world) runAlone(run func(context.Context, *host.Cluster) error) {
	w.background(func(ctx context.Context) {
		_ = run(ctx, host.New(ctx, host.Options{Client: w.client, CheckInterval: checkInterval})) // It fails only if the test has ended.
	})
}

func (w *world) runSuite(provider cloud.Provider, allowed []string, record cluster.Record) {
	record.ID, record.Spec.KubeContext, record.Spec.AWS.Region = "c1", "lab", "here"
	suite := Suite{Connect: func(cluster.Record, cluster.Infrastructure) cloud.Provider { return provider }, Allowed: allowed, CheckInterval: checkInterval}
	w.background(func(ctx context.Context) {
		suite.Run(ctx, watcher.Site{Record: record, Client: w.client, Report: func(status api.ControllerStatus) { w.statuses.Store(status.Name, status) }})
	})
}

func (w *world) eventually(what string, holds func() bool) {
	w.t.Helper()
	require.Eventually(w.t, holds, time.Minute, 10*time.Millisecond, what)
}

func (w *world) awaitStatus(name api.Controller, running bool, reason string) {
	w.t.Helper()
	w.eventually(string(name)+": "+reason, func() bool {
		stored, _ := w.statuses.Load(name)
		status, reported := stored.(api.ControllerStatus)
		return reported && status.Running == running && strings.Contains(status.Reason, reason)
	})
}

func (w *world) awaitLooks() {
	w.t.Helper()
	before := w.Machines.Calls("Find")
	w.eventually("the cloud is looked at again", func() bool { return w.Machines.Calls("Find") >= before+4 })
}

// join registers a Node that stays unready unless it is to be ready.
func (w *world) join(name string, ready bool, spec corev1.NodeSpec) {
	nodes, joining := w.client.Typed.CoreV1().Nodes(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	if !ready {
		joining.Annotations = map[string]string{"sandbox.slipway.dev/no-network": "true"}
	}
	harness.Must(nodes.Create(w.t.Context(), joining, metav1.CreateOptions{}))(w.t)
	w.t.Cleanup(func() { _ = nodes.Delete(context.Background(), name, metav1.DeleteOptions{}) }) // It may be gone.
	if ready {
		w.awaitCondition(name, corev1.NodeReady, "")
	}
}

func (w *world) node(name string) *corev1.Node {
	found, err := w.client.Typed.CoreV1().Nodes().Get(w.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return harness.Must(found, err)(w.t)
}

func (w *world) awaitCondition(name string, kind corev1.NodeConditionType, message string) {
	w.t.Helper()
	w.eventually(name+" is "+string(kind), func() bool {
		return slices.ContainsFunc(w.node(name).Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == kind && c.Status == corev1.ConditionTrue && strings.Contains(c.Message, message)
		})
	})
}

func TestANodeIsDeletedOnlyOnGoodEvidence(t *testing.T) {
	w := newWorld(t)
	w.join("unlisted", false, corev1.NodeSpec{ProviderID: "memory://machine-99"})
	w.join("foreign", false, corev1.NodeSpec{ProviderID: "elsewhere://1"})
	w.join("anonymous", false, corev1.NodeSpec{})
	w.runAlone(func(ctx context.Context, c *host.Cluster) error {
		return node.Run(ctx, c, node.Options{Instances: &w.Machines})
	})
	w.awaitLooks()
	require.NotNil(t, w.node("unlisted"), "a cloud that lists no machine at all may be the wrong account")

	w.Machines.Fail("Find", errors.New("throttled"))
	w.awaitLooks()
	alive := w.Machines.Start("a")
	w.join("alive", true, corev1.NodeSpec{ProviderID: alive.ProviderID})
	w.Machines.SetState(alive.ID, cloud.InstanceTerminated)
	require.NotNil(t, w.node("unlisted"), "an error is not absence")

	w.Machines.Fail("Find", nil)
	w.eventually("the Node without a machine is deleted", func() bool { return w.node("unlisted") == nil })
	w.awaitLooks()
	for _, name := range []string{"alive", "foreign", "anonymous"} {
		require.NotNil(t, w.node(name), name)
	}
}

func TestANodeThatComesBackLosesItsTaint(t *testing.T) {
	w := newWorld(t)
	machine := w.Machines.Start("a")
	w.Machines.SetState(machine.ID, cloud.InstanceStopped)
	w.join("sleeper", false, corev1.NodeSpec{ProviderID: machine.ProviderID})
	w.join("newcomer", false, corev1.NodeSpec{ProviderID: "memory://machine-99"})
	w.runAlone(func(ctx context.Context, c *host.Cluster) error {
		return node.Run(ctx, c, node.Options{Instances: &w.Machines, Grace: node.DefaultGrace})
	})
	tainted := func() bool {
		return slices.ContainsFunc(w.node("sleeper").Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == cloudapi.TaintNodeShutdown })
	}
	w.eventually("it is tainted", tainted)
	w.Machines.SetState(machine.ID, cloud.InstanceRunning)
	harness.Must(w.client.Typed.CoreV1().Nodes().Patch(t.Context(), "sleeper", types.MergePatchType, []byte(`{"metadata":{"annotations":null}}`), metav1.PatchOptions{}))(t)
	w.eventually("the taint is gone", func() bool { return !tainted() })
	w.awaitLooks()
	require.NotNil(t, w.node("newcomer"), "its machine may only be too new to be listed")
}

func TestANodeThatStaysUninitialisedSaysWhy(t *testing.T) {
	w := newWorld(t)
	taints := []corev1.Taint{{Key: cloudapi.TaintExternalCloudProvider, Effect: corev1.TaintEffectNoSchedule}}
	w.join("abroad", false, corev1.NodeSpec{ProviderID: "elsewhere://1", Taints: taints})
	// The API server refuses its zone as a label.
	w.join("refused", false, corev1.NodeSpec{ProviderID: w.Machines.Start("no label").ProviderID, Taints: taints})
	w.runAlone(func(ctx context.Context, c *host.Cluster) error {
		return node.Run(ctx, c, node.Options{Instances: &w.Machines, Grace: node.DefaultGrace})
	})
	for name, reason := range map[string]string{"abroad": "InstanceNotFound", "refused": "NodeSyncFailed"} {
		about := metav1.ListOptions{FieldSelector: "involvedObject.name=" + name + ",reason=" + reason}
		w.eventually(reason, func() bool {
			return len(harness.Must(w.client.Typed.CoreV1().Events("").List(t.Context(), about))(t).Items) > 0
		})
	}
}

func TestRoutesThatAreNotOursToChange(t *testing.T) {
	w := newWorld(t)
	gateway := cloud.Route{Destination: netip.MustParsePrefix("10.244.1.0/24")}
	unlisted := cloud.Route{Destination: netip.MustParsePrefix("10.244.2.0/24"), Machine: "machine-99"}
	wider := cloud.Route{Destination: netip.MustParsePrefix("10.244.0.0/15"), Machine: "machine-98"}
	stale := cloud.Route{Destination: netip.MustParsePrefix("10.244.3.0/24"), Machine: "machine-97"}
	for _, each := range []cloud.Route{gateway, unlisted, wider, stale} {
		require.NoError(t, w.Machines.Put(t.Context(), memory.Table, each))
	}
	w.join("blocked", false, corev1.NodeSpec{ProviderID: w.Machines.Start("a").ProviderID, PodCIDR: "10.244.1.0/24"})
	w.join("fresh", false, corev1.NodeSpec{ProviderID: "memory://machine-99", PodCIDR: "10.244.2.0/24"})
	w.join("outside", false, corev1.NodeSpec{ProviderID: w.Machines.Start("a").ProviderID, PodCIDR: "0.0.0.0/1"})
	w.Machines.Fail("Find", errors.New("throttled"))
	w.runAlone(func(ctx context.Context, c *host.Cluster) error {
		return route.Run(ctx, c, route.Options{Instances: &w.Machines, Routes: &w.Machines, Ranges: []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16")}})
	})
	w.awaitLooks()
	require.Zero(t, w.Machines.Calls("Delete"))

	w.Machines.Fail("Find", nil)
	w.awaitCondition("blocked", corev1.NodeNetworkUnavailable, "something that is no instance")
	w.awaitCondition("outside", corev1.NodeNetworkUnavailable, "outside selfManaged.podCidrs")
	require.ElementsMatch(t, []cloud.Route{gateway, unlisted, wider}, harness.Must(w.Machines.Tables(t.Context(), nil))(t)[0].Routes)
}

// brokenDNS panics, as a fault in Slipway might for one cluster's data.
type brokenDNS struct {
	cloud.DNS
	once *sync.Once
}

func (b brokenDNS) Records(ctx context.Context, zone cluster.HostedZone) ([]cloud.RecordSet, error) {
	b.once.Do(func() { panic("broken") })
	return b.DNS.Records(ctx, zone)
}

func TestEachControllerSaysWhyItIsOffAndAPanicEndsNothing(t *testing.T) {
	w := newWorld(t)
	provider, zone := w.Provider(), cluster.HostedZone{ID: "zone", Name: "example.com"}
	provider.Volumes, provider.DNS = nil, brokenDNS{provider.DNS, &sync.Once{}}
	w.runSuite(provider, []string{"dns", "volume", "workloads", "-job"}, cluster.Record{HostedZones: []cluster.HostedZone{zone}, Spec: api.Spec{
		Controllers: []string{"job"}, DNS: api.DNS{Records: []api.Record{{Name: "example.com", Type: "TXT", Values: []string{"hello"}}}},
	}})
	w.awaitStatus(api.ControllerService, false, "--controllers leaves it out")
	w.awaitStatus(api.ControllerJob, false, "--controllers leaves it out")
	w.awaitStatus(api.ControllerVolume, false, "cloud provider lacks")
	w.eventually("the record is published", func() bool { return len(harness.Must(w.DNS.Records(t.Context(), zone))(t)) == 2 })
}
