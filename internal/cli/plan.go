package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/layout"
	"github.com/slipway-eks/slipway/starter"
)

// plansAtOnce keeps a file of many clusters from flooding the worker, and AWS, with reads.
const plansAtOnce = 8

// errChangesFound is no failure: it carries the exit code of plan --exit-code.
var errChangesFound = errors.New("the plan has changes")

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan -f FILE",
		Short: "Show what applying a spec would change, and change nothing",
		Long: `Show what applying the files would change, and change nothing.
A plan names the principal and account that the worker acts as, then its findings (ok, warning or blocker), then each
change: + create, ~ update, ± replace, - delete, > take over. A Helm release's objects are listed below it, and checked by a dry run
in the cluster. An upgrade's stages come last. A blocker makes it exit with 1.
A folder's plan also names the clusters that have no file.`,
		Example: "  slipway plan -f prod.yaml --diff\n  slipway plan -f prod.yaml --exit-code -o json\n  slipway plan -f clusters --local --out plan.json -o markdown",
	}
	input, local := addApplyInput(cmd), addLocalPlanner(cmd)
	output := printer{cmd, addChoice(cmd, "output", "o", formatText, "the format of the result", formatText, formatJSON, formatMarkdown)}
	out := cmd.Flags().String("out", "", "save the plan in `FILE`, for \"slipway apply --plan\"")
	exitCode := cmd.Flags().Bool("exit-code", false, "exit with 3 if there are changes")
	cmd.RunE = func(*cobra.Command, []string) error {
		if err := discardSavedPlan(*out); err != nil {
			return err
		}
		requests, err := input.requests()
		if err != nil {
			return err
		}
		ctx := cmd.Context()
		return local.with(ctx, requests, func(client *starter.Client, makePlan planner) error {
			report := planReport{proposals: propose(ctx, makePlan, requests)}
			if input.files.hasFolder {
				if report.fileless, err = withoutFile(ctx, client, requests); err != nil {
					return err
				}
			}
			changes, err := report.print(output)
			if err == nil && *out != "" {
				err = savePlans(*out, report.proposals)
			}
			if err == nil && changes && *exitCode {
				return errChangesFound
			}
			return err
		})
	}
	return cmd
}

// proposal is a request with its plan, or with the reason why it goes no further.
type proposal struct {
	request api.ApplyRequest
	plan    api.Plan
	err     error
}

// planner is a worker's, or the local one.
type planner func(context.Context, api.ApplyRequest) (api.Plan, error)

func propose(ctx context.Context, makePlan planner, requests []api.ApplyRequest) []proposal {
	proposals := make([]proposal, len(requests))
	var planning errgroup.Group
	planning.SetLimit(plansAtOnce)
	for i, request := range requests {
		planning.Go(func() error {
			plan, err := makePlan(ctx, request)
			proposals[i] = proposal{request, plan, err}
			return nil
		})
	}
	// Each failure is in its proposal.
	_ = planning.Wait()
	return proposals
}

// printPlans prints the plans as a command's result. It fails if one of them is blocked.
func printPlans(ctx context.Context, client *starter.Client, output printer, requests []api.ApplyRequest) error {
	_, err := planReport{proposals: propose(ctx, client.Plan, requests)}.print(output)
	return err
}

// planReport is the plans of one command.
type planReport struct {
	proposals []proposal
	// fileless are the clusters that a folder does not describe.
	fileless []string
}

func withoutFile(ctx context.Context, client *starter.Client, requests []api.ApplyRequest) (names []string, err error) {
	clusters, err := client.List(ctx, starter.Filter{})
	for _, cluster := range clusters {
		if !slices.ContainsFunc(requests, func(request api.ApplyRequest) bool { return request.Spec.Name == cluster.Name }) {
			names = append(names, cluster.Name)
		}
	}
	return names, err
}

func (r planReport) filelessText() string {
	return "These clusters have no file here, and stay as they are: " + strings.Join(r.fileless, ", ") + ".\n"
}

// print fails if a plan is blocked, or could not be made.
func (r planReport) print(output printer) (changes bool, err error) {
	var failures clusterErrors
	separator, markdown := "", output.format.value == formatMarkdown
	for _, p := range r.proposals {
		if p.err == nil {
			changes = changes || p.plan.Writes()
			if p.plan.Changes, p.plan.Findings = orEmpty(p.plan.Changes), orEmpty(p.plan.Findings); !markdown {
				p.err = output.print(p.plan, separator+p.text())
			}
			p.err, separator = cmp.Or(p.err, blocked(p.plan)), "\n"
		}
		failures.add(p.request.Spec.Name, len(r.proposals), p.err)
	}
	switch {
	case markdown:
		err = output.print(nil, r.markdown())
	case len(r.fileless) > 0 && output.wantsJSON():
		notef(output.cmd, "%s", strings.TrimSpace(r.filelessText()))
	case len(r.fileless) > 0:
		err = output.print(nil, separator+r.filelessText())
	}
	return changes, cmp.Or(failures.orNil(), err)
}

// text leaves out who has planned for AWS alone, which need not be the worker.
func (p proposal) text() string {
	if p.request.AWSOnly {
		p.plan.Principal = ""
	}
	return planText(p.plan)
}

// blocked gives the findings that stop an apply as an error.
func blocked(plan api.Plan) error {
	if !plan.Blocked() {
		return nil
	}
	var reasons []string
	var wayOut string
	for _, finding := range plan.Findings {
		if finding.Level == api.FindingBlocker {
			reasons = append(reasons, findingName(finding)+": "+finding.Message)
			if finding.ID != "" {
				wayOut = "\nTo go on in spite of a finding, add --ignore-finding with its id, such as " + finding.ID
			}
		}
	}
	return api.Errorf(api.Refused, "the plan is blocked, and nothing was changed\n%s%s", strings.Join(reasons, "\n"), wayOut)
}

func findingName(finding api.Finding) string {
	if finding.ID == "" {
		return finding.Check
	}
	return finding.Check + " [" + finding.ID + "]"
}

func planText(plan api.Plan) string {
	var text strings.Builder
	if plan.Generation > 0 {
		fmt.Fprintf(&text, "Plan for %s, at generation %d\n", plan.Name, plan.Generation)
	} else {
		fmt.Fprintf(&text, "Plan for %s, which is new to Slipway\n", plan.Name)
	}
	text.WriteString(findingsText(plan.Principal, plan.AccountID, plan.Findings))
	if !plan.Writes() && !plan.Blocked() {
		return text.String() + "\nNo changes.\n"
	}
	return text.String() + changesText(plan) + nodesText("drains and replaces the nodes of", plan.ReplacesNodes) +
		nodesText("evicts pods from", plan.EvictsPods) + stagesText(plan.Stages)
}

func nodesText(effect string, titles []string) string {
	if len(titles) == 0 {
		return ""
	}
	return "This " + effect + ": " + strings.Join(titles, ", ") + ".\n"
}

func findingsText(principal, account string, findings []api.Finding) string {
	var text strings.Builder
	if principal != "" {
		fmt.Fprintf(&text, "The worker acts as %s, in the account %s.\n", principal, account)
	}
	if len(findings) > 0 {
		text.WriteString("\n")
	}
	for _, finding := range findings {
		first, rest, _ := strings.Cut(finding.Message, "\n")
		fmt.Fprintf(&text, "  %-7s  %s: %s\n%s", strings.ToLower(string(finding.Level)), layout.OneLine(findingName(finding)), first, layout.Indent(rest, 11))
	}
	return text.String()
}

func changesText(plan api.Plan) string {
	if len(plan.Changes) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("\n")
	counts := map[api.ChangeAction]int{}
	for _, change := range plan.Changes {
		counts[change.Action]++
		if lines := changeText(change) + layout.Indent(change.Diff, 6); change.Release != "" {
			text.WriteString(layout.Indent(lines, 4))
		} else {
			text.WriteString(lines)
		}
	}
	text.WriteString(resourcesText("Used, but not owned", plan.Used) + resourcesText("Kept", plan.Kept) + "\n")
	if taken := counts[api.ChangeTakeOver]; taken > 0 {
		fmt.Fprintf(&text, "%d to take over, ", taken)
	}
	fmt.Fprintf(&text, "%d to create, %d to update, %d to replace, %d to delete.\n",
		counts[api.ChangeCreate], counts[api.ChangeUpdate], counts[api.ChangeReplace], counts[api.ChangeDelete])
	return text.String()
}

func resourcesText(heading string, resources []api.Resource) (text string) {
	if len(resources) > 0 {
		text = "\n" + heading + ":\n"
	}
	for _, resource := range resources {
		text += "    " + layout.OneLine(strings.TrimSuffix(resource.Kind+" "+resource.ID+": "+resource.Reason, ": ")) + "\n"
	}
	return text
}

func changeText(change api.Change) string {
	signs := map[api.ChangeAction]string{api.ChangeCreate: "+", api.ChangeUpdate: "~", api.ChangeReplace: "±", api.ChangeDelete: "-", api.ChangeTakeOver: ">"}
	line := "  " + cmp.Or(signs[change.Action], string(change.Action)) + " " + changeSubject(change)
	switch detail := strings.TrimRight(change.Detail, "\n"); {
	case detail == "", change.Diff != "":
		return line + "\n"
	case strings.Contains(detail, "\n"):
		return line + "\n" + layout.Indent(detail, 6)
	default:
		return line + ": " + detail + "\n"
	}
}

func changeSubject(change api.Change) string { return layout.OneLine(change.Kind + " " + change.Name) }

// losses names what a plan deletes or replaces, but for the objects of releases, which need no flag.
func losses(plan api.Plan) string {
	var subjects []string
	for _, change := range plan.Changes {
		if change.Release == "" && (change.Action == api.ChangeDelete || change.Action == api.ChangeReplace) {
			subjects = append(subjects, changeSubject(change))
		}
	}
	return cmp.Or(strings.Join(subjects, ", "), "a part of the cluster")
}
