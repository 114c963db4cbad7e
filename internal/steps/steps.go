// Package steps carries out the steps of a blueprint: one at a time for an activity, or all of them dry for a plan.
package steps

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/incluster"
	"github.com/slipway-eks/slipway/internal/resource"
)

// Actions lists those that [Do] carries out.
func Actions() (names []blueprint.ActionName) {
	for _, handler := range slices.Concat(incluster.Job{}.Handlers(), resource.Cluster{}.Handlers()) {
		names = append(names, handler.Action)
	}
	return names
}

// Do carries out one step, and returns its value. The action must be one of [Actions].
func Do(ctx context.Context, job incluster.Job, action blueprint.ActionName, params json.RawMessage) (value json.RawMessage, err error) {
	if handler := find(job.Handlers(), action); handler != nil {
		return handler.Do(ctx, params)
	}
	err = job.InAWS(ctx, func(target resource.Cluster) error {
		value, err = find(target.Handlers(), action).Do(ctx, params)
		return err
	})
	return value, err
}

func find(handlers []blueprint.Handler, action blueprint.ActionName) *blueprint.Handler {
	if at := slices.IndexFunc(handlers, func(handler blueprint.Handler) bool { return handler.Action == action }); at >= 0 {
		return &handlers[at]
	}
	return nil
}
