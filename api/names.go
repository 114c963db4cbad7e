package api

import (
	"regexp"
	"strings"
)

// TaskQueue is where Slipway's workflows run.
const TaskQueue = "slipway"

// WatchTaskQueue is where the clusters' watchers run, each as one long activity.
const WatchTaskQueue = "slipway-watch"

// PoolTaskQueue is where the activities run that talk to the API servers of a worker pool's clusters.
func PoolTaskQueue(pool string) string { return "slipway-pool/" + pool }

// PoolWatchTaskQueue is where their watchers run. Without a pool it is [WatchTaskQueue].
func PoolWatchTaskQueue(pool string) string {
	if pool == "" {
		return WatchTaskQueue
	}
	return PoolTaskQueue(pool) + "/watch"
}

var poolName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

// IsPoolName reports whether a worker pool can have that name.
func IsPoolName(name string) bool { return poolName.MatchString(name) }

// The workflows that anyone may start.
const (
	// WorkflowApplyCluster takes an [ApplyRequest] and returns a [Status].
	WorkflowApplyCluster = "ApplyCluster"
	// WorkflowPlanCluster takes an [ApplyRequest] and returns a [Plan].
	WorkflowPlanCluster = "PlanCluster"
	// WorkflowDiagnoseCluster takes an [ApplyRequest] and returns a [Diagnosis].
	WorkflowDiagnoseCluster = "DiagnoseCluster"
	// WorkflowDeleteCluster takes a [DeleteRequest] and returns a [DeleteResult].
	WorkflowDeleteCluster = "DeleteCluster"
	// WorkflowRollbackCluster takes a [RollbackRequest] and returns a [RollbackResult].
	WorkflowRollbackCluster = "RollbackCluster"
	// WorkflowRolloutFleet takes a [Rollout] and returns a [RolloutStatus]. Its id must be [RolloutWorkflowID].
	WorkflowRolloutFleet = "RolloutFleet"
)

// WorkflowReconcileCluster lives as long as its cluster, under [ClusterWorkflowID].
const WorkflowReconcileCluster = "ReconcileCluster"

// The children of ReconcileCluster. They refuse to run under anything else.
const (
	WorkflowProvisionCluster = "ProvisionCluster"
	WorkflowImportCluster    = "ImportCluster"
	WorkflowInstallAddon     = "InstallAddon"
	WorkflowRemoveAddon      = "RemoveAddon"
	WorkflowUpgradeCluster   = "UpgradeCluster"
	WorkflowWatchCluster     = "WatchCluster"
	WorkflowDetachCluster    = "DetachCluster"
	WorkflowDrainCluster     = "DrainCluster"
	WorkflowDestroyCluster   = "DestroyCluster"
	WorkflowSleepCluster     = "SleepCluster"
	WorkflowWakeCluster      = "WakeCluster"
)

// WorkflowSendNotification delivers one notification. It outlives the workflow that starts it.
const WorkflowSendNotification = "SendNotification"

// The workflows that a cluster's controllers start, each under [SyncWorkflowPrefix].
const (
	WorkflowSyncLoadBalancer = "SyncLoadBalancer"
	WorkflowSyncDNS          = "SyncDNS"
	WorkflowSyncVolume       = "SyncVolume"
)

// The Updates of ReconcileCluster.
const (
	// UpdateApply takes an [ApplyRequest] and returns [Accepted].
	UpdateApply = "apply"
	// UpdateInstallAddon takes an [AddonRequest] and returns [Accepted].
	UpdateInstallAddon = "install-addon"
	// UpdateConfigureAddon takes an [AddonRequest] and returns [Accepted].
	UpdateConfigureAddon = "configure-addon"
	// UpdateDeleteAddon takes a [DeleteAddonRequest] and returns [Accepted].
	UpdateDeleteAddon = "delete-addon"
	// UpdateDelete takes a [DeleteRequest] and returns [Accepted].
	UpdateDelete = "delete"
)

// The signals of ReconcileCluster. None needs an input, and all but the first take an [Attribution].
const (
	// SignalReconcile checks the cluster now, and carries on after a failure.
	SignalReconcile = "reconcile"
	// SignalPause stops all writes to the cluster. An upgrade first ends its stage.
	SignalPause = "pause"
	// SignalResume ends a pause.
	SignalResume = "resume"
	// SignalSleep takes the cluster to no nodes, once its work in hand is done.
	SignalSleep = "sleep"
	// SignalWake brings the nodes back.
	SignalWake = "wake"
)

// The signals of RolloutFleet, beside [SignalPause] and [SignalResume], which also ends a halt. Each takes an [Attribution].
// Its query is [QueryStatus], which returns a [RolloutStatus].
const (
	// SignalApprove needs an [Approval].
	SignalApprove = "approve"
	// SignalAbort ends the rollout where it is.
	SignalAbort = "abort"
	// SignalUndo takes the clusters that it has changed back.
	SignalUndo = "undo"
)

// The queries of ReconcileCluster.
const (
	// QueryStatus returns a [Status].
	QueryStatus = "status"
	// QuerySpec returns the stored [Spec], with its defaults.
	QuerySpec = "spec"
	// QueryAddons returns an [AddonList]: the cluster's addons and the rest of the catalog.
	QueryAddons = "addons"
	// QueryAddon takes an [AddonQuery] and returns an [AddonDetail].
	QueryAddon = "addon"
	// QueryEvents returns an [EventList].
	QueryEvents = "events"
	// QueryHistory returns a [History].
	QueryHistory = "history"
)

// QueryAccepted asks ApplyCluster or DeleteCluster for [Accepted]. Its
// Generation is 0 until the cluster has taken the request.
const QueryAccepted = "accepted"

// The Keyword search attributes of ReconcileCluster.
const (
	AttributePhase   = "SlipwayPhase"
	AttributeMode    = "SlipwayMode"
	AttributeRegion  = "SlipwayRegion"
	AttributeVersion = "SlipwayVersion"
)

// AttributePaused is the Bool search attribute of ReconcileCluster. It is true during a pause, and otherwise unset.
const AttributePaused = "SlipwayPaused"

// AttributeLabels is the KeywordList search attribute of ReconcileCluster. It has each label as KEY=VALUE.
const AttributeLabels = "SlipwayLabels"

// MemoTraits is the memo of ReconcileCluster that holds its [Traits].
const MemoTraits = "traits"

// SearchAttributes lists the Keyword search attributes.
func SearchAttributes() []string {
	return []string{AttributePhase, AttributeMode, AttributeRegion, AttributeVersion}
}

// The marks of ownership: tags in AWS, labels in Kubernetes.
const (
	// KeyClusterID holds the cluster's id. It alone proves that a thing is Slipway's.
	KeyClusterID = "slipway.dev/cluster-id"
	// KeyCluster holds the cluster's name, for people.
	KeyCluster = "slipway.dev/cluster"
	// KeyResource says which of the cluster's resources an AWS resource is.
	KeyResource = "slipway.dev/resource"
	// KeyAddon says which addon a Kubernetes object belongs to.
	KeyAddon = "slipway.dev/addon"
	// KeyObject is an annotation with the object's own name. A copy under another name is not Slipway's to delete.
	KeyObject = "slipway.dev/object"
	// KeyIdentity is on a service account that Slipway has annotated with a role, and holds the cluster's id.
	KeyIdentity = "slipway.dev/identity-of"
	// KeyTakenOver is on each AWS resource that Slipway owns and did not make. A detach gives those back.
	KeyTakenOver = "slipway.dev/taken-over"
	// KeyNodeGroup is on each node of a node group, with the group's name in the spec.
	KeyNodeGroup = "slipway.dev/node-group"
	// KeyAwake holds a node group's size or a node pool's limits, from before a sleep until after it.
	KeyAwake = "slipway.dev/awake"
)

const clusterWorkflowPrefix = "cluster/"

// ClusterWorkflowID is the id of a cluster's ReconcileCluster workflow.
func ClusterWorkflowID(name string) string { return clusterWorkflowPrefix + name }

// ClusterName is the inverse of [ClusterWorkflowID].
func ClusterName(workflowID string) (name string, ok bool) {
	return strings.CutPrefix(workflowID, clusterWorkflowPrefix)
}

// SyncWorkflowPrefix starts the id of each workflow of a cluster's controllers.
func SyncWorkflowPrefix(name string) string { return "sync/" + name + "/" }

const rolloutWorkflowPrefix = "rollout/"

// RolloutWorkflowID is the id of a rollout's RolloutFleet workflow.
func RolloutWorkflowID(name string) string { return rolloutWorkflowPrefix + name }

// RolloutName is the inverse of [RolloutWorkflowID].
func RolloutName(workflowID string) (name string, ok bool) {
	return strings.CutPrefix(workflowID, rolloutWorkflowPrefix)
}
