// Package cli is the slipway command. Results go to standard output, and all
// else to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/spec/suggest"
)

// The exit codes.
const (
	exitDone     = 0
	exitFailed   = 1
	exitBadInput = 2
	exitChanges  = 3
)

// usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs the process's command line and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	root := NewCommand()
	var ran bool
	visit(root, func(cmd *cobra.Command) {
		if !cmd.Runnable() {
			cmd.Args, cmd.RunE = refuseUnknownCommand, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				ran = true
				return run(cmd, args)
			}
		}
	})
	switch cmd, err := root.ExecuteContextC(ctx); {
	case err == nil:
		return exitDone
	case errors.Is(err, errChangesFound):
		return exitChanges
	case !ran:
		// Cobra's own errors have no type, but they all come before the command runs.
		notef(root, "error: %v\nRun \"%s --help\" for usage.", err, cmd.CommandPath())
		return exitBadInput
	default:
		return report(root, err)
	}
}

// NewCommand returns the tree of commands. docs/cli.md is generated from their help.
func NewCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "slipway",
		Short: "Provision and run Kubernetes clusters on AWS, durably",
		Long: `Slipway provisions or imports, reconciles, upgrades and destroys EKS clusters. Each cluster is one Temporal workflow.

  slipway worker --dev              run a worker and a Temporal server; then, in another terminal:
  slipway init demo > demo.yaml
  slipway apply -f demo.yaml
  slipway kubeconfig demo --merge

Connections use Temporal's and AWS's own settings, such as TEMPORAL_ADDRESS and AWS_PROFILE.`,
		Version:       currentBuild().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Write a spec", newInitCommand(), newConvertCommand(), newValidateCommand(), newRenderCommand(), newDoctorCommand(), newSchemaCommand())
	group("Change a cluster", newPlanCommand(), newApplyCommand(), newImportCommand(), newUpgradeCommand(), newAddonCommand(), newRollbackCommand(), newRolloutCommand(),
		newSleepCommand(), newWakeCommand(),
		newReconcileCommand(), newPauseCommand(), newResumeCommand(), newDestroyCommand(), newDetachCommand(), newForgetCommand())
	group("Look at and use a cluster", newListCommand(), newStatusCommand(), newGetCommand(), newEventsCommand(), newHistoryCommand(),
		newKubeconfigCommand(), newTokenCommand())
	group("Run Slipway", newWorkerCommand(), newSandboxCommand())
	root.AddCommand(newVersionCommand())
	root.InitDefaultCompletionCmd()
	return root
}

func visit(cmd *cobra.Command, do func(*cobra.Command)) {
	do(cmd)
	for _, sub := range cmd.Commands() {
		visit(sub, do)
	}
}

// refuseUnknownCommand is for a command that only groups others, where cobra would print help and succeed.
func refuseUnknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	if meant := suggest.Closest(args[0], names); meant != "" {
		return fmt.Errorf("unknown command %q; did you mean %q?", args[0], meant)
	}
	return fmt.Errorf("unknown command %q", args[0])
}

// report prints a command's error, and returns the exit code that goes with it.
func report(cmd *cobra.Command, err error) int {
	failures := []error{err}
	if joined, ok := errors.AsType[*clusterErrors](err); ok {
		failures = *joined
	}
	code := exitBadInput
	for _, failure := range failures {
		kind := api.TypeOf(failure)
		switch {
		case errors.Is(failure, context.Canceled):
			notef(cmd, "error: %s", strings.Replace(failure.Error(), context.Canceled.Error(), "interrupted", 1))
		case kind == api.InvalidSpec:
			notef(cmd, "error (%s):\n%v", kind, failure)
		case kind != "":
			notef(cmd, "error (%s): %v", kind, failure)
		default:
			notef(cmd, "error: %v", failure)
		}
		if _, usage := errors.AsType[usageError](failure); !usage && kind != api.InvalidSpec {
			code = exitFailed
		}
	}
	return code
}

// clusterErrors holds the failures of a command that worked on several clusters.
type clusterErrors []error

func (e *clusterErrors) Error() string { return errors.Join(*e...).Error() }

// add notes a cluster's failure, if it has one, and names the cluster if it is one of several.
func (e *clusterErrors) add(name string, clusters int, err error) {
	if err != nil && clusters > 1 {
		err = fmt.Errorf("%s: %w", name, err)
	}
	if err != nil {
		*e = append(*e, err)
	}
}

func (e *clusterErrors) orNil() error {
	if len(*e) == 0 {
		return nil
	}
	return e
}
