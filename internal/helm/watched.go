package helm

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-eks/slipway/internal/kube"
)

// LabelWatched is on each object of a release, with the cluster's id, so that a
// watch can select them. The owner's labels would not do: [kube.Client.Sync] prunes by those.
const LabelWatched = "slipway.dev/watched-for"

// Standing is what a release's latest revision means to whoever watches its objects.
type Standing int

const (
	// Unsettled has an operation under way, or one of Slipway's that failed.
	Unsettled Standing = iota
	// Settled is deployed by Slipway, so its manifest says what its objects should be.
	Settled
	// Disturbed was uninstalled or changed by someone else, and needs [Manager.Ensure].
	Disturbed
)

// Head is the latest revision of a release.
type Head struct {
	Standing Standing
	// Disturbance says what has happened to a release that is Disturbed.
	Disturbance string
	// Deployed identifies the revision if it is deployed, by anyone. Otherwise it is empty.
	Deployed types.UID

	record header
}

// Watched is a release that is read, and never written.
type Watched struct {
	Name, Namespace string
	Owner           kube.Owner
}

func (w Watched) id() releaseName { return releaseName{namespace: w.Namespace, name: w.Name} }

// String names the release for people.
func (w Watched) String() string { return kindRelease + " " + w.id().String() }

// RecordSelector selects the Secrets in the release's namespace that hold its revisions.
func (w Watched) RecordSelector() string { return w.id().recordLabels().String() }

// Head reads only the metadata of the release's records.
func (w Watched) Head(ctx context.Context, cluster *kube.Client) (Head, error) {
	headers, err := w.id().headers(ctx, cluster)
	if err != nil {
		return Head{}, err
	}
	return w.headOf(headers), nil
}

func (w Watched) headOf(headers []header) Head {
	if len(headers) == 0 {
		return Head{Standing: Disturbed, Disturbance: "it was uninstalled"}
	}
	last := headers[len(headers)-1]
	head := Head{record: last}
	status := release.Status(last.labels["status"])
	if status == release.StatusDeployed {
		head.Deployed = last.uid
	}
	switch {
	case status.IsPending(), status == release.StatusUninstalling:
	case status == release.StatusUninstalled:
		head.Standing, head.Disturbance = Disturbed, "it was uninstalled"
	case kube.OwnerOf(last.labels) != w.Owner || last.labels[labelRevision] != last.labels["version"]:
		head.Standing, head.Disturbance = Disturbed, fmt.Sprintf("revision %d was made with the helm command", last.version)
	case status == release.StatusSuperseded:
		head.Standing, head.Disturbance = Disturbed, fmt.Sprintf("the records after revision %d were deleted", last.version)
	case status == release.StatusDeployed:
		head.Standing = Settled
	}
	return head
}

// Undisturbed reports whether head is still the latest revision, and Settled. It
// looks at the release's Lease too: an operation applies CRDs and runs hooks before it has a record.
func (w Watched) Undisturbed(ctx context.Context, cluster *kube.Client, head Head) (bool, error) {
	var holder string
	var same, next []header
	var reading errgroup.Group
	reading.Go(func() (err error) { holder, _, err = cluster.LeaseHolder(ctx, w.id().lease()); return err })
	// The records are read by name, since a list waits up to 100 ms for the API server's cache to catch up with other writes.
	reading.Go(func() (err error) { same, err = w.id().revision(ctx, cluster, head.record.version); return err })
	reading.Go(func() (err error) { next, err = w.id().revision(ctx, cluster, head.record.version+1); return err })
	err := reading.Wait()
	now := w.headOf(append(same, next...))
	return err == nil && holder == "" && now.Standing == Settled && now.Deployed == head.Deployed, err
}

// Contents is what a revision puts into the cluster.
type Contents struct {
	// Objects are those of the manifest, with the marks that they get when they are written.
	Objects []*unstructured.Unstructured
	// CRDs are those of the chart's own crds folder. Helm keeps no record of a subchart's.
	CRDs []*unstructured.Unstructured
}

// Contents reads the record of a revision that is deployed.
func (w Watched) Contents(ctx context.Context, cluster *kube.Client, head Head) (Contents, error) {
	revision, err := head.record.read(ctx, cluster)
	if err != nil {
		return Contents{}, err
	}
	objects, err := manifestObjects(ctx, cluster, revision.Manifest, w.Namespace)
	if err != nil {
		return Contents{}, err
	}
	crds, err := crdFolders(revision.Chart)
	return Contents{Objects: withMarks(objects, w.id(), w.Owner), CRDs: crds}, err
}
