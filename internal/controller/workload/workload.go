// Package workload does kube-controller-manager's job for a control plane that runs without it.
// It needs nothing but the API server.
package workload

import (
	"context"
	"slices"
	"sync"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/contain"
	"github.com/slipway-eks/slipway/internal/controller/host"
)

// workers is how many objects each controller handles at once.
const workers = 8

// Options say which controllers to run.
type Options struct {
	Names []api.Controller
	// Omitted are those that the cluster's kube-controller-manager runs without. The others stand down while it leads.
	Omitted []api.Controller
}

// Run reports on each of the named controllers, and returns once ctx has ended and they have stopped.
func Run(ctx context.Context, c *host.Cluster, options Options) {
	var unrivalled, rivalled []api.Controller
	for _, name := range options.Names {
		switch {
		case controllerNamed(name) == nil:
			c.Off(name, "it is not a workload controller")
		case slices.Contains(options.Omitted, name) || slices.Contains(options.Omitted, api.ControllersWorkloads):
			unrivalled = append(unrivalled, name)
		default:
			rivalled = append(rivalled, name)
		}
	}
	var running sync.WaitGroup
	running.Go(func() { runAll(ctx, c, unrivalled) })
	if len(rivalled) > 0 {
		running.Go(contain.Func(ctx, func() { runUnlessManaged(ctx, c, rivalled) }))
	}
	running.Wait()
	<-ctx.Done()
}

func runAll(ctx context.Context, c *host.Cluster, names []api.Controller) {
	var running sync.WaitGroup
	for _, name := range names {
		running.Go(func() {
			c.Supervise(ctx, name, func(ctx context.Context) error { return controllerNamed(name)(ctx, c) })
		})
	}
	running.Wait()
}

func controllerNamed(name api.Controller) func(context.Context, *host.Cluster) error {
	return map[api.Controller]func(context.Context, *host.Cluster) error{
		api.ControllerNode:           runNodes,
		api.ControllerReplicaSet:     runReplicaSets,
		api.ControllerDeployment:     runDeployments,
		api.ControllerJob:            runJobs,
		api.ControllerCronJob:        runCronJobs,
		api.ControllerEndpoints:      runEndpoints,
		api.ControllerServiceAccount: runServiceAccounts,
		api.ControllerNamespace:      runNamespaces,
	}[name]
}
