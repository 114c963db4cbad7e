package cli

import (
	"fmt"
	"strings"

	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/layout"
)

// maxCommentBytes leaves room in the 65,536 characters of a comment on GitHub.
const maxCommentBytes = 60000

// markdown has users' text only in blocks of code. The names outside those are DNS labels.
func (r planReport) markdown() string {
	var changed []proposal
	var unchanged []string
	for _, p := range r.proposals {
		if p.err == nil && !p.plan.Writes() && !p.plan.Blocked() {
			unchanged = append(unchanged, p.request.Spec.Name)
		} else {
			changed = append(changed, p)
		}
	}
	page := fmt.Sprintf("### Slipway's plan\n\n%d of %d clusters would change, or have a problem.\n", len(changed), len(r.proposals))
	if len(changed) > 0 {
		page += "\n| Cluster | Plan |\n|---|---|\n"
	}
	for i, p := range changed {
		if len(page) > maxCommentBytes/2 {
			page += fmt.Sprintf("| and %d more | |\n", len(changed)-i)
			break
		}
		page += fmt.Sprintf("| `%s` | %s |\n", p.request.Spec.Name, p.verdict())
	}
	var notes string
	if len(unchanged) > 0 {
		notes = "No changes: " + strings.Join(unchanged, ", ") + ".\n"
	}
	if len(r.fileless) > 0 {
		notes += r.filelessText()
	}
	if notes != "" {
		page += "\n" + layout.Fenced("text", cluster.Abridge(notes, maxCommentBytes/10))
	}
	for i, p := range changed {
		const frame, least = 250, 200
		text := p.text()
		if p.err != nil {
			text = p.err.Error()
		}
		// Each gets its share of the room that is left.
		room := (maxCommentBytes-len(page))/(len(changed)-i) - frame
		if room < least {
			return page + "\nThere is no room here for the details; `slipway plan` prints them.\n"
		}
		if len(text) > room {
			text = cluster.Abridge(text, room) + "\n(cut short; \"slipway plan\" prints it all)"
		}
		page += fmt.Sprintf("\n<details><summary>%s</summary>\n\n%s\n</details>\n", p.request.Spec.Name, layout.Fenced("text", text))
	}
	return page
}

func (p proposal) verdict() string {
	switch {
	case p.err != nil:
		return "**has no plan**"
	case p.plan.Blocked():
		return "**is blocked**"
	}
	verdict := fmt.Sprintf("changes: %d", len(p.plan.Changes))
	if p.plan.Generation == 0 {
		verdict = "new; " + verdict
	}
	if len(p.plan.Stages) > 0 {
		verdict += fmt.Sprintf("; stages of an upgrade: %d", len(p.plan.Stages))
	}
	if len(p.plan.ReplacesNodes) > 0 {
		verdict += "; **replaces nodes**"
	}
	if p.plan.NeedsAllowDelete {
		verdict += "; **deletes or replaces something**"
	}
	return verdict
}
