// Package sweep finds and removes what a cluster's own controllers have made in AWS. It needs no API server.
//
// The cluster's id proves ownership. A tag that holds only its name counts just within its VPC, while the name is its own.
package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
)

const (
	// How long to wait for a blocker to go before the status names it. The destroy carries on after that.
	blockedPatience = 20 * time.Second
	// Instances are the slowest to go.
	removalTimeout = 15 * time.Minute
)

// kindRule goes with the group that it names.
const kindRule cluster.Kind = "security group rule"

// Sweeper acts on one cluster for one step. It is not safe for concurrent use.
type Sweeper struct {
	// Evidence is brought up to date by each listing.
	Evidence cluster.Evidence

	record cluster.Record
	pool   *awscloud.Pool
	aws    *awscloud.Session
}

// New binds a managed cluster to its session.
func New(ctx context.Context, pool *awscloud.Pool, record cluster.Record, evidence cluster.Evidence) (*Sweeper, error) {
	if !record.IsManaged() {
		return nil, api.Errorf(api.Refused, "the cluster %s is imported, and what it has made is its owner's", record.Spec.Name)
	}
	session, err := pool.Session(ctx, awscloud.TargetOf(record.Spec))
	return &Sweeper{Evidence: evidence, record: record, pool: pool, aws: session}, err
}

// item is one resource that concerns the cluster.
type item struct {
	id string
	// keep is why it stays. It is empty for what is to go.
	keep string
	// with goes together with it.
	with []api.Resource
	// remove is nil for what is going already.
	remove func(context.Context) error
}

// blocked says what holds a resource.
type blocked string

func (b blocked) Error() string { return string(b) }

// CheckName looks at whose the cluster's name is. Listings call it after they have read
// their tags, so that nothing which a later cluster of the name has made can pass for ours.
func (s *Sweeper) CheckName(ctx context.Context) error {
	got, err := s.aws.EKS.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: new(s.record.Spec.EKSName())})
	switch {
	case awscloud.IsNotFound(err):
	case err != nil:
		return fmt.Errorf("reading the EKS cluster %s: %w", s.record.Spec.EKSName(), err)
	case !s.record.Owns(got.Cluster.Tags):
		s.Evidence.NameTaken = true
	default:
		s.Evidence.OwnControlPlane = true
		if network := got.Cluster.ResourcesVpcConfig; network != nil {
			s.Evidence.VPCID = cmp.Or(aws.ToString(network.VpcId), s.Evidence.VPCID)
		}
	}
	return nil
}

// judge gives the reason to keep each of some resources, and drops those that are neither placed nor marked for the cluster.
func judge[T any](ctx context.Context, s *Sweeper, found []T, describe func(T) (it item, tags cluster.Tags, placed bool)) ([]item, error) {
	var items []item
	checked := false
	for _, each := range found {
		it, tags, placed := describe(each)
		m := marksOf(s.record, tags)
		if m.name && !m.id && !checked {
			if err := s.CheckName(ctx); err != nil {
				return nil, err
			}
			checked = true
		}
		if it.keep = cmp.Or(whyKeep(s.Evidence, m, placed), it.keep); placed || m.id || m.name {
			items = append(items, it)
		}
	}
	return items, nil
}

func (s *Sweeper) inVPC(id *string) bool {
	return s.Evidence.VPCID != "" && aws.ToString(id) == s.Evidence.VPCID
}

func (s *Sweeper) list(ctx context.Context, kind cluster.Kind) ([]item, error) {
	list, known := map[cluster.Kind]func(context.Context) ([]item, error){
		blueprint.KindInstance: s.instances, blueprint.KindLaunchTemplate: s.launchTemplates, blueprint.KindInstanceProfile: s.instanceProfiles,
		blueprint.KindRecord: s.records, blueprint.KindBalancer: s.balancers, blueprint.KindClassicBalancer: s.classicBalancers, blueprint.KindTargetGroup: s.targetGroups,
		blueprint.KindInterface: s.interfaces, blueprint.KindSecurityGroup: s.securityGroups, blueprint.KindVolume: s.volumes,
	}[kind]
	if !known {
		return nil, api.Errorf(api.Failed, "this worker cannot sweep the kind %q", kind)
	}
	items, err := list(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the %ss: %w", kind, err)
	}
	slices.SortFunc(items, func(a, b item) int { return strings.Compare(a.id, b.id) })
	return items, nil
}

func (it item) resources(kind cluster.Kind) []api.Resource {
	return append([]api.Resource{{Kind: string(kind), ID: it.id}}, it.with...)
}

// List says what [Sweeper.Sweep] would remove and keep.
func (s *Sweeper) List(ctx context.Context, kind cluster.Kind) (owned, kept []api.Resource, err error) {
	items, err := s.list(ctx, kind)
	for _, it := range items {
		if it.keep == "" {
			owned = append(owned, it.resources(kind)...)
		} else {
			kept = append(kept, api.Resource{Kind: string(kind), ID: it.id, Reason: it.keep})
		}
	}
	return owned, kept, err
}

// Sweep deletes the cluster's resources of one kind, until a listing has none. Each try judges them anew.
func (s *Sweeper) Sweep(ctx context.Context, kind cluster.Kind) (removed []api.Resource, err error) {
	start := time.Now()
	var left []string
	err = awscloud.Poll(ctx, removalTimeout, func() (bool, error) {
		items, err := s.list(ctx, kind)
		if err != nil {
			return false, err
		}
		left = nil
		var blockers []string
		var failures []error
		for _, it := range items {
			if it.keep != "" {
				continue
			}
			if left = append(left, it.id); it.remove == nil {
				continue
			}
			switch err := it.remove(ctx); {
			case err == nil || awscloud.IsNotFound(err):
				if gone := it.resources(kind); !slices.Contains(removed, gone[0]) {
					removed = append(removed, gone...)
				}
			case isBlocked(err):
				blockers = append(blockers, fmt.Sprintf("the %s %s cannot be deleted yet: %s", kind, it.id, awscloud.Describe(err)))
			default:
				failures = append(failures, fmt.Errorf("deleting the %s %s: %w", kind, it.id, err))
			}
		}
		if len(failures) == 0 && len(blockers) > 0 && time.Since(start) > blockedPatience {
			return false, api.Errorf(api.Unavailable, "%s", strings.Join(blockers, "\n"))
		}
		return len(left) == 0, cmp.Or(failures...)
	})
	if errors.Is(err, awscloud.ErrTimeout) {
		err = api.Errorf(api.Unavailable, "the %s %s is still there after %s", kind, left[0], removalTimeout)
	}
	return removed, err
}

func isBlocked(err error) bool {
	_, held := errors.AsType[blocked](err)
	return held || awscloud.IsInUse(err) || awscloud.HasCode(err,
		"ResourceInUse", "VolumeInUse", "InvalidNetworkInterface.InUse", "OperationNotPermitted", "InvalidChangeBatch")
}

func errOf[T any](_ T, err error) error { return err }
