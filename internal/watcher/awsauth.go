package watcher

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/drift"
	"github.com/slipway-eks/slipway/internal/kube"
)

// awsAuthSubjects returns the subject for aws-auth, unless there is nothing to do about it.
func (p *patrol) awsAuthSubjects() []*subject {
	configMap := kube.Stub(corev1.SchemeGroupVersion.WithKind("ConfigMap"), metav1.NamespaceSystem, "aws-auth")
	var ignored drift.Ignored
	for _, addon := range p.Addons {
		if addon.Name == api.AddonAWSAuth {
			ignored = drift.IgnoredOf(configMap, addon.Ignore)
		}
	}
	if p.SyncAWSAuth == nil || ignored.Whole {
		return nil
	}
	check := func(ctx context.Context, s *subject) error {
		live, err := p.Client.Find(ctx, configMap)
		if err != nil {
			return err
		}
		found := deletion()
		if live != nil {
			// The merge cannot leave one key out, so a rule for any of them spares them all.
			if ignored.Within("/data") {
				return nil
			}
			found = finding{kind: "/data", by: drift.LastWriter(live), message: "changed /data"}
		}
		return p.syncAWSAuth(ctx, s, found)
	}
	return []*subject{{
		addon: api.AddonAWSAuth, title: kube.Describe(configMap), check: check,
		feed: byName(configMap.GroupVersionKind(), configMap.GetNamespace(), configMap.GetName()),
	}}
}

// syncAWSAuth learns only from the merge whether what was suspected is drift.
func (p *patrol) syncAWSAuth(ctx context.Context, s *subject, suspected finding) error {
	if s.contest.holdsBack(suspected, time.Now()) {
		return errHeldBack
	}
	changes, err := p.SyncAWSAuth(ctx, p.onlyWarns())
	if err != nil {
		return err
	}
	suspected.identity = strings.Join(changes, "; ")
	suspected.message += ": " + suspected.identity
	switch {
	case len(changes) == 0:
		s.reported = ""
	case p.onlyWarns():
		p.leave(ctx, s, suspected)
	default:
		p.repaired(ctx, s, suspected)
	}
	return nil
}
