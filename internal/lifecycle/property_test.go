package lifecycle

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/watcher"
)

// walk is one random order of events.
type walk struct {
	*world
	random *rand.Rand
	// calm is how many draws in a hundred finish a task. Only a calm walk gets far into a pass.
	calm int
	// paused is the last of pause and resume.
	paused bool
	// lost are the requests that a reset has cut off, which their senders would send again.
	lost map[string]bool
	// owed holds the addons that an accepted request has asked to remove, and whether to purge them.
	owed map[string]bool
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (w *walk) someWish() wish {
	name := oneOf(w.random, "a", "b", "c")
	if w.random.IntN(40) == 0 {
		return wish{Delete: oneOf(w.random, api.ActionDestroy, api.ActionDetach, api.ActionForget), DryRun: w.random.IntN(3) == 0}
	}
	return oneOf(w.random, wish{}, wish{}, wish{Invalid: true}, wish{Upgrade: true}, wish{Install: name}, wish{Install: name, DependsOn: []string{"a"}},
		wish{Remove: name}, wish{Remove: name, Purge: true})
}

// someEvent returns nil if what it has drawn cannot happen now.
func (w *walk) someEvent() Event {
	removing := slices.IndexFunc(w.tasks, func(open task) bool { run, ok := open.Effect.(RunAddon); return ok && run.Job.Removal != nil })
	switch draw := 60 + w.random.IntN(40); {
	case removing >= 0 && w.random.IntN(3) == 0 && w.Turnaway() == nil:
		return w.request(wish{Remove: w.tasks[removing].Effect.(RunAddon).Job.Name, Purge: true})
	case w.random.IntN(100) < w.calm && len(w.tasks) > 0:
		at := w.random.IntN(len(w.tasks))
		failure := oneOf(w.random, nil, nil, nil, nil, nil, nil, api.Errorf(api.Unavailable, "later"), api.Errorf(api.AccessDenied, "never"))
		if w.tasks[at].cancelled && w.random.IntN(2) == 0 {
			failure = api.Errorf(api.Unavailable, "cancelled")
		}
		return w.result(at, failure)
	case len(w.tasks) == 0 && !w.timer.IsZero() && w.random.IntN(3) == 0:
		return w.timerFires()
	case draw < 72 && w.Turnaway() == nil:
		return w.request(w.someWish())
	case draw < 80:
		if w.paused = w.random.IntN(3) == 0; w.paused {
			return Paused{}
		}
		return Resumed{}
	case draw < 86 && !w.timer.IsZero():
		return w.timerFires()
	case draw < 90:
		return oneOf[Event](w.random, Reconciled{}, Reconciled{}, Cancelled{}, HistoryLong{}, HistoryLong{Full: true}, SleepAsked{}, SleepAsked{}, WakeAsked{})
	case draw < 95 && w.watcher != 0:
		digest := oneOf(w.random, watcher.Digest{}, watcher.Digest{NeedsPass: "helm"}, watcher.Digest{Unhealthy: map[string]string{"a": "crashing"}})
		return oneOf[Event](w.random, WatcherEnded{Epoch: w.watcher}, Digest{Digest: digest, ClusterID: w.Desired.Record.ID, Epoch: w.watcher})
	case w.Run.Pass != nil && w.Run.Pass.Stage == StageConverge:
		return Progress{Pass: w.Passes, Steps: []api.Step{{Name: "VPC", State: api.StepRunning}}, Facts: Facts{Endpoint: &api.Endpoint{}}}
	case w.Run.Pass != nil && w.Run.Pass.Stage == StageUpgrade:
		roll := cluster.Stage{Kind: cluster.StageNodeGroupRoll}
		return Progress{Pass: w.Passes, Facts: Facts{Upgrade: oneOf(w.random, UpgradeFacts{Begun: roll}, UpgradeFacts{Passed: roll})}}
	default:
		return nil
	}
}

func (w *walk) timerFires() Event {
	fired := TimerFired{At: w.timer}
	w.timer = time.Time{}
	return fired
}

func (w *walk) step() {
	if w.Desired.Exists() && w.random.IntN(60) == 0 {
		for _, request := range w.Run.Queue {
			w.lost[request.ID] = true
		}
		w.reset()
	}
	event := w.someEvent()
	switch event.(type) {
	case nil:
		return
	case Paused, Resumed:
		event = Signals{oneOf[Event](w.random, Paused{}, Resumed{}, Reconciled{}), event}
	}
	before := w.State
	w.send(event)
	w.checkEffects(before)
	w.checkFailure(before)
	require.Equal(w.t, w.paused, w.Paused, "the last of pause and resume wins")
	if w.Ending() == Continues {
		require.Empty(w.t, without(w.tasks, func(open task) bool { return isA[DrawCheck](open.Effect) }), "a new run would lose these")
		w.settleDraws()
		w.restart()
	}
}

// settleDraws does what the workflow does within the task.
func (w *walk) settleDraws() {
	for len(w.tasks) > 0 {
		w.finish(0, nil)
	}
}

func (w *walk) checkEffects(before State) {
	t := w.t
	for _, effect := range w.effects {
		switch effect := effect.(type) {
		case Answer:
			w.noteAnswer(effect)
		case RunAddon:
			require.Nil(t, before.Deletion, "an addon is installed or removed during a deletion")
			require.False(t, before.Paused && w.Paused, "an addon is installed or removed during a pause")
			if effect.Job.Removal != nil {
				require.Contains(t, w.owed, effect.Job.Name, "a removal that was done has come back")
			}
		case RunStage:
			require.Equal(t, effect.Stage, w.Run.Pass.Stage)
			require.False(t, w.Run.Pass.Interrupted || effect.Stage == StageUpgrade && w.Upgrade == nil, "the state has moved on from the effect")
			require.False(t, before.Gone, "%s runs after the cluster has gone", effect.Stage)
			require.False(t, before.Deletion != nil && (effect.Stage == StageConverge || effect.Stage == StageUpgrade), "a deleted cluster is built again")
			require.False(t, before.Paused && w.Paused && effect.Stage == StageConverge, "a paused cluster is written to")
		case StartWatcher:
			require.False(t, w.nodeless && w.Deletion == nil, "a watcher would repair a sleeping cluster")
			require.False(t, before.Gone || before.Paused && w.Paused && w.Deletion == nil, "a watcher starts that must not")
		case Tell:
			if status := effect.Notice.Outcome.Status; status != nil {
				require.Contains(t, []api.Phase{api.PhaseReady, api.PhaseSleeping}, status.Phase, "a waiter is told of a success that the phase denies")
			}
		}
	}
	if status := w.Status(); w.Desired.Exists() {
		condition, _ := status.Condition(api.ConditionReady)
		require.Equal(t, status.Phase == api.PhaseReady, condition.Status == api.ConditionTrue)
	}
	for name := range w.owed {
		if !w.Present().Has(name) {
			require.False(t, w.installed[name] || w.owed[name] && w.crds[name], "the removal or purge of %s was dropped", name)
			delete(w.owed, name)
		}
	}
}

func (w *walk) noteAnswer(answer Answer) {
	switch asked := w.wishes[answer.ID]; {
	case answer.Refusal != nil || answer.Accepted.Generation == 1 && answer.Accepted.Changed:
	case asked.Install != "":
		delete(w.owed, asked.Install)
	case asked.Remove != "" && (asked.Purge || answer.Accepted.Changed):
		w.owed[asked.Remove] = w.owed[asked.Remove] || asked.Purge
	}
}

// checkFailure holds that only a pass that writes, or a newer request, ends a failure that has left work undone.
func (w *walk) checkFailure(before State) {
	wrote := w.Run.Pass != nil && w.Run.Pass.Work == WorkFull || before.Run.Pass != nil && before.Run.Pass.Work > WorkCheck
	tookOver := w.Desired.Generation != before.Desired.Generation || w.Deletion != nil
	if !before.CaughtUp() && (lasting(before.Failure) || before.Unmended != nil) && !wrote && !tookOver {
		require.NotNil(w.t, w.Failure, "the failure %v has gone by itself", before.Failure)
	}
}

// rest ends every disturbance, but asks for nothing: the cluster has to finish by its own timers.
func (w *walk) rest() {
	w.settle()
	w.send(Resumed{})
	for range 8 {
		if w.settle(); !w.timer.IsZero() && w.Ending() == NotEnding {
			w.fireTimer()
		}
	}
	w.settle()
}

func (w *walk) checkEnd() {
	t := w.t
	for id := range w.wishes {
		if w.lost[id] {
			continue
		}
		require.Len(t, w.answers[id], 1, "%s is not answered once", id)
		if answer := w.answers[id][0]; answer.Refusal != nil || answer.Accepted.DryRun != nil {
			require.Empty(t, w.outcomes[id])
		} else {
			require.Len(t, w.outcomes[id], 1, "the waiter of %s is not told once", id)
		}
	}
	switch {
	case !w.Desired.Exists():
	case w.Deletion != nil:
		require.Equal(t, Completes, w.Ending(), "a deletion is not tried until it succeeds")
	case w.phase() == api.PhaseDegraded:
		require.NotNil(t, w.fault())
	case w.WantsSleep:
		require.Equal(t, api.PhaseSleeping, w.phase())
		require.True(t, w.nodeless && w.watcher == 0 && w.timer.IsZero(), "it does not sleep")
		require.Equal(t, cluster.Asleep, w.recorded.Rest)
	default:
		require.False(t, w.nodeless, "a Ready cluster has no nodes")
		require.Equal(t, api.PhaseReady, w.phase(), "the cluster is idle with work undone")
		var wanted []string
		for _, instance := range w.Desired.Addons {
			wanted = append(wanted, instance.Name)
		}
		require.ElementsMatch(t, wanted, w.addonNames())
		require.NotZero(t, w.watcher, "a Ready cluster is not watched")
		require.False(t, w.timer.IsZero(), "no check is scheduled")
		require.JSONEq(t, string(encode(t, w.Underway())), string(encode(t, w.recorded)), "the cluster's record is behind")
	}
}

func TestAnyOrderOfEvents(t *testing.T) {
	var endings []api.Phase
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := &walk{world: newWorld(t), random: rand.New(rand.NewPCG(seed, 0)), lost: map[string]bool{}, owed: map[string]bool{}}
			if w.calm = oneOf(w.random, 50, 80, 95); seed%4 > 0 {
				w.world = ready(t, "a", "b")
			}
			for range 10 + w.random.IntN(220) {
				if w.step(); w.Ending() != NotEnding {
					break
				}
			}
			w.rest()
			w.checkEnd()
			endings = append(endings, w.phase())
		})
	}
	// The walks must reach what they are meant to test.
	for _, phase := range []api.Phase{api.PhaseReady, api.PhaseSleeping, api.PhaseDegraded, api.PhaseDestroyed, api.PhaseDetached, api.PhaseForgotten} {
		require.True(t, slices.Contains(endings, phase), "no walk ends %s", phase)
	}
}
