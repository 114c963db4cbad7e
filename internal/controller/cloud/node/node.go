// Package node ties Nodes to their machines: it initialises new ones, taints those that are stopped and deletes those that are gone.
package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cloud"
	"github.com/slipway-eks/slipway/internal/controller/host"
	"github.com/slipway-eks/slipway/internal/kube"
)

const (
	// DefaultGrace outlasts the time for which a cloud may fail to list a new machine.
	DefaultGrace = 5 * time.Minute
	// suspectInterval is the time between two looks at the Nodes that are not Ready.
	suspectInterval = 10 * time.Second
	witnesses       = 3

	reasonFailed = "NodeSyncFailed"
)

// Options configure the controller.
type Options struct {
	Instances cloud.Instances
	// Grace is how long a machine must have been missing before its Node is deleted.
	Grace time.Duration
}

type controller struct {
	*host.Cluster
	Options
	queue *host.Queue[host.Pass]

	// checked is the last look at every Node.
	checked time.Time
	// missing holds since when each Node's machine has not been listed.
	missing map[cloud.Node]time.Time
}

// Run returns when ctx ends.
func Run(ctx context.Context, c *host.Cluster, options Options) error {
	n := &controller{Cluster: c, Options: options, queue: host.NewQueue[host.Pass](ctx, c, api.ControllerCloudNode)}
	return host.RunOnNodes(ctx, n.queue, func(before, after *corev1.Node) bool {
		return after != nil && needsLook(after) && (before == nil || !needsLook(before) || kube.NodeReady(before) != kube.NodeReady(after))
	}, n.sync)
}

func needsLook(node *corev1.Node) bool {
	return !kube.NodeReady(node) || hasTaint(node, cloudapi.TaintExternalCloudProvider) || hasTaint(node, cloudapi.TaintNodeShutdown)
}

// choose takes the Nodes that need a look, and a few healthy ones to prove that the look-up can find anything.
func (n *controller) choose(everyNode bool) (chosen []*corev1.Node, suspects int) {
	for _, node := range n.Nodes() {
		if needsLook(node) {
			suspects++
		} else if !everyNode && len(chosen)-suspects >= witnesses {
			continue
		}
		chosen = append(chosen, node)
	}
	if suspects == 0 && !everyNode {
		return nil, 0
	}
	return chosen, suspects
}

func (n *controller) sync(ctx context.Context) error {
	start := time.Now()
	everyNode := start.Sub(n.checked) >= n.CheckInterval
	nodes, suspects := n.choose(everyNode)
	machines, err := host.FindMachines(ctx, n.Instances, nodes)
	if err != nil {
		n.Running(api.ControllerCloudNode, err.Error())
		for _, node := range nodes {
			if hasTaint(node, cloudapi.TaintExternalCloudProvider) && api.TypeOf(err) != "" {
				n.Warn(node, "InstanceLookupFailed", "%v", err)
			}
		}
		return err
	}
	n.Running(api.ControllerCloudNode, "")
	if everyNode {
		n.checked = start
	}
	next := time.Until(n.checked.Add(n.CheckInterval))
	if suspects > 0 {
		next = min(next, suspectInterval)
	}
	n.queue.AddAfter(host.Pass{}, next)

	var failures []error
	for _, node := range nodes {
		if machine, listed := machines[node.Name]; listed {
			failures = append(failures, n.WarnOf(ctx, node, reasonFailed, n.follow(ctx, node, machine)))
		}
	}
	return errors.Join(append(failures, n.noteMissing(ctx, nodes, machines))...)
}

// follow leaves a Ready Node alone whatever the cloud says, since its kubelet is plainly alive.
func (n *controller) follow(ctx context.Context, node *corev1.Node, machine cloud.Instance) error {
	switch {
	case machine.State == cloud.InstanceForeign:
		if hasTaint(node, cloudapi.TaintExternalCloudProvider) {
			n.Warn(node, "InstanceNotFound", "its provider id %.100q names no instance of the cluster's cloud and region, so Slipway does not initialise it", node.Spec.ProviderID)
		}
		return nil
	case machine.State == cloud.InstanceRunning:
		return n.describe(ctx, node, machine)
	case kube.NodeReady(node):
		return n.setTaint(ctx, node, cloudapi.TaintNodeShutdown, false, nil)
	case machine.State == cloud.InstanceStopped:
		return n.setTaint(ctx, node, cloudapi.TaintNodeShutdown, true, nil)
	default:
		return n.delete(ctx, node, "its instance "+machine.ID+" is terminated")
	}
}

func (n *controller) noteMissing(ctx context.Context, nodes []*corev1.Node, machines map[string]cloud.Instance) error {
	// In the wrong account every machine is missing.
	trusted := slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return machines[node.Name].ID != "" })
	before := n.missing
	n.missing = map[cloud.Node]time.Time{}
	var failures []error
	for _, node := range nodes {
		if _, listed := machines[node.Name]; listed {
			continue
		}
		since, known := before[host.CloudNode(node)]
		if !known || since.Before(node.CreationTimestamp.Time) {
			since = time.Now()
		}
		n.missing[host.CloudNode(node)] = since
		switch waited := time.Since(since); {
		case hasTaint(node, cloudapi.TaintExternalCloudProvider) && waited < suspectInterval:
			n.queue.AddAfter(host.Pass{}, time.Second)
		case known && trusted && waited >= n.Grace && !kube.NodeReady(node) && node.Spec.ProviderID != "":
			failures = append(failures, n.WarnOf(ctx, node, reasonFailed, n.delete(ctx, node, "its instance no longer exists")))
		case hasTaint(node, cloudapi.TaintExternalCloudProvider) && node.Spec.ProviderID != "":
			n.Warn(node, "InstanceNotFound", "the cluster's account and region have no instance with its provider id %.100q", node.Spec.ProviderID)
		case hasTaint(node, cloudapi.TaintExternalCloudProvider):
			n.Warn(node, "InstanceNotFound", "no instance is listed for this Node: give its kubelet --provider-id, or name it by its instance's id or private DNS name")
		case kube.NodeReady(node):
			delete(n.missing, host.CloudNode(node))
			failures = append(failures, n.setTaint(ctx, node, cloudapi.TaintNodeShutdown, false, nil))
		}
	}
	return errors.Join(failures...)
}

// delete spares a Node that has changed since it was judged.
func (n *controller) delete(ctx context.Context, node *corev1.Node, why string) error {
	err := n.Client.Typed.CoreV1().Nodes().Delete(ctx, node.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &node.UID, ResourceVersion: &node.ResourceVersion},
	})
	if err == nil {
		n.Note(node, "DeletingNode", "%s", why)
	} else if !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting the Node %s: %w", node.Name, err)
	}
	return nil
}
