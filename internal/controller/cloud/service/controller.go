// Package service gives each LoadBalancer Service a network load balancer.
package service

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/utils/keymutex"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cloud"
	"github.com/slipway-eks/slipway/internal/controller/host"
	"github.com/slipway-eks/slipway/internal/kube"
)

// workers are many, since a deletion keeps one waiting for minutes.
const workers = 32

// Options say which Services are served, and by whom.
type Options struct {
	Provider cloud.LoadBalancers
	// Classless also serves the Services that have no class.
	Classless bool
}

type controller struct {
	Options
	cluster  *host.Cluster
	queue    *host.Queue[cloud.Object]
	services corelisters.ServiceLister
	// watchNodes and watchEndpoints start a watch on first use, and return once it is up to date.
	watchNodes, watchEndpoints func() error
	// names lets one Service at a time try for a name, so that the second finds it taken before it makes anything.
	names keymutex.KeyMutex

	mu sync.Mutex
	// known has the Services for which anything may exist in the cloud.
	known map[cloud.Object]*memory
	// troubles are the failures that Events cannot be relied on for, by Service. The empty key has the listing's.
	troubles map[cloud.Object]string
}

// Run serves a cluster until ctx ends.
func Run(ctx context.Context, cluster *host.Cluster, options Options) error {
	services := cluster.Informers.Core().V1().Services()
	c := &controller{
		Options: options, cluster: cluster, queue: host.NewCostlyQueue[cloud.Object](ctx, cluster, api.ControllerService),
		services: services.Lister(), names: keymutex.NewHashed(workers), known: map[cloud.Object]*memory{}, troubles: map[cloud.Object]string{},
	}
	c.watchNodes = sync.OnceValue(func() error {
		return host.Watch(ctx, cluster, cluster.Informers.Core().V1().Nodes().Informer(), c.nodeChanged)
	})
	c.watchEndpoints = sync.OnceValue(func() error {
		return host.Watch(ctx, cluster, cluster.Informers.Discovery().V1().EndpointSlices().Informer(), c.sliceChanged)
	})
	if err := host.Watch(ctx, cluster, services.Informer(), c.serviceChanged); err != nil {
		return err
	}
	c.setTrouble(cloud.Object{}, "")
	// The check has a queue of its own for the sake of its retries.
	checks := host.NewQueue[string](ctx, cluster, api.ControllerService)
	checks.Add("orphans")
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { c.queue.Run(ctx, workers, c.sync) })
	running.Go(func() { checks.Run(ctx, 1, func(ctx context.Context, _ string) error { return c.findOrphans(ctx) }) })
	for timer := time.Tick(cluster.CheckInterval); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-timer:
			checks.Add("orphans")
			c.doubtAll()
		}
	}
}

// setTrouble replaces one trouble, or ends it, and brings the status up to date.
func (c *controller) setTrouble(key cloud.Object, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if delete(c.troubles, key); text != "" {
		c.troubles[key] = text
	}
	limits := slices.Sorted(maps.Values(c.troubles))
	if !c.Classless {
		limits = append(limits, "only for Services with the loadBalancerClass "+api.LoadBalancerClass)
	}
	c.cluster.Running(api.ControllerService, strings.Join(limits, "; "))
}

// findOrphans has each Service looked at that the cloud has something for.
func (c *controller) findOrphans(ctx context.Context) error {
	listed, err := c.Provider.List(ctx)
	if err != nil {
		if ctx.Err() == nil {
			c.setTrouble(cloud.Object{}, "it cannot look for load balancers that are left over: "+err.Error())
		}
		return fmt.Errorf("listing the load balancers: %w", err)
	}
	c.setTrouble(cloud.Object{}, "")
	for _, key := range listed {
		c.remember(key)
		c.queue.Add(key)
	}
	return nil
}

// doubtAll has every load balancer compared with the cloud.
func (c *controller) doubtAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, known := range c.known {
		known.doubted.Store(true)
		c.queue.Add(key)
	}
}

func (c *controller) remember(key cloud.Object) *memory {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known[key] == nil {
		c.known[key] = &memory{}
	}
	return c.known[key]
}

func (c *controller) knows(key cloud.Object) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.known[key] != nil
}

func (c *controller) forget(key cloud.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.known, key)
}

// serviceChanged takes both sides: after a gap in the watch, they can be two Services of one name.
func (c *controller) serviceChanged(before, after *corev1.Service) {
	for _, service := range []*corev1.Service{before, after} {
		if service != nil && (isHeld(service) || c.serves(service)) {
			c.queue.Add(objectOf(service))
		}
	}
}

// nodeChanged counts readiness, since a machine that has started again has to be registered again.
func (c *controller) nodeChanged(before, after *corev1.Node) {
	if before != nil && after != nil && host.CloudNode(before) == host.CloudNode(after) && maps.Equal(before.Labels, after.Labels) &&
		takesTraffic(before) == takesTraffic(after) && isLeaving(before) == isLeaving(after) && kube.NodeReady(before) == kube.NodeReady(after) {
		return
	}
	returned := before != nil && after != nil && !kube.NodeReady(before) && kube.NodeReady(after)
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, known := range c.known {
		if returned {
			known.targetsDoubted.Store(true)
		}
		c.queue.Add(key)
	}
}

func (c *controller) sliceChanged(before, after *discoveryv1.EndpointSlice) {
	for _, slice := range []*discoveryv1.EndpointSlice{before, after} {
		if slice == nil {
			continue
		}
		if service, err := c.services.Services(slice.Namespace).Get(slice.Labels[discoveryv1.LabelServiceName]); err == nil && c.serves(service) {
			c.queue.Add(objectOf(service))
		}
	}
}

func (c *controller) nodes() ([]*corev1.Node, error) {
	if err := c.watchNodes(); err != nil {
		return nil, err
	}
	return c.cluster.Nodes(), nil
}

func (c *controller) targetsOf(service *corev1.Service, want request, nodes []*corev1.Node) (cloud.Targets, error) {
	if want.TargetType == cloud.TargetInstance {
		return instanceTargets(service, want, nodes), nil
	}
	if err := c.watchEndpoints(); err != nil {
		return nil, err
	}
	all, err := c.cluster.Informers.Discovery().V1().EndpointSlices().Lister().EndpointSlices(service.Namespace).
		List(labels.SelectorFromSet(labels.Set{discoveryv1.LabelServiceName: service.Name}))
	lister := c.cluster.Informers.Core().V1().Nodes().Lister()
	return podTargets(service, want, all, func(name string) cloud.Node {
		if node, err := lister.Get(name); err == nil {
			return host.CloudNode(node)
		}
		return cloud.Node{}
	}), err
}

func isHeld(service *corev1.Service) bool {
	return slices.Contains(service.Finalizers, api.FinalizerLoadBalancer)
}

// needsBalancer reports whether a load balancer that Slipway has made for the Service must stay.
// That does not depend on [Options.Classless]: turning a controller off deletes nothing.
func needsBalancer(service *corev1.Service) bool {
	switch {
	case service.DeletionTimestamp != nil || service.Spec.Type != corev1.ServiceTypeLoadBalancer:
		return false
	case service.Spec.LoadBalancerClass != nil:
		return *service.Spec.LoadBalancerClass == api.LoadBalancerClass
	default:
		return !forLoadBalancerController(service)
	}
}

func (c *controller) serves(service *corev1.Service) bool {
	return needsBalancer(service) && (service.Spec.LoadBalancerClass != nil || c.Classless)
}
