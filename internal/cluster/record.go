// Package cluster holds all that Slipway stores about a cluster, and derives from it the names and tags of what the cluster owns.
// Running workflows and clusters hold these types, so a field may be added, but never renamed or removed.
package cluster

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"strings"

	"github.com/slipway-eks/slipway/api"
)

// Record is an accepted spec with all that was resolved for it.
type Record struct {
	// ID is unique for all time, and proves ownership.
	ID string `json:"id"`
	// Spec has its defaults, and the account.
	Spec      api.Spec `json:"spec"`
	Partition string   `json:"partition"`
	Revision  Revision `json:"revision,omitempty"`

	// Takeover is nil unless someone else made the managed cluster.
	Takeover *Takeover `json:"takeover,omitempty"`
	// UID is that of an imported cluster's kube-system namespace. It tells the cluster from a later one of its name.
	UID string `json:"uid,omitempty"`
	// OwnersDefaultClass says that the cluster had a default StorageClass when a storage addon came, which stays the default.
	OwnersDefaultClass bool `json:"ownersDefaultClass,omitempty"`
	// DefaultAdmin is who the worker was at first. It stands for an omitted access.admin, whoever the worker is later.
	DefaultAdmin string `json:"defaultAdmin,omitempty"`
	// Zones are the availability zones of a VPC that Slipway makes.
	Zones []string `json:"zones,omitempty"`
	// HostedZones are the spec's dns.zones.
	HostedZones []HostedZone `json:"hostedZones,omitempty"`
	// RetiredZones are those that an earlier spec had, from which the cluster's records are removed.
	RetiredZones []HostedZone `json:"retiredZones,omitempty"`
	// RetiredTags are keys that an earlier spec had in aws.tags. Only those are
	// ever removed from a resource: other tags are someone else's.
	RetiredTags []string `json:"retiredTags,omitempty"`
	// RetiredMappings are the fingerprints of what an earlier spec had in access.mappings.
	// They help to revoke those if the cluster has lost its own record of them.
	RetiredMappings []string `json:"retiredMappings,omitempty"`
	// RetiredEKSAddons are the names that an earlier spec had in eksAddons. Only those are ever reset or deleted.
	RetiredEKSAddons []string `json:"retiredEksAddons,omitempty"`
	// ImageMoves counts the requests that have moved node images, so that each is a generation.
	ImageMoves int `json:"imageMoves,omitempty"`
	// Options are those that any of the cluster's specs has used.
	Options []Option `json:"options,omitempty"`
	// SingleNode says that the essential addons can count on only one node, and Isolated that they may have no way to the internet.
	SingleNode bool `json:"singleNode,omitempty"`
	Isolated   bool `json:"isolated,omitempty"`
}

// IsManaged reports whether the infrastructure is Slipway's.
func (r Record) IsManaged() bool { return r.Spec.Mode != api.ModeImported }

// IsEKS reports whether the cluster is reached through EKS, and not a context of the worker's.
func (r Record) IsEKS() bool { return r.Spec.KubeContext == "" }

// UsesAWS reports whether the cluster has an account.
func (r Record) UsesAWS() bool { return r.Spec.AWS.Region != "" }

// NATZones are the zones that get a NAT gateway.
func (r Record) NATZones() []string {
	switch r.Spec.Network.NATGateways {
	case api.NATPerZone:
		return r.Zones
	case api.NATNone:
		return nil
	default:
		return r.Zones[:min(1, len(r.Zones))]
	}
}

// HostedZone is a Route53 zone.
type HostedZone struct {
	ID         string         `json:"id"`
	Name       string         `json:"name"`
	Visibility api.Visibility `json:"visibility"`
	// RoleARN is assumed for a zone in another account.
	RoleARN string `json:"roleArn,omitempty"`
}

// Is reports whether two are the same zone, however it is reached.
func (z HostedZone) Is(other HostedZone) bool { return z.ID == other.ID }

// NewID returns a cluster id: 50 random bits, fit for any AWS or Kubernetes name.
// It starts with a letter, so that no chart can mistake it for a number.
func NewID() string { return "c" + strings.ToLower(rand.Text()[:10]) }

// SameJSON reports whether two values would be stored alike.
func SameJSON[T any](a, b T) bool {
	first, err := json.Marshal(a)
	second, otherErr := json.Marshal(b)
	return err == nil && otherErr == nil && bytes.Equal(first, second)
}
