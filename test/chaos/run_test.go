package chaos

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
	"github.com/slipway-eks/slipway/test/harness"
)

const (
	// No timed check comes within a run, so none can mend what a step has left undone.
	workerConfig     = "checkInterval: 24h\ntimeouts: {heartbeat: %s, lease: 5s, retry: 1s, drain: 1m}\n"
	heartbeatTimeout = 5 * time.Second
)

// point names a distinct write across runs.
type point struct {
	chapter, name string
	// nth counts the chapter's distinct writes of that name, from 1.
	nth int
}

func (p point) String() string { return fmt.Sprintf("%s: %s (%d)", p.chapter, p.name, p.nth) }

// run is one telling of a story, in a world of its own.
type run struct {
	*harness.World
	t   *testing.T
	tap *tap
	// before and after are the disturbance. After is told of each distinct write once. Either may be nil.
	before func(c call, request *http.Request, reply http.ResponseWriter) (answered bool)
	after  func(at point) (loseReply bool)
	// epilogue, if set, may disturb a chapter that has been judged, which is then judged again.
	epilogue func() (played bool)
	faults   map[int]awsfront.Fault
	// workerEnv is for the workers alone, and workerCount is how many there are.
	workerEnv   []string
	workerCount int
	// mend holds what has to be started again. The test's own goroutine does that, whenever it waits.
	mend chan func()

	// These are the story's.
	owner  *harness.Owner
	zone   string
	report []string
	// repeat sends the user's last request again, as a recovery.
	repeat func()

	mu       sync.Mutex
	workers  []*harness.Worker
	chapter  string
	contents map[point][]string
	writes   []point
	blows    int
	// terminated counts the times that the cluster's workflow was, and noticed those that the user has acted on.
	terminated, noticed int
}

func newRun(t *testing.T) *run {
	r := &run{World: harness.New(t), t: t, workerCount: 1, mend: make(chan func(), 1), contents: map[point][]string{}}
	r.tap = openTap(t, r.AWSEndpoint)
	r.tap.landed = r.landed
	r.tap.before = func(c call, request *http.Request, reply http.ResponseWriter) bool {
		return r.before != nil && r.before(c, request, reply)
	}
	// STS keeps its own address, which a cluster's token has to name. It is never written to.
	r.workerEnv = []string{"AWS_ENDPOINT_URL=" + r.tap.aws.URL}
	return r
}

// startWorker needs the lock, so that no write comes from a worker that is not known yet.
func (r *run) startWorker() {
	r.Extra = r.workerEnv
	defer func() { r.Extra = nil }()
	r.workers = append(r.workers, r.StartWorker(fmt.Sprintf(workerConfig, heartbeatTimeout)))
}

func (r *run) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *run) landed(c call) (loseReply bool) {
	// An object that is different at each attempt, such as a new certificate, would never run out of distinct writes.
	const versionsOfAnObject = 4
	r.mu.Lock()
	defer r.mu.Unlock()
	kind := point{chapter: r.chapter, name: c.name}
	known := r.contents[kind]
	if slices.Contains(known, c.content) || c.service == serviceKubernetes && len(known) == versionsOfAnObject {
		return false
	}
	r.contents[kind] = append(known, c.content)
	at := point{r.chapter, c.name, len(known) + 1}
	r.writes = append(r.writes, at)
	return r.after != nil && r.after(at)
}

// strike counts a blow of the disturbance. It needs the lock.
func (r *run) strike(what string) {
	r.blows++
	r.t.Log(what)
}

func (r *run) await(what string, holds func() bool) {
	r.t.Helper()
	// One chapter may have a hundred failures to get through, each with its pause.
	err := wait.PollUntilContextTimeout(r.t.Context(), 200*time.Millisecond, 3*harness.Patience, true, func(context.Context) (bool, error) {
		r.recover()
		return holds(), nil
	})
	require.NoError(r.t, err, "waiting until %s", what)
}

func (r *run) recover() {
	select {
	case start := <-r.mend:
		r.locked(start)
	default:
	}
	var lost bool
	r.locked(func() { lost, r.noticed = r.terminated > r.noticed, r.terminated })
	if lost {
		r.repeat()
	}
}

// finish waits for a call of the Go client, which may need a worker that is yet to be started again.
func finish[Result any](r *run, what string, request func() (Result, error)) (result Result, err error) {
	r.t.Helper()
	outcome := make(chan error, 1)
	go func() {
		var err error
		result, err = request()
		outcome <- err
	}()
	r.await(what, func() bool { return len(outcome) > 0 })
	err = <-outcome
	return result, err
}

// telling is how a story went.
type telling struct {
	// ends holds the world after each chapter.
	ends   []census
	writes []point
}

// tell plays a story. Judge returns the world once it has come to rest after a chapter.
func (r *run) tell(s story, judge func(chapter int) census) (told telling) {
	s.prepare(r)
	r.locked(func() {
		for range r.workerCount {
			r.startWorker()
		}
	})
	defer func() {
		if r.t.Failed() {
			r.t.Logf("%s: the workers' last complaints:\n%s", r.t.Name(), r.complaints())
		}
	}()
	for i, chapter := range s.chapters {
		start := time.Now()
		r.locked(func() { r.chapter = chapter.name })
		chapter.play(r)
		played := time.Since(start)
		told.ends = append(told.ends, judge(i))
		if r.epilogue != nil && r.epilogue() {
			judge(i)
		}
		r.t.Logf("%s took %.0f s, and its census %.0f s", chapter.name, played.Seconds(), (time.Since(start) - played).Seconds())
	}
	r.locked(func() { told.writes, r.after = r.writes, nil })
	return told
}

func (r *run) complaints() string {
	var lines []string
	r.locked(func() {
		for _, worker := range r.workers {
			for line := range strings.Lines(worker.Log()) {
				if !strings.Contains(line, "level=INFO") {
					lines = append(lines, line)
				}
			}
		}
	})
	return strings.Join(lines[max(0, len(lines)-10):], "")
}

// rest waits for two equal censuses with no work in hand.
func (r *run) rest(int) census {
	var last census
	r.await("the world is at rest", func() bool {
		previous := last
		last = r.takeCensus()
		return slices.Equal(previous, last) && !last.busy()
	})
	return last
}

// match waits until the world is as the undisturbed run left it, and returns what differs once nothing moves any more.
func (r *run) match(want census) (difference string) {
	const quiet = 30 * time.Second
	moved := time.Now()
	// A census costs the sandbox more than the work that it waits for, so they are far apart.
	_ = wait.PollUntilContextCancel(r.Context(), 2*time.Second, true, func(context.Context) (bool, error) {
		r.recover()
		now := r.takeCensus()
		if previous := difference; now.busy() || previous != now.since(want) {
			moved = time.Now()
		}
		difference = now.since(want)
		return difference == "" || time.Since(moved) > quiet, nil
	})
	return difference
}
