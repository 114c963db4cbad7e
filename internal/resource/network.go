package resource

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/slipway-eks/slipway/api"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// EKS needs this many free addresses in each of its subnets.
const minFreeAddresses = 6

// Network is the cluster's network as a whole, whether its own or supplied.
type Network Cluster

// Preflight checks, before anything is written, that the credentials are for the
// cluster's account, that its name is not someone else's, and that an existing
// VPC will do. It returns that VPC's subnets. wasUp says that the control plane
// has run before, so that its absence is a loss to report.
func (k Network) Preflight(ctx context.Context, wasUp bool) (cluster.Subnets, error) {
	live, exists, err := ControlPlane(k).own(ctx)
	if err != nil {
		return cluster.Subnets{}, err
	}
	if wasUp && !exists {
		return cluster.Subnets{}, ControlPlane(k).vanished()
	}
	if wasUp && live.Status == ekstypes.ClusterStatusFailed {
		// Only one that never came up is made again.
		return cluster.Subnets{}, controlPlaneFailure(live)
	}
	if !k.record.Spec.Network.Existing() {
		return cluster.Subnets{}, nil
	}
	vpc, err := k.observeVPC(ctx)
	if err != nil {
		return cluster.Subnets{}, err
	}
	placed, problems := vpc.place(k.record.Spec.Network)
	// A running cluster uses up addresses, and its owner may reroute it: neither is a reason to stop caring for it.
	if !exists {
		problems = append(problems, vpc.checkFitness(k.record.Spec.Network)...)
	}
	if len(problems) > 0 {
		return cluster.Subnets{}, api.Invalid(problems...)
	}
	return placed, nil
}

// observedVPC is the user's VPC as AWS has it.
type observedVPC struct {
	dnsOff  []ec2types.VpcAttributeName
	subnets []ec2Item[ec2types.Subnet]
	tables  []routeTable
	zones   []ec2types.AvailabilityZone
}

func (k Network) observeVPC(ctx context.Context) (vpc observedVPC, err error) {
	id := k.record.Spec.Network.VPCID
	found, err := vpcs(k.scope).find(ctx, awscloud.Filter("vpc-id", id))
	if err != nil {
		return vpc, err
	}
	if len(found) == 0 {
		return vpc, api.Invalid(api.Problem{Field: "network.vpcId", Message: fmt.Sprintf(
			"account %s has no VPC %s in %s", k.record.Spec.AWS.AccountID, id, k.record.Spec.AWS.Region)})
	}
	if vpc.dnsOff, err = VPC(k).dnsOff(ctx, id); err != nil {
		return vpc, err
	}
	if vpc.subnets, err = subnets(k.scope).find(ctx, awscloud.Filter("vpc-id", id)); err != nil {
		return vpc, err
	}
	if vpc.tables, err = routeTables(k.scope).find(ctx, awscloud.Filter("vpc-id", id)); err != nil {
		return vpc, err
	}
	vpc.zones, err = Account(k).zones(ctx)
	return vpc, err
}

// eachSubnet visits the spec's subnets, with nil for one that is not in the VPC, and gathers the complaints.
func (v observedVPC) eachSubnet(network api.Network, visit func(api.Visibility, string, *ec2types.Subnet) (complaint string)) []api.Problem {
	var problems []api.Problem
	for _, visibility := range []api.Visibility{api.Public, api.Private} {
		ids := network.PrivateSubnetIDs
		if visibility == api.Public {
			ids = network.PublicSubnetIDs
		}
		for i, id := range ids {
			var live *ec2types.Subnet
			if at := slices.Index(idsOf(v.subnets), id); at >= 0 {
				live = &v.subnets[at].live
			}
			if complaint := visit(visibility, id, live); complaint != "" {
				problems = append(problems, api.Problem{Field: fmt.Sprintf("network.%sSubnetIds[%d]", visibility, i), Message: complaint})
			}
		}
	}
	return problems
}

func (v observedVPC) place(network api.Network) (cluster.Subnets, []api.Problem) {
	var placed cluster.Subnets
	problems := v.eachSubnet(network, func(visibility api.Visibility, id string, live *ec2types.Subnet) string {
		switch {
		case live == nil:
			return fmt.Sprintf("%s has no subnet %s", network.VPCID, id)
		case visibility == api.Public:
			placed.Public = append(placed.Public, cluster.Subnet{ID: id, Zone: *live.AvailabilityZone})
		default:
			placed.Private = append(placed.Private, cluster.Subnet{ID: id, Zone: *live.AvailabilityZone})
		}
		return ""
	})
	if len(problems) > 0 {
		return placed, problems
	}
	if len(cluster.OnePerZone(placed.Private)) < 2 {
		problems = append(problems, api.Problem{Field: "network.privateSubnetIds", Message: "these are all in one availability zone, and EKS needs two"})
	}
	if len(cluster.OnePerZone(placed.Public)) == 1 {
		problems = append(problems, api.Problem{Field: "network.publicSubnetIds", Message: "these are all in one availability zone, and a load balancer needs two"})
	}
	return placed, problems
}

func (v observedVPC) checkFitness(network api.Network) []api.Problem {
	problems := v.eachSubnet(network, func(visibility api.Visibility, id string, live *ec2types.Subnet) string {
		if live == nil {
			return ""
		}
		zone, free := *live.AvailabilityZone, aws.ToInt32(live.AvailableIpAddressCount)
		direct, firewalled := strings.HasPrefix(v.gatewayOf(id), "igw-"), strings.HasPrefix(v.gatewayOf(id), "vpce-")
		switch {
		case visibility == api.Public && !direct && !firewalled:
			return id + " has no route to an internet gateway, so it is not public"
		case visibility == api.Public:
			return ""
		case !slices.Contains(eligibleZones(v.zones), zone):
			return fmt.Sprintf("%s is in %s, where EKS cannot place a control plane", id, zone)
		case free < minFreeAddresses:
			return fmt.Sprintf("%s has %d free addresses, and EKS needs %d", id, free, minFreeAddresses)
		case direct && !aws.ToBool(live.MapPublicIpOnLaunch):
			return id + " routes to an internet gateway and gives out no public addresses, so nodes in it could not join: route it through a NAT gateway"
		}
		return ""
	})
	for _, attribute := range v.dnsOff {
		problems = append(problems, api.Problem{Field: "network.vpcId", Message: fmt.Sprintf(
			"%s has %s off, and nodes cannot join without it. Slipway does not change your VPC: turn it on", network.VPCID, attribute)})
	}
	return problems
}

// gatewayOf is the gateway of a subnet's default route. It is empty for a NAT or transit gateway.
func (v observedVPC) gatewayOf(subnetID string) string {
	table, association := associationOf(subnetID, v.tables)
	if main := slices.IndexFunc(v.tables, isMain); association == nil && main >= 0 {
		table = v.tables[main]
	}
	route, _ := defaultRoute(table)
	return aws.ToString(route.GatewayId)
}
