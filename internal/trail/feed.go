package trail

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/slipway-eks/slipway/api"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/contain"
	"github.com/slipway-eks/slipway/internal/kube"
)

const (
	// tagProbe is written to cause an event in a quiet account. tagHeard tells the other workers when one last arrived.
	tagProbe = "slipway.dev/probe"
	tagHeard = "slipway.dev/heard"
	// These are the most that SQS allows.
	longestWait  = 20 * time.Second
	largestBatch = 10
)

// feed reads one queue.
type feed struct {
	*Listeners
	place
	stop context.CancelCauseFunc

	state       sync.Mutex
	subscribers map[*subscriber]bool
	verdict     verdict

	// The rest is run's alone. began is when the queue was found, and failed when the present run of failures began.
	url                           *string
	began, heard, probeAt, failed time.Time
}

func (f *feed) add(who *subscriber) {
	f.state.Lock()
	defer f.state.Unlock()
	f.subscribers[who] = true
}

func (f *feed) remove(who *subscriber) (left int) {
	f.state.Lock()
	defer f.state.Unlock()
	delete(f.subscribers, who)
	return len(f.subscribers)
}

func (f *feed) currentVerdict() verdict {
	f.state.Lock()
	defer f.state.Unlock()
	return f.verdict
}

func (f *feed) conclude(silence string) {
	f.state.Lock()
	defer f.state.Unlock()
	if now := (verdict{true, silence}); now != f.verdict {
		f.verdict = now
		for who := range f.subscribers {
			select {
			case who.changed <- struct{}{}:
			default:
			}
		}
	}
}

// targets has one for each cluster. They may name different roles, of which one is enough.
func (f *feed) targets() (targets []awscloud.Target) {
	f.state.Lock()
	defer f.state.Unlock()
	for who := range f.subscribers {
		targets = append(targets, who.target)
	}
	return targets
}

func (f *feed) run(ctx context.Context) {
	var target awscloud.Target
	for ctx.Err() == nil {
		if targets := f.targets(); len(targets) > 0 && !slices.Contains(targets, target) {
			target = targets[0]
		}
		err := contain.Call(ctx, func() error { return f.receive(ctx, target) })
		if err == nil {
			f.failed = time.Time{}
		}
		switch {
		case ctx.Err() != nil:
		case err != nil:
			f.fail(ctx, err)
			target = awscloud.Target{}
		case time.Since(f.heard) < f.pace.stale:
			f.conclude("")
		case time.Since(f.began) > f.pace.first:
			f.conclude(fmt.Sprintf("no event reaches the queue %s in %s: see that a CloudTrail trail logs write management events there", cluster.EventFeedName, f.region))
		}
	}
}

// fail takes a failure for silence if it will last, or has lasted.
func (f *feed) fail(ctx context.Context, err error) {
	f.logger.WarnContext(ctx, "the queue of AWS's events cannot be read", "account", f.account, "region", f.region, "error", err)
	if f.failed.IsZero() {
		f.failed = time.Now()
	}
	lasted := time.Since(f.failed) > f.pace.first && time.Since(f.heard) > f.pace.stale
	if lasted || awscloud.IsNotFound(err) || api.TypeOf(awscloud.Classify(err)) == api.AccessDenied {
		f.conclude(fmt.Sprintf("the queue %s in %s cannot be read: %s", cluster.EventFeedName, f.region, awscloud.Describe(err)))
	}
	f.url = nil
	_ = kube.Sleep(ctx, min(f.pace.first, longestWait)) // The caller sees its end.
}

// receive waits for one batch.
func (f *feed) receive(ctx context.Context, target awscloud.Target) error {
	target.Region = f.region
	session, err := f.aws.Session(ctx, target)
	if err != nil {
		return err
	}
	queue := session.SQS
	if f.url == nil {
		found, err := queue.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: new(cluster.EventFeedName)})
		if err != nil {
			return err
		}
		f.url, f.began, f.probeAt = found.QueueUrl, time.Now(), time.Time{}
	}
	known, wait := f.heard, min(longestWait, f.pace.first)
	if time.Now().After(f.probeAt) {
		if err := f.probe(ctx, queue); err != nil {
			return err
		}
	}
	// Good news is not kept waiting for the next event.
	if time.Since(known) > f.pace.stale && time.Since(f.heard) < f.pace.stale {
		return nil
	}
	got, err := queue.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: f.url, MaxNumberOfMessages: largestBatch, WaitTimeSeconds: int32(max(1, wait.Seconds()))})
	if err != nil {
		return err
	}
	var events []event
	var receipts []sqstypes.DeleteMessageBatchRequestEntry
	for i, message := range got.Messages {
		if parsed, foreign := parse(f.place, aws.ToString(message.Body)); foreign {
			events = append(events, parsed)
		}
		receipts = append(receipts, sqstypes.DeleteMessageBatchRequestEntry{Id: new(strconv.Itoa(i)), ReceiptHandle: message.ReceiptHandle})
	}
	// If this fails, the messages come again.
	if err := f.router.route(f.lifetime, events); err != nil || len(receipts) == 0 {
		return err
	}
	// One that is not deleted comes again too, which does no harm.
	if _, err := queue.DeleteMessageBatch(ctx, &sqs.DeleteMessageBatchInput{QueueUrl: f.url, Entries: receipts}); err != nil || time.Since(f.heard) < f.pace.probe/2 {
		return err
	}
	f.heard = time.Now()
	return f.stamp(ctx, queue, tagHeard)
}

// probe learns what the other workers have heard. If that is old, it causes an event.
func (f *feed) probe(ctx context.Context, queue *sqs.Client) error {
	listed, err := queue.ListQueueTags(ctx, &sqs.ListQueueTagsInput{QueueUrl: f.url})
	if err != nil {
		return err
	}
	f.heard, _ = time.Parse(time.RFC3339, listed.Tags[tagHeard]) // There is none at first.
	// A new rule takes a while to work, so the first probes follow each other.
	if time.Since(f.heard) < f.pace.stale || time.Since(f.began) > f.pace.first {
		f.probeAt = time.Now().Add(f.pace.probe)
	}
	if time.Since(f.heard) < f.pace.probe/2 {
		return nil
	}
	return f.stamp(ctx, queue, tagProbe)
}

func (f *feed) stamp(ctx context.Context, queue *sqs.Client, tag string) error {
	_, err := queue.TagQueue(ctx, &sqs.TagQueueInput{QueueUrl: f.url, Tags: map[string]string{tag: time.Now().UTC().Format(time.RFC3339)}})
	return err
}
