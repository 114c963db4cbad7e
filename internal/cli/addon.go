package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/layout"
	"github.com/slipway-eks/slipway/starter"
)

func newAddonCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "addon",
		Short: "Work with a cluster's addons",
		Long: `Work with a cluster's addons. Installing, configuring and deleting one change the stored spec: copy the change into any
file that you apply, or its next plan will undo it.`,
	}
	cmd.AddCommand(newAddonListCommand(), newAddonShowCommand(), newAddonInstallCommand(), newAddonConfigureCommand(), newAddonDeleteCommand())
	return cmd
}

// addonCommand is a command whose two arguments are the names of a cluster and of an addon.
func addonCommand(verb, short string) *cobra.Command {
	return &cobra.Command{
		Use: verb + " CLUSTER ADDON", Short: short, ValidArgsFunction: completeAddon,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 || args[0] == "" || args[1] == "" {
				return fmt.Errorf("%s takes the name of a cluster, and then of an addon", cmd.CommandPath())
			}
			return nil
		},
	}
}

func completeAddon(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) != 1 {
		return completeCluster(cmd, args, prefix)
	}
	return complete(cmd, prefix, func(ctx context.Context, client *starter.Client, offer func(name, description string)) error {
		addons, err := client.Addons(ctx, args[0])
		for _, addon := range addons {
			offer(addon.Name, addon.Description)
		}
		return err
	})
}

func newAddonListCommand() *cobra.Command {
	cmd := clusterCommand("list CLUSTER", "List a cluster's addons, and the rest of the catalog")
	output := addOutput(cmd, formatText)
	cmd.RunE = onCluster(func(ctx context.Context, client *starter.Client, name string) error {
		addons, err := client.Addons(ctx, name)
		if err != nil {
			return err
		}
		rows := [][]string{{"NAME", "DESCRIPTION", "STATE", "VERSION"}}
		for _, addon := range addons {
			rows = append(rows, []string{addon.Name, addon.Description, string(addon.State), addonVersion(addon)})
		}
		return output.print(orEmpty(addons), layout.Table(rows))
	})
	return cmd
}

func newAddonShowCommand() *cobra.Command {
	cmd := addonCommand("show", "Show an addon's state and configuration, and whether that is locked")
	output := addOutput(cmd, formatText)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return withClient(cmd.Context(), func(client *starter.Client) error {
			addon, err := client.Addon(cmd.Context(), args[0], args[1])
			if err != nil {
				return err
			}
			text, err := addonText(addon)
			if err != nil {
				return err
			}
			return output.print(addon, text)
		})
	}
	return cmd
}

func addonText(addon api.AddonDetail) (string, error) {
	var facts [][]string
	add := func(label, value string) {
		if value != "" {
			facts = append(facts, []string{label + ":", value})
		}
	}
	add("Name", addon.Name)
	add("Description", addon.Description)
	add("State", string(addon.State))
	add("Message", addon.Message)
	add("Version", addonVersion(addon.AddonStatus))
	add("Chart", addon.Chart.Name)
	add("Repository", addon.Chart.Repository)
	add("Namespace", addon.Namespace)
	add("Depends on", strings.Join(addon.DependsOn, ", "))
	for _, source := range addon.ValuesFrom {
		add("Values from", source.Secret+":"+source.Key)
	}
	if expose := addon.Expose; expose != nil {
		add("Exposed", fmt.Sprintf("%s (%s) to %s", expose.Host, expose.Visibility, net.JoinHostPort(expose.Service, strconv.Itoa(int(expose.Port)))))
		add("Certificate", expose.CertificateARN)
	}
	for _, manifest := range addon.Manifests {
		var object metav1.PartialObjectMetadata
		_ = json.Unmarshal(manifest, &object) // Only its kind and name are shown, and the spec has checked those.
		add("Manifest", object.Kind+" "+object.Name)
	}
	values, err := yaml.JSONToYAML(addon.Values)
	if err != nil {
		return "", fmt.Errorf("reading the configuration of %s: %w", addon.Name, err)
	}
	fields := string(values)
	if fields == "{}\n" || fields == "null\n" {
		fields = ""
	}
	title := "Configuration:"
	switch {
	case addon.Locked:
		title += " locked (read-only)"
	case fields == "":
		title += " no values are set"
	}
	return layout.Table(facts) + "\n" + title + "\n" + layout.Indent(fields, 2), nil
}
