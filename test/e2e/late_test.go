package e2e

import (
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
	"github.com/slipway-eks/slipway/test/harness"
)

func TestFrozenWorkerWritesNothingWhenItWakes(t *testing.T) {
	w := newWorld(t)
	w.ownersCluster("legacy", "CONFIG_MAP")
	before := w.Resources()
	frozen := w.StartWorker(harness.QuickTakeover)
	// It is frozen between finding that a role is missing and making it. The answer reaches its socket meanwhile.
	making := w.Inject(awsfront.Fault{Kind: awsfront.HoldAfter, Action: "CreateRole", Count: 1})
	request := w.start(imported("legacy", ""))
	w.awaitFault(making)
	looking := w.Inject(awsfront.Fault{Kind: awsfront.HoldAfter, Action: "GetRole", Count: 1})
	w.clearFault(making)
	w.awaitFault(looking)
	require.NoError(t, frozen.Process.Signal(syscall.SIGSTOP))
	w.clearFault(looking)

	w.StartWorker(harness.QuickTakeover)
	harness.Must(request.Wait(w.Context()))(t)
	w.detach("legacy")

	ended := regexp.MustCompile(`Activity error.*ActivityType=EnsureAccessRoles`)
	require.Empty(t, w.WritesDuring(func() {
		require.NoError(t, frozen.Process.Signal(syscall.SIGCONT))
		w.Eventually("the late attempt has ended", func() bool { return ended.MatchString(frozen.Log()) })
	}))
	require.Equal(t, before, w.Resources())
}
