package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
	"github.com/slipway-eks/slipway/test/harness"
)

// awaitEvents returns once a hint could reach the cluster.
func (w world) awaitEvents(name string, state api.DriftEvents) api.Status {
	w.t.Helper()
	w.Eventually("the workers can find the cluster", func() bool {
		return len(harness.Must(activities.Audience{Temporal: w.Temporal}.Interests(w.Context()))(w.t)[name].Marks) > 0
	})
	return w.AwaitStatus(name, "has events that are "+string(state), func(status api.Status) bool { return status.DriftEvents == state })
}

func (w world) feedIn(region string) (names []string) {
	config := w.AWSConfig()
	config.Region = region
	prefix := new(cluster.EventFeedName)
	for _, rule := range harness.Must(eventbridge.NewFromConfig(config).ListRules(w.Context(), &eventbridge.ListRulesInput{NamePrefix: prefix}))(w.t).Rules {
		names = append(names, *rule.Name)
	}
	return append(names, harness.Must(sqs.NewFromConfig(config).ListQueues(w.Context(), &sqs.ListQueuesInput{QueueNamePrefix: prefix}))(w.t).QueueUrls...)
}

func TestAWSEventsBringRepairsAndTheLastClusterRemovesTheirQueue(t *testing.T) {
	w := newWorld(t)
	noTrail := w.Inject(awsfront.Fault{Kind: awsfront.NoTrail})
	worker := w.StartWorker("checkInterval: 15s")
	zone := w.HostedZone("example.com")
	text := "network: {zones: 2}\ndns: {zones: [example.com], records: [{name: status.example.com, type: A, values: [192.0.2.2]}]}\n"
	abroad := w.start("name: abroad\naws: {region: eu-west-1}\nnetwork: {zones: 2}\ndrift: {events: true}")
	w.apply(managed("home", text+"drift: {events: true}"))
	harness.Must(abroad.Wait(w.Context()))(t)
	silent := w.awaitEvents("home", api.EventsSilent)
	require.Equal(t, api.PhaseReady, silent.Phase)
	require.Contains(t, strings.Join(silent.Warnings, "\n"), "see that a CloudTrail trail logs")
	require.Len(t, w.feedIn("us-east-1"), 4, "two tickets, a rule and a queue")
	require.Len(t, w.feedIn("eu-west-1"), 3)

	// From here on, no timer can have found anything.
	worker.Stop()
	w.clearFault(noTrail)
	w.Inject(awsfront.Fault{Kind: awsfront.LateEvents, Delay: time.Second})
	worker = w.StartWorker("checkInterval: 1h")
	for _, name := range []string{"home", "abroad"} {
		require.Empty(t, w.awaitEvents(name, api.EventsArriving).Warnings)
		w.Reconcile(name)
	}
	owner := *harness.Must(sts.NewFromConfig(w.AWSConfig()).GetCallerIdentity(w.Context(), nil))(t).Arn
	passes := worker.Metric("slipway_passes_total")
	w.deleteDefaultRoute("public")
	require.Equal(t, owner, w.awaitEvent("home", api.EventDriftRepaired, "route table").By)

	role := "slipway-abroad-node-" + w.Status("abroad").ID
	policy := harness.Must(w.IAM().ListAttachedRolePolicies(w.Context(), &iam.ListAttachedRolePoliciesInput{RoleName: &role}))(t).AttachedPolicies[0]
	harness.Must(w.IAM().DetachRolePolicy(w.Context(), &iam.DetachRolePolicyInput{RoleName: &role, PolicyArn: policy.PolicyArn}))(t)
	require.Equal(t, owner, w.awaitEvent("abroad", api.EventDriftRepaired, role).By)

	published := w.Records(zone)["status.example.com A"]
	w.PutRecord(zone, "status.example.com", "A", "203.0.113.9")
	w.Eventually("the record is put back", func() bool { return w.Records(zone)["status.example.com A"] == published })
	require.Equal(t, passes+2, worker.Metric("slipway_passes_total"), "neither a second delivery nor Slipway's own calls bring a pass")

	w.apply(managed("home", text))
	require.Empty(t, w.Status("home").DriftEvents)
	require.Len(t, w.feedIn("us-east-1"), 3)
	w.destroy("abroad")
	require.Empty(t, slices.Concat(w.feedIn("us-east-1"), w.feedIn("eu-west-1")))
}

func TestWatchersSpreadToANewWorkerAndLeaveADeadOne(t *testing.T) {
	w := newWorld(t)
	// With these, Temporal would take an hour to notice a death.
	const config = "timeouts: {heartbeat: 1m, lease: 6s}"
	first := w.StartWorker(config)
	var owners []harness.Owner
	for _, name := range []string{"one", "two"} {
		w.ownersCluster(name, "API")
		owners = append(owners, w.watched(name, imported(name, "")))
	}
	second := w.StartWorker(config)
	runs := func(worker *harness.Worker, count float64) func() bool {
		return func() bool { return worker.Metric("slipway_watchers") == count }
	}
	w.Eventually("the new worker has one", runs(second, 1))
	w.Eventually("the first has the other", runs(first, 1))

	first.Kill()
	w.Eventually("the survivor has both", runs(second, 2))
	held := []string{owners[0].AwaitWatcher(""), owners[1].AwaitWatcher("")}
	second.Kill()
	third := w.StartWorker(config)
	w.Eventually("a worker that never knew the dead one has both", runs(third, 2))
	for i, owner := range owners {
		owner.AwaitWatcher(held[i])
	}
}
