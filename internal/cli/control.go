package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/starter"
)

func newReconcileCommand() *cobra.Command {
	cmd := clusterCommand("reconcile NAME", "Bring a cluster back to its spec now, and wait for that")
	cmd.Long = "Start a pass now, and fail unless the cluster ends up Ready. It is refused while the cluster is paused."
	output := addOutput(cmd, formatText)
	noWait := cmd.Flags().Bool("no-wait", false, "return once the pass is asked for")
	cmd.RunE = onCluster(func(ctx context.Context, client *starter.Client, name string) error {
		before, err := client.Status(ctx, name)
		if err != nil {
			return err
		}
		if before.Paused {
			return api.Errorf(api.Refused, `%s is paused; "slipway resume %[1]s" lets Slipway work on it again`, name)
		}
		if err := client.Reconcile(ctx, name); err != nil {
			return err
		}
		if *noWait {
			return printStatusAfter(ctx, client, output, name, "is being reconciled")
		}
		status, err := follower{client, newProgress(cmd.ErrOrStderr()), name, before}.awaitIdle(ctx)
		if err != nil {
			return err
		}
		if ready, _ := status.Condition(api.ConditionReady); ready.Status != api.ConditionTrue {
			return api.Errorf(api.ErrorType(cmp.Or(ready.Reason, string(api.NotReady))), "%s is %s: %s", name, status.Phase, ready.Message)
		}
		return output.print(status, summaryLine(status))
	})
	return cmd
}

func newPauseCommand() *cobra.Command {
	var cmd *cobra.Command
	pause := func(client *starter.Client, ctx context.Context, name string) error {
		if err := client.Pause(ctx, name); err != nil {
			return err
		}
		// The steps and the watcher take a moment to stop. An upgrade ends its stage first, and a deletion goes on regardless.
		var err error
		display := newProgress(cmd.ErrOrStderr())
		defer display.show(name, frame{})
		repeat(ctx, func() bool {
			var status api.Status
			if status, err = client.Status(ctx, name); status.Upgrade != nil && status.Upgrade.Stage != "" && progressing(status) {
				display.show(name, frame{note: "Waiting for the upgrade to end its stage: " + status.Upgrade.Stage})
			}
			return err == nil && progressing(status) && status.Paused && !status.Phase.Leaving()
		})
		return err
	}
	cmd = switchCommand("pause NAME", "Stop Slipway's writes to a cluster, and wait until they have stopped", pause, "is paused")
	cmd.Long = cmd.Short + ".\nAn upgrade first ends its stage."
	return cmd
}

func newResumeCommand() *cobra.Command {
	return switchCommand("resume NAME", "End a pause", (*starter.Client).Resume, "is resumed")
}

func switchCommand(use, short string, send func(*starter.Client, context.Context, string) error, outcome string) *cobra.Command {
	cmd := clusterCommand(use, short)
	output := addOutput(cmd, formatText)
	cmd.RunE = onCluster(func(ctx context.Context, client *starter.Client, name string) error {
		if err := send(client, ctx, name); err != nil {
			return err
		}
		return printStatusAfter(ctx, client, output, name, outcome)
	})
	return cmd
}

// printStatusAfter confirms a signal: a workflow answers a query only after the signals that came before it.
func printStatusAfter(ctx context.Context, client *starter.Client, output printer, name, outcome string) error {
	status, err := client.Status(ctx, name)
	if err != nil {
		return err
	}
	return output.print(status, name+" "+outcome+"\n")
}
