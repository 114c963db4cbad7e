// Package drain has a cluster's own controllers take down what they have made, before the cluster goes.
// Nothing here may hold a destroy for ever: each wait has an end, and what is left is the sweep's.
package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/kube"
)

const (
	callTimeout = 20 * time.Second
	// An API server that has answered nothing for this long is taken for dead.
	silenceTimeout = 5 * time.Second
)

// Drain is one step's work on one cluster. It is not safe for concurrent use.
type Drain struct {
	Client *kube.Client
	// Patience is how long the controllers get to let go of their objects.
	Patience time.Duration
	// Done lists what was written, for people.
	Done []string
}

// Persist repeats work after a transient failure, while the API server answers and for at most Patience.
// A drain runs only once, so one throttled call could otherwise leave a volume behind that goes on costing money.
func (d *Drain) Persist(ctx context.Context, work func() error) error {
	start := time.Now()
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := work()
		if err == nil || apierrors.IsNotFound(err) || api.TypeOf(kube.Classify(err)) != "" ||
			time.Since(start) >= d.Patience || d.Client.WaitAuthorized(ctx, silenceTimeout) != nil {
			return err
		}
		if kube.Sleep(ctx, pause) != nil {
			return err
		}
	}
}

type object = unstructured.Unstructured

// target is some objects of one resource.
type target struct {
	resource schema.GroupVersionResource
	// pick chooses those to delete, and await those of them to wait for. Nil chooses all.
	pick, await func(*object) bool
	// onlyAwait leaves the deleting to a controller.
	onlyAwait bool
}

func resource(group, plural string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: group, Version: "v1", Resource: plural}
}

func never(*object) bool { return false }

// list takes a resource that the cluster does not serve for empty.
func (d *Drain) list(ctx context.Context, t target) ([]object, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	found, err := d.Client.Impatient.Resource(t.resource).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listing the %s: %w", t.resource.Resource, err)
	}
	return slices.DeleteFunc(found.Items, func(item object) bool { return t.pick != nil && !t.pick(&item) }), nil
}

func (d *Drain) delete(ctx context.Context, t target, item *object) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	options := metav1.NewPreconditionDeleteOptions(string(item.GetUID()))
	err := d.Client.Impatient.Resource(t.resource).Namespace(item.GetNamespace()).Delete(ctx, item.GetName(), *options)
	if err == nil {
		d.Done = append(d.Done, "deleted "+kube.Describe(item))
	}
	return kube.IgnoreNotFound(err)
}

// round deletes what is there, and says what is still to be waited for, and why.
func (d *Drain) round(ctx context.Context, targets []target) (left []string, err error) {
	for _, t := range targets {
		items, err := d.list(ctx, t)
		if err != nil {
			return nil, err
		}
		for i := range items {
			item, why := &items[i], ""
			if finalizers := item.GetFinalizers(); len(finalizers) > 0 {
				why = " (held by " + strings.Join(finalizers, ", ") + ")"
			}
			if item.GetDeletionTimestamp() == nil && !t.onlyAwait {
				if err := d.delete(ctx, t, item); err != nil {
					why = fmt.Sprintf(" (%v)", err)
				}
			}
			if t.await == nil || t.await(item) {
				left = append(left, kube.Describe(item)+why)
			}
		}
	}
	return left, nil
}

// clear deletes the targets and waits until they are gone, for at most Patience.
func (d *Drain) clear(parent context.Context, targets ...target) error {
	ctx, cancel := context.WithTimeout(parent, d.Patience)
	defer cancel()
	var left []string
	heard := time.Now()
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 3*time.Second) {
		now, err := d.round(ctx, targets)
		switch {
		case err == nil && len(now) == 0:
			return nil
		case ctx.Err() != nil:
		case err == nil:
			left, heard = now, time.Now()
		case time.Since(heard) > silenceTimeout:
			return err
		}
		if kube.Sleep(ctx, pause) != nil {
			if len(left) == 0 || parent.Err() != nil {
				return errors.Join(err, ctx.Err())
			}
			return fmt.Errorf("after %s these had not gone: %s", d.Patience, some(left))
		}
	}
}

func some(names []string) string {
	const shown = 5
	if len(names) > shown {
		names = append(names[:shown:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	return strings.Join(names, "; ")
}
