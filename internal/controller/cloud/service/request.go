package service

import (
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-eks/slipway/internal/cloud"
)

// A load balancer takes 50 tags. The rest are for the cluster's own.
const maxTags = 25

var (
	balancerName  = shapeOf(`[A-Za-z0-9]([A-Za-z0-9-]{0,30}[A-Za-z0-9])?`, "at most 32 letters, digits and inner hyphens")
	subnet        = shapeOf(`[^*?]+`, "ids or names of subnets")
	allocation    = shapeOf(`eipalloc-[0-9a-f]+`, "allocation ids of Elastic IPs")
	securityGroup = shapeOf(`sg-[0-9a-f]+`, "ids of security groups")
	prefixList    = shapeOf(`pl-[0-9a-f]+`, "ids of prefix lists")
	tag           = shapeOf(`[\pL\pZ\pN_.:/+@-]{1,128}=[\pL\pZ\pN_.:/=+@-]{0,256}`, "letters, digits, spaces and _.:/=+-@")
)

// request is a Service as the cloud needs it. With problems, it is only a best guess.
type request struct {
	cloud.LoadBalancer
	// nodes narrows the instance targets.
	nodes              labels.Selector
	problems, warnings []string
}

func objectOf(service *corev1.Service) cloud.Object {
	return cloud.Object{Namespace: service.Namespace, Name: service.Name, UID: string(service.UID)}
}

// forLoadBalancerController reports whether a Service is written as for the AWS Load Balancer Controller.
func forLoadBalancerController(service *corev1.Service) bool {
	kind := strings.ToLower(strings.TrimSpace(service.Annotations[prefix+"type"]))
	return kind == "external" || kind == "nlb-ip"
}

func requestOf(service *corev1.Service) request {
	r := &reader{annotations: service.Annotations, read: map[string]bool{}}
	want := cloud.LoadBalancer{
		Service: objectOf(service), Name: r.shaped("name", balancerName), Internal: r.internal(service), TargetType: r.targetType(),
		DualStack: r.choice("ip-address-type", "ipv4", "dualstack") == "dualstack",
		Subnets:   r.list("subnets", subnet), Addresses: r.list("eip-allocations", allocation),
		OwnersTargetRules: r.flag("manage-backend-security-group-rules") == "false",
		Attributes:        r.attributes(), TargetAttributes: r.targetAttributes(service), Tags: r.tags(),
	}
	want.Listeners = r.listeners(service, want.TargetType)
	r.sources(service, &want)
	nodes, err := labels.ValidatedSelectorFromSet(r.pairs("target-node-labels"))
	if err != nil {
		r.invalid("target-node-labels", r.text("target-node-labels"), "labels as key=value")
		nodes = labels.Everything()
	}
	r.check(service, want)
	r.warnOfTheRest()
	return request{LoadBalancer: want, nodes: nodes, problems: r.problems, warnings: r.warnings}
}

// check finds what is wrong only in combination, and what the spec asks for in vain.
func (r *reader) check(service *corev1.Service, want cloud.LoadBalancer) {
	if strings.HasPrefix(want.Name, "internal-") {
		r.invalid("name", want.Name, `a name that does not start with "internal-"`)
	}
	if len(want.Addresses) > 0 && (want.Internal || len(want.Addresses) != len(want.Subnets)) {
		r.refuse("The annotation %seip-allocations needs a public load balancer, and as many subnets in %ssubnets", prefix, prefix)
	}
	if len(service.Spec.IPFamilies) > 0 && !slices.Contains(service.Spec.IPFamilies, corev1.IPv4Protocol) {
		r.refuse("Targets are reached over IPv4, so spec.ipFamilies must have it")
	}
	for _, listener := range want.Listeners {
		if want.DualStack && (listener.Protocol == cloud.ProtocolUDP || listener.Protocol == cloud.ProtocolTCPAndUDP) {
			r.refuse("Port %d takes UDP, which a dual-stack load balancer passes only to IPv6 targets. Set the annotation %sip-address-type to ipv4", listener.Port, prefix)
		}
	}
	if !want.DualStack && slices.ContainsFunc(want.SourceRanges, func(source netip.Prefix) bool { return source.Addr().Is6() }) {
		r.warn("The IPv6 source ranges have no effect unless the annotation %sip-address-type is dualstack", prefix)
	}
	if service.Spec.LoadBalancerIP != "" {
		r.warn("spec.loadBalancerIP has no effect. For fixed addresses, use the annotation %seip-allocations", prefix)
	}
}

// internal has Kubernetes's default, which is public, unless the Service was written for a controller with the other.
func (r *reader) internal(service *corev1.Service) bool {
	scheme, internal := r.choice("scheme", "internal", "internet-facing"), r.choice("internal", "true", "false", "0.0.0.0/0")
	switch {
	case scheme != "" && internal != "" && (scheme == "internal") == (internal == "false"):
		r.refuse("The annotations %sscheme and %sinternal contradict each other. Remove one", prefix, prefix)
		return true
	case scheme == "" && internal == "":
		return forLoadBalancerController(service)
	default:
		return scheme != "internet-facing" && internal != "false"
	}
}

func (r *reader) targetType() cloud.TargetType {
	kind, targets := r.choice("type", "nlb", "external", "nlb-ip"), r.choice("nlb-target-type", "instance", "ip")
	if targets == "ip" || targets == "" && kind == "nlb-ip" {
		return cloud.TargetIP
	}
	return cloud.TargetInstance
}

// sources lets everyone in only if the Service names nobody.
func (r *reader) sources(service *corev1.Service, want *cloud.LoadBalancer) {
	ranges, field := service.Spec.LoadBalancerSourceRanges, "spec.loadBalancerSourceRanges"
	if text := strings.TrimSpace(service.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey]); len(ranges) == 0 && text != "" {
		ranges, field = strings.Split(text, ","), "The annotation "+corev1.AnnotationLoadBalancerSourceRangesKey
	}
	groups := r.list("security-groups", securityGroup)
	want.SecurityGroups = slices.Compact(slices.Sorted(slices.Values(slices.Concat(groups, r.list("extra-security-groups", securityGroup)))))
	want.SourceLists = r.list("security-group-prefix-lists", prefixList)
	if len(ranges)+len(groups)+len(want.SourceLists) == 0 {
		if ranges = []string{"0.0.0.0/0"}; want.DualStack {
			ranges = append(ranges, "::/0")
		}
	}
	for _, text := range ranges {
		if source, err := netip.ParsePrefix(strings.TrimSpace(text)); err != nil {
			r.refuse("%s has %.100q, where it takes ranges such as 192.0.2.0/24", field, text)
		} else {
			want.SourceRanges = append(want.SourceRanges, source.Masked())
		}
	}
	slices.SortFunc(want.SourceRanges, netip.Prefix.Compare)
	want.SourceRanges = slices.Compact(want.SourceRanges)
}

// over puts the attributes that are named outright over those that other annotations stand for.
func over(implied, named map[string]string) map[string]string {
	maps.DeleteFunc(implied, func(_, value string) bool { return value == "" })
	for key, value := range named {
		// AWS lists these in lower case, so another spelling would look like drift for ever.
		if lower := strings.ToLower(value); lower == "true" || lower == "false" {
			value = lower
		}
		implied[key] = value
	}
	return implied
}

func (r *reader) attributes() map[string]string {
	return over(map[string]string{
		"load_balancing.cross_zone.enabled": r.flag("cross-zone-load-balancing-enabled"),
		"access_logs.s3.enabled":            r.flag("access-log-enabled"),
		"access_logs.s3.bucket":             r.text("access-log-s3-bucket-name"),
		"access_logs.s3.prefix":             r.text("access-log-s3-bucket-prefix"),
	}, r.pairs("attributes"))
}

func (r *reader) targetAttributes(service *corev1.Service) map[string]string {
	implied := map[string]string{}
	if r.choice("proxy-protocol", "*") != "" {
		implied["proxy_protocol_v2.enabled"] = "true"
	}
	if seconds, given := r.number("connection-draining-timeout", 0, 3600); given {
		implied["deregistration_delay.timeout_seconds"] = strconv.Itoa(int(seconds))
	}
	if r.flag("connection-draining-enabled") == "false" {
		implied["deregistration_delay.timeout_seconds"] = "0"
	}
	attributes := over(implied, r.pairs("target-group-attributes"))
	if service.Spec.SessionAffinity == corev1.ServiceAffinityClientIP && attributes["stickiness.enabled"] != "true" {
		r.warn("spec.sessionAffinity has no effect on the load balancer. Put stickiness.enabled=true in the annotation %starget-group-attributes", prefix)
	}
	return attributes
}

func (r *reader) tags() map[string]string {
	const name = "additional-resource-tags"
	tags := r.pairs(name)
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if strings.HasPrefix(strings.ToLower(key), "aws:") || strings.HasPrefix(key, "slipway.dev/") {
			r.invalid(name, key, `keys that start with neither "aws:" nor "slipway.dev/"`)
		} else if entry := key + "=" + tags[key]; !tag.pattern().MatchString(entry) {
			r.invalid(name, entry, tag.wanted)
		}
	}
	if len(tags) > maxTags {
		r.refuse("The annotation %s%s has %d tags, where it takes at most %d", prefix, name, len(tags), maxTags)
	}
	return tags
}
