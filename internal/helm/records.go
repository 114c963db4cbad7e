package helm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/kube"
)

// secretsDriver opens Helm's ordinary storage for one namespace.
func secretsDriver(config *rest.Config, namespace string) (*driver.Secrets, error) {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("making a client for release records: %w", err)
	}
	return driver.NewSecrets(core.Secrets(namespace)), nil
}

// Installed is the latest revision of a release.
type Installed struct {
	Name, Namespace string
	// Status is Helm's, such as "deployed" or "failed".
	Status string
	// Owner is empty for a release that Slipway did not make.
	Owner kube.Owner
}

// List returns every release in the cluster, by namespace and name. It reads only
// the metadata of their records.
func List(ctx context.Context, cluster *kube.Client) ([]Installed, error) {
	headers, err := listHeaders(ctx, cluster, metav1.NamespaceAll, labels.Set{"owner": "helm"})
	if err != nil {
		return nil, err
	}
	latest := map[releaseName]Installed{}
	for _, header := range headers {
		latest[releaseName{namespace: header.namespace, name: header.labels["name"]}] = Installed{
			Name: header.labels["name"], Namespace: header.namespace, Status: header.labels["status"], Owner: kube.OwnerOf(header.labels),
		}
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b Installed) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}), nil
}

// header is a record's metadata. The record itself holds a whole chart.
type header struct {
	namespace, secret string
	uid               types.UID
	version           int
	labels            map[string]string
}

// listHeaders returns the oldest revisions first.
func listHeaders(ctx context.Context, cluster *kube.Client, namespace string, selector labels.Set) ([]header, error) {
	list, err := cluster.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(namespace).
		List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return nil, kube.Classify(fmt.Errorf("listing Helm's records: %w", err))
	}
	return headersOf(list.Items...), nil
}

// revision returns the header of one revision, or none.
func (n releaseName) revision(ctx context.Context, cluster *kube.Client, version int) ([]header, error) {
	found, err := cluster.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(n.namespace).
		Get(ctx, fmt.Sprintf("%s.%s.v%d", storage.HelmStorageType, n.name, version), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, kube.Classify(fmt.Errorf("reading Helm's record: %w", err))
	default:
		return headersOf(*found), nil
	}
}

func headersOf(records ...metav1.PartialObjectMetadata) (headers []header) {
	for _, item := range records {
		if version, err := strconv.Atoi(item.Labels["version"]); err == nil && version > 0 {
			headers = append(headers, header{namespace: item.Namespace, secret: item.Name, uid: item.UID, version: version, labels: item.Labels})
		}
	}
	slices.SortFunc(headers, func(a, b header) int { return cmp.Compare(a.version, b.version) })
	return headers
}

func (n releaseName) headers(ctx context.Context, cluster *kube.Client) ([]header, error) {
	return listHeaders(ctx, cluster, n.namespace, n.recordLabels())
}

func (n releaseName) recordLabels() labels.Set { return labels.Set{"owner": "helm", "name": n.name} }

func (h header) read(ctx context.Context, cluster *kube.Client) (*release.Release, error) {
	records, err := secretsDriver(cluster.RESTConfig(ctx), h.namespace)
	if err != nil {
		return nil, err
	}
	found, err := records.Query(labels.Set{"owner": "helm", "name": h.labels["name"], "version": h.labels["version"]})
	if err != nil {
		return nil, kube.Classify(fmt.Errorf("reading revision %d: %w", h.version, err))
	}
	if len(found) == 0 || found[0].Info == nil {
		return nil, api.Errorf(api.Failed, "the record of revision %d cannot be decoded: restore or delete Secret %s/%s", h.version, h.namespace, h.secret)
	}
	return found[0], nil
}

// lastRevision returns nil if the release has none.
func lastRevision(ctx context.Context, cluster *kube.Client, want target) (*release.Release, error) {
	headers, err := want.id().headers(ctx, cluster)
	if err != nil || len(headers) == 0 {
		return nil, err
	}
	return headers[len(headers)-1].read(ctx, cluster)
}

// deployedRevision returns nil if the release has none.
func deployedRevision(ctx context.Context, cluster *kube.Client, want target) (*release.Release, error) {
	headers, err := want.id().headers(ctx, cluster)
	for _, header := range slices.Backward(headers) {
		if header.labels["status"] == release.StatusDeployed.String() {
			return header.read(ctx, cluster)
		}
	}
	return nil, err
}

// markProven records that a revision has been seen ready.
func markProven(ctx context.Context, cluster *kube.Client, want target, version int) error {
	secret := fmt.Sprintf("%s.%s.v%d", storage.HelmStorageType, want.Name, version)
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:null}}}`, labelUnproven)
	_, err := cluster.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(want.Namespace).
		Patch(ctx, secret, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
	if err != nil {
		return kube.Classify(fmt.Errorf("marking revision %d as ready: %w", version, err))
	}
	return nil
}

// markFailed lifts the lock that an unfinished revision is to Helm. Nothing is
// uninstalled, not even to finish an uninstall: that could take CRDs and volumes
// with it, and the next revision makes again whatever is missing.
func markFailed(ctx context.Context, cluster *kube.Client, last *release.Release) error {
	records, err := secretsDriver(cluster.RESTConfig(ctx), last.Namespace)
	if err != nil {
		return err
	}
	last.SetStatus(release.StatusFailed, fmt.Sprintf("Interrupted while %s", last.Info.Status))
	if err := storage.Init(records).Update(last); err != nil {
		return kube.Classify(fmt.Errorf("marking revision %d as failed: %w", last.Version, err))
	}
	return nil
}

// recorder is Helm's storage for one action.
type recorder struct {
	driver.Driver
	// beforeCreate may complete the revision.
	beforeCreate func(*release.Release)
	// unproven marks the new revision as never seen ready.
	unproven bool

	// revision is the one that the operation is writing, once it has begun.
	revision *release.Release
	// updateErr is the result of the last update, which an install only logs.
	updateErr error
}

func (r *recorder) Create(key string, revision *release.Release) error {
	r.beforeCreate(revision)
	revision.Labels[labelRevision] = strconv.Itoa(revision.Version)
	delete(revision.Labels, labelUnproven)
	if r.unproven {
		revision.Labels[labelUnproven] = strconv.Itoa(revision.Version)
	}
	r.revision = revision
	return r.Driver.Create(key, revision)
}

func (r *recorder) Update(key string, revision *release.Release) error {
	r.updateErr = r.Driver.Update(key, revision)
	return r.updateErr
}
