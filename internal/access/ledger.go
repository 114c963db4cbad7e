package access

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/kube"
)

const (
	ledgerKey = "entries"
	// previousPrefix marks the copies of aws-auth's keys from before Slipway's last write.
	previousPrefix = "previous."
)

// ledgerFiles are the ConfigMaps that hold the ledger. The spare is beside aws-auth, in a namespace that cannot be
// deleted. It is not a part of aws-auth, which is its owner's, and which the owner's tools may replace.
type ledgerFiles struct{ main, spare *corev1.ConfigMap }

func exists(configMap *corev1.ConfigMap) bool { return configMap.ResourceVersion != "" }

func (f ledgerFiles) areLost() bool { return !exists(f.main) && !exists(f.spare) }

// agree lets the spare be missing: a ledger from before there were spares gets one with its next change.
func (f ledgerFiles) agree() bool {
	return !exists(f.spare) || f.spare.Data[ledgerKey] == f.main.Data[ledgerKey]
}

func (a AWSAuth) readLedger(ctx context.Context) (files ledgerFiles, ledger Ledger, err error) {
	name := awsAuthName + "-" + a.ClusterID
	if files.main, err = a.read(ctx, kube.SystemNamespace, name); err != nil {
		return files, ledger, err
	}
	if files.spare, err = a.read(ctx, metav1.NamespaceSystem, "slipway-"+name); err != nil {
		return files, ledger, err
	}
	// The main one comes last, and so counts: a worker of an earlier release writes only that.
	for _, file := range []*corev1.ConfigMap{files.spare, files.main} {
		if err == nil && exists(file) {
			ledger, err = decodeLedger(file)
		}
	}
	return files, ledger, err
}

func decodeLedger(file *corev1.ConfigMap) (ledger Ledger, err error) {
	conflict := func(cause error) error {
		return api.Errorf(api.Conflict, "the ConfigMap %s/%s, which records Slipway's aws-auth entries: %v", file.Namespace, file.Name, cause)
	}
	for key := range file.Data {
		if key != ledgerKey && !strings.HasPrefix(key, previousPrefix) {
			return ledger, conflict(fmt.Errorf("%w (unknown key %q)", cluster.ErrNewer, key))
		}
	}
	if err = cluster.DecodeWhole([]byte(file.Data[ledgerKey]), &ledger); errors.Is(err, cluster.ErrNewer) {
		return ledger, conflict(err)
	} else if err != nil {
		return ledger, conflict(fmt.Errorf("it was edited and does not parse: %w", err))
	}
	return ledger, nil
}

// writeLedger writes the spare first, which needs no namespace to be made. An empty ledger leaves none behind.
func (a AWSAuth) writeLedger(ctx context.Context, files *ledgerFiles, ledger Ledger) error {
	text, err := json.Marshal(ledger)
	if err != nil {
		return fmt.Errorf("writing the ledger: %w", err)
	}
	if ledger.isEmpty() {
		err = a.remove(ctx, files.spare)
	} else {
		files.spare, err = a.writeFile(ctx, files.spare, string(text))
	}
	if err == nil && !exists(files.main) {
		err = a.Client.EnsureNamespace(ctx, kube.SystemNamespace)
	}
	if err == nil {
		files.main, err = a.writeFile(ctx, files.main, string(text))
	}
	return err
}

func (a AWSAuth) writeFile(ctx context.Context, file *corev1.ConfigMap, text string) (*corev1.ConfigMap, error) {
	if !exists(file) {
		file.Labels = kube.Owner{ClusterID: a.ClusterID, Addon: api.AddonAWSAuth}.Labels()
	}
	if file.Data == nil {
		file.Data = map[string]string{}
	}
	file.Data[ledgerKey] = text
	return a.write(ctx, file)
}

// DeleteLedger gives up the entries that are still Slipway's: from now on they are the owner's.
func (a AWSAuth) DeleteLedger(ctx context.Context) error {
	files, _, err := a.readLedger(ctx)
	if err == nil {
		err = a.remove(ctx, files.spare)
	}
	if err == nil {
		err = a.remove(ctx, files.main)
	}
	return err
}

// remove fails if the ConfigMap has changed since it was read.
func (a AWSAuth) remove(ctx context.Context, file *corev1.ConfigMap) error {
	if !exists(file) {
		return nil
	}
	err := a.Client.Typed.CoreV1().ConfigMaps(file.Namespace).Delete(ctx, file.Name, *metav1.NewRVDeletionPrecondition(file.ResourceVersion))
	if kube.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the ConfigMap %s/%s: %w", file.Namespace, file.Name, err)
	}
	return nil
}

func (l Ledger) isEmpty() bool { return len(l.Owned)+len(l.Pending) == 0 }

// isSettledAt reports whether the ledger has just these entries, and no write in hand.
func (l Ledger) isSettledAt(entries []api.Mapping) bool {
	return len(l.Pending) == 0 && slices.EqualFunc(l.Owned, entries, sameMapping)
}
