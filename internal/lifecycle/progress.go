package lifecycle

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Progress is a child's event. It holds the steps that have changed since the last one.
type Progress struct {
	Pass     int64             `json:"pass"`
	Steps    []api.Step        `json:"steps"`
	Warnings []string          `json:"warnings,omitempty"`
	Kept     []api.Resource    `json:"kept,omitempty"`
	Setbacks []cluster.Setback `json:"setbacks,omitempty"`
	// Facts are sent as soon as they are known, so that a pass which fails later does not lose them.
	Facts Facts `json:"facts,omitzero"`
}

// Facts are what a child has learnt on its way.
type Facts struct {
	ControlPlane *cluster.ControlPlane `json:"controlPlane,omitempty"`
	// Endpoint is an endpoint access under which the worker has got in.
	Endpoint  *api.Endpoint      `json:"endpoint,omitempty"`
	Inventory *cluster.Inventory `json:"inventory,omitempty"`
	// Swept may hold what was made after the last listing.
	Swept   []api.Resource `json:"swept,omitempty"`
	Upgrade UpgradeFacts   `json:"upgrade,omitzero"`
	// Images are those of node groups.
	Images []api.ImageStatus `json:"images,omitempty"`
}

// UpgradeFacts are how far an upgrade has come.
type UpgradeFacts struct {
	Begun  cluster.Stage `json:"begun,omitzero"`
	Passed cluster.Stage `json:"passed,omitzero"`
	// Running is the control plane's version, and the images are those of Karpenter's nodes.
	Running           api.Version `json:"running,omitempty"`
	NodeImage         string      `json:"nodeImage,omitempty"`
	BottlerocketImage string      `json:"bottlerocketImage,omitempty"`
	// NodeVersion is nil unless that of the infrastructure changes.
	NodeVersion *api.Version `json:"nodeVersion,omitempty"`
}

func (e Progress) happen(m *machine) {
	if e.Pass != m.Passes || !m.Desired.Exists() {
		return
	}
	m.logEvents(m.NoteProgress(e)...)
	if len(e.Facts.Images) > 0 {
		m.noteImages(e.Facts.Images)
	}
	if pass := m.Run.Pass; pass != nil && e.Facts.Endpoint != nil {
		pass.Reached = true
	}
	if m.Upgrade != nil && e.Facts.Upgrade.Passed.Kind != "" {
		m.stagePassed()
	}
}

// NoteProgress stores what a child has reported, and returns the events in it.
func (s *State) NoteProgress(news Progress) []api.Event {
	for _, step := range news.Steps {
		step.Message = s.brief(step.Message)
		s.Steps = WithStep(s.Steps, step)
	}
	for _, setback := range news.Setbacks {
		known := s.AddonStates[setback.Addon]
		known.Setback = setback
		s.putAddon(setback.Addon, known)
	}
	s.NoteWarnings(news.Warnings)
	if controlPlane := news.Facts.ControlPlane; controlPlane != nil {
		s.Infrastructure.ControlPlane = *controlPlane
	}
	if endpoint := news.Facts.Endpoint; endpoint != nil {
		s.Infrastructure.Endpoint = *endpoint
	}
	events := s.noteUpgrade(news.Facts.Upgrade)
	switch {
	case s.Deletion == nil:
		for _, kept := range news.Kept {
			events = append(events, api.Event{Reason: api.EventKept, Message: fmt.Sprintf("%s %s: %s", kept.Kind, kept.ID, kept.Reason)})
			s.NoteWarnings([]string{fmt.Sprintf("kept the %s %s: %s", kept.Kind, kept.ID, kept.Reason)})
		}
	case s.Deletion.Action != api.ActionForget:
		s.reportRemoved(news.Facts.Swept)
		if inventory := news.Facts.Inventory; inventory != nil {
			s.reportRemoved(inventory.Owned)
			s.Deletion.Kept = union(s.Deletion.Kept, inventory.Kept)
		}
	}
	return events
}

// NoteWarnings adds to the status, and to a deletion's report.
func (s *State) NoteWarnings(warnings []string) {
	s.Warnings = withWarnings(s.Warnings, warnings...)
	if report := s.Deletion; report != nil && report.Action != api.ActionForget {
		report.Warnings = withWarnings(report.Warnings, warnings...)
	}
}

func (s *State) noteUpgrade(news UpgradeFacts) []api.Event {
	s.Infrastructure.NodeImage = cmp.Or(news.NodeImage, s.Infrastructure.NodeImage)
	s.Infrastructure.BottlerocketImage = cmp.Or(news.BottlerocketImage, s.Infrastructure.BottlerocketImage)
	s.Infrastructure.NodeVersion = *cmp.Or(news.NodeVersion, &s.Infrastructure.NodeVersion)
	u := s.Upgrade
	if u == nil {
		return nil
	}
	u.Running = cmp.Or(news.Running, u.Running)
	if news.Begun.Kind != "" {
		u.Stage = news.Begun
	}
	if news.Passed.Kind == "" {
		return nil
	}
	u.Complete(news.Passed)
	for _, name := range news.Passed.Addons {
		s.ReadyAddon(name, s.Desired.Generation)
		delete(s.Unhealthy, name)
	}
	return []api.Event{{Reason: api.EventStagePassed, Message: news.Passed.Name()}}
}

// WithStep replaces the step of that name, or adds it.
func WithStep(steps []api.Step, latest api.Step) []api.Step {
	if at := slices.IndexFunc(steps, func(step api.Step) bool { return step.Name == latest.Name }); at >= 0 {
		steps[at] = latest
		return steps
	}
	return append(steps, latest)
}

// FailedStepState is Waiting for a step that will be tried again.
func FailedStepState(failure *api.Error) api.StepState {
	if failure.Type.Transient() {
		return api.StepWaiting
	}
	return api.StepFailed
}
