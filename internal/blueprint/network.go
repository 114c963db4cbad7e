package blueprint

import (
	"slices"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// The actions on the network. EnsureAddress takes a zone. Those that give a string give the resource's id.
const (
	EnsureVPC             Action[None, string]           = "EnsureVPC"
	EnsureInternetGateway Action[VPCID, string]          = "EnsureInternetGateway"
	EnsureSubnets         Action[VPCID, cluster.Subnets] = "EnsureSubnets"
	EnsureAddress         Action[string, string]         = "EnsureAddress"
	EnsureNATGateway      Action[NATGateway, string]     = "EnsureNATGateway"
	EnsureRouteTable      Action[RouteTable, None]       = "EnsureRouteTable"
	TidyNetwork           Action[VPCID, None]            = "TidyNetwork"
)

// VPCID is the id of the VPC in use.
type VPCID string

func (id VPCID) withIDs(replace func(string) string) any { return VPCID(replace(string(id))) }

// SubnetIDs are the ids of some subnets.
type SubnetIDs []string

func (ids SubnetIDs) withIDs(replace func(string) string) any { return ids.replaced(replace) }

func (ids SubnetIDs) replaced(replace func(string) string) (replaced SubnetIDs) {
	for _, id := range ids {
		replaced = append(replaced, replace(id))
	}
	return replaced
}

// NATGateway places a NAT gateway.
type NATGateway struct {
	Subnet    cluster.Subnet `json:"subnet"`
	AddressID string         `json:"addressId"`
}

func (n NATGateway) withIDs(replace func(string) string) any {
	n.Subnet.ID, n.AddressID = replace(n.Subnet.ID), replace(n.AddressID)
	return n
}

// RouteTable sends some subnets' outbound traffic to one gateway.
type RouteTable struct {
	// Name is unique among the cluster's route tables.
	Name      string    `json:"name"`
	VPCID     string    `json:"vpcId"`
	SubnetIDs SubnetIDs `json:"subnetIds"`
	// Exactly one of the gateways is set.
	InternetGatewayID string `json:"internetGatewayId,omitempty"`
	NATGatewayID      string `json:"natGatewayId,omitempty"`
}

func (t RouteTable) withIDs(replace func(string) string) any {
	t.VPCID, t.SubnetIDs = replace(t.VPCID), t.SubnetIDs.replaced(replace)
	t.InternetGatewayID, t.NATGatewayID = replace(t.InternetGatewayID), replace(t.NATGatewayID)
	return t
}

// addNetwork returns the private subnets, and the steps after which nodes in them reach the internet.
func (b *Blueprint) addNetwork(preflight steps) (private SubnetIDs, routes steps) {
	if supplied := b.record.Spec.Network; supplied.Existing() {
		return supplied.PrivateSubnetIDs, nil
	}
	vpcID, zones := ref(cluster.ResourceVPC), b.record.Zones
	vpc := b.add(step("VPC", EnsureVPC, None{}).makes(cluster.ResourceVPC), preflight)
	gateway := b.add(step("Internet gateway", EnsureInternetGateway, VPCID(vpcID)).makes(cluster.ResourceInternetGateway), vpc)
	subnets := b.add(step("Subnets", EnsureSubnets, VPCID(vpcID)), vpc)
	subnetsOf := func(visibility api.Visibility) (ids SubnetIDs) {
		for _, zone := range zones {
			id := ref(cluster.SubnetResource(visibility, zone))
			ids, b.makers[id] = append(ids, id), subnets
		}
		return ids
	}
	public, private := subnetsOf(api.Public), subnetsOf(api.Private)
	route := func(title string, table RouteTable) {
		routes = append(routes, b.add(step(title, EnsureRouteTable, table).makes(cluster.RoutesResource(table.Name)))...)
	}
	route("Public routes", RouteTable{Name: "public", VPCID: vpcID, SubnetIDs: public, InternetGatewayID: ref(cluster.ResourceInternetGateway)})

	var nat string
	for i, zone := range zones {
		// A zone without a gateway of its own uses the first zone's.
		if slices.Contains(b.record.NATZones(), zone) {
			address := cluster.AddressResource(zone)
			placed := NATGateway{Subnet: cluster.Subnet{ID: public[i], Zone: zone}, AddressID: ref(address)}
			nat = cluster.NATResource(zone)
			if binding, _ := Bound(b.record, nat); !binding.Supplied {
				b.add(step("Elastic IP in "+zone, EnsureAddress, zone).makes(address), vpc)
			}
			b.add(step("NAT gateway in "+zone, EnsureNATGateway, placed).makes(nat), gateway)
		}
		route("Private routes in "+zone, RouteTable{Name: "private/" + zone, VPCID: vpcID, SubnetIDs: private[i : i+1], NATGatewayID: ref(nat)})
	}
	return private, routes
}

func (b *Blueprint) noteSubnets() {
	note := func(visibility api.Visibility, subnets []cluster.Subnet) {
		for _, subnet := range subnets {
			b.ids[ref(cluster.SubnetResource(visibility, subnet.Zone))] = subnet.ID
		}
	}
	note(api.Public, b.Found.Subnets.Public)
	note(api.Private, b.Found.Subnets.Private)
}
