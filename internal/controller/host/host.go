// Package host is what one cluster's controllers share: informers, work queues, Events and their status.
// It keeps no global state and lets no panic out, since one process serves many clusters.
package host

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/contain"
	"github.com/slipway-eks/slipway/internal/kube"
)

// Options describe a cluster to its controllers.
type Options struct {
	// ID is the cluster's, which marks what its controllers make.
	ID     string
	Client *kube.Client
	// CheckInterval is the time between two looks at the cloud, which offers no watch.
	CheckInterval time.Duration
	// Logger and Report may be nil. Report is called from several goroutines.
	Logger *slog.Logger
	Report func(api.ControllerStatus)
}

// Cluster lasts for as long as the cluster's Lease is held. It is safe for concurrent use.
type Cluster struct {
	Options
	// Informers cost nothing until one is given to [Watch]. Their objects are cut down by [trim], and must not be changed.
	Informers informers.SharedInformerFactory

	lifetime context.Context
	events   func() record.EventRecorder
}

// New makes a cluster whose informers and Events end with ctx.
func New(ctx context.Context, options Options) *Cluster {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	ctx = logr.NewContextWithSlogLogger(ctx, options.Logger)
	return &Cluster{
		Options: options, lifetime: ctx,
		Informers: informers.NewSharedInformerFactoryWithOptions(options.Client.Typed, 0, informers.WithTransform(trim)),
		events: sync.OnceValue(func() record.EventRecorder {
			broadcaster := record.NewBroadcaster(record.WithContext(ctx))
			broadcaster.StartRecordingToSink(eventSink{ctx, options.Client.Typed.CoreV1().Events("")})
			return broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: kube.FieldManager})
		}),
	}
}

// Note puts a Normal Event on an object.
func (c *Cluster) Note(object runtime.Object, reason, format string, args ...any) {
	c.events().Eventf(object, corev1.EventTypeNormal, reason, format, args...)
}

// Warn puts a Warning Event on an object.
func (c *Cluster) Warn(object runtime.Object, reason, format string, args ...any) {
	c.events().Eventf(object, corev1.EventTypeWarning, reason, format, args...)
}

// WarnOf tells the user of any failure but a cache that was behind, and returns it.
func (c *Cluster) WarnOf(ctx context.Context, object runtime.Object, reason string, err error) error {
	if err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		c.Warn(object, reason, "%v", err)
	}
	return err
}

// Running says that a controller is at work. The limit, if any, is what it leaves to others.
func (c *Cluster) Running(name api.Controller, limit string) {
	c.report(api.ControllerStatus{Name: name, Running: true, Reason: limit})
}

// Off says why a controller does nothing.
func (c *Cluster) Off(name api.Controller, reason string) {
	c.report(api.ControllerStatus{Name: name, Reason: reason})
}

func (c *Cluster) report(status api.ControllerStatus) {
	if c.Report != nil {
		c.Report(status)
	}
}

// Supervise runs a controller until ctx ends. One that fails or panics is reported, and started again.
// The context of each run ends with it.
func (c *Cluster) Supervise(ctx context.Context, name api.Controller, run func(context.Context) error) {
	for pause := time.Second; ; pause = min(2*pause, longestRetry) {
		running, stop := context.WithCancel(ctx)
		err := contain.Call(ctx, func() error { return run(running) })
		stop()
		if ctx.Err() != nil || err == nil {
			return
		}
		c.Logger.WarnContext(ctx, "a controller has failed, and starts again", "controller", name, "error", err)
		c.Off(name, "it has failed, and starts again: "+err.Error())
		if kube.Sleep(ctx, pause) != nil {
			return
		}
	}
}

// eventSink gives Events the context of their cluster, and with it the fence. client-go's own sink has none.
type eventSink struct {
	lifetime context.Context
	events   typedcorev1.EventInterface
}

func (s eventSink) Create(event *corev1.Event) (*corev1.Event, error) {
	return s.events.CreateWithEventNamespaceWithContext(s.lifetime, event)
}

func (s eventSink) Update(event *corev1.Event) (*corev1.Event, error) {
	return s.events.UpdateWithEventNamespaceWithContext(s.lifetime, event)
}

func (s eventSink) Patch(event *corev1.Event, patch []byte) (*corev1.Event, error) {
	return s.events.PatchWithEventNamespaceWithContext(s.lifetime, event, patch)
}
