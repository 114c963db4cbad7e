package helm

import (
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	helmkube "helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/slipway-eks/slipway/internal/kube"
)

// kubeClient is Helm's client, less the parts that are slow, unsafe or cannot be cancelled.
type kubeClient struct {
	*helmkube.Client
	session *session
}

// Build never validates. That would download and parse the cluster's OpenAPI
// document, only to leave the check to the API server. It adds [LabelWatched] as
// Helm adds its own marks: to the objects, and not to the stored manifest.
func (c *kubeClient) Build(manifest io.Reader, _ bool) (helmkube.ResourceList, error) {
	resources, err := c.Client.Build(manifest, false)
	for _, object := range objectsOf(resources) {
		object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{LabelWatched: c.session.want.Owner.ClusterID}))
	}
	return resources, err
}

// Update compares custom resources with the cluster too. Helm would compare only
// the two manifests, and so miss whatever a failed revision did not get to write.
func (c *kubeClient) Update(original, target helmkube.ResourceList, force bool) (*helmkube.Result, error) {
	return c.UpdateThreeWayMerge(original, target, force)
}

// UpdateThreeWayMerge patches the objects of target, and deletes the baseline's others.
func (c *kubeClient) UpdateThreeWayMerge(original, target helmkube.ResourceList, force bool) (*helmkube.Result, error) {
	s := c.session
	failed := func(err error) (*helmkube.Result, error) {
		s.failures.note(err)
		return &helmkube.Result{}, err
	}
	baseline, err := c.baseline(original, target)
	if err != nil {
		return failed(err)
	}
	own, err := s.correctPatches(objectsOf(baseline), objectsOf(target))
	if err != nil {
		return failed(err)
	}
	helms := func(info *resource.Info) bool { return own[idOf(info)] == nil }
	baseline, target = baseline.Filter(helms), target.Filter(helms)
	result, err := c.Client.UpdateThreeWayMerge(baseline.Intersect(target), target, force)
	if err != nil {
		return result, err
	}
	for _, write := range own {
		if err := s.cluster.MergePatch(s.ctx, write.live, write.patch); err != nil {
			return failed(err)
		}
	}
	// Nothing is deleted until every write has been taken.
	_, err = c.Client.UpdateThreeWayMerge(baseline.Difference(target), nil, force)
	return result, err
}

// baseline corrects Helm's idea of what the release has in the cluster.
func (c *kubeClient) baseline(original, target helmkube.ResourceList) (helmkube.ResourceList, error) {
	s := c.session
	// Helm forgets what only a failed revision made. An error here only says
	// that some of its kinds are no longer served, so those objects are gone.
	failed, _ := c.Build(strings.NewReader(s.failedManifest), false)
	if c.installing() {
		// An install has no earlier manifest, and passes its own as the original.
		original = slices.Concat(failed, original.Difference(failed))
	} else {
		original = slices.Concat(original, failed.Difference(original))
	}

	// A new object may have appeared since the manifest was checked, as while a
	// hook ran. Helm would take it, and erase all that the manifest does not say.
	added := target.Difference(original)
	if err := s.checkOwnership(objectsOf(added)); err != nil {
		return nil, err
	}
	s.markAdopted(objectsOf(target))

	// Helm deletes by name, whoever has made an object of that name since.
	obsolete, err := readLive(s.ctx, s.cluster, objectsOf(original.Difference(target)))
	if err != nil {
		return nil, err
	}
	var deployed []*unstructured.Unstructured
	if slices.ContainsFunc(obsolete, wasAdopted) {
		if deployed, err = s.deployedObjects(); err != nil {
			return nil, err
		}
	}
	spared := map[kube.ID]bool{}
	for _, live := range obsolete {
		// No rollback could bring data back, so only a purge deletes it.
		spared[kube.IDOf(live)] = releaseOf(live) != s.want.id() || holdsData(live) || asksToBeKept(live) || wasAdopted(live) && !contains(deployed, live)
	}
	doomed := slices.DeleteFunc(obsolete, func(live *unstructured.Unstructured) bool { return spared[kube.IDOf(live)] })
	return slices.Concat(original, added).Filter(func(info *resource.Info) bool { return !spared[idOf(info)] }), s.keepClaimsOf(doomed)
}

// keepClaimsOf lets claims outlive their StatefulSets. They get the addon's labels, by which its deletion finds them.
func (s *session) keepClaimsOf(doomed []*unstructured.Unstructured) error {
	claims, err := s.cluster.RetainClaims(s.ctx, doomed)
	for _, claim := range claims {
		err = errors.Join(err, s.cluster.Label(s.ctx, claim, s.want.Owner))
	}
	return err
}

func idOf(info *resource.Info) kube.ID {
	return kube.ID{Kind: info.Mapping.GroupVersionKind.GroupKind(), Namespace: info.Namespace, Name: info.Name}
}

// Wait waits only if the revision depends on it, or if a hook follows, which may need the workloads.
func (c *kubeClient) Wait(_ helmkube.ResourceList, _ time.Duration) error {
	s := c.session
	follows := release.HookPostUpgrade
	if c.installing() {
		follows = release.HookPostInstall
	}
	if !s.mustBeReady && !hasHook(s.records.revision, follows) {
		return nil
	}
	err := s.waitReady(s.ctx, s.rendered)
	s.failures.note(err)
	return err
}

// WatchUntilReady waits for a hook to run.
func (c *kubeClient) WatchUntilReady(hooks helmkube.ResourceList, timeout time.Duration) error {
	err := prefixed("running a hook", c.session.cluster.WaitCompleted(c.session.ctx, objectsOf(hooks), timeout))
	c.session.failures.note(err)
	return err
}

func (c *kubeClient) installing() bool {
	return c.session.records.revision.Info.Status == release.StatusPendingInstall
}

func objectsOf(resources helmkube.ResourceList) []*unstructured.Unstructured {
	var objects []*unstructured.Unstructured
	for _, info := range resources {
		if object, ok := info.Object.(*unstructured.Unstructured); ok {
			objects = append(objects, object)
		}
	}
	return objects
}
