package cluster

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"

	"github.com/slipway-eks/slipway/api"
)

// NamePrefix starts the name of every IAM role, queue and rule, so that the
// worker's policy can be limited to them.
const NamePrefix = "slipway-"

// EBSDriver is the CSI driver that mounts EBS volumes, whoever has made them.
const EBSDriver = "ebs.csi.aws.com"

// AutoModeEBSDriver does that on the nodes of Auto Mode.
const AutoModeEBSDriver = "ebs.csi.eks.amazonaws.com"

// The tightest limit among IAM roles, EventBridge rules and SQS queues.
const maxNameLength = 64

// Name names one of the cluster's IAM roles, queues or rules. The id at its end
// keeps it apart from those of a same-named cluster in another region.
func (r Record) Name(purpose string) string {
	suffix := "-" + r.ID
	return Shorten(NamePrefix+r.Spec.Name+"-"+purpose, maxNameLength-len(suffix)) + suffix
}

// MayHaveNamed reports whether [Record.Name] could have returned name. It
// narrows a listing; only the tags prove ownership.
func (r Record) MayHaveNamed(name string) bool {
	return strings.HasPrefix(name, NamePrefix) && strings.HasSuffix(name, "-"+r.ID)
}

// Shorten fits a name into limit bytes. What is cut off is replaced by a hash
// of the whole, so that two long names do not become one.
func Shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	digest := Digest(name)[:8]
	return strings.TrimRight(name[:limit-len(digest)-1], "-") + "-" + digest
}

// Digest is a stable hash of its parts, as 64 hexadecimal digits.
func Digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])
}

// ARN builds the ARN of a regional resource in the cluster's account.
func (r Record) ARN(service, resource string) string {
	return fmt.Sprintf("arn:%s:%s:%s:%s:%s", r.Partition, service, r.Spec.AWS.Region, r.Spec.AWS.AccountID, resource)
}

// ClusterARN is the ARN of the EKS cluster.
func (r Record) ClusterARN() string { return r.ARN("eks", "cluster/"+r.Spec.EKSName()) }

// IAMPath is the path of the cluster's roles and its instance profile.
func (r Record) IAMPath() string { return cmp.Or(r.Spec.AWS.IAMPath, "/") }

// RoleARN is the ARN of the role for a purpose, with its path.
func (r Record) RoleARN(purpose string) string {
	return fmt.Sprintf("arn:%s:iam::%s:role%s%s", r.Partition, r.Spec.AWS.AccountID, r.IAMPath(), r.Name(purpose))
}

// The purposes that more than one package refers to.
const (
	// PurposeControlPlane is the role that EKS acts as.
	PurposeControlPlane = "control-plane"
	// PurposeNode is the role of the node groups.
	PurposeNode = "node"
	// PurposeKarpenterNode is the role and the instance profile of Karpenter's nodes.
	PurposeKarpenterNode = "karpenter-node"
	// PurposeInterruptions is the queue that tells Karpenter of instances about to go.
	PurposeInterruptions = "interruptions"
	// PurposeAutoNode is the role of Auto Mode's nodes, and PurposeFargate the one with which Fargate starts pods.
	PurposeAutoNode = "auto-node"
	PurposeFargate  = "fargate"
)

// These start the purposes of the roles that come and go with the spec's lists.
const (
	PurposeOfIdentity = "app-"
	PurposeOfGroup    = "node-"
	PurposeOfEKSAddon = "eks-"
)

// IdentityPurpose is that of an application's role. A namespace holds no dot, so no two are alike.
func IdentityPurpose(identity api.Identity) string {
	const roomInATag = 200
	return Shorten(PurposeOfIdentity+identity.Namespace+"."+identity.ServiceAccount, roomInATag)
}

// IdentityRoleARN is the role that an application's pods get.
func (r Record) IdentityRoleARN(identity api.Identity) string {
	return cmp.Or(identity.RoleARN, r.RoleARN(IdentityPurpose(identity)))
}

// GroupRoleARN is the role of a group's nodes.
func (r Record) GroupRoleARN(group api.NodeGroup) string {
	if len(group.PolicyARNs) > 0 {
		return r.RoleARN(PurposeOfGroup + group.Name)
	}
	return cmp.Or(group.RoleARN, r.RoleARN(PurposeNode))
}

// AccessRoleARNs gives the ARN of each access role.
func (r Record) AccessRoleARNs() map[api.AccessRole]string {
	arns := map[api.AccessRole]string{}
	for _, role := range api.AccessRoles() {
		arns[role] = r.RoleARN(string(role))
	}
	return arns
}

var idShape = regexp.MustCompile(`^c[a-z0-9]{10}$`)

// IsID reports whether [NewID] could have returned a text. An id that was read from a tag or a label goes into names and commands.
func IsID(text string) bool { return idShape.MatchString(text) }

// CanonicalDomain is the spelling in which DNS names are compared: lower case, with no final dot.
func CanonicalDomain(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

// InDomain reports whether a name is the domain, or below it. Both must be canonical.
func InDomain(name, domain string) bool { return name == domain || strings.HasSuffix(name, "."+domain) }

// Abridge cuts a text to a number of bytes, and marks the cut.
func Abridge(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes], "") + "…"
}
