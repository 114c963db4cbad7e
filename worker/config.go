package worker

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/addon"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/helm"
	"github.com/slipway-eks/slipway/internal/notify"
	"github.com/slipway-eks/slipway/internal/spec"
)

// Config is the worker's own configuration. Local paths and credentials belong here, never in a spec.
type Config struct {
	Charts   Charts   `json:"charts"`
	Timeouts Timeouts `json:"timeouts"`
	// CheckInterval is the mean time between two looks at a cluster's AWS resources.
	CheckInterval Duration `json:"checkInterval"`
	// Listen is the address of /healthz, /readyz and /metrics. The default is
	// 127.0.0.1:9464, or a free port if that one is taken.
	Listen string `json:"listen"`
	// Catalog holds addons to add to the built-in ones, or to put in their place.
	Catalog []CatalogEntry `json:"catalog"`
	Cloud   Cloud          `json:"cloud"`
	Allow   Allow          `json:"allow"`
	// Controllers limits what specs can have running here: to those that it names, if any, less each "-name".
	Controllers []string `json:"controllers"`
	// Pool makes it a worker for the API servers of the clusters that have that workerPool, and for nothing else.
	Pool string `json:"pool,omitempty"`
	// Notifications are webhooks. Every worker that is in no pool should have the same.
	Notifications []Notification `json:"notifications,omitempty"`
	// MaxWatchers is how many clusters this worker watches at once. Zero stands for the default.
	MaxWatchers int `json:"maxWatchers,omitempty"`
}

const defaultMaxWatchers = 1000

func (c Config) maxWatchers() int { return cmp.Or(c.MaxWatchers, defaultMaxWatchers) }

type (
	// Charts says where charts are fetched from and kept.
	Charts = helm.Config
	// CatalogEntry describes an addon.
	CatalogEntry = cluster.CatalogEntry
	// Notification is a webhook, and what it is to hear of.
	Notification = notify.Target
	// Mirror stands in for a chart repository.
	Mirror = helm.Mirror
	// Registry holds the credentials for one host.
	Registry = helm.Registry
)

// Timeouts trade a quick takeover after a crash against patience with a slow network.
type Timeouts struct {
	// Heartbeat is how long a dead worker's step stays with it.
	Heartbeat Duration `json:"heartbeat"`
	// Lease is how long a dead worker's Lease holds, on a cluster or a Helm release.
	Lease Duration `json:"lease"`
	// Retry is the longest pause between two attempts at a step.
	Retry Duration `json:"retry"`
	// AddonReady is how long an addon's pods may take to become Ready.
	AddonReady Duration `json:"addonReady"`
	// Reach is how long a managed cluster's API server may take to let the worker in.
	Reach Duration `json:"reach"`
	// Drain is how long each step of a destroy waits for the cluster's controllers.
	Drain Duration `json:"drain"`
	// Render is how long a chart's templates may run. Zero stands for the default.
	Render Duration `json:"render,omitempty"`
}

// Duration is written as in Go, such as "30s".
type Duration time.Duration

// UnmarshalJSON implements [json.Unmarshaler].
func (d *Duration) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		if parsed, err := time.ParseDuration(text); err == nil {
			*d = Duration(parsed)
			return nil
		}
	}
	return fmt.Errorf("%s is not a duration, such as 30s or 10m", data)
}

// DefaultConfig is the configuration of a worker without a file.
func DefaultConfig() Config {
	return Config{Cloud: Cloud{Provider: "aws"}, CheckInterval: Duration(10 * time.Minute), Timeouts: Timeouts{
		Heartbeat:  Duration(30 * time.Second),
		Lease:      Duration(12 * time.Second),
		Retry:      Duration(30 * time.Second),
		AddonReady: Duration(10 * time.Minute),
		Reach:      Duration(time.Minute),
		Drain:      Duration(5 * time.Minute),
	}}
}

// LoadConfig reads a YAML file over the defaults. An empty path gives the defaults.
func LoadConfig(path string) (Config, error) { return loadConfig(path, func(*Config) {}) }

// LoadPlannerConfig is [LoadConfig] for a [Planner], which lacks the files that hold the webhooks' and the provider's secrets.
func LoadPlannerConfig(path string) (Config, error) {
	return loadConfig(path, func(config *Config) { config.Notifications, config.Cloud = nil, DefaultConfig().Cloud })
}

// misplacedURL finds a webhook's secret in the name of an unknown field, where a missing space puts it.
var misplacedURL = regexp.MustCompile(`url:[^\s"]+`)

func loadConfig(path string, adjust func(*Config)) (Config, error) {
	config := DefaultConfig()
	if path == "" {
		return config, nil
	}
	data, err := os.ReadFile(path)
	if err == nil {
		err = yaml.UnmarshalStrict(data, &config)
	}
	if err == nil {
		adjust(&config)
		err = config.Validate()
	}
	if err != nil {
		return Config{}, api.Invalid(api.Problem{File: path, Message: misplacedURL.ReplaceAllString(err.Error(), "url:")})
	}
	return config, nil
}

// Validate says all that is wrong with a configuration.
func (c Config) Validate() error {
	atLeastASecond := func(field string, value Duration) error {
		if time.Duration(value) < time.Second {
			return fmt.Errorf("%s must be 1s or more", field)
		}
		return nil
	}
	_, badCatalog := c.catalog()
	_, badCloud := c.Cloud.open(awscloud.NewPool(awscloud.DefaultLoader))
	var badControllers error
	if problems := spec.ValidateSwitches("controllers", c.Controllers); len(problems) > 0 {
		badControllers = api.Invalid(problems...)
	}
	var badWatchers, badPool error
	if c.Pool != "" && !api.IsPoolName(c.Pool) {
		badPool = fmt.Errorf("pool must be a DNS label, such as prod-vpc, not %.80q", c.Pool)
	}
	if c.MaxWatchers < 0 {
		badWatchers = fmt.Errorf("maxWatchers must be 1 or more, not %d", c.MaxWatchers)
	}
	return errors.Join(c.Charts.Validate(), badCatalog, badCloud, badControllers, badWatchers, badPool, c.Allow.validate(), notify.Targets(c.Notifications).Validate(),
		atLeastASecond("checkInterval", c.CheckInterval),
		atLeastASecond("timeouts.render", cmp.Or(c.Timeouts.Render, Duration(time.Second))),
		atLeastASecond("timeouts.reach", c.Timeouts.Reach),
		atLeastASecond("timeouts.drain", c.Timeouts.Drain),
		atLeastASecond("timeouts.heartbeat", c.Timeouts.Heartbeat),
		atLeastASecond("timeouts.lease", c.Timeouts.Lease),
		atLeastASecond("timeouts.retry", c.Timeouts.Retry),
		atLeastASecond("timeouts.addonReady", c.Timeouts.AddonReady))
}

func (c Config) catalog() (addon.Catalog, error) {
	builtIn, err := addon.BuiltIn()
	if err != nil {
		return nil, err
	}
	return builtIn.With(c.Catalog)
}
