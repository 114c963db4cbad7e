package host

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-eks/slipway/internal/cloud"
)

// gatherTime lets Nodes that register together share one pass.
const gatherTime = 100 * time.Millisecond

// Pass is the only key of a controller that looks at all Nodes together, to save calls to the cloud.
type Pass struct{}

// RunOnNodes makes a pass at once, and another after each change of a Node that matters. It returns when ctx ends.
func RunOnNodes(ctx context.Context, q *Queue[Pass], matters func(before, after *corev1.Node) bool, pass func(context.Context) error) error {
	err := Watch(ctx, q.cluster, q.cluster.Informers.Core().V1().Nodes().Informer(), func(before, after *corev1.Node) {
		if matters(before, after) {
			q.AddAfter(Pass{}, gatherTime)
		}
	})
	if err != nil {
		return err
	}
	q.cluster.Running(q.name, "")
	q.Add(Pass{})
	q.Run(ctx, 1, func(ctx context.Context, _ Pass) error { return pass(ctx) })
	return nil
}

// Nodes lists the cached Nodes, once they are watched.
func (c *Cluster) Nodes() []*corev1.Node {
	nodes, _ := c.Informers.Core().V1().Nodes().Lister().List(labels.Everything()) // A cache cannot fail.
	return nodes
}

// CloudNode is what the cloud needs to find a Node's machine.
func CloudNode(node *corev1.Node) cloud.Node {
	return cloud.Node{Name: node.Name, ProviderID: node.Spec.ProviderID}
}

// FindMachines looks the Nodes up together, and answers by their names.
func FindMachines(ctx context.Context, instances cloud.Instances, nodes []*corev1.Node) (map[string]cloud.Instance, error) {
	wanted := make([]cloud.Node, len(nodes))
	for i, node := range nodes {
		wanted[i] = CloudNode(node)
	}
	return instances.Find(ctx, wanted)
}
