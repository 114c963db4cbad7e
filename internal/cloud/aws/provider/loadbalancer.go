package provider

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cloud"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
)

// loadBalancers gives a Service a security group, a network load balancer, and a target group for each listener.
// The security group is made first and deleted last: unlike the others, it can be listed by its tags.
type loadBalancers struct {
	account
	running *runningMachines
}

// balancerPass is one look at, or one change to, what a Service has in AWS.
type balancerPass struct {
	account
	aws  *awscloud.Session
	want cloud.LoadBalancer
	// dry has changes listed and not made.
	dry bool

	mu      sync.Mutex
	changes []string
}

func (l loadBalancers) Compare(ctx context.Context, want cloud.LoadBalancer) (cloud.Comparison, error) {
	return call(ctx, l.account, func(session *awscloud.Session) (cloud.Comparison, error) {
		p := &balancerPass{account: l.account, aws: session, want: want, dry: true}
		status, err := p.converge(ctx)
		slices.Sort(p.changes)
		return cloud.Comparison{Changes: p.changes, Status: status}, err
	})
}

func (l loadBalancers) Ensure(ctx context.Context, want cloud.LoadBalancer) (cloud.LoadBalancerStatus, error) {
	return call(ctx, l.account, func(session *awscloud.Session) (cloud.LoadBalancerStatus, error) {
		return (&balancerPass{account: l.account, aws: session, want: want}).converge(ctx)
	})
}

func (p *balancerPass) converge(ctx context.Context) (status cloud.LoadBalancerStatus, err error) {
	have, err := p.findParts(ctx, false)
	if err != nil {
		return status, err
	}
	vpc, err := p.findVPC(ctx, have)
	if err != nil {
		return status, err
	}
	places, err := p.choosePlaces(ctx, vpc, have)
	if err != nil {
		return status, err
	}
	kept, old, err := p.sortOut(have, places)
	if err != nil {
		return status, err
	}
	if p.dry && (kept == nil || len(have.groups) == 0) {
		p.changes = append(p.changes, p.describeMissing(kept, old))
		return status, nil
	}

	group, err := p.ensureGroup(ctx, vpc, have.groups)
	if err != nil {
		return status, err
	}
	var targetGroups map[int32]string
	isNew := kept == nil
	err = atOnce(
		func() error { return p.admitSources(ctx, group) },
		func() (err error) { targetGroups, err = p.ensureTargetGroups(ctx, vpc, have.targetGroups); return err },
		func() (err error) {
			if isNew {
				kept, old, err = p.createBalancer(ctx, *group.GroupId, places, old)
				return err
			}
			return p.mendBalancer(ctx, kept, *group.GroupId, places)
		},
	)
	// A target group serves one load balancer at a time.
	if err == nil {
		err = p.deleteBalancers(ctx, old)
	}
	if err == nil {
		err = atOnce(
			func() error { return p.ensureListeners(ctx, kept.LoadBalancerArn, isNew, targetGroups) },
			func() error { return p.ensureBalancerAttributes(ctx, kept.LoadBalancerArn, isNew) },
		)
	}
	if err != nil {
		return status, err
	}
	surplus := slices.DeleteFunc(have.targetGroups, func(other targetGroup) bool {
		return slices.ContainsFunc(p.want.Listeners, func(listener cloud.Listener) bool { return p.targetGroupName(listener) == *other.TargetGroupName })
	})
	return cloud.LoadBalancerStatus{Hostname: strings.ToLower(aws.ToString(kept.DNSName))}, p.deleteTargetGroups(ctx, surplus)
}

func (p *balancerPass) describeMissing(kept *balancer, old []balancer) string {
	switch {
	case kept != nil:
		return "create the security group"
	case len(old) > 0:
		return "replace the load balancer " + *old[0].LoadBalancerName
	default:
		return "create the load balancer"
	}
}

// sortOut tells the load balancer that can be mended, if any, from those that have to go.
func (p *balancerPass) sortOut(have balancerParts, places []place) (kept *balancer, old []balancer, err error) {
	for _, candidate := range have.balancers {
		failed := candidate.State != nil && candidate.State.Code == elbtypes.LoadBalancerStateEnumFailed
		if strings.EqualFold(*candidate.LoadBalancerName, p.balancerName()) && candidate.Scheme == p.scheme() && !failed &&
			len(placesAtOnce(placesOf(candidate), places)) > 0 {
			kept = &candidate
		} else {
			old = append(old, candidate)
		}
	}
	if len(old) > 0 && p.want.Protected() {
		return nil, nil, api.Errorf(api.Refused, "the load balancer %s would have to be replaced, and the Service asks for deletion protection. "+
			"Undo the change of its name, scheme or subnets, or take %s out of its attributes", *old[0].LoadBalancerName, cloud.AttributeDeletionProtection)
	}
	return kept, old, nil
}

// change makes one change, or in a dry pass only notes it. It waits for AWS to see what was made or deleted just before.
func (p *balancerPass) change(ctx context.Context, what string, write func() error) error {
	if p.dry {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.changes = append(p.changes, what)
		return nil
	}
	_, err := awscloud.RetryWhileLagging(ctx, func(err error) bool {
		return awscloud.HasCode(err, "InvalidGroup.NotFound", "LoadBalancerNotFound", "TargetGroupNotFound", "ListenerNotFound",
			"TargetGroupAssociationLimit", "ResourceInUse") ||
			awscloud.HasCode(err, "InvalidSecurityGroup") && !awscloud.Says(err, p.want.SecurityGroups...)
	}, func() (struct{}, error) { return struct{}{}, write() })
	if err == nil {
		return nil
	}
	err = fmt.Errorf("cannot %s: %w", what, err)
	switch {
	// These are the Service's own words, so no wait will make them appear.
	case awscloud.HasCode(err, "CertificateNotFound", "SSLPolicyNotFound", "ALPNPolicyNotFound", "AllocationIdNotFound", "SubnetNotFound",
		"InvalidPrefixListID.NotFound"):
		return api.Errorf(api.NotFound, "%s. Correct the Service's annotation", awscloud.Describe(err))
	case awscloud.HasCode(err, "TooManyLoadBalancers", "TooManyTargetGroups", "TooManyListeners", "TooManyTargets", "TooManyCertificates",
		"TooManyRegistrationsForTargetId", "RulesPerSecurityGroupLimitExceeded", "SecurityGroupLimitExceeded"):
		return api.Errorf(api.QuotaExceeded, "%s. Raise that quota in Service Quotas, or free some of it", awscloud.Describe(err))
	default:
		return err
	}
}

// atOnce runs the steps side by side, each to its end, and returns the first one's error.
func atOnce(steps ...func() error) error {
	return eachAtOnce(steps, func(step func() error) error { return step() })
}

func eachAtOnce[Item any](items []Item, step func(Item) error) error {
	failures := make([]error, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() {
			// No caller could recover it, and it would end the worker for all its clusters.
			defer func() {
				if cause := recover(); cause != nil {
					failures[i] = fmt.Errorf("a fault in Slipway: %v\n%s", cause, debug.Stack())
				}
			}()
			failures[i] = step(item)
		})
	}
	running.Wait()
	return cmp.Or(failures...)
}
