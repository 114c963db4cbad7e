package lifecycle

import (
	"maps"
	"slices"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/schedule"
)

// Format is the newest format of [State] that this release reads, and the one that it writes.
const Format = 2

// State is all that a cluster's workflow knows. Running workflows hold it, so fields may be added but never renamed or removed.
type State struct {
	// Format is absent from format 1.
	Format int `json:"format,omitempty"`
	cluster.Stored
	ObservedGeneration int64 `json:"observedGeneration"`
	// Deletion is the report so far of a cluster that is being deleted, and Gone says that it is complete.
	Deletion *api.DeleteResult `json:"deletion,omitempty"`
	Gone     bool              `json:"gone,omitempty"`
	Teardown cluster.Teardown  `json:"teardown,omitzero"`

	// ProvisionedGeneration is the last one whose ProvisionCluster or ImportCluster succeeded.
	ProvisionedGeneration int64 `json:"provisionedGeneration,omitempty"`
	// Unrecorded says that the cluster's own record is behind on what is under way.
	Unrecorded bool `json:"unrecorded,omitempty"`
	// Halted says that this pause has had its one try at stopping the watcher.
	Halted bool `json:"halted,omitempty"`
	// Doubted says that a recall has paused the cluster, which holds a deletion too.
	Doubted bool `json:"doubted,omitempty"`
	// Upgrading says that an upgrade is between two safe points, where a pause does not stop it.
	Upgrading bool `json:"upgrading,omitempty"`

	// WantsSleep says that the cluster is to sleep, once its work in hand is done.
	WantsSleep bool `json:"wantsSleep,omitempty"`
	// Clock is the last reading of the spec's schedules. It is zero until they have been read, and for a spec without any.
	Clock schedule.Reading `json:"clock,omitzero"`
	// PatchBy is the end of a window in which the node images are still to be moved.
	PatchBy time.Time `json:"patchBy,omitzero"`
	// Images are those of the nodes, as last seen.
	Images []api.ImageStatus `json:"images,omitempty"`
	// DegradedAt is when the cluster last became Degraded.
	DegradedAt time.Time `json:"degradedAt,omitzero"`
	Announced  Announced `json:"announced,omitzero"`

	Passes int64 `json:"passes"`
	// Wanted is the next pass, and Scheduled the one that becomes wanted at ScheduledAt.
	Wanted      Work      `json:"wanted,omitempty"`
	Scheduled   Work      `json:"scheduled,omitempty"`
	ScheduledAt time.Time `json:"scheduledAt,omitzero"`
	// Failure is why the last pass failed.
	Failure *api.Error `json:"failure,omitempty"`
	// Unmended is the failure that left work undone, kept while checks report what they find.
	Unmended *api.Error `json:"unmended,omitempty"`
	// Retries counts the passes in a row that failed and were scheduled again.
	Retries int `json:"retries,omitempty"`

	// RepairFailed says that the last try to mend the infrastructure failed for good.
	RepairFailed bool `json:"gaveUp,omitempty"`
	// HelmRepairs counts the times in a row that someone's Helm had to be undone, the last at HelmRepairedAt.
	HelmRepairs    int       `json:"helmRepairs,omitempty"`
	HelmRepairedAt time.Time `json:"helmRepairedAt,omitzero"`

	// Watching says that a watcher may be at work, for WatchedGeneration.
	Watching          bool  `json:"watching,omitempty"`
	WatchedGeneration int64 `json:"watchedGeneration,omitempty"`
	WatchEpoch        int64 `json:"watchEpoch,omitempty"`
	// NoRoom says that no worker took the last watcher.
	NoRoom bool `json:"noRoom,omitempty"`
	// Unhealthy is the watcher's word on the addons whose workloads are not ready.
	Unhealthy map[string]string `json:"unhealthy,omitempty"`
	// Controllers is the watcher's word on its controllers.
	Controllers []api.ControllerStatus `json:"controllers,omitempty"`
	// ShallowChecks counts those since the last that read all of AWS.
	ShallowChecks int `json:"shallowChecks,omitempty"`
	// DeepCheckDue says that an event may have been missed.
	DeepCheckDue bool `json:"deepCheckDue,omitempty"`
	// Drift is what the last check found.
	Drift     []api.Event `json:"drift,omitempty"`
	Listening Listening   `json:"listening,omitzero"`

	Steps       []api.Step               `json:"steps,omitempty"`
	Warnings    []string                 `json:"warnings,omitempty"`
	AddonStates map[string]AddonProgress `json:"addonStates,omitempty"`
	Conditions  []api.Condition          `json:"conditions,omitempty"`
	Events      []api.Event              `json:"events,omitempty"`

	// Waiters are told how their request ended. Outbox holds those who are being told.
	Waiters []Execution `json:"waiters,omitempty"`
	Outbox  []Notice    `json:"outbox,omitempty"`
	// Briefed is the last headline that the waiters were sent.
	Briefed Headline `json:"briefed,omitzero"`
	// Recent keeps a late second delivery of a request from undoing a newer one.
	Recent []AcceptedRequest `json:"recent,omitempty"`

	Run Run `json:"run,omitzero"`
}

// Run is the part of the state that ends with one run of the workflow.
type Run struct {
	// Name is the cluster's, which is known before its spec.
	Name string `json:"name"`
	// Recalling says that the state is being taken back from an earlier run.
	Recalling bool `json:"recalling,omitempty"`
	// Paused is the last pause or resume during that, Sleep the last sleep or wake, and Reconcile says that the signal has come.
	Paused    *bool `json:"paused,omitempty"`
	Sleep     *bool `json:"sleep,omitempty"`
	Reconcile bool  `json:"reconcile,omitempty"`
	// FirstSpecBy is when a run without a spec ends. It is zero once there is no more to wait for.
	FirstSpecBy time.Time `json:"firstSpecBy,omitzero"`
	Glancing    *Glancing `json:"glancing,omitempty"`
	// Lost is why there was no state to take back.
	Lost  *api.Error `json:"lost,omitempty"`
	Cut   cut        `json:"cut,omitempty"`
	Timer time.Time  `json:"timer,omitzero"`
	// ReadingClock says that [ReadClock] has not been answered yet.
	ReadingClock bool `json:"readingClock,omitempty"`

	// Queue holds the requests that have no answer yet. The first is being judged if Judging is set.
	Queue   []Requested `json:"queue,omitempty"`
	Judging bool        `json:"judging,omitempty"`
	// Outdated says that the upgrade has moved on since that judging began.
	Outdated bool `json:"outdated,omitempty"`
	// Repeatable is the digest of the last request, if that changed nothing.
	Repeatable string `json:"repeatable,omitempty"`

	Pass    *Pass    `json:"pass,omitempty"`
	Watcher *Watcher `json:"watcher,omitempty"`
	// EarlyEnds counts the watchers in a row that ended soon after they began.
	EarlyEnds int `json:"earlyEnds,omitempty"`

	// Telling says that the outbox's first notice is on its way, and Briefing that a headline is.
	Telling  bool `json:"telling,omitempty"`
	Briefing bool `json:"briefing,omitempty"`
}

// AddonProgress is how far one addon has come.
type AddonProgress struct {
	State   api.AddonState `json:"state"`
	Message string         `json:"message,omitempty"`
	// Failure is the type of a Failed addon's.
	Failure api.ErrorType `json:"failure,omitempty"`
	// Setback is set from a failed upgrade until the next try.
	Setback cluster.Setback `json:"setback,omitzero"`
	// ReadyGeneration is the last one at which the addon was Ready, or 0.
	ReadyGeneration int64 `json:"readyGeneration,omitempty"`
}

// AcceptedRequest is an Update's id and its answer.
type AcceptedRequest struct {
	UpdateID string       `json:"updateId"`
	Answer   api.Accepted `json:"answer"`
}

// clone copies all that Next changes in place.
func (s State) clone() State {
	s.Removals, s.Adopt, s.Upgrade = slices.Clone(s.Removals), slices.Clone(s.Adopt), copyOf(s.Upgrade)
	if s.Deletion = copyOf(s.Deletion); s.Deletion != nil {
		report := s.Deletion
		report.Removed, report.Kept, report.Warnings = slices.Clone(report.Removed), slices.Clone(report.Kept), slices.Clone(report.Warnings)
	}
	s.Images = slices.Clone(s.Images)
	s.Unhealthy, s.AddonStates = maps.Clone(s.Unhealthy), maps.Clone(s.AddonStates)
	s.Drift, s.Steps, s.Warnings, s.Events = slices.Clone(s.Drift), slices.Clone(s.Steps), slices.Clone(s.Warnings), slices.Clone(s.Events)
	s.Waiters, s.Outbox, s.Recent, s.Run.Queue = slices.Clone(s.Waiters), slices.Clone(s.Outbox), slices.Clone(s.Recent), slices.Clone(s.Run.Queue)
	if s.Run.Pass = copyOf(s.Run.Pass); s.Run.Pass != nil {
		s.Run.Pass.Addons = slices.Clone(s.Run.Pass.Addons)
	}
	return s
}

func copyOf[T any](value *T) *T {
	if value == nil {
		return nil
	}
	return new(*value)
}

// CaughtUp reports whether all that was asked of the cluster has been done once.
func (s *State) CaughtUp() bool {
	return s.ObservedGeneration == s.Desired.Generation && len(s.Removals) == 0 && s.Upgrade == nil
}

// done is the one meaning of Ready, for the phase, the conditions and the waiters.
func (s *State) done() bool {
	return s.Deletion == nil && s.CaughtUp() && s.Rest == cluster.Awake && s.fault() == nil
}

// fault is what keeps the cluster from being Ready, beside work in hand.
func (s *State) fault() *api.Error {
	if s.Failure != nil {
		return s.Failure
	}
	return s.UnhealthyAddons()
}

// mayWork lets a deletion override a pause.
func (s *State) mayWork() bool { return !s.Paused || s.Deletion != nil && !s.Doubted }
