package bench

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/test/harness"
)

var scaleSize = flag.Int("scale", 1000, "the size of BenchmarkScale's fleet, at least 20")

// crowd is a fleet of imported clusters that one API server plays.
type crowd struct {
	*harness.World
	*tenants
	owner   harness.Owner
	workers []*harness.Worker
	size    int
}

// BenchmarkScale runs 1,000 clusters' workflows and watchers on two workers, with the default timeouts.
func BenchmarkScale(b *testing.B) {
	w, many := harness.New(b), *scaleSize
	c := &crowd{World: w, owner: w.SelfManaged("bench-" + w.ID)}
	c.tenants = newTenants(w, c.owner)
	w.Extra = []string{"KUBECONFIG=" + c.kubeconfig(w, many)}
	// A timed check's cost is Fleet's to measure.
	const config = "checkInterval: 24h"
	c.workers = []*harness.Worker{w.StartWorker(config), w.StartWorker(config)}
	idleProcessor, idleMemory := c.measureRest()
	var processor, memory []float64
	for _, size := range []int{many / 10, many} {
		c.growTo(size)
		used, held := c.measureRest()
		processor, memory = append(processor, (used-idleProcessor)*day.Seconds()/float64(size)), append(memory, (held-idleMemory)/float64(size))
		note(b, fmt.Sprintf("At %d clusters: each one's processor time in a day", size), seconds(processor[len(processor)-1]))
		note(b, "Its live heap and stacks", mebibytes(memory[len(memory)-1]))
	}
	atMost(b, "A cluster's processor time in the larger fleet, over the smaller", ratio(processor[1], processor[0]), 1.2)
	atMost(b, "The same for memory", ratio(memory[1], memory[0]), 1.2)
	note(b, "A repair, p50", milliseconds(c.measureRepairs()))

	start := time.Now()
	c.workers[0].Kill()
	c.awaitWatched(time.Now().Add(time.Second))
	note(b, "From one worker's SIGKILL until the other watches all", seconds(time.Since(start).Seconds()))
	start = time.Now()
	c.workers[0] = w.StartWorker(config)
	w.Eventually("the watchers are spread", func() bool { return c.workers[0].Metric("slipway_watchers") >= 0.47*float64(many) })
	note(b, "From its restart until it has its half, within 6%", seconds(time.Since(start).Seconds()))
	c.awaitWatched(time.Now())

	for i := many - many/20; i < many; i++ {
		c.hanging.Store(i, true)
	}
	w.Eventually("the dead clusters are being checked", func() bool { return c.sum("slipway_watchers") <= float64(many-many/20) })
	note(b, "A repair while one cluster in 20 hangs, p50", milliseconds(c.measureRepairs()))
}

func (c *crowd) sum(metric string) (total float64) {
	for _, worker := range c.workers {
		total += worker.Metric(metric)
	}
	return total
}

func (c *crowd) awaitWatched(since time.Time) {
	c.Eventually("every cluster is watched", func() bool { return c.watchedSince(since) == c.size })
}

// growTo gives the first ten clusters an object to repair.
func (c *crowd) growTo(size int) {
	start := time.Now()
	inParallel(c.World, size-c.size, func(i int) error {
		i += c.size
		spec := api.Spec{Name: memberName(i), Mode: api.ModeImported, KubeContext: memberName(i), Controllers: []string{"-service", "-volume", "-dns"}}
		if i < repaired {
			spec.Addons = []api.Addon{{Name: "probe", Namespace: memberName(i), Manifests: []json.RawMessage{json.RawMessage(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe"}}`)}}}
		}
		_, err := c.owner.CoreV1().Namespaces().Create(c.T.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: kubeSystemOf(i)}}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		applied, err := c.Temporal.UpdateWithStartWorkflow(c.T.Context(), client.UpdateWithStartWorkflowOptions{
			StartWorkflowOperation: c.Temporal.NewWithStartWorkflowOperation(client.StartWorkflowOptions{
				ID: api.ClusterWorkflowID(spec.Name), TaskQueue: api.TaskQueue, WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_FAIL,
			}, api.WorkflowReconcileCluster),
			UpdateOptions: client.UpdateWorkflowOptions{UpdateName: api.UpdateApply, Args: []any{api.ApplyRequest{Spec: spec}}, WaitForStage: client.WorkflowUpdateStageCompleted},
		})
		if err == nil {
			err = applied.Get(c.T.Context(), nil)
		}
		if err != nil {
			return err
		}
		// Otherwise all would be imported at once, and time out together.
		return wait.PollUntilContextTimeout(c.T.Context(), 100*time.Millisecond, harness.Patience, true, func(context.Context) (bool, error) {
			return c.watchedSince(time.Time{}) > i-16, nil
		})
	})
	c.size = size
	c.awaitWatched(time.Now())
	c.T.Logf("%d clusters after %s", size, time.Since(start))
}

const repaired = 10

// measureRest returns the workers' processor time in a second, and their memory.
func (c *crowd) measureRest() (processor, memory float64) {
	// A page of metrics lists the fleet, which is not what is measured.
	used := func() (seconds float64) {
		for _, worker := range c.workers {
			stat := strings.Fields(string(harness.Must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", worker.Process.Pid)))(c.T)))
			seconds += (harness.Must(strconv.ParseFloat(stat[13], 64))(c.T) + harness.Must(strconv.ParseFloat(stat[14], 64))(c.T)) / 100
		}
		return seconds
	}
	before := used()
	time.Sleep(restWindow)
	processor = (used() - before) / restWindow.Seconds()
	for _, worker := range c.workers {
		memory += liveBytes(worker)
	}
	return processor, memory
}

func (c *crowd) measureRepairs() float64 {
	var times []float64
	for i := range min(repaired, c.size) {
		maps, start := c.owner.CoreV1().ConfigMaps(memberName(i)), time.Now()
		require.NoError(c.T, maps.Delete(c.Context(), "probe", metav1.DeleteOptions{}))
		times = append(times, 1000*timeUntil(c.World, start, func() bool {
			_, err := maps.Get(c.Context(), "probe", metav1.GetOptions{})
			return err == nil
		}).Seconds())
	}
	return median(times)
}
