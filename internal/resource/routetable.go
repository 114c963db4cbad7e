package resource

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
)

const anywhere = "0.0.0.0/0"

// RouteTable sends some subnets' outbound traffic to one gateway.
type RouteTable Cluster

type routeTable = ec2Item[ec2types.RouteTable]

func routeTables(s *scope) ec2Kind[ec2types.RouteTable] {
	return ec2Kind[ec2types.RouteTable]{
		scope: s, kind: blueprint.KindRouteTable, tagType: ec2types.ResourceTypeRouteTable, idFilter: "route-table-id", read: s.aws.RouteTables,
		describe: func(table ec2types.RouteTable) (*string, []ec2types.Tag) { return table.RouteTableId, table.Tags },
	}
}

// Ensure makes the table, its default route and its associations. Other routes in it are left alone.
func (k RouteTable) Ensure(ctx context.Context, routes blueprint.RouteTable) error {
	all, resource := routeTables(k.scope), cluster.RoutesResource(routes.Name)
	want := all.want(resource)
	tables, err := all.find(ctx, awscloud.Filter("vpc-id", routes.VPCID))
	var table routeTable
	switch twins := serving(tables, resource); {
	case err != nil:
	case len(twins) > 0:
		table = preferred(twins, func(table ec2types.RouteTable) bool { return len(table.Associations) > 0 })
		_, err = all.keep(ctx, want, table)
	default:
		table.id, err = all.add(want, "", func(tags []ec2types.TagSpecification) (*ec2types.RouteTable, error) {
			made, err := whenVisible(ctx, k.scope, func() (*ec2.CreateRouteTableOutput, error) {
				return k.aws.EC2.CreateRouteTable(ctx, &ec2.CreateRouteTableInput{VpcId: &routes.VPCID, ClientToken: k.token(resource), TagSpecifications: tags})
			})
			return orEmpty(made).RouteTable, err
		})
	}
	if err == nil {
		err = k.ensureDefaultRoute(ctx, want.thing, table, routes)
	}
	for _, subnet := range routes.SubnetIDs {
		if err == nil {
			err = k.ensureAssociation(ctx, want.thing, table.id, subnet, tables)
		}
	}
	return err
}

func defaultRoute(table routeTable) (ec2types.Route, bool) {
	for _, route := range table.live.Routes {
		if aws.ToString(route.DestinationCidrBlock) == anywhere {
			return route, true
		}
	}
	return ec2types.Route{}, false
}

func (k RouteTable) ensureDefaultRoute(ctx context.Context, what thing, table routeTable, want blueprint.RouteTable) error {
	kind, target := blueprint.KindInternetGateway, cmp.Or(want.NATGatewayID, want.InternetGatewayID)
	gateway, nat := &target, (*string)(nil)
	if want.NATGatewayID != "" {
		kind, gateway, nat = blueprint.KindNATGateway, nil, &target
	}
	route, exists := defaultRoute(table)
	if exists && (aws.ToString(route.GatewayId) == target || aws.ToString(route.NatGatewayId) == target) {
		return nil
	}
	return k.update(what, fmt.Sprintf("route %s to its %s", anywhere, kind), func() error {
		return k.visible(ctx, func() error {
			if !exists {
				_, err := k.aws.EC2.CreateRoute(ctx, &ec2.CreateRouteInput{RouteTableId: &table.id, DestinationCidrBlock: new(anywhere), GatewayId: gateway, NatGatewayId: nat})
				if !awscloud.HasCode(err, "RouteAlreadyExists") {
					return err
				}
			}
			return errOf(k.aws.EC2.ReplaceRoute(ctx, &ec2.ReplaceRouteInput{RouteTableId: &table.id, DestinationCidrBlock: new(anywhere), GatewayId: gateway, NatGatewayId: nat}))
		})
	})
}

// associationOf finds the table that a subnet is explicitly associated with.
func associationOf(subnetID string, tables []routeTable) (routeTable, *string) {
	for _, table := range tables {
		for _, association := range table.live.Associations {
			if aws.ToString(association.SubnetId) == subnetID {
				return table, association.RouteTableAssociationId
			}
		}
	}
	return routeTable{}, nil
}

func (k RouteTable) ensureAssociation(ctx context.Context, what thing, tableID, subnetID string, tables []routeTable) error {
	current, association := associationOf(subnetID, tables)
	if association != nil && current.id == tableID || k.supplied(blueprint.KindSubnet, subnetID) {
		return nil
	}
	return k.update(what, "associate its subnets", func() error {
		if association != nil {
			return errOf(k.aws.EC2.ReplaceRouteTableAssociation(ctx, &ec2.ReplaceRouteTableAssociationInput{RouteTableId: &tableID, AssociationId: association}))
		}
		return k.visible(ctx, func() error {
			_, err := k.aws.EC2.AssociateRouteTable(ctx, &ec2.AssociateRouteTableInput{RouteTableId: &tableID, SubnetId: &subnetID})
			return lookAgain(err, "Resource.AlreadyAssociated")
		})
	})
}

// isMain reports whether a table serves the subnets that have no other.
func isMain(table routeTable) bool {
	return slices.ContainsFunc(table.live.Associations, func(association ec2types.RouteTableAssociation) bool { return aws.ToBool(association.Main) })
}

// routesTo reports whether any of the tables leads to a NAT gateway.
func routesTo(tables []routeTable, natID string) bool {
	return slices.ContainsFunc(tables, func(table routeTable) bool {
		return slices.ContainsFunc(table.live.Routes, func(route ec2types.Route) bool { return aws.ToString(route.NatGatewayId) == natID })
	})
}

// List implements kind.
func (k RouteTable) List(ctx context.Context) ([]string, error) { return routeTables(k.scope).ids(ctx) }

// Delete ends no association: ours went with our subnets, and any other is someone's route.
func (k RouteTable) Delete(ctx context.Context, id string) error {
	return errOf(k.aws.EC2.DeleteRouteTable(ctx, &ec2.DeleteRouteTableInput{RouteTableId: &id}))
}
