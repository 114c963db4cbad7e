// Package rollout decides how one change goes through a fleet. It has no clock and does no I/O.
//
// The workflow asks [State.Next] for tasks, has them carried out, and gives their results to [State.Note].
// Running workflows replay their histories through it, so a change to what it returns needs a version.
package rollout

import (
	"slices"
	"strings"
	"time"

	"github.com/slipway-eks/slipway/api"
)

// State is all that a rollout's workflow knows. Running workflows hold it, so fields may be added but never renamed or removed.
type State struct {
	Rollout   api.Rollout `json:"rollout"`
	By        api.Author  `json:"by,omitzero"`
	StartedAt time.Time   `json:"startedAt"`
	// Course is where the rollout is going. A pause, a halt and a wait for approval only hold it there.
	Course  api.RolloutPhase `json:"course"`
	Paused  bool             `json:"paused,omitempty"`
	Halted  bool             `json:"halted,omitempty"`
	Message string           `json:"message,omitempty"`
	// Wave is an index.
	Wave    int         `json:"wave"`
	Waves   []Wave      `json:"waves"`
	Members []Member    `json:"members"`
	Events  []api.Event `json:"events,omitempty"`
	// Outbox holds the notifications that are still to send, and Announced counts all.
	Outbox    []Notice `json:"outbox,omitempty"`
	Announced int      `json:"announced,omitempty"`
}

// Wave is how far one has come.
type Wave struct {
	// Labels are those that all its members have.
	Labels    api.Labels `json:"labels,omitempty"`
	Asked     bool       `json:"asked,omitempty"`
	Approved  bool       `json:"approved,omitempty"`
	SoakUntil time.Time  `json:"soakUntil,omitzero"`
	// RestsUntil is how far the soak has been lengthened for members that were asleep or paused.
	RestsUntil time.Time `json:"restsUntil,omitzero"`
}

// Member is one cluster.
type Member struct {
	api.MemberStatus
	Wave int `json:"wave"`
	// Planned is nil until it has been.
	Planned *Planned `json:"planned,omitempty"`
	// Before is the generation to which an undo goes back. It is 0 if the rollout has changed nothing.
	Before int64 `json:"before,omitempty"`
	// Clear says that the last look found nothing in its way, and Sent that the cluster has taken the request of this state.
	Clear bool `json:"clear,omitempty"`
	Sent  bool `json:"sent,omitempty"`
	// Since is when the state began, and LookAt when to look at the cluster again.
	Since  time.Time `json:"since,omitzero"`
	LookAt time.Time `json:"lookAt,omitzero"`
}

// Planned is what a member's plan has fixed.
type Planned struct {
	ID         string `json:"id"`
	Generation int64  `json:"generation"`
	Catalog    string `json:"catalog,omitempty"`
	// NodeImages are the moves of a rollout of node images.
	NodeImages []api.ImageMove `json:"nodeImages,omitempty"`
}

// Notice is a notification, with the labels by which it is routed.
type Notice struct {
	Notification api.Notification `json:"notification"`
	Labels       []api.Labels     `json:"labels"`
}

// Phase is what people see.
func (s *State) Phase() api.RolloutPhase {
	switch {
	case s.Course.Ended():
		return s.Course
	case s.Halted:
		return api.RolloutHalted
	case s.Paused:
		return api.RolloutPaused
	case s.awaitsApproval():
		return api.RolloutAwaitingApproval
	default:
		return s.Course
	}
}

func (s *State) awaitsApproval() bool {
	return s.Course == api.RolloutRunning && s.Rollout.Waves[s.Wave].Approve && !s.Waves[s.Wave].Approved
}

// Status is the state as users see it.
func (s *State) Status() api.RolloutStatus {
	status := api.RolloutStatus{
		Name: s.Rollout.Name, Phase: s.Phase(), Message: s.Message, StartedAt: s.StartedAt, By: s.By, Reason: s.Rollout.Reason,
		Wave: s.Wave + 1, Waves: make([]api.WaveStatus, len(s.Waves)), Events: s.Events,
	}
	for i, wave := range s.Waves {
		if status.Waves[i].SoakUntil = wave.SoakUntil; wave.Approved {
			status.Waves[i].Approval = api.ApprovalGiven
		} else if s.Rollout.Waves[i].Approve {
			status.Waves[i].Approval = api.ApprovalNeeded
		}
	}
	for _, member := range s.Members {
		status.Waves[member.Wave].Members = append(status.Waves[member.Wave].Members, member.MemberStatus)
	}
	return status
}

// those lists the members in any of some states.
func (s *State) those(states ...api.MemberState) (members []*Member) {
	for i := range s.Members {
		if slices.Contains(states, s.Members[i].State) {
			members = append(members, &s.Members[i])
		}
	}
	return members
}

// Claim is a question to a rollout about one cluster.
type Claim struct {
	Cluster string `json:"cluster"`
	// Asker is the rollout that wants the cluster, if one does.
	Asker string `json:"asker,omitempty"`
}

// Hold answers a [Claim].
type Hold struct {
	// Held says that the rollout changes the cluster, or judges its health.
	Held bool       `json:"held"`
	By   api.Author `json:"by,omitzero"`
}

// Holds lets two rollouts that wait for each other's clusters go on: the one whose name sorts last gives way.
func (s *State) Holds(claim Claim) Hold {
	hold := Hold{By: s.By}
	at := slices.IndexFunc(s.Members, func(member Member) bool { return member.Name == claim.Cluster })
	if at < 0 || s.Course.Ended() {
		return hold
	}
	switch s.Members[at].State {
	case api.MemberChanging, api.MemberUndoing:
		hold.Held = true
	case api.MemberSoaking:
		waits := slices.ContainsFunc(s.those(api.MemberWaiting), func(member *Member) bool { return strings.HasPrefix(member.Message, waitsForRollout) })
		hold.Held = !s.Halted && (!waits || claim.Asker >= s.Rollout.Name)
	}
	return hold
}
