package api

import (
	"strings"
	"time"
)

// Nodes names the nodes that share an image: "group/NAME", "pool/NAME" for a pool with a release of its own,
// or "pools/FAMILY" for the other pools.
type Nodes string

const groupPrefix = "group/"

// NodesOfGroup names a node group's.
func NodesOfGroup(name string) Nodes { return Nodes(groupPrefix + name) }

// NodesOfPool names those of a pool that has a release of its own.
func NodesOfPool(name string) Nodes { return Nodes("pool/" + name) }

// NodesOfPools names those of the pools that share the cluster's release of a family.
func NodesOfPools(family ImageFamily) Nodes { return Nodes("pools/" + family) }

// Group is the inverse of [NodesOfGroup].
func (n Nodes) Group() (name string, ok bool) { return strings.CutPrefix(string(n), groupPrefix) }

// ImageStatus is the image that some nodes have.
type ImageStatus struct {
	Nodes Nodes `json:"nodes"`
	// Release is spelt as EKS does for a group, and as Karpenter does for pools.
	Release string `json:"release"`
	// Date is the day on which AWS built it. Bottlerocket's releases do not say that, so for them it is when Slipway first saw the release.
	Date time.Time `json:"date,omitzero"`
}

// ImageMove takes some nodes to another release.
type ImageMove struct {
	Nodes Nodes  `json:"nodes"`
	From  string `json:"from"`
	To    string `json:"to"`
}
