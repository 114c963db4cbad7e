package chaos

import (
	"fmt"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/iampolicy"
	"github.com/slipway-eks/slipway/internal/sandbox"
	"github.com/slipway-eks/slipway/test/harness"
)

const clusterName = "storm"

// story is the life of one cluster. Its chapters are the scenarios of the sweep.
type story struct {
	name string
	// sampled is the one button that the sample presses.
	sampled button
	// prepare makes what belongs to others.
	prepare  func(*run)
	chapters []chapter
}

// chapter returns once a user would see it as done.
type chapter struct {
	name string
	play func(*run)
}

func managedStory() story {
	const settings = "dns: {zones: [example.com], records: [{name: status.example.com, type: A, values: [192.0.2.2]}]}\n"
	return story{"managed", resetCluster, func(r *run) { r.othersZone() }, []chapter{
		{"provision", func(r *run) {
			r.apply(settings + "version: '1.33'")
			r.owner = new(r.Owner(clusterName))
			r.awaitRecord("status.example.com A", true)
		}},
		{"drift", func(r *run) {
			r.damageKubernetes("kube-system", "metrics-server")
			r.damageAWS()
		}},
		{"upgrade", func(r *run) { r.apply(settings + "version: '1.34'") }},
		{"sleep", func(r *run) {
			// Only the saved size brings the third node back.
			r.calmly(func() { r.scaleGroup(3) })
			r.signalUntil(api.SignalSleep, api.PhaseSleeping)
		}},
		{"wake", func(r *run) { r.signalUntil(api.SignalWake, api.PhaseReady) }},
		{"load balancer and volume", func(r *run) {
			r.owner.Apply(service("", 80) + harness.EBSClass("fast", "") + harness.Claim("data", "fast"))
			r.awaitAddress()
			r.awaitClaim("data", "2Gi")
		}},
		{"destroy", func(r *run) {
			r.calmly(func() {
				litter := r.Litterer(clusterName)
				litter.Everything(r.zone, litter.Group(litter.Owned()))
				r.owner.BindVolume("doomed", litter.Volume(litter.Record.Tags()), "Delete")
				r.owner.BindVolume("retained", litter.Volume(litter.Record.Tags().With(cluster.Tags{"Name": "retained"})), "Retain")
			})
			r.owner = nil
			r.leave(api.ActionDestroy)
		}},
	}}
}

// optionsStory has each kind of resource that only some specs have.
func optionsStory() story {
	const (
		first = `network: {zones: 2, ipFamily: ipv6, vpcEndpoints: [s3, sts]}
endpoint: {privateCidrs: [10.8.0.0/16]}
drift: {events: true}
nodeGroups: [{name: main, min: 1, policyArns: ["arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"]}]
nodePools: [{name: rocket, image: {family: bottlerocket}}]
fargateProfiles: [{name: jobs, selectors: [{namespace: jobs}]}]
eksAddons: [{name: vpc-cni, values: {enableNetworkPolicy: "true"}}, {name: aws-efs-csi-driver, identity: {}}]
identities:
  - {namespace: jobs, serviceAccount: worker, via: irsa, policy: [{Effect: Allow, Action: "sqs:*", Resource: "*"}]}
  - {namespace: shop, serviceAccount: api, policyArns: ["arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"]}
access:
  identityProvider: {name: sso, issuerUrl: "https://login.example.com", clientId: kubernetes}
  entries: [{arn: "arn:aws:iam::%s:role/auditors", policies: [{name: AmazonEKSViewPolicy}]}]`
		second = `network: {zones: 2, ipFamily: ipv6, vpcEndpoints: [s3]}
encryption: {kmsKeyArn: %q}
zonalShift: true
drift: {events: true}
nodeGroups: [{name: main, min: 1}]
nodePools: []
fargateProfiles: [{name: jobs, selectors: [{namespace: batch}]}]
identities: [{namespace: shop, serviceAccount: api, via: irsa}]
access: {mode: api}`
	)
	return story{"options", resetCluster, func(r *run) {
		r.othersZone()
		r.Role("auditors", iampolicy.TrustPrincipals(nil))
	}, []chapter{
		{"provision", func(r *run) {
			r.apply(fmt.Sprintf(first, r.ID))
			r.owner = new(r.Owner(clusterName))
		}},
		{"change", func(r *run) {
			var key string
			r.calmly(func() { key = r.Key() })
			r.apply(fmt.Sprintf(second, key))
		}},
		{"destroy", func(r *run) {
			r.owner = nil
			r.leave(api.ActionDestroy)
		}},
	}}
}

// takeoverStory has a release of the owner's to adopt.
func takeoverStory() story {
	return story{"takeover", terminateCluster, func(r *run) {
		r.othersZone()
		require.NoError(r.t, r.CreateCluster(r.Context(), sandbox.ClusterSpec{ClusterRef: r.Ref(clusterName), Like: sandbox.Eksctl, AuthMode: "CONFIG_MAP"}))
		r.owner = new(r.Owner(clusterName))
		r.owner.Helm("install", "scaler", "karpenter", "--repo", "http://"+r.ChartsAddress+"/charts", "--version", "1.14.1", "-n", "kube-system", "--set", "settings.clusterName=theirs")
	}, []chapter{
		{"take over", func(r *run) {
			var text string
			r.calmly(func() { text = r.Run("slipway", "convert", "cluster", clusterName, "--region", sandbox.Region) })
			r.applyWhole(text, api.ApplyRequest{TakeOver: true, Adopt: true})
		}},
		{"give back", func(r *run) { r.leave(api.ActionDetach) }},
	}}
}

func importedStory() story {
	const (
		base    = "mode: imported\ningressClasses: {private: nginx}\ndns: {zones: [example.com]}\n"
		mapping = "access: {editorNamespaces: [default], mappings: [{arn: 'arn:aws:iam::111122223333:role/ci', username: ci, groups: [deployers]}]}\n"
		addons  = "addons: [{name: cert-manager}, {name: external-secrets, values: {replicaCount: %d}, expose: {host: secrets.example.com, visibility: private, service: external-secrets, port: 8080}}]"
	)
	return story{"imported", terminateCluster, (*run).othersCluster, []chapter{
		{"import", func(r *run) { r.apply(base + mapping) }},
		{"addon install", func(r *run) { r.apply(base + mapping + fmt.Sprintf(addons, 1)) }},
		{"drift", func(r *run) { r.damageKubernetes("external-secrets", "external-secrets") }},
		{"addon change", func(r *run) { r.apply(base + fmt.Sprintf(addons, 2)) }},
		{"addon removal", func(r *run) { r.apply(base) }},
		{"load balancer, DNS and volume", func(r *run) {
			r.owner.Apply(service("", 80) + harness.EBSClass("fast", "allowVolumeExpansion: true") + harness.Claim("data", "fast"))
			r.owner.IngressAt("shop", harness.SomeBalancer, "shop.example.com", "*.example.com", "theirs.example.com")
			r.awaitAddress()
			r.awaitClaim("data", "2Gi")
			r.awaitRecord("web.example.com A", true)
			r.awaitRecord("*.example.com A", true)
		}},
		{"their change", func(r *run) {
			r.owner.Apply(service("service.beta.kubernetes.io/aws-load-balancer-attributes: load_balancing.cross_zone.enabled=true", 443))
			r.owner.Kubectl("patch", "pvc", "data", "-p", `{"spec":{"resources":{"requests":{"storage":"5Gi"}}}}`)
			r.owner.IngressAt("shop", "origin.example.net", "shop.example.com")
			r.awaitClaim("data", "5Gi")
			r.awaitRecord("shop.example.com CNAME", true)
		}},
		{"their deletion", func(r *run) {
			r.owner.Kubectl("delete", "service/web", "pvc/data", "ingress/shop", "--wait=false")
			r.awaitRecord("web.example.com A", false)
			r.awaitRecord("shop.example.com CNAME", false)
			r.await("the Service and the volume are gone", func() bool {
				_, err := r.owner.CoreV1().Services("default").Get(r.Context(), "web", metav1.GetOptions{})
				return apierrors.IsNotFound(err) && len(r.volumes()) == 0
			})
		}},
		{"detach", func(r *run) { r.leave(api.ActionDetach) }},
	}}
}
