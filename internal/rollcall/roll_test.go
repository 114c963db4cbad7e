package rollcall

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const silence = 8 * time.Second

// fleet plays the lists that one worker gets, a second apart.
type fleet struct {
	*roll
	now     time.Time
	workers map[string]*answer
	frozen  map[string]bool
}

func newFleet(me string, loads map[string]int) *fleet {
	f := &fleet{roll: newRoll(me, silence), now: time.Unix(1e9, 0), workers: map[string]*answer{}, frozen: map[string]bool{}}
	for name, load := range loads {
		f.workers[name] = &answer{worker: name, load: load, limit: 1000}
	}
	f.pass(1)
	return f
}

// pass returns the seconds in which a sweep was due.
func (f *fleet) pass(seconds int) (sweeps []int) {
	for second := 1; second <= seconds; second++ {
		var list []answer
		for name, said := range f.workers {
			if !f.frozen[name] {
				said.count++
			}
			list = append(list, *said)
		}
		f.now = f.now.Add(time.Second)
		if f.note(f.now, list); f.sweepIsDue(f.now) {
			sweeps = append(sweeps, second)
		}
	}
	return sweeps
}

func TestOneWorkerFreesADeadOnesWatchers(t *testing.T) {
	for me, leads := range map[string]bool{"b": true, "c": false} {
		f := newFleet(me, map[string]int{"a": 1, "b": 1, "c": 1})
		f.pass(200)
		assert.Empty(t, f.pass(100), "a fleet at rest is not swept")
		f.frozen["a"] = true
		assert.Empty(t, f.pass(8))
		assert.False(t, f.mayFree(f.now, "a"))
		if sweeps := f.pass(200); leads {
			assert.Equal(t, []int{1, 2, 3, 5, 9, 17, 33, 49, 65, 81}, sweeps, "until its last polls have ended")
		} else {
			assert.Empty(t, sweeps)
		}
		assert.Equal(t, leads, f.mayFree(f.now, "a"))
		assert.False(t, f.mayFree(f.now, "c"))
	}
}

func TestNobodyIsTakenForDeadInHaste(t *testing.T) {
	f := newFleet("a", map[string]int{"a": 1, "b": 1})
	f.pass(200)
	assert.False(t, f.mayFree(f.now, "unlisted"), "it may have joined since the last list")
	assert.Equal(t, []int{9}, f.pass(9))
	assert.True(t, f.mayFree(f.now, "unlisted"))

	f.now = f.now.Add(time.Minute)
	assert.False(t, f.mayFree(f.now, "b"), "Temporal is down")
	delete(f.workers, "b")
	assert.NotEmpty(t, f.pass(16), "a task may have been lost on its way to this worker")
	assert.False(t, f.mayFree(f.now, "b"), "it may be slow to connect again")
	f.pass(1)
	assert.True(t, f.mayFree(f.now, "b"))
}

func TestWatchersAreSpreadEvenly(t *testing.T) {
	for name, row := range map[string]struct {
		own   int
		other answer
		want  int
	}{
		"a worker joins":        {1000, answer{limit: 1000}, 520},
		"a small fleet":         {3, answer{limit: 1000}, 2},
		"one cluster":           {1, answer{limit: 1000}, 1},
		"nearly even":           {104, answer{load: 96, limit: 1000}, 104},
		"the other has a limit": {100, answer{limit: 10}, 90},
		"of another pool":       {100, answer{queue: "pool", limit: 1000}, 100},
	} {
		f := newFleet("a", map[string]int{"a": row.own})
		row.other.worker, f.workers["b"] = "b", &row.other
		for range 200 {
			f.pass(1)
			moved, _ := f.excess(f.now)
			f.workers["a"].load, row.other.load = f.workers["a"].load-moved, row.other.load+moved
		}
		assert.Equal(t, row.want, f.workers["a"].load, name)
	}
	f, offered := newFleet("a", map[string]int{"a": 100, "b": 0}), 0
	for range 200 {
		f.pass(1)
		moved, _ := f.excess(f.now)
		offered += moved
	}
	assert.Equal(t, largestMove, offered, "one that keeps nothing gets one offer")
}
