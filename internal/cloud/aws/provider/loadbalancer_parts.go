package provider

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cloud"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
)

const elbPageSize = 400

type balancer struct {
	elbtypes.LoadBalancer
	tags cluster.Tags
}

type targetGroup struct {
	elbtypes.TargetGroup
	tags cluster.Tags
}

// balancerParts are those whose tags name the cluster and the Service.
type balancerParts struct {
	groups       []ec2types.SecurityGroup
	balancers    []balancer
	targetGroups []targetGroup
}

// stem starts the names of the Service's security group and target groups.
func (p *balancerPass) stem() string {
	return cluster.NamePrefix + cluster.Digest(p.record.ID, p.want.Service.UID)[:12]
}

// targetGroupName changes with all that a target group cannot.
func (p *balancerPass) targetGroupName(listener cloud.Listener) string {
	return fmt.Sprintf("%s-%d-%.5s", p.stem(), listener.Port, cluster.Digest(string(listener.TargetProtocol), string(p.want.TargetType)))
}

// balancerName changes with the scheme, so that a new load balancer is there before the old one goes.
func (p *balancerPass) balancerName() string {
	if p.want.Name != "" {
		return p.want.Name
	}
	service := p.want.Service
	words := strings.FieldsFunc(fmt.Sprintf("k8s-%.8s-%.8s", service.Namespace, service.Name), func(r rune) bool { return r == '-' })
	return strings.Join(words, "-") + "-" + cluster.Digest(p.record.ID, service.UID, string(p.scheme()))[:10]
}

func (p *balancerPass) scheme() elbtypes.LoadBalancerSchemeEnum {
	if p.want.Internal {
		return elbtypes.LoadBalancerSchemeEnumInternal
	}
	return elbtypes.LoadBalancerSchemeEnumInternetFacing
}

func listSecurityGroups(ctx context.Context, session *awscloud.Session, filters ...ec2types.Filter) ([]ec2types.SecurityGroup, error) {
	groups, err := session.SecurityGroups(ctx, filters...)
	if err != nil {
		return nil, fmt.Errorf("listing security groups: %w", err)
	}
	return groups, nil
}

func (l loadBalancers) List(ctx context.Context) ([]cloud.Object, error) {
	return call(ctx, l.account, func(session *awscloud.Session) ([]cloud.Object, error) {
		groups, err := listSecurityGroups(ctx, session, l.ours(), awscloud.Filter("tag-key", keyServiceUID))
		services := map[cloud.Object]bool{}
		for _, group := range groups {
			tags := awscloud.FromEC2Tags(group.Tags)
			// Without its name, nobody can ask whether the Service exists.
			if namespace, name, _ := strings.Cut(tags[keyService], "/"); namespace != "" && name != "" {
				services[cloud.Object{Namespace: namespace, Name: name, UID: tags[keyServiceUID]}] = true
			}
		}
		return slices.Collect(maps.Keys(services)), err
	})
}

func (p *balancerPass) findGroups(ctx context.Context) ([]ec2types.SecurityGroup, error) {
	groups, err := listSecurityGroups(ctx, p.aws, p.ours(), awscloud.Filter("tag:"+keyServiceUID, p.want.Service.UID))
	return slices.DeleteFunc(groups, func(group ec2types.SecurityGroup) bool { return !p.owns(awscloud.FromEC2Tags(group.Tags)) }), err
}

// findParts reads the tags of the load balancers that have the Service's security group or the name that it wants.
// For a deletion, it reads those of every network load balancer, and takes no offence at what is not ours.
func (p *balancerPass) findParts(ctx context.Context, deleting bool) (balancerParts, error) {
	// Whatever is deleted between the listing and the reading of its tags fails that call.
	return awscloud.RetryWhileLagging(ctx, awscloud.IsNotFound, func() (found balancerParts, err error) {
		var balancers []elbtypes.LoadBalancer
		var targetGroups []elbtypes.TargetGroup
		err = atOnce(
			func() (err error) { found.groups, err = p.findGroups(ctx); return err },
			func() (err error) {
				balancers, err = awscloud.All(ctx, elb.NewDescribeLoadBalancersPaginator(p.aws.ELB, &elb.DescribeLoadBalancersInput{PageSize: new(int32(elbPageSize))}),
					func(page *elb.DescribeLoadBalancersOutput) []elbtypes.LoadBalancer { return page.LoadBalancers })
				return err
			},
			func() (err error) {
				targetGroups, err = awscloud.All(ctx, elb.NewDescribeTargetGroupsPaginator(p.aws.ELB, &elb.DescribeTargetGroupsInput{PageSize: new(int32(elbPageSize))}),
					func(page *elb.DescribeTargetGroupsOutput) []elbtypes.TargetGroup { return page.TargetGroups })
				return err
			},
		)
		if err != nil {
			return found, err
		}
		hasName := func(candidate elbtypes.LoadBalancer) bool {
			return strings.EqualFold(*candidate.LoadBalancerName, p.balancerName())
		}
		balancers = slices.DeleteFunc(balancers, func(candidate elbtypes.LoadBalancer) bool {
			hasGroup := slices.ContainsFunc(found.groups, func(group ec2types.SecurityGroup) bool {
				return slices.Contains(candidate.SecurityGroups, *group.GroupId)
			})
			return !hasGroup && !hasName(candidate) && (!deleting || candidate.Type != elbtypes.LoadBalancerTypeEnumNetwork)
		})
		targetGroups = slices.DeleteFunc(targetGroups, func(candidate elbtypes.TargetGroup) bool {
			return !strings.HasPrefix(*candidate.TargetGroupName, p.stem())
		})
		tags, err := p.readTags(ctx, balancers, targetGroups)
		if err != nil {
			return found, err
		}
		for _, candidate := range balancers {
			if its := tags[*candidate.LoadBalancerArn]; p.owns(its) {
				found.balancers = append(found.balancers, balancer{candidate, its})
			} else if hasName(candidate) && !deleting {
				return found, p.nameTaken(its)
			}
		}
		for _, candidate := range targetGroups {
			if its := tags[*candidate.TargetGroupArn]; p.owns(its) {
				found.targetGroups = append(found.targetGroups, targetGroup{candidate, its})
			} else if !deleting {
				return found, p.untagged("target group " + *candidate.TargetGroupName)
			}
		}
		return found, nil
	})
}

// nameTaken takes the tags of the load balancer that has the name, if they are known.
func (p *balancerPass) nameTaken(tags cluster.Tags) error {
	if p.want.Name == "" {
		return p.untagged("load balancer " + p.balancerName())
	}
	whose := "is not this Service's"
	if tags[keyService] != "" {
		whose = fmt.Sprintf("was made for the Service %s (UID %s) of the cluster %s", tags[keyService], tags[keyServiceUID], tags[api.KeyCluster])
	}
	return api.Errorf(api.Conflict, "a load balancer named %s exists, and %s. Choose another name", p.want.Name, whose)
}
