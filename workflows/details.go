package workflows

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/layout"
	"github.com/slipway-eks/slipway/internal/lifecycle"
	"github.com/slipway-eks/slipway/internal/rollout"
)

var farewells = map[api.Phase]string{
	api.PhaseDestroyed: "was destroyed",
	api.PhaseDetached:  "was detached, and runs on without Slipway",
	api.PhaseForgotten: "was forgotten, and all that it had is still there",
}

// details is a cluster's status as the Temporal UI shows it, in Markdown. It has lists, since the UI
// draws a table with no space between the cells.
func details(status api.Status, deletion *api.DeleteResult) string {
	var page strings.Builder
	if farewell := farewells[status.Phase]; farewell != "" {
		fmt.Fprintf(&page, "**%s %s.** Slipway removed %d things, and kept %d.\n\n", markdownText(status.Name), farewell, len(deletion.Removed), len(deletion.Kept))
	}
	phase := string(status.Phase)
	if status.Paused {
		phase += " (paused)"
	}
	list(&page, "Cluster", [][]string{
		{"Phase", phase}, {"Generation", fmt.Sprintf("%d (last Ready: %d)", status.Generation, status.ObservedGeneration)},
		{"Kubernetes", string(status.Version)}, {"AWS", status.AccountID, status.Region},
	})
	if ready, _ := status.Condition(api.ConditionReady); ready.Message != "" {
		fmt.Fprintf(&page, "**%s:** %s\n\n", markdownText(ready.Reason), markdownText(ready.Message))
	}
	for _, warning := range status.Warnings {
		fmt.Fprintf(&page, "**Warning:** %s\n\n", markdownText(warning))
	}
	var addons, steps [][]string
	for _, addon := range status.Addons {
		addons = append(addons, []string{addon.Name, string(addon.State), addon.Version, addon.Message})
	}
	for _, step := range status.Steps {
		steps = append(steps, []string{step.Name, string(step.State), step.Message})
	}
	list(&page, "Addons", addons)
	list(&page, "Steps", steps)
	return page.String()
}

// rolloutDetails has its table in a block of code, which keeps the columns apart.
func rolloutDetails(status api.RolloutStatus) string {
	const membersOfAWave = 30
	page := fmt.Sprintf("**%s**, at wave %d of %d. %s\n\n", status.Phase, status.Wave, len(status.Waves), markdownText(status.Message))
	if status.Phase == api.RolloutAwaitingApproval {
		page += fmt.Sprintf("To go on, send the signal `%s` with `{\"wave\": %d}`.\n\n", api.SignalApprove, status.Wave)
	}
	return page + layout.Fenced("text", layout.Table(rollout.Table(status, membersOfAWave)))
}

// requestPage is what the UI shows of an ApplyCluster or a DeleteCluster.
type requestPage struct {
	namespace string
	// cluster is empty until it has taken the request.
	cluster          string
	generation       int64
	headline         lifecycle.Headline
	cancelled, ended bool
}

func (p requestPage) String() string {
	var page strings.Builder
	if p.cancelled {
		page.WriteString("**A cancellation does not stop a deletion.** It goes on, and this workflow still returns its report.\n\n")
	}
	if p.cluster == "" {
		return page.String()
	}
	id := api.ClusterWorkflowID(p.cluster)
	fmt.Fprintf(&page, "[%s](/namespaces/%s/workflows/%s) has taken the request, at generation %d. Its page shows all the steps.\n\n",
		markdownText(id), url.PathEscape(p.namespace), url.PathEscape(id), p.generation)
	switch {
	case p.ended:
	case p.headline.Paused:
		fmt.Fprintf(&page, "**The cluster is paused.** The work goes on after `slipway resume %s`, or the signal `%s` to that workflow.\n", p.cluster, api.SignalResume)
	case p.headline.Step != "":
		fmt.Fprintf(&page, "**Now:** %s\n", markdownText(p.headline.Step))
	}
	return page.String()
}

// list writes items that are each a name and its facts, and leaves out what is empty.
func list(page *strings.Builder, title string, items [][]string) {
	if len(items) == 0 {
		return
	}
	fmt.Fprintf(page, "### %s\n\n", title)
	for _, item := range items {
		if facts := slices.DeleteFunc(item[1:], func(fact string) bool { return fact == "" }); len(facts) > 0 {
			fmt.Fprintf(page, "- **%s** · %s\n", markdownText(item[0]), markdownText(strings.Join(facts, " · ")))
		}
	}
	page.WriteString("\n")
}

// markdownText keeps a message text, on one line: AWS, charts and users write into it.
func markdownText(text string) string { return markdownEscapes.Replace(text) }

// markdownEscapes copies nothing that needs no escape. A replay renders the details anew at every step.
var markdownEscapes = func() *strings.Replacer {
	var pairs []string
	for control := range ' ' {
		pairs = append(pairs, string(control), " ")
	}
	for _, mark := range "\\`*_[]<>|~&!#" {
		pairs = append(pairs, string(mark), `\`+string(mark))
	}
	return strings.NewReplacer(pairs...)
}()
