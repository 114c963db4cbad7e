package api

// Stage is the part of an upgrade between two safe points. A health gate ends each.
type Stage struct {
	Name   string `json:"name"`
	Detail string `json:"detail,omitempty"`
}

// UpgradeStatus is an upgrade that has not ended.
type UpgradeStatus struct {
	// To is the Kubernetes version that it leads to. It is empty if only addons move.
	To Version `json:"to,omitempty"`
	// Undo says that To is the version before the control plane's.
	Undo bool `json:"undo,omitempty"`
	// NodeImages are the moves that are still to make.
	NodeImages []ImageMove `json:"nodeImages,omitempty"`
	// Addons are those that are still to move.
	Addons []string `json:"addons,omitempty"`
	// Stage has begun and has not passed its gate. It is empty at a safe point.
	Stage string `json:"stage,omitempty"`
	// IgnoredFindings holds the ids that requests have given for it.
	IgnoredFindings []string `json:"ignoredFindings,omitempty"`
}
