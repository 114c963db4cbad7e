// Package watcher holds a cluster's Lease. Under it, it repairs the addons' objects when they drift, and hosts the controllers.
package watcher

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/contain"
	"github.com/slipway-eks/slipway/internal/fence"
	"github.com/slipway-eks/slipway/internal/kube"
)

// ErrUnreachable is in the error of a [Watcher.Run] whose API server does not answer, or rejects it.
var ErrUnreachable = kube.ErrUnreachable

// Addon is what one addon has in the cluster.
type Addon struct {
	Name, Namespace string
	// Releases are its Helm releases, whose stored manifests say what their objects should be.
	Releases []string
	// Objects are its plain objects, as they are given to [kube.Client.Sync].
	Objects []*unstructured.Unstructured
	Ignore  []api.DriftRule
}

// Digest is what has happened since the last one.
type Digest struct {
	Events []api.Event `json:"events,omitempty"`
	// NeedsPass says why Helm has to run, if it has to.
	NeedsPass string `json:"needsPass,omitempty"`
	// Unhealthy has the reason for each addon with a workload that is not ready. It is always the whole picture.
	Unhealthy map[string]string `json:"unhealthy,omitempty"`
}

// Observation is one drift, for metrics.
type Observation struct {
	Addon    string
	Repaired bool
	// Latency runs from the watch event to the end of the repair, or to the decision against one.
	Latency time.Duration
}

// Watcher keeps one cluster's addons as they should be. Its functions may be nil.
type Watcher struct {
	Client    *kube.Client
	ClusterID string
	// Epoch orders a cluster's watchers: one with a higher epoch stops this one.
	Epoch         int64
	Mode          api.DriftMode
	Addons        []Addon
	LeaseDuration time.Duration
	// Unhealthy is the picture of health that the receiver has from an earlier epoch.
	Unhealthy map[string]string
	// SyncAWSAuth puts Slipway's entries back into aws-auth, or only says which it would.
	SyncAWSAuth func(ctx context.Context, dry bool) (changes []string, err error)
	// Report delivers a digest. After a failure, a later digest has its content too.
	Report func(ctx context.Context, digest Digest) error
	// Observe is called from several goroutines.
	Observe func(Observation)
	// Controllers runs for as long as the Lease is held. ReportControllers, which it needs, delivers all that it has said.
	Controllers       func(ctx context.Context, say func(api.ControllerStatus))
	ReportControllers func(ctx context.Context, statuses []api.ControllerStatus) error
	// Doubts, which needs a buffer, hears of each [Doubt]. It may be nil.
	Doubts chan<- struct{}
	Logger *slog.Logger
}

// Run takes the cluster's Lease, checks everything and then watches. It returns
// nil when a higher epoch supersedes it, and the error of ctx when that ends. If
// the Lease cannot be had or kept, the error holds [ErrUnreachable] or [kube.ErrLeaseLost].
// A panic in any of its goroutines ends it with an [api.Error].
//
// The fence of ctx holds only for taking the Lease. From then on the Lease alone decides what may be written.
func (w *Watcher) Run(ctx context.Context) error {
	if err := w.validate(); err != nil {
		return err
	}
	logger := cmp.Or(w.Logger, slog.New(slog.DiscardHandler))
	scope, end := contain.Scope(ctx, logger)
	defer end(nil)
	var err error
	contain.Func(scope, func() { err = w.run(scope, logger) })()
	if fault, panicked := errors.AsType[*contain.Panic](context.Cause(scope)); panicked {
		return api.Errorf(api.Failed, "the watcher has stopped: %v", fault)
	}
	return err
}

func (w *Watcher) run(ctx context.Context, logger *slog.Logger) error {
	reports := newReporter(w.Report, logger)
	reports.inherit(w.Unhealthy)
	// Deferred first, so that a slow last report keeps no successor waiting for the Lease.
	defer reports.start(ctx)()

	lease := w.Client.NewLease(leaseName, w.LeaseDuration, resident{w.Epoch, reports, w.Doubts})
	defer lease.Release(ctx, releaseTimeout)
	var following sync.WaitGroup
	defer following.Wait()
	running, stop := context.WithCancel(ctx)
	defer stop()
	// The watch shows a higher epoch or a release at once.
	versions := byName(coordinationv1.SchemeGroupVersion.WithKind("Lease"), kube.SystemNamespace, leaseName)
	following.Go(contain.Func(ctx, func() {
		versions.follow(running, w.Client, logger, func(changed change) { lease.Notice(changed.version) })
	}))

	err := lease.Acquire(running)
	if err == nil {
		logger.InfoContext(ctx, "watching for drift", "epoch", w.Epoch)
		err = w.patrol(fence.With(fence.Without(running), lease.Check), lease, reports, logger)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, kube.ErrSuperseded):
		return nil
	default:
		return err
	}
}

// patrol repairs drift for as long as the Lease is held.
func (w *Watcher) patrol(ctx context.Context, lease *kube.Lease, reports *reporter, logger *slog.Logger) error {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	p := newPatrol(w, reports, logger)
	err := p.start(ctx)
	if err == nil {
		// A lost Lease leaves little time, so the controllers and the repairs are both cancelled before either is waited for.
		hosting, dismiss := context.WithCancel(ctx)
		defer w.host(hosting, logger)()
		defer dismiss() // Otherwise a panic would wait for the controllers for ever.
		err = lease.Keep(ctx)
		dismiss()
	}
	if errors.Is(err, kube.ErrSuperseded) {
		// A repair in flight may finish, while the Lease is still good.
		defer time.AfterFunc(w.LeaseDuration/2, abort).Stop()
	} else {
		abort()
	}
	p.stop()
	return err
}

func (w *Watcher) validate() error {
	if w.LeaseDuration <= 0 {
		return api.Errorf(api.Failed, "the duration of the watcher's Lease must be positive, not %s", w.LeaseDuration)
	}
	if w.Mode != "" && w.Mode != api.DriftCorrect && w.Mode != api.DriftWarn {
		return api.Errorf(api.Failed, "the drift mode must be %s or %s, not %q", api.DriftCorrect, api.DriftWarn, w.Mode)
	}
	for _, addon := range w.Addons {
		if err := w.owner(addon).Validate(); err != nil {
			return err
		}
	}
	return nil
}

func (w *Watcher) owner(addon Addon) kube.Owner {
	return kube.Owner{ClusterID: w.ClusterID, Addon: addon.Name}
}

func (w *Watcher) onlyWarns() bool { return w.Mode == api.DriftWarn }
