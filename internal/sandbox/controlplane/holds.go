package controlplane

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// Holds keeps chosen pods unready, in every cluster that was started with it. The zero value holds nothing.
type Holds struct {
	mu        sync.Mutex
	selectors map[hold]labels.Selector
	clusters  []*Cluster
}

// hold is for the clusters of one account, or with none for all.
type hold struct{ account, selector string }

func (h hold) reaches(c *Cluster) bool { return h.account == "" || h.account == c.opts.Account }

// Holds returns what keeps this cluster's pods unready.
func (c *Cluster) Holds() *Holds { return c.opts.Holds }

// Hold makes the pods that match a label selector unready, those that exist and those to come.
// Their containers wait with the reason ContainerCreating.
func (h *Holds) Hold(ctx context.Context, selector string) error { return h.HoldIn(ctx, "", selector) }

// HoldIn is Hold for the clusters of one account. An empty one stands for all.
func (h *Holds) HoldIn(ctx context.Context, account, selector string) error {
	parsed, err := labels.Parse(selector)
	if err != nil {
		return fmt.Errorf("reading the label selector %q: %w", selector, err)
	}
	h.mu.Lock()
	if h.selectors == nil {
		h.selectors = map[hold]labels.Selector{}
	}
	h.selectors[hold{account, selector}] = parsed
	h.mu.Unlock()
	return h.restart(ctx, hold{account, selector})
}

// Release undoes the Hold of the same selector.
func (h *Holds) Release(ctx context.Context, selector string) error {
	return h.ReleaseIn(ctx, "", selector)
}

// ReleaseIn undoes the HoldIn of the same account and selector.
func (h *Holds) ReleaseIn(ctx context.Context, account, selector string) error {
	h.mu.Lock()
	delete(h.selectors, hold{account, selector})
	h.mu.Unlock()
	return h.restart(ctx, hold{account, selector})
}

func (h *Holds) matches(c *Cluster, podLabels labels.Set) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for held, selector := range h.selectors {
		if held.reaches(c) && selector.Matches(podLabels) {
			return true
		}
	}
	return false
}

func (h *Holds) join(c *Cluster) (leave func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.clusters = append(h.clusters, c)
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.clusters = slices.DeleteFunc(h.clusters, func(other *Cluster) bool { return other == c })
	}
}

// restart puts the matching pods back to Pending, so that KWOK decides about them again.
func (h *Holds) restart(ctx context.Context, held hold) error {
	h.mu.Lock()
	clusters := slices.DeleteFunc(slices.Clone(h.clusters), func(c *Cluster) bool { return !held.reaches(c) })
	h.mu.Unlock()
	// The message makes the patch a change even for a pod that is Pending already.
	patch := fmt.Appendf(nil, `{"status":{"phase":"Pending","conditions":[{"type":"Ready","status":"False","message":%q}]}}`,
		"restarted at "+time.Now().Format(time.RFC3339Nano))
	var errs []error
	for _, c := range clusters {
		pods, err := c.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{
			LabelSelector: held.selector,
			FieldSelector: "spec.nodeName!=,status.phase!=" + string(corev1.PodSucceeded),
		})
		if err != nil {
			errs = append(errs, fmt.Errorf("listing pods: %w", err))
			continue
		}
		for _, pod := range pods.Items {
			_, err := c.client.CoreV1().Pods(pod.Namespace).
				Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
			if err != nil && !apierrors.IsNotFound(err) {
				errs = append(errs, fmt.Errorf("restarting pod %s: %w", pod.Name, err))
			}
		}
	}
	return errors.Join(errs...)
}
