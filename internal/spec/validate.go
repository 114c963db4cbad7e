package spec

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-eks/slipway/api"
)

var (
	minorVersion     = regexp.MustCompile(`^1\.[1-9][0-9]{1,2}$`)
	truncatedVersion = regexp.MustCompile(`^1\.[2-9]$`)
)

// Validate applies every rule that needs neither AWS nor the addon catalog, to
// a spec with or without its defaults. The problems have no file or line.
func Validate(spec api.Spec) []api.Problem {
	c := &checker{partition: partitionOf(spec.AWS.Region), where: spec.AWS}
	if spec.APIVersion != "" && spec.APIVersion != api.SpecAPIVersion {
		c.add("apiVersion", "%.80q is not a format that this release reads; use %s", spec.APIVersion, api.SpecAPIVersion)
	}
	c.name("name", spec.Name, maxLabelLength)
	c.clusterLabels("labels", spec.Labels)
	oneOf(c, "mode", spec.Mode)
	c.aws(spec)
	if spec.WorkerPool != "" {
		c.name("workerPool", spec.WorkerPool, maxLabelLength)
	}
	switch spec.Mode {
	case api.ModeImported:
		c.imported(spec)
	case api.ModeManaged, "":
		c.managed(spec)
	}
	c.access(spec.Access)
	c.identities(spec)
	c.dns(spec.DNS)
	c.addons(spec)
	oneOf(c, "drift.mode", spec.Drift.Mode)
	c.maintenance(spec)
	c.sleep(spec)
	c.controllers(spec)
	c.atMost("addons", len(spec.Addons), api.MaxAddons)
	c.atMost("nodeGroups", len(spec.NodeGroups), api.MaxNodeGroups)
	c.atMost("identities", len(spec.Identities), api.MaxIdentities)
	c.atMost("eksAddons", len(spec.EKSAddons), api.MaxEKSAddons)
	c.atMost("access.entries", len(spec.Access.Entries), api.MaxAccessEntries)
	c.atMost("dns.zones", len(spec.DNS.Zones), api.MaxZones)
	if data, err := json.Marshal(spec); err == nil && len(data) > api.MaxSpecBytes {
		c.problems = append(c.problems, tooLarge(0))
	}
	return c.problems
}

// version checks an optional Kubernetes version.
func (c *checker) version(field string, value api.Version) {
	switch version := string(value); {
	case truncatedVersion.MatchString(version):
		c.add(field, `%q is not a version that EKS has had; if a tool dropped a zero, write "%s0" in quotes`, version, version)
	case version != "":
		c.match(field, version, minorVersion, `a Kubernetes minor version, such as "1.36"`)
	}
}

func (c *checker) managed(spec api.Spec) {
	c.version("version", spec.Version)
	c.network(spec.Network)
	c.endpoint(spec.Endpoint)
	c.logging(spec.Logging)
	c.key("encryption.kmsKeyArn", spec.Encryption.KMSKeyARN)
	oneOf(c, "supportPolicy", spec.SupportPolicy)
	oneOf(c, "controlPlaneTier", spec.ControlPlaneTier)
	c.nodeGroups(spec)
	c.nodePools(spec)
	c.fargateProfiles(spec.FargateProfiles)
	c.eksAddons(spec)
	c.addressing(spec)
	c.egress(spec)
	c.absent("ingressClasses", spec.IngressClasses,
		"is only for an imported cluster; a managed one has "+api.PublicIngressClass+" and "+api.PrivateIngressClass)
	c.absent("kubeContext", spec.KubeContext, "is only for an imported cluster; add mode: imported, or remove it")
}

func (c *checker) imported(spec api.Spec) {
	const reason = "is only for a managed cluster; an imported cluster's infrastructure stays its owner's"
	c.absent("version", spec.Version, reason)
	c.absent("network", spec.Network, reason)
	c.absent("endpoint", spec.Endpoint, reason)
	c.absent("logging", spec.Logging, reason)
	c.absent("nodeGroups", spec.NodeGroups, reason)
	c.absent("nodePools", spec.NodePools, reason)
	c.absent("encryption", spec.Encryption, reason)
	c.absent("supportPolicy", spec.SupportPolicy, reason)
	c.absent("zonalShift", spec.ZonalShift, reason)
	c.absent("controlPlaneTier", spec.ControlPlaneTier, reason)
	c.absent("autoMode", spec.AutoMode, reason)
	c.absent("drift.events", spec.Drift.Events, reason)
	c.absent("fargateProfiles", spec.FargateProfiles, reason)
	c.absent("eksAddons", spec.EKSAddons, reason)
	c.absent("aws.clusterRoleArn", spec.AWS.ClusterRoleARN, reason)
	c.absent("access.mode", spec.Access.Mode, reason)
	c.absent("access.identityProvider", spec.Access.IdentityProvider, reason)
	if class := spec.IngressClasses.Public; class != "" {
		c.kubernetes("ingressClasses.public", class, "IngressClass name", validation.IsDNS1123Subdomain)
	}
	if class := spec.IngressClasses.Private; class != "" {
		c.kubernetes("ingressClasses.private", class, "IngressClass name", validation.IsDNS1123Subdomain)
	}
	if spec.KubeContext != "" {
		c.printable("kubeContext", spec.KubeContext)
		c.absent("aws.clusterName", spec.AWS.ClusterName, "names an EKS cluster, and kubeContext one that is not; keep one")
		const needsEKS = "needs EKS, and kubeContext names a cluster that is not"
		c.absent("identities", spec.Identities, needsEKS)
		c.absent("oidcProvider", spec.OIDCProvider, needsEKS)
		c.absent("access.entries", spec.Access.Entries, needsEKS)
	}
}

func (c *checker) atMost(field string, count, limit int) {
	if count > limit {
		c.add(field, "has %d items; a spec may have %d", count, limit)
	}
}

// absent refuses a field that does not belong.
func (c *checker) absent(field string, value any, reason string) {
	if !reflect.ValueOf(value).IsZero() {
		c.add(field, "%s", reason)
	}
}

// printable checks required free text.
func (c *checker) printable(field, value string) {
	if c.required(field, value) && (value != strings.TrimSpace(value) || strings.ContainsFunc(value, unicode.IsControl)) {
		c.add(field, "%.80q holds a control character, or a space at one end", value)
	}
}
