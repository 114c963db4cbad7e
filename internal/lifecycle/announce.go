package lifecycle

import (
	"fmt"
	"strings"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Announced keeps one thing from being announced twice.
type Announced struct {
	// Count numbers the notifications.
	Count int64 `json:"count,omitempty"`
	// Degraded holds from that notification until the one of the recovery, and Troubled only while the cause lasts.
	Degraded    bool      `json:"degraded,omitempty"`
	Troubled    bool      `json:"troubled,omitempty"`
	ContestedAt time.Time `json:"contestedAt,omitzero"`
	// Support is the last warning of its end.
	Support string `json:"support,omitempty"`
}

func (m *machine) announce(reason api.NotificationReason, message string) {
	m.Announced.Count++
	record := m.Desired.Record
	m.do(Announce{api.Notification{
		// The time is in it, since a recovery starts the count again.
		ID: cluster.Digest(record.ID, fmt.Sprint(m.Announced.Count, m.now.UnixNano()))[:32], Time: m.now.UTC(), Reason: reason,
		Cluster: m.Run.Name, Labels: record.Spec.Labels, Message: cluster.Abridge(message, maxEventBytes),
	}})
}

func (m *machine) announceChanges() {
	if !m.Desired.Exists() || m.Gone {
		return
	}
	// A deletion that cannot go on leaves things that are billed.
	troubled := m.phase() == api.PhaseDegraded || m.Deletion != nil && lasting(m.Failure)
	if troubled && !m.Announced.Troubled {
		m.DegradedAt = m.now
	}
	switch m.Announced.Troubled = troubled; {
	case troubled && !m.Announced.Degraded:
		m.Announced.Degraded = true
		m.announce(api.NotifyDegraded, m.fault().Message)
	case m.done() && m.Announced.Degraded && m.Run.Pass == nil:
		m.Announced.Degraded = false
		m.announce(api.NotifyRecovered, fmt.Sprintf("generation %d is Ready", m.Desired.Generation))
	}
	if warning := supportWarning(m.Calendar.Of(m.version()), m.now); warning != "" && warning != m.Announced.Support && m.Deletion == nil {
		m.Announced.Support = warning
		m.announce(api.NotifySupportEnding, warning)
	}
}

// announceContest does so once an hour at most, since a contest goes on.
func (m *machine) announceContest(event api.Event) {
	if m.now.Sub(m.Announced.ContestedAt) > time.Hour {
		m.Announced.ContestedAt = m.now
		m.announce(api.NotifyDriftContested, strings.TrimPrefix(event.Object+": "+event.Message, ": "))
	}
}

// supportWarning changes 60 and 14 days before the end of each tier, and is empty until then.
func supportWarning(support *api.Support, now time.Time) string {
	if support == nil {
		return ""
	}
	tier, end, then := "standard", support.StandardEnds, "it costs six times as much, or EKS upgrades it if supportPolicy is standard"
	if support.Tier == api.SupportExtended {
		tier, end, then = "extended", support.ExtendedEnds, "EKS upgrades it by force"
	}
	for _, days := range []int{14, 60} {
		if !end.IsZero() && now.AddDate(0, 0, days).After(end) {
			return fmt.Sprintf("%s support for Kubernetes %s ends within %d days, on %s. Then %s", tier, support.Version, days, end.UTC().Format(time.DateOnly), then)
		}
	}
	return ""
}
