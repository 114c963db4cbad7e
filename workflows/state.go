package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/deploy"
)

const (
	maxEvents         = 100
	maxRecentRequests = 50
)

// state is all that ReconcileCluster carries across continue-as-new. Running
// workflows hold it, so fields may be added but never renamed or removed.
type state struct {
	deploy.Stored
	ObservedGeneration int64 `json:"observedGeneration"`
	// Deletion is the report so far of a cluster that is being deleted.
	Deletion *api.DeleteResult `json:"deletion,omitempty"`
	Teardown deploy.Teardown   `json:"teardown,omitzero"`

	// ProvisionedGeneration is the last one whose ProvisionCluster or ImportCluster succeeded.
	ProvisionedGeneration int64 `json:"provisionedGeneration,omitempty"`

	Passes int64 `json:"passes"`
	// Wanted is the next pass, and Scheduled the one that becomes wanted at ScheduledAt.
	Wanted      Work      `json:"wanted,omitempty"`
	Scheduled   Work      `json:"scheduled,omitempty"`
	ScheduledAt time.Time `json:"scheduledAt,omitzero"`
	// Failure is why the last pass failed.
	Failure *api.Error `json:"failure,omitempty"`
	// Retries counts the passes in a row that failed for a reason that may pass.
	Retries int `json:"retries,omitempty"`

	// GaveUp says that the last try to mend the infrastructure failed for good.
	GaveUp bool `json:"gaveUp,omitempty"`
	// HelmRepairs counts the times in a row that someone's Helm had to be undone, the last at HelmRepairedAt.
	HelmRepairs    int       `json:"helmRepairs,omitempty"`
	HelmRepairedAt time.Time `json:"helmRepairedAt,omitzero"`

	// Watching says that a watcher may be at work, for WatchedGeneration.
	Watching          bool  `json:"watching,omitempty"`
	WatchedGeneration int64 `json:"watchedGeneration,omitempty"`
	WatchEpoch        int64 `json:"watchEpoch,omitempty"`
	// Unhealthy is the watcher's word on the addons whose workloads are not ready.
	Unhealthy map[string]string `json:"unhealthy,omitempty"`
	// Controllers is the watcher's word on its controllers.
	Controllers []api.ControllerStatus `json:"controllers,omitempty"`
	// Drift is what the last check found.
	Drift []api.Event `json:"drift,omitempty"`

	Steps       []api.Step               `json:"steps,omitempty"`
	Warnings    []string                 `json:"warnings,omitempty"`
	AddonStates map[string]addonProgress `json:"addonStates,omitempty"`
	Conditions  []api.Condition          `json:"conditions,omitempty"`
	Events      []api.Event              `json:"events,omitempty"`

	// Waiters are told how their request ended.
	Waiters []activities.Execution `json:"waiters,omitempty"`
	// Recent keeps a late second delivery of a request from undoing a newer one.
	Recent []acceptedRequest `json:"recent,omitempty"`
}

type addonProgress struct {
	State   api.AddonState `json:"state"`
	Message string         `json:"message,omitempty"`
	// Failure is the type of a Failed addon's.
	Failure api.ErrorType `json:"failure,omitempty"`
	// ReadyGeneration is the last one at which the addon was Ready, or 0.
	ReadyGeneration int64 `json:"readyGeneration,omitempty"`
}

type acceptedRequest struct {
	UpdateID string       `json:"updateId"`
	Answer   api.Accepted `json:"answer"`
}

func (e *entity) record(ctx workflow.Context, reason, format string, args ...any) {
	e.recordEvent(ctx, api.Event{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

func (e *entity) recordEvent(ctx workflow.Context, event api.Event) {
	if event.Time.IsZero() {
		event.Time = workflow.Now(ctx)
	}
	e.Events = lastOf(append(e.Events, event), maxEvents)
	workflow.GetLogger(ctx).Info(event.Reason, "cluster", e.name, "message", event.Message, "object", event.Object)
}

func lastOf[T any](items []T, count int) []T { return items[max(0, len(items)-count):] }

func (s *state) setAddon(name string, next api.AddonState, message string) {
	if s.AddonStates == nil {
		s.AddonStates = map[string]addonProgress{}
	}
	s.AddonStates[name] = addonProgress{State: next, Message: message, ReadyGeneration: s.AddonStates[name].ReadyGeneration}
}

func (s *state) readyAddon(name string, generation int64) {
	s.AddonStates[name] = addonProgress{State: api.AddonReady, ReadyGeneration: generation}
}

func (s *state) failAddon(name string, failure *api.Error) {
	s.setAddon(name, api.AddonFailed, failure.Message)
	failed := s.AddonStates[name]
	failed.Failure = failure.Type
	s.AddonStates[name] = failed
}

// failureOf returns nil unless the addon has failed.
func (s *state) failureOf(name string) *api.Error {
	if known := s.AddonStates[name]; known.State == api.AddonFailed {
		return &api.Error{Type: known.Failure, Message: known.Message}
	}
	return nil
}
