package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/layout"
	"github.com/slipway-eks/slipway/internal/rollout"
	"github.com/slipway-eks/slipway/starter"
)

// membersWhileLive keeps a wave's rows within a terminal.
const membersWhileLive = 10

func rolloutText(status api.RolloutStatus, members int) string {
	facts := [][]string{{"Rollout:", status.Name}, {"Phase:", string(status.Phase)}}
	for _, fact := range [][]string{{"By:", status.By.String()}, {"Reason:", status.Reason}, {"Message:", status.Message}} {
		if fact[1] != "" {
			facts = append(facts, fact)
		}
	}
	text := layout.Table(facts) + "\n" + layout.Table(rollout.Table(status, members))
	events := [][]string{{"TIME", "SIGNAL", "BY", "MESSAGE"}}
	for _, event := range status.Events {
		events = append(events, []string{timeText(event.Time), event.Reason, event.By, event.Message})
	}
	if len(events) > 1 {
		text += "\n" + layout.Table(events)
	}
	return text
}

// printRollout fails unless the rollout is in the phase that was hoped for.
func printRollout(output printer, status api.RolloutStatus, goal api.RolloutPhase) error {
	switch err := output.print(status, rolloutText(status, api.MaxRolloutMembers)); {
	case err != nil || status.Phase == goal:
		return err
	case status.Phase == api.RolloutRefused:
		return api.Errorf(api.Refused, "%s", status.Message)
	case status.Phase == api.RolloutHalted:
		return api.Errorf(api.Failed, `the rollout has halted; "slipway rollout resume %s" tries again, "undo" goes back and "abort" ends it`, status.Name)
	default:
		return api.Errorf(api.Failed, "the rollout has ended as %s", status.Phase)
	}
}

// followRollout shows the table until the rollout ends or halts. Without a terminal it prints each row as it changes.
func followRollout(cmd *cobra.Command, client *starter.Client, output printer, status api.RolloutStatus, goal api.RolloutPhase) (err error) {
	ctx, name, display := cmd.Context(), status.Name, newProgress(cmd.ErrOrStderr())
	repeat(ctx, func() bool {
		var latest api.RolloutStatus
		if latest, err = client.Rollout(ctx, name); api.TypeOf(err) == api.Unavailable {
			display.show(name, frame{note: "Still waiting: " + err.Error()})
			return true
		}
		if status = latest; err != nil || status.Phase.Ended() || status.Phase == api.RolloutHalted {
			return false
		}
		display.show(name, rolloutFrame(status, display.size != nil))
		return true
	})
	display.show(name, frame{})
	if ctx.Err() != nil {
		return fmt.Errorf(`stopped waiting, but the rollout goes on; "slipway rollout status %s" shows how far it is`, name)
	}
	if err != nil {
		return err
	}
	return printRollout(output, status, goal)
}

func rolloutFrame(status api.RolloutStatus, redrawn bool) (f frame) {
	f.note = fmt.Sprintf("%s is %s, at wave %d of %d", status.Name, status.Phase, status.Wave, len(status.Waves))
	if status.Phase == api.RolloutAwaitingApproval {
		f.note += fmt.Sprintf(`; "slipway rollout approve %s" lets it begin`, status.Name)
	}
	if redrawn {
		f.table = strings.Split(strings.TrimSuffix(layout.Table(rollout.Table(status, membersWhileLive)), "\n"), "\n")
		return f
	}
	for _, row := range rollout.Table(status, api.MaxRolloutMembers)[1:] {
		if row[1] != "" {
			f.table = append(f.table, layout.OneLine(strings.TrimSuffix(fmt.Sprintf("wave %s: %s is %s: %s", row[0], row[1], row[2], row[3]), ": ")))
		}
	}
	return f
}
