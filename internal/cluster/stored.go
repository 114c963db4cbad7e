package cluster

import (
	"slices"

	"github.com/slipway-eks/slipway/api"
)

// Desired is all that a cluster should be. The zero value is a cluster that does not exist yet.
type Desired struct {
	Generation int64  `json:"generation"`
	Record     Record `json:"record"`
	Addons     Addons `json:"addons"`
}

// Exists reports whether a spec has been accepted.
func (d Desired) Exists() bool { return d.Generation > 0 }

// Stored is what Slipway remembers of a cluster, apart from its status.
type Stored struct {
	Desired        Desired        `json:"desired"`
	Infrastructure Infrastructure `json:"infrastructure,omitzero"`
	// Removals are the addons that a spec has dropped and that are not gone yet, dependants first.
	Removals []Removal `json:"removals,omitempty"`
	// Adopt names the addons that may take over what exists, until they are Ready.
	Adopt []string `json:"adopt,omitempty"`
	// Upgrade is nil unless one has been asked for and has not ended.
	Upgrade *Upgrade `json:"upgrade,omitempty"`
	// Paused stops Slipway's writes to the cluster.
	Paused bool `json:"paused,omitempty"`
	// Rest says how far the nodes are from being awake.
	Rest    Rest    `json:"rest,omitempty"`
	History History `json:"history,omitempty"`
	// Calendar is what EKS last said of its versions.
	Calendar Calendar `json:"calendar,omitempty"`
	// Summary says, for people, how the spec differs from the one before it.
	Summary string `json:"summary,omitempty"`
}

// Rest says whether a sleep has taken a cluster's nodes away.
type Rest string

// The states of rest.
const (
	Awake Rest = ""
	// HalfAsleep is on the way in either direction.
	HalfAsleep Rest = "half"
	Asleep     Rest = "asleep"
)

// Underway is the part of [Stored] that the spec does not say, and that a recovery must bring back too.
type Underway struct {
	Removals []Removal `json:"removals,omitempty"`
	Adopt    []string  `json:"adopt,omitempty"`
	Upgrade  *Upgrade  `json:"upgrade,omitempty"`
	Paused   bool      `json:"paused,omitempty"`
	Rest     Rest      `json:"rest,omitempty"`
	History  History   `json:"history,omitempty"`
}

// Underway leaves out why an upgrade has stopped, since a recovery tries it again.
func (s Stored) Underway() Underway {
	underway := Underway{Removals: s.Removals, Adopt: s.Adopt, Paused: s.Paused, Rest: s.Rest, History: s.History}
	if s.Upgrade != nil {
		underway.Upgrade = new(*s.Upgrade)
		underway.Upgrade.Failure = nil
	}
	return underway
}

// Mirrored is what the mirror holds beside the infrastructure.
type Mirrored struct {
	Desired
	Underway Underway `json:"underway,omitzero"`
}

// Removal is an addon to delete.
type Removal struct {
	Addon Addon `json:"addon"`
	// Purge also deletes its CRDs and volumes.
	Purge bool `json:"purge,omitempty"`
}

// Install is an addon to install, or to keep as it is.
type Install struct {
	Addon Addon `json:"addon"`
	Adopt bool  `json:"adopt,omitempty"`
	// Healthy says that the watcher answers for the addon's health, so only a change is waited for.
	Healthy bool `json:"healthy,omitempty"`
}

// Installs lists the desired addons, each after those that it depends on, but for those that wait for a stage of an upgrade.
func (s Stored) Installs() []Install {
	var installs []Install
	for _, instance := range s.Desired.Addons {
		if !s.Upgrade.Moving(instance.Name) {
			installs = append(installs, Install{Addon: instance, Adopt: slices.Contains(s.Adopt, instance.Name)})
		}
	}
	return installs
}

// RunningVersion is an addon's chart version, which for one that waits for a stage is still the earlier.
func (s Stored) RunningVersion(instance Addon) string {
	if move, waits := s.Upgrade.Move(instance.Name); waits {
		return move.From
	}
	return instance.Version()
}

// Present lists the addons that the cluster has, or is losing.
func (s Stored) Present() Addons {
	present := slices.Clone(s.Desired.Addons)
	for _, removal := range s.Removals {
		if !present.Has(removal.Addon.Name) {
			present = append(present, removal.Addon)
		}
	}
	return present
}

// Depth is how much of AWS a check reads. Each reads all that is inside the cluster.
type Depth string

// The depths.
const (
	DepthAll Depth = ""
	// DepthVital is what running pods need: the network, the control plane, the node groups and EKS's add-ons.
	DepthVital Depth = "vital"
	DepthNone  Depth = "none"
)

// Comparison is how a cluster differs from what it should be.
type Comparison struct {
	// Changes are all that a pass would write.
	Changes  []api.Change  `json:"changes,omitempty"`
	Findings []api.Finding `json:"findings,omitempty"`
	// Images are those of the node groups.
	Images []api.ImageStatus `json:"images,omitempty"`
	// Fault is the first thing that is wrong with the cluster as a whole. The changes may be its cure.
	Fault *api.Error `json:"fault,omitempty"`
}
