package kube

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/fence"
)

const (
	leaseRetryInterval  = 500 * time.Millisecond
	leaseReleaseTimeout = 5 * time.Second
)

// The reasons why a Lease cannot be had or kept.
var (
	ErrLeaseLost   = errors.New("lost the Lease")
	ErrSuperseded  = errors.New("superseded by a higher epoch")
	ErrUnreachable = errors.New("the cluster is unreachable")
)

// WithLease runs fn while it alone holds the named Lease in [SystemNamespace].
// It waits for another holder to release it, or to leave it unrenewed for that
// holder's duration. The context of fn ends before anyone else can take over,
// and the error then holds [ErrLeaseLost].
func (c *Client) WithLease(ctx context.Context, name string, duration time.Duration, fn func(ctx context.Context) error) error {
	if duration <= 0 {
		return api.Errorf(api.Failed, "the duration of Lease %s must be positive, not %s", name, duration)
	}
	lease := c.NewLease(name, duration, nil)
	defer lease.Release(ctx, leaseReleaseTimeout)
	if err := lease.Acquire(ctx); err != nil {
		return Classify(fmt.Errorf("taking %s: %w", lease, err))
	}
	holding, stop := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	defer renewing.Wait()
	defer stop(nil)
	renewing.Go(func() { stop(lease.Keep(holding)) })
	err := fn(fence.With(holding, lease.Check))
	if cause := context.Cause(holding); err != nil && errors.Is(cause, ErrLeaseLost) {
		return cause
	}
	return err
}

// Resident is a holder that stays for the cluster's life, and keeps its own annotations on the Lease.
//
// Restarting such a holder is slow. So it waits for a failing API server for the Lease's duration, and makes a
// deleted Lease again. It also trusts the time of renewal that the last holder wrote, to follow a long-dead one at once.
type Resident interface {
	// Inspect sees the Lease after each read, whoever holds it. What it changes is written. It may return [ErrSuperseded].
	Inspect(lease *coordinationv1.Lease) (changed bool, err error)
	// Annotate edits the Lease before the write that takes or renews it.
	Annotate(lease *coordinationv1.Lease, renewing bool)
}

// Lease is one candidate's wait for a Lease in [SystemNamespace], and its time as the holder.
// client-go's elector is not used because it renews as often as it tries, logs through klog and hides why it fails.
type Lease struct {
	client         *Client
	name, identity string
	duration       time.Duration
	resident       Resident
	expiry         LeaseExpiry
	term           fence.Term
	// claimed is set before the write, which may succeed although its reply is lost.
	claimed bool

	// known is the version that was last read or written, and seen the one that a watch last showed.
	known   string
	seen    atomic.Value
	changed chan struct{}
}

// NewLease makes no request. The resident may be nil.
func (c *Client) NewLease(name string, duration time.Duration, resident Resident) *Lease {
	// The host's name only helps people to find the holder.
	host, _ := os.Hostname()
	return &Lease{
		client: c, name: name, identity: host + "_" + rand.Text(), duration: duration, resident: resident,
		expiry: LeaseExpiry{localOnly: resident == nil}, changed: make(chan struct{}, 1),
		// The term ends a fifth of the duration early, to give the work time to stop.
		term: fence.Term{Name: "the Lease " + name, Length: duration * 4 / 5},
	}
}

func (l *Lease) String() string { return "Lease " + SystemNamespace + "/" + l.name }

// Check is the check for [fence.With]. It fails once the Lease is about to expire.
func (l *Lease) Check(ctx context.Context) error { return l.term.Check(ctx) }

// Notice takes a version from a watch, so that a change is acted on at once. An empty one says that the watch had a gap.
func (l *Lease) Notice(version string) {
	l.seen.Store(version)
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// Acquire waits until the Lease is this candidate's.
func (l *Lease) Acquire(ctx context.Context) error {
	answered := time.Now()
	for {
		err := l.try(ctx, answered.Add(l.duration+leaseRetryInterval))
		switch {
		case l.hasHeld(), errors.Is(err, ErrSuperseded), err != nil && l.resident == nil:
			return err
		case err == nil, errors.Is(err, fence.ErrLate):
			answered = time.Now()
		case time.Since(answered) >= l.duration:
			return fmt.Errorf("%w: taking %s: %w", ErrUnreachable, l, err)
		}
		if err := l.pause(ctx, leaseRetryInterval); err != nil {
			return err
		}
	}
}

// Keep renews the Lease until ctx ends or the Lease is lost. Only a [Resident] is told of [ErrUnreachable].
func (l *Lease) Keep(ctx context.Context) error {
	interval := l.duration / 5
	if l.resident != nil {
		interval = l.duration / 3 // It renews for ever, and its watch shows a loss at once.
	}
	var failure error
	for {
		wait, deadline := time.Until(l.term.Renewed().Add(interval)), l.term.Renewed().Add(l.term.Length)
		// No version is known while a deleted Lease cannot be made again.
		if failure != nil || l.known == "" {
			wait = min(leaseRetryInterval, l.duration/10, time.Until(deadline))
		}
		switch err := l.pause(ctx, wait); {
		case err != nil:
			return err
		case l.term.Holds():
		case failure == nil || errors.Is(failure, fence.ErrLate):
			return l.lost("this process was held up for too long to renew it")
		case l.resident == nil:
			return l.lost("it could not be renewed in time")
		default:
			return fmt.Errorf("%w: renewing %s: %w", ErrUnreachable, l, failure)
		}
		if failure = l.try(ctx, deadline); errors.Is(failure, ErrSuperseded) || errors.Is(failure, ErrLeaseLost) {
			return failure
		}
	}
}

// Release lets the next holder in at once, even after ctx has ended. If it fails, the Lease expires.
func (l *Lease) Release(ctx context.Context, timeout time.Duration) {
	if !l.claimed {
		return
	}
	// It needs no fence, since it changes only a Lease that is still this holder's.
	ctx, cancel := context.WithTimeout(fence.Without(context.WithoutCancel(ctx)), timeout)
	defer cancel()
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/spec/holderIdentity","value":%q},{"op":"remove","path":"/spec/holderIdentity"}]`, l.identity)
	_, _ = l.client.Leases().Patch(ctx, l.name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: FieldManager})
}

func (l *Lease) hasHeld() bool { return !l.term.Renewed().IsZero() }

func (l *Lease) lost(why string) error {
	return fmt.Errorf("%w %s/%s: %s", ErrLeaseLost, SystemNamespace, l.name, why)
}

// pause ends early if a watch shows a change by someone else.
func (l *Lease) pause(ctx context.Context, limit time.Duration) error {
	for timeUp := time.After(limit); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-timeUp:
			return ctx.Err()
		case <-l.changed:
			if seen := l.seen.Load(); seen == "" || seen != l.known {
				return nil
			}
		}
	}
}

// try starts over whenever someone else has written first.
func (l *Lease) try(ctx context.Context, deadline time.Time) error {
	// Only a resident waits on after an error, so no other candidate is hurried before it holds the Lease.
	if l.resident != nil || l.hasHeld() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	for {
		switch err := l.tryOnce(ctx); {
		case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		case apierrors.IsNotFound(err):
			if err := l.client.EnsureNamespace(ctx, SystemNamespace); err != nil {
				return err
			}
		default:
			return err
		}
	}
}

// tryOnce takes or renews the Lease, unless another holds it.
func (l *Lease) tryOnce(ctx context.Context) error {
	lease, err := l.client.readLease(ctx, l.name)
	if err != nil {
		return err
	}
	l.known = lease.ResourceVersion
	now, holding, changed := time.Now(), l.hasHeld(), false
	if l.resident != nil {
		if changed, err = l.resident.Inspect(lease); err != nil {
			return err
		}
	} else if holding && ptr.Deref(lease.Spec.HolderIdentity, "") != l.identity {
		// Even if it is free now, another may have worked under it meanwhile.
		return l.lost("it was taken over or deleted")
	}
	holder := l.expiry.Holder(lease)
	free := holder == "" || holder == l.identity
	switch {
	case free:
		l.claim(lease, now)
	case holding:
		return l.lost(holder + " has taken it")
	case !changed:
		return nil
	}
	if lease.ResourceVersion == "" {
		lease, err = l.client.Leases().Create(ctx, lease, metav1.CreateOptions{FieldManager: FieldManager})
	} else {
		lease, err = l.client.Leases().Update(ctx, lease, metav1.UpdateOptions{FieldManager: FieldManager})
	}
	switch {
	case l.resident != nil && apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		// Nobody can make the Lease until its namespace has gone, so a holder stays the only one.
		if holding {
			l.term.Renew(now)
		}
		return nil
	case err != nil:
		return err
	case free:
		l.term.Renew(now)
	}
	l.known = lease.ResourceVersion
	return nil
}

func (l *Lease) claim(lease *coordinationv1.Lease, now time.Time) {
	l.claimed = true
	if l.resident != nil {
		l.resident.Annotate(lease, l.hasHeld())
	}
	spec := &lease.Spec
	if ptr.Deref(spec.HolderIdentity, "") != l.identity {
		spec.HolderIdentity, spec.AcquireTime = new(l.identity), new(metav1.NewMicroTime(now))
	}
	spec.LeaseDurationSeconds, spec.RenewTime = new(int32(math.Ceil(l.duration.Seconds()))), new(metav1.NewMicroTime(now))
}

// LeaseExpiry judges one Lease over several reads. Its zero value is ready for use.
type LeaseExpiry struct {
	// localOnly ignores the holder's clock, so that a waiter whose own is ahead cannot take a live holder's Lease.
	localOnly bool
	renewal   *metav1.MicroTime
	firstSeen time.Time
}

// Holder is [HolderOf], but takes a renewal for no later than when it was first seen: a dead holder's clock may have been ahead.
func (e *LeaseExpiry) Holder(lease *coordinationv1.Lease) string {
	now := time.Now()
	if e.firstSeen.IsZero() || !e.renewal.Equal(lease.Spec.RenewTime) {
		e.renewal, e.firstSeen = lease.Spec.RenewTime, now
	}
	switch {
	case now.Sub(e.firstSeen) >= validity(lease):
		return ""
	case e.localOnly:
		return ptr.Deref(lease.Spec.HolderIdentity, "")
	default:
		return HolderOf(lease, now)
	}
}

// validity is how long after its last renewal a Lease is still its holder's.
func validity(lease *coordinationv1.Lease) time.Duration {
	return time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
}

// HolderOf returns who holds a Lease. It is empty if the Lease is free, or has
// expired by the time of renewal that its holder wrote.
func HolderOf(lease *coordinationv1.Lease, now time.Time) string {
	valid, renewed := validity(lease), lease.Spec.RenewTime
	if valid == 0 || renewed == nil || !now.Before(renewed.Add(valid)) {
		return ""
	}
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

// Leases are those in [SystemNamespace].
func (c *Client) Leases() coordinationclient.LeaseInterface {
	return c.Typed.CoordinationV1().Leases(SystemNamespace)
}

// LeaseHolder is [HolderOf] the named Lease in [SystemNamespace], which need not exist. It also returns the Lease's annotations.
func (c *Client) LeaseHolder(ctx context.Context, name string) (holder string, annotations map[string]string, err error) {
	lease, err := c.readLease(ctx, name)
	if err != nil {
		return "", nil, Classify(fmt.Errorf("reading Lease %s/%s: %w", SystemNamespace, name, err))
	}
	return HolderOf(lease, time.Now()), lease.Annotations, nil
}

// readLease returns a free Lease without a version if there is none.
func (c *Client) readLease(ctx context.Context, name string) (*coordinationv1.Lease, error) {
	lease, err := c.Leases().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}}, nil
	}
	return lease, err
}
