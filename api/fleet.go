package api

import "time"

// Labels group clusters.
type Labels map[string]string

// Match reports whether the labels have every pair of a selector. An empty selector matches all.
func (l Labels) Match(selector Labels) bool {
	for key, wanted := range selector {
		if value, found := l[key]; !found || value != wanted {
			return false
		}
	}
	return true
}

// Duration is a length of time, such as "30m" or "4h".
type Duration string

// Or gives the length, or fallback for one that is empty or not valid.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if parsed, err := time.ParseDuration(string(d)); err == nil {
		return parsed
	}
	return fallback
}

// Maintenance says when disruptive work that nobody waits on may start.
type Maintenance struct {
	// TimeZone is the one that the windows are in, such as `Europe/Berlin`. The default is `UTC`.
	TimeZone string `json:"timeZone,omitempty"`
	// Windows are up to 10 times in which a rollout or `nodeImage: auto` may start on the cluster. The default is any time.
	Windows []Window `json:"windows,omitempty"`
	// NodeImage is `auto` to move the nodes to the newest images once in each window. The default is `manual`.
	NodeImage ImagePolicy `json:"nodeImage,omitempty"`
}

// Window is a time that comes again and again.
type Window struct {
	// Cron is when it opens, as a line of five fields, such as `0 2 * * SAT`.
	Cron string `json:"cron"`
	// Duration is how long it stays open, such as `4h`.
	Duration Duration `json:"duration"`
}

// ImagePolicy says who moves the nodes to newer images.
type ImagePolicy string

// The image policies.
const (
	ImagesManual ImagePolicy = "manual"
	ImagesAuto   ImagePolicy = "auto"
)

// Sleep says when a cluster has no nodes.
type Sleep struct {
	// TimeZone is the one that `at` and `wakeAt` are in, such as `Europe/Berlin`. The default is `UTC`.
	TimeZone string `json:"timeZone,omitempty"`
	// At is when the cluster goes to sleep, as a cron line of five fields. The default is never.
	At string `json:"at,omitempty"`
	// WakeAt is when it wakes, in the same form. The default is never.
	WakeAt string `json:"wakeAt,omitempty"`
	// Deadline is how long disruption budgets may keep one of Karpenter's nodes, up to `2h`. Its pods are then deleted. The default is `15m`.
	Deadline Duration `json:"deadline,omitempty"`
}

// Listing is a [Summary] with what else is known of a cluster without a worker.
type Listing struct {
	Summary
	Traits
}

// Traits are the value of [MemoTraits].
type Traits struct {
	Labels     Labels        `json:"labels,omitempty"`
	NodeImages []ImageStatus `json:"nodeImages,omitempty"`
}
