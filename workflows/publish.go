package workflows

import (
	"encoding/json"
	"slices"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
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
	case s.hasAttribute(&s.pausedAttribute, s.workflows.HasPausedAttribute):
		updates = append(updates, key.ValueSet(true))
	}
	updates = append(updates, s.labelUpdates(current, status.Labels)...)
	publishMemo(s, api.MemoTraits, api.Traits{Labels: status.Labels, NodeImages: status.NodeImages})
	publishMemo(s, cluster.MemoInterest, s.state.Interest())
	if len(updates) == 0 {
		return
	}
	if err := workflow.UpsertTypedSearchAttributes(s.steady, updates...); err != nil {
		workflow.GetLogger(s.steady).Warn("cannot update the search attributes", "cluster", status.Name, "error", err)
	}
}

func (s *shell) labelUpdates(current temporal.SearchAttributes, labels api.Labels) []temporal.SearchAttributeUpdate {
	var pairs []string
	for _, key := range workflow.DeterministicKeys(labels) {
		pairs = append(pairs, key+"="+labels[key])
	}
	key := temporal.NewSearchAttributeKeyKeywordList(api.AttributeLabels)
	switch have, _ := current.GetKeywordList(key); {
	case slices.Equal(have, pairs):
	case len(pairs) == 0:
		return []temporal.SearchAttributeUpdate{key.ValueUnset()}
	case s.hasAttribute(&s.labelsAttribute, s.workflows.HasLabelsAttribute):
		return []temporal.SearchAttributeUpdate{key.ValueSet(pairs)}
	}
	return nil
}

// publishMemo is for what needs no search. Every namespace takes a memo, and a listing returns it.
func publishMemo[Value any](s *shell, name string, value Value) {
	var have Value
	_ = json.Unmarshal(workflow.GetInfo(s.steady).Memo.GetFields()[name].GetData(), &have) // There is none at first.
	if cluster.SameJSON(have, value) {
		return
	}
	if err := workflow.UpsertMemo(s.steady, map[string]any{name: value}); err != nil {
		workflow.GetLogger(s.steady).Warn("cannot update the memo", "cluster", s.state.Run.Name, "error", err)
	}
}

// hasAttribute puts the worker's word into the history, once in a run. Setting an attribute that the namespace lacks would stall the workflow.
func (s *shell) hasAttribute(known **bool, has bool) bool {
	if *known == nil {
		*known = new(bool)
		// A bool always decodes.
		_ = workflow.SideEffect(s.steady, func(workflow.Context) any { return has }).Get(*known)
	}
	return **known
}
