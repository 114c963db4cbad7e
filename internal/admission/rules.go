package admission

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/access"
	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/cluster"
)

func checkGeneration(name string, expected *int64, stored cluster.Desired) error {
	if expected == nil || *expected == stored.Generation {
		return nil
	}
	return api.Errorf(api.Conflict, "%s is at generation %d, not %d: read its spec again, and make the change on that", name, stored.Generation, *expected)
}

// checkEditorNamespaces keeps editors away from the addons' service accounts, whose rights they could borrow.
func checkEditorNamespaces(next cluster.Desired) error {
	granted := next.Record.Spec.Access
	if len(granted.Editor) == 0 && !slices.ContainsFunc(granted.Mappings, func(mapping api.Mapping) bool {
		return slices.Contains(mapping.Groups, access.Group(api.RoleEditor))
	}) {
		return nil
	}
	var problems []api.Problem
	for i, namespace := range next.Record.Spec.Access.EditorNamespaces {
		for _, entry := range next.Addons {
			if entry.Namespace == namespace {
				problems = append(problems, api.Problem{Field: fmt.Sprintf("access.editorNamespaces[%d]", i), Message: fmt.Sprintf(
					"the addon %s runs in %s, and an editor there could act with its rights", entry.Name, namespace)})
			}
			if slices.ContainsFunc(entry.Config.ValuesFrom, func(source api.ValuesSource) bool { return strings.HasPrefix(source.Secret, namespace+"/") }) {
				problems = append(problems, api.Problem{Field: fmt.Sprintf("access.editorNamespaces[%d]", i), Message: fmt.Sprintf(
					"the addon %s takes values from a Secret in %s, by which an editor could have anything installed", entry.Name, namespace)})
			}
		}
	}
	if len(problems) > 0 {
		return api.Invalid(problems...)
	}
	return nil
}

// checkInPlace refuses the changes that would need another cluster.
func checkInPlace(stored, next cluster.Record) error {
	var reasons []string
	fixed := func(field, was, is string) {
		if was != is {
			reasons = append(reasons, fmt.Sprintf("%s cannot change from %q to %q", field, was, is))
		}
	}
	set := func(items []string) string { return strings.Join(slices.Sorted(slices.Values(items)), ", ") }
	was, is := stored.Spec, next.Spec
	fixed("mode", string(was.Mode), string(is.Mode))
	if was.Mode != is.Mode {
		return api.Errorf(api.Refused, "%s. A managed cluster can be detached and then imported. An imported one becomes managed "+
			"by the spec that `slipway convert cluster` prints, with --take-over (takeOver)", reasons[0])
	}
	fixed("kubeContext", was.KubeContext, is.KubeContext)
	fixed("aws.region", cmp.Or(was.AWS.Region, is.AWS.Region), is.AWS.Region)
	fixed("aws.accountId", cmp.Or(was.AWS.AccountID, is.AWS.AccountID), is.AWS.AccountID)
	fixed("aws.clusterName", was.EKSName(), is.EKSName())
	fixed("aws.iamPath", stored.IAMPath(), next.IAMPath())
	fixed("aws.clusterRoleArn", was.AWS.ClusterRoleARN, is.AWS.ClusterRoleARN)
	fixed("encryption.kmsKeyArn", cmp.Or(was.Encryption.KMSKeyARN, is.Encryption.KMSKeyARN), is.Encryption.KMSKeyARN)
	fixed("autoMode", strconv.FormatBool(was.AutoMode), strconv.FormatBool(is.AutoMode))
	fixed("network.ipFamily", string(cmp.Or(was.Network.IPFamily, api.IPv4)), string(cmp.Or(is.Network.IPFamily, api.IPv4)))
	fixed("network.serviceCidr", was.Network.ServiceCIDR, is.Network.ServiceCIDR)
	fixed("network.controlPlaneSubnetIds", set(was.Network.ControlPlaneSubnetIDs), set(is.Network.ControlPlaneSubnetIDs))
	fixed("network.podSubnetIds", set(was.Network.PodSubnetIDs), set(is.Network.PodSubnetIDs))
	if was.AWS.PermissionsBoundary != "" && is.AWS.PermissionsBoundary == "" {
		reasons = append(reasons, "aws.permissionsBoundary can be replaced, but not removed")
	}
	if was.Access.Mode == api.AuthenticateAPI && is.Access.Mode != was.Access.Mode {
		reasons = append(reasons, "access.mode cannot go back from api, since EKS never reads aws-auth again")
	}
	fixed("network.vpcId", was.Network.VPCID, is.Network.VPCID)
	if was.Network.VPCID == is.Network.VPCID {
		fixed("network.cidr", was.Network.CIDR, is.Network.CIDR)
		fixed("network.privateSubnetIds", set(was.Network.PrivateSubnetIDs), set(is.Network.PrivateSubnetIDs))
		dropped := func(zone string) bool {
			return is.Network.AvailabilityZones != nil && !slices.Contains(is.Network.AvailabilityZones, zone)
		}
		if is.Network.Zones < was.Network.Zones || slices.ContainsFunc(stored.Zones, dropped) {
			reasons = append(reasons, fmt.Sprintf("zones can be added but not dropped, since the control plane is in %s", set(stored.Zones)))
		} else if is.AutoMode && (is.Network.Zones > was.Network.Zones || len(is.Network.AvailabilityZones) > len(stored.Zones)) {
			reasons = append(reasons, "zones cannot be added under Auto Mode, whose nodes run only in the control plane's subnets")
		}
	}
	if is.Version.Compare(was.Version) < 0 {
		reasons = append(reasons, fmt.Sprintf("version cannot go down from %s to %s, but for seven days `slipway upgrade --undo` takes the last upgrade back", was.Version, is.Version))
	}
	if len(reasons) > 0 {
		return api.Errorf(api.Refused, "%s. Keep what `slipway get %s` shows, or make a new cluster", strings.Join(reasons, "; "), was.Name)
	}
	return nil
}

// losses lists what a change would delete or replace. Refusing those keeps a stale file in a pipeline from destroying anything.
func losses(before, after cluster.Desired) []string {
	if !before.Exists() {
		return nil
	}
	var losses []string
	for _, old := range before.Addons {
		switch kept, found := after.Addons.Find(old.Name); {
		case !found:
			losses = append(losses, "delete the addon "+old.Name)
		case !kept.SamePlace(old) && !old.External:
			losses = append(losses, "replace the addon "+old.Name)
		}
	}
	stored, next := before.Record, after.Record
	was, is := stored.Spec, next.Spec
	for _, old := range was.NodeGroups {
		switch at := slices.IndexFunc(is.NodeGroups, func(group api.NodeGroup) bool { return group.Name == old.Name }); {
		case at < 0:
			losses = append(losses, "delete the node group "+old.Name)
		case cluster.NodeGroupName(is.NodeGroups[at]) != cluster.NodeGroupName(old):
			losses = append(losses, "replace the node group "+old.Name)
		}
	}
	for _, old := range was.NodePools {
		if !slices.ContainsFunc(is.NodePools, func(pool api.NodePool) bool { return pool.Name == old.Name }) {
			losses = append(losses, "delete the node pool "+old.Name+" and its nodes")
		}
	}
	for _, zone := range stored.NATZones() {
		if !slices.Contains(next.NATZones(), zone) {
			losses = append(losses, "delete the NAT gateway in "+zone+" and release its address")
		}
	}
	if is.Logging.RetentionDays < was.Logging.RetentionDays {
		losses = append(losses, fmt.Sprintf("delete the logs older than %d days", is.Logging.RetentionDays))
	}
	losses = append(losses, optionLosses(stored, next)...)
	for _, change := range dnsChanges(stored, next) {
		if change.Action == api.ChangeDelete {
			losses = append(losses, "delete the "+change.Kind+" "+change.Name)
		}
	}
	return losses
}

// optionLosses is [losses] for what only some specs have. It also has the two changes that EKS cannot undo.
func optionLosses(stored, next cluster.Record) (losses []string) {
	things := func(record cluster.Record) (all []string) {
		spec := record.Spec
		for _, identity := range spec.Identities {
			all = append(all, "revoke the identity "+identity.String())
		}
		if record.WantsOIDCProvider() {
			all = append(all, "delete the OIDC provider, if Slipway made it")
		}
		for _, name := range blueprint.EKSAddons(record) {
			all = append(all, "delete the EKS add-on "+string(name))
		}
		for _, profile := range spec.FargateProfiles {
			all = append(all, "delete the Fargate profile "+record.ProfileName(profile)+" and its pods")
		}
		for _, service := range spec.Network.VPCEndpoints {
			all = append(all, "delete the VPC endpoint "+service)
		}
		for _, id := range spec.Network.SecurityGroupIDs {
			all = append(all, "shut out whoever reaches the private endpoint by the security group "+id)
		}
		return all
	}
	was, is, kept := stored.Spec, next.Spec, sets.New(things(next)...)
	losses = slices.DeleteFunc(things(stored), kept.Has)
	for _, old := range was.Identities {
		if old.RoleARN == "" && slices.ContainsFunc(is.Identities, func(identity api.Identity) bool { return identity.String() == old.String() && identity.RoleARN != "" }) {
			losses = append(losses, "delete Slipway's role for "+old.String())
		}
	}
	if provider := was.Access.IdentityProvider; provider != nil && !cluster.SameJSON(provider, is.Access.IdentityProvider) {
		losses = append(losses, "end the logins by the identity provider "+provider.Name)
	}
	if was.Access.Mode != api.AuthenticateAPI && is.Access.Mode == api.AuthenticateAPI {
		losses = append(losses, "turn aws-auth off for good")
	}
	if was.Encryption != is.Encryption {
		losses = append(losses, "tie the cluster to that key for good")
	}
	return losses
}

// checkExpectations refuses a request that was made for another state of things.
func (r *review) checkExpectations() error {
	request, have := r.request, r.stored.Desired
	switch {
	case request.ExpectedID != "" && request.ExpectedID != have.Record.ID:
		return api.Errorf(api.Conflict, "the request is for the cluster with the id %.80q, which no longer has the name %s", request.ExpectedID, request.Spec.Name)
	case request.ExpectedCatalog != "" && request.ExpectedCatalog != r.catalogDigest():
		return api.Errorf(api.Conflict, "the worker's catalog is not the one that this was planned with: plan it again, once all workers have the same")
	}
	return checkGeneration(request.Spec.Name, request.ExpectedGeneration, have)
}

func (g Gate) catalogDigest() string {
	encoded, _ := json.Marshal(g.Catalog) // It was read from JSON.
	return cluster.Digest(string(encoded), strconv.Itoa(cluster.NewestRevision.Number()))[:16]
}
