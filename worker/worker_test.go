package worker

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/devserver"
	"github.com/slipway-eks/slipway/internal/sandbox/sandboxtest"
)

func TestConfig(t *testing.T) {
	load := func(text string) (Config, error) {
		path := filepath.Join(t.TempDir(), "worker.yaml")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return LoadConfig(path)
	}
	config, err := load("timeouts: {lease: 5s}")
	require.NoError(t, err)
	require.Equal(t, Duration(5*time.Second), config.Timeouts.Lease)
	require.Equal(t, DefaultConfig().Timeouts.Heartbeat, config.Timeouts.Heartbeat)

	for text, want := range map[string]string{
		"timeouts: {lease: 5}":     "5 is not a duration",
		"timeouts: {lease: 1ms}":   "timeouts.lease must be 1s or more",
		"maxWatchers: -1":          "maxWatchers must be 1 or more",
		"timeout: {}":              `"timeout"`,
		"catalog: [{name: empty}]": `the catalog entry "empty"`,
	} {
		_, err := load(text)
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, "worker.yaml")
	}
}

func startTemporal(t *testing.T) (dial func(...grpc.UnaryClientInterceptor) client.Client) {
	server, err := devserver.Start(t.Context(), devserver.Options{DBFile: filepath.Join(t.TempDir(), "temporal.db")})
	sandboxtest.RequireStarted(t, err)
	t.Cleanup(server.Stop)
	return func(interceptors ...grpc.UnaryClientInterceptor) client.Client {
		temporal, err := client.Dial(client.Options{
			HostPort: server.Address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
			ConnectionOptions: client.ConnectionOptions{DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(interceptors...)}},
		})
		require.NoError(t, err)
		t.Cleanup(temporal.Close)
		return temporal
	}
}

// refusing answers the methods that have a text in their name. With the code OK, the reply is empty.
func refusing(methods string, code codes.Code) grpc.UnaryClientInterceptor {
	return func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if strings.Contains(method, methods) {
			return status.Error(code, "not for this caller")
		}
		return invoke(ctx, method, request, reply, conn, options...)
	}
}

func TestWatchersSaveTheirHeartbeatsOnlyIfTheRollCallWorks(t *testing.T) {
	dial := startTemporal(t)
	for name, row := range map[string]struct {
		temporal client.Client
		timeout  time.Duration
	}{
		"it works":            {dial(), 30 * time.Minute},
		"an old server":       {dial(refusing("RecordWorkerHeartbeat", codes.Unimplemented)), 30 * time.Second},
		"answers are dropped": {dial(refusing("RecordWorkerHeartbeat", codes.OK)), 30 * time.Second},
		"no right to list":    {dial(refusing("ListWorkers", codes.PermissionDenied)), 30 * time.Second},
	} {
		var logged strings.Builder
		watchers := &activities.Watchers{Temporal: row.temporal, LeaseDuration: time.Minute, Logger: slog.New(slog.NewTextHandler(&logged, nil))}
		_, timeout := joinRollCall(t.Context(), watchers, devserver.Namespace, DefaultConfig())
		require.Equal(t, row.timeout, timeout, name)
		require.Equal(t, timeout < time.Minute, strings.Contains(logged.String(), "each watcher sends its own heartbeats"), name)
	}
}

func TestWorkerThatMayNotAddSearchAttributesSaysWhatToDo(t *testing.T) {
	dial := startTemporal(t)
	limited := dial(refusing("OperatorService", codes.PermissionDenied))

	var logged strings.Builder
	ensure := func(temporal client.Client) ([]string, error) {
		return ensureSearchAttributes(t.Context(), temporal, devserver.Namespace, slog.New(slog.NewTextHandler(&logged, nil)))
	}
	_, err := ensure(limited)
	require.Equal(t, api.AccessDenied, api.TypeOf(err))
	require.ErrorContains(t, err, `temporal operator search-attribute create --namespace "default" --name SlipwayPhase --type Keyword`)

	// This is how an earlier release leaves a namespace.
	require.NoError(t, register(t.Context(), dial(), devserver.Namespace, api.SearchAttributes()))
	lacking, err := ensure(limited)
	require.NoError(t, err)
	require.Equal(t, []string{api.AttributePaused, api.AttributeLabels}, lacking)
	require.Contains(t, logged.String(), "--name SlipwayPaused --type Bool --name SlipwayLabels --type KeywordList")

	for _, temporal := range []client.Client{dial(), limited} {
		lacking, err = ensure(temporal)
		require.NoError(t, err, "once they are there, it needs no operator")
		require.Empty(t, lacking)
	}
}
