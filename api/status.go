package api

import (
	"encoding/json"
	"time"
)

// Status is what Slipway knows of a cluster.
type Status struct {
	Name string `json:"name"`
	// ID marks all that Slipway made for this cluster.
	ID    string `json:"id"`
	Mode  Mode   `json:"mode"`
	Phase Phase  `json:"phase"`
	// Paused is true while Slipway writes nothing to the cluster.
	Paused bool `json:"paused"`
	// Generation counts the specs accepted.
	Generation int64 `json:"generation"`
	// ObservedGeneration is the last generation that became Ready.
	ObservedGeneration int64 `json:"observedGeneration"`
	// Version is the control plane's, so it is behind the spec's until an upgrade has come that far.
	Version   Version `json:"version"`
	Region    string  `json:"region"`
	AccountID string  `json:"accountId"`
	// WorkerPool is the spec's.
	WorkerPool string `json:"workerPool,omitempty"`
	// Labels are the spec's.
	Labels Labels `json:"labels,omitempty"`
	// NodeImages are those of a managed cluster, but for custom ones.
	NodeImages []ImageStatus `json:"nodeImages,omitempty"`
	// DegradedAt is when the cluster last became Degraded.
	DegradedAt time.Time `json:"degradedAt,omitzero"`
	// SleepsAt and WakesAt are the next times of its schedule.
	SleepsAt time.Time `json:"sleepsAt,omitzero"`
	WakesAt  time.Time `json:"wakesAt,omitzero"`
	// DriftEvents is empty unless the spec has drift.events, and during a pause or a sleep.
	DriftEvents DriftEvents `json:"driftEvents,omitempty"`
	// Support is that of Version in EKS, as of the last request or check.
	Support *Support `json:"support,omitempty"`
	// Revision says which of Slipway's built-in policies, RBAC rules and default objects the cluster has.
	Revision int `json:"revision,omitempty"`
	// AvailableRevision is set if the worker has a newer one, to which an upgrade of addons would move the cluster.
	AvailableRevision int `json:"availableRevision,omitempty"`
	// Upgrade is set until the last stage of one has passed its gate.
	Upgrade *UpgradeStatus `json:"upgrade,omitempty"`
	// Connection is set once the control plane is up.
	Connection  *Connection        `json:"connection,omitempty"`
	Addons      []AddonStatus      `json:"addons"`
	Controllers []ControllerStatus `json:"controllers"`
	// Identities has the role of each of the spec's identities.
	Identities []IdentityStatus `json:"identities,omitempty"`
	// Steps are those of the running pass, or of the last one.
	Steps      []Step      `json:"steps"`
	Conditions []Condition `json:"conditions"`
	// Warnings are what the last pass left for a person to deal with.
	Warnings []string `json:"warnings,omitempty"`
}

// Condition finds one of the conditions.
func (s Status) Condition(kind ConditionType) (Condition, bool) {
	for _, condition := range s.Conditions {
		if condition.Type == kind {
			return condition, true
		}
	}
	return Condition{}, false
}

// Phase sums up a cluster's state.
type Phase string

// The phases.
const (
	PhaseProvisioning Phase = "Provisioning"
	PhaseImporting    Phase = "Importing"
	PhaseReady        Phase = "Ready"
	PhaseUpdating     Phase = "Updating"
	PhaseUpgrading    Phase = "Upgrading"
	PhaseDegraded     Phase = "Degraded"
	PhaseDeleting     Phase = "Deleting"
	// PhaseSleeping has no nodes, or is on its way there while it is Progressing.
	PhaseSleeping Phase = "Sleeping"
	PhaseWaking   Phase = "Waking"
)

// The phases in which a cluster's workflow ends.
const (
	PhaseDestroyed Phase = "Destroyed"
	PhaseDetached  Phase = "Detached"
	PhaseForgotten Phase = "Forgotten"
)

// Ended reports whether a cluster's workflow ends in this phase.
func (p Phase) Ended() bool { return p == PhaseDestroyed || p == PhaseDetached || p == PhaseForgotten }

// Leaving reports whether a deletion is under way or done.
func (p Phase) Leaving() bool { return p == PhaseDeleting || p.Ended() }

// Connection is what a kubeconfig needs. It holds no secret.
type Connection struct {
	// ClusterName is the name in EKS.
	ClusterName string `json:"clusterName"`
	Endpoint    string `json:"endpoint"`
	// CertificateAuthority is PEM.
	CertificateAuthority string `json:"certificateAuthority"`
	// Roles holds the ARN of each access role, once AWS Auth is installed.
	Roles map[AccessRole]string `json:"roles,omitempty"`
}

// IdentityStatus names the role of one service account.
type IdentityStatus struct {
	Namespace      string `json:"namespace"`
	ServiceAccount string `json:"serviceAccount"`
	RoleARN        string `json:"roleArn"`
}

// AddonStatus is the state of one addon.
type AddonStatus struct {
	Name        string     `json:"name"`
	Description string     `json:"description"`
	State       AddonState `json:"state"`
	// Version is the chart's. It is empty for an addon without a chart.
	Version string `json:"version"`
	// FailedVersion is the version that an upgrade did not reach. Version is then the one that still runs.
	FailedVersion string `json:"failedVersion,omitempty"`
	// Available is the version that UpgradeAddons would move it to. It equals Version if only the catalog's settings are newer.
	Available string `json:"available,omitempty"`
	Message   string `json:"message"`
}

// AddonState sums up an addon.
type AddonState string

// The addon states.
const (
	AddonNotInstalled AddonState = "NotInstalled"
	AddonPending      AddonState = "Pending"
	AddonInstalling   AddonState = "Installing"
	AddonReady        AddonState = "Ready"
	// AddonDegraded was Ready, and has a workload that no longer is.
	AddonDegraded AddonState = "Degraded"
	AddonFailed   AddonState = "Failed"
	AddonDeleting AddonState = "Deleting"
	// AddonExternal is an essential addon whose job something else does, such as Auto Mode.
	AddonExternal AddonState = "External"
)

// AddonDetail is one addon with its configuration.
type AddonDetail struct {
	AddonStatus
	Namespace string   `json:"namespace,omitempty"`
	Chart     Chart    `json:"chart,omitzero"`
	DependsOn []string `json:"dependsOn,omitempty"`
	// Locked says that the configuration is read-only.
	Locked bool `json:"locked"`
	// Values is the configuration, a JSON object: what the user has set, or the fields of a locked addon.
	Values     json.RawMessage   `json:"values"`
	ValuesFrom []ValuesSource    `json:"valuesFrom,omitempty"`
	Expose     *Expose           `json:"expose,omitempty"`
	Manifests  []json.RawMessage `json:"manifests,omitempty"`
}

// AddonList is the result of the addons query.
type AddonList struct {
	Addons []AddonStatus `json:"addons"`
}

// Step is one labelled piece of work. Its name is unique within a pass.
type Step struct {
	Name  string    `json:"name"`
	State StepState `json:"state"`
	// Message says what the step changed, waits for or failed on.
	Message    string    `json:"message,omitempty"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
}

// StepState is how far a step has come.
type StepState string

// The step states.
const (
	StepPending StepState = "Pending"
	StepRunning StepState = "Running"
	// StepWaiting has had a transient failure, and is tried again.
	StepWaiting StepState = "Waiting"
	StepDone    StepState = "Done"
	StepFailed  StepState = "Failed"
)

// Condition is one aspect of a cluster's state, as in Kubernetes.
type Condition struct {
	Type   ConditionType   `json:"type"`
	Status ConditionStatus `json:"status"`
	// Reason is a phase or the [ErrorType] of what is in the way for Ready, and one of the Reason... constants for Progressing.
	Reason             string    `json:"reason"`
	Message            string    `json:"message,omitempty"`
	ObservedGeneration int64     `json:"observedGeneration"`
	LastTransitionTime time.Time `json:"lastTransitionTime"`
}

// ConditionType names a condition.
type ConditionType string

// The conditions.
const (
	// ConditionReady is true when the cluster is as its spec says. Otherwise its message gives the cause.
	ConditionReady ConditionType = "Ready"
	// ConditionProgressing is true while Slipway works on the cluster, or waits to try again.
	ConditionProgressing ConditionType = "Progressing"
)

// The reasons of [ConditionProgressing].
const (
	// ReasonWorking has work in hand.
	ReasonWorking = "Working"
	// ReasonWaiting tries again after a transient failure.
	ReasonWaiting = "Waiting"
	// ReasonPaused does no work until the cluster is resumed.
	ReasonPaused = "Paused"
	// ReasonIdle has no work in hand.
	ReasonIdle = "Idle"
)

// ConditionStatus is True or False.
type ConditionStatus string

// The condition statuses.
const (
	ConditionTrue  ConditionStatus = "True"
	ConditionFalse ConditionStatus = "False"
)

// Event is one thing that happened to a cluster.
type Event struct {
	Time time.Time `json:"time"`
	// Reason is one of the Event... constants, or the [ErrorType] of a failure.
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Object is what drifted, such as "Deployment kube-system/karpenter".
	Object string `json:"object,omitempty"`
	// By is who changed it, where the object tells, or who claims to have sent a request.
	By string `json:"by,omitempty"`
}

// The reasons of events, beside the error types.
const (
	EventSpecAccepted   = "SpecAccepted"
	EventDeleteAccepted = "DeleteAccepted"
	EventReady          = "Ready"
	EventPaused         = "Paused"
	EventResumed        = "Resumed"
	EventAddonDeleted   = "AddonDeleted"
	// EventSleep and EventWake are the requests, and EventAsleep and EventAwake their ends.
	EventSleep  = "Sleep"
	EventWake   = "Wake"
	EventAsleep = "Asleep"
	EventAwake  = "Awake"
	// EventRecovered says that the cluster's workflow has taken its state back after a Reset or a Terminate.
	EventRecovered = "Recovered"
	// EventCancelIgnored says that someone has cancelled the cluster's workflow, which goes on.
	EventCancelIgnored = "CancelIgnored"
	// EventStagePassed names a stage of an upgrade, and EventUpgraded follows the last.
	EventStagePassed = "StagePassed"
	EventUpgraded    = "Upgraded"
	// EventKept names something that a deleted addon left in place.
	EventKept = "Kept"
	// EventDriftDetected is drift that is not undone yet: in warn mode, until a pass, or because it cannot be.
	EventDriftDetected = "DriftDetected"
	EventDriftRepaired = "DriftRepaired"
	// EventDriftContested says that something keeps undoing a repair.
	EventDriftContested = "DriftContested"
)

// EventList is the result of the events query: the latest events, oldest first.
type EventList struct {
	Events []Event `json:"events"`
}

// Summary is one row of a listing of clusters.
type Summary struct {
	Name    string  `json:"name"`
	Mode    Mode    `json:"mode"`
	Phase   Phase   `json:"phase"`
	Region  string  `json:"region"`
	Version Version `json:"version"`
	// Paused is false in a Temporal namespace that lacks [AttributePaused].
	Paused bool `json:"paused"`
}

// DriftEvents says whether AWS's events get through.
type DriftEvents string

// The states of the events.
const (
	EventsAwaited  DriftEvents = "Awaited"
	EventsArriving DriftEvents = "Arriving"
	// EventsSilent comes with a warning that says why.
	EventsSilent DriftEvents = "Silent"
)
