package cli

import (
	"cmp"
	"context"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/starter"
	"github.com/slipway-eks/slipway/worker"
)

// localPlanner is the flags of plan --local.
type localPlanner struct {
	local            bool
	config, roleName string
}

func addLocalPlanner(cmd *cobra.Command) *localPlanner {
	l, flags := &localPlanner{}, cmd.Flags()
	flags.BoolVar(&l.local, "local", false, "plan in this process, with your own AWS credentials and only the right to read in Temporal; no Kubernetes object is listed")
	flags.StringVar(&l.config, "config", "", "with --local, the workers' configuration `FILE`, for their catalog and charts (default: $SLIPWAY_CONFIG)")
	flags.StringVar(&l.roleName, "role-name", "", "with --local, the `NAME` of a role that only reads, to assume in place of each role that a spec names")
	return l
}

// with connects, and marks the requests that are planned locally.
func (l *localPlanner) with(ctx context.Context, requests []api.ApplyRequest, use func(*starter.Client, planner) error) error {
	if !l.local {
		if l.config != "" || l.roleName != "" {
			return usagef("--config and --role-name need --local")
		}
		return withClient(ctx, func(client *starter.Client) error { return use(client, client.Plan) })
	}
	config, err := worker.LoadPlannerConfig(cmp.Or(l.config, os.Getenv("SLIPWAY_CONFIG")))
	if err != nil {
		return usageError{err}
	}
	temporal, _, err := starter.DialTemporal(ctx, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer temporal.Close()
	local, err := worker.NewPlanner(temporal, config, l.roleName)
	if err != nil {
		return err
	}
	for i := range requests {
		requests[i].AWSOnly = true
	}
	return use(starter.New(temporal), local.Plan)
}
