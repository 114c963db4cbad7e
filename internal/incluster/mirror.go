package incluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/kube"
)

// Recorder writes the mirror.
type Recorder Job

// The mirror is Slipway's record of a cluster, in the cluster. It marks the
// cluster as taken, and is what `recover` reads after Temporal has lost it.
// It is a Secret so that viewers cannot read the addons' values.
const (
	mirrorName = "cluster"
	// The key's name carries the format's version.
	mirrorKeyPrefix = "stored.v"
	mirrorKey       = mirrorKeyPrefix + "1.json.gz"
	maxMirrorBytes  = 8 << 20
	// labelDetached marks the mirror that a managed cluster keeps, to be recovered by. Such a mirror does not stop another import.
	labelDetached = "slipway.dev/detached"
)

// Mirror is a cluster's own copy of what Slipway has stored. Its admins can edit it, so it is not to be trusted.
type Mirror struct {
	// ID and Name are those of the Slipway cluster that it is.
	ID, Name string

	secret *corev1.Secret
}

// ReadMirror returns a Mirror without an ID if the cluster has none.
func ReadMirror(ctx context.Context, client *kube.Client) (Mirror, error) {
	secret, err := client.Typed.CoreV1().Secrets(kube.SystemNamespace).Get(ctx, mirrorName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Mirror{}, nil
	}
	if err != nil {
		return Mirror{}, fmt.Errorf("reading the Secret %s/%s: %w", kube.SystemNamespace, mirrorName, err)
	}
	return Mirror{ID: secret.Labels[api.KeyClusterID], Name: secret.Labels[api.KeyCluster], secret: secret}, nil
}

func (m Mirror) content() ([]byte, error) { return unpack(m.secret.Data[mirrorKey]) }

// Stored decodes the mirror. It fails with Conflict if a newer Slipway wrote it, and with Failed if it is damaged.
func (m Mirror) Stored() (cluster.Stored, error) {
	for key := range m.secret.Data {
		if key != mirrorKey && strings.HasPrefix(key, mirrorKeyPrefix) {
			return cluster.Stored{}, newerMirror(fmt.Errorf("%w (unknown format %q)", cluster.ErrNewer, key))
		}
	}
	var stored cluster.Stored
	content, err := m.content()
	if err == nil {
		err = cluster.DecodeWhole(content, &stored)
	}
	switch {
	case errors.Is(err, cluster.ErrNewer):
		return cluster.Stored{}, newerMirror(err)
	case err != nil:
		return cluster.Stored{}, api.Errorf(api.Failed, "the Secret %s/%s, Slipway's record of the cluster, is damaged: %v", kube.SystemNamespace, mirrorName, err)
	}
	return stored, nil
}

func newerMirror(cause error) error {
	return api.Errorf(api.Conflict, "the Secret %s/%s, Slipway's record of the cluster: %v", kube.SystemNamespace, mirrorName, cause)
}

// Excludes reports whether the cluster is taken by another Slipway cluster than the one of that id.
func (m Mirror) Excludes(id string) bool { return m.secret != nil && m.ID != id && !m.detached() }

func (m Mirror) detached() bool { return m.secret.Labels[labelDetached] != "" }

// Taken says that the cluster is another Slipway cluster already.
func (m Mirror) Taken(name string) *api.Error {
	if m.Name == name {
		return api.Errorf(api.Conflict, "this cluster is already the Slipway cluster %s (id %s), which this Temporal namespace does not know. "+
			"If its workflow was lost, take it over again with --recover (recover)", m.Name, m.ID)
	}
	return api.Errorf(api.Conflict, "this cluster is already managed by Slipway under the name %s (id %s), and cannot have two: detach that first. "+
		"If it was forgotten, take it over again under that name with --recover", m.Name, m.ID)
}

// EnsureMirror writes the mirror, unless the cluster is someone else's. Of two imports at once, only one can create it.
func (j Recorder) EnsureMirror(ctx context.Context, want cluster.Mirrored) error {
	client, err := j.kube(ctx)
	if err != nil {
		return err
	}
	var mirror Mirror
	if client != nil {
		if mirror, err = ReadMirror(ctx, client); err != nil {
			return err
		}
	}
	if mirror.Excludes(j.record.ID) {
		return mirror.Taken(j.record.Spec.Name)
	}
	var old cluster.Stored
	if mirror.secret != nil {
		if old, err = mirror.Stored(); api.TypeOf(err) == api.Conflict {
			return err
		}
	}
	if j.journal.Dry {
		// A new generation in it is no change that anyone needs to be told of.
		first := api.Change{Action: api.ChangeCreate, Kind: "Secret", Name: kube.SystemNamespace + "/" + mirrorName, Detail: "Slipway's record of the cluster"}
		if mirror.secret == nil && !slices.Contains(j.journal.Changes, first) {
			j.journal.Changes = append(j.journal.Changes, first)
		}
		return nil
	}
	underway := want.Underway
	content, err := json.Marshal(cluster.Stored{
		Desired: want.Desired, Infrastructure: j.infrastructure,
		Removals: underway.Removals, Adopt: underway.Adopt, Upgrade: underway.Upgrade, Paused: underway.Paused, Rest: underway.Rest, History: underway.History,
	})
	if err != nil {
		return fmt.Errorf("encoding the cluster's record: %w", err)
	}
	if mirror.secret != nil && !mirror.detached() {
		if have, err := mirror.content(); err == nil && bytes.Equal(have, content) {
			return nil
		}
	}
	if mirror.ID == j.record.ID && old.Desired.Generation < want.Generation {
		if err := j.archive(ctx, client, old.Desired, underway.History); err != nil {
			return fmt.Errorf("keeping generation %d in the cluster: %w", old.Desired.Generation, err)
		}
	}
	if err := j.writeMirror(ctx, client, mirror.secret, content); err != nil {
		return fmt.Errorf("writing the Secret %s/%s: %w", kube.SystemNamespace, mirrorName, err)
	}
	j.Done = append(j.Done, fmt.Sprintf("recorded generation %d", want.Generation))
	return nil
}

func (j Recorder) writeMirror(ctx context.Context, client *kube.Client, secret *corev1.Secret, content []byte) error {
	packed, err := pack(content)
	if err != nil {
		return err
	}
	secrets := client.Typed.CoreV1().Secrets(kube.SystemNamespace)
	labels := map[string]string{api.KeyClusterID: j.record.ID, api.KeyCluster: j.record.Spec.Name}
	data := map[string][]byte{mirrorKey: packed}
	if secret != nil {
		secret.Labels, secret.Data = labels, data
		_, err := secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: kube.FieldManager})
		return err
	}
	if err := client.EnsureNamespace(ctx, kube.SystemNamespace); err != nil {
		return err
	}
	secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: mirrorName, Labels: labels}, Data: data}
	_, err = secrets.Create(ctx, secret, metav1.CreateOptions{FieldManager: kube.FieldManager})
	return err
}

// releaseMirror frees a managed cluster for an import, and keeps what a recovery needs.
func (j Detachment) releaseMirror(ctx context.Context, client *kube.Client, mirror Mirror) error {
	if mirror.secret == nil {
		return nil
	}
	j.keep("Namespace", kube.SystemNamespace, "it holds the record by which `slipway apply --recover` takes the cluster back")
	if j.journal.Dry || mirror.detached() {
		return nil
	}
	mirror.secret.Labels[labelDetached] = "true"
	if _, err := client.Typed.CoreV1().Secrets(kube.SystemNamespace).Update(ctx, mirror.secret, metav1.UpdateOptions{FieldManager: kube.FieldManager}); err != nil {
		return fmt.Errorf("marking the cluster as detached: %w", err)
	}
	return nil
}
