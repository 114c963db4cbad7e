package chaos

import (
	"net/http"
	"slices"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/test/harness"
)

// freezes stops the worker with SIGSTOP once in each chapter, and starts another. The first goes on when the chapter's work has ended.
// It is stopped before it hears of a write, or of the look-up that follows, on which its next write would rest.
func freezes(seed uint64) disturbance {
	return func(r *run, writes []point) {
		chosen := pick(writes, seed, chaptersOf(writes))
		var frozen *harness.Worker
		var awaitsLookUp bool
		var lastWrite time.Time
		freeze := func(when string) {
			if awaitsLookUp = false; frozen != nil {
				return
			}
			frozen = r.workers[len(r.workers)-1]
			assert.NoError(r.t, frozen.Process.Signal(syscall.SIGSTOP))
			r.strike("froze the worker " + when)
			r.mend <- r.startWorker
		}
		r.and(func(at point) bool {
			if slices.Contains(chosen, at) {
				if awaitsLookUp = lot(seed, at)%2 == 0; !awaitsLookUp {
					freeze("after " + at.String())
				}
			}
			return false
		})
		r.before = func(c call, _ *http.Request, _ http.ResponseWriter) bool {
			r.locked(func() {
				if !c.write && awaitsLookUp {
					freeze("during " + r.chapter + ": " + c.name)
				} else if c.write && c.kind != "PUT leases" && c.kind != "PATCH leases" {
					lastWrite = time.Now()
				}
			})
			return false
		}
		r.epilogue = func() (played bool) {
			var late *harness.Worker
			r.locked(func() { late, awaitsLookUp, lastWrite = frozen, false, time.Now() })
			if late == nil {
				return false
			}
			require.NoError(r.t, late.Process.Signal(syscall.SIGCONT))
			// Within a heartbeat's timeout, Temporal has told each of its attempts that it is over.
			r.await("the late worker has had its time", func() (quiet bool) {
				r.locked(func() { quiet = time.Since(lastWrite) > heartbeatTimeout })
				return quiet
			})
			late.Kill()
			r.locked(func() { frozen = nil })
			return true
		}
	}
}
