package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/addon"
	"github.com/slipway-eks/slipway/internal/helm"
	"github.com/slipway-eks/slipway/internal/spec"
	"github.com/slipway-eks/slipway/starter"
)

func newAddonInstallCommand() *cobra.Command {
	cmd := addonCommand("install", "Install an addon from the catalog, any chart or plain manifests, and wait until it is Ready")
	cmd.Long = cmd.Short + ".\nIt asks only with --allow-delete."
	cmd.Example = "  slipway addon install prod cert-manager\n" +
		"  slipway addon install prod podinfo --repo oci://ghcr.io/stefanprodan/charts --chart podinfo --set replicaCount=2"
	flags, change := addAddonFlags(cmd), addAddonChange(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		request, err := flags.read(args[1])
		if err != nil {
			return err
		}
		return change.set(args[0], request, (*starter.Client).InstallAddon)
	}
	return cmd
}

func newAddonConfigureCommand() *cobra.Command {
	cmd := addonCommand("configure", "Change an addon's values or version, and wait until it is Ready")
	cmd.Long = cmd.Short + `.
Values are merged into the stored ones: null removes a stored key, and a list is replaced whole, even by "--set list[1]=x".
To drop one of the chart's own defaults, give the null to "addon install".
Any other flag replaces its stored setting. It asks only with --allow-delete.`
	cmd.Example = "  slipway addon configure prod podinfo --set replicaCount=3,ui.color=null"
	flags, change := addAddonFlags(cmd), addAddonChange(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		request, err := flags.read(args[1])
		if err != nil {
			return err
		}
		if reflect.DeepEqual(request, api.AddonRequest{Addon: api.Addon{Name: request.Name}}) {
			return usagef("say what to change, with a flag such as --set, --values or --version")
		}
		return change.set(args[0], request, (*starter.Client).ConfigureAddon)
	}
	return cmd
}

func newAddonDeleteCommand() *cobra.Command {
	cmd := addonCommand("delete", "Uninstall an addon, and keep its CRDs and volumes")
	cmd.Long = cmd.Short + ".\nIt asks first. A locked addon, or one that another addon in the spec depends on, is refused with no question."
	change := addAddonChange(cmd)
	purge := cmd.Flags().Bool("purge", false, "also delete the addon's CRDs, with all their objects, and its volumes")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return withClient(cmd.Context(), func(client *starter.Client) error {
			return change.delete(cmd.Context(), client, args[0], api.DeleteAddonRequest{Name: args[1], Purge: *purge})
		})
	}
	return cmd
}

// addonFlags are the flags that install and configure share.
type addonFlags struct {
	cmd                                *cobra.Command
	request                            api.AddonRequest
	set, files, fromSecrets, manifests []string
}

func addAddonFlags(cmd *cobra.Command) *addonFlags {
	f := &addonFlags{cmd: cmd}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.set, "set", nil, "chart values as `KEY=VALUE`, with Helm's syntax and types; wins over files; may be repeated")
	flags.StringArrayVarP(&f.files, "values", "f", nil, "a YAML or JSON `FILE` of chart values, read as a spec is, or - for standard input; may be repeated, and later files win")
	flags.StringArrayVar(&f.fromSecrets, "values-from", nil, "a Secret in the cluster that holds values, as `NAMESPACE/NAME[:KEY]`; use it for anything secret; may be repeated")
	flags.StringArrayVar(&f.manifests, "manifests", nil, "a YAML or JSON `FILE` of plain objects, in place of a chart, or - for standard input; may be repeated")
	flags.StringVar(&f.request.Chart.Version, "version", "", "the chart's exact `VERSION`")
	flags.StringVar(&f.request.Chart.Repository, "repo", "", "the https://, http:// or oci:// `URL` of a chart's repository, in place of a catalog entry")
	flags.StringVar(&f.request.Chart.Name, "chart", "", "the chart's `NAME` in that repository")
	flags.StringVar(&f.request.Namespace, "namespace", "", "the `NAMESPACE` of the release")
	flags.StringSliceVar(&f.request.DependsOn, "depends-on", nil, "an `ADDON` that must be Ready first; may be repeated, or \"\" to drop the catalog's too")
	flags.BoolVar(&f.request.Adopt, "adopt", false, "take over objects and a release that exist and are not Slipway's")
	flags.BoolVar(&f.request.AllowDelete, "allow-delete", false, "permit a change of namespace or chart, which replaces the addon")
	return f
}

// read builds the request, and checks it as the worker will.
func (f *addonFlags) read(name string) (request api.AddonRequest, err error) {
	request = f.request
	request.Name = name
	for _, source := range f.fromSecrets {
		secret, key, _ := strings.Cut(source, ":")
		request.ValuesFrom = append(request.ValuesFrom, api.ValuesSource{Secret: secret, Key: key})
	}
	if request.Values, err = f.values(); err != nil {
		return request, err
	}
	for _, path := range f.manifests {
		data, err := readFile(f.cmd, path)
		if err != nil {
			return request, err
		}
		objects, err := spec.ParseManifests(fileLabel(path), data)
		if err != nil {
			return request, err
		}
		request.Manifests = append(request.Manifests, objects...)
	}
	if warning := addon.SecretWarning(request.Addon); warning != "" {
		notef(f.cmd, "Warning: %s: %s", name, warning)
	}
	encoded, err := json.Marshal(request)
	if err != nil {
		return request, fmt.Errorf("encoding the request: %w", err)
	}
	_, err = spec.DecodeAddon(encoded)
	if invalid, ok := errors.AsType[*api.Error](err); ok {
		err = flagNames{
			"name": "ADDON", "chart.version": "--version", "chart.repository": "--repo", "chart.name": "--chart",
			"namespace": "--namespace", "dependsOn": "--depends-on", "valuesFrom": "--values-from",
		}.invalid(invalid.Problems)
	}
	return request, err
}

func (f *addonFlags) values() (json.RawMessage, error) {
	if len(f.files)+len(f.set) == 0 {
		return nil, nil
	}
	var layers []json.RawMessage
	for _, path := range f.files {
		data, err := readFile(f.cmd, path)
		if err != nil {
			return nil, err
		}
		layer, err := spec.ParseValues(fileLabel(path), data)
		if err != nil {
			return nil, err
		}
		layers = append(layers, layer)
	}
	values, err := helm.ValuesFromFlags(layers, f.set)
	if err != nil {
		return nil, usageError{err}
	}
	return values, nil
}

// addonChange sends a request about one addon, and waits for the work.
type addonChange struct {
	cmd     *cobra.Command
	confirm *confirmation
	output  printer
	reason  reasonFlag
	noWait  bool
}

func addAddonChange(cmd *cobra.Command) *addonChange {
	c := &addonChange{cmd: cmd, confirm: addConfirmation(cmd), output: addOutput(cmd, formatText), reason: addReason(cmd)}
	cmd.Flags().BoolVar(&c.noWait, "no-wait", false, "return once the request is accepted")
	return c
}

type addonSetter func(*starter.Client, context.Context, string, api.AddonRequest) (api.Accepted, error)

// set asks only if the request may delete something.
func (c *addonChange) set(cluster string, request api.AddonRequest, send addonSetter) (err error) {
	if request.Attribution, err = c.reason.attribution(); err != nil {
		return err
	}
	ctx := c.cmd.Context()
	return withClient(ctx, func(client *starter.Client) error {
		before, err := statusBefore(ctx, client, cluster)
		if err != nil {
			return err
		}
		if request.AllowDelete && !c.confirm.yes && slices.ContainsFunc(before.Addons, func(addon api.AddonStatus) bool { return addon.Name == request.Name }) {
			if err := c.confirmReplacing(ctx, client, cluster, request.Name); err != nil {
				return err
			}
		}
		accepted, err := send(client, ctx, cluster, request)
		return c.finish(ctx, client, before, accepted, err, addonGoal{request.Name, api.AddonReady, fmt.Sprintf("%s is Ready on %s", request.Name, cluster)})
	})
}

func (c *addonChange) confirmReplacing(ctx context.Context, client *starter.Client, cluster, name string) error {
	// The worker refuses any change to a locked addon.
	if addon, err := client.Addon(ctx, cluster, name); err != nil || addon.Locked {
		return err
	}
	return c.confirm.ask(fmt.Sprintf("If its namespace or chart changes, %s is deleted from %s and installed anew.\nGo ahead? [y/N]", name, cluster), "y", "yes")
}

func (c *addonChange) delete(ctx context.Context, client *starter.Client, cluster string, request api.DeleteAddonRequest) (err error) {
	if request.Attribution, err = c.reason.attribution(); err != nil {
		return err
	}
	before, err := statusBefore(ctx, client, cluster)
	if err != nil {
		return err
	}
	if !c.confirm.yes {
		// What is decided here holds only while the spec stays as it is.
		request.ExpectedGeneration = &before.Generation
		if err := c.confirmDeleting(ctx, client, cluster, request); err != nil {
			return err
		}
	}
	accepted, err := client.DeleteAddon(ctx, cluster, request)
	return c.finish(ctx, client, before, accepted, err, addonGoal{request.Name, api.AddonNotInstalled, fmt.Sprintf("%s is deleted from %s", request.Name, cluster)})
}

// confirmDeleting does not ask about a request that can delete nothing: the worker then gives its own reason.
func (c *addonChange) confirmDeleting(ctx context.Context, client *starter.Client, cluster string, request api.DeleteAddonRequest) error {
	addon, err := client.Addon(ctx, cluster, request.Name)
	if err != nil || addon.Locked || addon.State == api.AddonNotInstalled && !request.Purge {
		return err
	}
	if needed, err := hasDependant(ctx, client, cluster, request.Name); err != nil || needed {
		return err
	}
	cost := "Its CRDs and volumes are kept."
	if request.Purge {
		cost = "Its CRDs, all their objects and its volumes go too, which cannot be undone."
	}
	return c.confirm.ask(fmt.Sprintf("This deletes %s from %s. %s\nGo ahead? [y/N]", request.Name, cluster, cost), "y", "yes")
}

// hasDependant looks only at the addons in the spec, since one that is on its way out holds nothing back.
func hasDependant(ctx context.Context, client *starter.Client, cluster, name string) (bool, error) {
	stored, err := client.Spec(ctx, cluster)
	if err != nil {
		return false, err
	}
	for _, listed := range stored.Addons {
		if disabled(listed) || listed.Name == name {
			continue
		}
		other, err := client.Addon(ctx, cluster, listed.Name)
		if err != nil {
			return false, err
		}
		if slices.Contains(other.DependsOn, name) {
			return true, nil
		}
	}
	return false, nil
}

func disabled(addon api.Addon) bool { return addon.Enabled != nil && !*addon.Enabled }

// addonGoal is what a request is for, and how to say that it is done.
type addonGoal struct {
	name    string
	state   api.AddonState
	outcome string
}

// metDespite reports whether a pass failed only on other addons.
func (g addonGoal) metDespite(status api.Status) bool {
	state, othersFailed := api.AddonNotInstalled, false
	for _, addon := range status.Addons {
		if addon.Name == g.name {
			state = addon.State
		} else if addon.State == api.AddonFailed {
			othersFailed = true
		}
	}
	// A pass that failed before the addons has left their states as they were.
	ran := slices.ContainsFunc(status.Steps, func(step api.Step) bool {
		return strings.HasPrefix(step.Name, g.name+": ") && step.State == api.StepDone
	})
	return status.Phase == api.PhaseDegraded && othersFailed && ran && state == g.state
}

// finish takes the answer to a request, waits for the work and prints the outcome.
func (c *addonChange) finish(ctx context.Context, client *starter.Client, before api.Status, accepted api.Accepted, err error, goal addonGoal) error {
	switch {
	case errors.Is(err, context.Canceled):
		return fmt.Errorf(`stopped waiting, but the cluster may still take the request; "slipway status %s" shows whether it has`, before.Name)
	case err != nil:
		return err
	case accepted.Changed && before.Phase == api.PhaseSleeping:
		notef(c.cmd, "%s wakes first, and stays awake until its next sleep.", before.Name)
	}
	if c.noWait {
		return c.output.print(accepted, acceptedLine(accepted))
	}
	status, err := follow(ctx, follower{client, newProgress(c.cmd.ErrOrStderr()), accepted.Name, before}, acceptedUpdate{client, accepted})
	if err != nil && !goal.metDespite(status) {
		return err
	}
	if err != nil {
		notef(c.cmd, "Warning: the cluster is Degraded by another addon: %v", err)
	}
	return c.output.print(status, fmt.Sprintf("%s (generation %d)\n", goal.outcome, status.Generation))
}
