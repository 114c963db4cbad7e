// Package upgrade plans the stages of an upgrade, and judges whether a cluster is fit for them. It does no I/O.
package upgrade

import (
	"slices"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Observed is how far a cluster's parts have come.
type Observed struct {
	// Version is the control plane's. Updating says that EKS is taking it to the next.
	Version  api.Version
	Updating bool
	// RollingBack says that EKS is taking it to the one before.
	RollingBack bool
	// EKSAddonsBehind says that one of Slipway's EKS add-ons has yet to reach its release for Version.
	EKSAddonsBehind bool
	NodeGroups      []NodeGroup
	Nodes           []Node
	// Unpinned says that an earlier stage has unpinned the image of Karpenter's nodes.
	Unpinned bool
}

// Reached is the version below which the control plane can no longer stay.
func (o Observed) Reached() api.Version {
	if o.Updating {
		return o.Version.Next()
	}
	return o.Version
}

// NodeGroup is an EKS managed node group.
type NodeGroup struct {
	// Name is the spec's for one of Slipway's groups, and otherwise EKS's.
	Name    string
	Version api.Version
	Ours    bool
	// OwnImage says that its image is its owner's, so that only a new spec moves it.
	OwnImage bool
	// Updating says that its version may be ahead of its nodes.
	Updating bool
}

// Node is one node, with its kubelet's version.
type Node struct {
	Name string
	// Version is empty if the kubelet reports none that can be read.
	Version api.Version
	// NodeGroup or NodePool is set for a node of the spec's.
	NodeGroup, NodePool string
	// Shares names the nodes whose image moves with this one's.
	Shares api.Nodes
	// OwnImage is as in [NodeGroup].
	OwnImage bool
}

// Replaced reports whether an upgrade drains the node.
func (n Node) Replaced() bool { return (n.NodeGroup != "" || n.NodePool != "") && !n.OwnImage }

// DrainedBy is [Node.Replaced] for an upgrade that may move only some images.
func (n Node) DrainedBy(u cluster.Upgrade) bool {
	return n.Replaced() && (u.To != "" || slices.ContainsFunc(u.Images, func(move api.ImageMove) bool { return move.Nodes == n.Shares }))
}

// Ahead reports whether the kubelet is newer than a version.
func (n Node) Ahead(version api.Version) bool { return n.Version.Compare(version) > 0 }

// Behind reports whether the kubelet is older than a version.
func (n Node) Behind(version api.Version) bool {
	return n.Version != "" && n.Version.Compare(version) < 0
}
