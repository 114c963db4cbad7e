package service

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cloud-provider/service/helpers"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cloud"
	"github.com/slipway-eks/slipway/internal/controller/host"
	"github.com/slipway-eks/slipway/internal/kube"
)

// The reasons of Events. Those that Kubernetes's own controller has too are spelled as there, for the sake of alerts.
const (
	reasonEnsured       = "EnsuredLoadBalancer"
	reasonDeleting      = "DeletingLoadBalancer"
	reasonDeleted       = "DeletedLoadBalancer"
	reasonFailed        = "SyncLoadBalancerFailed"
	reasonTargetsFailed = "UpdateLoadBalancerFailed"
	reasonDeleteFailed  = "DeleteLoadBalancerFailed"
	reasonInvalid       = "InvalidLoadBalancer"
	reasonIgnored       = "IgnoredSetting"
)

// memory spares the cloud a call for each change that does not concern it.
type memory struct {
	// doubted and targetsDoubted say that the cloud may no longer be as remembered.
	doubted, targetsDoubted atomic.Bool

	// The rest belongs to the worker that has the Service.

	// ensured is the last request that succeeded. It is what the cloud has unless it is stale.
	ensured *request
	stale   bool
	status  cloud.LoadBalancerStatus
	targets cloud.Targets
	refusal refusal
	// said has the warnings that stand, by reason.
	said map[string][]string
}

// refusal keeps each change of endpoints or nodes from starting one more workflow that is bound to fail.
type refusal struct {
	of    cloud.LoadBalancer
	err   error
	at    time.Time
	pause time.Duration
}

// The pauses after a refusal are shorter than the queue's, whose retries must get through.
const (
	firstPause   = 5 * time.Second
	longestPause = 4 * time.Minute
)

// unless calls try, unless the same request was refused a short while ago.
func (r *refusal) unless(want cloud.LoadBalancer, try func() error) error {
	if !reflect.DeepEqual(r.of, want) {
		*r = refusal{}
	} else if time.Since(r.at) < r.pause {
		return r.err
	}
	err := try()
	if host.NeedsPerson(err) {
		*r = refusal{of: want, err: err, at: time.Now(), pause: min(max(2*r.pause, firstPause), longestPause)}
	} else {
		*r = refusal{}
	}
	return err
}

// warn says only what is new, since Kubernetes drops the Events of an object that has many.
func (c *controller) warn(service *corev1.Service, known *memory, reason string, messages ...string) {
	for _, message := range messages {
		if !slices.Contains(known.said[reason], message) {
			c.cluster.Warn(service, reason, "%s", message)
		}
	}
	if known.said == nil {
		known.said = map[string][]string{}
	}
	known.said[reason] = messages
}

// report puts a failure on the Service, and returns it.
func (c *controller) report(ctx context.Context, service *corev1.Service, known *memory, reason string, err error) error {
	if err == nil {
		c.warn(service, known, reason)
	} else if ctx.Err() == nil {
		c.warn(service, known, reason, err.Error())
	}
	return err
}

func (c *controller) sync(ctx context.Context, key cloud.Object) error {
	service, err := c.services.Services(key.Namespace).Get(key.Name)
	switch exists := err == nil && objectOf(service) == key; {
	case exists && c.serves(service):
		c.setTrouble(key, "")
		return c.serve(ctx, service)
	case exists && needsBalancer(service):
	case exists && isHeld(service) || c.knows(key):
		if err := c.release(ctx, key); err != nil {
			// A Service that is gone takes no Event, nor does one whose namespace is being deleted.
			if ctx.Err() == nil {
				c.setTrouble(key, fmt.Sprintf("the load balancer of %s is not deleted: %v", key, err))
			}
			return err
		}
	}
	c.setTrouble(key, "")
	return nil
}

func (c *controller) serve(ctx context.Context, service *corev1.Service) error {
	if !isHeld(service) && service.Spec.LoadBalancerClass == nil && helpers.HasLBFinalizer(service) {
		c.cluster.Warn(service, reasonIgnored, "Another cloud controller manager has this Service, as its finalizer %s shows, so Slipway leaves it alone",
			helpers.LoadBalancerCleanupFinalizer)
		return nil
	}
	known := c.remember(objectOf(service))
	if known.doubted.Swap(false) {
		// Events expire, so those that still hold are said again.
		known.stale, known.targets, known.said, known.refusal = true, nil, nil, refusal{}
	}
	if known.targetsDoubted.Swap(false) && (known.ensured == nil || known.ensured.TargetType == cloud.TargetInstance) {
		known.targets = nil
	}
	nodes, err := c.nodes()
	if err != nil {
		return err
	}
	want := requestOf(service)
	c.warn(service, known, reasonIgnored, want.warnings...)
	c.warn(service, known, reasonInvalid, want.problems...)
	if len(want.problems) == 0 {
		err = c.report(ctx, service, known, reasonFailed, c.ensure(ctx, service, known, want, nodes))
	}
	// A change that cannot be made does not keep the targets from following.
	switch {
	case known.ensured != nil:
		want = *known.ensured
	case !isHeld(service) || len(service.Status.LoadBalancer.Ingress) == 0:
		return err
	}
	return cmp.Or(err, c.report(ctx, service, known, reasonTargetsFailed, c.setTargets(ctx, service, known, want, nodes)))
}

func (c *controller) ensure(ctx context.Context, service *corev1.Service, known *memory, want request, nodes []*corev1.Node) error {
	if !isHeld(service) {
		if err := c.patch(ctx, service, patch{Metadata: metadata{Finalizers: []string{api.FinalizerLoadBalancer}}}); err != nil {
			return fmt.Errorf("adding the finalizer: %w", err)
		}
	}
	if known.stale || known.ensured == nil || !reflect.DeepEqual(known.ensured.LoadBalancer, want.LoadBalancer) {
		known.stale = true
		balancer := want.LoadBalancer
		balancer.Neighbours = neighboursAmong(nodes)
		err := known.refusal.unless(want.LoadBalancer, func() error {
			status, err := c.converge(ctx, service, known, balancer)
			if err == nil {
				known.status = status
			}
			return err
		})
		if err != nil {
			return err
		}
		known.stale, known.targets = false, nil
	}
	known.ensured = &want
	return c.publish(ctx, service, []corev1.LoadBalancerIngress{{Hostname: known.status.Hostname}})
}

// converge calls Ensure, which is a workflow, only if there is something for it to do.
func (c *controller) converge(ctx context.Context, service *corev1.Service, known *memory, want cloud.LoadBalancer) (cloud.LoadBalancerStatus, error) {
	if want.Name != "" {
		name := strings.ToLower(want.Name)
		c.names.LockKey(name)
		defer func() { _ = c.names.UnlockKey(name) }() // It never fails.
	}
	found := cloud.Comparison{Changes: []string{"create it"}}
	if isNew := !isHeld(service) && known.ensured == nil; !isNew {
		var err error
		if found, err = c.Provider.Compare(ctx, want); err != nil || len(found.Changes) == 0 {
			return found.Status, err
		}
	}
	status, err := c.Provider.Ensure(ctx, want)
	if err == nil {
		c.cluster.Note(service, reasonEnsured, "The load balancer is at %s, after these steps: %.800s", status.Hostname, strings.Join(found.Changes, ", "))
	}
	return status, err
}

func (c *controller) setTargets(ctx context.Context, service *corev1.Service, known *memory, want request, nodes []*corev1.Node) error {
	targets, err := c.targetsOf(service, want, nodes)
	if err != nil || reflect.DeepEqual(known.targets, targets) {
		return err
	}
	known.targets = nil
	if err := c.Provider.SetTargets(ctx, want.LoadBalancer, targets); err != nil {
		return err
	}
	known.targets = targets
	return nil
}

// release deletes a load balancer on the word of the API server itself, never on that of a cache.
func (c *controller) release(ctx context.Context, key cloud.Object) error {
	service, err := c.cluster.Client.Typed.CoreV1().Services(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return fmt.Errorf("reading the Service %s: %w", key, err)
	case err != nil || objectOf(service) != key:
		if c.knows(key) {
			if err := c.Provider.Delete(ctx, key); err != nil {
				return err
			}
		}
	case needsBalancer(service):
		return nil
	case isHeld(service) || c.knows(key):
		known := c.remember(key)
		if known.doubted.Swap(false) {
			known.said = nil
		}
		if err := c.report(ctx, service, known, reasonDeleteFailed, c.dismantle(ctx, service, known)); err != nil {
			return err
		}
	}
	c.forget(key)
	return nil
}

func (c *controller) dismantle(ctx context.Context, service *corev1.Service, known *memory) error {
	if requestOf(service).Protected() {
		return api.Errorf(api.Refused, "the load balancer has deletion protection. To let it go, take %s out of the annotation %sattributes",
			cloud.AttributeDeletionProtection, prefix)
	}
	known.ensured = nil
	// The address goes first, and its DNS records with it: a deletion takes minutes, and the load balancer goes at their start.
	if showsOurAddress(service, known) {
		if err := c.publish(ctx, service, nil); err != nil {
			return err
		}
	}
	if len(known.said[reasonDeleteFailed]) == 0 {
		c.cluster.Note(service, reasonDeleting, "Deleting the load balancer")
	}
	if err := c.Provider.Delete(ctx, objectOf(service)); err != nil {
		return err
	}
	c.cluster.Note(service, reasonDeleted, "The load balancer is gone, with all that was made for it")
	if !isHeld(service) {
		return nil
	}
	err := c.patch(ctx, service, patch{Metadata: metadata{LessFinalizers: []string{api.FinalizerLoadBalancer}}})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("removing the finalizer: %w", err)
	}
	return nil
}

// showsOurAddress is false once the controller that a Service has gone over to has written its own.
func showsOurAddress(service *corev1.Service, known *memory) bool {
	ingress := service.Status.LoadBalancer.Ingress
	return isHeld(service) && len(ingress) > 0 &&
		(service.DeletionTimestamp != nil || known.status.Hostname != "" && ingress[0].Hostname == known.status.Hostname)
}

func (c *controller) publish(ctx context.Context, service *corev1.Service, ingress []corev1.LoadBalancerIngress) error {
	if helpers.LoadBalancerStatusEqual(&service.Status.LoadBalancer, &corev1.LoadBalancerStatus{Ingress: ingress}) {
		return nil
	}
	change := patch{Status: &status{}}
	change.Status.LoadBalancer.Ingress = ingress
	if err := c.patch(ctx, service, change, "status"); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("writing the address into the status: %w", err)
	}
	return nil
}

// patch is a strategic merge patch of a Service.
type patch struct {
	Metadata metadata `json:"metadata"`
	Status   *status  `json:"status,omitempty"`
}

type metadata struct {
	// UID fails the patch if another Service has taken the name.
	UID            types.UID `json:"uid"`
	Finalizers     []string  `json:"finalizers,omitempty"`
	LessFinalizers []string  `json:"$deleteFromPrimitiveList/finalizers,omitempty"`
}

type status struct {
	LoadBalancer struct {
		Ingress []corev1.LoadBalancerIngress `json:"ingress"`
	} `json:"loadBalancer"`
}

func (c *controller) patch(ctx context.Context, service *corev1.Service, change patch, subresource ...string) error {
	change.Metadata.UID = service.UID
	body, err := json.Marshal(change)
	if err == nil {
		_, err = c.cluster.Client.Typed.CoreV1().Services(service.Namespace).
			Patch(ctx, service.Name, types.StrategicMergePatchType, body, metav1.PatchOptions{FieldManager: kube.FieldManager}, subresource...)
	}
	return err
}
