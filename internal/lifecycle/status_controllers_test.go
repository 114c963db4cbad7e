package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
)

func TestControllersSayThatAVersionIsUntested(t *testing.T) {
	e := &State{Run: Run{Watcher: &Watcher{}}}
	e.Desired.Record.Spec.AWS.Region = "us-east-1"
	e.Controllers = []api.ControllerStatus{{Name: api.ControllerService, Running: true, Reason: "a limit"}}
	for version, want := range map[api.Version]string{
		"1.33": "a limit", "1.34": "a limit",
		"1.9":  "a limit; it is tested on Kubernetes 1.33 to 1.34, not on 1.9",
		"1.35": "a limit; it is tested on Kubernetes 1.33 to 1.34, not on 1.35",
	} {
		require.Subset(t, e.controllers(version), []api.ControllerStatus{
			{Name: api.ControllerService, Running: true, Reason: want}, {Name: api.ControllerVolume, Reason: "it is starting"},
		})
	}
}
