package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/watcher"
)

// stagesUntilRest lets all succeed, and lists the stages that have run.
func (w *world) stagesUntilRest() (stages []Stage) {
	for len(w.tasks) > 0 {
		if running, ok := w.tasks[0].Effect.(RunStage); ok {
			stages = append(stages, running.Stage)
		}
		w.finish(0, nil)
	}
	return stages
}

func asleep(t *testing.T) *world {
	w := ready(t, "a")
	w.send(SleepAsked{})
	require.Equal(t, []Stage{StageUnwatch, StageSleep, StageRecord}, w.stagesUntilRest())
	require.Equal(t, api.PhaseSleeping, w.phase())
	return w
}

func TestOnlyAChangeOrAWakeWakes(t *testing.T) {
	for name, c := range map[string]struct {
		do   func(*world)
		want []Stage
	}{
		"a second sleep": {func(w *world) { w.send(SleepAsked{}) }, nil},
		"a reconcile":    {func(w *world) { w.send(Reconciled{}) }, nil},
		"a Reset":        {(*world).reset, nil},
		"the same spec":  {func(w *world) { w.ask(wish{}) }, nil},
		"a wake":         {func(w *world) { w.send(WakeAsked{}) }, []Stage{StageWake, StageCheck, StageRecord}},
		"a new spec":     {func(w *world) { w.ask(wish{Install: "b"}) }, []Stage{StageWake, StageConverge}},
		"an upgrade":     {func(w *world) { w.ask(wish{Upgrade: true}) }, []Stage{StageWake, StageConverge, StageUpgrade, StageRecord}},
		"a detach":       {func(w *world) { w.ask(wish{Delete: api.ActionDetach}) }, []Stage{StageWake, StageDetach}},
		"a destroy":      {func(w *world) { w.ask(wish{Delete: api.ActionDestroy}) }, []Stage{StageWake, StageSurvey, StageDrain, StageSilence, StageResurvey, StageDestroy}},
		"forgetting it":  {func(w *world) { w.ask(wish{Delete: api.ActionForget}) }, nil},
	} {
		w := asleep(t)
		c.do(w)
		assert.Equal(t, c.want, w.stagesUntilRest(), name)
		assert.Empty(t, w.Waiters, name)
		assert.Empty(t, w.announced, name)
	}
}

func TestWakeThatFailsStopsNeitherTheCureNorADestroy(t *testing.T) {
	w := asleep(t)
	w.ask(wish{Install: "b"})
	w.finish(w.reach(stage(StageWake)), api.Errorf(api.Unavailable, "shut out"))
	require.Equal(t, []Stage{StageConverge}, w.stagesUntilRest())
	require.Equal(t, api.PhaseWaking, w.phase())
	w.fireTimer()
	w.settle()
	require.Equal(t, api.PhaseReady, w.phase())
	require.Empty(t, w.Waiters)

	w = asleep(t)
	w.ask(wish{Delete: api.ActionDestroy})
	w.finish(w.reach(stage(StageWake)), api.Errorf(api.Unavailable, "gone"))
	w.settle()
	require.Equal(t, api.PhaseDestroyed, w.phase())
}

func TestScheduleIsFollowedAndAMissedWakeIsMadeUp(t *testing.T) {
	w := ready(t)
	w.Desired.Record.Spec.Sleep = api.Sleep{At: "0 20 * * *", WakeAt: "0 7 * * *"}
	for w.send(Reconciled{}); w.phase() == api.PhaseReady; w.settle() {
		if w.settle(); w.now.Hour() > 20 {
			require.FailNow(t, "it is still awake")
		}
		w.fireTimer()
	}
	require.Equal(t, "20:00", w.now.Format("15:04"))
	require.Equal(t, "Jan 2 07:00", w.timer.Format("Jan 2 15:04"), "no check is due meanwhile")

	w.send(Paused{})
	w.settle()
	w.now = w.now.Add(14 * time.Hour)
	w.restart()
	require.Empty(t, w.stagesUntilRest())
	w.send(Resumed{})
	w.settle()
	require.Equal(t, api.PhaseReady, w.phase())

	w.send(SleepAsked{})
	w.settle()
	w.fireTimer()
	w.settle()
	require.Equal(t, api.PhaseSleeping, w.phase(), "a sleep by hand lasts until the next wake")
}

func TestImagesMoveOnceInAWindowAndNeverWakeACluster(t *testing.T) {
	asked := func(w *world) (times []string) {
		w.Desired.Record.Spec.Maintenance = api.Maintenance{NodeImage: api.ImagesAuto, Windows: []api.Window{{Cron: "0 2 * * *", Duration: "1h"}}}
		for w.send(Reconciled{}); w.now.Hour() < 5; w.fireTimer() {
			for ; len(w.tasks) > 0; w.finish(0, nil) {
				if judge, ok := w.tasks[0].Effect.(Judge); ok {
					require.Contains(t, string(judge.Request.Body), `"upgradeNodeImage":true`)
					times = append(times, w.now.Format("15:04"))
				}
			}
			if w.timer.Day() > 1 {
				break
			}
		}
		return times
	}
	assert.Equal(t, []string{"02:00"}, asked(ready(t)))
	assert.Empty(t, asked(asleep(t)))
}

func TestEachTroubleIsAnnouncedOnce(t *testing.T) {
	w := ready(t, "a")
	digest := func(news watcher.Digest) {
		w.send(Digest{Digest: news, ClusterID: w.Desired.Record.ID, Epoch: w.watcher})
	}
	for range 2 {
		digest(watcher.Digest{Unhealthy: map[string]string{"a": "crashing"}, Events: []api.Event{{Reason: api.EventDriftContested}}})
		w.restart()
	}
	degradedAt := w.Status().DegradedAt
	digest(watcher.Digest{})
	require.NotZero(t, degradedAt)
	require.Equal(t, degradedAt, w.Status().DegradedAt, "a rollout's soak reads it afterwards")
	w.Calendar = cluster.Calendar{{Version: "1.33", Tier: api.SupportStandard, StandardEnds: w.now.AddDate(0, 0, 70)}}
	for range 7 {
		w.now = w.now.AddDate(0, 0, 9)
		digest(watcher.Digest{})
	}
	assert.Equal(t, []api.NotificationReason{api.NotifyDriftContested, api.NotifyDegraded, api.NotifyRecovered, api.NotifySupportEnding, api.NotifySupportEnding}, w.announced)
}
