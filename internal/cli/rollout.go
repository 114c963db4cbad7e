package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/layout"
	"github.com/slipway-eks/slipway/internal/spec"
	"github.com/slipway-eks/slipway/starter"
)

func newRolloutCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rollout", Short: "Take one change through many clusters, in waves"}
	cmd.AddCommand(newRolloutStartCommand(), newRolloutListCommand(), newRolloutStatusCommand(),
		newRolloutSignalCommand(api.SignalApprove, "Let the wave that waits begin"),
		newRolloutSignalCommand(api.SignalPause, "Start on no further cluster; those in flight go on"),
		newRolloutSignalCommand(api.SignalResume, "End a pause, or try the clusters that have failed again"),
		newRolloutSignalCommand(api.SignalAbort, "End a rollout where it is; the clusters keep what they have been given"),
		newRolloutSignalCommand(api.SignalUndo, "Take the clusters that a rollout has changed back, also after its end"))
	return cmd
}

func newRolloutStartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "start -f FILE", Short: "Plan every member, ask, start the rollout and follow it", Args: cobra.NoArgs,
		Long: `Plan every member, ask, start the rollout and follow it. Ctrl-C stops the waiting, not the rollout.
It exits with 1 if the rollout is refused, halts, is undone or is aborted.`,
		Example: "  slipway rollout start -f keda.yaml --dry-run\n  slipway rollout start -f keda.yaml --yes --reason CHG-1042",
	}
	flags, confirm, output, reason := cmd.Flags(), addConfirmation(cmd), addOutput(cmd, formatText), addReason(cmd)
	path := flags.StringP("file", "f", "", "the rollout's `FILE`, or - for standard input")
	dryRun, noWait := flags.Bool("dry-run", false, "only plan the members"), flags.Bool("no-wait", false, "return once the members are fixed")
	_ = cmd.MarkFlagRequired("file") // This fails only for a flag that does not exist.
	cmd.RunE = func(*cobra.Command, []string) error {
		ctx := cmd.Context()
		rollout, err := readRollout(cmd, *path, reason)
		if *dryRun = *dryRun || rollout.DryRun; err == nil && !*dryRun {
			err = confirm.possible()
		}
		if err != nil {
			return err
		}
		return withClient(ctx, func(client *starter.Client) error {
			if *dryRun || !confirm.yes {
				planned, err := client.PlanRollout(ctx, rollout)
				if err != nil {
					return err
				}
				if *dryRun || planned.Phase != api.RolloutPlanned {
					return printRollout(output, planned, api.RolloutPlanned)
				}
				if err := confirm.ask(rolloutText(planned, api.MaxRolloutMembers)+"\nGo ahead? [y/N]", "y", "yes"); err != nil {
					return err
				}
				rollout.Clusters = memberNames(planned) // A cluster that has come meanwhile was not shown.
			}
			status, err := client.StartRollout(ctx, rollout)
			if err != nil {
				return err
			}
			if *noWait {
				return output.print(status, fmt.Sprintf("the rollout %s has started\n", status.Name))
			}
			return followRollout(cmd, client, output, status, api.RolloutDone)
		})
	}
	return cmd
}

func readRollout(cmd *cobra.Command, path string, reason reasonFlag) (rollout api.Rollout, err error) {
	data, err := readFile(cmd, path)
	if err != nil {
		return rollout, err
	}
	rollout, err = spec.ParseRollout(fileLabel(path), data, func(paths []string) ([]api.Spec, error) {
		files := specFiles{cmd: cmd}
		for _, each := range paths {
			files.paths = append(files.paths, filepath.Join(filepath.Dir(path), each))
		}
		specs, _, err := files.read()
		return specs, err
	})
	said, invalid := reason.attribution()
	rollout.By, rollout.Reason = said.By, cmp.Or(said.Reason, rollout.Reason)
	return rollout, cmp.Or(err, invalid)
}

func memberNames(status api.RolloutStatus) (names []string) {
	for _, wave := range status.Waves {
		for _, member := range wave.Members {
			names = append(names, member.Name)
		}
	}
	return names
}

func newRolloutListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the rollouts", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions}
	output := addOutput(cmd, formatText)
	cmd.RunE = func(*cobra.Command, []string) error {
		return withClient(cmd.Context(), func(client *starter.Client) error {
			rollouts, err := client.Rollouts(cmd.Context())
			if err != nil {
				return err
			}
			rows := [][]string{{"NAME", "PHASE"}}
			for _, each := range rollouts {
				rows = append(rows, []string{each.Name, string(each.Phase)})
			}
			return output.print(orEmpty(rollouts), layout.Table(rows))
		})
	}
	return cmd
}

// rolloutCommand is a command whose one argument is the name of a rollout.
func rolloutCommand(verb, short string) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: short,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return fmt.Errorf("%s takes the name of one rollout", cmd.CommandPath())
			}
			return nil
		},
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
			return complete(cmd, prefix, func(ctx context.Context, client *starter.Client, offer func(name, description string)) error {
				rollouts, err := client.Rollouts(ctx)
				for _, each := range rollouts {
					offer(each.Name, string(each.Phase))
				}
				return err
			})
		},
	}
}

func newRolloutStatusCommand() *cobra.Command {
	cmd := rolloutCommand("status", "Show a rollout's waves and clusters")
	output, watch := addOutput(cmd, formatText), cmd.Flags().Bool("watch", false, "follow it, and exit with 1 unless it ends as Done")
	cmd.RunE = onCluster(func(ctx context.Context, client *starter.Client, name string) error {
		status, err := client.Rollout(ctx, name)
		if err != nil {
			return err
		}
		if *watch {
			return followRollout(cmd, client, output, status, api.RolloutDone)
		}
		return printRollout(output, status, status.Phase)
	})
	return cmd
}

func newRolloutSignalCommand(signal, short string) *cobra.Command {
	cmd := rolloutCommand(signal, short)
	output, reason := addOutput(cmd, formatText), addReason(cmd)
	var said api.Approval
	confirm, noWait := &confirmation{yes: true}, true
	switch signal {
	case api.SignalApprove:
		cmd.Flags().IntVar(&said.Wave, "wave", 0, "refuse unless it is wave `N` that waits")
	case api.SignalUndo:
		confirm = addConfirmation(cmd)
		cmd.Flags().BoolVar(&noWait, "no-wait", false, "return once the undo has begun")
	}
	cmd.RunE = onCluster(func(ctx context.Context, client *starter.Client, name string) (err error) {
		said.Attribution, err = reason.attribution()
		if err == nil && signal == api.SignalApprove {
			said.Wave, err = waitingWave(ctx, client, name, said.Wave)
		}
		if err == nil && !confirm.yes {
			err = confirm.ask(fmt.Sprintf("This takes each cluster that %s has changed back, and deletes what it has added.\nGo ahead? [y/N]", name), "y", "yes")
		}
		if err != nil {
			return err
		}
		status, err := client.SignalRollout(ctx, name, signal, said)
		if err != nil {
			return err
		}
		if noWait {
			return output.print(status, fmt.Sprintf("the rollout %s is %s\n", name, status.Phase))
		}
		return followRollout(cmd, client, output, status, api.RolloutUndone)
	})
	return cmd
}

func waitingWave(ctx context.Context, client *starter.Client, name string, meant int) (int, error) {
	status, err := client.Rollout(ctx, name)
	switch {
	case err != nil:
		return 0, err
	case status.Phase != api.RolloutAwaitingApproval:
		return 0, api.Errorf(api.Refused, "no wave of %s waits for approval: it is %s", name, status.Phase)
	case meant != 0 && meant != status.Wave:
		return 0, api.Errorf(api.Conflict, "it is wave %d of %s that waits, not wave %d", status.Wave, name, meant)
	}
	return status.Wave, nil
}
