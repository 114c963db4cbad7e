package api

import "time"

// MaxHistory is how many generations a cluster remembers.
const MaxHistory = 25

// Attribution is what the sender of a request says of it. Nothing checks that.
type Attribution struct {
	// By is who asks, in up to 200 bytes.
	By string `json:"by,omitempty"`
	// Reason is why, in up to 500 bytes.
	Reason string `json:"reason,omitempty"`
}

// The limits of an [Attribution].
const (
	MaxByBytes     = 200
	MaxReasonBytes = 500
)

// Author says who has asked for something.
type Author struct {
	Name string `json:"name"`
	// Authenticated is true for a principal that Temporal vouches for. Any other name is only claimed.
	Authenticated bool `json:"authenticated"`
}

// String marks a name that is only claimed.
func (a Author) String() string {
	if a.Name == "" || a.Authenticated {
		return a.Name
	}
	return a.Name + " (claimed)"
}

// Generation is one accepted spec in a cluster's history.
type Generation struct {
	Number int64 `json:"generation"`
	// Time is zero for a generation that was accepted before Slipway kept a history.
	Time   time.Time `json:"time,omitzero"`
	By     Author    `json:"by,omitzero"`
	Reason string    `json:"reason,omitempty"`
	// Rollout names the one that made it.
	Rollout string `json:"rollout,omitempty"`
	// Changes names the parts that differ from the generation before, and shows no value.
	Changes string `json:"changes"`
}

// History is the result of the history query: the latest generations, oldest first.
type History struct {
	Generations []Generation `json:"generations"`
}

// RollbackRequest is the input of RollbackCluster.
type RollbackRequest struct {
	Name string `json:"name"`
	// To is the generation whose spec to apply. The default is the one before the latest.
	To int64 `json:"to,omitempty"`
	// ExpectedGeneration, AllowDelete and IgnoreFindings are as in an [ApplyRequest].
	ExpectedGeneration *int64   `json:"expectedGeneration,omitempty"`
	AllowDelete        bool     `json:"allowDelete,omitempty"`
	IgnoreFindings     []string `json:"ignoreFindings,omitempty"`
	// DryRun only returns the request, for a plan.
	DryRun bool `json:"dryRun,omitempty"`
	Attribution
}

// RollbackResult is the result of RollbackCluster.
type RollbackResult struct {
	// Request is what the rollback applies.
	Request ApplyRequest `json:"request"`
	// Version is the earlier generation's. The request keeps the cluster's own.
	Version Version `json:"version,omitempty"`
	// Status is nil after a dry run.
	Status *Status `json:"status,omitempty"`
}
