package activities

import (
	"context"

	"github.com/slipway-eks/slipway/api"
)

// Delivery is one notification for one webhook, which it knows only by name.
type Delivery struct {
	Target       string           `json:"target"`
	Notification api.Notification `json:"notification"`
}

// Deliver makes one attempt.
func (a *Activities) Deliver(ctx context.Context, delivery Delivery) error {
	err := a.Webhooks.Deliver(ctx, delivery.Target, delivery.Notification)
	if a.Delivered != nil {
		a.Delivered(delivery.Target, err)
	}
	return err
}
