package activities

import (
	"context"

	"github.com/slipway-eks/slipway/internal/cloud"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Change is what a controller asks of the cloud for one object. One of its fields is set.
type Change[Want any] struct {
	Ensure *Want         `json:"ensure,omitempty"`
	Delete *cloud.Object `json:"delete,omitempty"`
}

// ZoneChange is what the DNS controller asks of one zone.
type ZoneChange struct {
	Zone    cluster.HostedZone   `json:"zone"`
	Changes []cloud.RecordChange `json:"changes"`
}

// EnsureLoadBalancer makes or mends a Service's load balancer.
func (a *Activities) EnsureLoadBalancer(ctx context.Context, in Input[cloud.LoadBalancer]) (cloud.LoadBalancerStatus, error) {
	return provider(a, in).LoadBalancers.Ensure(ctx, in.Params)
}

// DeleteLoadBalancer deletes all that was made for a Service.
func (a *Activities) DeleteLoadBalancer(ctx context.Context, in Input[cloud.Object]) error {
	return provider(a, in).LoadBalancers.Delete(ctx, in.Params)
}

// EnsureVolume makes or grows a claim's volume.
func (a *Activities) EnsureVolume(ctx context.Context, in Input[cloud.VolumeRequest]) (cloud.Volume, error) {
	return provider(a, in).Volumes.Ensure(ctx, in.Params)
}

// DeleteVolume deletes a claim's volume.
func (a *Activities) DeleteVolume(ctx context.Context, in Input[cloud.Object]) error {
	return provider(a, in).Volumes.Delete(ctx, in.Params)
}

// ChangeRecords returns the changes that were refused.
func (a *Activities) ChangeRecords(ctx context.Context, in Input[ZoneChange]) ([]cloud.Refusal, error) {
	return provider(a, in).DNS.Apply(ctx, in.Params.Zone, in.Params.Changes)
}

func provider[Params any](a *Activities, in Input[Params]) cloud.Provider {
	return a.Deployer.Connections.Cloud(in.Cluster, in.Infrastructure)
}
