package watcher

import (
	"context"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-eks/slipway/internal/helm"
	"github.com/slipway-eks/slipway/internal/kube"
)

// release follows a Helm release's records, and has the objects of its deployed revision watched.
type release struct {
	patrol  *patrol
	addon   Addon
	watched helm.Watched
	// current is nil until a deployed revision has been read.
	current *revision
}

// revision is what the objects of one deployed revision share.
type revision struct {
	watched  helm.Watched
	head     helm.Head
	subjects []*subject
	// settled says that it is the latest revision, and Slipway's, as far as the watch has shown.
	settled atomic.Bool
}

func (p *patrol) releaseSubject(addon Addon, name string) *subject {
	r := &release{patrol: p, addon: addon, watched: helm.Watched{Name: name, Namespace: addon.Namespace, Owner: p.owner(addon)}}
	return &subject{
		addon: addon.Name, title: r.watched.String(), check: r.check,
		feed: feed{kind: corev1.SchemeGroupVersion.WithKind("Secret"), namespace: addon.Namespace, labels: r.watched.RecordSelector()},
	}
}

func (r *release) check(ctx context.Context, s *subject) error {
	p := r.patrol
	head, err := r.watched.Head(ctx, p.Client)
	if err != nil {
		return err
	}
	if head.Standing != helm.Disturbed {
		s.reported = ""
		p.reports.withdrawPass(s.title)
	} else {
		if !p.onlyWarns() {
			p.reports.askForPass(s.title, head.Disturbance)
		}
		p.leave(ctx, s, finding{kind: head.Disturbance, message: head.Disturbance})
	}
	// The helm command's revision is read too, for the health of its workloads.
	if head.Deployed != "" && (r.current == nil || r.current.head.Deployed != head.Deployed) {
		return r.load(ctx, head)
	}
	if settled := head.Standing == helm.Settled; r.current != nil && r.current.settled.Swap(settled) != settled {
		for _, object := range r.current.subjects {
			p.wake(object)
		}
	}
	return nil
}

func (r *release) load(ctx context.Context, head helm.Head) error {
	p := r.patrol
	contents, err := r.watched.Contents(ctx, p.Client, head)
	if err != nil {
		return err
	}
	next := &revision{watched: r.watched, head: head}
	next.settled.Store(head.Standing == helm.Settled)
	kept := map[kube.ID]bool{}
	for from, objects := range map[origin][]*unstructured.Unstructured{fromManifest: contents.Objects, fromCRDFolder: contents.CRDs} {
		for _, wanted := range objects {
			s, err := p.objectSubject(r.addon, wanted, from, next)
			if err != nil {
				return err
			}
			next.subjects, kept[s.manifested] = append(next.subjects, s), true
		}
	}
	var old []*subject
	if r.current != nil {
		old = r.current.subjects
	}
	r.current = next
	p.replace(old, next.subjects)
	for _, s := range old {
		if !kept[s.manifested] {
			p.health.forget(s)
		}
	}
	return nil
}

// confirm asks the API server, before a drift is acted on: the watches of a
// release's records and of its objects do not keep in step.
func (r *revision) confirm(ctx context.Context, client *kube.Client) error {
	if r == nil {
		return nil
	}
	undisturbed, err := r.watched.Undisturbed(ctx, client, r.head)
	if err == nil && !undisturbed {
		return errNotYet
	}
	return err
}
