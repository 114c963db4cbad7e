package bench

import (
	"regexp"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
	"github.com/slipway-eks/slipway/test/harness"
)

var queueCalls = regexp.MustCompile(`(?m)^slipway_aws_calls_total\{operation="(?:ReceiveMessage|DeleteMessageBatch|TagQueue|ListQueueTags)".*\} (\S+)`)

// BenchmarkEvents times the repair of a deleted route, and counts an idle cluster's calls, in a region that needs two queues.
func BenchmarkEvents(b *testing.B) {
	w := harness.New(b)
	worker := w.StartWorker("")
	w.Run("slipway", "apply", "--yes", "-f", w.File("spec.yaml", "name: bench\naws: {region: eu-west-1}\ndrift: {events: true}"))
	w.AwaitStatus("bench", "hears AWS", func(status api.Status) bool { return status.DriftEvents == api.EventsArriving })
	w.Eventually("the workers can find the cluster", func() bool {
		return len(harness.Must(activities.Audience{Temporal: w.Temporal}.Interests(w.Context()))(b)["bench"].Marks) > 0
	})
	config := w.AWSConfig()
	config.Region = "eu-west-1"
	client := ec2.NewFromConfig(config)
	public := func() ec2types.RouteTable {
		return harness.Must(client.DescribeRouteTables(w.Context(), &ec2.DescribeRouteTablesInput{
			Filters: []ec2types.Filter{{Name: new("tag:" + api.KeyResource), Values: []string{"routes/public"}}},
		}))(b).RouteTables[0]
	}
	w.Inject(awsfront.Fault{Kind: awsfront.LateEvents, Delay: time.Second})
	table, start := public(), time.Now()
	harness.Must(client.DeleteRoute(w.Context(), &ec2.DeleteRouteInput{RouteTableId: table.RouteTableId, DestinationCidrBlock: new("0.0.0.0/0")}))(b)
	w.Eventually("the route is back", func() bool { return len(public().Routes) == len(table.Routes) })
	atMost(b, "A deleted route's return, with its event a second late", seconds(time.Since(start).Seconds()), 10)
	w.Settled("bench")
	worker.Stop()

	// All but the waits on the queues follow the check's interval, so a day passes 600 times as fast.
	const interval, round, queues, waitsADay, probesADay = time.Second, 48, 2, 4320, 72
	worker = w.StartWorker("checkInterval: " + interval.String())
	w.Eventually("the watcher is back", func() bool { return worker.Metric("slipway_watchers") == 1 })
	w.Reconcile("bench")
	own := func() float64 {
		_, page := worker.Get("/metrics")
		return sumOf(b, awsCalls, page) - sumOf(b, queueCalls, page)
	}
	before, passes := own(), worker.Metric("slipway_passes_total")
	worker.AwaitMetric("slipway_passes_total", passes+round)
	// The deep check reads three queues' tags, which were counted with the probes'.
	calls := (own() - before + 3) * checksADay / round
	b.Log(callsByOperation(worker))
	// A probe and the note of its arrival are a look at the tags, two writes, two receipts and two deletions.
	shared := queues * (waitsADay + 7*probesADay)
	note(b, "An idle cluster's AWS calls in a day, without the queues'", plain(calls))
	atMost(b, "With its share of those, among 20 clusters", plain(calls+float64(shared)/20), 1000)
}
