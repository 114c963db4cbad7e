package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/spec"
	"github.com/slipway-eks/slipway/starter"
)

func newSleepCommand() *cobra.Command {
	cmd := restCommand("sleep NAME", "Take a cluster to no nodes, and wait for that", api.SignalSleep, api.PhaseSleeping)
	cmd.Long = cmd.Short + `.
It asks first. Every pod ends, whatever its disruption budget says. The control plane, NAT gateways, load balancers and
volumes are still billed.`
	return cmd
}

func newWakeCommand() *cobra.Command {
	return restCommand("wake NAME", "Bring a sleeping cluster's nodes back, and wait until it is Ready", api.SignalWake, api.PhaseReady)
}

func restCommand(use, short, signal string, goal api.Phase) *cobra.Command {
	cmd := clusterCommand(use, short)
	output, reason, confirm := addOutput(cmd, formatText), addReason(cmd), addConfirmation(cmd)
	noWait := cmd.Flags().Bool("no-wait", false, "return once it is asked for")
	cmd.RunE = onCluster(func(ctx context.Context, client *starter.Client, name string) error {
		said, err := reason.attribution()
		if err != nil {
			return err
		}
		before, err := statusForRest(ctx, client, name)
		if err == nil && goal == api.PhaseSleeping && before.Phase != goal && !confirm.yes {
			err = confirm.ask(fmt.Sprintf("This ends every pod on %s.\nGo ahead? [y/N]", name), "y", "yes")
		}
		if err == nil {
			err = client.Signal(ctx, name, signal, said)
		}
		if err != nil {
			return err
		}
		if *noWait {
			return printStatusAfter(ctx, client, output, name, "is to "+signal)
		}
		return follower{client, newProgress(cmd.ErrOrStderr()), name, before}.printOnceIn(ctx, goal, output)
	})
	return cmd
}

// statusForRest gives the reasons for which a signal would do nothing.
func statusForRest(ctx context.Context, client *starter.Client, name string) (api.Status, error) {
	status, err := client.Status(ctx, name)
	if err != nil {
		return status, err
	}
	stored, err := client.Spec(ctx, name)
	switch why := spec.WhySleepless(stored); {
	case why != "":
		return status, api.Errorf(api.Refused, "%s cannot sleep: %s", name, why)
	case status.Phase.Leaving():
		return status, api.Errorf(api.Refused, "%s is being deleted", name)
	case status.Paused:
		return status, paused(name)
	}
	return status, err
}
