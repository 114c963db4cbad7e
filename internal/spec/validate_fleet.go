package spec

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/schedule"
)

const (
	// maxLabelBytes keeps the labels, as JSON, within the 2 KiB that Temporal allows a search attribute.
	maxLabelBytes = 1500
	maxLabels     = 50
	maxWindows    = 10
)

func (c *checker) clusterLabels(field string, labels api.Labels) {
	var size int
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		size += len(key) + len(labels[key])
		_ = c.kubernetes(child(field, key), key, "label key", validation.IsQualifiedName) &&
			c.kubernetes(child(field, key), labels[key], "label value", validation.IsValidLabelValue)
	}
	if c.atMost(field, len(labels), maxLabels); size > maxLabelBytes {
		c.add(field, "has %d characters in all; the most is %d", size, maxLabelBytes)
	}
}

// span checks an optional length of time.
func (c *checker) span(field string, value api.Duration, least, most time.Duration) {
	if length := value.Or(-1); value != "" && (length < least || length > most) {
		c.add(field, "%.80q is not a duration from %s to %.0fh, such as 30m or 4h", value, least, most.Hours())
	}
}

func (c *checker) timeZone(field, name string) {
	if _, err := schedule.Zone(name); err != nil {
		c.add(field, "%.80q is not a time zone, such as Europe/Berlin", name)
	}
}

func (c *checker) cron(field, text string) {
	line, err := schedule.Parse(text, "")
	if err != nil {
		c.add(field, `%.80q is not a cron line of five fields, such as "0 9 * * MON-FRI"`, text)
	} else if line.Next(time.Unix(0, 0)).IsZero() {
		c.add(field, "%.80q names a day that never comes", text)
	}
}

func (c *checker) maintenance(spec api.Spec) {
	maintenance := spec.Maintenance
	c.timeZone("maintenance.timeZone", maintenance.TimeZone)
	c.atMost("maintenance.windows", len(maintenance.Windows), maxWindows)
	for i, window := range maintenance.Windows {
		field := item("maintenance.windows", i)
		if c.required(field+".cron", window.Cron) {
			c.cron(field+".cron", window.Cron)
		}
		c.required(field+".duration", string(window.Duration))
		c.span(field+".duration", window.Duration, 10*time.Minute, 7*24*time.Hour)
	}
	switch oneOf(c, "maintenance.nodeImage", maintenance.NodeImage); {
	case maintenance.NodeImage != api.ImagesAuto:
	case spec.Mode == api.ModeImported:
		c.add("maintenance.nodeImage", "is only for a managed cluster; an imported cluster's nodes stay its owner's")
	case len(maintenance.Windows) == 0:
		c.add("maintenance.nodeImage", "needs maintenance.windows, in which the nodes are replaced")
	}
}

// WhySleepless is empty for a cluster that can sleep.
func WhySleepless(spec api.Spec) string {
	switch {
	case spec.Mode == api.ModeImported:
		return "an imported cluster's nodes stay its owner's"
	case spec.AutoMode:
		return "under Auto Mode, EKS decides which nodes run"
	default:
		return ""
	}
}

func (c *checker) sleep(spec api.Spec) {
	sleep := spec.Sleep
	if why := WhySleepless(spec); why != "" {
		c.absent("sleep", sleep, "is not for this cluster: "+why)
		return
	}
	c.timeZone("sleep.timeZone", sleep.TimeZone)
	if sleep.At != "" {
		c.cron("sleep.at", sleep.At)
	}
	if sleep.WakeAt != "" {
		c.cron("sleep.wakeAt", sleep.WakeAt)
	}
	if sleep.At != "" && sleep.At == sleep.WakeAt {
		c.add("sleep.wakeAt", "must differ from sleep.at")
	}
	c.span("sleep.deadline", sleep.Deadline, 0, 2*time.Hour)
}

func (c *checker) attribution(said api.Attribution) {
	line := func(field, text string, limit int) {
		if len(text) > limit || strings.ContainsFunc(text, unicode.IsControl) {
			c.add(field, "must be one line of at most %d bytes", limit)
		}
	}
	line("by", said.By, api.MaxByBytes)
	line("reason", said.Reason, api.MaxReasonBytes)
}

// ValidateAttribution is for a signal, which cannot be refused once it is sent.
func ValidateAttribution(said api.Attribution) []api.Problem {
	var c checker
	c.attribution(said)
	return c.problems
}
