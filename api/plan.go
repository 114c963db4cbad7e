package api

import "slices"

// Plan is what applying a spec would do. It is the result of PlanCluster, and holds no secret.
type Plan struct {
	Name string `json:"name"`
	// Generation is the one that the plan was made against, or 0 for a new cluster.
	Generation int64 `json:"generation"`
	// ID is the cluster's, unless it is new.
	ID string `json:"id,omitempty"`
	// Catalog is a digest of the planner's catalog and revision, if the request moves addons to them.
	Catalog string `json:"catalog,omitempty"`
	// NodeImages are the moves of a request for other node images.
	NodeImages []ImageMove `json:"nodeImages,omitempty"`
	// AccountID and Principal say who the worker acts as in AWS, if the cluster uses AWS.
	AccountID string    `json:"accountId,omitempty"`
	Principal string    `json:"principal,omitempty"`
	Changes   []Change  `json:"changes"`
	Findings  []Finding `json:"findings"`
	// Stages are those of an upgrade, in order. They follow the changes.
	Stages []Stage `json:"stages,omitempty"`
	// Kept lists the objects that addons drop, and that stay in the cluster.
	Kept []Resource `json:"kept,omitempty"`
	// Used lists what a cluster that is being taken over needs, and what stays its owner's.
	Used []Resource `json:"used,omitempty"`
	// ReplacesNodes names the node groups and pools whose nodes the changes drain and replace, such as "node group main".
	ReplacesNodes []string `json:"replacesNodes,omitempty"`
	// EvictsPods names the other node groups that lose pods: those that go, shrink, or get a NoExecute taint.
	EvictsPods []string `json:"evictsPods,omitempty"`
	// NeedsAllowDelete says that applying is refused without AllowDelete.
	NeedsAllowDelete bool `json:"needsAllowDelete"`
	// Recovered is the spec that a request with Recover has found in the cluster.
	Recovered *Spec `json:"recovered,omitempty"`
}

// Writes reports whether applying would change anything.
func (p Plan) Writes() bool { return len(p.Changes)+len(p.Stages) > 0 }

// Blocked reports whether a finding would stop the apply.
func (p Plan) Blocked() bool {
	return slices.ContainsFunc(p.Findings, func(finding Finding) bool { return finding.Level == FindingBlocker })
}

// Change is one write to AWS or Kubernetes.
type Change struct {
	Action ChangeAction `json:"action"`
	// Kind is for people, such as "NAT gateway" or "Helm release".
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Detail says what differs. It may be a diff of several lines.
	Detail string `json:"detail,omitempty"`
	// Release is "namespace/name" for an object of a Helm release. Such changes follow that of their release.
	Release string `json:"release,omitempty"`
	// Diff has the old and new values of a Kubernetes object's fields, if the request asked for them.
	Diff string `json:"diff,omitempty"`
}

// ChangeAction is what a change does.
type ChangeAction string

// The change actions.
const (
	ChangeCreate  ChangeAction = "create"
	ChangeUpdate  ChangeAction = "update"
	ChangeReplace ChangeAction = "replace"
	ChangeDelete  ChangeAction = "delete"
	// ChangeTakeOver gives the cluster's id to a resource that someone else made.
	ChangeTakeOver ChangeAction = "take-over"
)

// Finding is the result of one check of a cluster.
type Finding struct {
	// ID is set for a finding that may be overruled, and is what IgnoreFindings takes.
	ID string `json:"id,omitempty"`
	// Check is for people, such as "Authentication mode".
	Check   string       `json:"check"`
	Level   FindingLevel `json:"level"`
	Message string       `json:"message"`
}

// FindingLevel says how much a finding matters.
type FindingLevel string

// The finding levels.
const (
	FindingOK      FindingLevel = "OK"
	FindingWarning FindingLevel = "Warning"
	FindingBlocker FindingLevel = "Blocker"
)

// KnownAfterApply stands in a plan for what AWS has yet to choose, such as the id of a VPC that is still to be made.
const KnownAfterApply = "(known after apply)"
