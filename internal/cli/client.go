package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/layout"
	"github.com/slipway-eks/slipway/starter"
)

// completionTimeout is how long a shell may hang on the Tab key.
const completionTimeout = 2 * time.Second

func withClient(ctx context.Context, use func(*starter.Client) error) error {
	client, err := starter.Dial(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	return use(client)
}

// clusterCommand is a command whose one argument is the name of a cluster.
func clusterCommand(use, short string) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: oneCluster, ValidArgsFunction: completeCluster}
}

// onCluster makes the RunE of a [clusterCommand].
func onCluster(run func(ctx context.Context, client *starter.Client, name string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return withClient(cmd.Context(), func(client *starter.Client) error { return run(cmd.Context(), client, args[0]) })
	}
}

func oneCluster(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return fmt.Errorf("%s takes the name of one cluster", cmd.CommandPath())
	}
	return nil
}

func completeCluster(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return complete(cmd, prefix, func(ctx context.Context, client *starter.Client, offer func(name, description string)) error {
		clusters, err := client.List(ctx, starter.Filter{})
		for _, cluster := range clusters {
			offer(cluster.Name, cluster.Region+" "+string(cluster.Phase))
		}
		return err
	})
}

// nameSource offers the names that a shell may complete.
type nameSource func(ctx context.Context, client *starter.Client, offer func(name, description string)) error

func complete(cmd *cobra.Command, prefix string, source nameSource) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	var names []string
	err := withClient(ctx, func(client *starter.Client) error {
		return source(ctx, client, func(name, description string) {
			if strings.HasPrefix(name, prefix) {
				names = append(names, cobra.CompletionWithDesc(layout.OneLine(name), layout.OneLine(description)))
			}
		})
	})
	if err != nil {
		cobra.CompDebugln(err.Error(), false)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// statusBefore returns the status that progress is measured from, which is
// empty for a new cluster. Only silence is an error: the request that follows
// gives its own verdict on a cluster that is missing or broken.
func statusBefore(ctx context.Context, client *starter.Client, name string) (api.Status, error) {
	if err := client.CheckWorker(ctx); err != nil {
		return api.Status{}, err
	}
	status, err := client.Status(ctx, name)
	if api.TypeOf(err) == api.Unavailable {
		return api.Status{}, err
	}
	return status, ctx.Err()
}
