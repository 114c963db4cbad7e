package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/lifecycle"
)

// glance needs only AWS, so any worker may take it.
func (s *shell) glance(effect lifecycle.Glance) {
	summary := "Read what an event has named"
	if len(effect.Steps) == 0 {
		summary = "Learn which events concern the cluster"
	}
	look := start(s.workflows.asCheck(s.steady, summary), activities.NameGlance, activities.Look{Stored: s.state.Checked(), Steps: effect.Steps})
	s.postWhen(func(ctx workflow.Context) lifecycle.Event {
		var glanced lifecycle.Glanced
		if err := getWhole(ctx, look, &glanced); err != nil {
			glanced.Failure = activities.Cause(err)
		}
		return glanced
	})
}

// doubtRecords may fail, since the controller's own timer finds the same.
func (s *shell) doubtRecords() {
	startStep(s.workflows.asCheck(s.steady, "Have the DNS records read again"), s.workflows, blueprint.DoubtRecords, s.pass(), activities.None{})
}
