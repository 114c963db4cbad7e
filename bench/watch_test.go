package bench

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/test/harness"
)

func watchedCluster(w *harness.World, name string) harness.Owner {
	w.Run("slipway", "apply", "--yes", "-f", smallestSpec(w, name))
	owner := w.Owner(name)
	owner.AwaitWatcher("")
	return owner
}

func heal(owner harness.Owner) time.Duration {
	return owner.DeleteAndAwait("kube-system", "metrics-server", func() {})
}

// BenchmarkRepair times 200 deletions of a Deployment, each from the request to the watch event of its return.
// As many of a copy, which the benchmark itself makes again, show what the API server needs.
func BenchmarkRepair(b *testing.B) {
	w := harness.New(b)
	w.StartWorker("")
	owner := watchedCluster(w, "bench")
	deployments := owner.AppsV1().Deployments("kube-system")
	twin := harness.Must(deployments.Get(w.Context(), "metrics-server", metav1.GetOptions{}))(b)
	twin.ObjectMeta, twin.Spec.Selector.MatchLabels, twin.Spec.Template.Labels = metav1.ObjectMeta{Name: "twin"}, map[string]string{"app": "twin"}, map[string]string{"app": "twin"}
	create := func() { harness.Must(deployments.Create(w.Context(), twin, metav1.CreateOptions{}))(b) }
	create()
	times, bare := make([]float64, 200), make([]float64, 200)
	for i := range times {
		times[i] = heal(owner).Seconds() * 1000
	}
	for i := range bare {
		bare[i] = owner.DeleteAndAwait("kube-system", twin.Name, create).Seconds() * 1000
	}
	note(b, "A deleted Deployment's return, p50", milliseconds(median(times)))
	note(b, "A bare delete and create, p50", milliseconds(median(bare)))
	atMost(b, "The first over the second", ratio(median(times), median(bare)), 3)
	atMost(b, "The return, p99", milliseconds(percentile(times, 99)), 100)
	note(b, "The bare one's p99", milliseconds(percentile(bare, 99)))
}

// BenchmarkHandover times a repair that is due just as the watcher's worker ends, with the default timeouts.
func BenchmarkHandover(b *testing.B) {
	w := harness.New(b)
	watching := w.StartWorker("")
	owner := watchedCluster(w, "bench")
	for _, way := range []struct {
		signal string
		end    func(*harness.Worker)
	}{{"SIGTERM", (*harness.Worker).Stop}, {"SIGKILL", (*harness.Worker).Kill}} {
		next := w.StartWorker("")
		start := time.Now()
		way.end(watching)
		heal(owner)
		atMost(b, "To a second worker, after "+way.signal, seconds(time.Since(start).Seconds()), 15)
		watching = next
	}
}
