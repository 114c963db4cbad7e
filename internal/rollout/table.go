package rollout

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-eks/slipway/api"
)

// Table has a row for each wave, and below it one for each member. Beyond most in a wave, those that need no look are only counted.
func Table(status api.RolloutStatus, most int) [][]string {
	rows := [][]string{{"WAVE", "CLUSTER", "STATE", "MESSAGE"}}
	for i, wave := range status.Waves {
		number := strconv.Itoa(i + 1)
		rows = append(rows, []string{number, "", countStates(wave.Members), gates(wave, status, i+1 == status.Wave)})
		members := wave.Members
		if len(members) > most {
			quiet := []api.MemberState{api.MemberPending, api.MemberSoaking, api.MemberDone, api.MemberUndone}
			members = slices.DeleteFunc(slices.Clone(members), func(member api.MemberStatus) bool {
				return slices.Contains(quiet, member.State) || member.State == api.MemberWaiting && member.Message == ""
			})
		}
		for _, member := range members[:min(len(members), most)] {
			rows = append(rows, []string{number, member.Name, string(member.State), member.Message})
		}
	}
	return rows
}

func countStates(members []api.MemberStatus) string {
	var states []api.MemberState
	counts := map[api.MemberState]int{}
	for _, member := range members {
		if counts[member.State]++; counts[member.State] == 1 {
			states = append(states, member.State)
		}
	}
	slices.Sort(states)
	var parts []string
	for _, state := range states {
		parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
	}
	return strings.Join(parts, ", ")
}

func gates(wave api.WaveStatus, status api.RolloutStatus, current bool) string {
	switch {
	case current && status.Phase == api.RolloutRunning && !wave.SoakUntil.IsZero():
		return "soaks until " + wave.SoakUntil.UTC().Format(time.RFC3339)
	case wave.Approval == api.ApprovalNeeded:
		return "needs approval"
	case wave.Approval == api.ApprovalGiven:
		return "approved"
	default:
		return ""
	}
}
