package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/layout"
	"github.com/slipway-eks/slipway/internal/spec"
	"github.com/slipway-eks/slipway/starter"
)

func newListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the clusters", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions}
	cmd.Long = `List the clusters. It needs no worker, and may lag a moment behind "slipway status".`
	output := addOutput(cmd, formatText)
	phase := addChoice(cmd, "phase", "", "", "only clusters in this `PHASE`, such as Ready or Degraded", spec.Texts(api.PhaseProvisioning,
		api.PhaseImporting, api.PhaseReady, api.PhaseUpdating, api.PhaseUpgrading, api.PhaseDegraded, api.PhaseDeleting, api.PhaseSleeping, api.PhaseWaking)...)
	mode := addChoice(cmd, "mode", "", "", "only clusters of this mode", spec.Texts(api.ModeManaged, api.ModeImported)...)
	region := cmd.Flags().String("region", "", "only clusters in this `REGION`")
	version := cmd.Flags().String("version", "", "only clusters at this Kubernetes `VERSION`")
	paused := cmd.Flags().Bool("paused", false, "only clusters that are paused")
	selecting := cmd.Flags().StringP("selector", "l", "", "only clusters whose labels match this `SELECTOR`, as kubectl writes it, such as env=prod,team!=data")
	showLabels := cmd.Flags().Bool("show-labels", false, "add a column of labels")
	cmd.RunE = func(*cobra.Command, []string) error {
		selector, err := labels.Parse(*selecting)
		if err != nil {
			return usagef("--selector: %v", err)
		}
		filter := starter.Filter{Phase: api.Phase(phase.value), Mode: api.Mode(mode.value), Region: *region, Version: api.Version(*version), Paused: *paused}
		return withClient(cmd.Context(), func(client *starter.Client) error {
			clusters, err := client.Listings(cmd.Context(), filter)
			if err != nil {
				return err
			}
			clusters = slices.DeleteFunc(clusters, func(c api.Listing) bool { return !selector.Matches(labels.Set(c.Labels)) })
			if len(clusters) == 0 {
				notef(cmd, "No clusters found.")
				return output.print(orEmpty(clusters), "")
			}
			rows := [][]string{{"NAME", "MODE", "PHASE", "REGION", "VERSION", "LABELS"}}
			for _, c := range clusters {
				rows = append(rows, []string{c.Name, string(c.Mode), phaseText(c.Phase, c.Paused), c.Region, string(c.Version), labels.Set(c.Labels).String()})
			}
			for i, row := range rows {
				if !*showLabels {
					rows[i] = row[:len(row)-1]
				}
			}
			return output.print(clusters, layout.Table(rows))
		})
	}
	return cmd
}

func newStatusCommand() *cobra.Command {
	cmd := clusterCommand("status NAME", "Show a cluster's phase, conditions, addons, controllers, unfinished steps and warnings")
	output := addOutput(cmd, formatText)
	cmd.RunE = onCluster(func(ctx context.Context, client *starter.Client, name string) error {
		status, err := client.Status(ctx, name)
		if err != nil {
			return err
		}
		return output.print(status, statusText(status))
	})
	return cmd
}

func phaseText(phase api.Phase, paused bool) string {
	if paused {
		return string(phase) + " (paused)"
	}
	return string(phase)
}

func statusText(status api.Status) string {
	generation := strconv.FormatInt(status.Generation, 10)
	if status.ObservedGeneration > 0 && status.ObservedGeneration != status.Generation {
		generation += fmt.Sprintf(" (the last to be Ready was %d)", status.ObservedGeneration)
	}
	facts := [][]string{
		{"Name:", status.Name}, {"Phase:", phaseText(status.Phase, status.Paused)}, {"Mode:", string(status.Mode)}, {"Generation:", generation},
		{"Version:", string(status.Version)}, {"Region:", status.Region}, {"Account:", status.AccountID}, {"ID:", status.ID},
	}
	for _, fact := range [][]string{{"Labels:", labels.Set(status.Labels).String()}, {"Sleeps at:", timeText(status.SleepsAt)}, {"Wakes at:", timeText(status.WakesAt)}, {"AWS events:", string(status.DriftEvents)}} {
		if fact[1] != "" {
			facts = append(facts, fact)
		}
	}
	if status.Support != nil {
		facts = append(facts, []string{"Support:", status.Support.String()})
	}
	if status.AvailableRevision > 0 {
		facts = append(facts, []string{"Revision:", fmt.Sprintf("%d (%d is available: `slipway upgrade %s --addons` moves to it)", status.Revision, status.AvailableRevision, status.Name)})
	}
	if status.Upgrade != nil {
		facts = append(facts, []string{"Upgrade:", upgradeLine(*status.Upgrade)})
	}
	if status.Connection != nil {
		facts = append(facts, []string{"Endpoint:", status.Connection.Endpoint})
	}
	sections := []string{layout.Table(facts)}
	add := func(rows [][]string) {
		if len(rows) > 1 {
			sections = append(sections, layout.Table(rows))
		}
	}
	conditions := [][]string{{"CONDITION", "STATUS", "REASON", "MESSAGE"}}
	for _, c := range status.Conditions {
		conditions = append(conditions, []string{string(c.Type), string(c.Status), c.Reason, c.Message})
	}
	add(conditions)
	add(addonRows(status.Addons))
	images := [][]string{{"NODES", "IMAGE", "AGE"}}
	for _, image := range status.NodeImages {
		images = append(images, []string{string(image.Nodes), image.Release, fmt.Sprintf("%dd", time.Since(image.Date)/(24*time.Hour))})
	}
	add(images)
	add(controllerRows(status.Controllers))
	identities := [][]string{{"IDENTITY", "ROLE"}}
	for _, identity := range status.Identities {
		identities = append(identities, []string{identity.Namespace + "/" + identity.ServiceAccount, identity.RoleARN})
	}
	add(identities)
	steps := [][]string{{"STEP", "STATE", "MESSAGE"}}
	for _, step := range status.Steps {
		if step.State != api.StepDone {
			steps = append(steps, []string{step.Name, string(step.State), step.Message})
		}
	}
	add(steps)
	warnings := [][]string{{"WARNING"}}
	for _, warning := range status.Warnings {
		warnings = append(warnings, []string{warning})
	}
	add(warnings)
	return strings.Join(sections, "\n")
}

// controllerRows gives the workload controllers one row while they all say the same.
func controllerRows(controllers []api.ControllerStatus) [][]string {
	rows, workloads := [][]string{{"CONTROLLER", "STATE", "REASON"}}, [][]string{}
	for _, c := range controllers {
		row := []string{string(c.Name), "off", c.Reason}
		if c.Running {
			row[1] = "running"
		}
		if slices.Contains(api.WorkloadControllers(), c.Name) {
			workloads = append(workloads, row)
		} else {
			rows = append(rows, row)
		}
	}
	if len(workloads) > 1 && !slices.ContainsFunc(workloads, func(row []string) bool { return !slices.Equal(row[1:], workloads[0][1:]) }) {
		workloads = [][]string{{string(api.ControllersWorkloads), workloads[0][1], workloads[0][2]}}
	}
	return append(rows, workloads...)
}

func addonRows(addons []api.AddonStatus) [][]string {
	rows := [][]string{{"ADDON", "STATE", "VERSION", "MESSAGE"}}
	for _, addon := range addons {
		rows = append(rows, []string{addon.Name, string(addon.State), addonVersion(addon), addon.Message})
	}
	return rows
}

func newGetCommand() *cobra.Command {
	cmd := clusterCommand("get NAME", "Print a cluster's stored spec, which applies with no change")
	output := addOutput(cmd, formatYAML)
	cmd.RunE = onCluster(func(ctx context.Context, client *starter.Client, name string) error {
		stored, err := client.Spec(ctx, name)
		if err != nil {
			return err
		}
		return output.printSpec(stored)
	})
	return cmd
}

func (p printer) printSpec(value api.Spec) error {
	if p.wantsJSON() {
		return writeJSON(p.cmd.OutOrStdout(), value)
	}
	// YAML escapes control characters. Stripping anything more would change the spec.
	text, err := spec.Marshal(value)
	if err != nil {
		return err
	}
	return write(p.cmd.OutOrStdout(), string(text))
}

func newEventsCommand() *cobra.Command {
	cmd := clusterCommand("events NAME", "Show what lately happened to a cluster")
	cmd.Long = "Show a cluster's latest events, oldest first, with the object that drifted and who changed it."
	output := addOutput(cmd, formatText)
	cmd.RunE = onCluster(func(ctx context.Context, client *starter.Client, name string) error {
		events, err := client.Events(ctx, name)
		if err != nil {
			return err
		}
		rows := [][]string{{"TIME", "REASON", "OBJECT", "BY", "MESSAGE"}}
		for _, event := range events {
			rows = append(rows, []string{timeText(event.Time), event.Reason, event.Object, event.By, event.Message})
		}
		return output.print(orEmpty(events), layout.Table(rows))
	})
	return cmd
}
