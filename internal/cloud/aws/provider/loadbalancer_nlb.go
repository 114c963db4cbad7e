package provider

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/slipway-eks/slipway/internal/cloud"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
)

func (p *balancerPass) addressType() elbtypes.IpAddressType {
	if p.want.DualStack {
		return elbtypes.IpAddressTypeDualstack
	}
	return elbtypes.IpAddressTypeIpv4
}

func (p *balancerPass) securityGroups(own string) []string {
	return slices.Compact(slices.Sorted(slices.Values(append([]string{own}, p.want.SecurityGroups...))))
}

// createBalancer keeps the old ones until the new one exists, unless they hold its name or addresses. It returns those that are left.
func (p *balancerPass) createBalancer(ctx context.Context, group string, places []place, old []balancer) (created *balancer, left []balancer, err error) {
	var inTheWay []balancer
	for _, other := range old {
		holdsAddress := slices.ContainsFunc(placesOf(other), func(at place) bool { return slices.Contains(p.want.Addresses, at.allocation) })
		if holdsAddress || strings.EqualFold(*other.LoadBalancerName, p.balancerName()) {
			inTheWay = append(inTheWay, other)
		} else {
			left = append(left, other)
		}
	}
	if err := p.deleteBalancers(ctx, inTheWay); err != nil {
		return nil, nil, err
	}
	const duplicate = "DuplicateLoadBalancerName"
	err = p.change(ctx, "create the load balancer", func() error {
		out, err := awscloud.RetryWhileLagging(ctx, func(err error) bool { return len(inTheWay) > 0 && awscloud.HasCode(err, duplicate) },
			func() (*elb.CreateLoadBalancerOutput, error) {
				return p.aws.ELB.CreateLoadBalancer(ctx, &elb.CreateLoadBalancerInput{
					Name: new(p.balancerName()), Type: elbtypes.LoadBalancerTypeEnumNetwork, Scheme: p.scheme(), IpAddressType: p.addressType(),
					SubnetMappings: subnetMappings(places), SecurityGroups: p.securityGroups(group), Tags: toELBTags(p.tags()),
				})
			})
		// AWS answers with the load balancer that has the name if its settings are alike, whoever made it.
		if awscloud.HasCode(err, duplicate) || err == nil && !slices.Contains(out.LoadBalancers[0].SecurityGroups, group) {
			return p.nameTaken(nil)
		}
		if err == nil {
			created = &balancer{LoadBalancer: out.LoadBalancers[0]}
		}
		return err
	})
	return created, left, err
}

func (p *balancerPass) mendBalancer(ctx context.Context, have *balancer, group string, places []place) (err error) {
	arn := have.LoadBalancerArn
	if want := p.securityGroups(group); !slices.Equal(slices.Sorted(slices.Values(have.SecurityGroups)), want) {
		err = p.change(ctx, "set the load balancer's security groups", func() error {
			_, err := p.aws.ELB.SetSecurityGroups(ctx, &elb.SetSecurityGroupsInput{LoadBalancerArn: arn, SecurityGroups: want})
			return err
		})
	}
	setAddressType := func() error {
		return p.change(ctx, "set the load balancer's address type", func() error {
			_, err := p.aws.ELB.SetIpAddressType(ctx, &elb.SetIpAddressTypeInput{LoadBalancerArn: arn, IpAddressType: p.addressType()})
			return err
		})
	}
	// A dual-stack load balancer can be only in subnets with IPv6, so it gives that up before it moves, and takes it on after.
	retype := have.IpAddressType != p.addressType()
	if err == nil && retype && !p.want.DualStack {
		err = setAddressType()
	}
	now := placesOf(*have)
	for _, next := range [][]place{placesAtOnce(now, places), places} {
		if err == nil && !slices.Equal(now, next) {
			err = p.change(ctx, "set the load balancer's subnets", func() error {
				_, err := p.aws.ELB.SetSubnets(ctx, &elb.SetSubnetsInput{LoadBalancerArn: arn, SubnetMappings: subnetMappings(next)})
				return err
			})
			now = next
		}
	}
	if err == nil && retype && p.want.DualStack {
		err = setAddressType()
	}
	if err != nil {
		return err
	}
	return p.retagELB(ctx, "the load balancer", *arn, have.tags)
}

// attributeChanges also puts back to its default each attribute that has one here, so that removing an annotation undoes it.
func attributeChanges(have, want, defaults map[string]string) map[string]string {
	changes := map[string]string{}
	for key, value := range defaults {
		if _, listed := have[key]; listed {
			changes[key] = value
		}
	}
	maps.Copy(changes, want)
	maps.DeleteFunc(changes, func(key, value string) bool { return have[key] == value })
	return changes
}

func (p *balancerPass) ensureBalancerAttributes(ctx context.Context, arn *string, isNew bool) error {
	var have map[string]string
	if !isNew {
		out, err := p.aws.ELB.DescribeLoadBalancerAttributes(ctx, &elb.DescribeLoadBalancerAttributesInput{LoadBalancerArn: arn})
		if err != nil {
			return fmt.Errorf("reading the load balancer's attributes: %w", err)
		}
		have = awscloud.TagMap(out.Attributes, func(item elbtypes.LoadBalancerAttribute) (key, value *string) { return item.Key, item.Value })
	}
	changes := attributeChanges(have, p.want.Attributes, map[string]string{
		cloud.AttributeDeletionProtection: "false", "load_balancing.cross_zone.enabled": "false", "access_logs.s3.enabled": "false",
		"dns_record.client_routing_policy": "any_availability_zone", "zonal_shift.config.enabled": "false",
	})
	if len(changes) == 0 {
		return nil
	}
	return p.change(ctx, "set the load balancer's "+strings.Join(slices.Sorted(maps.Keys(changes)), " and "),
		func() error { return p.setBalancerAttributes(ctx, arn, changes) })
}

func (p *balancerPass) setBalancerAttributes(ctx context.Context, arn *string, values map[string]string) error {
	_, err := p.aws.ELB.ModifyLoadBalancerAttributes(ctx, &elb.ModifyLoadBalancerAttributesInput{
		LoadBalancerArn: arn,
		Attributes: awscloud.TagList(values, func(key, value *string) elbtypes.LoadBalancerAttribute {
			return elbtypes.LoadBalancerAttribute{Key: key, Value: value}
		}),
	})
	return err
}
