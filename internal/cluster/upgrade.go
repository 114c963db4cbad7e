package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-eks/slipway/api"
)

// InsightPrefix starts the id of each finding that is one of EKS's insights.
const InsightPrefix = "insight/"

// Upgrade is one that has been asked for and has not ended.
type Upgrade struct {
	// From is the version that the whole cluster has reached. To is empty if only addons move.
	From api.Version `json:"from,omitempty"`
	To   api.Version `json:"to,omitempty"`
	// Undo says that To is below the control plane's version.
	Undo bool `json:"undo,omitempty"`
	// Patches says that node images move, and Images has the moves that are still to make. An upgrade with To has neither.
	Patches bool            `json:"patches,omitempty"`
	Images  []api.ImageMove `json:"images,omitempty"`
	// Running is the control plane's version, as last seen.
	Running api.Version `json:"running,omitempty"`
	// Moves are the addons that are still to move. Nothing but their stage installs them.
	Moves []Move `json:"moves,omitempty"`
	// Ignore holds the ids of the findings that do not block.
	Ignore []string `json:"ignore,omitempty"`
	// Stage has begun, and has not passed its gate.
	Stage Stage `json:"stage,omitzero"`
	// Failure is why the upgrade has stopped. It then waits for a person.
	Failure *api.Error `json:"failure,omitempty"`
}

// Move is an addon's way from the entry that it has to the catalog's.
type Move struct {
	Addon string `json:"addon"`
	// From and To are chart versions. They are equal if only the entry's settings differ.
	From string `json:"from"`
	To   string `json:"to"`
	// Before and After are the Kubernetes versions that each runs on.
	Before VersionRange `json:"before,omitzero"`
	After  VersionRange `json:"after,omitzero"`
}

// Move finds an addon's move. A nil upgrade has none.
func (u *Upgrade) Move(name string) (Move, bool) {
	if u != nil {
		if at := slices.IndexFunc(u.Moves, func(move Move) bool { return move.Addon == name }); at >= 0 {
			return u.Moves[at], true
		}
	}
	return Move{}, false
}

// Moving reports whether an addon waits for its stage.
func (u *Upgrade) Moving(name string) bool {
	_, found := u.Move(name)
	return found
}

// Complete notes that a stage has got through its health gate.
func (u *Upgrade) Complete(stage Stage) {
	u.Stage = Stage{}
	u.Moves = slices.DeleteFunc(slices.Clone(u.Moves), func(move Move) bool { return slices.Contains(stage.Addons, move.Addon) })
	u.Images = slices.DeleteFunc(slices.Clone(u.Images), func(move api.ImageMove) bool { return slices.Contains(stage.Images, move) })
	if stage.Kind == StageKarpenterNodes && stage.Version != "" {
		u.From = stage.Version
	}
}

// ReplacesNodes reports whether more than addons move. A nil upgrade replaces none.
func (u *Upgrade) ReplacesNodes() bool { return u != nil && (u.To != "" || u.Patches) }

// IgnoresInsights reports whether EKS has to be told to ignore its own checks.
func (u Upgrade) IgnoresInsights() bool {
	return slices.ContainsFunc(u.Ignore, func(id string) bool { return strings.HasPrefix(id, InsightPrefix) })
}

// StageKind is what a stage does.
type StageKind string

// The kinds of stage, in the order that they have within one minor version.
const (
	StagePreflight      StageKind = "preflight"
	StageFirstAddons    StageKind = "first-addons"
	StageControlPlane   StageKind = "control-plane"
	StageEKSAddons      StageKind = "eks-addons"
	StageNodeGroupRoll  StageKind = "node-group"
	StageKarpenterNodes StageKind = "karpenter-nodes"
	StageOtherAddons    StageKind = "other-addons"
)

// Stage is the work between two safe points. A health gate ends it.
type Stage struct {
	Kind StageKind `json:"kind"`
	// Version is the minor version that it belongs to. It is empty if only addons or images move.
	Version   api.Version `json:"version,omitempty"`
	NodeGroup string      `json:"nodeGroup,omitempty"`
	Addons    []string    `json:"addons,omitempty"`
	// Images is set if only the nodes' images move.
	Images []api.ImageMove `json:"images,omitempty"`
}

// Name is unique within an upgrade. It is empty for the zero Stage.
func (s Stage) Name() string {
	var name string
	switch s.Kind {
	case StagePreflight:
		name = "Preflight"
	case StageFirstAddons:
		name = "Addons that go first"
	case StageControlPlane:
		name = "Control plane"
	case StageEKSAddons:
		name = "EKS add-ons"
	case StageNodeGroupRoll:
		name = "Node group " + s.NodeGroup
	case StageKarpenterNodes:
		name = "Karpenter's nodes"
	case StageOtherAddons:
		name = "Addons"
	}
	if s.Version == "" {
		return name
	}
	return fmt.Sprintf("%s (%s)", name, s.Version)
}

// Checkpoint is a look at a cluster in the course of an upgrade.
type Checkpoint struct {
	Upgrade Upgrade `json:"upgrade"`
	// Version is the stage's.
	Version api.Version `json:"version,omitempty"`
	Addons  Addons      `json:"addons,omitempty"`
}
