package lifecycle

import (
	"slices"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/cluster"
)

func deletionStages(action api.DeleteAction) []Stage {
	switch action {
	case api.ActionDestroy:
		// The survey decides the rest. It puts the reclaim policies into the state before anything is deleted.
		return []Stage{StageSurvey}
	case api.ActionDetach:
		return []Stage{StageUnwatch, StageDetach}
	default:
		return []Stage{StageSilence} // A cluster that does not answer can still be forgotten.
	}
}

func (m *machine) destroyStages(found cluster.Survey) (stages []Stage) {
	if found.Live && !m.Teardown.Drained {
		stages = append(stages, StageSilence, StageDrain)
	} else {
		m.Teardown.Drained = true
	}
	if found.Live {
		stages = append(stages, StageSilence)
	} else {
		m.dropWatcher()
	}
	if found.Occupied {
		// The drain takes time, in which a policy may change, or a volume be made.
		stages = append(stages, StageResurvey)
	}
	return append(stages, StageDestroy)
}

func (m *machine) enterTeardown(pass *Pass) {
	switch pass.Stage {
	case StageSurvey, StageResurvey:
		m.Steps = WithStep(m.Steps, api.Step{Name: blueprint.TitleSurvey, State: api.StepRunning, StartedAt: m.now})
	case StageDrain:
		if pass.Survey.Occupied {
			// Slipway's controllers run, without repairs, for as long as they have something to let go of.
			m.startWatcher("the drain", Watched{})
		}
	}
}

func (m *machine) leaveTeardown(pass *Pass, result StageEnded) {
	if pass.Interrupted {
		return // The report may be another action's by now.
	}
	if pass.Stage == StageSurvey || pass.Stage == StageResurvey {
		m.endSurveyStep(result.Failure)
		m.NoteWarnings(result.Warnings)
	}
	if result.Failure != nil {
		pass.abandon(result.Failure)
		return
	}
	switch pass.Stage {
	case StageSurvey:
		pass.Survey, pass.Ahead = result.Survey, m.destroyStages(result.Survey)
		m.NoteSurvey(result.Survey)
	case StageResurvey:
		m.NoteSurvey(result.Survey)
	case StageDrain:
		m.Teardown.Drained = true
	case StageDestroy:
		m.NoteKept(result.Kept)
	}
}

func (m *machine) endSurveyStep(failure *api.Error) {
	step := m.Steps[slices.IndexFunc(m.Steps, func(step api.Step) bool { return step.Name == blueprint.TitleSurvey })]
	step.State, step.FinishedAt = api.StepDone, m.now
	if failure != nil {
		step.State, step.Message = FailedStepState(failure), failure.Message
	}
	m.Steps = WithStep(m.Steps, step)
}

// NoteSurvey adds a listing to the deletion's report.
func (s *State) NoteSurvey(found cluster.Survey) {
	s.Teardown.Evidence = found.Evidence
	s.reportRemoved(found.Owned)
	s.NoteKept(found.Kept)
}

// NoteKept has the latest listing overrule what earlier ones meant to remove.
func (s *State) NoteKept(kept []api.Resource) {
	stays := map[api.Resource]bool{}
	for _, resource := range kept {
		stays[api.Resource{Kind: resource.Kind, ID: resource.ID}] = true
	}
	s.Deletion.Kept = orEmpty(kept)
	s.Deletion.Removed = orEmpty(without(s.Deletion.Removed, func(resource api.Resource) bool { return stays[resource] }))
}

// reportRemoved adds to the report, since a deletion may take several passes, and each sees only what is left.
func (s *State) reportRemoved(resources []api.Resource) {
	report := s.Deletion
	if report.Removed = union(report.Removed, resources); len(report.Removed) > maxReportedResources {
		report.Removed = report.Removed[:maxReportedResources]
		report.Warnings = withWarnings(report.Warnings, "more was removed than this report has room to list")
	}
}
