package kube

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const shortLease = 2 * time.Second

func TestLeaseAdmitsOneAtATimeAndIsReleased(t *testing.T) {
	w := newWorld(t)
	failure := errors.New("the work failed")
	var inside, entered atomic.Int32
	var holders errgroup.Group
	for range 3 {
		holders.Go(func() error {
			// Nobody could outwait this duration, so each must have been let in by a release.
			return w.WithLease(t.Context(), w.namespace, time.Hour, func(ctx context.Context) error {
				entered.Add(1)
				assert.EqualValues(t, 1, inside.Add(1))
				defer inside.Add(-1)
				_, err := w.Discover(ctx)
				return errors.Join(err, failure)
			})
		})
	}
	require.ErrorIs(t, holders.Wait(), failure)
	require.EqualValues(t, 3, entered.Load())
}

func TestRenewedLeaseIsKeptBeyondItsDuration(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.WithLease(t.Context(), w.namespace, shortLease, func(ctx context.Context) error {
		waiting, cancel := context.WithCancel(ctx)
		defer cancel()
		var tries atomic.Int32
		rival := w.observed(func(*http.Request) {
			if tries.Add(1) > int32(2*shortLease/leaseRetryInterval) {
				cancel()
			}
		})
		err := rival.WithLease(waiting, w.namespace, shortLease, func(context.Context) error { return errors.New("got in") })
		require.ErrorIs(t, err, context.Canceled)
		return ctx.Err()
	}))
}

func TestHolderThatIsCutOffStopsBeforeTheNextBegins(t *testing.T) {
	w := newWorld(t)
	var cut atomic.Bool
	client := w.intercepted(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if cut.Load() {
			return nil, errors.New("the network is down")
		}
		return next.RoundTrip(request)
	})
	err := client.WithLease(t.Context(), w.namespace, shortLease, func(first context.Context) error {
		cut.Store(true)
		return w.WithLease(t.Context(), w.namespace, shortLease, func(context.Context) error { return first.Err() })
	})
	require.ErrorIs(t, err, ErrLeaseLost)
	require.NotErrorIs(t, err, context.Canceled)
}

func TestLeaseThatIsTakenOverEndsTheWorkAndStaysTheirs(t *testing.T) {
	w := newWorld(t)
	leases := w.Typed.CoordinationV1().Leases(SystemNamespace)
	err := w.WithLease(t.Context(), w.namespace, 2*shortLease, func(ctx context.Context) error {
		_, err := leases.Patch(ctx, w.namespace, types.MergePatchType, []byte(`{"spec":{"holderIdentity":"rival"}}`), metav1.PatchOptions{})
		require.NoError(t, err)
		<-ctx.Done()
		return ctx.Err()
	})
	requireType(t, "", err, "taken over")
	live, err := leases.Get(t.Context(), w.namespace, metav1.GetOptions{})
	require.NoError(t, err)
	require.Equal(t, "rival", *live.Spec.HolderIdentity)
}

func TestLeaseThatIsDeletedEndsTheWork(t *testing.T) {
	w := newWorld(t)
	err := w.WithLease(t.Context(), w.namespace, 2*shortLease, func(ctx context.Context) error {
		require.NoError(t, w.Leases().Delete(ctx, w.namespace, metav1.DeleteOptions{}))
		<-ctx.Done()
		return ctx.Err()
	})
	require.ErrorIs(t, err, ErrLeaseLost)
	requireType(t, "", err, "deleted")
}

func TestWaiterWhoseClockIsAheadWaitsForTheWholeDuration(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.EnsureNamespace(t.Context(), SystemNamespace))
	_, err := w.Leases().Create(t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: w.namespace},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: new("behind"), LeaseDurationSeconds: new(int32(2)), RenewTime: new(metav1.NewMicroTime(time.Now().Add(-time.Hour))),
		},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	began := time.Now()
	require.NoError(t, w.WithLease(t.Context(), w.namespace, time.Hour, func(context.Context) error { return nil }))
	require.GreaterOrEqual(t, time.Since(began), 2*time.Second)
}
