package rollcall

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	workerpb "go.temporal.io/api/worker/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/types/known/timestamppb"
)

const (
	// identityPrefix tells the workers that answer from those of an earlier release, which are left to their heartbeats.
	identityPrefix = "slipway-watchers:"
	// sender sets the answers apart from the SDK's own reports in Temporal's list of workers.
	sender = "slipway"
	// answerFormat is text, since the list returns none of a report's numbers.
	answerFormat = "%d of %d watchers, answer %d"
)

// Options describe a worker to the roll call.
type Options struct {
	Temporal         client.Client
	Namespace, Queue string
	// Silence is how long a worker may go unheard.
	Silence time.Duration
	Hosted  *Hosted
	// Limit is how many watchers this worker may run.
	Limit  int
	Logger *slog.Logger
}

// Caller is one worker's part. It uses Temporal's list of workers, which costs no actions and writes no history.
type Caller struct {
	Options
	// Identity is to be that of the Temporal worker which runs the watchers. It is new for each process.
	Identity string

	roll    *roll
	answers int64
	// unhosted are the attempts that the last sweep found to be this worker's, although it did not run them.
	unhosted map[Attempt]bool
}

// New makes no call.
func New(options Options) *Caller {
	// The host's name only helps people to find the worker.
	host, _ := os.Hostname()
	identity := fmt.Sprintf("%s%d@%s:%s", identityPrefix, os.Getpid(), host, rand.Text()[:8])
	return &Caller{Options: options, Identity: identity, roll: newRoll(identity, options.Silence)}
}

// Call answers once, and reads the others' answers. It fails on a server that keeps no list of workers.
func (c *Caller) Call(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.Silence)
	defer cancel()
	if err := c.answer(ctx, enums.WORKER_STATUS_RUNNING); err != nil {
		return err
	}
	var answers []answer
	request := &workflowservice.ListWorkersRequest{Namespace: c.Namespace, Query: fmt.Sprintf("SdkName = %q", sender)}
	for more := true; more; more = len(request.NextPageToken) > 0 {
		page, err := c.Temporal.WorkflowService().ListWorkers(ctx, request)
		if err != nil {
			return fmt.Errorf("listing the workers: %w", err)
		}
		for _, listed := range page.GetWorkers() {
			said := answer{worker: listed.GetWorkerInstanceKey(), queue: listed.GetTaskQueue()}
			if _, err := fmt.Sscanf(listed.GetWorkerIdentity(), answerFormat, &said.load, &said.limit, &said.count); err == nil {
				answers = append(answers, said)
			}
		}
		request.NextPageToken = page.GetNextPageToken()
	}
	if !slices.ContainsFunc(answers, func(said answer) bool { return said.worker == c.Identity && said.count == c.answers }) {
		return errors.New("the server's list of workers lacks this one")
	}
	c.roll.note(time.Now(), answers)
	return nil
}

func (c *Caller) answer(ctx context.Context, status enums.WorkerStatus) error {
	c.answers++
	_, err := c.Temporal.WorkflowService().RecordWorkerHeartbeat(ctx, &workflowservice.RecordWorkerHeartbeatRequest{
		Namespace: c.Namespace, Identity: c.Identity,
		WorkerHeartbeat: []*workerpb.WorkerHeartbeat{{
			WorkerInstanceKey: c.Identity, TaskQueue: c.Queue, SdkName: sender, Status: status, HeartbeatTime: timestamppb.Now(),
			WorkerIdentity: fmt.Sprintf(answerFormat, c.Hosted.Len(), c.Limit, c.answers),
		}},
	})
	if err != nil {
		return fmt.Errorf("answering the roll call: %w", err)
	}
	return nil
}

// Run calls until ctx ends, and then takes the worker off the list.
func (c *Caller) Run(ctx context.Context) {
	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	sweeping.Go(func() {
		c.repeat(ctx, c.Silence/16, func() {
			if c.roll.sweepIsDue(time.Now()) {
				c.sweep(ctx)
			}
		})
	})
	failing := false
	c.repeat(ctx, c.Silence/6, func() {
		err := c.Call(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			c.Logger.WarnContext(ctx, "the roll call fails; each watcher carries on", "error", err)
		}
		if failing = err != nil; failing {
			return
		}
		if count, until := c.roll.excess(time.Now()); count > 0 {
			c.Logger.InfoContext(ctx, "handing watchers to workers that have fewer", "watchers", count)
			c.Hosted.shed(count, until)
		}
	})
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = c.answer(leaving, enums.WORKER_STATUS_SHUTDOWN) // Silence says the same.
}

func (c *Caller) repeat(ctx context.Context, interval time.Duration, do func()) {
	for ticks := time.Tick(interval); ; do() {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}
