package watcher

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/slipway-eks/slipway/internal/fence"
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

	leaseRetryInterval = 500 * time.Millisecond
	stopPollInterval   = 50 * time.Millisecond
	releaseTimeout     = 2 * time.Second
)

var errSuperseded = errors.New("superseded by a higher epoch")

// Holder names the watcher that holds a cluster's Lease. It is empty unless the Lease is held and unexpired.
func Holder(ctx context.Context, client *kube.Client) (holder string, err error) {
	return client.LeaseHolder(ctx, leaseName)
}

// Stop supersedes the watchers of lower epochs, and returns once none of them
// holds the Lease. If there is no Lease, it writes nothing.
func Stop(ctx context.Context, client *kube.Client, epoch int64) error {
	leases := leasesOf(client)
	var clock expiry
	for {
		lease, err := leases.Get(ctx, leaseName, metav1.GetOptions{})
		if err == nil && raiseEpoch(lease, epoch) {
			lease, err = leases.Update(ctx, lease, metav1.UpdateOptions{FieldManager: kube.FieldManager})
		}
		switch {
		case apierrors.IsNotFound(err):
			return nil
		case apierrors.IsConflict(err):
			continue
		case err != nil:
			return kube.Classify(fmt.Errorf("stopping the cluster's watcher: %w", err))
		case clock.holder(lease) == "" || epochOf(lease, annotationHolderEpoch) >= epoch:
			return nil
		}
		if !sleep(ctx, stopPollInterval) {
			return ctx.Err()
		}
	}
}

func leasesOf(client *kube.Client) coordinationclient.LeaseInterface {
	return client.Typed.CoordinationV1().Leases(kube.SystemNamespace)
}

// epochOf takes a missing or garbled annotation for the lowest epoch.
func epochOf(lease *coordinationv1.Lease, annotation string) int64 {
	epoch, err := strconv.ParseInt(lease.Annotations[annotation], 10, 64)
	if err != nil {
		return math.MinInt64
	}
	return epoch
}

func raiseEpoch(lease *coordinationv1.Lease, epoch int64) (raised bool) {
	if epochOf(lease, annotationEpoch) >= epoch {
		return false
	}
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotationEpoch, strconv.FormatInt(epoch, 10))
	return true
}

// expiry goes by the holder's time of renewal, but takes it for no later than
// when it was first seen: a dead holder's clock may have been ahead.
type expiry struct {
	renewal *metav1.MicroTime
	ahead   time.Duration
}

func (e *expiry) holder(lease *coordinationv1.Lease) string {
	if renewal := lease.Spec.RenewTime; renewal != nil && !renewal.Equal(e.renewal) {
		e.renewal, e.ahead = renewal, max(0, time.Until(renewal.Time))
	}
	return kube.HolderOf(lease, time.Now().Add(e.ahead))
}

// tenure is one watcher's wait for the Lease, and its time as the holder.
type tenure struct {
	client   *kube.Client
	logger   *slog.Logger
	identity string
	epoch    int64
	duration time.Duration
	reports  *reporter

	// changed is signalled when the watch has seen a version of the Lease, which is then in seen.
	changed chan struct{}
	seen    atomic.Value
	// known is the version that was last read or written.
	known string
	clock expiry
	// claimed is set before the write, which may succeed although its reply is lost.
	claimed bool
	// term is renewed by each write as the holder. It ends a fifth of the duration early, which is the time that the work has to stop.
	term fence.Term
}

func newTenure(client *kube.Client, epoch int64, duration time.Duration, reports *reporter, logger *slog.Logger) *tenure {
	// The host's name only helps people to find the holder.
	host, _ := os.Hostname()
	return &tenure{
		client: client, logger: logger, identity: host + "_" + rand.Text(), epoch: epoch, duration: duration,
		reports: reports, changed: make(chan struct{}, 1), term: fence.Term{Name: "the watcher's Lease", Length: duration * 4 / 5},
	}
}

// follow watches the Lease, so that a higher epoch or a release is seen at once.
func (t *tenure) follow(ctx context.Context) {
	feed := byName(coordinationv1.SchemeGroupVersion.WithKind("Lease"), kube.SystemNamespace, leaseName)
	feed.follow(ctx, t.client, t.logger, func(changed change) {
		t.seen.Store(changed.version)
		signal(t.changed)
	})
}

// pause returns after a time, or when the Lease is not as it is known.
func (t *tenure) pause(ctx context.Context, limit time.Duration) error {
	timeUp := time.After(limit)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-timeUp:
			return nil
		case <-t.changed:
			if seen := t.seen.Load(); seen == "" || seen != t.known {
				return nil
			}
		}
	}
}

func (t *tenure) acquire(ctx context.Context) error {
	answered := time.Now()
	for {
		err := t.try(ctx, answered.Add(t.duration+leaseRetryInterval))
		switch {
		case t.hasHeld(), errors.Is(err, errSuperseded):
			return err
		case err == nil, errors.Is(err, fence.ErrLate):
			answered = time.Now()
		case time.Since(answered) >= t.duration:
			return fmt.Errorf("%w: taking Lease %s/%s: %w", ErrUnreachable, kube.SystemNamespace, leaseName, err)
		}
		if err := t.pause(ctx, leaseRetryInterval); err != nil {
			return err
		}
	}
}

func (t *tenure) hasHeld() bool { return !t.term.Renewed().IsZero() }

// keep renews the Lease until its term runs out.
func (t *tenure) keep(ctx context.Context) error {
	var failure error
	for {
		wait, deadline := time.Until(t.term.Renewed().Add(t.duration/3)), t.term.Renewed().Add(t.term.Length)
		// No version is known while the Lease cannot be made again.
		if failure != nil || t.known == "" {
			wait = min(leaseRetryInterval, t.duration/10, time.Until(deadline))
		}
		if err := t.pause(ctx, wait); err != nil {
			return err
		}
		if failure != nil && !errors.Is(failure, fence.ErrLate) && !t.term.Holds() {
			return fmt.Errorf("%w: renewing Lease %s/%s: %w", ErrUnreachable, kube.SystemNamespace, leaseName, failure)
		}
		if !t.term.Holds() {
			return fmt.Errorf("%w %s/%s: this process was held up for too long to renew it", kube.ErrLeaseLost, kube.SystemNamespace, leaseName)
		}
		if failure = t.try(ctx, deadline); errors.Is(failure, errSuperseded) || errors.Is(failure, kube.ErrLeaseLost) {
			return failure
		}
	}
}

// try starts over whenever someone else has written first.
func (t *tenure) try(ctx context.Context, deadline time.Time) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for {
		err := t.tryOnce(ctx)
		switch {
		case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		case apierrors.IsNotFound(err):
			if err := t.client.EnsureNamespace(ctx, kube.SystemNamespace); err != nil {
				return err
			}
		default:
			return err
		}
	}
}

// tryOnce raises the epoch, and takes or renews the Lease unless another holds it.
func (t *tenure) tryOnce(ctx context.Context) error {
	leases, now, holding := leasesOf(t.client), time.Now(), t.hasHeld()
	lease, err := leases.Get(ctx, leaseName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: leaseName}}
	} else if err != nil {
		return err
	}
	t.known = lease.ResourceVersion
	if epochOf(lease, annotationEpoch) > t.epoch {
		return errSuperseded
	}
	holder, raised := t.clock.holder(lease), raiseEpoch(lease, t.epoch)
	free := holder == "" || holder == t.identity
	switch {
	case free:
		t.claim(lease, now)
	case holding:
		return fmt.Errorf("%w %s/%s: %s has taken it", kube.ErrLeaseLost, kube.SystemNamespace, leaseName, holder)
	case !raised:
		return nil
	}
	if lease.ResourceVersion == "" {
		lease, err = leases.Create(ctx, lease, metav1.CreateOptions{FieldManager: kube.FieldManager})
	} else {
		lease, err = leases.Update(ctx, lease, metav1.UpdateOptions{FieldManager: kube.FieldManager})
	}
	switch {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		// Nobody can make the Lease until its namespace has gone, so a holder stays the only one.
		if holding {
			t.term.Renew(now)
		}
		return nil
	case err != nil:
		return err
	case free:
		t.term.Renew(now)
	}
	t.known = lease.ResourceVersion
	return nil
}

func (t *tenure) claim(lease *coordinationv1.Lease, now time.Time) {
	t.claimed = true
	t.handOverHealth(lease)
	spec := &lease.Spec
	if spec.HolderIdentity == nil || *spec.HolderIdentity != t.identity {
		spec.HolderIdentity, spec.AcquireTime = new(t.identity), new(metav1.NewMicroTime(now))
	}
	spec.LeaseDurationSeconds, spec.RenewTime = new(int32(math.Ceil(t.duration.Seconds()))), new(metav1.NewMicroTime(now))
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotationHolderEpoch, strconv.FormatInt(t.epoch, 10))
}

func (t *tenure) handOverHealth(lease *coordinationv1.Lease) {
	if !t.hasHeld() && epochOf(lease, annotationHolderEpoch) == t.epoch {
		var picture map[string]string
		_ = json.Unmarshal([]byte(lease.Annotations[annotationUnhealthy]), &picture) // Mostly there is none.
		t.reports.inherit(picture)
	}
	delete(lease.Annotations, annotationUnhealthy)
	if picture := t.reports.delivered(); len(picture) > 0 {
		encoded, _ := json.Marshal(picture) // Strings always encode.
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotationUnhealthy, string(encoded))
	}
}

// release lets the next holder in at once. If it fails, the Lease expires.
func (t *tenure) release(ctx context.Context) {
	if !t.claimed {
		return
	}
	// It needs no fence, since it changes only a Lease that is still this holder's.
	ctx, cancel := context.WithTimeout(fence.Without(context.WithoutCancel(ctx)), releaseTimeout)
	defer cancel()
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/spec/holderIdentity","value":%q},{"op":"remove","path":"/spec/holderIdentity"}]`, t.identity)
	_, _ = leasesOf(t.client).Patch(ctx, leaseName, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
}
