package watcher

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/drift"
	"github.com/slipway-eks/slipway/internal/helm"
	"github.com/slipway-eks/slipway/internal/kube"
)

// origin is what says how an object should be.
type origin int

const (
	fromSpec origin = iota
	fromManifest
	// fromCRDFolder is a CRD that may well be another's, since the whole cluster shares it.
	fromCRDFolder
)

// object keeps one object of an addon as it is wanted.
type object struct {
	patrol *patrol
	addon  Addon
	origin origin
	// revision is nil for a plain object.
	revision *revision
	identity *unstructured.Unstructured
	wanted   packed
	// marks are the labels by which it is watched. No rule lets them go.
	marks labels.Set

	// judged is the content that needs no further look. So a new status costs no dry run.
	judged drift.Fingerprint
	// uid is that of the last object of this name that was ours.
	uid types.UID
}

func (p *patrol) objectSubject(addon Addon, wanted *unstructured.Unstructured, from origin, of *revision) (*subject, error) {
	o := &object{
		patrol: p, addon: addon, origin: from, revision: of, marks: p.owner(addon).Labels(),
		identity: kube.Stub(wanted.GroupVersionKind(), wanted.GetNamespace(), wanted.GetName()),
	}
	s := &subject{addon: addon.Name, title: kube.Describe(wanted), name: wanted.GetName(), check: o.check}
	selector := labels.Set{api.KeyClusterID: p.ClusterID}
	if from == fromManifest {
		selector = labels.Set{helm.LabelWatched: p.ClusterID}
		o.marks, s.manifested = selector, kube.IDOf(wanted)
	}
	if from == fromSpec {
		wanted = kube.Stamped(wanted)
	}
	s.feed = feed{kind: wanted.GroupVersionKind(), labels: selector.String()}
	wanted = drift.Normalize(wanted)
	wanted.SetLabels(labels.Merge(wanted.GetLabels(), o.marks))
	var err error
	o.wanted, err = pack(wanted)
	return s, err
}

func (o *object) check(ctx context.Context, s *subject) error {
	if o.origin == fromCRDFolder && slices.ContainsFunc(o.patrol.subjects(), func(other *subject) bool { return other.manifested == kube.IDOf(o.identity) }) {
		return nil
	}
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultRetry, lostRace, func() error { return o.checkOnce(ctx, s) })
}

func (o *object) checkOnce(ctx context.Context, s *subject) error {
	resource, err := o.resource(ctx)
	if err != nil {
		return err
	}
	var live *unstructured.Unstructured
	// A create that is mistaken fails by itself, so it can go by the watch alone.
	if !s.gone.Swap(false) || o.origin != fromManifest || o.patrol.onlyWarns() || !o.revision.settled.Load() {
		if live, err = resource.Get(ctx, o.identity.GetName(), metav1.GetOptions{}); apierrors.IsNotFound(err) {
			live = nil
		} else if err != nil {
			return err
		}
	}
	ignored := drift.IgnoredOf(o.identity, o.addon.Ignore)
	if kube.IsWorkload(o.identity) || kube.ProvidesNodes(o.identity) {
		// After the repair, which a diagnosis must not delay.
		defer o.watchHealth(ctx, s, live, ignored)
	}
	if ignored.Whole || o.revision != nil && !o.revision.settled.Load() {
		return nil
	}
	if live != nil && drift.FingerprintOf(live) == o.judged {
		return o.unlessUnwatched(live)
	}
	o.judged = drift.Fingerprint{}
	wanted, err := o.wanted.unpack()
	if err != nil {
		return err
	}
	wanted.SetNamespace(o.identity.GetNamespace())
	if live == nil {
		err = o.checkMissing(ctx, s, resource, wanted)
	} else {
		err = o.checkExisting(ctx, s, resource, wanted, live, ignored)
	}
	return withoutValues(err, wanted, live)
}

func (o *object) resource(ctx context.Context) (dynamic.ResourceInterface, error) {
	mapping, err := o.patrol.Client.Mapping(ctx, o.identity.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		o.identity.SetNamespace("")
	} else if o.identity.GetNamespace() == "" {
		// Its kind was not served when the manifest was read.
		o.identity.SetNamespace(o.addon.Namespace)
	}
	return o.patrol.Client.Impatient.Resource(mapping.Resource).Namespace(o.identity.GetNamespace()), nil
}

func (o *object) watchHealth(ctx context.Context, s *subject, live *unstructured.Unstructured, ignored drift.Ignored) {
	// A pool that is missing is drift, and is reported as that.
	if live == nil && (ignored.Whole || kube.ProvidesNodes(o.identity)) {
		o.patrol.health.forget(s)
	} else if next := o.patrol.health.observe(ctx, s, live); next > 0 {
		o.patrol.queue.AddAfter(s, next)
	}
}

// unlessUnwatched has an object polled that was left without its marks, since no watch shows it.
func (o *object) unlessUnwatched(live *unstructured.Unstructured) error {
	if o.origin != fromCRDFolder && !o.marks.AsSelector().Matches(labels.Set(live.GetLabels())) {
		return errUnwatched
	}
	return nil
}

func (o *object) checkMissing(ctx context.Context, s *subject, resource dynamic.ResourceInterface, wanted *unstructured.Unstructured) error {
	if kube.Expires(wanted) {
		return nil
	}
	if err := o.revision.confirm(ctx, o.patrol.Client); err != nil {
		return err
	}
	return o.patrol.correct(ctx, s, deletion(), func() (err error) {
		var created *unstructured.Unstructured
		if o.origin == fromManifest {
			created, err = resource.Create(ctx, wanted, metav1.CreateOptions{FieldManager: kube.FieldManager})
		} else {
			// Applied, so that a later apply removes the fields that it drops.
			created, err = resource.Apply(ctx, wanted.GetName(), wanted, metav1.ApplyOptions{FieldManager: kube.FieldManager})
		}
		if err != nil {
			return err
		}
		o.accept(created)
		if kube.IsCRD(created) {
			o.patrol.retryFailing()
		}
		return nil
	})
}

func (o *object) accept(ours *unstructured.Unstructured) {
	o.judged, o.uid = drift.FingerprintOf(ours), ours.GetUID()
}

func (o *object) checkExisting(ctx context.Context, s *subject, resource dynamic.ResourceInterface, wanted, live *unstructured.Unstructured, ignored drift.Ignored) error {
	p := o.patrol
	if live.GetDeletionTimestamp() != nil {
		return o.awaitDeletion(ctx, s, wanted, live)
	}
	owner := o.otherOwner(wanted, live)
	if owner != "" && o.origin == fromCRDFolder {
		o.judged = drift.FingerprintOf(live)
		return nil
	}
	target, err := o.target(ctx, wanted, live, ignored)
	if err != nil {
		return err
	}
	previewing, drop := context.WithCancel(ctx)
	defer drop()
	s.dropPreview.Store(&drop)
	fix, err := preview(previewing, resource, target, live)
	refused := isRefusal(err)
	if err != nil && !refused {
		return err
	}
	// An upgrade that was rolled back leaves its newer CRDs, and they must stay.
	if !refused && (len(fix.Paths) == 0 || o.origin == fromCRDFolder && fix.By == "" && kube.OwnerOf(live.GetLabels()) == p.owner(o.addon)) {
		s.reported = ""
		o.accept(live)
		return nil
	}
	if err := o.revision.confirm(ctx, p.Client); err != nil {
		return err
	}
	switch {
	case owner != "":
		p.leave(ctx, s, finding{kind: owner, by: drift.LastWriter(live), message: "it now belongs to " + owner + ", and is left alone"})
	case refused:
		message := "it was changed and cannot be changed back, so delete it to have it made again: " + withoutValues(err, wanted, live).Error()
		p.leave(ctx, s, finding{kind: message, by: drift.LastWriter(live), message: message})
	default:
		err := p.correct(ctx, s, edited(fix.Edit), func() error {
			written, err := fix.write(ctx, resource)
			if err == nil {
				live = written
			}
			return err
		})
		if err != nil {
			return err
		}
		o.uid = live.GetUID()
	}
	o.judged = drift.FingerprintOf(live)
	return o.unlessUnwatched(live)
}

// awaitDeletion leaves finalizers to their controllers, and reports those that take long.
func (o *object) awaitDeletion(ctx context.Context, s *subject, wanted, live *unstructured.Unstructured) error {
	if kube.Expires(wanted) {
		return nil
	}
	if err := o.revision.confirm(ctx, o.patrol.Client); err != nil {
		return err
	}
	if time.Since(s.noticed) > o.patrol.LeaseDuration {
		o.patrol.leave(ctx, s, finding{kind: kindDeleted, message: "it is being deleted, and waits for its finalizers: " + strings.Join(live.GetFinalizers(), ", ")})
	}
	return errNotYet
}

// otherOwner says whose the object is, unless it is ours. One that has only lost its marks still is.
func (o *object) otherOwner(wanted, live *unstructured.Unstructured) string {
	if holder := helm.ReleaseOf(live); holder != "" && holder != helm.ReleaseOf(wanted) {
		return "Helm release " + holder
	}
	if controller := metav1.GetControllerOf(live); controller != nil && metav1.GetControllerOf(wanted) == nil {
		return controller.Kind + " " + controller.Name
	}
	owner := kube.OwnerOf(live.GetLabels())
	switch written := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == kube.FieldManager }; {
	case helm.ReleaseOf(live) != "":
		return ""
	case owner.ClusterID != "" && owner.ClusterID != o.patrol.ClusterID:
		return "the cluster with id " + owner.ClusterID
	case o.origin == fromCRDFolder && owner.Addon != "" && owner.Addon != o.addon.Name:
		return "addon " + owner.Addon
	case owner.ClusterID != "", live.GetUID() == o.uid, slices.ContainsFunc(live.GetManagedFields(), written):
		return ""
	default:
		return "whoever made it anew"
	}
}

// target is what the object should be, given what is not drift.
func (o *object) target(ctx context.Context, wanted, live *unstructured.Unstructured, ignored drift.Ignored) (*unstructured.Unstructured, error) {
	paths := ignored.Paths
	if drift.Rescaled(wanted, live) && live.GetNamespace() != "" {
		autoscalers, err := o.patrol.Client.Autoscalers(ctx, live.GetNamespace())
		if err != nil {
			return nil, err
		}
		if drift.Autoscaled(live, autoscalers) {
			paths = append(paths, drift.ReplicasPath)
		}
	}
	target := drift.Target(wanted, live, paths)
	target.SetLabels(labels.Merge(target.GetLabels(), o.marks))
	return target, nil
}

func edited(edit drift.Edit) finding {
	message := "changed " + kube.NameFields(edit.Paths)
	return finding{message: message, by: edit.By, kind: message, identity: string(edit.Values[:])}
}

// withoutValues keeps the API server from quoting an object, in which any value may have come from a Secret.
func withoutValues(err error, wanted, live *unstructured.Unstructured) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	switch {
	case !ok, apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		return err
	case isRefusal(err):
		var fields []string
		if details := status.ErrStatus.Details; details != nil {
			for _, cause := range details.Causes {
				fields = append(fields, cause.Field)
			}
		}
		if fields = slices.DeleteFunc(slices.Compact(fields), func(field string) bool { return field == "" }); len(fields) == 0 {
			return errors.New("the API server refuses it as invalid")
		}
		return errors.New("the API server refuses " + strings.Join(fields, ", "))
	}
	secrets := kube.SecretData(wanted)
	if live != nil {
		secrets = append(secrets, kube.SecretData(live)...)
	}
	return errors.New(kube.Redact(err.Error(), secrets))
}
