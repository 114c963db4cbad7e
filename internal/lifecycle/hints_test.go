package lifecycle

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

func listening(t *testing.T) *world {
	w := ready(t)
	w.Desired.Record.Spec.Drift.Events = true
	w.send(Hearing{Epoch: w.watcher})
	w.settle()
	return w
}

func hintOf(mark cluster.Mark) Hinted {
	return Hinted{cluster.Hint{{Mark: mark, By: "ana"}}}
}

func TestAHintIsOnlyAReasonToLook(t *testing.T) {
	missing := []cluster.StepChange{{Change: api.Change{Action: api.ChangeCreate, Kind: "route table", Name: "public"}, Step: "routes"}}
	for name, row := range map[string]struct {
		meanwhile func(*world)
		found     Glanced
		next      []Stage
		by        string
	}{
		"nothing differs":                 {func(*world) {}, Glanced{}, nil, ""},
		"drift":                           {func(*world) {}, Glanced{Changes: missing}, []Stage{StageConverge}, "ana"},
		"drift, to warn of":               {func(w *world) { w.Desired.Record.Spec.Drift.Mode = api.DriftWarn }, Glanced{Changes: missing}, nil, "ana"},
		"a failure":                       {func(*world) {}, Glanced{Failure: api.Errorf(api.Conflict, "no")}, []Stage{StageCheck}, ""},
		"what a new spec has yet to make": {func(w *world) { w.send(w.request(wish{Install: "a"})); w.finish(1, nil) }, Glanced{Changes: missing}, []Stage{StageConverge, StageUnwatch}, ""},
	} {
		w := listening(t)
		w.send(hintOf("ec2:other"))
		require.Empty(t, w.tasks, name)
		w.send(hintOf("ec2:rtb"))
		require.Equal(t, Glance{Steps: []cluster.StepName{"routes"}}, w.tasks[0].Effect, name)
		row.meanwhile(w)
		w.tasks = w.tasks[1:]
		w.send(row.found)
		require.Equal(t, row.next, w.stagesUntilRest(), name)
		var by string
		for _, event := range w.Events {
			by = cmp.Or(by, event.By)
		}
		require.Equal(t, row.by, by, name)
	}
}

func TestAHintOutlastsItsRun(t *testing.T) {
	w := listening(t)
	w.send(hintOf("ec2:rtb"))
	w.send(hintOf("iam:node"))
	w.tasks = nil
	w.restart()
	require.Equal(t, Glance{Steps: []cluster.StepName{"routes", "role"}}, w.tasks[0].Effect)
}

func TestTimedChecksReadLessOfAWSWhileEventsArrive(t *testing.T) {
	w := listening(t)
	depths := func(checks int) map[cluster.Depth]int {
		counts := map[cluster.Depth]int{}
		for range checks {
			w.now = w.timer
			w.send(TimerFired{At: w.timer})
			counts[w.Run.Pass.Depth]++
			w.settle()
		}
		return counts
	}
	require.Equal(t, map[cluster.Depth]int{cluster.DepthAll: 1}, depths(1), "no event could find what the pass had just made")
	require.Equal(t, map[cluster.Depth]int{cluster.DepthNone: 47, cluster.DepthAll: 1}, depths(48))
	require.Equal(t, api.EventsArriving, w.Status().DriftEvents)

	w.send(Hearing{Epoch: w.watcher, Silence: "there is no trail"})
	require.Equal(t, cluster.DepthAll, w.Run.Pass.Depth)
	w.settle()
	require.Contains(t, w.Status().Warnings[0], "there is no trail")
	require.Equal(t, map[cluster.Depth]int{cluster.DepthVital: 10, cluster.DepthAll: 2}, depths(12))

	w.send(Reconciled{})
	require.Equal(t, cluster.DepthAll, w.Run.Pass.Depth, "a person has asked")
}

func TestAHintDuringAPassIsLookedIntoAndNamesOnlyItsAuthor(t *testing.T) {
	w := listening(t)
	w.send(w.request(wish{Install: "a"}))
	w.finish(0, nil)
	w.send(Hinted{cluster.Hint{{Mark: "ec2:rtb", By: "ana"}, {Mark: "iam:node", By: "bystander"}}})
	for w.Run.Pass != nil {
		w.finish(0, nil)
	}
	at := slices.IndexFunc(w.tasks, func(waiting task) bool { _, is := waiting.Effect.(Glance); return is })
	require.Equal(t, Glance{Steps: []cluster.StepName{"routes", "role"}}, w.tasks[at].Effect, "new sightings would lack a table that was deleted")
	w.send(Glanced{Changes: []cluster.StepChange{{Step: "routes"}}})
	require.Equal(t, "ana", w.Drift[0].By)
}

func TestAFailedSightingLeavesTheChecksToReadAWS(t *testing.T) {
	w := listening(t)
	w.send(w.request(wish{Install: "a"}))
	for w.Run.Glancing == nil {
		w.finish(0, nil)
	}
	w.tasks = slices.DeleteFunc(w.tasks, func(waiting task) bool { _, is := waiting.Effect.(Glance); return is })
	w.send(Glanced{Failure: api.Errorf(api.NotReady, "the NAT gateway is pending")})
	w.settle()
	require.False(t, w.hears(), "the earlier sightings lack what the pass has made")

	w.now = w.timer
	w.send(TimerFired{At: w.timer})
	w.settle()
	require.True(t, w.hears(), "it is tried again after a check")
}
