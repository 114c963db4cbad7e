package rollout_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/rollout"
	"github.com/slipway-eks/slipway/internal/rollout/rollouttest"
)

// stage has the clusters dev-1, dev-2, prod-1, prod-2 and prod-3, and a clock.
type stage struct {
	t *testing.T
	*rollouttest.Fleet
	now  time.Time
	runs map[string]*rollout.State
}

func newStage(t *testing.T) *stage {
	s := &stage{t: t, Fleet: &rollouttest.Fleet{}, now: time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC), runs: map[string]*rollout.State{}}
	for _, name := range everyone() {
		env, _, _ := strings.Cut(name, "-")
		s.Add(name, api.Labels{"env": env})
	}
	s.Rollouts = func(name string, claim rollout.Claim) rollout.Hold { return s.runs[name].Holds(claim) }
	return s
}

func everyone() []string { return []string{"dev-1", "dev-2", "prod-1", "prod-2", "prod-3"} }

func twoWaves(name string) api.Rollout {
	return api.Rollout{
		Name: name, Change: api.RolloutChange{Patch: fmt.Appendf(nil, `{"labels": {"new": %q}}`, name)},
		Waves: []api.Wave{{Select: api.Labels{"env": "dev"}, Soak: "30m"}, {Select: api.Labels{"env": "prod"}, Parallel: 2}},
	}
}

func (s *stage) begin(asked api.Rollout) (*rollout.State, error) {
	listings, _ := s.List(s.t.Context())
	state, err := rollout.Begin(asked, listings, api.Author{}, s.now)
	s.runs[asked.Name] = &state
	return &state, err
}

func (s *stage) start(asked api.Rollout) *rollout.State {
	state, err := s.begin(asked)
	require.NoError(s.t, err)
	return state
}

// step takes the state through JSON, as a new run does. meanwhile runs between a batch and its results.
func (s *stage) step(state *rollout.State, meanwhile func()) (busy bool) {
	encoded, err := json.Marshal(state)
	require.NoError(s.t, err)
	*state = rollout.State{}
	require.NoError(s.t, json.Unmarshal(encoded, state))
	batch, _ := state.Next(s.now)
	var results []rollout.Result
	for _, task := range batch.Tasks {
		results = append(results, batch.Do(s.t.Context(), s.Fleet, task, s.now))
	}
	meanwhile()
	state.Note(s.now, batch, results)
	if state.Course == api.RolloutRunning {
		require.LessOrEqual(s.t, strings.Count(states(state), "Changing"), int(max(1, state.Rollout.Waves[state.Wave].Parallel)), "too many are in flight")
	}
	return len(batch.Tasks) > 0
}

func (s *stage) pass(length time.Duration, runs ...*rollout.State) {
	for end := s.now.Add(length); s.now.Before(end); s.now = s.now.Add(20 * time.Second) {
		for _, state := range runs {
			for s.step(state, func() {}) {
			}
		}
	}
}

func (s *stage) signal(state *rollout.State, name string, wave int) {
	state.Hear(s.now, rollout.Signal{Name: name, Approval: api.Approval{Wave: wave}})
}

func states(state *rollout.State) string {
	var all []string
	for _, member := range state.Members {
		all = append(all, string(member.State))
	}
	return string(state.Phase()) + ": " + strings.Join(all, " ")
}

// changed names the clusters that have a rollout's label.
func (s *stage) changed() (names []string) {
	for _, name := range everyone() {
		s.With(name, func(c *rollouttest.Cluster) {
			if c.Desired.Record.Spec.Labels["new"] != "" {
				names = append(names, name)
			}
		})
	}
	return names
}

func reasons(state *rollout.State) (all []api.NotificationReason) {
	for _, notice := range state.Outbox {
		all = append(all, notice.Notification.Reason)
	}
	return all
}

func TestMembersAreFixedOrRefusedAtTheStart(t *testing.T) {
	for want, change := range map[string]func(*api.Rollout){
		"these clusters are in no wave: prod-1, prod-2, prod-3": func(r *api.Rollout) { r.Waves = r.Waves[:1] },
		"wave 1 selects no member":                              func(r *api.Rollout) { r.Waves = []api.Wave{{Select: api.Labels{"env": "deev"}}, {}} },
		"selects no cluster":                                    func(r *api.Rollout) { r.Select = api.Labels{"team": "none"} },
		"these do not: other":                                   func(r *api.Rollout) { r.Change = api.RolloutChange{Specs: []api.Spec{{Name: "other"}}} },
	} {
		asked := twoWaves("a")
		change(&asked)
		_, err := newStage(t).begin(asked)
		assert.ErrorContains(t, err, want)
	}
	s := newStage(t)
	s.With("prod-3", func(c *rollouttest.Cluster) { c.Blocked = true })
	state := s.start(twoWaves("a"))
	s.pass(time.Minute, state)
	assert.Equal(t, "Refused: Pending Pending Pending Pending Failed", states(state))
	assert.Empty(t, s.Sent())
}

func TestWavesSoakAndAnApprovalCountsOnlyForItsWave(t *testing.T) {
	s, asked := newStage(t), twoWaves("a")
	asked.Waves[0].Approve, asked.Waves[1].Approve = true, true
	state := s.start(asked)
	s.Add("late", api.Labels{"env": "dev"})
	s.pass(time.Minute, state)
	s.signal(state, api.SignalApprove, 2)
	s.signal(state, api.SignalApprove, 0)
	s.pass(time.Minute, state)
	require.Equal(t, "AwaitingApproval: Pending Pending Pending Pending Pending", states(state))
	s.signal(state, api.SignalApprove, 1)
	s.signal(state, api.SignalApprove, 2)
	s.pass(30*time.Minute, state)
	require.Equal(t, "Running: Soaking Soaking Pending Pending Pending", states(state))
	s.pass(3*time.Minute, state)
	s.signal(state, api.SignalApprove, 1)
	s.pass(time.Minute, state)
	require.Equal(t, "AwaitingApproval: Done Done Pending Pending Pending", states(state))
	s.signal(state, api.SignalApprove, 2)
	s.pass(5*time.Minute, state)
	assert.Equal(t, "Done: Done Done Done Done Done", states(state))
	assert.Equal(t, everyone(), s.Sent())
	assert.Equal(t, []api.NotificationReason{api.NotifyApprovalWaiting, api.NotifyApprovalWaiting, api.NotifyRolloutEnded}, reasons(state))
}

func TestMembersThatRestOrAreOutsideTheirWindowAreWaitedFor(t *testing.T) {
	s := newStage(t)
	s.With("dev-1", func(c *rollouttest.Cluster) { c.Phase = api.PhaseSleeping })
	s.With("prod-1", func(c *rollouttest.Cluster) { c.Paused = true })
	s.With("prod-2", func(c *rollouttest.Cluster) {
		c.Desired.Record.Spec.Maintenance.Windows = []api.Window{{Cron: "0 16 * * *", Duration: "1h"}}
	})
	state := s.start(twoWaves("a"))
	s.pass(2*time.Hour, state)
	require.Equal(t, "Running: Waiting Soaking Pending Pending Pending", states(state), "no timeout runs, and it takes no place")
	require.Equal(t, "waits while it is asleep", state.Members[0].Message)
	s.With("dev-1", func(c *rollouttest.Cluster) { c.Phase = api.PhaseReady })
	s.pass(time.Hour, state)
	require.Equal(t, "Running: Done Done Waiting Waiting Soaking", states(state))
	require.Equal(t, "waits for its maintenance window, at 2027-01-04T16:00:00Z", state.Members[3].Message)
	s.With("prod-1", func(c *rollouttest.Cluster) { c.Paused = false })
	s.pass(70*time.Minute, state)
	assert.Equal(t, "Done: Done Done Done Done Done", states(state))
}

func TestFailureHaltsAndResumeTriesAgain(t *testing.T) {
	s := newStage(t)
	s.With("dev-1", func(c *rollouttest.Cluster) { c.Bad = true })
	state := s.start(twoWaves("a"))
	s.pass(time.Hour, state)
	require.Equal(t, "Halted: Failed Waiting Pending Pending Pending", states(state))
	require.Equal(t, "dev-1 has failed: a pod crashes", state.Message)
	s.With("dev-1", func(c *rollouttest.Cluster) { c.Bad = false })
	s.signal(state, api.SignalResume, 0)
	s.pass(10*time.Minute, state)
	// It is healthy again by the next look.
	s.With("dev-2", func(c *rollouttest.Cluster) { c.DegradedAt = s.now })
	s.pass(time.Hour, state)
	require.Equal(t, "Halted: Soaking Failed Pending Pending Pending", states(state))
	s.signal(state, api.SignalResume, 0)
	s.pass(29*time.Minute, state)
	require.Equal(t, "Running: Soaking Soaking Pending Pending Pending", states(state), "the soak starts anew")
	s.pass(10*time.Minute, state)
	s.signal(state, api.SignalUndo, 0)
	s.pass(10*time.Minute, state)
	assert.Equal(t, "Undone: Undone Undone Undone Undone Undone", states(state), "also after its end")
	assert.Empty(t, s.changed())
}

func TestUndoGoesBackwardsAndLeavesWhatSomeoneHasChanged(t *testing.T) {
	s, asked := newStage(t), twoWaves("a")
	asked.OnFailure = api.OnFailureUndo
	s.With("prod-1", func(c *rollouttest.Cluster) { c.Bad, c.LoseReplies = true, 2 })
	s.With("prod-3", func(c *rollouttest.Cluster) { c.Paused = true })
	state := s.start(asked)
	s.pass(10*time.Minute, state)
	s.With("dev-2", func(c *rollouttest.Cluster) { c.Change(c.Desired.Record.Spec, "") })
	s.pass(time.Hour, state)
	assert.Equal(t, "Undone: Undone Kept Undone Undone Pending", states(state))
	assert.Equal(t, []string{"dev-1", "dev-2", "prod-1", "prod-2", "prod-1", "prod-2", "dev-1"}, s.Sent())
	assert.Equal(t, "someone has changed it meanwhile, in generation 3", state.Members[1].Message)
}

func TestMemberThatNeverBecomesReadyTimesOut(t *testing.T) {
	s := newStage(t)
	state := s.start(twoWaves("a"))
	s.pass(time.Second, state)
	s.With("dev-1", func(c *rollouttest.Cluster) { c.Phase = api.PhaseUpgrading })
	s.pass(29*time.Minute, state)
	require.Equal(t, api.RolloutRunning, state.Phase())
	s.pass(3*time.Minute, state)
	assert.Equal(t, "dev-1 has failed: it was not Ready within 30m0s", state.Message)
}

func TestWholeSpecsDoNotUndoALaterChange(t *testing.T) {
	s := newStage(t)
	spec := api.Spec{Name: "dev-1", Labels: api.Labels{"new": "a"}}
	state := s.start(api.Rollout{Name: "a", Change: api.RolloutChange{Specs: []api.Spec{spec}}, Waves: []api.Wave{{Approve: true}}})
	s.pass(time.Minute, state)
	s.With("dev-1", func(c *rollouttest.Cluster) { c.Change(c.Desired.Record.Spec, "") })
	s.signal(state, api.SignalApprove, 1)
	s.pass(time.Minute, state)
	assert.Contains(t, state.Message, "the whole spec would undo that")
	assert.Empty(t, s.Sent())
}

// Two rollouts go through the fleet in random turns, with lost replies, pauses, and signals in the middle of a batch.
func TestAnyOrderOfTwoRollouts(t *testing.T) {
	var endings []api.RolloutPhase
	for seed := range uint64(60) {
		s, random := newStage(t), rand.New(rand.NewPCG(seed, 0))
		var runs []*rollout.State
		for _, name := range []string{"a", "b"} {
			asked := twoWaves(name)
			asked.Waves[0].Soak = "2m"
			runs = append(runs, s.start(asked))
		}
		for range 150 {
			state, name := runs[random.IntN(2)], everyone()[random.IntN(5)]
			s.step(state, func() {
				switch draw := random.IntN(100); {
				case draw < 15:
					s.With(name, func(c *rollouttest.Cluster) { c.Paused = draw < 6 })
				case draw < 20:
					s.With(name, func(c *rollouttest.Cluster) { c.LoseReplies = 1 })
				case draw < 30:
					s.signal(state, []string{api.SignalPause, api.SignalResume, api.SignalResume}[draw%3], 0)
				case draw == 30:
					s.signal(state, api.SignalUndo, 0)
				}
			})
			s.now = s.now.Add(5 * time.Second)
			for i := range everyone() {
				inFlight := func(state *rollout.State) bool {
					return state.Members[i].Sent && (state.Members[i].State == api.MemberChanging || state.Members[i].State == api.MemberUndoing)
				}
				require.False(t, inFlight(runs[0]) && inFlight(runs[1]), "seed %d: both work on %s", seed, everyone()[i])
			}
		}
		for _, name := range everyone() {
			s.With(name, func(c *rollouttest.Cluster) { c.Paused = false })
		}
		for _, state := range runs {
			s.signal(state, api.SignalResume, 0)
		}
		s.pass(time.Hour, runs...)
		for _, state := range runs {
			require.True(t, state.Phase().Ended(), "seed %d: %s", seed, states(state))
			endings = append(endings, state.Phase())
			for _, member := range state.Members {
				s.With(member.Name, func(c *rollouttest.Cluster) {
					made := len(slices.DeleteFunc(c.Generations(), func(each api.Generation) bool { return each.Rollout != state.Rollout.Name }))
					require.Equal(t, map[api.MemberState]int{api.MemberDone: 1, api.MemberKept: 1, api.MemberUndone: 2}[member.State], made, "seed %d: %s is %s", seed, member.Name, member.State)
				})
			}
		}
	}
	assert.Subset(t, endings, []api.RolloutPhase{api.RolloutDone, api.RolloutUndone})
}

func TestUndoKeepsWhatSomeoneChangedBeforeAResume(t *testing.T) {
	s := newStage(t)
	s.With("dev-1", func(c *rollouttest.Cluster) { c.Bad = true })
	state := s.start(twoWaves("a"))
	s.pass(5*time.Minute, state)
	s.With("dev-1", func(c *rollouttest.Cluster) {
		c.Bad = false
		mended := c.Desired.Record.Spec
		mended.Labels = api.Labels{"mended": "yes"}
		c.Change(mended, "")
	})
	s.signal(state, api.SignalResume, 0)
	s.pass(5*time.Minute, state)
	s.signal(state, api.SignalUndo, 0)
	s.pass(5*time.Minute, state)
	assert.Equal(t, "Undone: Kept Undone Pending Pending Pending", states(state))
	assert.Equal(t, "1 went back, and 1 kept the change", state.Message)
}

func TestSleepIsNoSoakAndHoldsNoUndoUp(t *testing.T) {
	s := newStage(t)
	state := s.start(twoWaves("a"))
	rest := func(name string, phase api.Phase) { s.With(name, func(c *rollouttest.Cluster) { c.Phase = phase }) }
	s.pass(5*time.Minute, state)
	rest("dev-1", api.PhaseSleeping)
	s.pass(2*time.Hour, state)
	rest("dev-1", api.PhaseReady)
	s.pass(5*time.Minute, state)
	assert.Equal(t, []string{"dev-1", "dev-2"}, s.changed())
	s.pass(30*time.Minute, state)
	require.Equal(t, api.RolloutDone, state.Phase())

	rest("prod-1", api.PhaseSleeping)
	s.signal(state, api.SignalUndo, 0)
	s.pass(10*time.Minute, state)
	assert.Equal(t, "Undoing: Undone Undone Waiting Undone Undone", states(state))
}
