// Package suite decides which controllers run for a cluster, and starts them.
package suite

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cloud"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/controller/cloud/dnssync"
	"github.com/slipway-eks/slipway/internal/controller/cloud/node"
	"github.com/slipway-eks/slipway/internal/controller/cloud/route"
	"github.com/slipway-eks/slipway/internal/controller/cloud/service"
	"github.com/slipway-eks/slipway/internal/controller/cloud/volume"
	"github.com/slipway-eks/slipway/internal/controller/host"
	"github.com/slipway-eks/slipway/internal/controller/workload"
	"github.com/slipway-eks/slipway/internal/watcher"
)

// Suite is a worker's controllers.
type Suite struct {
	Connect cloud.Connector
	// Allowed limits them: to those that it names, if any, less those that it turns off.
	Allowed       cluster.Switches
	CheckInterval time.Duration
}

// Run returns once ctx has ended and every controller has stopped.
func (s Suite) Run(ctx context.Context, site watcher.Site) {
	c := host.New(ctx, host.Options{ID: site.Record.ID, Client: site.Client, CheckInterval: s.CheckInterval, Logger: site.Logger, Report: site.Report})
	provider := s.Connect(site.Record, site.Infrastructure)
	var running sync.WaitGroup
	var workloads []api.Controller
	for _, name := range site.Record.Controllers() {
		switch run := cloudController(name, c, provider, site); {
		case !s.allows(name):
			c.Off(name, "the worker's --controllers leaves it out")
		case slices.Contains(api.WorkloadControllers(), name):
			workloads = append(workloads, name)
		case run == nil:
			c.Off(name, "the worker's cloud provider lacks what it needs")
		default:
			running.Go(func() { c.Supervise(ctx, name, run) })
		}
	}
	if len(workloads) > 0 {
		workload.Run(ctx, c, workload.Options{Names: workloads, Omitted: site.Record.Spec.SelfManaged.ControllerManagerOmits})
	}
	running.Wait() // Not deferred, since a panic has to get out for ctx to end.
}

func (s Suite) allows(name api.Controller) bool {
	namesAny := slices.ContainsFunc(s.Allowed, func(text string) bool { return !strings.HasPrefix(text, "-") })
	return !s.Allowed.Off(name) && (!namesAny || s.Allowed.On(name))
}

// cloudController returns nil if the provider lacks the controller's part.
func cloudController(name api.Controller, c *host.Cluster, provider cloud.Provider, site watcher.Site) func(context.Context) error {
	switch record := site.Record; {
	case name == api.ControllerService && provider.LoadBalancers != nil:
		options := service.Options{Provider: provider.LoadBalancers, Classless: record.ServesClasslessServices()}
		return func(ctx context.Context) error { return service.Run(ctx, c, options) }
	case name == api.ControllerDNS && provider.DNS != nil:
		options := dnssync.Options{Provider: provider.DNS, Zones: record.HostedZones, Retired: record.RetiredZones, Records: record.Spec.DNS.Records, Doubts: site.Doubts}
		return func(ctx context.Context) error { return dnssync.Run(ctx, c, options) }
	case name == api.ControllerVolume && provider.Volumes != nil:
		return func(ctx context.Context) error { return volume.Run(ctx, c, provider.Volumes) }
	case name == api.ControllerCloudNode && provider.Instances != nil:
		options := node.Options{Instances: provider.Instances, Grace: node.DefaultGrace}
		return func(ctx context.Context) error { return node.Run(ctx, c, options) }
	case name == api.ControllerRoute && provider.Instances != nil && provider.Routes != nil:
		options := route.Options{Instances: provider.Instances, Routes: provider.Routes}
		for _, text := range record.Spec.SelfManaged.PodCIDRs {
			if prefix, err := netip.ParsePrefix(text); err == nil { // Admission has refused any other.
				options.Ranges = append(options.Ranges, prefix)
			}
		}
		return func(ctx context.Context) error { return route.Run(ctx, c, options) }
	default:
		return nil
	}
}
