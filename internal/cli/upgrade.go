package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/layout"
	"github.com/slipway-eks/slipway/internal/spec"
	"github.com/slipway-eks/slipway/starter"
)

func addIgnoreFindings(cmd *cobra.Command, ids *[]string) {
	cmd.Flags().StringSliceVar(ids, "ignore-finding", nil, "do not let the finding of this `ID` block the request; may be repeated")
}

func newUpgradeCommand() *cobra.Command {
	cmd := clusterCommand("upgrade NAME", "Upgrade a cluster's Kubernetes version, its addons or its node images")
	cmd.Long = `Show the findings and the stages of an upgrade, ask, and wait until the last stage has passed its health gate.
Asked for nothing new, carry on an upgrade that has stopped. Ctrl-C stops the waiting, not the work.
--to changes the stored spec, so a file that names the earlier version is refused from then on.`
	cmd.Example = "  slipway upgrade prod --to 1.36 --dry-run\n  slipway upgrade prod --to 1.36\n  slipway upgrade prod --addons\n  slipway upgrade prod --node-image"
	var upgrade starter.Upgrade
	flags := cmd.Flags()
	flags.StringVar((*string)(&upgrade.To), "to", "", "the Kubernetes `VERSION` to reach, one minor version at a time")
	flags.BoolVar(&upgrade.Addons, "addons", false, "move addons to the worker's catalog, as --to also does, and the cluster to the worker's revision")
	flags.BoolVar(&upgrade.NodeImage, "node-image", false, "move the groups and pools to the newest images of their version")
	flags.BoolVar(&upgrade.Undo, "undo", false, "go back to the version before the control plane's, within seven days of its upgrade")
	addIgnoreFindings(cmd, &upgrade.IgnoreFindings)
	dryRun := flags.Bool("dry-run", false, "only show the findings and the stages")
	apply := addApplier(cmd)
	cmd.RunE = onCluster(func(ctx context.Context, client *starter.Client, name string) error {
		request, err := client.UpgradeRequest(ctx, name, upgrade)
		if err != nil {
			return err
		}
		if err := (flagNames{"version": "--to"}).invalid(spec.Validate(request.Spec)); err != nil {
			return err
		}
		if *dryRun {
			return printPlans(ctx, client, apply.output, []api.ApplyRequest{request})
		}
		return apply.run(ctx, client, []api.ApplyRequest{request})
	})
	return cmd
}

func stagesText(stages []api.Stage) string {
	if len(stages) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("\nThe upgrade's stages, with a health gate after each:\n")
	for i, stage := range stages {
		fmt.Fprintf(&text, "  %2d. %s\n", i+1, layout.OneLine(strings.TrimSuffix(stage.Name+": "+stage.Detail, ": ")))
	}
	return text.String()
}

// upgradeLine sums up an upgrade that has not ended.
func upgradeLine(upgrade api.UpgradeStatus) string {
	var parts []string
	if upgrade.To != "" {
		parts = append(parts, map[bool]string{false: "to ", true: "back to "}[upgrade.Undo]+string(upgrade.To))
	}
	for _, move := range upgrade.NodeImages {
		parts = append(parts, fmt.Sprintf("moves %s to %s", move.Nodes, move.To))
	}
	if len(upgrade.Addons) > 0 {
		parts = append(parts, "moves "+strings.Join(upgrade.Addons, ", "))
	}
	if upgrade.Stage != "" {
		parts = append(parts, "at the stage "+upgrade.Stage)
	}
	if len(upgrade.IgnoredFindings) > 0 {
		parts = append(parts, "ignores "+strings.Join(upgrade.IgnoredFindings, ", "))
	}
	return strings.Join(parts, "; ")
}

// addonVersion also says what the catalog offers.
func addonVersion(addon api.AddonStatus) string {
	if addon.FailedVersion != "" {
		return addon.Version + " (" + addon.FailedVersion + " failed)"
	}
	switch addon.Available {
	case "":
		return addon.Version
	case addon.Version:
		return addon.Version + " (new settings available)"
	default:
		return addon.Version + " (" + addon.Available + " available)"
	}
}
