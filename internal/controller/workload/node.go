package workload

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationinformers "k8s.io/client-go/informers/coordination/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/controller/host"
	"github.com/slipway-eks/slipway/internal/kube"
)

const (
	// outageSpread is the time between a kubelet's heartbeats. Nodes that fail together are noticed that far apart,
	// and have to be judged together.
	outageSpread = 10 * time.Second
	// surveyDelay gathers changes of nodes, since each survey looks at them all.
	surveyDelay = 100 * time.Millisecond
)

// everyNode is the only key of the node controller's queue: what is done about one node depends on the others.
type everyNode struct{}

// heartbeat is the last sign of a node's life, on this machine's clock.
type heartbeat struct {
	heard time.Time
	// leaseVersion tells whether the node's Lease has been renewed since.
	leaseVersion string
}

// outage is one node's time of not being ready.
type outage struct {
	noticed    time.Time
	podsMarked bool
}

type nodeController struct {
	*evictor
	surveys *host.Queue[everyNode]

	mu         sync.Mutex
	heartbeats map[string]heartbeat

	// Only the survey uses these.
	outages      map[types.UID]outage
	lastEviction map[zone]time.Time
	blackout     bool
}

func runNodes(ctx context.Context, c *host.Cluster) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	n := &nodeController{
		evictor: newEvictor(ctx, c), surveys: host.NewQueue[everyNode](ctx, c, api.ControllerNode),
		heartbeats: map[string]heartbeat{}, lastEviction: map[zone]time.Time{},
	}
	leases := coordinationinformers.NewLeaseInformer(c.Client.Typed, corev1.NamespaceNodeLease, 0, cache.Indexers{})
	background.Go(func() { leases.RunWithContext(ctx) })
	if err := errors.Join(n.nodes.watch(ctx, n.nodeChanged), n.pods.watch(ctx, n.podChanged), host.Watch(ctx, c, leases, n.leaseChanged)); err != nil {
		return err
	}
	c.Running(api.ControllerNode, "")
	background.Go(func() { n.evictions.Run(ctx, workers, n.evictIfDue) })
	n.surveys.Run(ctx, 1, n.survey)
	return nil
}

func (n *nodeController) nodeChanged(before, after *corev1.Node) {
	warnOfUnimplemented(n.cluster, before, after, unimplementedInNode)
	reported := func(node *corev1.Node) (at time.Time) {
		if ready := nodeCondition(node, corev1.NodeReady); ready != nil && ready.Status != corev1.ConditionUnknown {
			at = ready.LastHeartbeatTime.Time
		}
		return at
	}
	if after == nil {
		n.mu.Lock()
		delete(n.heartbeats, before.Name)
		n.mu.Unlock()
	} else if before == nil || before.UID != after.UID || !reported(after).IsZero() && !reported(after).Equal(reported(before)) {
		n.hear(after.Name, "")
	}
	n.surveys.AddAfter(everyNode{}, surveyDelay)
	n.taintsChanged(before, after)
}

func (n *nodeController) leaseChanged(before, after *coordinationv1.Lease) {
	if after != nil && (before == nil || before.ResourceVersion != after.ResourceVersion) {
		n.hear(after.Name, after.ResourceVersion)
	}
}

// hear takes the version of the node's Lease, if that is what was heard.
func (n *nodeController) hear(node, leaseVersion string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if leaseVersion == "" {
		leaseVersion = n.heartbeats[node].leaseVersion
	}
	n.heartbeats[node] = heartbeat{time.Now(), leaseVersion}
}

// lastHeard takes a node that the watch has not told of yet for just heard.
func (n *nodeController) lastHeard(node string) heartbeat {
	n.mu.Lock()
	defer n.mu.Unlock()
	if last, known := n.heartbeats[node]; known {
		return last
	}
	return heartbeat{heard: time.Now()}
}

func (n *nodeController) survey(ctx context.Context, _ everyNode) error {
	silenceErr := each(n.nodes.all(), func(node *corev1.Node) error { return n.markIfSilent(ctx, node) })

	nodes, now := n.nodes.all(), time.Now()
	slices.SortFunc(nodes, oldestFirst)
	zones := censusOf(nodes)
	outages := map[types.UID]outage{}
	var errs []error
	for _, node := range where(nodes, func(node *corev1.Node) bool { return outageOf(node) != "" }) {
		current, known := n.outages[node.UID]
		if !known {
			current.noticed = now
			n.cluster.Note(node, "NodeNotReady", "Node %s is not ready", node.Name)
		}
		if n.blackout && !zones.blackout() {
			// One node is back, and the others get as long to follow as they had to begin with.
			current.noticed = now.Add(heartbeatGrace)
		}
		if !current.podsMarked {
			err := each(where(n.podsOn(node.Name), podReady), func(pod *corev1.Pod) error { return n.markUnready(ctx, pod) })
			current.podsMarked, errs = err == nil, append(errs, err)
		}
		outages[node.UID] = current
	}
	n.outages, n.blackout = outages, zones.blackout()

	for _, node := range nodes {
		evict := outageOf(node) != "" && !n.blackout && (evicting(node) || n.mayEvict(node, zones, now))
		taints := taintsFor(node, evict, now)
		if slices.Equal(taints, node.Spec.Taints) {
			continue
		}
		err := n.nodes.edit(ctx, node, func(node *corev1.Node) { node.Spec.Taints = taints })
		if err == nil && evict && !evicting(node) {
			n.lastEviction[placeOf(node)] = time.Now()
		}
		errs = append(errs, err)
	}
	return errors.Join(append(errs, silenceErr)...)
}

func (n *nodeController) markIfSilent(ctx context.Context, node *corev1.Node) error {
	grace, state, last := heartbeatGrace, kube.NodeState(node, corev1.NodeReady), n.lastHeard(node.Name)
	switch state {
	case corev1.ConditionUnknown:
		return nil
	case "":
		grace = firstHeartbeatGrace
	}
	if left := grace - time.Since(last.heard); left > 0 {
		n.surveys.AddAfter(everyNode{}, left)
		return nil
	}
	// The silence may be that of the watch.
	lease, err := n.cluster.Client.Typed.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, node.Name, metav1.GetOptions{})
	if kube.IgnoreNotFound(err) != nil {
		return err
	}
	if err == nil && lease.ResourceVersion != last.leaseVersion {
		n.hear(node.Name, lease.ResourceVersion)
		n.surveys.AddAfter(everyNode{}, grace)
		return nil
	}
	return n.nodes.edit(ctx, node, func(node *corev1.Node) { markSilent(node, time.Now()) }, "status")
}

// mayEvict reports whether it is a node's turn to lose its pods, and otherwise has the survey come back for it.
func (n *nodeController) mayEvict(node *corev1.Node, zones census, now time.Time) bool {
	pace := zones.pace(placeOf(node))
	if pace == 0 {
		return false
	}
	wait := later(n.outages[node.UID].noticed.Add(outageSpread), n.lastEviction[placeOf(node)].Add(pace)).Sub(now)
	if wait > 0 {
		n.surveys.AddAfter(everyNode{}, wait)
	}
	return wait <= 0
}

// markUnready takes a pod out of its Services, which its kubelet cannot do.
func (n *nodeController) markUnready(ctx context.Context, pod *corev1.Pod) error {
	return n.pods.edit(ctx, pod, func(pod *corev1.Pod) {
		ready := podCondition(pod, corev1.PodReady)
		ready.Status, ready.LastTransitionTime = corev1.ConditionFalse, metav1.Now()
	}, "status")
}
