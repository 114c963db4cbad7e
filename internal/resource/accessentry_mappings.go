package resource

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/access"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
)

// Mappings are the access entries that stand for the spec's mappings, on a cluster that does not read aws-auth.
type Mappings Cluster

const (
	// resourceMapping sets the spec's mappings apart from the worker's and Karpenter's entries.
	resourceMapping = "access/mapping"
	// mastersGroup cannot be given by an access entry. The admin policy has the same rights.
	mastersGroup = "system:masters"
)

// entries reads every entry. A cluster that is gone, or that uses aws-auth alone, has none.
func (k Mappings) entries(ctx context.Context) (ours []*ekstypes.AccessEntry, others []string, err error) {
	if k.emptyControlPlane {
		return nil, nil, nil
	}
	principals, err := awscloud.All(ctx, eks.NewListAccessEntriesPaginator(k.aws.EKS, &eks.ListAccessEntriesInput{ClusterName: k.name()}),
		func(page *eks.ListAccessEntriesOutput) []string { return page.AccessEntries })
	if awscloud.IsNotFound(err) || awscloud.HasCode(err, "InvalidRequestException") && awscloud.Says(err, "authentication mode") {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, wrap(err, "listing the access entries")
	}
	slices.Sort(principals)
	for _, principalARN := range principals {
		switch live, exists, err := AccessEntry(k).find(ctx, principalARN); {
		case err != nil:
			return nil, nil, err
		case exists && k.record.Owns(live.Tags) && resourceOf(live.Tags) == resourceMapping:
			ours = append(ours, live)
		default:
			others = append(others, principalARN)
		}
	}
	return ours, others, nil
}

// OtherPrincipals lists the principals that have an access entry, less those of [Mappings.Sync].
func (k Mappings) OtherPrincipals(ctx context.Context) ([]string, error) {
	_, others, err := k.entries(ctx)
	return others, err
}

// ownEntry is an entry that was made for a mapping.
type ownEntry struct {
	live  *ekstypes.AccessEntry
	admin bool
}

func (e ownEntry) mapping() api.Mapping {
	mapping := api.Mapping{ARN: *e.live.PrincipalArn, Username: aws.ToString(e.live.Username)}
	mapping.Groups = append(mapping.Groups, e.live.KubernetesGroups...)
	if e.admin {
		mapping.Groups = append(mapping.Groups, mastersGroup)
	}
	return mapping
}

// Sync makes Slipway's own entries the wanted ones. One for which
// keep (which may be nil) is true is neither changed nor revoked, and is returned.
//
// A mapping that cannot be given is a conflict, and holds up no other. Whatever
// entry its principal has is left as it is.
func (k Mappings) Sync(ctx context.Context, wanted []api.Mapping, keep func(have api.Mapping) bool) (conflicts []string, kept []api.Mapping, err error) {
	ours, others, err := k.entries(ctx)
	if err != nil {
		return nil, nil, err
	}
	unclaimed, keeping := map[string]ownEntry{}, map[string]bool{}
	for _, live := range ours {
		entry := ownEntry{live: live}
		if entry.admin, err = AccessEntry(k).isAdmin(ctx, *live.PrincipalArn); err != nil {
			return nil, nil, err
		}
		if key := access.PrincipalKey(*live.PrincipalArn); keep != nil && keep(entry.mapping()) {
			kept, keeping[key] = append(kept, entry.mapping()), true
		} else {
			unclaimed[key] = entry
		}
	}
	for i, mapping := range wanted {
		key := access.PrincipalKey(mapping.ARN)
		have := unclaimed[key]
		delete(unclaimed, key)
		reason := whyNoEntry(mapping, wanted[:i], others)
		if reason == "" && !keeping[key] {
			if reason, err = k.syncOne(ctx, mapping, have); err != nil {
				return nil, nil, err
			}
		}
		if reason != "" {
			conflicts = append(conflicts, fmt.Sprintf("%s is not mapped as the spec asks: %s", mapping.ARN, reason))
		}
	}
	// Revoking comes last, so that whoever moves from one role to another is never without either.
	for _, key := range slices.Sorted(maps.Keys(unclaimed)) {
		if err := AccessEntry(k).Delete(ctx, *unclaimed[key].live.PrincipalArn); err != nil {
			return nil, nil, err
		}
	}
	return conflicts, kept, nil
}

// whyNoEntry is empty for a mapping that an access entry of ours can give.
func whyNoEntry(mapping api.Mapping, earlier []api.Mapping, others []string) string {
	same := func(principalARN string) bool { return access.SamePrincipal(principalARN, mapping.ARN) }
	if slices.ContainsFunc(others, same) {
		return "it already has an access entry that was not made for this mapping"
	}
	if slices.ContainsFunc(earlier, func(other api.Mapping) bool { return same(other.ARN) }) {
		return "an earlier mapping names the same principal"
	}
	for _, prefix := range []string{"system:", "eks:", "aws:", "amazon:", "iam:"} {
		if strings.HasPrefix(mapping.Username, prefix) {
			return fmt.Sprintf("an access entry cannot have the username %s, since EKS reserves those that start with %s", mapping.Username, prefix)
		}
	}
	for _, group := range mapping.Groups {
		if strings.HasPrefix(group, "system:") && group != mastersGroup {
			return fmt.Sprintf("an access entry cannot give the group %s, since EKS reserves those that start with system:", group)
		}
	}
	return ""
}

// syncOne returns the reason if IAM or EKS will not have the mapping. have is zero if there is no entry yet.
func (k Mappings) syncOne(ctx context.Context, mapping api.Mapping, have ownEntry) (refusal string, err error) {
	who, err := AccessEntry(k).findPrincipal(ctx, mapping.ARN)
	if err != nil {
		return "", err
	}
	// The cluster's own roles may be too new to see, or only planned.
	if who.missing && !k.record.MayHaveNamed(path.Base(who.arn)) {
		return "IAM has no such role or user, and an access entry needs one that exists", nil
	}
	want := accessEntry{who: who, kind: entryStandard, resource: resourceMapping, username: mapping.Username}
	for _, group := range mapping.Groups {
		if group != mastersGroup && !slices.Contains(want.groups, group) {
			want.groups = append(want.groups, group)
		}
	}
	switch {
	case have.live == nil:
		err = AccessEntry(k).add(ctx, want)
	case AccessEntry(k).outlived(have.live, who):
		have.admin, err = false, AccessEntry(k).replace(ctx, have.live, want)
	default:
		want.who.arn = *have.live.PrincipalArn
		err = AccessEntry(k).amend(ctx, have.live, want)
	}
	admin := slices.Contains(mapping.Groups, mastersGroup)
	switch {
	case awscloud.HasCode(err, "InvalidParameterException"):
		return awscloud.Describe(err), nil
	case err != nil || admin == have.admin:
		return "", err
	default:
		return "", AccessEntry(k).setAdmin(ctx, want.who.arn, admin)
	}
}
