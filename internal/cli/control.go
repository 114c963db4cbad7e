package cli

import (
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
			return paused(name)
		}
		if before.Phase == api.PhaseSleeping {
			return api.Errorf(api.Refused, `%s sleeps; "slipway wake %[1]s" brings its nodes back, and checks it`, name)
		}
		if err := client.Reconcile(ctx, name); err != nil {
			return err
		}
		if *noWait {
			return printStatusAfter(ctx, client, output, name, "is being reconciled")
		}
		return follower{client, newProgress(cmd.ErrOrStderr()), name, before}.printOnceIn(ctx, api.PhaseReady, output)
	})
	return cmd
}

func paused(name string) error {
	return api.Errorf(api.Refused, `%s is paused; "slipway resume %[1]s" lets Slipway work on it again`, name)
}

// printOnceIn waits until the cluster has no work in hand, and fails unless it is then in a phase.
func (f follower) printOnceIn(ctx context.Context, goal api.Phase, output printer) error {
	status, err := f.awaitIdle(ctx)
	switch ready, _ := status.Condition(api.ConditionReady); {
	case err != nil:
		return err
	case status.Phase == goal:
		return output.print(status, summaryLine(status))
	case ready.Message == "":
		return api.Errorf(api.Superseded, "another request has taken over, and %s is %s", f.name, phaseText(status.Phase, status.Paused))
	default:
		return api.Errorf(api.ErrorType(ready.Reason), "%s is %s: %s", f.name, status.Phase, ready.Message)
	}
}

func newPauseCommand() *cobra.Command {
	var cmd *cobra.Command
	stopped := func(ctx context.Context, client *starter.Client, name string) error {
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
	cmd = switchCommand("pause NAME", "Stop Slipway's writes to a cluster, and wait until they have stopped", api.SignalPause, stopped, "is paused")
	cmd.Long = cmd.Short + ".\nAn upgrade first ends its stage."
	return cmd
}

func newResumeCommand() *cobra.Command {
	return switchCommand("resume NAME", "End a pause", api.SignalResume, func(context.Context, *starter.Client, string) error { return nil }, "is resumed")
}

func switchCommand(use, short string, signal string, await func(context.Context, *starter.Client, string) error, outcome string) *cobra.Command {
	cmd := clusterCommand(use, short)
	output, reason := addOutput(cmd, formatText), addReason(cmd)
	cmd.RunE = onCluster(func(ctx context.Context, client *starter.Client, name string) error {
		said, err := reason.attribution()
		if err == nil {
			err = client.Signal(ctx, name, signal, said)
		}
		if err == nil {
			err = await(ctx, client, name)
		}
		if err != nil {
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
