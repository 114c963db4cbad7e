package watcher

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-eks/slipway/internal/kube"
)

const (
	leaseName = "watcher"
	// annotationEpoch is the highest epoch seen, and annotationHolderEpoch the holder's.
	annotationEpoch       = "slipway.dev/epoch"
	annotationHolderEpoch = "slipway.dev/holder-epoch"
	// annotationUnhealthy hands the last digest's picture of health to the next holder
	// of the same epoch, which would otherwise never report that an addon has recovered.
	annotationUnhealthy = "slipway.dev/unhealthy"
	// annotationDoubted says that someone else has written to one of the cluster's hosted zones. The holder takes it off.
	annotationDoubted = "slipway.dev/doubted"

	stopPollInterval = 50 * time.Millisecond
	// remakeTime is ample for a holder to make its Lease again, once that has been deleted.
	remakeTime     = 2 * time.Second
	releaseTimeout = 2 * time.Second
)

// Holder names the watcher that holds a cluster's Lease. It is empty unless the Lease is held and unexpired.
func Holder(ctx context.Context, client *kube.Client) (holder string, err error) {
	holder, _, err = client.LeaseHolder(ctx, leaseName)
	return holder, err
}

// HolderAbove is [Holder], but leaves out a watcher of that epoch or a lower one.
func HolderAbove(ctx context.Context, client *kube.Client, epoch int64) (holder string, err error) {
	holder, annotations, err := client.LeaseHolder(ctx, leaseName)
	if parseEpoch(annotations[annotationHolderEpoch]) <= epoch {
		return "", err
	}
	return holder, err
}

// Stop supersedes the watchers of lower epochs, and returns once none of them
// holds the Lease. If there is no Lease, it writes nothing.
func Stop(ctx context.Context, client *kube.Client, epoch int64) error {
	var expiry kube.LeaseExpiry
	for start := time.Now(); ; {
		lease, err := client.Leases().Get(ctx, leaseName, metav1.GetOptions{})
		if err == nil && raiseEpoch(lease, epoch) {
			lease, err = client.Leases().Update(ctx, lease, metav1.UpdateOptions{FieldManager: kube.FieldManager})
		}
		switch {
		case apierrors.IsNotFound(err):
			// A watcher outlives the deletion of its Lease, and would undo what its caller does next.
			if time.Since(start) > remakeTime {
				return nil
			}
		case apierrors.IsConflict(err):
			continue
		case err != nil:
			return kube.Classify(fmt.Errorf("stopping the cluster's watcher: %w", err))
		case expiry.Holder(lease) == "" || parseEpoch(lease.Annotations[annotationHolderEpoch]) >= epoch:
			return nil
		}
		if err := kube.Sleep(ctx, stopPollInterval); err != nil {
			return err
		}
	}
}

// Doubt has the cluster's controllers look at the cloud again. If there is no Lease, the next watcher does so anyway.
func Doubt(ctx context.Context, client *kube.Client) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, annotationDoubted, time.Now().UTC().Format(time.RFC3339Nano))
	_, err := client.Leases().Patch(ctx, leaseName, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
	return kube.Classify(kube.IgnoreNotFound(err))
}

// parseEpoch takes a missing or garbled annotation for the lowest epoch.
func parseEpoch(annotation string) int64 {
	epoch, err := strconv.ParseInt(annotation, 10, 64)
	if err != nil {
		return math.MinInt64
	}
	return epoch
}

func raiseEpoch(lease *coordinationv1.Lease, epoch int64) (raised bool) {
	if parseEpoch(lease.Annotations[annotationEpoch]) >= epoch {
		return false
	}
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotationEpoch, strconv.FormatInt(epoch, 10))
	return true
}

// resident is the [kube.Resident] that keeps the epochs and the picture of health on the watcher's Lease.
type resident struct {
	epoch   int64
	reports *reporter
	doubts  chan<- struct{}
}

// Inspect raises the epoch even while another holds the Lease, which tells that holder to stop.
func (r resident) Inspect(lease *coordinationv1.Lease) (changed bool, err error) {
	if parseEpoch(lease.Annotations[annotationEpoch]) > r.epoch {
		return false, kube.ErrSuperseded
	}
	return raiseEpoch(lease, r.epoch), nil
}

// Annotate takes over the last holder's picture of health, and leaves this one's for the next.
func (r resident) Annotate(lease *coordinationv1.Lease, renewing bool) {
	if !renewing && parseEpoch(lease.Annotations[annotationHolderEpoch]) == r.epoch {
		var picture map[string]string
		_ = json.Unmarshal([]byte(lease.Annotations[annotationUnhealthy]), &picture) // Mostly there is none.
		r.reports.inherit(picture)
	}
	if metav1.HasAnnotation(lease.ObjectMeta, annotationDoubted) {
		delete(lease.Annotations, annotationDoubted)
		signal(r.doubts)
	}
	delete(lease.Annotations, annotationUnhealthy)
	if picture := r.reports.delivered(); len(picture) > 0 {
		encoded, _ := json.Marshal(picture) // Strings always encode.
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotationUnhealthy, string(encoded))
	}
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotationHolderEpoch, strconv.FormatInt(r.epoch, 10))
}
