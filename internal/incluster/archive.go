package incluster

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/kube"
)

// Each generation in a cluster's history has its spec in a Secret beside the mirror.
const (
	labelGeneration = "slipway.dev/generation"
	archiveKey      = "archived.v1.json.gz"
)

func archiveName(generation int64) string { return fmt.Sprint("generation-", generation) }

// archive keeps the generation that a mirror is about to lose, and drops those that the history no longer lists.
func (j Recorder) archive(ctx context.Context, client *kube.Client, old cluster.Desired, history cluster.History) error {
	secrets := client.Typed.CoreV1().Secrets(kube.SystemNamespace)
	if _, listed := history.Find(old.Generation); !listed {
		return nil
	}
	content, err := json.Marshal(old.Archived())
	if err != nil {
		return err
	}
	packed, err := pack(content)
	if err != nil {
		return err
	}
	secret := corev1ac.Secret(archiveName(old.Generation), kube.SystemNamespace).WithData(map[string][]byte{archiveKey: packed}).
		WithLabels(map[string]string{api.KeyClusterID: j.record.ID, labelGeneration: strconv.FormatInt(old.Generation, 10)})
	if _, err := secrets.Apply(ctx, secret, metav1.ApplyOptions{FieldManager: kube.FieldManager, Force: true}); err != nil || history[0].Number <= 1 {
		return err
	}
	return j.deleteArchives(ctx, client, fmt.Sprintf("%s<%d", labelGeneration, history[0].Number))
}

func (j *work) deleteArchives(ctx context.Context, client *kube.Client, selector string) error {
	return client.Typed.CoreV1().Secrets(kube.SystemNamespace).DeleteCollection(ctx, metav1.DeleteOptions{},
		metav1.ListOptions{LabelSelector: api.KeyClusterID + "=" + j.record.ID + "," + selector})
}

// ReadArchived fails with NotFound if the cluster has no copy of the generation, or one that has been edited.
func (j Recorder) ReadArchived(ctx context.Context, entry cluster.Entry) (archived cluster.Archived, err error) {
	client, err := j.deployer.Connections.Kube(ctx, j.record)
	if err != nil {
		return archived, err
	}
	// The mirror stays at a generation until a pass has recorded the next.
	mirror, err := ReadMirror(ctx, client)
	if err != nil {
		return archived, err
	}
	if mirror.secret != nil {
		if stored, _ := mirror.Stored(); stored.Desired.Archived().Digest() == entry.Digest {
			return stored.Desired.Archived(), nil
		}
	}
	secret, err := client.Typed.CoreV1().Secrets(kube.SystemNamespace).Get(ctx, archiveName(entry.Number), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return archived, api.Errorf(api.NotFound, "the spec of generation %d is in neither Temporal nor the cluster: a newer one came before it had been recorded there", entry.Number)
	}
	if err != nil {
		return archived, fmt.Errorf("reading the Secret %s/%s: %w", kube.SystemNamespace, archiveName(entry.Number), err)
	}
	content, err := unpack(secret.Data[archiveKey])
	if err != nil || json.Unmarshal(content, &archived) != nil || archived.Digest() != entry.Digest {
		return cluster.Archived{}, api.Errorf(api.NotFound, "the Secret %s/%s does not hold generation %d as it was accepted", kube.SystemNamespace, secret.Name, entry.Number)
	}
	return archived, nil
}

func pack(content []byte) ([]byte, error) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(content)
	err = cmp.Or(err, writer.Close())
	return packed.Bytes(), err
}

func unpack(packed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, maxMirrorBytes))
}
