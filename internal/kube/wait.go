package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/contain"
)

// readTimeout bounds a single read. It is apart from the time allowed for
// waiting, so that even the shortest wait sees the object and can say what ails it.
const readTimeout = 15 * time.Second

// WaitReady watches the objects until each has been seen ready. When the time is
// up it returns NotReady, with each object that is not and the reason.
func (c *Client) WaitReady(ctx context.Context, objects []*unstructured.Unstructured, timeout time.Duration) error {
	judge := func(live *unstructured.Unstructured) verdict {
		if c.awaitsConsumer(ctx, live) {
			return verdict{done: true}
		}
		return readiness(live)
	}
	var waits []*objectWait
	for _, object := range objects {
		if hasReadiness(object) {
			waits = append(waits, &objectWait{object: object, judge: judge})
		}
	}
	return c.waitAll(ctx, waits, timeout, "is not ready")
}

// WaitCompleted is [Client.WaitReady] for the Jobs and Pods among the objects
// to run to their end. It returns as soon as they have failed.
func (c *Client) WaitCompleted(ctx context.Context, objects []*unstructured.Unstructured, timeout time.Duration) error {
	var waits []*objectWait
	for _, object := range objects {
		if kind := GroupKind(object); kind == kindJob || kind == kindPod {
			waits = append(waits, &objectWait{object: object, judge: completion})
		}
	}
	return c.waitAll(ctx, waits, timeout, "is not complete")
}

func (c *Client) waitAll(ctx context.Context, waits []*objectWait, timeout time.Duration, complaint string) error {
	deadline := time.Now().Add(timeout)
	group, groupCtx := errgroup.WithContext(ctx)
	for _, wait := range waits {
		group.Go(func() error {
			resource, err := c.resourceOf(groupCtx, wait.object)
			if err != nil {
				return err
			}
			if err := contain.Call(ctx, func() error { return wait.run(groupCtx, resource, deadline) }); err != nil {
				return Classify(fmt.Errorf("waiting for %s: %w", Describe(wait.object), err))
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	var problems []string
	for _, wait := range waits {
		if wait.verdict.done {
			continue
		}
		problem := Describe(wait.object) + " " + complaint
		if !wait.verdict.hopeless {
			problem += " after " + timeout.String()
		}
		problems = append(problems, joinReasons(problem, wait.verdict.reason, c.diagnose(ctx, wait.live)))
	}
	if len(problems) > 0 {
		return api.Errorf(api.NotReady, "%s", strings.Join(problems, "; "))
	}
	return nil
}

// objectWait follows one object.
type objectWait struct {
	object *unstructured.Unstructured
	judge  func(live *unstructured.Unstructured) verdict
	// untilGone makes the object's absence the end of the wait.
	untilGone bool

	// live is nil while the object does not exist.
	live    *unstructured.Unstructured
	verdict verdict
}

// run returns nil when the verdict is final or the time is up, and an error if
// the object's state is unknown.
func (w *objectWait) run(ctx context.Context, resource dynamic.ResourceInterface, deadline time.Time) error {
	waiting, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	pause := backoff{limit: 2 * time.Second}
	for {
		version, readErr := w.read(ctx, resource)
		err := readErr
		if err == nil && !w.final() {
			err = w.watch(waiting, resource, version)
		}
		if w.final() {
			return nil
		}
		if api.TypeOf(Classify(err)) != "" {
			return err
		}
		if timeUp := pause.wait(waiting) != nil; timeUp {
			return errors.Join(ctx.Err(), readErr)
		}
	}
}

func (w *objectWait) selector() string {
	return fields.OneTermEqualSelector("metadata.name", w.object.GetName()).String()
}

func (w *objectWait) read(ctx context.Context, resource dynamic.ResourceInterface) (resourceVersion string, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	list, err := resource.List(ctx, metav1.ListOptions{FieldSelector: w.selector()})
	if w.untilGone && apierrors.IsNotFound(err) {
		// Its CRD has gone too.
		w.observe(nil)
		return "", nil
	}
	if err != nil {
		return "", err
	}
	if len(list.Items) == 0 {
		w.observe(nil)
	} else {
		w.observe(&list.Items[0])
	}
	return list.GetResourceVersion(), nil
}

// watch returns when the verdict is final or the watch ends.
func (w *objectWait) watch(ctx context.Context, resource dynamic.ResourceInterface, resourceVersion string) error {
	watcher, err := resource.Watch(ctx, metav1.ListOptions{FieldSelector: w.selector(), ResourceVersion: resourceVersion})
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		live, _ := event.Object.(*unstructured.Unstructured)
		switch event.Type {
		case watch.Added, watch.Modified:
			w.observe(live)
		case watch.Deleted:
			w.observe(nil)
		case watch.Error:
			return apierrors.FromObject(event.Object)
		}
		if w.final() {
			break
		}
	}
	return nil
}

func (w *objectWait) observe(live *unstructured.Unstructured) {
	w.live = live
	if live != nil {
		w.verdict = w.judge(live)
		return
	}
	w.verdict = verdict{done: w.untilGone || Expires(w.object), reason: "it does not exist"}
}

func (w *objectWait) final() bool { return w.verdict.done || w.verdict.hopeless }
