package awsfront

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
)

// addonOffer is an add-on that EKS offers for one Kubernetes version.
type addonOffer struct {
	// release is offered in two builds. As at AWS, the default is not the newest.
	release string
	// serviceAccount is the one that may have a Pod Identity association, if any. policy is the one that EKS recommends for it.
	serviceAccount, policy string
}

func (o addonOffer) defaultVersion() string { return o.release + "-eksbuild.1" }

// addonVersions are the newest first. As at AWS, a release also runs on the version of Kubernetes after its own.
func addonVersions(name, kubernetesVersion string) (versions []string) {
	at := slices.Index(kubernetesVersions(), kubernetesVersion)
	for _, kubernetes := range slices.Compact([]string{kubernetesVersion, kubernetesVersions()[max(0, at-1)]}) {
		if offer := addonOffers(kubernetes)[name]; !slices.Contains(versions, offer.defaultVersion()) {
			versions = append(versions, offer.release+"-eksbuild.2", offer.defaultVersion())
		}
	}
	return versions
}

func addonOffers(kubernetesVersion string) map[string]addonOffer {
	coreDNS := map[string]string{"1.32": "v1.11.4", "1.33": "v1.12.1", "1.34": "v1.12.3"}
	return map[string]addonOffer{
		"aws-ebs-csi-driver":        {"v1.50.0", "ebs-csi-controller-sa", "service-role/AmazonEBSCSIDriverPolicy"},
		"aws-efs-csi-driver":        {"v2.1.12", "efs-csi-controller-sa", "service-role/AmazonEFSCSIDriverPolicy"},
		"metrics-server":            {release: "v0.8.0"},
		"eks-node-monitoring-agent": {release: "v1.4.0"},
		"coredns":                   {release: cmp.Or(coreDNS[kubernetesVersion], "v1.13.2")},
		"eks-pod-identity-agent":    {release: "v1.3.8"},
		"kube-proxy":                {release: "v" + kubernetesVersion + ".0"},
		"vpc-cni":                   {"v1.20.4", "aws-node", "AmazonEKS_CNI_Policy"},
	}
}

func describeAddonVersions(_ eksCall, in *eks.DescribeAddonVersionsInput) (*eks.DescribeAddonVersionsOutput, error) {
	var addons []types.AddonInfo
	for _, name := range sortedKeys(addonOffers(defaultVersion)) {
		info := types.AddonInfo{AddonName: &name, Owner: new("aws"), Publisher: new("eks")}
		for _, kubernetes := range slices.Backward(kubernetesVersions()) {
			if name != *cmp.Or(in.AddonName, &name) || kubernetes != *cmp.Or(in.KubernetesVersion, &kubernetes) {
				continue
			}
			offer := addonOffers(kubernetes)[name]
			for _, version := range addonVersions(name, kubernetes) {
				i := slices.IndexFunc(info.AddonVersions, func(v types.AddonVersionInfo) bool { return *v.AddonVersion == version })
				if i < 0 {
					i = len(info.AddonVersions)
					info.AddonVersions = append(info.AddonVersions, types.AddonVersionInfo{
						AddonVersion: &version, Architecture: []string{"amd64", "arm64"}, RequiresIamPermissions: offer.serviceAccount != "",
					})
				}
				info.AddonVersions[i].Compatibilities = append(info.AddonVersions[i].Compatibilities,
					types.Compatibility{ClusterVersion: &kubernetes, DefaultVersion: version == offer.defaultVersion()})
			}
		}
		if len(info.AddonVersions) > 0 {
			addons = append(addons, info)
		}
	}
	out := &eks.DescribeAddonVersionsOutput{}
	out.Addons, out.NextToken = page(addons, in.NextToken)
	return out, nil
}

func (c *cluster) addon(name *string) (*types.Addon, error) {
	if addon := c.addons[*name]; addon != nil {
		return addon, nil
	}
	return nil, notFound("No addon: %s found in cluster: %s", *name, *c.Name)
}

func listAddons(c eksCall, in *eks.ListAddonsInput) (*eks.ListAddonsOutput, error) {
	out := &eks.ListAddonsOutput{}
	out.Addons, out.NextToken = page(sortedKeys(c.cluster.addons), in.NextToken)
	return out, nil
}

func describeAddon(c eksCall, in *eks.DescribeAddonInput) (*eks.DescribeAddonOutput, error) {
	addon, err := c.cluster.addon(in.AddonName)
	if err != nil {
		return nil, err
	}
	described := *addon
	hasNodes := slices.ContainsFunc(c.cluster.machines(), func(m machine) bool { return !m.node.NoNetwork })
	switch {
	case addon.Status != types.AddonStatusActive:
	case c.cluster.updating(updateTarget{addon: *in.AddonName}) != nil:
		described.Status = types.AddonStatusUpdating
	case *in.AddonName == "coredns" && !hasNodes:
		described.Status = types.AddonStatusDegraded
		described.Health = &types.AddonHealth{Issues: []types.AddonIssue{{
			Code:    types.AddonIssueCodeInsufficientNumberOfReplicas,
			Message: new("The add-on is unhealthy because it doesn't have the desired number of replicas."),
		}}}
	}
	return &eks.DescribeAddonOutput{Addon: &described}, nil
}

// checkAddon returns the offer that a version and Pod Identity associations fit.
func (s *eksService) checkAddon(c eksCall, name string, version *string, identities []types.AddonPodIdentityAssociations) (addonOffer, error) {
	offer, offered := addonOffers(*c.cluster.Version)[name]
	switch {
	case !offered:
		return offer, invalidParameter("Addon %s specified is not supported in %s kubernetes version", name, *c.cluster.Version)
	case version != nil && !slices.Contains(addonVersions(name, *c.cluster.Version), *version):
		return offer, invalidParameter("Addon version specified is not supported")
	}
	for _, identity := range identities {
		account := aws.ToString(identity.ServiceAccount)
		if account == "" || account != offer.serviceAccount {
			return offer, invalidParameter("Service account %s is not supported for Pod Identity by addon %s", account, name)
		}
		if existing := c.cluster.associationFor("kube-system", account); existing != nil && existing.OwnerArn == nil {
			return offer, inUse("Association already exists: %s", *existing.AssociationId)
		}
		if err := s.checkPodRole(c, identity.RoleArn); err != nil {
			return offer, err
		}
	}
	return offer, nil
}

// setIdentities replaces the associations that an add-on owns.
func (c *cluster) setIdentities(addon *types.Addon, identities []types.AddonPodIdentityAssociations) {
	maps.DeleteFunc(c.associations, func(_ string, association *types.PodIdentityAssociation) bool {
		return aws.ToString(association.OwnerArn) == *addon.AddonArn
	})
	addon.PodIdentityAssociations = nil
	for _, identity := range identities {
		association := c.addAssociation(new("kube-system"), identity.ServiceAccount, identity.RoleArn)
		association.OwnerArn = addon.AddonArn
		addon.PodIdentityAssociations = append(addon.PodIdentityAssociations, *association.AssociationArn)
	}
}

func (s *eksService) createAddon(c eksCall, in *eks.CreateAddonInput) (*eks.CreateAddonOutput, error) {
	name := aws.ToString(in.AddonName)
	if c.cluster.addons[name] != nil {
		return nil, inUse("Addon already exists.")
	}
	tags, err := newTags(in.Tags)
	if err := cmp.Or(c.cluster.requireActive(), err, checkValues(name, in.ConfigurationValues)); err != nil {
		return nil, err
	}
	offer, err := s.checkAddon(c, name, in.AddonVersion, in.PodIdentityAssociations)
	if err != nil {
		return nil, err
	}
	addon := &types.Addon{
		AddonName: &name, ClusterName: c.cluster.Name, AddonArn: c.eksARN("addon", *c.cluster.Name, name, newID()),
		AddonVersion: cmp.Or(in.AddonVersion, new(offer.defaultVersion())), Status: types.AddonStatusCreating,
		CreatedAt: new(time.Now()), Health: &types.AddonHealth{}, Tags: tags,
		ConfigurationValues: in.ConfigurationValues, ServiceAccountRoleArn: in.ServiceAccountRoleArn,
	}
	c.cluster.addons[name] = addon
	c.cluster.setIdentities(addon, in.PodIdentityAssociations)
	failure := s.work.failure(c.call, string(types.AddonIssueCodeConfigurationConflict))
	s.work.start(c.call, func(context.Context) {
		s.locked(func() {
			switch {
			case addon.Status != types.AddonStatusCreating:
			case failure != nil:
				addon.Status = types.AddonStatusCreateFailed
				addon.Health.Issues = []types.AddonIssue{{Code: types.AddonIssueCode(failure.code), Message: &failure.message}}
			default:
				addon.Status = types.AddonStatusActive
			}
		})
	})
	return &eks.CreateAddonOutput{Addon: addon}, nil
}

func (s *eksService) updateAddon(c eksCall, in *eks.UpdateAddonInput) (*eks.UpdateAddonOutput, error) {
	addon, err := c.cluster.addon(in.AddonName)
	if err != nil {
		return nil, err
	}
	target := updateTarget{addon: *in.AddonName}
	if addon.Status != types.AddonStatusActive && addon.Status != types.AddonStatusUpdateFailed || c.cluster.updating(target) != nil {
		return nil, inUse("Addon %s cannot be updated as it is not active, or has an update in progress", *in.AddonName)
	}
	if _, err := s.checkAddon(c, *in.AddonName, in.AddonVersion, in.PodIdentityAssociations); err != nil {
		return nil, err
	}
	if err := checkValues(*in.AddonName, in.ConfigurationValues); err != nil {
		return nil, err
	}
	addon.Status = types.AddonStatusActive
	failed := func() { addon.Status = types.AddonStatusUpdateFailed }
	return &eks.UpdateAddonOutput{Update: s.startUpdate(c, target, change{kind: types.UpdateTypeAddonUpdate, failed: failed, apply: func() {
		addon.AddonVersion = cmp.Or(in.AddonVersion, addon.AddonVersion)
		addon.ConfigurationValues = cmp.Or(in.ConfigurationValues, addon.ConfigurationValues)
		addon.ServiceAccountRoleArn = in.ServiceAccountRoleArn
		if in.PodIdentityAssociations != nil {
			c.cluster.setIdentities(addon, in.PodIdentityAssociations)
		}
	}})}, nil
}

func (s *eksService) deleteAddon(c eksCall, in *eks.DeleteAddonInput) (*eks.DeleteAddonOutput, error) {
	addon, err := c.cluster.addon(in.AddonName)
	if err != nil {
		return nil, err
	}
	if addon.Status != types.AddonStatusDeleting {
		addon.Status = types.AddonStatusDeleting
		s.work.start(c.call, func(context.Context) {
			s.locked(func() {
				c.cluster.setIdentities(addon, nil)
				delete(c.cluster.addons, *in.AddonName)
			})
		})
	}
	return &eks.DeleteAddonOutput{Addon: addon}, nil
}
