package watcher

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/internal/kube"
)

// HolderAbove is [Holder], but leaves out a watcher of that epoch or a lower one.
func HolderAbove(ctx context.Context, client *kube.Client, epoch int64) (holder string, err error) {
	lease, err := leasesOf(client).Get(ctx, leaseName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return "", nil
	case err != nil:
		return "", kube.Classify(fmt.Errorf("reading Lease %s/%s: %w", kube.SystemNamespace, leaseName, err))
	case epochOf(lease, annotationHolderEpoch) <= epoch:
		return "", nil
	}
	return kube.HolderOf(lease, time.Now()), nil
}
