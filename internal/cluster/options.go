package cluster

import (
	"cmp"
	"slices"

	"github.com/slipway-eks/slipway/api"
)

// Option is a part of the spec that needs steps or rights of its own. A cluster that has never used one has neither, and what the
// option would set stays as others leave it. A cluster that has keeps its steps, which take away what a later spec drops.
type Option string

// The options. They are stored.
const (
	OptionIdentities       Option = "identities"
	OptionOIDCProvider     Option = "oidcProvider"
	OptionAccessEntries    Option = "accessEntries"
	OptionIdentityProvider Option = "identityProvider"
	OptionEKSAddons        Option = "eksAddons"
	OptionFargate          Option = "fargate"
	OptionVPCEndpoints     Option = "vpcEndpoints"
	OptionPrivateCIDRs     Option = "privateCidrs"
	OptionSecurityGroups   Option = "securityGroups"
	OptionSupportPolicy    Option = "supportPolicy"
	OptionZonalShift       Option = "zonalShift"
	OptionTier             Option = "controlPlaneTier"
	OptionLogKey           Option = "logKey"
	OptionPublicNodes      Option = "publicNodes"
	OptionDriftEvents      Option = "driftEvents"
	// OptionGroupRoles is for node groups with policies of their own.
	OptionGroupRoles Option = "groupRoles"
	// OptionGroupTemplates is for the launch templates' settings beyond disk size and tags.
	OptionGroupTemplates Option = "groupTemplates"
	// OptionGroupUpdates is for maxUnavailable and repair.
	OptionGroupUpdates Option = "groupUpdates"
	// OptionPoolClasses is for node pools that need a node class of their own.
	OptionPoolClasses Option = "poolClasses"
	// OptionOwnNodes is for node groups or Fargate beside Auto Mode.
	OptionOwnNodes Option = "ownNodes"
	// These two are for a cluster that was taken over, which has the shared node role and the ingress classes only if it needs them.
	OptionNodeRole Option = "nodeRole"
	OptionExposed  Option = "exposed"
)

// Uses reports whether any of the cluster's specs has used an option.
func (r Record) Uses(option Option) bool { return slices.Contains(r.Options, option) }

// Derive notes what follows from the spec, for the steps that do not get all of it.
func (r Record) Derive() Record {
	spec := r.Spec
	inGroup := func(holds func(api.NodeGroup) bool) bool { return slices.ContainsFunc(spec.NodeGroups, holds) }
	inPool := func(holds func(api.NodePool) bool) bool { return slices.ContainsFunc(spec.NodePools, holds) }
	options := slices.Clone(r.Options)
	for option, used := range map[Option]bool{
		OptionIdentities:       len(spec.Identities) > 0,
		OptionOIDCProvider:     r.WantsOIDCProvider(),
		OptionAccessEntries:    len(spec.Access.Entries) > 0,
		OptionIdentityProvider: spec.Access.IdentityProvider != nil,
		OptionEKSAddons:        len(spec.EKSAddons)+len(spec.Network.PodSubnetIDs) > 0,
		OptionFargate:          len(spec.FargateProfiles) > 0,
		OptionVPCEndpoints:     len(spec.Network.VPCEndpoints) > 0,
		OptionPrivateCIDRs:     len(spec.Endpoint.PrivateCIDRs) > 0,
		OptionSecurityGroups:   len(spec.Network.SecurityGroupIDs) > 0,
		OptionSupportPolicy:    spec.SupportPolicy != "",
		OptionZonalShift:       spec.ZonalShift,
		OptionDriftEvents:      spec.Drift.Events,
		OptionTier:             spec.ControlPlaneTier != "",
		OptionLogKey:           r.LogKeyARN() != "",
		OptionPublicNodes:      inGroup(func(group api.NodeGroup) bool { return group.Public }) || inPool(func(pool api.NodePool) bool { return pool.Public }),
		OptionGroupRoles:       inGroup(func(group api.NodeGroup) bool { return len(group.PolicyARNs) > 0 }),
		OptionGroupTemplates:   inGroup(func(group api.NodeGroup) bool { return !SameJSON(r.TemplateSettings(group), TemplateSettings{}) }),
		OptionGroupUpdates:     inGroup(func(group api.NodeGroup) bool { return group.MaxUnavailable != "" || group.Repair }),
		OptionPoolClasses:      inPool(HasOwnClass),
		OptionOwnNodes:         spec.AutoMode && len(spec.NodeGroups)+len(spec.FargateProfiles) > 0,
		OptionNodeRole:         r.IsTakenOver() && inGroup(func(group api.NodeGroup) bool { return group.RoleARN == "" && len(group.PolicyARNs) == 0 }),
		OptionExposed:          r.IsTakenOver() && slices.ContainsFunc(spec.Addons, func(addon api.Addon) bool { return addon.Expose != nil }),
	} {
		if used {
			options = append(options, option)
		}
	}
	slices.Sort(options)
	r.Options = slices.Compact(options)
	r.SingleNode = !spec.AutoMode && EssentialNodes(spec.NodeGroups) == 1
	r.Isolated = spec.Network.NATGateways == api.NATNone && (spec.AutoMode || inGroup(func(group api.NodeGroup) bool { return !group.Public }))
	return r
}

// WantsOIDCProvider needs [PartIdentities].
func (r Record) WantsOIDCProvider() bool {
	return r.Spec.OIDCProvider || slices.ContainsFunc(r.Spec.Identities, func(identity api.Identity) bool { return identity.Via == api.ViaIRSA })
}

// HasOwnNodes reports whether a managed cluster has nodes other than Auto Mode's, and so the node role and the add-ons that those need.
func (r Record) HasOwnNodes() bool {
	return r.IsManaged() && (!r.Spec.AutoMode || r.Uses(OptionOwnNodes))
}

// IsIPv6 reports whether pods and Services have IPv6 addresses.
func (r Record) IsIPv6() bool { return r.Spec.Network.IPFamily == api.IPv6 }

// LogKeyARN is empty if AWS's own key encrypts the logs.
func (r Record) LogKeyARN() string {
	return cmp.Or(r.Spec.Logging.KMSKeyARN, r.Spec.Encryption.KMSKeyARN)
}
