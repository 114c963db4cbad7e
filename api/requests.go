package api

// ApplyRequest is the input of ApplyCluster and of the apply Update.
type ApplyRequest struct {
	// Spec replaces the cluster's spec.
	Spec Spec `json:"spec"`
	// ExpectedGeneration refuses the request if the cluster is at another
	// generation. 0 expects that the cluster does not exist.
	ExpectedGeneration *int64 `json:"expectedGeneration,omitempty"`
	// AllowDelete permits a change that deletes or replaces something.
	AllowDelete bool `json:"allowDelete,omitempty"`
	// Adopt lets the addons take over objects and releases that exist and are not Slipway's.
	Adopt bool `json:"adopt,omitempty"`
	// Purge also deletes the CRDs and volumes of the addons that this request deletes.
	Purge bool `json:"purge,omitempty"`
	// Recover takes over a cluster that Slipway managed before its workflow was lost.
	Recover bool `json:"recover,omitempty"`
	// TakeOver makes an EKS cluster that runs, imported or not, a managed one. It replaces and deletes nothing.
	TakeOver bool `json:"takeOver,omitempty"`
	// UpgradeAddons moves addons to the worker's catalog, as a higher version in the spec does too, and the cluster to the worker's revision.
	UpgradeAddons bool `json:"upgradeAddons,omitempty"`
	// IgnoreFindings holds the ids of findings that are not to block the request. For an upgrade they count until it ends.
	IgnoreFindings []string `json:"ignoreFindings,omitempty"`
	// Diff has a plan show the values of the fields that change in Kubernetes objects. An apply ignores it.
	Diff bool `json:"diff,omitempty"`
	// AWSOnly has a plan leave the API server alone, and tell the addons' changes from the specs. An apply ignores it.
	AWSOnly bool `json:"awsOnly,omitempty"`
	// ExpectedID refuses the request if the cluster of that name has another id.
	ExpectedID string `json:"expectedId,omitempty"`
	// ExpectedCatalog refuses the request unless the worker's catalog is the one that a [Plan] has named.
	ExpectedCatalog string `json:"expectedCatalog,omitempty"`
	// UpgradeNodeImage moves the nodes to the newest images of their version.
	UpgradeNodeImage bool `json:"upgradeNodeImage,omitempty"`
	// NodeImages moves nodes to these releases instead, such as those of a [Plan].
	NodeImages []ImageMove `json:"nodeImages,omitempty"`
	// UndoUpgrade permits a version in the spec that is one below the control plane's, for seven days after an upgrade.
	UndoUpgrade bool `json:"undoUpgrade,omitempty"`
	// AddonsOf is an earlier generation, whose catalog entries the addons get back.
	AddonsOf int64 `json:"addonsOf,omitempty"`
	// Rollout names the one that sends the request.
	Rollout string `json:"rollout,omitempty"`
	Attribution
}

// AddonRequest is the input of the install-addon and configure-addon Updates.
// To configure, Values is merged into the stored values, where null removes a
// key, and any other field that is given replaces the stored one.
type AddonRequest struct {
	Addon
	// ExpectedGeneration refuses the request if the cluster is at another generation.
	ExpectedGeneration *int64 `json:"expectedGeneration,omitempty"`
	// AllowDelete permits a change of namespace or chart, which replaces the addon.
	AllowDelete bool `json:"allowDelete,omitempty"`
	// Adopt lets the addon take over objects and a release that exist and are not Slipway's.
	Adopt bool `json:"adopt,omitempty"`
	Attribution
}

// DeleteAddonRequest is the input of the delete-addon Update.
type DeleteAddonRequest struct {
	Name string `json:"name"`
	// ExpectedGeneration refuses the request if the cluster is at another generation.
	ExpectedGeneration *int64 `json:"expectedGeneration,omitempty"`
	// Purge also deletes the addon's CRDs, with their objects, and its volumes.
	Purge bool `json:"purge,omitempty"`
	Attribution
}

// AddonQuery is the input of the addon query.
type AddonQuery struct {
	Name string `json:"name"`
}

// Accepted says that a cluster has taken a request. The work goes on afterwards.
type Accepted struct {
	Name       string `json:"name"`
	ID         string `json:"id"`
	Generation int64  `json:"generation"`
	// Changed is false when the cluster already had that spec.
	Changed bool `json:"changed"`
	// Paused says that the work waits until the cluster is resumed.
	Paused bool `json:"paused,omitempty"`
	// DryRun is the answer to a delete that was only a dry run.
	DryRun *DeleteResult `json:"dryRun,omitempty"`
}

// DeleteRequest is the input of DeleteCluster and of the delete Update.
type DeleteRequest struct {
	Name string `json:"name"`
	// Action is required, since the actions differ in what they cost.
	Action DeleteAction `json:"action"`
	// ID refuses the request if the cluster of that name has another id.
	ID string `json:"id,omitempty"`
	// Recover deletes a cluster whose workflow was lost. Region says where to look for its tags, if Temporal knows nothing of it.
	Recover bool   `json:"recover,omitempty"`
	Region  string `json:"region,omitempty"`
	// DryRun only reports what would be removed and kept.
	DryRun bool `json:"dryRun,omitempty"`
	// RoleARN and ExternalID replace the spec's, which no apply can once a deletion has begun.
	RoleARN    string `json:"roleArn,omitempty"`
	ExternalID string `json:"externalId,omitempty"`
	Attribution
}

// DeleteAction says how much goes with a cluster.
type DeleteAction string

// The delete actions.
const (
	// ActionDestroy removes a managed cluster and its infrastructure.
	ActionDestroy DeleteAction = "destroy"
	// ActionDetach stops managing a cluster and keeps it running.
	ActionDetach DeleteAction = "detach"
	// ActionForget touches only Temporal.
	ActionForget DeleteAction = "forget"
)

// DeleteResult is the result of DeleteCluster.
type DeleteResult struct {
	Name string `json:"name"`
	// ID is the cluster's. That of a dry run binds the real request to the same cluster.
	ID      string       `json:"id,omitempty"`
	Action  DeleteAction `json:"action"`
	DryRun  bool         `json:"dryRun,omitempty"`
	Removed []Resource   `json:"removed"`
	Kept    []Resource   `json:"kept"`
	// Warnings name what may have been left behind.
	Warnings []string `json:"warnings,omitempty"`
}

// Resource is one thing in AWS or Kubernetes.
type Resource struct {
	// Kind is for people, such as "NAT gateway".
	Kind string `json:"kind"`
	ID   string `json:"id"`
	// Reason says why it was kept.
	Reason string `json:"reason,omitempty"`
}
