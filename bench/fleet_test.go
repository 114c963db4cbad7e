package bench

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/test/harness"
)

var fleetSize = flag.Int("clusters", 20, "the size of BenchmarkFleet's fleet, at least 3; each cluster takes about 700 MB")

const (
	day         = 24 * time.Hour
	checksADay  = 144
	fewClusters = 2
	// restWindow is the time in which each watcher asks once whether it is still wanted.
	restWindow = 24 * time.Second
)

// BenchmarkFleet finds what a managed cluster costs: its timed checks, the time between them, and its memory.
func BenchmarkFleet(b *testing.B) {
	many := *fleetSize
	require.Greater(b, many, fewClusters)
	f := &fleet{World: harness.New(b)}
	check, checkTime, events := f.measureCheck()
	f.growTo(fewClusters)
	liveFew, residentFew := f.measureMemory()
	f.growTo(many)
	liveMany, residentMany := f.measureMemory()
	rest := f.measureRest()

	// The watcher was at work during the checks too.
	daily := rest.times(day.Seconds()).plus(check.plus(rest.times(-checkTime.Seconds())).times(checksADay))
	beats := f.watchersHeartbeats()
	daily.actions, daily.heartbeats = daily.actions+beats, daily.heartbeats+beats
	further := float64(many - fewClusters)
	note(b, fmt.Sprintf("Worker memory at %d clusters, resident", fewClusters), mebibytes(residentFew))
	note(b, fmt.Sprintf("At %d", many), mebibytes(residentMany))
	atMost(b, "For each further cluster", mebibytes((residentMany-residentFew)/further), 3)
	note(b, "The same, in live heap and stacks", mebibytes((liveMany-liveFew)/further))
	note(b, "A cluster's day: worker processor time", seconds(daily.processorSeconds))
	atMost(b, "AWS calls", plain(daily.awsCalls), 5000)
	note(b, "Those to IAM", plain(daily.iamCalls))
	atMost(b, "Temporal actions", plain(daily.actions), 400)
	note(b, "Those that are heartbeats", plain(daily.heartbeats))
	atMost(b, "History events", plain(events*checksADay), 2000)
}

type fleet struct {
	*harness.World
	owners []harness.Owner
}

func memberName(i int) string { return fmt.Sprint("bench-", i) }

func (f *fleet) add() {
	f.owners = append(f.owners, watchedCluster(f.World, memberName(len(f.owners))))
}

func (f *fleet) growTo(clusters int) {
	defer f.StartWorker("").Stop()
	for len(f.owners) < clusters {
		f.add()
	}
}

// measureCheck makes the first cluster. It returns the mean use, length and history events of the time from one timed check to the next.
func (f *fleet) measureCheck() (use usage, length time.Duration, events float64) {
	const checks = 12 // Every sixth reads all of AWS.
	worker := f.StartWorker("checkInterval: 4s")
	defer worker.Stop()
	f.add()
	// Each check ends by setting the next one's timer. Asking the worker instead would add to its processor time.
	var seen []*history.HistoryEvent
	timers := func() (count int) {
		seen = f.History(api.ClusterWorkflowID(memberName(0)), "")
		for _, event := range seen {
			if event.GetEventType() == enums.EVENT_TYPE_TIMER_STARTED {
				count++
			}
		}
		return count
	}
	awaitChecks := func(count int) {
		goal := timers() + count
		f.Eventually("the checks have run", func() bool { return timers() >= goal })
	}
	awaitChecks(2)
	f.T.Log(callsByOperation(worker))
	writes, eventsBefore := f.owners[0].Writes(), len(seen)
	require.Empty(f.T, f.WritesDuring(func() { use, length = usageDuring(f.World, worker, func() { awaitChecks(checks) }) }))
	require.Equal(f.T, writes, f.owners[0].Writes(), "a converged cluster gets no write but its Lease")
	f.T.Log(callsByOperation(worker))
	return use.times(1.0 / checks), length / checks, float64(len(seen)-eventsBefore) / checks
}

// measureMemory uses a new worker, which holds only what the clusters need, and not what provisioning left for the collector.
func (f *fleet) measureMemory() (live, resident float64) {
	worker := f.StartWorker("")
	defer worker.Stop()
	for i, owner := range f.owners {
		heal(owner)
		f.Reconcile(memberName(i))
	}
	return liveBytes(worker), worker.Metric("process_resident_memory_bytes")
}

// measureRest returns one cluster's use in a second when no check is due.
func (f *fleet) measureRest() usage {
	worker := f.StartWorker("")
	defer worker.Stop()
	for _, owner := range f.owners {
		owner.AwaitWatcher("")
	}
	// A cluster's timer, or a watcher that has met a starved API server, may bring a pass at any time.
	for range 5 {
		passes := worker.Metric("slipway_passes_total")
		use, length := usageDuring(f.World, worker, func() { time.Sleep(restWindow) })
		if worker.Metric("slipway_passes_total") == passes && use.actions == 0 {
			return use.times(1 / length.Seconds() / float64(len(f.owners)))
		}
		f.T.Logf("the fleet was not at rest: %+v", use)
	}
	require.FailNow(f.T, "the fleet never rests")
	return usage{}
}

// watchersHeartbeats is a day's. They are too rare to wait for, so it goes by the timeout that Temporal holds.
func (f *fleet) watchersHeartbeats() float64 {
	query := fmt.Sprintf(`WorkflowType = %q AND ExecutionStatus = "Running"`, api.WorkflowWatchCluster)
	watch := harness.Must(f.Temporal.ListWorkflow(f.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: query}))(f.T).GetExecutions()[0].GetExecution()
	pending := harness.Must(f.Temporal.DescribeWorkflow(f.Context(), watch.GetWorkflowId(), ""))(f.T).RawResponse.GetPendingActivities()[0]
	return day.Seconds() / (pending.GetActivityOptions().GetHeartbeatTimeout().AsDuration() * 4 / 5).Seconds()
}
