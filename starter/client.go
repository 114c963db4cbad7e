// Package starter is the Go client of Slipway, for services that create,
// watch and delete clusters. It talks only to Temporal.
//
// Every failure is an [*api.Error], except that a call whose context ends
// returns an error that wraps the context's.
package starter

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"

	"github.com/slipway-eks/slipway/api"
)

const (
	// serverTimeout bounds a call that needs only the Temporal server.
	serverTimeout = 5 * time.Second
	// defaultWorkerTimeout outlasts the five seconds for which Temporal holds a task for a worker that has died.
	defaultWorkerTimeout = 10 * time.Second
	// pollerGrace lets a worker that has just been started begin to poll.
	pollerGrace  = 2 * time.Second
	pollInterval = 100 * time.Millisecond
)

// Client manages clusters. It is safe for concurrent use.
type Client struct {
	// WorkerTimeout is how long a worker may take to answer a query or to pick
	// up a request. The default is ten seconds. Set it before the first call.
	WorkerTimeout time.Duration

	temporal client.Client
	owned    bool
}

// New uses a Temporal client that stays the caller's to close.
func New(temporal client.Client) *Client {
	return &Client{WorkerTimeout: defaultWorkerTimeout, temporal: temporal}
}

// Dial connects as Temporal's own tools do, by the TEMPORAL_* variables and
// the profile in temporal.toml. It fails within seconds if no server answers.
func Dial(ctx context.Context) (*Client, error) {
	temporal, _, err := DialTemporal(ctx, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	c := New(temporal)
	c.owned = true
	return c, nil
}

// DialTemporal is [Dial] for a caller that needs the Temporal client itself
// and its namespace, such as a worker.
func DialTemporal(ctx context.Context, logger *slog.Logger) (temporal client.Client, namespace string, err error) {
	return DialTemporalWithMetrics(ctx, logger, nil)
}

// DialTemporalWithMetrics is [DialTemporal] for a client that reports its metrics to a handler.
func DialTemporalWithMetrics(ctx context.Context, logger *slog.Logger, metrics client.MetricsHandler) (temporal client.Client, namespace string, err error) {
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return nil, "", api.Errorf(api.Failed, "reading Temporal's connection settings: %v", err)
	}
	options.Logger, options.MetricsHandler = log.NewStructuredLogger(logger), metrics
	bounded, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	temporal, err = client.DialContext(bounded, options)
	if err == nil {
		return temporal, cmp.Or(options.Namespace, client.DefaultNamespace), nil
	}
	if _, denied := errors.AsType[*serviceerror.PermissionDenied](err); denied || ctx.Err() != nil {
		return nil, "", serverFailure(ctx, err)
	}
	return nil, "", api.Errorf(api.Unavailable, "no Temporal server answers at %s (%v)\n"+
		`Start one with "slipway worker --dev", or set TEMPORAL_ADDRESS to yours.`,
		cmp.Or(options.HostPort, client.DefaultHostPort), err)
}

// Close ends the connection that [Dial] made.
func (c *Client) Close() {
	if c.owned {
		c.temporal.Close()
	}
}

// CheckWorker fails if no worker has polled Slipway's task queue lately.
// Temporal remembers a dead worker for minutes, so success proves little.
func (c *Client) CheckWorker(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, pollerGrace+serverTimeout)
	defer cancel()
	for deadline := time.Now().Add(pollerGrace); time.Now().Before(deadline); {
		queue, err := c.temporal.DescribeTaskQueue(bounded, api.TaskQueue, enums.TASK_QUEUE_TYPE_WORKFLOW)
		if err != nil {
			return serverFailure(ctx, err)
		}
		if len(queue.GetPollers()) > 0 {
			return nil
		}
		if err := sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
	return noWorker()
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
