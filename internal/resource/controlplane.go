package resource

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/upgrade"
)

const (
	controlPlaneTimeout        = 40 * time.Minute
	controlPlaneUpgradeTimeout = 90 * time.Minute
)

// ControlPlane is the EKS cluster itself.
type ControlPlane Cluster

func (s *scope) controlPlane() thing { return thing{blueprint.KindControlPlane, *s.name()} }

// find returns the EKS cluster of our name, whoever owns it.
func (k ControlPlane) find(ctx context.Context) (live *ekstypes.Cluster, exists bool, err error) {
	got, err := recall(k.scope, cluster.ResourceControlPlane, func() (*eks.DescribeClusterOutput, error) {
		return k.aws.EKS.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: k.name()})
	})
	if err == nil {
		k.withClaim(got.Cluster.Arn, &got.Cluster.Tags)
	}
	return orEmpty(got).Cluster, err == nil, wrap(awscloud.IgnoreNotFound(err), "reading the EKS cluster %s", *k.name())
}

// findOwn is find, but a cluster that is not ours counts as none.
func (k ControlPlane) findOwn(ctx context.Context) (live *ekstypes.Cluster, exists bool, err error) {
	live, exists, err = k.find(ctx)
	return live, exists && k.record.Owns(live.Tags), err
}

// own is find, but a cluster that is not ours is an error.
func (k ControlPlane) own(ctx context.Context) (live *ekstypes.Cluster, exists bool, err error) {
	if !k.record.IsManaged() {
		return nil, false, k.refuseImported()
	}
	live, exists, err = k.find(ctx)
	if !exists || k.record.Owns(live.Tags) {
		return live, exists, err
	}
	owner := "was not made by Slipway. To manage that one, apply the spec that `slipway convert cluster` prints with --take-over (takeOver). For a new one"
	if id := live.Tags[api.KeyClusterID]; id != "" {
		owner = fmt.Sprintf("belongs to another Slipway cluster (%s, id %s). For a new one", live.Tags[api.KeyCluster], id)
	}
	return nil, false, api.Errorf(api.Conflict, "an EKS cluster named %s exists in account %s, %s, and %s, choose another name or aws.clusterName",
		*k.name(), k.record.Spec.AWS.AccountID, k.record.Spec.AWS.Region, owner)
}

func (k ControlPlane) running(ctx context.Context) (*ekstypes.Cluster, error) {
	live, exists, err := k.own(ctx)
	if !exists {
		return nil, cmp.Or(err, k.vanished())
	}
	return live, nil
}

// version is the one that runs, which is behind the spec's until an upgrade has come that far.
func (k ControlPlane) version(ctx context.Context) (api.Version, error) {
	if k.emptyControlPlane {
		return k.record.Spec.Version, nil
	}
	live, err := k.running(ctx)
	return versionOf(orEmpty(live).Version), err
}

// Ensure makes the EKS cluster in the subnets, waits for it, and keeps its settings as the spec says.
func (k ControlPlane) Ensure(ctx context.Context, subnetIDs blueprint.SubnetIDs) (cluster.ControlPlane, error) {
	live, exists, err := k.own(ctx)
	if err != nil {
		return cluster.ControlPlane{}, err
	}
	var replaces string
	if exists && live.Status == ekstypes.ClusterStatusFailed {
		// It never came up, so it holds nothing, and EKS cannot resume it.
		replaces = aws.ToTime(live.CreatedAt).String()
		if err := Cluster(k).remove(ctx, blueprint.KindControlPlane, []string{*k.name()}); err != nil {
			return cluster.ControlPlane{}, err
		}
		exists = false
	}
	if !exists {
		if err := k.add(ctx, subnetIDs, replaces); err != nil {
			return cluster.ControlPlane{}, err
		}
	}
	planned := cluster.ControlPlane{SecurityGroupID: api.KnownAfterApply}
	if k.toCome(k.controlPlane()) {
		k.emptyControlPlane = true
		if k.record.Spec.Protected() {
			err = k.amend(ctx, protectionUpdate(true))
		}
		return planned, err
	}
	if live, err = k.awaitActive(ctx); err != nil {
		return cluster.ControlPlane{}, err
	}
	if err := k.retagEKS(ctx, k.controlPlane(), live.Arn, live.Tags, k.record.TagsFor(cluster.ResourceControlPlane)); err != nil {
		return cluster.ControlPlane{}, err
	}
	apiGroup, err := SecurityGroup(k).apiGroupID(ctx)
	if err != nil {
		return cluster.ControlPlane{}, err
	}
	for _, update := range slices.Concat(planOptionalUpdates(live, k.record, apiGroup), planControlPlaneUpdates(live, k.record.Spec)) {
		if err := k.amend(ctx, update); err != nil {
			return cluster.ControlPlane{}, err
		}
	}
	if err := k.ensureKey(ctx, live); err != nil {
		return cluster.ControlPlane{}, err
	}
	if k.Dry && live.Endpoint == nil {
		k.emptyControlPlane = true
		return planned, nil
	}
	return connectionTo(live)
}

// add leaves deletion protection to an update: a cluster that failed to come up must stay deletable.
func (k ControlPlane) add(ctx context.Context, subnetIDs []string, replaces string) error {
	spec := k.record.Spec
	network := endpointAccess(spec.Endpoint)
	apiGroup, err := SecurityGroup(k).apiGroupID(ctx)
	if err = cmp.Or(err, Role(k).allowSupplied(spec.AWS.ClusterRoleARN)); err != nil {
		return err
	}
	network.SubnetIds, network.SecurityGroupIds = subnetIDs, controlPlaneGroups(nil, k.record, apiGroup)
	input := &eks.CreateClusterInput{
		Name:               k.name(),
		Version:            new(string(spec.Version)),
		RoleArn:            new(cmp.Or(spec.AWS.ClusterRoleARN, k.record.RoleARN(cluster.PurposeControlPlane))),
		ResourcesVpcConfig: network,
		Logging:            logSetup(spec.Logging.Types),
		AccessConfig: &ekstypes.CreateAccessConfigRequest{
			AuthenticationMode: ekstypes.AuthenticationModeApiAndConfigMap,
			// The worker gets an entry that says whose it is, from a step of its own.
			BootstrapClusterCreatorAdminPermissions: new(false),
		},
		// They are installed as EKS add-ons, which can be upgraded.
		BootstrapSelfManagedAddons: new(false),
		Tags:                       k.record.TagsFor(cluster.ResourceControlPlane),
		ClientRequestToken:         k.token(cluster.ResourceControlPlane, replaces),
	}
	detail := strings.Join(append([]string{"version " + string(spec.Version), "endpoint " + describeEndpoint(network)}, addOptions(input, k.record)...), "; ")
	return k.create(k.controlPlane(), detail, func() error {
		err := k.retry(ctx, roleNotSeenYet, func() error { return errOf(k.aws.EKS.CreateCluster(ctx, input)) })
		if awscloud.IsInUse(err) {
			return errDoneAlready // The wait that follows checks whose it is.
		}
		return err
	})
}

func (k ControlPlane) awaitActive(ctx context.Context) (*ekstypes.Cluster, error) {
	var live *ekstypes.Cluster
	err := k.await(ctx, k.controlPlane().String(), controlPlaneTimeout, func() (_ string, _ bool, err error) {
		var exists bool
		if live, exists, err = k.own(ctx); !exists {
			return "not visible", false, err
		}
		switch live.Status {
		case ekstypes.ClusterStatusActive, ekstypes.ClusterStatusUpdating:
			return "", true, nil
		case ekstypes.ClusterStatusFailed, ekstypes.ClusterStatusDeleting:
			return "", false, controlPlaneFailure(live)
		default:
			return string(live.Status), false, nil
		}
	})
	return live, err
}

func controlPlaneFailure(live *ekstypes.Cluster) error {
	var issues []string
	for _, issue := range orEmpty(live.Health).Issues {
		issues = append(issues, fmt.Sprintf("%s: %s", issue.Code, aws.ToString(issue.Message)))
	}
	return api.Errorf(api.Failed, "the EKS cluster %s is %s", *live.Name, withIssues(string(live.Status), issues))
}

func withIssues(status string, issues []string) string {
	if len(issues) == 0 {
		return status
	}
	return status + " (" + strings.Join(issues, "; ") + ")"
}

// Connection says how to reach the cluster's API server.
func (k ControlPlane) Connection(ctx context.Context) (cluster.ControlPlane, error) {
	if !k.record.IsManaged() {
		existing, err := k.Describe(ctx)
		return existing.ControlPlane, err
	}
	if k.record.IsTakenOver() {
		// It has no id before its takeover, nor at the end of a detach.
		if live, exists, _ := k.find(ctx); exists && k.isTaken(live) && live.Tags[api.KeyClusterID] == "" {
			return connectionTo(live)
		}
	}
	live, err := k.running(ctx)
	if err != nil {
		return cluster.ControlPlane{}, err
	}
	return connectionTo(live)
}

func (k ControlPlane) vanished() error {
	return api.Errorf(api.NotFound,
		"the EKS cluster %s no longer exists. Slipway does not make it again unasked: destroy the cluster, then apply its spec", *k.name())
}

func connectionTo(live *ekstypes.Cluster) (cluster.ControlPlane, error) {
	if live.Endpoint == nil || live.CertificateAuthority == nil || live.ResourcesVpcConfig == nil {
		return cluster.ControlPlane{}, api.Errorf(api.Unavailable, "the EKS cluster %s is %s and has no endpoint", *live.Name, live.Status)
	}
	authority, err := base64.StdEncoding.DecodeString(aws.ToString(live.CertificateAuthority.Data))
	if err != nil {
		return cluster.ControlPlane{}, wrap(err, "reading the certificate of the EKS cluster %s", *live.Name)
	}
	return cluster.ControlPlane{
		Endpoint:             *live.Endpoint,
		CertificateAuthority: string(authority),
		SecurityGroupID:      aws.ToString(live.ResourcesVpcConfig.ClusterSecurityGroupId),
	}, nil
}

// Upgrade takes the control plane to the next version, unless it is there.
func (k ControlPlane) Upgrade(ctx context.Context, to blueprint.ControlPlaneUpgrade) error {
	if to.Undo {
		// EKS must see that the nodes have gone back. If it cannot look again, its refusal says what it still holds against the undo.
		_ = Health(k).RefreshInsights(ctx)
	}
	return Updates(k).advance(ctx, k.controlPlane(), controlPlaneUpgradeTimeout, func() (string, error) {
		live, err := k.running(ctx)
		if err != nil || hasReached(versionOf(live.Version), to.Version, to.Undo) {
			return "", err
		}
		return string(to.Version), nil
	}, func(version, token *string) (*ekstypes.Update, error) {
		// EKS may refuse for an add-on that cannot move until the control plane has, such as kube-proxy.
		insights, err := Health(k).Insights(ctx, to.Undo)
		if err != nil && !to.Force {
			return nil, err
		}
		force := to.Force || !to.Undo && upgrade.Overruled(insights, to.Version)
		started, err := k.aws.EKS.UpdateClusterVersion(ctx, &eks.UpdateClusterVersionInput{Name: k.name(), Version: version, Force: force, ClientRequestToken: token})
		if to.Undo && awscloud.HasCode(err, "InvalidStateException") {
			return nil, cmp.Or(upgrade.Blockers(api.Refused, "EKS does not take the control plane back", upgrade.UndoInsights(insights, api.FindingBlocker)), api.Errorf(api.Refused, "%s", awscloud.Describe(err)))
		}
		return orEmpty(started).Update, err
	})
}

// List implements kind.
func (k ControlPlane) List(ctx context.Context) ([]string, error) {
	if _, exists, err := k.findOwn(ctx); !exists {
		return nil, err
	}
	return []string{*k.name()}, nil
}

// Delete implements kind.
func (k ControlPlane) Delete(ctx context.Context, name string) error {
	// A delete goes by name, so check once more, just before it, whose name that is.
	live, exists, err := k.own(ctx)
	if !exists || live.Status == ekstypes.ClusterStatusDeleting {
		return err
	}
	_, err = k.aws.EKS.DeleteCluster(ctx, &eks.DeleteClusterInput{Name: &name})
	return err
}

func (k ControlPlane) holds(ctx context.Context, _ string) (names []string) {
	profiles, _ := FargateProfile(k).names(ctx)
	for _, profile := range profiles {
		names = append(names, "the Fargate profile "+profile)
	}
	return names
}
