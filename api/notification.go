package api

import "time"

// Notification is the body of a webhook.
type Notification struct {
	// ID is the same for each delivery of one notification.
	ID     string             `json:"id"`
	Time   time.Time          `json:"time"`
	Reason NotificationReason `json:"reason"`
	// Either Cluster or Rollout is set.
	Cluster string `json:"cluster,omitempty"`
	Rollout string `json:"rollout,omitempty"`
	// Labels are the cluster's.
	Labels  Labels `json:"labels,omitempty"`
	Message string `json:"message"`
}

// NotificationReason says what a notification is about.
type NotificationReason string

// The notification reasons.
const (
	NotifyDegraded NotificationReason = "Degraded"
	// NotifyRecovered says that a cluster which was Degraded is Ready again.
	NotifyRecovered       NotificationReason = "Recovered"
	NotifyDriftContested  NotificationReason = "DriftContested"
	NotifySupportEnding   NotificationReason = "SupportEnding"
	NotifyApprovalWaiting NotificationReason = "ApprovalWaiting"
	NotifyRolloutHalted   NotificationReason = "RolloutHalted"
	NotifyRolloutEnded    NotificationReason = "RolloutEnded"
)

// NotificationReasons lists them all.
func NotificationReasons() []NotificationReason {
	return []NotificationReason{
		NotifyDegraded, NotifyRecovered, NotifyDriftContested, NotifySupportEnding, NotifyApprovalWaiting, NotifyRolloutHalted, NotifyRolloutEnded,
	}
}
