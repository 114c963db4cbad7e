package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/layout"
	"github.com/slipway-eks/slipway/starter"
)

// deletion holds the words for one of the delete actions.
type deletion struct {
	action api.DeleteAction
	short  string
	// warning says what the action costs, and done that it is over.
	warning, done string
}

func newDestroyCommand() *cobra.Command {
	return deletion{
		action:  api.ActionDestroy,
		short:   "Remove a cluster, and all that it and Slipway made for it",
		warning: "This removes the cluster and all that runs in it, and cannot be undone.",
		done:    "destroyed",
	}.command()
}

func newDetachCommand() *cobra.Command {
	return deletion{
		action:  api.ActionDetach,
		short:   "Stop managing a cluster, and keep it running",
		warning: "This takes Slipway out of the cluster. The cluster and its addons keep running, and nothing repairs them any more.",
		done:    "detached",
	}.command()
}

func newForgetCommand() *cobra.Command {
	return deletion{
		action:  api.ActionForget,
		short:   "Drop a cluster from Slipway, and touch nothing in AWS",
		warning: "This drops Slipway's record of the cluster. Whatever is in AWS keeps running, and keeps costing money.",
		done:    "forgotten",
	}.command()
}

func (d deletion) command() *cobra.Command {
	cmd := clusterCommand(string(d.action)+" NAME", d.short)
	cmd.Long = d.short + ".\n" + d.warning + `

It lists what it would remove and keep, asks for the cluster's name, and ends with a report of what it did and of any
warnings. The answer holds only for the cluster that was listed. --yes skips the list and the question.`
	confirm, output, reason := addConfirmation(cmd), addOutput(cmd, formatText), addReason(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "only list what would be removed and kept")
	request := api.DeleteRequest{Action: d.action}
	flags := cmd.Flags()
	flags.StringVar(&request.ID, "id", "", "refuse unless the cluster has this `ID`; with --recover, it chooses among several")
	flags.BoolVar(&request.Recover, "recover", false, "also if the cluster's workflow was terminated or lost")
	if d.action != api.ActionForget {
		flags.StringVar(&request.Region, "region", "", "with --recover, the `REGION` in which to look for the tags of a cluster that Temporal does not know")
		flags.StringVar(&request.RoleARN, "role-arn", "", "the `ARN` of a role to assume in place of the spec's, also once the deletion has begun")
		flags.StringVar(&request.ExternalID, "external-id", "", "the external `ID` that --role-arn asks for")
	}
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		if request.Attribution, err = reason.attribution(); err != nil {
			return err
		}
		if request.Region != "" && !request.Recover {
			return usagef("--region needs --recover")
		}
		if *dryRun {
			return nil
		}
		return confirm.possible()
	}
	cmd.RunE = onCluster(func(ctx context.Context, client *starter.Client, name string) error {
		request.Name = name
		if *dryRun || !confirm.yes {
			dry := request
			dry.DryRun = true
			preview, err := client.Delete(ctx, dry)
			if err != nil {
				return err
			}
			if *dryRun {
				return d.print(output, preview)
			}
			// The answer may take long enough for the name to pass to another cluster.
			request.ID = cmp.Or(request.ID, preview.ID)
			notef(cmd, "%s\n%s", resourceLists(preview), d.warning)
			if err := confirm.ask(fmt.Sprintf("Type %q to %s it:", name, d.action), name); err != nil {
				return err
			}
		}
		before, err := statusBefore(ctx, client, name)
		if err != nil {
			return err
		}
		started, err := client.StartDelete(ctx, request)
		if err != nil {
			return err
		}
		result, err := follow(ctx, follower{client, newProgress(cmd.ErrOrStderr()), name, before}, started)
		if err != nil {
			return err
		}
		return d.print(output, result)
	})
	return cmd
}

func (d deletion) print(output printer, result api.DeleteResult) error {
	result.Removed, result.Kept = orEmpty(result.Removed), orEmpty(result.Kept)
	text := resourceLists(result)
	if !result.DryRun {
		text += fmt.Sprintf("%s is %s\n", result.Name, d.done)
	}
	return output.print(result, text)
}

func resourceLists(result api.DeleteResult) string {
	removed, kept := "Removed", "Kept"
	if result.DryRun {
		removed, kept = "Would remove", "Would keep"
	}
	text := removed + " nothing.\n"
	if len(result.Removed) > 0 {
		text = resourceList(removed, result.Removed)
	}
	if len(result.Kept) > 0 {
		text += resourceList(kept, result.Kept)
	}
	if len(result.Warnings) > 0 {
		text += "Warnings:\n" + layout.Indent(strings.Join(result.Warnings, "\n"), 2)
	}
	return text
}

func resourceList(title string, resources []api.Resource) string {
	var rows [][]string
	for _, resource := range resources {
		rows = append(rows, []string{resource.Kind, resource.ID, resource.Reason})
	}
	return title + ":\n" + layout.Indent(layout.Table(rows), 2)
}
