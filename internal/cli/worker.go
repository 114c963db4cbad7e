package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/devserver"
	"github.com/slipway-eks/slipway/internal/layout"
	"github.com/slipway-eks/slipway/starter"
	"github.com/slipway-eks/slipway/worker"
)

// The ports on which Temporal's own tools expect a local server.
const (
	defaultTemporalPort = 7233
	defaultUIPort       = 8233
)

func newWorkerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run a worker, which does the work with this machine's AWS credentials",
		Long: `Run a worker until Ctrl-C or SIGTERM. Any number may run at once, and one carries on where another stopped.

With --dev it also runs a Temporal server, and still acts on real AWS. The database is slipway/temporal.db under
$XDG_DATA_HOME, or else under "~/.local/share" (Linux) or "~/Library/Application Support" (macOS). Keep it: it is
Slipway's record of your clusters.`,
		Args: cobra.NoArgs,
	}
	var server devserver.Options
	flags := cmd.Flags()
	configFile := flags.String("config", "", "the worker's configuration `FILE` (default: $SLIPWAY_CONFIG)")
	listen := flags.String("listen", "", "the `ADDRESS` of /healthz, /readyz and /metrics (default: the configuration's, or 127.0.0.1:9464)")
	cloudProvider := flags.String("cloud-provider", "", "the `NAME` of the provider behind the cloud controllers (default: the configuration's, or aws)")
	cloudConfig := flags.String("cloud-config", "", "the `FILE` with that provider's settings")
	controllers := flags.StringSlice("controllers", nil, "a `LIST` of the only controllers that specs can have running here, or of -names that they cannot")
	pool := flags.String("pool", "", "talk only to the API servers of the clusters whose workerPool is `NAME`; other workers must do the rest")
	patience := flags.Duration("connect-timeout", 20*time.Second, "how long to wait for a Temporal server that is still starting")
	logFormat := addChoice(cmd, "log-format", "", formatText, "the format of the log, on standard error", formatText, formatJSON)
	dev := flags.Bool("dev", false, "also run a Temporal server and its UI, on loopback")
	flags.IntVar(&server.Port, "port", defaultTemporalPort, "with --dev, the Temporal server's port")
	flags.IntVar(&server.UIPort, "ui-port", defaultUIPort, "with --dev, the Temporal UI's port")
	cmd.RunE = func(*cobra.Command, []string) error {
		if !*dev && (flags.Changed("port") || flags.Changed("ui-port")) {
			return usagef("--port and --ui-port need --dev; TEMPORAL_ADDRESS names any other server")
		}
		if !flags.Changed("config") {
			*configFile = os.Getenv("SLIPWAY_CONFIG")
		}
		config, err := worker.LoadConfig(*configFile)
		if err != nil {
			return usageError{err}
		}
		config.Listen, config.Pool = cmp.Or(*listen, config.Listen), cmp.Or(*pool, config.Pool)
		config.Cloud = worker.Cloud{Provider: cmp.Or(*cloudProvider, config.Cloud.Provider), Config: cmp.Or(*cloudConfig, config.Cloud.Config)}
		if flags.Changed("controllers") {
			config.Controllers = *controllers
		}
		if err := config.Validate(); err != nil {
			return usageError{err}
		}
		defer tuneCollector()()
		ctx, logger := cmd.Context(), newLogger(cmd.ErrOrStderr(), logFormat.value)
		metrics, err := worker.NewTemporalMetrics(logger)
		if err != nil {
			return err
		}
		if *dev {
			return runDevWorker(cmd, server, config, logger, metrics)
		}
		temporal, namespace, err := dialPatiently(ctx, logger, metrics, *patience)
		if err != nil {
			return err
		}
		defer temporal.Close()
		return worker.RunWithMetrics(ctx, temporal, namespace, config, logger, metrics)
	}
	return cmd
}

func newLogger(out io.Writer, format string) *slog.Logger {
	if format == formatJSON {
		return slog.New(slog.NewJSONHandler(out, nil))
	}
	return slog.New(slog.NewTextHandler(out, nil))
}

// dialPatiently is for a worker that is started together with its server.
func dialPatiently(ctx context.Context, logger *slog.Logger, metrics client.MetricsHandler, patience time.Duration) (temporal client.Client, namespace string, err error) {
	deadline, warned := time.Now().Add(patience), false
	repeat(ctx, func() bool {
		temporal, namespace, err = starter.DialTemporalWithMetrics(ctx, logger, metrics)
		again := api.TypeOf(err) == api.Unavailable && time.Now().Before(deadline)
		if again && !warned {
			logger.Warn("waiting for Temporal", "timeout", patience.String(), "cause", layout.OneLine(err.Error()))
			warned = true
		}
		return again
	})
	return temporal, namespace, err
}

func runDevWorker(cmd *cobra.Command, options devserver.Options, config worker.Config, logger *slog.Logger, metrics *worker.TemporalMetrics) error {
	ctx := cmd.Context()
	directory, err := dataDirectory()
	if err != nil {
		return err
	}
	options.DBFile, options.Log = filepath.Join(directory, "temporal.db"), cmd.ErrOrStderr()
	server, err := devserver.Start(ctx, options)
	if err != nil {
		return fmt.Errorf("starting Temporal: %w", err)
	}
	// The server outlives the worker, which needs it to stop gracefully.
	defer server.Stop()
	notef(cmd, "Temporal: %s\nUI:       %s\nDatabase: %s (keep it: it holds your clusters)", server.Address, server.UIURL, options.DBFile)
	if options.Port != defaultTemporalPort || os.Getenv("TEMPORAL_ADDRESS") != "" {
		notef(cmd, "For other slipway commands: export TEMPORAL_ADDRESS=%s", server.Address)
	}
	temporal, err := client.DialContext(ctx, client.Options{
		HostPort: server.Address, Namespace: devserver.Namespace, Logger: log.NewStructuredLogger(logger), MetricsHandler: metrics,
	})
	if err != nil {
		return fmt.Errorf("connecting to Temporal at %s: %w", server.Address, err)
	}
	defer temporal.Close()
	return worker.RunWithMetrics(ctx, temporal, devserver.Namespace, config, logger, metrics)
}

func dataDirectory() (string, error) {
	if base := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "slipway"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("finding a place for Temporal's database (set XDG_DATA_HOME): %w", err)
	}
	if runtime.GOOS == "darwin" {
		return filepath.Join(home, "Library", "Application Support", "slipway"), nil
	}
	return filepath.Join(home, ".local", "share", "slipway"), nil
}

// tuneCollector has a fleet's memory grow by half of what it holds, and not by all of it, unless GOGC is set.
// The ballast is never touched, so it takes no memory, and keeps a small worker from collecting all the time.
func tuneCollector() (end func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	ballast := make([]byte, 64<<20)
	debug.SetGCPercent(50)
	return func() { runtime.KeepAlive(ballast) }
}
