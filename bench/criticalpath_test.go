package bench

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
	"github.com/slipway-eks/slipway/test/harness"
)

// A tenth of what AWS typically takes. Each wait is the middle of its usual range.
const (
	callTime      = 200 * time.Millisecond / 10
	clusterTime   = (8 + 15) * time.Minute / 2 / 10
	nodeGroupTime = (2 + 5) * time.Minute / 2 / 10
	natTime       = (1 + 3) * time.Minute / 2 / 10
	addonTime     = (30 + 180) * time.Second / 2 / 10
)

// criticalPath is the soonest that anything could have a cluster Ready, by AWS's own dependencies.
func criticalPath(controlPlaneWait, nodeGroupWait, charts time.Duration) time.Duration {
	// CreateVpc, and then CreateSubnet. The roles are made meanwhile.
	subnets := 2 * callTime
	controlPlane := subnets + callTime + controlPlaneWait
	// CreateNatGateway, and then CreateRoute.
	wayOut := subnets + callTime + natTime + callTime
	// Nodes need vpc-cni and kube-proxy to become Ready, but not to be launched.
	nodes := max(max(controlPlane, wayOut)+callTime+nodeGroupWait, controlPlane+callTime+addonTime)
	// CoreDNS needs nodes, and the charts' controllers need it to find AWS.
	return nodes + callTime + addonTime + charts
}

// BenchmarkCriticalPath times `slipway apply` of the smallest spec, when AWS takes its time.
func BenchmarkCriticalPath(b *testing.B) {
	w := harness.New(b)
	w.StartWorker("")
	w.Inject(awsfront.Fault{Kind: awsfront.Latency, Delay: callTime})
	for action, delay := range map[string]time.Duration{
		"CreateCluster": clusterTime, "CreateNodegroup": nodeGroupTime, "CreateNatGateway": natTime, "CreateAddon": addonTime,
	} {
		w.Inject(awsfront.Fault{Kind: awsfront.Slow, Action: action, Delay: delay})
	}

	// After those delays the sandbox still has to start a control plane and nodes, so these two waits are observed.
	var controlPlaneWait, nodeGroupWait time.Duration
	var observing errgroup.Group
	ctx, client, name := w.Context(), w.EKS(), "bench"
	observing.Go(func() (err error) {
		if controlPlaneWait, err = observeCreation(ctx, func() (*time.Time, bool) { return controlPlaneState(ctx, client, name) }); err == nil {
			nodeGroupWait, err = observeCreation(ctx, func() (*time.Time, bool) { return nodeGroupState(ctx, client, name) })
		}
		return err
	})
	start := time.Now()
	took := timeRun(w, "apply", "--yes", "-f", smallestSpec(w, name))
	require.NoError(b, observing.Wait())

	status := w.Status(name)
	logSteps(w, status, start)
	charts := chartsSpan(status.Steps)
	b.Logf("the control plane took %s, the node group %s and the charts %s", controlPlaneWait, nodeGroupWait, charts)
	path := criticalPath(controlPlaneWait, nodeGroupWait, charts).Seconds()
	note(b, "A spec to Ready, when AWS takes a tenth of its usual time", seconds(took))
	note(b, "The critical path", seconds(path))
	atMost(b, "The first over the second", ratio(took, path), 1.03)
}

// observeCreation returns the age at which something was last seen unfinished, so it never overstates the wait.
func observeCreation(ctx context.Context, look func() (created *time.Time, active bool)) (age time.Duration, err error) {
	err = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(context.Context) (bool, error) {
		asked := time.Now()
		created, active := look()
		if created != nil && !active {
			age = asked.Sub(*created)
		}
		return active, nil
	})
	return age, err
}

func controlPlaneState(ctx context.Context, client *eks.Client, name string) (created *time.Time, active bool) {
	got, err := client.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &name})
	if err != nil {
		return nil, false
	}
	return got.Cluster.CreatedAt, got.Cluster.Status == ekstypes.ClusterStatusActive
}

func nodeGroupState(ctx context.Context, client *eks.Client, cluster string) (created *time.Time, active bool) {
	listed, err := client.ListNodegroups(ctx, &eks.ListNodegroupsInput{ClusterName: &cluster})
	if err != nil || len(listed.Nodegroups) == 0 {
		return nil, false
	}
	got, err := client.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &cluster, NodegroupName: &listed.Nodegroups[0]})
	if err != nil {
		return nil, false
	}
	return got.Nodegroup.CreatedAt, got.Nodegroup.Status == ekstypes.NodegroupStatusActive
}

// chartsSpan is from the start of the first chart's step to the end of the last.
func chartsSpan(steps []api.Step) time.Duration {
	var first, last time.Time
	for _, step := range steps {
		if !strings.Contains(step.Name, ": chart ") {
			continue
		}
		if first.IsZero() || step.StartedAt.Before(first) {
			first = step.StartedAt
		}
		if step.FinishedAt.After(last) {
			last = step.FinishedAt
		}
	}
	return last.Sub(first)
}
