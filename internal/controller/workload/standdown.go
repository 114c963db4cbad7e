package workload

import (
	"context"
	"fmt"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationinformers "k8s.io/client-go/informers/coordination/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/controller/host"
)

const (
	managerLease = "kube-controller-manager"
	// managerLeaseSeconds is its default duration.
	managerLeaseSeconds = 15
	// managerRetry is the pause after the Lease could not be read.
	managerRetry = 2 * time.Second

	managerLeads = "kube-controller-manager holds its Lease in kube-system; " +
		"if it runs without this controller, name that in selfManaged.controllerManagerOmits"
)

// manager is what is known of kube-controller-manager's Lease.
type manager struct {
	version string
	// expires is on this machine's clock, from when the version was first seen. The holder's clock may be anywhere.
	expires time.Time
}

// observe takes the Lease, or nil if there is none, and says for how much longer it is held.
func (m *manager) observe(lease *coordinationv1.Lease, now time.Time) time.Duration {
	switch {
	case lease == nil || ptr.Deref(lease.Spec.HolderIdentity, "") == "":
		*m = manager{expires: now}
	case lease.ResourceVersion != m.version:
		duration := seconds(ptr.Deref(lease.Spec.LeaseDurationSeconds, managerLeaseSeconds))
		*m = manager{version: lease.ResourceVersion, expires: now.Add(duration)}
	}
	return m.expires.Sub(now)
}

// runUnlessManaged runs controllers whenever kube-controller-manager's Lease is not held.
func runUnlessManaged(ctx context.Context, c *host.Cluster, names []api.Controller) {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // After a panic, that wait would have no end.
	informer := coordinationinformers.NewFilteredLeaseInformer(c.Client.Typed, metav1.NamespaceSystem, 0, cache.Indexers{},
		func(options *metav1.ListOptions) { options.FieldSelector = "metadata.name=" + managerLease })
	changed := make(chan struct{}, 1)
	background.Go(func() { informer.RunWithContext(ctx) })
	background.Go(func() {
		// It fails only once ctx has ended.
		_ = host.Watch(ctx, c, informer, func(_, _ *coordinationv1.Lease) {
			select {
			case changed <- struct{}{}:
			default:
			}
		})
	})

	team := shift{cluster: c, names: names}
	defer team.stop()
	var known manager
	for {
		// The watch only says when to look: one that has stalled would make a held Lease seem to expire.
		lease, err := c.Client.Typed.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, managerLease, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			lease, err = nil, nil
		}
		if ctx.Err() != nil {
			return
		}
		var again <-chan time.Time
		if err != nil {
			team.standDown(fmt.Sprintf("it cannot tell whether kube-controller-manager runs: %v", err))
			again = time.After(managerRetry)
		} else if held := known.observe(lease, time.Now()); held > 0 {
			team.standDown(managerLeads)
			again = time.After(held)
		} else {
			team.start(ctx)
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-again:
		}
	}
}

// shift starts and stops controllers together.
type shift struct {
	cluster *host.Cluster
	names   []api.Controller

	// cancel is nil unless they run.
	cancel  context.CancelFunc
	running sync.WaitGroup
	whyOff  string
}

func (s *shift) start(ctx context.Context) {
	if s.cancel == nil {
		ctx, s.cancel = context.WithCancel(ctx)
		s.whyOff = ""
		s.running.Go(func() { runAll(ctx, s.cluster, s.names) })
	}
}

func (s *shift) stop() {
	if s.cancel != nil {
		s.cancel()
		s.running.Wait()
		s.cancel = nil
	}
}

func (s *shift) standDown(why string) {
	s.stop()
	if why != s.whyOff {
		s.whyOff = why
		for _, name := range s.names {
			s.cluster.Off(name, why)
		}
	}
}

func seconds[N int32 | int64](n N) time.Duration {
	// A century stands for anything longer, which would overflow.
	const century = 100 * 365 * 24 * 60 * 60
	return time.Duration(min(int64(n), century)) * time.Second
}
