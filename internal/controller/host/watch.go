package host

import (
	"context"
	"fmt"

	"k8s.io/client-go/tools/cache"

	"github.com/slipway-eks/slipway/internal/contain"
)

// Watch starts one of the cluster's informers, and has changed told of its objects until ctx ends: before is nil for a
// new object, and after for a deleted one. It returns once changed has seen all that exists. changed must not block.
func Watch[Object any](ctx context.Context, c *Cluster, informer cache.SharedIndexInformer, changed func(before, after *Object)) error {
	tell := func(before, after any) {
		if gone, ok := before.(cache.DeletedFinalStateUnknown); ok {
			before = gone.Obj
		}
		was, _ := before.(*Object)
		is, _ := after.(*Object)
		if was != nil || is != nil {
			_ = contain.Call(ctx, func() error { changed(was, is); return nil }) // It has been logged.
		}
	}
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { tell(nil, object) },
		UpdateFunc: tell,
		DeleteFunc: func(object any) { tell(object, nil) },
	})
	if err != nil {
		return fmt.Errorf("watching the cluster: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = informer.RemoveEventHandler(registration) }) // It fails only for a foreign handle.
	c.Informers.StartWithContext(c.lifetime)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-registration.HasSyncedChecker().Done():
		return nil
	}
}
