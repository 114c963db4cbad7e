package activities_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/connect"
	"github.com/slipway-eks/slipway/internal/devserver"
	"github.com/slipway-eks/slipway/internal/fence"
	"github.com/slipway-eks/slipway/internal/incluster"
	"github.com/slipway-eks/slipway/internal/kube"
	"github.com/slipway-eks/slipway/internal/sandbox/sandboxtest"
	"github.com/slipway-eks/slipway/internal/watcher"
)

const (
	patience = time.Minute
	tick     = 20 * time.Millisecond
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// server is a real Temporal. The tests' workflows stand in for Slipway's, and only start the activities.
type server struct {
	client.Client
	// down fails each look at a workflow, and unanswered counts those.
	down       atomic.Bool
	unanswered atomic.Int32
}

func TestWithTemporal(t *testing.T) {
	started, err := devserver.Start(t.Context(), devserver.Options{DBFile: filepath.Join(t.TempDir(), "temporal.db")})
	sandboxtest.RequireStarted(t, err)
	defer started.Stop()
	s := &server{}
	outage := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if _, describes := request.(*workflowservice.DescribeWorkflowExecutionRequest); describes && s.down.Load() {
			s.unanswered.Add(1)
			return status.Error(codes.DeadlineExceeded, "down")
		}
		return invoke(ctx, method, request, reply, conn, options...)
	}
	s.Client, err = client.Dial(client.Options{
		HostPort: started.Address, Namespace: devserver.Namespace, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
		ConnectionOptions: client.ConnectionOptions{DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(outage)}},
	})
	require.NoError(t, err)
	defer s.Close()

	t.Run("an attempt that is gone or cancelled may not write", s.testLateAttempts)
	t.Run("a watcher ends with its owner", s.testOrphans)
	t.Run("only the controllers' workflows are awaited", s.testAwaitSyncs)
}

func (s *server) serve(t *testing.T, options worker.Options, register func(worker.Worker)) {
	serving := worker.New(s.Client, t.Name(), options)
	register(serving)
	require.NoError(t, serving.Start())
	t.Cleanup(serving.Stop)
}

func (s *server) start(t *testing.T, id, workflowType string, args ...any) client.WorkflowRun {
	run, err := s.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: id, TaskQueue: t.Name()}, workflowType, args...)
	require.NoError(t, err)
	return run
}

func resultOf(t *testing.T, run client.WorkflowRun) error {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	return run.Get(ctx, nil)
}

func (s *server) testLateAttempts(t *testing.T) {
	begun, proceed, verdict := make(chan struct{}), make(chan struct{}), make(chan error)
	s.serve(t, worker.Options{Interceptors: []interceptor.WorkerInterceptor{&activities.Boundary{}}}, func(w worker.Worker) {
		w.RegisterActivityWithOptions(func(ctx context.Context) error {
			begun <- struct{}{}
			<-proceed
			err := fence.Check(ctx)
			verdict <- err
			return err
		}, activity.RegisterOptions{Name: "Write"})
		w.RegisterWorkflowWithOptions(func(ctx workflow.Context) error {
			return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
				StartToCloseTimeout: time.Hour, HeartbeatTimeout: time.Hour, WaitForCancellation: true,
			}), "Write").Get(ctx, nil)
		}, workflow.RegisterOptions{Name: "Step"})
	})
	write := func(id string, meanwhile func()) (client.WorkflowRun, error) {
		run := s.start(t, id, "Step")
		<-begun
		meanwhile()
		proceed <- struct{}{}
		return run, <-verdict
	}

	_, err := write("healthy", func() {})
	require.NoError(t, err)

	// The first heartbeat comes after a second. On a machine too slow to get in before it, the write is rightly let through.
	refusedAfter := func(id string, end func(id string)) (run client.WorkflowRun) {
		for range 5 {
			id += "+"
			if run, err = write(id, func() { end(id) }); err != nil {
				break
			}
		}
		require.ErrorIs(t, err, fence.ErrLate)
		return run
	}
	refusedAfter("gone", func(id string) { require.NoError(t, s.TerminateWorkflow(t.Context(), id, "", "")) })
	cancelled := refusedAfter("cancelled", func(id string) {
		require.NoError(t, s.CancelWorkflow(t.Context(), id, ""))
		require.Eventually(t, func() bool {
			described, err := s.DescribeWorkflow(t.Context(), id, "")
			return err == nil && described.RawResponse.GetPendingActivities()[0].GetState() == enums.PENDING_ACTIVITY_STATE_CANCEL_REQUESTED
		}, patience, tick)
	})
	err = resultOf(t, cancelled)
	require.True(t, temporal.IsCanceledError(err), "%v", err)
}

func (s *server) testOrphans(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	contexts := sandboxtest.Cluster(t).Kubeconfig("test")
	require.NoError(t, clientcmd.WriteToFile(*contexts, kubeconfig))
	t.Setenv("KUBECONFIG", kubeconfig)
	admin, err := kube.New(sandboxtest.ControlPlane(t))
	require.NoError(t, err)
	isHeld := func() bool {
		holder, err := watcher.Holder(t.Context(), admin)
		return err == nil && holder != ""
	}
	logFile, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer logFile.Close()
	news := make(chan api.ControllerStatus)
	s.serve(t, worker.Options{}, func(w worker.Worker) {
		activities.RegisterWatchers(w, &activities.Watchers{
			Temporal: s.Client, Deployer: incluster.Deployer{Connections: &connect.Pool{AllowContext: func(string) error { return nil }}},
			// Only a release frees this Lease in time.
			LeaseDuration: time.Hour, LookInterval: 2 * time.Second, Logger: slog.New(slog.NewTextHandler(logFile, nil)), Limit: 1,
			Controllers: func(ctx context.Context, site watcher.Site) {
				select {
				case status := <-news:
					site.Report(status)
				case <-ctx.Done():
				}
			},
		})
		w.RegisterWorkflowWithOptions(func(ctx workflow.Context, heartbeat time.Duration) error {
			record := cluster.Record{ID: "c1", Spec: api.Spec{Name: "prod", Mode: api.ModeImported, KubeContext: contexts.CurrentContext}}
			return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
				StartToCloseTimeout: time.Hour, HeartbeatTimeout: heartbeat,
			}), "Watch", activities.Input[activities.Watched]{Cluster: record}).Get(ctx, nil)
		}, workflow.RegisterOptions{Name: "Watch"})
		w.RegisterWorkflowWithOptions(func(ctx workflow.Context, heartbeat time.Duration) error {
			// As after a Reset, the child is left running.
			return workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
				WorkflowID: "watch", ParentClosePolicy: enums.PARENT_CLOSE_POLICY_ABANDON,
			}), "Watch", heartbeat).Get(ctx, nil)
		}, workflow.RegisterOptions{Name: "Owner"})
	})
	orphan := func(heartbeat time.Duration, before, after func()) {
		owner := s.start(t, api.ClusterWorkflowID("prod"), "Owner", heartbeat)
		require.Eventually(t, isHeld, patience, tick)
		before()
		require.NoError(t, s.TerminateWorkflow(t.Context(), owner.GetID(), "", ""))
		after()
		require.NoError(t, resultOf(t, s.GetWorkflow(t.Context(), "watch", "")))
		require.False(t, isHeld())
	}

	orphan(time.Hour, func() {}, func() { news <- api.ControllerStatus{Name: "dns"} })
	orphan(3*time.Second, func() {
		s.down.Store(true)
		require.Eventually(t, func() bool { return s.unanswered.Load() >= 2 }, patience, tick)
		s.down.Store(false)
		require.Eventually(t, isHeld, patience, tick, "silence does not end it")
	}, func() { s.start(t, api.ClusterWorkflowID("prod"), "AnotherRun") })

	logged, err := os.ReadFile(logFile.Name())
	require.NoError(t, err)
	require.Equal(t, 2, strings.Count(string(logged), "the watcher ends"))
	require.Contains(t, string(logged), "raise maxWatchers")
}

func (s *server) testAwaitSyncs(t *testing.T) {
	prefix := api.SyncWorkflowPrefix("prod")
	s.start(t, prefix+"mine", api.WorkflowDeleteCluster)
	s.start(t, prefix+"dns/Z1", api.WorkflowSyncDNS)
	require.Eventually(t, func() bool {
		counted, err := s.CountWorkflow(t.Context(), &workflowservice.CountWorkflowExecutionsRequest{Query: `WorkflowId STARTS_WITH "sync/"`})
		return err == nil && counted.GetCount() == 2
	}, patience, tick)
	done, err := (&activities.Activities{Temporal: s.Client}).AwaitSyncs(t.Context(),
		activities.Input[bool]{Cluster: cluster.Record{Spec: api.Spec{Name: "prod"}}, Params: true})
	require.NoError(t, err)
	require.Equal(t, []string{"terminated " + prefix + "dns/Z1"}, done.Changes)
}
