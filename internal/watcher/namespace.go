package watcher

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/internal/drift"
	"github.com/slipway-eks/slipway/internal/kube"
)

// namespaceSubject keeps an addon's namespace in existence. Its content is anyone's.
func (p *patrol) namespaceSubject(addon Addon) *subject {
	namespace := kube.Stub(corev1.SchemeGroupVersion.WithKind("Namespace"), "", addon.Namespace)
	ignored := !slices.ContainsFunc(p.Addons, func(other Addon) bool {
		return other.Namespace == addon.Namespace && !drift.IgnoredOf(namespace, other.Ignore).Whole
	})
	check := func(ctx context.Context, s *subject) error {
		_, err := p.Client.Typed.CoreV1().Namespaces().Get(ctx, addon.Namespace, metav1.GetOptions{})
		if err == nil || ignored {
			s.reported = ""
			return nil
		}
		if !apierrors.IsNotFound(err) {
			return err
		}
		return p.correct(ctx, s, deletion(), func() error {
			if err := p.Client.EnsureNamespace(ctx, addon.Namespace); err != nil {
				return err
			}
			p.retryFailing()
			return nil
		})
	}
	return &subject{addon: addon.Name, title: kube.Describe(namespace), feed: byName(namespace.GroupVersionKind(), "", addon.Namespace), check: check}
}
