package workflows

import (
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/lifecycle"
)

// show puts a state on the workflow's page.
func (s *shell) show(state *lifecycle.State) {
	workflow.SetCurrentDetails(s.root, details(state.Status(), state.Deletion))
}

// publish brings the UI's details and the search attributes in line with the state.
func (s *shell) publish() {
	if !s.state.Desired.Exists() {
		return
	}
	s.show(&s.state)
	status := s.state.Status()
	var updates []temporal.SearchAttributeUpdate
	current := workflow.GetTypedSearchAttributes(s.steady)
	set := func(name, value string) {
		key := temporal.NewSearchAttributeKeyKeyword(name)
		if have, _ := current.GetKeyword(key); have != value {
			updates = append(updates, key.ValueSet(value))
		}
	}
	set(api.AttributePhase, string(status.Phase))
	set(api.AttributeMode, string(status.Mode))
	set(api.AttributeRegion, status.Region)
	set(api.AttributeVersion, string(status.Version))
	switch key := temporal.NewSearchAttributeKeyBool(api.AttributePaused); {
	case status.Paused == current.ContainsKey(key):
	case !status.Paused:
		updates = append(updates, key.ValueUnset())
	case s.hasPausedAttribute():
		updates = append(updates, key.ValueSet(true))
	}
	if len(updates) == 0 {
		return
	}
	if err := workflow.UpsertTypedSearchAttributes(s.steady, updates...); err != nil {
		workflow.GetLogger(s.steady).Warn("cannot update the search attributes", "cluster", status.Name, "error", err)
	}
}

// hasPausedAttribute puts the worker's word into the history. Setting an attribute that the namespace lacks would stall the workflow.
func (s *shell) hasPausedAttribute() bool {
	if s.pausedAttribute == nil {
		s.pausedAttribute = new(bool)
		// A bool always decodes.
		_ = workflow.SideEffect(s.steady, func(workflow.Context) any { return s.workflows.HasPausedAttribute }).Get(s.pausedAttribute)
	}
	return *s.pausedAttribute
}
