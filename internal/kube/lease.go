package kube

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/fence"
)

const (
	leaseRetryInterval  = 500 * time.Millisecond
	leaseReleaseTimeout = 5 * time.Second
)

// ErrLeaseLost is in the error of a [Client.WithLease] whose work was cut short.
var ErrLeaseLost = errors.New("lost the Lease")

// WithLease runs fn while it alone holds the named Lease in [SystemNamespace].
// It waits for another holder to release it, or to leave it unrenewed for that
// holder's duration. The context of fn ends before anyone else can take over.
func (c *Client) WithLease(ctx context.Context, name string, duration time.Duration, fn func(ctx context.Context) error) error {
	if duration <= 0 {
		return api.Errorf(api.Failed, "the duration of Lease %s must be positive, not %s", name, duration)
	}
	// The host's name only helps people to find the holder.
	host, _ := os.Hostname()
	held := &lease{
		leases:   c.Typed.CoordinationV1().Leases(SystemNamespace),
		name:     name,
		holder:   host + "_" + rand.Text(),
		duration: duration,
		// It gives up a fifth of the duration early, which is the time that the work has to stop.
		term: fence.Term{Name: "the Lease " + name, Length: duration * 4 / 5},
	}
	defer held.release(ctx)
	taken, err := held.acquire(ctx)
	if apierrors.IsNotFound(err) {
		if err := c.EnsureNamespace(ctx, SystemNamespace); err != nil {
			return err
		}
		taken, err = held.acquire(ctx)
	}
	if err != nil {
		return Classify(fmt.Errorf("taking Lease %s/%s: %w", SystemNamespace, name, err))
	}

	held.term.Renew(taken)
	holding, stop := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	defer renewing.Wait()
	defer stop(nil)
	renewing.Go(func() { stop(held.keep(holding)) })
	err = fn(fence.With(holding, held.term.Check))
	if cause := context.Cause(holding); err != nil && errors.Is(cause, ErrLeaseLost) {
		return cause
	}
	return err
}

// lease is one attempt to hold a Lease. client-go's elector is not used because
// it renews as often as it tries, logs through klog and hides why it fails.
type lease struct {
	leases   coordinationclient.LeaseInterface
	name     string
	holder   string
	duration time.Duration
	term     fence.Term
	// claimed is set before the write, which may succeed although its reply is lost.
	claimed bool
}

// acquire returns a time that is no later than the write that took the Lease.
func (l *lease) acquire(ctx context.Context) (time.Time, error) {
	// Expiry is measured on this machine's clock alone, since clocks differ.
	var renewal *metav1.MicroTime
	var renewalSeen time.Time
	for {
		current, err := l.leases.Get(ctx, l.name, metav1.GetOptions{})
		now := time.Now()
		switch {
		case apierrors.IsNotFound(err):
			fresh := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: l.name}}
			_, err = l.leases.Create(ctx, l.claim(fresh, now), metav1.CreateOptions{})
			if !apierrors.IsAlreadyExists(err) {
				return now, err
			}
		case err != nil:
			return now, err
		default:
			if renewalSeen.IsZero() || !renewal.Equal(current.Spec.RenewTime) {
				renewal, renewalSeen = current.Spec.RenewTime, now
			}
			if now.Sub(renewalSeen) >= validity(current) {
				_, err = l.leases.Update(ctx, l.claim(current, now), metav1.UpdateOptions{})
				if !apierrors.IsConflict(err) {
					return now, err
				}
			}
		}
		if err := sleep(ctx, leaseRetryInterval); err != nil {
			return now, err
		}
	}
}

// validity is how long after its last renewal a Lease is still its holder's.
func validity(current *coordinationv1.Lease) time.Duration {
	spec := current.Spec
	if spec.HolderIdentity == nil || *spec.HolderIdentity == "" || spec.LeaseDurationSeconds == nil {
		return 0
	}
	return time.Duration(*spec.LeaseDurationSeconds) * time.Second
}

// HolderOf returns who holds a Lease. It is empty if the Lease is free, or has
// expired by the time of renewal that its holder wrote.
func HolderOf(current *coordinationv1.Lease, now time.Time) string {
	valid, renewed := validity(current), current.Spec.RenewTime
	if valid == 0 || renewed == nil || !now.Before(renewed.Add(valid)) {
		return ""
	}
	return *current.Spec.HolderIdentity
}

// LeaseHolder is [HolderOf] the named Lease in [SystemNamespace], which need not exist.
func (c *Client) LeaseHolder(ctx context.Context, name string) (string, error) {
	current, err := c.Typed.CoordinationV1().Leases(SystemNamespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	if err != nil {
		return "", Classify(fmt.Errorf("reading Lease %s/%s: %w", SystemNamespace, name, err))
	}
	return HolderOf(current, time.Now()), nil
}

func (l *lease) claim(current *coordinationv1.Lease, now time.Time) *coordinationv1.Lease {
	l.claimed = true
	current.Spec = coordinationv1.LeaseSpec{
		HolderIdentity:       &l.holder,
		LeaseDurationSeconds: new(int32(math.Ceil(l.duration.Seconds()))),
		AcquireTime:          new(metav1.NewMicroTime(now)),
		RenewTime:            new(metav1.NewMicroTime(now)),
	}
	return current
}

// keep renews the Lease until ctx ends or the Lease is lost.
func (l *lease) keep(ctx context.Context) error {
	for {
		safe, cancel := context.WithDeadline(ctx, l.term.Renewed().Add(l.term.Length))
		renewed, err := l.renew(safe, l.duration/5)
		cancel()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			return fmt.Errorf("%w %s/%s: %s", ErrLeaseLost, SystemNamespace, l.name, err.Error())
		}
		l.term.Renew(renewed)
	}
}

// renew tries at each interval until one renewal succeeds, and returns its time.
func (l *lease) renew(ctx context.Context, interval time.Duration) (time.Time, error) {
	for sleep(ctx, interval) == nil {
		now := time.Now()
		err := l.setIfHeld(ctx, "/spec/renewTime", now.UTC().Format(metav1.RFC3339Micro))
		if err == nil {
			return now, nil
		}
		if apierrors.IsInvalid(err) || apierrors.IsNotFound(err) {
			return time.Time{}, errors.New("it was taken over or deleted")
		}
	}
	return time.Time{}, errors.New("it could not be renewed in time")
}

// release lets the next holder in at once. If it fails, the Lease expires.
func (l *lease) release(ctx context.Context) {
	if !l.claimed {
		return
	}
	// It needs no fence, since it changes only a Lease that is still this holder's.
	ctx, cancel := context.WithTimeout(fence.Without(context.WithoutCancel(ctx)), leaseReleaseTimeout)
	defer cancel()
	_ = l.setIfHeld(ctx, "/spec/holderIdentity", "")
}

// setIfHeld writes one field. The server answers Invalid if the holder is another.
func (l *lease) setIfHeld(ctx context.Context, path, value string) error {
	patch, err := json.Marshal([]map[string]string{
		{"op": "test", "path": "/spec/holderIdentity", "value": l.holder},
		{"op": "replace", "path": path, "value": value},
	})
	if err != nil {
		return err
	}
	_, err = l.leases.Patch(ctx, l.name, types.JSONPatchType, patch, metav1.PatchOptions{})
	return err
}
