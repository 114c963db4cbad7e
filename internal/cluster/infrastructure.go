package cluster

import (
	"slices"

	"github.com/slipway-eks/slipway/api"
)

// Infrastructure is what provisioning made or found, as the addons need it.
type Infrastructure struct {
	VPCID        string       `json:"vpcId"`
	Subnets      Subnets      `json:"subnets"`
	ControlPlane ControlPlane `json:"controlPlane"`
	// NodeImage is the release of Amazon Linux for Karpenter's nodes, such as
	// v20261201. It is pinned, or each new image would replace them all.
	NodeImage string `json:"nodeImage,omitempty"`
	// BottlerocketImage is the same for the pools on Bottlerocket, such as v1.50.0.
	BottlerocketImage string `json:"bottlerocketImage,omitempty"`
	// NodeVersion is set while those nodes are to run another version than the control plane, which is about to go back to it.
	NodeVersion api.Version `json:"nodeVersion,omitempty"`
	// Endpoint is the last endpoint access under which the worker got in.
	Endpoint api.Endpoint `json:"endpoint,omitzero"`
	// Version is an imported cluster's, which its owner changes.
	Version api.Version `json:"version,omitempty"`
	// AcceptsIAM says that IAM principals can be given access: by EKS, or by an aws-auth elsewhere.
	AcceptsIAM bool `json:"acceptsIam,omitempty"`
}

// ControlPlane is a running EKS cluster.
type ControlPlane struct {
	Endpoint string `json:"endpoint"`
	// CertificateAuthority is PEM.
	CertificateAuthority string `json:"certificateAuthority"`
	// SecurityGroupID is the group that EKS made for the control plane and the nodes.
	SecurityGroupID string `json:"securityGroupId"`
}

// Subnets are a VPC's subnets, by their use.
type Subnets struct {
	Public  []Subnet `json:"public"`
	Private []Subnet `json:"private"`
}

// Subnet is one subnet and its availability zone.
type Subnet struct {
	ID   string `json:"id"`
	Zone string `json:"zone"`
}

// SubnetIDs lists the subnets' ids.
func SubnetIDs(subnets []Subnet) []string {
	ids := make([]string, len(subnets))
	for i, subnet := range subnets {
		ids[i] = subnet.ID
	}
	return ids
}

// OnePerZone keeps the first subnet of each zone, as a load balancer needs.
func OnePerZone(subnets []Subnet) []Subnet {
	var first []Subnet
	for _, subnet := range subnets {
		if !slices.ContainsFunc(first, func(other Subnet) bool { return other.Zone == subnet.Zone }) {
			first = append(first, subnet)
		}
	}
	return first
}

// UnpinnedImage is the node image while the control plane is ahead of Karpenter's nodes. The pinned release may not
// exist for the new version, and Karpenter could then start no node. The pools meanwhile replace no node for its image.
const UnpinnedImage = "latest"

// HasAccessRoles reports whether a cluster gets the admin, editor and viewer IAM roles.
func HasAccessRoles(record Record, infrastructure Infrastructure) bool {
	return record.IsEKS() || record.UsesAWS() && infrastructure.AcceptsIAM
}
