package watcher

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/fence"
	"github.com/slipway-eks/slipway/internal/kube"
)

func withControllers(controllers func(ctx context.Context, say func(api.ControllerStatus))) func(*Watcher, *run) {
	return func(w *Watcher, _ *run) {
		w.Controllers, w.ReportControllers = controllers, func(context.Context, []api.ControllerStatus) error { return nil }
	}
}

func TestNothingIsWrittenOnceTheLeaseMayHaveRunOut(t *testing.T) {
	w := newWorld(t)
	w.sync(settings)
	config := w.ref(settings)
	hosted := make(chan context.Context, 1)
	r := w.start(withLease(3*time.Second), withControllers(func(ctx context.Context, _ func(api.ControllerStatus)) { hosted <- ctx })).watches(config)
	// The renewal is held up as in a process that has just woken, whose other goroutines run first.
	thaw, letGo := context.WithCancel(t.Context())
	defer letGo()
	r.locked(func() {
		r.intercept = func(request *http.Request) (response *http.Response, err error) {
			if strings.Contains(request.URL.Path, "/leases/") {
				<-thaw.Done()
			}
			return response, nil
		}
	})
	w.await("the Lease to run out", func() bool { return w.holder() == "" })
	config.delete()
	w.await("a try at a repair", func() bool { return len(r.writes()) > 0 })
	require.False(t, config.exists())
	require.ErrorIs(t, w.EnsureNamespace(<-hosted, w.name+"-late"), fence.ErrLate)
	letGo()
	require.Error(t, r.result())
}

func TestOnlyTakingTheLeaseNeedsTheCallersConsent(t *testing.T) {
	w := newWorld(t)
	w.sync(settings)
	require.NoError(t, w.EnsureNamespace(t.Context(), kube.SystemNamespace))
	var consents atomic.Bool
	var asked atomic.Int32
	w.parent = fence.With(t.Context(), func(context.Context) error {
		if asked.Add(1); !consents.Load() {
			return errors.New("nobody answers")
		}
		return nil
	})
	r := w.start(withLease(2 * time.Second))
	w.await("more tries than an unreachable cluster gets", func() bool { return asked.Load() > 6 })
	require.Empty(t, w.holder())

	consents.Store(true)
	config := w.ref(settings)
	r.watches(config)
	consents.Store(false)
	renewed := w.ref(leaseDocument).field("spec renewTime")
	w.await("a renewal", func() bool { return w.ref(leaseDocument).field("spec renewTime") != renewed })
	config.delete()
	w.await("a repair", config.exists)
}

func TestAPanicEndsOnlyItsWatcher(t *testing.T) {
	inRequests := func(matches func(*http.Request) bool) func(*Watcher, *run) {
		return func(_ *Watcher, r *run) {
			r.intercept = func(request *http.Request) (response *http.Response, err error) {
				if matches(request) {
					panic("boom")
				}
				return response, nil
			}
		}
	}
	watchOf := func(resource string) func(*http.Request) bool {
		return func(request *http.Request) bool {
			return request.URL.Query().Has("watch") && strings.HasSuffix(request.URL.Path, resource)
		}
	}
	for name, adjust := range map[string]func(*Watcher, *run){
		"a feed":           inRequests(watchOf("/configmaps")),
		"the Lease's feed": inRequests(watchOf("/leases")),
		"the controllers":  withControllers(func(context.Context, func(api.ControllerStatus)) { panic("boom") }),
		"a digest":         func(w *Watcher, _ *run) { w.Report = func(context.Context, Digest) error { panic("boom") } },
		"their status": func(w *Watcher, _ *run) {
			w.Controllers = func(_ context.Context, say func(api.ControllerStatus)) { say(api.ControllerStatus{Name: "dns"}) }
			w.ReportControllers = func(context.Context, []api.ControllerStatus) error { panic("boom") }
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sync(settings)
			w.ref(settings).delete()
			err := w.start(adjust).result()
			require.Equal(t, api.Failed, api.TypeOf(err))
			require.ErrorContains(t, err, "a fault in Slipway: boom")
		})
	}

	t.Run("a check is only tried again", func(t *testing.T) {
		w := newWorld(t)
		w.sync(settings)
		w.ref(settings).delete()
		var checks atomic.Int32
		w.start(inRequests(func(request *http.Request) bool {
			return strings.HasSuffix(request.URL.Path, "/settings") && checks.Add(1) <= workers
		}))
		w.await("a repair", w.ref(settings).exists)
	})
}
