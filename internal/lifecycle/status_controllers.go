package lifecycle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// The versions of Kubernetes on which the controllers have been run.
const (
	oldestTested api.Version = "1.33"
	newestTested api.Version = "1.34"
)

// controllers lists every controller, with the watcher's word on those that the spec has running.
func (s *State) controllers(version api.Version) []api.ControllerStatus {
	var statuses []api.ControllerStatus
	for _, name := range api.Controllers() {
		status := api.ControllerStatus{Name: name, Reason: s.Desired.Record.WhyOff(name)}
		at := slices.IndexFunc(s.Controllers, func(reported api.ControllerStatus) bool { return reported.Name == name })
		switch {
		case status.Reason != "":
		case !s.mayWork() && !s.Upgrading:
			status.Reason = "the cluster is paused"
		case s.Rest != cluster.Awake:
			status.Reason = "the cluster sleeps"
		case s.Run.Watcher == nil:
			status.Reason = "the cluster's watcher does not run"
		case at < 0:
			status.Reason = "it is starting"
		default:
			status = s.Controllers[at]
		}
		if status.Running && (version.Compare(oldestTested) < 0 || version.Compare(newestTested) > 0) {
			status.Reason = strings.TrimPrefix(fmt.Sprintf("%s; it is tested on Kubernetes %s to %s, not on %s", status.Reason, oldestTested, newestTested, version), "; ")
		}
		statuses = append(statuses, status)
	}
	return statuses
}
