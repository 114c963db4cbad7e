package workload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/contain"
	"github.com/slipway-eks/slipway/internal/controller/host"
	"github.com/slipway-eks/slipway/internal/kube"
)

const (
	// sweepDelay lets every API server learn that the namespace is ending, and stop admitting objects to it.
	sweepDelay = 5 * time.Second
	// sweepPause gathers objects that go together into one more sweep.
	sweepPause = time.Second
	// longestBlockedWait bounds how old the report of a blocked namespace gets.
	longestBlockedWait = time.Minute
)

type namespaceController struct {
	cluster    *host.Cluster
	namespaces *mirror[*corev1.Namespace]
	queue      *host.Queue[string]
	// blocked has the names of the namespaces for which one of the goroutines waits.
	blocked sync.Map
	waiting sync.WaitGroup
}

func runNamespaces(ctx context.Context, c *host.Cluster) error {
	n := &namespaceController{cluster: c, namespaces: namespacesOf(c), queue: host.NewQueue[string](ctx, c, api.ControllerNamespace)}
	if err := n.namespaces.watch(ctx, func(before, after *corev1.Namespace) {
		if after != nil && deleting(after) && (before == nil || !deleting(before) || before.UID != after.UID) {
			n.queue.AddAfter(after.Name, sweepDelay)
		}
	}); err != nil {
		return err
	}
	c.Running(api.ControllerNamespace, "")
	n.queue.Run(ctx, workers, n.sync)
	n.waiting.Wait()
	return nil
}

func (n *namespaceController) sync(ctx context.Context, name string) error {
	// Not from the cache: by now the name may be that of a new namespace.
	namespaces := n.cluster.Client.Typed.CoreV1().Namespaces()
	namespace, err := namespaces.Get(ctx, name, metav1.GetOptions{})
	if err != nil || !deleting(namespace) || !slices.Contains(namespace.Spec.Finalizers, corev1.FinalizerKubernetes) {
		return kube.IgnoreNotFound(err)
	}
	result := n.sweep(ctx, name)
	namespace, err = n.namespaces.change(ctx, namespace, func(namespace *corev1.Namespace) { result.report(&namespace.Status) }, "status")
	if err := errors.Join(kube.IgnoreNotFound(err), result.discovery, result.deletion); err != nil {
		n.queue.AddAfter(name, longestBlockedWait)
		return err
	}
	if len(result.left) > 0 {
		n.sweepAgainAfter(ctx, name, result.left[0])
		return nil
	}
	namespace = namespace.DeepCopy()
	namespace.Spec.Finalizers = where(namespace.Spec.Finalizers, func(other corev1.FinalizerName) bool { return other != corev1.FinalizerKubernetes })
	_, err = namespaces.Finalize(ctx, namespace, metav1.UpdateOptions{FieldManager: kube.FieldManager})
	return kube.IgnoreNotFound(err)
}

// leftover is what a namespace still has of one resource.
type leftover struct {
	resource schema.GroupVersionResource
	*metav1.PartialObjectMetadataList
}

type sweepResult struct {
	// discovery is why some of the resources are not known. What cannot be seen may still be there.
	discovery error
	deletion  error
	left      []leftover
}

func (n *namespaceController) sweep(ctx context.Context, namespace string) (result sweepResult) {
	var lists []*metav1.APIResourceList
	lists, result.discovery = n.cluster.Client.Typed.Discovery().ServerPreferredNamespacedResourcesWithContext(ctx)
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists))
	result.discovery = errors.Join(result.discovery, err)

	// Pods go first, so that none runs on without its NetworkPolicy or its configuration.
	pods := corev1.SchemeGroupVersion.WithResource("pods")
	delete(resources, pods)
	others := slices.SortedFunc(maps.Keys(resources), func(a, b schema.GroupVersionResource) int { return strings.Compare(a.String(), b.String()) })
	for _, resource := range append([]schema.GroupVersionResource{pods}, others...) {
		left, err := n.empty(ctx, namespace, resource)
		if kube.IgnoreNotFound(err) != nil {
			result.deletion = errors.Join(result.deletion, fmt.Errorf("deleting %s: %w", resource.GroupResource(), err))
		} else if err == nil && len(left.Items) > 0 {
			result.left = append(result.left, leftover{resource, left})
		}
		if resource == pods && (len(result.left) > 0 || result.deletion != nil) {
			break
		}
	}
	return result
}

// empty deletes all objects of one resource, and lists those that are still there.
func (n *namespaceController) empty(ctx context.Context, namespace string, resource schema.GroupVersionResource) (*metav1.PartialObjectMetadataList, error) {
	reader, writer := n.cluster.Client.Metadata.Resource(resource).Namespace(namespace), n.cluster.Client.Impatient.Resource(resource).Namespace(namespace)
	list, err := reader.List(ctx, metav1.ListOptions{})
	if err != nil || !slices.ContainsFunc(list.Items, func(item metav1.PartialObjectMetadata) bool { return !deleting(&item) }) {
		return list, err
	}
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	err = writer.DeleteCollection(ctx, options, metav1.ListOptions{})
	if apierrors.IsMethodNotSupported(err) || apierrors.IsNotFound(err) {
		err = each(list.Items, func(item metav1.PartialObjectMetadata) error {
			return kube.IgnoreNotFound(writer.Delete(ctx, item.Name, options))
		})
	}
	if err != nil {
		return nil, err
	}
	return reader.List(ctx, metav1.ListOptions{})
}

// sweepAgainAfter watches one of the resources that block a namespace. There is no end to it until that one is empty.
func (n *namespaceController) sweepAgainAfter(ctx context.Context, namespace string, blocker leftover) {
	if _, already := n.blocked.LoadOrStore(namespace, true); already {
		return
	}
	n.waiting.Go(contain.Func(ctx, func() {
		defer n.queue.AddAfter(namespace, sweepPause)
		defer n.blocked.Delete(namespace)
		ctx, cancel := context.WithTimeout(ctx, longestBlockedWait)
		defer cancel()
		changes, err := n.cluster.Client.Metadata.Resource(blocker.resource).Namespace(namespace).
			Watch(ctx, metav1.ListOptions{ResourceVersion: blocker.ResourceVersion})
		if err != nil {
			<-ctx.Done() // Not every resource can be watched.
			return
		}
		defer changes.Stop()
		for change := range changes.ResultChan() {
			if change.Type == watch.Deleted {
				return
			}
		}
	}))
}

// report says in the conditions what keeps the namespace from going.
func (r sweepResult) report(status *corev1.NamespaceStatus) {
	objects, finalizers := map[string]int{}, map[string]int{}
	for _, left := range r.left {
		objects[left.resource.GroupResource().String()] = len(left.Items)
		for _, item := range left.Items {
			for _, finalizer := range item.Finalizers {
				finalizers[finalizer]++
			}
		}
	}
	set := func(kind corev1.NamespaceConditionType, fine, blocked string, problem error) {
		next := corev1.NamespaceCondition{Type: kind, Status: corev1.ConditionFalse, Reason: fine, LastTransitionTime: metav1.Now()}
		if problem != nil {
			next.Status, next.Reason, next.Message = corev1.ConditionTrue, blocked, problem.Error()
		}
		last := find(status.Conditions, func(condition *corev1.NamespaceCondition) bool { return condition.Type == kind })
		if last == nil {
			status.Conditions = append(status.Conditions, next)
			return
		}
		if last.Status == next.Status {
			next.LastTransitionTime = last.LastTransitionTime
		}
		*last = next
	}
	set(corev1.NamespaceDeletionDiscoveryFailure, "ResourcesDiscovered", "DiscoveryFailed", r.discovery)
	set(corev1.NamespaceDeletionContentFailure, "ContentDeleted", "ContentDeletionFailed", r.deletion)
	set(corev1.NamespaceContentRemaining, "ContentRemoved", "SomeResourcesRemain", counted("objects are left", objects))
	set(corev1.NamespaceFinalizersRemaining, "ContentHasNoFinalizers", "SomeFinalizersRemain", counted("finalizers are left", finalizers))
}

// counted is nil if there is nothing to count.
func counted(what string, counts map[string]int) error {
	if len(counts) == 0 {
		return nil
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s (%d)", name, counts[name]))
	}
	return fmt.Errorf("%s: %s", what, strings.Join(parts, ", "))
}
