package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/spf13/cobra"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/starter"
)

const recoverUsage = "take over a cluster that Slipway managed before its workflow was lost"

// applyInput is the files and flags that plan and apply share.
type applyInput struct {
	cmd      *cobra.Command
	files    *specFiles
	options  api.ApplyRequest
	expected int64
}

func addApplyInput(cmd *cobra.Command) *applyInput {
	input := &applyInput{cmd: cmd, files: addSpecFiles(cmd)}
	flags := cmd.Flags()
	flags.BoolVar(&input.options.AllowDelete, "allow-delete", false, "permit a change that deletes or replaces something")
	flags.BoolVar(&input.options.Adopt, "adopt", false, "let addons take over objects and releases that exist and are not Slipway's")
	flags.BoolVar(&input.options.Purge, "purge", false, "also delete the CRDs and volumes of the addons that this spec deletes")
	flags.BoolVar(&input.options.Recover, "recover", false, recoverUsage)
	flags.BoolVar(&input.options.TakeOver, "take-over", false, "make an EKS cluster that runs a managed one, replacing and deleting nothing")
	flags.BoolVar(&input.options.UpgradeAddons, "upgrade-addons", false, "move addons to the worker's catalog, as a higher version also does, and the cluster to the worker's revision, for good")
	flags.BoolVar(&input.options.Diff, "diff", false, "show the old and new values of the fields that change in Kubernetes objects, with secrets hidden")
	addIgnoreFindings(cmd, &input.options.IgnoreFindings)
	flags.Int64Var(&input.expected, "expected-generation", 0, "refuse unless the cluster is at generation `N`; 0 means that it must not exist")
	return input
}

func (a *applyInput) requests() ([]api.ApplyRequest, error) {
	specs, _, err := a.files.read()
	if err != nil {
		return nil, err
	}
	request := a.options
	switch {
	case a.expected < 0:
		return nil, usagef("--expected-generation must not be negative")
	case a.expected > 0 && len(specs) > 1:
		return nil, usagef("--expected-generation is about one cluster, and the files describe %d", len(specs))
	case a.cmd.Flags().Changed("expected-generation"):
		request.ExpectedGeneration = &a.expected
	}
	var requests []api.ApplyRequest
	for _, request.Spec = range specs {
		requests = append(requests, request)
	}
	return requests, nil
}

func newApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Create or change clusters, and wait until they are Ready",
		Long: `Show the plan for the clusters that the files describe, ask, apply it, and wait until they are Ready.
Ctrl-C stops the waiting, not the work. Applying the same spec again is safe.

Every file is checked before anything starts, and one question covers all the clusters. They are then applied at the
same time, and one's refusal or failure does not stop the others.`,
		Example: "  slipway apply -f prod.yaml\n  slipway apply -f - --yes --no-wait < prod.yaml\n  slipway apply --plan plan.json",
	}
	input, apply := addApplyInput(cmd), addApplier(cmd)
	saved := cmd.Flags().String("plan", "", "apply exactly the plan that \"slipway plan --out\" has saved in `FILE`, with no question")
	for _, flag := range []string{"file", "adopt", "purge", "recover", "take-over", "upgrade-addons", "diff", "ignore-finding", "expected-generation"} {
		cmd.MarkFlagsMutuallyExclusive("plan", flag)
	}
	cmd.RunE = func(*cobra.Command, []string) error {
		if cmd.Flags().Changed("plan") {
			return apply.runSaved(*saved, input.options.AllowDelete)
		}
		requests, err := input.requests()
		if err != nil {
			return err
		}
		return withClient(cmd.Context(), func(client *starter.Client) error { return apply.run(cmd.Context(), client, requests) })
	}
	return cmd
}

// applier applies specs for a command: it shows their plans, asks, starts them all, and waits for them together.
type applier struct {
	cmd     *cobra.Command
	confirm *confirmation
	output  printer
	reason  reasonFlag
	noWait  bool
}

func addApplier(cmd *cobra.Command) *applier {
	a := &applier{cmd: cmd, confirm: addConfirmation(cmd), output: addOutput(cmd, formatText), reason: addReason(cmd)}
	cmd.Flags().BoolVar(&a.noWait, "no-wait", false, "return once the spec is accepted")
	return a
}

func (a *applier) run(ctx context.Context, client *starter.Client, requests []api.ApplyRequest) error {
	return a.carryOut(ctx, client, propose(ctx, client.Plan, requests))
}

func (a *applier) carryOut(ctx context.Context, client *starter.Client, proposals []proposal) error {
	said, err := a.reason.attribution()
	if err != nil {
		return err
	}
	if err := a.review(proposals); err != nil {
		return err
	}
	display := newProgress(a.cmd.ErrOrStderr())
	display.labelled = len(proposals) > 1
	outcomes := make([]applied, len(proposals))
	var running sync.WaitGroup
	for i, p := range proposals {
		p.request.By, p.request.Reason = said.By, cmp.Or(said.Reason, p.request.Reason)
		if outcomes[i].err = p.err; p.err == nil {
			running.Go(func() { outcomes[i] = a.applyOne(ctx, client, display, p.agreed(a.confirm.yes)) })
		}
	}
	running.Wait()
	var failures clusterErrors
	for i, outcome := range outcomes {
		if outcome.err == nil {
			outcome.err = a.output.print(outcome.result, outcome.text)
		}
		failures.add(proposals[i].request.Spec.Name, len(proposals), outcome.err)
	}
	return failures.orNil()
}

// review shows the plans, sets the error of each that may not go on, and asks once about the rest.
func (a *applier) review(proposals []proposal) error {
	var needed bool
	question := "Go ahead? [y/N]"
	for i := range proposals {
		p := &proposals[i]
		if p.err == nil {
			notef(a.cmd, "%s", p.text())
			p.err = p.refusal(a.confirm.yes)
		} else if len(proposals) > 1 {
			notef(a.cmd, "%s has no plan, and is left out: %v\n", p.request.Spec.Name, p.err)
		}
		if p.err != nil {
			continue
		}
		needed = needed || p.plan.Writes() || p.plan.NeedsAllowDelete
		if p.plan.NeedsAllowDelete {
			question = fmt.Sprintf("On %s, this deletes or replaces %s.\n%s", p.plan.Name, losses(p.plan), question)
		}
	}
	if !needed || a.confirm.yes {
		return nil
	}
	return a.confirm.ask(question, "y", "yes")
}

// refusal says why a plan may not be applied. unasked is --yes, which alone permits no deletion.
func (p proposal) refusal(unasked bool) error {
	if err := blocked(p.plan); err != nil {
		return err
	}
	if unasked && p.plan.NeedsAllowDelete && !p.request.AllowDelete {
		return api.Errorf(api.Refused, "this would delete or replace %s\n"+
			`--yes alone does not permit that: run "slipway apply" with --allow-delete. Nothing was changed.`, losses(p.plan))
	}
	return nil
}

// agreed is the request for a plan that has passed review. It holds only for
// the generation that was shown, unless nobody was asked and nothing is lost.
func (p proposal) agreed(unasked bool) api.ApplyRequest {
	request := p.request
	request.AllowDelete = request.AllowDelete || p.plan.NeedsAllowDelete
	if request.UpgradeNodeImage && len(p.plan.NodeImages) > 0 {
		request.UpgradeNodeImage, request.NodeImages = false, p.plan.NodeImages // AWS may publish newer ones meanwhile.
	}
	if !unasked || p.plan.NeedsAllowDelete {
		request.ExpectedGeneration = cmp.Or(request.ExpectedGeneration, &p.plan.Generation)
	}
	return request
}

// applied is the outcome for one cluster: an error, or a result with its text.
type applied struct {
	result any
	text   string
	err    error
}

func (a *applier) applyOne(ctx context.Context, client *starter.Client, display *progress, request api.ApplyRequest) applied {
	name := request.Spec.Name
	before, err := statusBefore(ctx, client, name)
	if err != nil {
		return applied{err: err}
	}
	started, err := client.StartApply(ctx, request)
	if err != nil {
		return applied{err: err}
	}
	if !a.noWait {
		status, err := follow(ctx, follower{client, display, name, before}, started)
		return applied{status, summaryLine(status), err}
	}
	accepted, err := started.WaitAccepted(ctx)
	if errors.Is(err, context.Canceled) {
		err = stoppedWaiting(name)
	}
	return applied{accepted, acceptedLine(accepted), err}
}

func acceptedLine(accepted api.Accepted) string {
	if !accepted.Changed {
		return fmt.Sprintf("%s already has this spec, as generation %d\n", accepted.Name, accepted.Generation)
	}
	return fmt.Sprintf("%s accepted generation %d\n", accepted.Name, accepted.Generation)
}

func summaryLine(status api.Status) string {
	facts := fmt.Sprintf("generation %d", status.Generation)
	if status.Version != "" {
		facts += ", Kubernetes " + string(status.Version)
	}
	return fmt.Sprintf("%s is %s (%s)\n", status.Name, status.Phase, facts)
}
