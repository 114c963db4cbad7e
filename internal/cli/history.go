package cli

import (
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/layout"
	"github.com/slipway-eks/slipway/starter"
)

func newHistoryCommand() *cobra.Command {
	cmd := clusterCommand("history NAME", "Show a cluster's latest generations: when, who, why and what")
	cmd.Long = cmd.Short + ".\nA name that Temporal has not authenticated is marked as claimed."
	output := addOutput(cmd, formatText)
	cmd.RunE = onCluster(func(ctx context.Context, client *starter.Client, name string) error {
		generations, err := client.History(ctx, name)
		if err != nil {
			return err
		}
		rows := [][]string{{"GENERATION", "TIME", "BY", "ROLLOUT", "CHANGES", "REASON"}}
		for _, each := range generations {
			rows = append(rows, []string{strconv.FormatInt(each.Number, 10), timeText(each.Time), each.By.String(), each.Rollout, each.Changes, each.Reason})
		}
		return output.print(generations, layout.Table(rows))
	})
	return cmd
}

// timeText is empty for the zero time.
func timeText(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.RFC3339)
}

func newRollbackCommand() *cobra.Command {
	cmd := clusterCommand("rollback NAME", "Apply an earlier spec as a new generation")
	cmd.Long = cmd.Short + `, with the plan and the question of "slipway apply".
The addons get the charts that they had. The Kubernetes version stays: "slipway upgrade --undo" takes that back.`
	cmd.Example = "  slipway rollback prod\n  slipway rollback prod --to 7 --dry-run"
	request, flags := api.RollbackRequest{DryRun: true}, cmd.Flags()
	flags.Int64Var(&request.To, "to", 0, "the `GENERATION` to go back to (default: the one before the latest)")
	flags.BoolVar(&request.AllowDelete, "allow-delete", false, "permit a change that deletes or replaces something")
	addIgnoreFindings(cmd, &request.IgnoreFindings)
	dryRun, apply := flags.Bool("dry-run", false, "only show the plan"), addApplier(cmd)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		// In a request, 0 stands for the default. A script's miscount must not.
		if flags.Changed("to") && request.To < 1 {
			return usagef(`--to must be 1 or more; "slipway history" lists the generations`)
		}
		return nil
	}
	cmd.RunE = onCluster(func(ctx context.Context, client *starter.Client, name string) error {
		request.Name = name
		earlier, err := client.Rollback(ctx, request)
		if err != nil {
			return err
		}
		if kept := earlier.Request.Spec.Version; kept != earlier.Version {
			notef(cmd, "Generation %d had Kubernetes %s. The cluster stays on %s.", earlier.Request.AddonsOf, earlier.Version, kept)
		}
		if *dryRun {
			return printPlans(ctx, client, apply.output, []api.ApplyRequest{earlier.Request})
		}
		return apply.run(ctx, client, []api.ApplyRequest{earlier.Request})
	})
	return cmd
}
