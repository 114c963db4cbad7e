package dnssync

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/dns"
)

func parse[Object any](t *testing.T, text string) *Object {
	var object Object
	require.NoError(t, yaml.UnmarshalStrict([]byte(strings.NewReplacer("new/", dns.AnnotationPrefix, "old/", dns.OlderAnnotationPrefix).Replace(text)), &object), text)
	return &object
}

func summary(s source) string {
	var parts []string
	for _, asked := range s.names {
		for _, set := range s.sets(asked) {
			text := fmt.Sprint(set.Name, " ", set.TTL, " ", set.Type, " ", set.Values)
			if set.SetID != "" {
				text += fmt.Sprint(" ", set.SetID, " ", set.Routing)
			}
			if !s.frozen {
				parts = append(parts, text)
			}
		}
	}
	return strings.Join(append(parts, s.problems...), "; ")
}

func TestWhatAServiceAsksFor(t *testing.T) {
	const balancer = "spec: {type: LoadBalancer, clusterIPs: [10.0.0.1]}, status: {loadBalancer: {ingress: [{hostname: LB.example.net}]}}"
	for _, test := range [][3]string{
		{"old/hostname: 'a.example.com., A.example.com'", balancer, "a.example.com 300 CNAME [lb.example.net]"},
		{"old/hostname: a.b, new/hostname: c.d, old/ttl: '60'", balancer, "c.d 60 CNAME [lb.example.net]"},
		{"new/hostname: a.b, new/target: '192.0.2.1, x.y', new/ttl: 2m", balancer, "a.b 120 A [192.0.2.1]"},
		{"new/internal-hostname: a.b", balancer, "a.b 300 A [10.0.0.1]"},
		{"new/hostname: a.b", "spec: {type: ExternalName, externalName: x.y.}", "a.b 300 CNAME [x.y]"},
		{"new/hostname: a.b", "spec: {type: LoadBalancer}", ""},
		{"new/hostname: a.b, new/controller: another", balancer, ""},
		{"new/hostname: a.b, new/set-identifier: blue", balancer, "set-identifier needs either aws-weight or aws-failover, so the records stay as they are"},
		{"new/hostname: a.b, new/set-identifier: blue, old/aws-weight: '0'", balancer, "a.b 300 CNAME [lb.example.net] blue {WEIGHTED 0 }"},
		{"new/hostname: a.b, new/set-identifier: b, new/aws-failover: secondary, new/aws-health-check-id: h", balancer, "a.b 300 CNAME [lb.example.net] b {SECONDARY 0 h}"},
		{"new/hostname: 'a..b, a.*.b'", balancer, `"a..b" is not a host name; "a.*.b" is not a host name`},
		{"new/hostname: a.b, new/ttl: '0', new/target: 'x/y'", "spec: {type: LoadBalancer}",
			`the ttl "0" is neither seconds nor a duration such as 5m, so the default is used; the target "x/y" is neither an address nor a host name, so the records stay as they are`},
		{"new/hostname: a.b, new/target: '192.0.2.1, 192.0.2.300'", balancer,
			`the target "192.0.2.300" is neither an address nor a host name, so the records stay as they are`},
		{`new/hostname: "a.b,\r\n\tc.d"`, balancer, "a.b 300 CNAME [lb.example.net]; c.d 300 CNAME [lb.example.net]"},
	} {
		require.Equal(t, test[2], summary(serviceSource(parse[corev1.Service](t, "{metadata: {annotations: {"+test[0]+"}}, "+test[1]+"}"))), test[0])
	}
}

func TestWhatAnIngressAsksFor(t *testing.T) {
	for only, want := range map[string]string{"": "a.z r.z *.z", "annotation-only": "a.z", "defined-hosts-only": "r.z *.z"} {
		ingress := parse[networkingv1.Ingress](t, `{metadata: {annotations: {new/hostname: a.z, new/ingress-hostname-source: "`+only+`"}},
spec: {rules: [{host: r.z}, {}], tls: [{hosts: [r.z, "*.z"]}]}, status: {loadBalancer: {ingress: [{ip: "::1"}]}}}`)
		require.Equal(t, want, strings.ReplaceAll(strings.ReplaceAll(summary(ingressSource(ingress)), " 300 AAAA [::1]", ""), ";", ""))
	}
}

func TestWhatAnExternalDNSLeaves(t *testing.T) {
	zone := cluster.HostedZone{ID: "Z1", Name: "example.com", Visibility: api.Public}
	for container, want := range map[string]dns.Authority{
		"args: []":                  dns.Maintain,
		"args: [--txt-owner-id=me]": dns.HandsOff,
		"args: [--txt-owner-id, me, --domain-filter, Example.com]": dns.HandsOff,
		"args: [--domain-filter=other.example.com]":                dns.Publish,
		"args: [--domain-filter=ample.com]":                        dns.Publish,
		"args: [--domain-filter=.app.example.com]":                 dns.Publish,
		"args: ['--domain-filter=$(DOMAIN)']":                      dns.Maintain,
		"args: [--exclude-domains=app.example.com]":                dns.Publish,
		"args: [--zone-id-filter=/hostedzone/Z1]":                  dns.Maintain,
		"args: [--zone-id-filter=Z2]":                              dns.Publish,
		"args: [--aws-zone-type=private]":                          dns.Publish,
		"args: [--aws-zone-type=]":                                 dns.Maintain,
		"args: [--provider=cloudflare]":                            dns.Publish,
		"args: [--dry-run, --provider=aws]":                        dns.Publish,
		"env: [{name: EXTERNAL_DNS_DOMAIN_FILTER, value: a.org}]":  dns.Publish,
	} {
		var peers []*peer
		if p := peerOf(parse[appsv1.Deployment](t, "{spec: {template: {spec: {containers: [{image: 'x/external-dns:1', "+container+"}]}}}}")); p != nil {
			peers = append(peers, p)
		}
		require.Equal(t, want, authority(peers, "me", zone, "app.example.com"), container)
	}
}
