package cli

import (
	"github.com/spf13/cobra"

	"github.com/slipway-eks/slipway/internal/layout"
	"github.com/slipway-eks/slipway/internal/sandbox"
)

func newSandboxZoneCommand() *cobra.Command {
	return &cobra.Command{
		Use: "zone NAME", Short: "Create a public hosted zone, and print its id", Args: cobra.ExactArgs(1),
		RunE: inSandbox(func(cmd *cobra.Command, client *sandbox.Client, args []string) error {
			id, err := client.CreateZone(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return write(cmd.OutOrStdout(), id+"\n")
		}),
	}
}

func newSandboxListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the account's load balancers, volumes and DNS records", Args: cobra.NoArgs,
		RunE: inSandbox(func(cmd *cobra.Command, client *sandbox.Client, _ []string) error {
			rows, err := client.Inventory(cmd.Context())
			if err != nil {
				return err
			}
			if len(rows) == 0 {
				notef(cmd, "No load balancers, volumes or DNS records.")
				return nil
			}
			return write(cmd.OutOrStdout(), layout.Table(append([][]string{{"KIND", "NAME", "DETAIL"}}, rows...)))
		}),
	}
}
