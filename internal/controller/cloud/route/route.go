// Package route gives each Node's pod range a route to its machine.
package route

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodeutil "k8s.io/component-helpers/node/util"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cloud"
	"github.com/slipway-eks/slipway/internal/controller/host"
	"github.com/slipway-eks/slipway/internal/kube"
)

const (
	// A new Node's machine is looked for again at this pace, then ever more slowly, for this long.
	unlistedInterval, unlistedPatience = 2 * time.Second, 5 * time.Minute
)

// Options configure the controller.
type Options struct {
	Instances cloud.Instances
	Routes    cloud.Routes
	// Ranges hold all the pod ranges. No route outside them is touched.
	Ranges []netip.Prefix
}

type controller struct {
	*host.Cluster
	Options
	queue *host.Queue[host.Pass]
	// served holds a machine of each subnet seen, so that a table is still cleaned when its last Node has left.
	served map[string]cloud.Instance
}

// Run returns when ctx ends.
func Run(ctx context.Context, c *host.Cluster, options Options) error {
	r := &controller{Cluster: c, Options: options, queue: host.NewQueue[host.Pass](ctx, c, api.ControllerRoute), served: map[string]cloud.Instance{}}
	return host.RunOnNodes(ctx, r.queue, func(before, after *corev1.Node) bool {
		return before == nil || after == nil || before.Spec.ProviderID != after.Spec.ProviderID ||
			!slices.Equal(before.Spec.PodCIDRs, after.Spec.PodCIDRs) || kube.NodeState(before, corev1.NodeReady) != kube.NodeState(after, corev1.NodeReady)
	}, r.sync)
}

func (r *controller) sync(ctx context.Context) error {
	r.queue.AddAfter(host.Pass{}, r.CheckInterval)
	nodes := slices.DeleteFunc(r.Nodes(), func(node *corev1.Node) bool { return len(node.Spec.PodCIDRs) == 0 })
	machines, tables, err := r.observe(ctx, nodes)
	if err != nil {
		r.Running(api.ControllerRoute, err.Error())
		return err
	}
	claims, taken := claimsOf(nodes, machines, r.Ranges)
	// Deleting comes first, since it makes room.
	failures := []error{r.removeStale(ctx, tables, taken)}
	if failures[0] != nil {
		r.Running(api.ControllerRoute, failures[0].Error())
	} else {
		r.Running(api.ControllerRoute, "")
	}
	// The oldest come first, so that a full table keeps out the newest.
	for _, c := range slices.Backward(claims) {
		if c.machine.State == cloud.InstanceRunning {
			failures = append(failures, r.conclude(ctx, c.node, r.connect(ctx, c, tables)))
		} else if age := time.Since(c.node.CreationTimestamp.Time); c.machine.State == "" && age < unlistedPatience {
			r.queue.AddAfter(host.Pass{}, max(unlistedInterval, age/4))
		}
	}
	return errors.Join(failures...)
}

func (r *controller) observe(ctx context.Context, nodes []*corev1.Node) (map[string]cloud.Instance, []*table, error) {
	machines, err := host.FindMachines(ctx, r.Instances, nodes)
	if err != nil {
		return nil, nil, err
	}
	for _, machine := range machines {
		r.served[machine.Subnet] = machine
	}
	listed, err := r.Routes.Tables(ctx, slices.Collect(maps.Values(r.served)))
	tables := make([]*table, len(listed))
	for i, each := range listed {
		tables[i] = tableOf(each)
	}
	return machines, tables, err
}

// removeStale spares the route of a Node whose machine is not listed, unless that route leads nowhere.
func (r *controller) removeStale(ctx context.Context, tables []*table, taken map[netip.Prefix]*claim) error {
	for _, t := range tables {
		for destination, route := range t.routes {
			holder := taken[destination]
			if !isPodRoute(route, r.Ranges) || holder != nil && (holder.machine.State == cloud.InstanceRunning || !route.Blackhole) {
				continue
			}
			if err := r.Routes.Delete(ctx, t.id, destination); err != nil {
				return err
			}
			delete(t.routes, destination)
		}
	}
	return nil
}

func (r *controller) connect(ctx context.Context, c *claim, tables []*table) error {
	if len(tables) == 0 {
		return api.Errorf(api.NotFound, "no route table serves its instance: name one in selfManaged.routeTableIds")
	}
	if !c.machine.Forwards && len(c.ranges) > 0 {
		if err := r.Routes.Forward(ctx, c.machine.ID); err != nil {
			return err
		}
	}
	for _, t := range tables {
		for _, destination := range c.ranges {
			wanted := cloud.Route{Destination: destination, Machine: c.machine.ID}
			if t.routes[destination] == wanted {
				continue
			}
			err := t.admits(wanted, r.Ranges)
			if err == nil {
				err = r.Routes.Put(ctx, t.id, wanted)
			}
			if api.TypeOf(err) == api.QuotaExceeded {
				t.full = err
			}
			if err != nil {
				return err
			}
			t.routes[destination] = wanted
		}
	}
	return c.refusal
}

// conclude sets NetworkUnavailable, which keeps pods off the Node. A transient failure leaves it as it is.
// Unlike [host.NeedsPerson], that includes expired credentials, which say nothing about the Node's route.
func (r *controller) conclude(ctx context.Context, node *corev1.Node, failure error) error {
	if kind := api.TypeOf(failure); failure != nil && (kind == "" || kind.Transient()) {
		return failure
	}
	wanted := corev1.NodeCondition{Type: corev1.NodeNetworkUnavailable, Status: corev1.ConditionFalse, Reason: "RouteCreated", Message: "its pod range has a route"}
	if failure != nil {
		wanted.Status, wanted.Reason, wanted.Message = corev1.ConditionTrue, "NoRouteCreated", failure.Error()
		r.Warn(node, "FailedToCreateRoute", "%v", failure)
	}
	at, present := nodeutil.GetNodeCondition(&node.Status, wanted.Type)
	if present != nil && present.Status == wanted.Status && (failure == nil || present.Message == wanted.Message) {
		return failure
	}
	wanted.LastHeartbeatTime, wanted.LastTransitionTime = metav1.Now(), metav1.Now()
	_, err := host.Change(ctx, r.Client.Typed.CoreV1().Nodes(), node, func(node *corev1.Node) {
		if at < 0 {
			node.Status.Conditions = append(node.Status.Conditions, wanted)
		} else {
			node.Status.Conditions[at] = wanted
		}
	}, "status")
	if err != nil {
		// Another Node's lasting failure would otherwise set the pace of the next try.
		r.queue.AddAfter(host.Pass{}, time.Second)
	}
	return errors.Join(r.WarnOf(ctx, node, "NodeSyncFailed", err), failure)
}
