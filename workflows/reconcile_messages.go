package workflows

import (
	"bytes"
	"encoding/json"
	"errors"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/lifecycle"
	"github.com/slipway-eks/slipway/workflows/internal/format1"
)

const internalUse = "For Slipway's own use"

// listen sets up the signals, queries and Updates of ReconcileCluster.
func (s *shell) listen(ctx workflow.Context) error {
	s.signals = signals[lifecycle.Event]{
		command(ctx, api.SignalReconcile, "Check the cluster against its spec now", func(api.Attribution) lifecycle.Event { return lifecycle.Reconciled{} }),
		command(ctx, api.SignalPause, "Stop all writes to the cluster", func(said api.Attribution) lifecycle.Event { return lifecycle.Paused{Attribution: said} }),
		command(ctx, api.SignalResume, "End a pause", func(said api.Attribution) lifecycle.Event { return lifecycle.Resumed{Attribution: said} }),
		command(ctx, api.SignalSleep, "Take the cluster to no nodes", func(said api.Attribution) lifecycle.Event { return lifecycle.SleepAsked{Attribution: said} }),
		command(ctx, api.SignalWake, "Bring the nodes back", func(said api.Attribution) lifecycle.Event { return lifecycle.WakeAsked{Attribution: said} }),
		report[lifecycle.Progress](ctx, signalProgress),
		report[lifecycle.Digest](ctx, activities.SignalDigest),
		report[lifecycle.Roster](ctx, activities.SignalControllers),
		report[lifecycle.Hinted](ctx, activities.SignalHint),
		report[lifecycle.Hearing](ctx, activities.SignalHearing),
	}
	return errors.Join(
		onQuery(ctx, s, api.QueryStatus, "The phase, addons, steps and conditions", lifecycle.View.Status),
		onQuery(ctx, s, api.QuerySpec, "The stored spec, with its defaults", func(v lifecycle.View) api.Spec { return v.State.Desired.Record.Spec }),
		onQuery(ctx, s, api.QueryAddons, "The addons, installed or not", lifecycle.View.Addons),
		onQueryWith(ctx, s, api.QueryAddon, `One addon's configuration: {"name": "..."}`,
			func(v lifecycle.View, query api.AddonQuery) (api.AddonDetail, *api.Error) { return v.Addon(query.Name) }),
		onQuery(ctx, s, api.QueryEvents, "The latest events", func(v lifecycle.View) api.EventList { return v.State.EventList() }),
		onQuery(ctx, s, api.QueryHistory, "The latest generations: when, who, why and what", func(v lifecycle.View) api.History { return api.History{Generations: v.State.Generations()} }),
		onQuery(ctx, s, activities.QueryStored, internalUse, func(v lifecycle.View) cluster.Stored { return v.State.Stored }),
		onQuery(ctx, s, activities.QueryMemory, internalUse, func(v lifecycle.View) lifecycle.State { return v.State.CarryOver() }),
		onQueryWith(ctx, s, activities.QueryOwes, internalUse,
			func(v lifecycle.View, waiter lifecycle.Execution) (bool, *api.Error) {
				return v.State.Owes(waiter), nil
			}),
		s.onUpdate(ctx, api.UpdateApply, `Replace the spec: {"spec": {...}}`),
		s.onUpdate(ctx, api.UpdateInstallAddon, `Install an addon: {"name": "...", "values": {...}}`),
		s.onUpdate(ctx, api.UpdateConfigureAddon, `Change an addon: {"name": "...", "values": {...}}`),
		s.onUpdate(ctx, api.UpdateDeleteAddon, `Delete an addon: {"name": "..."}`),
		s.onUpdate(ctx, api.UpdateDelete, `Delete the cluster: {"name": "...", "action": "destroy"}`),
	)
}

// report is one of Slipway's own signals.
func report[News lifecycle.Event](ctx workflow.Context, name string) signal[lifecycle.Event] {
	channel := workflow.GetSignalChannelWithOptions(ctx, name, workflow.SignalChannelOptions{Description: internalUse})
	return signal[lifecycle.Event]{name, channel, func() (lifecycle.Event, bool) {
		var news News
		received := channel.ReceiveAsync(&news)
		return news, received
	}}
}

// view refuses all queries while the state is being taken back. Of a rewound run, only a recall may want the old state.
func (s *shell) view(query string) (lifecycle.View, *api.Error) {
	view := lifecycle.View{State: &s.state, Catalog: s.workflows.Catalog}
	if s.earlier != nil {
		view.State = new(s.earlier.State())
	}
	if s.state.Run.Recalling || isRewound(s.root) && query != activities.QueryMemory {
		return view, api.Errorf(api.Unavailable, "the workflow of %s is taking its state back after a Reset or a Terminate; ask again in a moment", s.state.Run.Name)
	}
	return view, nil
}

func onQuery[Answer any](ctx workflow.Context, s *shell, name, description string, answer func(lifecycle.View) Answer) error {
	return workflow.SetQueryHandlerWithOptions(ctx, name, func() (none Answer, _ error) {
		view, failure := s.view(name)
		if failure != nil {
			return none, activities.Failure(failure)
		}
		return answer(view), nil
	}, workflow.QueryHandlerOptions{Description: description})
}

func onQueryWith[Question, Answer any](ctx workflow.Context, s *shell, name, description string, answer func(lifecycle.View, Question) (Answer, *api.Error)) error {
	return workflow.SetQueryHandlerWithOptions(ctx, name, func(question Question) (given Answer, _ error) {
		view, failure := s.view(name)
		if failure == nil {
			given, failure = answer(view, question)
		}
		if failure != nil {
			return given, activities.Failure(failure)
		}
		return given, nil
	}, workflow.QueryHandlerOptions{Description: description})
}

// onUpdate's handler returns once the request is stored. It never waits for the work.
func (s *shell) onUpdate(ctx workflow.Context, name, description string) error {
	validate := func(ctx workflow.Context, body json.RawMessage, _ *lifecycle.Execution) error {
		switch turnaway := s.state.Turnaway(); {
		// There is room for the request's options, and for indenting.
		case len(body) > 2*api.MaxSpecBytes || !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")):
			return failf(api.InvalidSpec, "the input must be one JSON object of at most %d KiB. %s", api.MaxSpecBytes>>10, description)
		case wasReset(ctx):
			return activities.Failure(lifecycle.Busy("the cluster's workflow has just been reset"))
		case turnaway != nil:
			return activities.Failure(turnaway)
		default:
			return nil
		}
	}
	handle := func(ctx workflow.Context, body json.RawMessage, waiter *lifecycle.Execution) (api.Accepted, error) {
		request := lifecycle.Requested{ID: workflow.GetCurrentUpdateInfo(ctx).ID, Update: name, Body: body, Waiter: waiter}
		ctx, _ = workflow.NewDisconnectedContext(ctx)
		if s.earlier != nil {
			if accepted, err := s.earlier.Update(ctx, request); !errors.Is(err, format1.ErrLeft) {
				return accepted, err
			}
		}
		s.weigh(request)
		s.post(request)
		await(ctx, func() bool { return s.answers[request.ID].ID != "" })
		answer := s.answers[request.ID]
		delete(s.answers, request.ID)
		if answer.Refusal != nil {
			return api.Accepted{}, activities.Failure(answer.Refusal)
		}
		return answer.Accepted, nil
	}
	return workflow.SetUpdateHandlerWithOptions(ctx, name, handle, workflow.UpdateHandlerOptions{Validator: validate, Description: description})
}
