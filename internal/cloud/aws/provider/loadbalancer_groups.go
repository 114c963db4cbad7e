package provider

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cloud"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// ingressRule is one rule of a security group.
type ingressRule struct {
	protocol string
	from, to int32
	// source is a range, or the id of a prefix list or of a security group.
	source string
}

// rulesOf gives each rule's description.
func rulesOf(permissions []ec2types.IpPermission) map[ingressRule]string {
	rules := map[ingressRule]string{}
	for _, permission := range permissions {
		add := func(source, description *string) {
			rule := ingressRule{aws.ToString(permission.IpProtocol), aws.ToInt32(permission.FromPort), aws.ToInt32(permission.ToPort), aws.ToString(source)}
			rules[rule] = aws.ToString(description)
		}
		for _, source := range permission.IpRanges {
			add(source.CidrIp, source.Description)
		}
		for _, source := range permission.Ipv6Ranges {
			add(source.CidrIpv6, source.Description)
		}
		for _, source := range permission.PrefixListIds {
			add(source.PrefixListId, source.Description)
		}
		for _, source := range permission.UserIdGroupPairs {
			add(source.GroupId, source.Description)
		}
	}
	return rules
}

const everyProtocol = "-1"

func permissionsOf(rules []ingressRule, description *string) []ec2types.IpPermission {
	permissions := make([]ec2types.IpPermission, len(rules))
	for i, rule := range rules {
		permission := &permissions[i]
		if permission.IpProtocol = &rule.protocol; rule.protocol != everyProtocol {
			permission.FromPort, permission.ToPort = &rule.from, &rule.to
		}
		switch {
		case strings.HasPrefix(rule.source, "sg-"):
			permission.UserIdGroupPairs = []ec2types.UserIdGroupPair{{GroupId: &rule.source, Description: description}}
		case strings.HasPrefix(rule.source, "pl-"):
			permission.PrefixListIds = []ec2types.PrefixListId{{PrefixListId: &rule.source, Description: description}}
		case strings.Contains(rule.source, ":"):
			permission.Ipv6Ranges = []ec2types.Ipv6Range{{CidrIpv6: &rule.source, Description: description}}
		default:
			permission.IpRanges = []ec2types.IpRange{{CidrIp: &rule.source, Description: description}}
		}
	}
	return permissions
}

// ipProtocols are what a listener or a target group takes, in EC2's words.
func ipProtocols(protocol cloud.Protocol) []string {
	switch protocol {
	case cloud.ProtocolUDP:
		return []string{"udp"}
	case cloud.ProtocolTCPAndUDP:
		return []string{"tcp", "udp"}
	default:
		return []string{"tcp"}
	}
}

// ruleDescription tells Slipway's rules from others' in a group that is not its own.
func (p *balancerPass) ruleDescription() string {
	return fmt.Sprintf("%s=%s", keyService, p.want.Service)
}

// editRules goes rule by rule if EC2 refuses the lot because one of them is done already.
func editRules(rules []ingressRule, doneCode string, edit func([]ingressRule) error) error {
	if err := edit(rules); !awscloud.HasCode(err, doneCode) {
		return err
	}
	for i := range rules {
		if err := edit(rules[i : i+1]); err != nil && !awscloud.HasCode(err, doneCode) {
			return err
		}
	}
	return nil
}

func (p *balancerPass) authorize(ctx context.Context, group string, rules []ingressRule) error {
	if len(rules) == 0 {
		return nil
	}
	return p.change(ctx, "add rules to the security group "+group, func() error {
		return editRules(rules, "InvalidPermission.Duplicate", func(rules []ingressRule) error {
			_, err := p.aws.EC2.AuthorizeSecurityGroupIngress(ctx, &ec2.AuthorizeSecurityGroupIngressInput{
				GroupId: &group, IpPermissions: permissionsOf(rules, new(p.ruleDescription())),
				TagSpecifications: awscloud.TagOnCreate(ec2types.ResourceTypeSecurityGroupRule, p.tags()),
			})
			return err
		})
	})
}

func (p *balancerPass) revoke(ctx context.Context, group string, rules []ingressRule) error {
	if len(rules) == 0 {
		return nil
	}
	return p.change(ctx, "remove rules from the security group "+group, func() error {
		return awscloud.IgnoreNotFound(editRules(rules, "InvalidPermission.NotFound", func(rules []ingressRule) error {
			_, err := p.aws.EC2.RevokeSecurityGroupIngress(ctx, &ec2.RevokeSecurityGroupIngressInput{GroupId: &group, IpPermissions: permissionsOf(rules, nil)})
			return err
		}))
	})
}

// rulesLess lists those of a that b lacks.
func rulesLess(a, b map[ingressRule]string) []ingressRule {
	var rest []ingressRule
	for rule := range a {
		if _, shared := b[rule]; !shared {
			rest = append(rest, rule)
		}
	}
	return rest
}

// allEgress is what EC2 gives a new group.
var allEgress = ingressRule{protocol: everyProtocol, source: "0.0.0.0/0"}

func (p *balancerPass) ensureGroup(ctx context.Context, vpc string, have []ec2types.SecurityGroup) (group ec2types.SecurityGroup, err error) {
	if len(have) > 0 {
		group = have[0]
		return group, p.retag(ctx, "the security group", awscloud.FromEC2Tags(group.Tags),
			func(set cluster.Tags) error { return p.aws.TagEC2(ctx, *group.GroupId, set) },
			func(keys []string) error { return p.aws.UntagEC2(ctx, *group.GroupId, keys) })
	}
	err = p.change(ctx, "create the security group", func() error {
		// The name is unique in the VPC, so a repeated call makes no twin.
		created, err := p.aws.EC2.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
			VpcId: &vpc, GroupName: new(p.stem()), Description: new("The load balancer of the Service " + p.want.Service.String()),
			TagSpecifications: awscloud.TagOnCreate(ec2types.ResourceTypeSecurityGroup, p.tags()),
		})
		if awscloud.HasCode(err, "InvalidGroup.Duplicate") {
			group, err = p.awaitGroup(ctx, vpc)
		} else if err == nil {
			group = ec2types.SecurityGroup{GroupId: created.GroupId, IpPermissionsEgress: permissionsOf([]ingressRule{allEgress}, nil)}
		}
		return err
	})
	return group, err
}

// awaitGroup finds the group that has the name, which a listing may not show yet.
func (p *balancerPass) awaitGroup(ctx context.Context, vpc string) (ec2types.SecurityGroup, error) {
	var named []ec2types.SecurityGroup
	err := awscloud.Poll(ctx, awscloud.MaxLag, func() (_ bool, err error) {
		named, err = listSecurityGroups(ctx, p.aws, awscloud.Filter("vpc-id", vpc), awscloud.Filter("group-name", p.stem()))
		return len(named) > 0, err
	})
	switch {
	case errors.Is(err, awscloud.ErrTimeout):
		return ec2types.SecurityGroup{}, fmt.Errorf("EC2 says that %s exists, and does not list it", p.stem())
	case err != nil:
		return ec2types.SecurityGroup{}, err
	case !p.owns(awscloud.FromEC2Tags(named[0].Tags)):
		return ec2types.SecurityGroup{}, p.untagged("security group " + *named[0].GroupId)
	default:
		return named[0], nil
	}
}

// admitSources gives the load balancer's group exactly the rules that the Service asks for.
func (p *balancerPass) admitSources(ctx context.Context, group ec2types.SecurityGroup) error {
	sources := slices.Clone(p.want.SourceLists)
	for _, source := range p.want.SourceRanges {
		sources = append(sources, source.String())
	}
	have, want := rulesOf(group.IpPermissions), map[ingressRule]string{}
	for _, listener := range p.want.Listeners {
		for _, protocol := range ipProtocols(listener.Protocol) {
			for _, source := range sources {
				want[ingressRule{protocol, listener.Port, listener.Port, source}] = ""
			}
		}
	}
	// Adding first shuts nobody out who is to stay.
	missing, surplus := rulesLess(want, have), rulesLess(have, want)
	err := p.authorize(ctx, *group.GroupId, missing)
	// Where old and new rules together are over the quota, the new ones alone are not.
	makeRoom := api.TypeOf(err) == api.QuotaExceeded && len(want) <= len(have)
	if err == nil || makeRoom {
		err = p.revoke(ctx, *group.GroupId, surplus)
	}
	if err == nil && makeRoom {
		err = p.authorize(ctx, *group.GroupId, missing)
	}
	if err != nil {
		return err
	}
	for rule := range rulesOf(group.IpPermissionsEgress) {
		if rule.protocol == allEgress.protocol && rule.source == allEgress.source {
			return nil
		}
	}
	return p.change(ctx, "let the security group "+*group.GroupId+" reach the targets", func() error {
		return editRules([]ingressRule{allEgress}, "InvalidPermission.Duplicate", func(rules []ingressRule) error {
			_, err := p.aws.EC2.AuthorizeSecurityGroupEgress(ctx, &ec2.AuthorizeSecurityGroupEgressInput{GroupId: group.GroupId, IpPermissions: permissionsOf(rules, nil)})
			return err
		})
	})
}

// rulesNaming finds the rules that let a group in, by the group that has them.
func (p *balancerPass) rulesNaming(ctx context.Context, id string) (map[string]map[ingressRule]string, error) {
	groups, err := listSecurityGroups(ctx, p.aws, awscloud.Filter("ip-permission.group-id", id))
	found := map[string]map[ingressRule]string{}
	for _, group := range groups {
		rules := rulesOf(group.IpPermissions)
		maps.DeleteFunc(rules, func(rule ingressRule, _ string) bool { return rule.source != id })
		found[*group.GroupId] = rules
	}
	return found, err
}
