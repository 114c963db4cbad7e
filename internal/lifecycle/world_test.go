package lifecycle

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/schedule"
)

// wish is a request in these tests. Its zero value is an apply of the same spec.
type wish struct {
	Install   string           `json:"install,omitempty"`
	DependsOn []string         `json:"dependsOn,omitempty"`
	Remove    string           `json:"remove,omitempty"`
	Purge     bool             `json:"purge,omitempty"`
	Upgrade   bool             `json:"upgrade,omitempty"`
	Delete    api.DeleteAction `json:"delete,omitempty"`
	DryRun    bool             `json:"dryRun,omitempty"`
	Invalid   bool             `json:"invalid,omitempty"`
}

// task is an effect that has not been answered yet.
type task struct {
	Effect
	// stored is what admission was given.
	stored    cluster.Stored
	cancelled bool
}

// world stands for the workflow, and for all that answers its effects.
type world struct {
	t *testing.T
	State
	now   time.Time
	tasks []task
	// effects are those of the last event.
	effects   []Effect
	timer     time.Time
	watcher   int64
	announced []api.NotificationReason
	// nodeless says that a sleep has begun, and no wake has ended since.
	nodeless bool

	wishes   map[string]wish
	answers  map[string][]Answer
	outcomes map[string][]Outcome
	// installed are the addons in the cluster, and crds those that have left something for a purge.
	installed, crds map[string]bool
	// recorded is what the cluster's own record says is under way, and recording what is being written there.
	recorded, recording cluster.Underway
}

func newWorld(t *testing.T) *world {
	w := &world{
		t: t, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), wishes: map[string]wish{}, answers: map[string][]Answer{},
		outcomes: map[string][]Outcome{}, installed: map[string]bool{}, crds: map[string]bool{},
	}
	w.send(Started{Name: "prod"})
	return w
}

// ready returns a world whose cluster has these addons, and nothing to do.
func ready(t *testing.T, addons ...string) *world {
	w := newWorld(t)
	w.ask(wish{})
	for _, name := range addons {
		w.ask(wish{Install: name})
	}
	w.settle()
	require.Equal(t, api.PhaseReady, w.phase())
	return w
}

func encode[T any](t *testing.T, value T) []byte {
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return encoded
}

// send takes the state through JSON, so that nothing can depend on what a workflow could not store.
func (w *world) send(event Event) {
	w.now = w.now.Add(time.Second)
	before := encode(w.t, w.State)
	next, effects := Next(w.State, w.now, event)
	require.Equal(w.t, string(before), string(encode(w.t, w.State)), "Next has changed its argument for %T", event)
	w.State, w.effects = State{}, effects
	require.NoError(w.t, json.Unmarshal(encode(w.t, next), &w.State))
	for _, effect := range effects {
		w.carryOut(effect)
	}
}

func (w *world) carryOut(effect Effect) {
	switch effect := effect.(type) {
	case Answer:
		w.answers[effect.ID] = append(w.answers[effect.ID], effect)
	case SetTimer:
		w.timer = effect.At
	case StartWatcher:
		w.watcher = effect.Watched.Epoch
	case CancelWatcher:
		w.watcher = 0
	case CancelPass:
		for i := range w.tasks {
			w.tasks[i].cancelled = true
		}
	case Announce:
		w.announced = append(w.announced, effect.Notification.Reason)
	case Log, CountPass, HoldUpgrade, DoubtRecords:
	default:
		if stage, ok := effect.(RunStage); ok && (stage.Stage == StageConverge || stage.Stage == StageRecord) {
			w.recording = w.Underway()
		}
		w.tasks = append(w.tasks, task{Effect: effect, stored: w.clone().Stored})
	}
}

// request makes an Update with a waiter of the same id.
func (w *world) request(asked wish) Requested {
	id := fmt.Sprint("request-", len(w.wishes))
	w.wishes[id] = asked
	request := Requested{ID: id, Update: api.UpdateApply, Body: encode(w.t, asked), Waiter: &Execution{WorkflowID: id}}
	if asked.Delete != "" {
		request.Update = api.UpdateDelete
	}
	return request
}

// ask returns the request's id once it is answered. No pass moves meanwhile.
func (w *world) ask(asked wish) string {
	request := w.request(asked)
	w.send(request)
	for len(w.answers[request.ID]) == 0 {
		at := slices.IndexFunc(w.tasks, func(open task) bool { return isA[Judge](open.Effect) || isA[Tell](open.Effect) })
		w.finish(at, nil)
	}
	return request.ID
}

func isA[E Effect](effect Effect) bool {
	_, ok := effect.(E)
	return ok
}

// admit judges as the real admission does: on a copy of what was stored when the judging began.
func admit(before cluster.Stored, asked wish) Judged {
	next := State{Stored: before}.clone().Stored
	desired := &next.Desired
	removed, present := desired.Addons.Find(asked.Remove)
	switch pending := slices.IndexFunc(next.Removals, func(removal cluster.Removal) bool { return removal.Addon.Name == asked.Remove }); {
	case asked.Invalid, asked.Delete != "" && !desired.Exists():
		return Judged{Refusal: api.Errorf(api.InvalidSpec, "no")}
	case asked.Delete != "":
		return Judged{Deletion: &Deletion{DeleteResult: api.DeleteResult{Action: asked.Delete, DryRun: asked.DryRun}}}
	case !desired.Exists():
		desired.Record.ID, desired.Record.Spec = "c0123456789", api.Spec{Name: "prod", Mode: api.ModeManaged, Version: "1.33"}
		desired.Generation++
	case asked.Install != "" && !desired.Addons.Has(asked.Install):
		desired.Addons = append(slices.Clone(desired.Addons), cluster.Addon{CatalogEntry: cluster.CatalogEntry{Name: asked.Install, DependsOn: asked.DependsOn}})
		next.Removals = without(next.Removals, func(removal cluster.Removal) bool { return removal.Addon.Name == asked.Install })
		desired.Generation++
	case present:
		desired.Addons = without(desired.Addons, removed.SamePlace)
		next.Removals = append(next.Removals, cluster.Removal{Addon: removed, Purge: asked.Purge})
		desired.Generation++
	case asked.Purge && pending >= 0:
		next.Removals[pending].Purge = true
	case asked.Purge:
		next.Removals = append(next.Removals, cluster.Removal{Addon: cluster.Addon{CatalogEntry: cluster.CatalogEntry{Name: asked.Remove}}, Purge: true})
	case asked.Upgrade:
		next.Upgrade = &cluster.Upgrade{From: desired.Record.Spec.Version, To: desired.Record.Spec.Version.Next()}
		desired.Record.Spec.Version = next.Upgrade.To
		desired.Generation++
	}
	return Judged{Change: new(ChangeBetween(before, next))}
}

// result takes a task out, does to the cluster what it was for unless it fails, and returns its answer.
func (w *world) result(at int, failure *api.Error) Event {
	done := w.tasks[at]
	w.tasks = slices.Delete(w.tasks, at, at+1)
	switch effect := done.Effect.(type) {
	case Judge:
		return admit(done.stored, w.wishes[effect.Request.ID])
	case Tell:
		for _, waiter := range effect.Notice.Waiters {
			w.outcomes[waiter.WorkflowID] = append(w.outcomes[waiter.WorkflowID], effect.Notice.Outcome)
		}
		return Told{}
	case Brief:
		return Briefed{}
	case ReadClock:
		spec := w.Desired.Record.Spec
		return ClockRead{schedule.Read(spec.Sleep, spec.Maintenance, effect.Since, w.now)}
	case Glance:
		return Glanced{Failure: failure, Sightings: cluster.Sightings{{Step: "routes", Marks: []cluster.Mark{"ec2:rtb"}}, {Step: "role", Marks: []cluster.Mark{"iam:node"}}}}
	case DrawCheck:
		return CheckDrawn{After: 10 * time.Minute}
	case RunAddon:
		if job := effect.Job; failure == nil {
			w.installed[job.Name] = job.Install != nil
			w.crds[job.Name] = job.Install != nil || w.crds[job.Name] && !job.Removal.Purge
		}
		return AddonEnded{Index: effect.Index, Failure: failure}
	case RunStage:
		if failure == nil && (effect.Stage == StageConverge || effect.Stage == StageRecord) {
			w.recorded = w.recording
		}
		w.nodeless = effect.Stage == StageSleep || w.nodeless && (effect.Stage != StageWake || failure != nil)
		return StageEnded{Failure: failure, Pause: 10 * time.Minute, Survey: cluster.Survey{Live: true, Occupied: true}, Held: w.Paused || w.Run.Pass.OnlyUnfinished}
	default:
		panic(fmt.Sprintf("%T has no answer", effect))
	}
}

func (w *world) finish(at int, failure *api.Error) { w.send(w.result(at, failure)) }

// settle lets all that is running succeed, and goes on in a new run where the state asks for one.
func (w *world) settle() {
	for range 1000 {
		switch {
		case len(w.tasks) > 0:
			w.finish(0, nil)
		case w.Ending() == Continues:
			w.restart()
		default:
			return
		}
	}
	require.FailNow(w.t, "the cluster never comes to rest")
}

// restart is continue-as-new.
func (w *world) restart() {
	w.State, w.tasks, w.timer, w.watcher = w.CarryOver(), nil, time.Time{}, 0
	w.send(Started{Name: "prod"})
}

// reset loses all that is in flight, and takes the state back as after a Reset or a Terminate.
func (w *world) reset() {
	memory := Memory{State: w.CarryOver()}
	w.State, w.tasks, w.timer, w.watcher = State{}, nil, time.Time{}, 0
	w.send(Started{Name: "prod", Recall: true})
	w.tasks = nil
	w.send(Recalled{Memory: memory})
}

func (w *world) fireTimer() {
	require.False(w.t, w.timer.IsZero(), "no timer is set")
	at := w.timer
	if w.timer = (time.Time{}); at.After(w.now) {
		w.now = at
	}
	w.send(TimerFired{At: at})
}

// reach lets all else succeed until a task that matches is running, and returns its place.
func (w *world) reach(matches func(Effect) bool) int {
	for {
		if at := slices.IndexFunc(w.tasks, func(open task) bool { return matches(open.Effect) }); at >= 0 {
			return at
		}
		require.NotEmpty(w.t, w.tasks, "the cluster is at rest")
		w.finish(0, nil)
	}
}

func stage(wanted Stage) func(Effect) bool {
	return func(effect Effect) bool { running, ok := effect.(RunStage); return ok && running.Stage == wanted }
}

func job(name string) func(Effect) bool {
	return func(effect Effect) bool { running, ok := effect.(RunAddon); return ok && running.Job.Name == name }
}

func (w *world) addonNames() []string {
	return without(slices.Sorted(maps.Keys(w.installed)), func(name string) bool { return !w.installed[name] })
}
