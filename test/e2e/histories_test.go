package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/kube"
	"github.com/slipway-eks/slipway/test/golden"
	"github.com/slipway-eks/slipway/test/harness"
)

var (
	historiesDir    = flag.String("record", "", "the new folder into which TestRecordHistories writes")
	historiesCommit = flag.String("commit", "", "the commit whose binary TestRecordHistories runs, in place of the work tree's")
)

// TestRecordHistories adds a set of histories for the replay test, and one of golden files. `make histories` runs it.
func TestRecordHistories(t *testing.T) {
	if *historiesDir == "" {
		t.Skip("only `make histories` records them")
	}
	require.NoError(t, os.Mkdir(*historiesDir, 0o750), "a set is never replaced: choose a new name")
	for name, play := range map[string]func(recorder){
		"main": recorder.mainBranches, "life": recorder.interruptedLife, "addons": recorder.troubledAddons, "messages": recorder.crowdedMessages,
		"doctor": recorder.diagnoses, "fleet": recorder.fleet,
	} {
		t.Run(name, func(t *testing.T) {
			w := recorder{newWorld(t), name, map[string]int{}}
			if *historiesCommit != "" {
				w.UseBinary(harness.Release(t, *historiesCommit))
			}
			play(w)
			w.saveClosed()
		})
	}
}

// recorder writes the histories of one scene.
type recorder struct {
	world
	scene string
	// saved counts the files of each name.
	saved map[string]int
}

// snapshot saves open runs, up to the commands of their last completed task.
func (w recorder) snapshot(label string, workflowIDs ...string) {
	for _, id := range workflowIDs {
		var events []*history.HistoryEvent
		var end int
		w.Eventually(id+" has completed a task", func() bool {
			events = w.History(id, "")
			for i, event := range events {
				if event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED || i == end && isCommand(event) {
					end = i + 1
				}
			}
			return end > 0
		})
		w.save(id, "Running-"+label, events[:end])
	}
}

func isCommand(event *history.HistoryEvent) bool {
	message := event.ProtoReflect()
	attributes := message.WhichOneof(message.Descriptor().Oneofs().ByName("attributes")).Message()
	return attributes.Fields().ByName("workflow_task_completed_event_id") != nil ||
		event.GetWorkflowExecutionUpdateAcceptedEventAttributes() != nil || event.GetWorkflowExecutionUpdateCompletedEventAttributes() != nil
}

// saveClosed saves every run of a cluster's workflow, and of the others one of each type, ending and rough length.
func (w recorder) saveClosed() {
	w.Eventually("all have ended", func() bool { return len(w.workflows(`ExecutionStatus = "Running"`).GetExecutions()) == 0 })
	shapes := map[string]bool{}
	for _, run := range slices.Backward(w.workflows("").GetExecutions()) {
		kind, execution := run.GetType().GetName(), run.GetExecution()
		events := w.History(execution.GetWorkflowId(), execution.GetRunId())
		shape := fmt.Sprintf("%s-%d", run.GetStatus(), len(events)/20)
		if scheduled := events[min(4, len(events)-1)].GetActivityTaskScheduledEventAttributes(); scheduled != nil && strings.HasPrefix(kind, "Sync") {
			shape += "-" + scheduled.GetActivityType().GetName()
		}
		if kind == api.WorkflowApplyCluster || kind == api.WorkflowDeleteCluster {
			shape = fmt.Sprintf("%s-%d", run.GetStatus(), len(events))
		}
		if kind == api.WorkflowReconcileCluster || !shapes[kind+shape] {
			shapes[kind+shape] = true
			w.save(execution.GetWorkflowId(), shape, events)
		}
	}
}

// identities name the machine that made the recording.
var identities = regexp.MustCompile(`"(identity|baseName|name)":\s*"(\d+@[^"]*|temporal-cli:[^"]*|[^"]*:[-0-9a-f]{36})"`)

func (w recorder) save(workflowID, label string, events []*history.HistoryEvent) {
	name := w.unique(events[0].GetWorkflowExecutionStartedEventAttributes().GetWorkflowType().GetName() + "-" + w.scene + "-" + label)
	text := harness.Must(temporalproto.CustomJSONMarshalOptions{}.Marshal(&history.History{Events: events}))(w.t)
	var packed bytes.Buffer
	writer := harness.Must(gzip.NewWriterLevel(&packed, gzip.BestCompression))(w.t)
	writer.Comment = workflowID
	harness.Must(writer.Write(identities.ReplaceAll(text, []byte(`"$1":"worker"`))))(w.t)
	require.NoError(w.t, writer.Close())
	require.NoError(w.t, os.WriteFile(filepath.Join(*historiesDir, name+".json.gz"), packed.Bytes(), 0o600))
}

func (w recorder) unique(name string) string {
	if w.saved[name]++; w.saved[name] > 1 {
		return fmt.Sprintf("%s.%d", name, w.saved[name])
	}
	return name
}

// saveStored adds golden files for a cluster that has just continued as new. None passes through today's types.
func (w recorder) saveStored(name string) {
	id, label := api.ClusterWorkflowID(name), w.unique(w.scene)
	add := func(kind golden.Kind, text []byte) { golden.Add(w.t, filepath.Base(*historiesDir), kind, label, text) }
	input := w.History(id, "")[0].GetWorkflowExecutionStartedEventAttributes().GetInput().GetPayloads()[0].GetData()
	add(golden.State, harness.Decode[map[string]json.RawMessage](w.t, string(input))["state"])
	var status json.RawMessage
	require.NoError(w.t, harness.Must(w.Temporal.QueryWorkflow(w.Context(), id, "", api.QueryStatus))(w.t).Get(&status))
	add(golden.Status, status)
	if w.Status(name).Phase == api.PhaseDeleting {
		return
	}
	core := w.Owner(name).CoreV1()
	for _, packed := range harness.Must(core.Secrets(kube.SystemNamespace).Get(w.Context(), "cluster", metav1.GetOptions{}))(w.t).Data {
		add(golden.Record, harness.Must(io.ReadAll(harness.Must(gzip.NewReader(bytes.NewReader(packed)))(w.t)))(w.t))
	}
	ledgers := metav1.ListOptions{LabelSelector: api.KeyAddon + "=" + api.AddonAWSAuth}
	for _, ledger := range harness.Must(core.ConfigMaps(kube.SystemNamespace).List(w.Context(), ledgers))(w.t).Items {
		add(golden.Ledger, []byte(ledger.Data["entries"]))
	}
}
