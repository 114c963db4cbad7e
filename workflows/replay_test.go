package workflows

import (
	"compress/gzip"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway-eks/slipway/activities"
)

// namingReplayer notes which workflows there are.
type namingReplayer struct {
	worker.WorkflowReplayer
	names []string
}

func (r *namingReplayer) RegisterWorkflowWithOptions(function any, options workflow.RegisterOptions) {
	r.names = append(r.names, options.Name)
	r.WorkflowReplayer.RegisterWorkflowWithOptions(function, options)
}

// activityNames notes which activities there are.
type activityNames struct {
	worker.ActivityRegistry
	names []string
}

func (r *activityNames) RegisterActivityWithOptions(_ any, options activity.RegisterOptions) {
	r.names = append(r.names, options.Name)
}

// A change that fails here would break the clusters that are running. Guard it with workflow.GetVersion.
func TestRecordedHistoriesReplay(t *testing.T) {
	plain, unmade := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{Interceptors: []interceptor.WorkerInterceptor{&SignalOrder{}}})
	require.NoError(t, unmade)
	replayer := &namingReplayer{WorkflowReplayer: plain}
	// Not the settings of the recording, which must make no difference.
	(&Workflows{HeartbeatTimeout: time.Hour, CheckInterval: time.Hour}).Register(replayer)
	registered := &activityNames{}
	activities.Register(registered, nil)
	activities.RegisterWatchers(registered, nil)
	files, err := filepath.Glob("testdata/histories/*/*.json.gz")
	require.NoError(t, err)
	for _, name := range replayer.names {
		require.Contains(t, strings.Join(files, " "), "/"+name+"-", "no set has a history of %s: add one with `make histories`", name)
	}
	for _, path := range files {
		t.Run(filepath.Base(filepath.Dir(path))+"/"+filepath.Base(path), func(t *testing.T) {
			file, err := os.Open(path)
			require.NoError(t, err)
			defer file.Close()
			unpacked, err := gzip.NewReader(file)
			require.NoError(t, err)
			history, err := client.HistoryFromJSON(unpacked, client.HistoryJSONOptions{})
			require.NoError(t, err)
			for _, event := range history.GetEvents() {
				if scheduled := event.GetActivityTaskScheduledEventAttributes(); scheduled != nil {
					require.Contains(t, registered.names, scheduled.GetActivityType().GetName(), "a task that a release left pending would never run")
				}
			}
			// A history does not hold its workflow's id, so the file's comment does.
			options := worker.ReplayWorkflowHistoryOptions{OriginalExecution: workflow.Execution{ID: unpacked.Comment}}
			require.NoError(t, replayer.ReplayWorkflowHistoryWithOptions(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), history, options))
		})
	}
}
