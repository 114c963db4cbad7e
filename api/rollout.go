package api

import (
	"encoding/json"
	"time"
)

// The limits of a rollout. Its state travels in one Temporal payload.
const (
	MaxRolloutBytes   = 1 << 20
	MaxRolloutMembers = 1000
	MaxRolloutWaves   = 50
)

// RolloutKind tells a rollout's file from a spec's.
const RolloutKind = "Rollout"

// Rollout is the input of RolloutFleet: one change, for many clusters in turn.
type Rollout struct {
	// Kind is [RolloutKind], or empty.
	Kind string `json:"kind,omitempty"`
	// Name is a DNS label. It can be used again once the rollout has ended.
	Name string `json:"name"`
	// Select chooses the members by their labels. Without it, every cluster is one.
	Select Labels `json:"select,omitempty"`
	// Clusters, unless it is empty, narrows that to these.
	Clusters []string      `json:"clusters,omitempty"`
	Change   RolloutChange `json:"change"`
	// Waves go in order. A member belongs to the first that selects it.
	Waves []Wave `json:"waves"`
	// Timeout is how long one cluster may take to become Ready. The default is 30m, or 6h where nodes are replaced.
	Timeout Duration `json:"timeout,omitempty"`
	// OnFailure is halt by default.
	OnFailure FailurePolicy `json:"onFailure,omitempty"`
	// AllowDelete and IgnoreFindings are as in an [ApplyRequest], for each member.
	AllowDelete    bool     `json:"allowDelete,omitempty"`
	IgnoreFindings []string `json:"ignoreFindings,omitempty"`
	// DryRun only plans the members. It may have any workflow id.
	DryRun bool `json:"dryRun,omitempty"`
	Attribution
}

// RolloutChange has exactly one of its fields.
type RolloutChange struct {
	// Version upgrades to a Kubernetes version.
	Version Version `json:"version,omitempty"`
	// Addons moves addons to the worker's catalog.
	Addons bool `json:"addons,omitempty"`
	// NodeImage moves nodes to the images that are the newest at the start.
	NodeImage bool `json:"nodeImage,omitempty"`
	// Patch is merged into each stored spec, as a file is into those that it extends.
	Patch json.RawMessage `json:"patch,omitempty"`
	// Specs replace the stored ones. Only their clusters are members.
	Specs []Spec `json:"specs,omitempty"`
}

// Wave is some members of a rollout.
type Wave struct {
	// Select chooses them. Without it, the wave has all that are left.
	Select Labels `json:"select,omitempty"`
	// Parallel is how many of them change at once. The default is 1.
	Parallel int32 `json:"parallel,omitempty"`
	// Soak is how long all must stay healthy before the next wave.
	Soak Duration `json:"soak,omitempty"`
	// Approve has the wave wait for an [Approval] before it begins.
	Approve bool `json:"approve,omitempty"`
}

// FailurePolicy says what a rollout does after a member's failure.
type FailurePolicy string

// The failure policies.
const (
	OnFailureHalt FailurePolicy = "halt"
	OnFailureUndo FailurePolicy = "undo"
)

// Approval is the input of the approve signal.
type Approval struct {
	// Wave counts from 1. An approval of any but the one that waits is dropped.
	Wave int `json:"wave"`
	Attribution
}

// RolloutPhase sums up a rollout.
type RolloutPhase string

// The phases of a rollout that is open.
const (
	RolloutPlanning         RolloutPhase = "Planning"
	RolloutRunning          RolloutPhase = "Running"
	RolloutAwaitingApproval RolloutPhase = "AwaitingApproval"
	RolloutPaused           RolloutPhase = "Paused"
	// RolloutHalted waits for a person to resume, undo or abort it.
	RolloutHalted  RolloutPhase = "Halted"
	RolloutUndoing RolloutPhase = "Undoing"
)

// The phases in which a rollout ends.
const (
	// RolloutPlanned ends a dry run.
	RolloutPlanned RolloutPhase = "Planned"
	// RolloutRefused has changed nothing, since not every member could be planned.
	RolloutRefused RolloutPhase = "Refused"
	RolloutDone    RolloutPhase = "Done"
	RolloutUndone  RolloutPhase = "Undone"
	RolloutAborted RolloutPhase = "Aborted"
)

// RolloutTerminated is only in a listing. Any signal from the Go client or the command line takes such a rollout up again.
const RolloutTerminated RolloutPhase = "Terminated"

// Ended reports whether a rollout's workflow ends in this phase.
func (p RolloutPhase) Ended() bool {
	return p == RolloutPlanned || p == RolloutRefused || p == RolloutDone || p == RolloutUndone || p == RolloutAborted
}

// RolloutStatus is the answer to a rollout's status query, and its result.
type RolloutStatus struct {
	Name  string       `json:"name"`
	Phase RolloutPhase `json:"phase"`
	// Message says what has stopped it.
	Message   string    `json:"message,omitempty"`
	StartedAt time.Time `json:"startedAt"`
	By        Author    `json:"by,omitzero"`
	Reason    string    `json:"reason,omitempty"`
	// Wave is the one that it has come to, from 1.
	Wave  int          `json:"wave"`
	Waves []WaveStatus `json:"waves"`
	// Events are the latest things that people have asked of it.
	Events []Event `json:"events,omitempty"`
}

// WaveStatus is one wave of a rollout.
type WaveStatus struct {
	// Approval is empty for a wave that needs none.
	Approval ApprovalState `json:"approval,omitempty"`
	// SoakUntil is set once the soak has begun.
	SoakUntil time.Time      `json:"soakUntil,omitzero"`
	Members   []MemberStatus `json:"members"`
}

// ApprovalState says whether a wave has the approval that it needs.
type ApprovalState string

// The approval states.
const (
	ApprovalNeeded ApprovalState = "Needed"
	ApprovalGiven  ApprovalState = "Given"
)

// MemberStatus is one cluster of a rollout.
type MemberStatus struct {
	Name  string      `json:"name"`
	State MemberState `json:"state"`
	// Message sums up its plan at first, and later says what it waits for or has failed on.
	Message string `json:"message,omitempty"`
	// Generation is the latest that the rollout has given it, or 0.
	Generation int64 `json:"generation,omitempty"`
}

// MemberState says how far a member has come.
type MemberState string

// The member states.
const (
	MemberPending MemberState = "Pending"
	// MemberWaiting is paused, asleep, outside its maintenance windows or another rollout's.
	MemberWaiting  MemberState = "Waiting"
	MemberChanging MemberState = "Changing"
	// MemberSoaking is Ready, in a wave that has not passed.
	MemberSoaking MemberState = "Soaking"
	MemberDone    MemberState = "Done"
	MemberFailed  MemberState = "Failed"
	// MemberGone was deleted meanwhile.
	MemberGone    MemberState = "Gone"
	MemberUndoing MemberState = "Undoing"
	MemberUndone  MemberState = "Undone"
	// MemberKept was not undone, since someone has changed it after the rollout.
	MemberKept MemberState = "Kept"
	// MemberStuck could not be undone.
	MemberStuck MemberState = "Stuck"
)

// RolloutSummary is one row of a listing of rollouts.
type RolloutSummary struct {
	Name  string       `json:"name"`
	Phase RolloutPhase `json:"phase"`
}
