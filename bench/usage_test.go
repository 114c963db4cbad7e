package bench

import (
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/test/harness"
)

// usage is what a worker takes of its processor, of AWS and of Temporal.
type usage struct{ processorSeconds, awsCalls, iamCalls, actions, heartbeats float64 }

func (u usage) plus(v usage) usage {
	return usage{u.processorSeconds + v.processorSeconds, u.awsCalls + v.awsCalls, u.iamCalls + v.iamCalls, u.actions + v.actions, u.heartbeats + v.heartbeats}
}

func (u usage) times(factor float64) usage {
	return usage{u.processorSeconds * factor, u.awsCalls * factor, u.iamCalls * factor, u.actions * factor, u.heartbeats * factor}
}

var (
	processorTime = regexp.MustCompile(`(?m)^process_cpu_seconds_total (\S+)`)
	awsCalls      = regexp.MustCompile(`(?m)^slipway_aws_calls_total\{.*\} (\S+)`)
	iamCalls      = regexp.MustCompile(`(?m)^slipway_aws_calls_total\{.*service="IAM".*\} (\S+)`)
)

func usageDuring(w *harness.World, worker *harness.Worker, action func()) (usage, time.Duration) {
	read := func() usage {
		_, page := worker.Get("/metrics")
		return usage{
			processorSeconds: total(w.T, processorTime, page), awsCalls: sumOf(w.T, awsCalls, page), iamCalls: sumOf(w.T, iamCalls, page),
			actions: countActions(w, ""), heartbeats: countHeartbeats(w),
		}
	}
	start, before := time.Now(), read()
	action()
	length := time.Since(start)
	return read().plus(before.times(-1)), length
}

// countActions reads the server's own count of what Temporal Cloud would bill, for the types that start so.
func countActions(w *harness.World, kind string) float64 {
	samples := regexp.MustCompile(`(?m)^action\{action_type="` + kind + `.*,namespace="` + strings.ReplaceAll(w.Namespace, "-", "_") + `".*\} (\S+)`)
	return sumOf(w.T, samples, fetchPage(w, http.DefaultClient, w.TemporalMetricsURL))
}

func countHeartbeats(w *harness.World) float64 {
	return countActions(w, "grpc_RecordActivityTaskHeartbeat")
}

func fetchPage(w *harness.World, client *http.Client, address string) string {
	response, err := client.Do(harness.Must(http.NewRequestWithContext(w.Context(), http.MethodGet, address, nil))(w.T))
	require.NoError(w.T, err)
	defer response.Body.Close()
	return string(harness.Must(io.ReadAll(response.Body))(w.T))
}

// sumOf adds up the first group of each match in a page of metrics.
func sumOf(t testing.TB, samples *regexp.Regexp, page string) (sum float64) {
	for _, sample := range samples.FindAllStringSubmatch(page, -1) {
		sum += harness.Must(strconv.ParseFloat(sample[1], 64))(t)
	}
	return sum
}

// total is sumOf for a metric that must be there.
func total(t testing.TB, samples *regexp.Regexp, page string) float64 {
	sum := sumOf(t, samples, page)
	require.Positive(t, sum, "no sample matches %s", samples)
	return sum
}

// callsByOperation is the profile of a worker's calls to AWS.
func callsByOperation(worker *harness.Worker) string {
	_, page := worker.Get("/metrics")
	return strings.Join(awsCalls.FindAllString(page, -1), "\n")
}

// liveBytes goes by the collector's goal, which is so many percent over what it last found live.
func liveBytes(worker *harness.Worker) float64 {
	return worker.Metric("go_memstats_next_gc_bytes")/(1+worker.Metric("go_gc_gogc_percent")/100) + worker.Metric("go_memstats_stack_inuse_bytes")
}
