package doctor

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// A spec needs only some of the statements in these files. Each one's Sid ends in "For" and a feature.
const optionsFile, suppliedFile = "options.json", "supplied.json"

func featureOf(sid string) string {
	_, feature, _ := strings.Cut(sid, "For")
	return feature
}

// features says of each whether a cluster has it.
func features(record cluster.Record) map[string]bool {
	spec := record.Spec
	var policies, roles []string
	keys := []string{spec.Encryption.KMSKeyARN, spec.Logging.KMSKeyARN}
	note := func(given api.Permissions) {
		policies, roles = append(policies, given.PolicyARNs...), append(roles, given.RoleARN)
	}
	note(api.Permissions{RoleARN: spec.AWS.ClusterRoleARN})
	for _, group := range spec.NodeGroups {
		note(api.Permissions{PolicyARNs: group.PolicyARNs, RoleARN: group.RoleARN})
		keys = append(keys, group.Disk.KMSKeyARN)
	}
	for _, identity := range spec.Identities {
		note(identity.Permissions)
	}
	for _, addon := range spec.EKSAddons {
		note(*cmp.Or(addon.Identity, &api.Permissions{}))
	}
	inGroup := func(holds func(api.NodeGroup) bool) bool { return slices.ContainsFunc(spec.NodeGroups, holds) }
	return map[string]bool{
		"Takeover":         record.IsTakenOver(),
		"OIDC":             record.Uses(cluster.OptionOIDCProvider),
		"Boundary":         spec.AWS.PermissionsBoundary != "",
		"Policies":         len(policies) > 0 || spec.AWS.PermissionsBoundary != "",
		"AccessEntries":    record.Uses(cluster.OptionAccessEntries),
		"IdentityProvider": record.Uses(cluster.OptionIdentityProvider),
		"EKSAddons":        record.Uses(cluster.OptionEKSAddons),
		"Fargate":          record.Uses(cluster.OptionFargate),
		"VPCEndpoints":     record.Uses(cluster.OptionVPCEndpoints),
		"IPv6":             record.IsIPv6() && !spec.Network.Existing(),
		"Subnets":          !spec.Network.Existing() && (record.IsIPv6() || record.Uses(cluster.OptionPublicNodes) || spec.Network.NATGateways == api.NATNone),
		"Images":           record.NeedsBottlerocketImage() || inGroup(func(group api.NodeGroup) bool { return group.Image.Family != "" }),
		"AutoMode":         spec.AutoMode,
		"DriftEvents":      record.Uses(cluster.OptionDriftEvents),
		"YourPolicies":     slices.ContainsFunc(policies, func(arn string) bool { return !strings.Contains(arn, ":iam::aws:") }),
		"YourRoles":        cmp.Or(roles...) != "",
		"YourKeys":         cmp.Or(keys...) != "" || record.Uses(cluster.OptionLogKey),
		"YourKeyPairs":     inGroup(func(group api.NodeGroup) bool { return group.SSHKeyName != "" }),
		"YourTemplates":    inGroup(func(group api.NodeGroup) bool { return group.LaunchTemplate.ID != "" }),
		"YourImages": inGroup(func(group api.NodeGroup) bool { return group.Image.ID != "" }) ||
			slices.ContainsFunc(spec.NodePools, func(pool api.NodePool) bool { return pool.Image.ID != "" }),
	}
}
