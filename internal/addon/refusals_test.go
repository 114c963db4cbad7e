package addon_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/spec"
)

const usersChart = `chart: {repository: "https://charts.example.com", name: keda, version: 2.20.2}`

// refusalOf resolves the addons of a new cluster, which must fail in the given way.
func refusalOf(t *testing.T, kind api.ErrorType, mode api.Mode, addons string) string {
	t.Helper()
	documents, err := spec.Parse("", []byte("name: a\nmode: "+string(mode)+"\naws: {region: us-east-1}\naddons: ["+addons+"]"))
	require.NoError(t, err, addons)
	_, _, err = catalog(t).Resolve(spec.WithDefaults(documents[0].Spec), nil)
	require.Error(t, err, addons)
	assert.Equal(t, kind, api.TypeOf(err), addons)
	return err.Error()
}

func TestEssentialAddonsCannotBeDeletedConfiguredOrReplaced(t *testing.T) {
	const readOnly = "' is an essential addon of this managed cluster, and its configuration is read-only."
	for _, name := range []string{api.AddonMetricsServer, api.AddonExternalDNS, api.AddonKarpenter, api.AddonAWSAuth, api.AddonLoadBalancer} {
		assert.Equal(t, "'"+name+"' is an essential addon of this managed cluster and cannot be deleted.",
			refusalOf(t, api.Refused, api.ModeManaged, "{name: "+name+", enabled: false}"))
		assert.Equal(t, "'"+name+readOnly, refusalOf(t, api.Refused, api.ModeManaged, "{name: "+name+", values: {a: 1}}"))
	}
	for release, name := range map[string]string{
		"aws-load-balancer-controller": api.AddonLoadBalancer, "karpenter-crd": api.AddonKarpenter, "metrics-server": api.AddonMetricsServer,
	} {
		assert.Equal(t, "'"+name+readOnly, refusalOf(t, api.Refused, api.ModeManaged, "{name: "+release+", "+usersChart+"}"))
	}
}

func TestImportedClustersCapacityAndIngressAreItsOwners(t *testing.T) {
	const (
		noKarpenter    = "Karpenter is not supported on imported clusters: node capacity is managed by the cluster owner."
		noLoadBalancer = "The Load Balancer addon is not supported on imported clusters: the ALB controller and its IngressClasses are managed by the cluster owner."
	)
	for addons, want := range map[string]string{
		"{name: karpenter}":                                        noKarpenter,
		"{name: " + api.AddonLoadBalancer + "}":                    noLoadBalancer,
		"{name: aws-load-balancer-controller, " + usersChart + "}": noLoadBalancer,
	} {
		assert.Equal(t, want, refusalOf(t, api.Refused, api.ModeImported, addons))
	}
}

func TestMisspeltAddonsAndCyclesAreNamed(t *testing.T) {
	assert.Contains(t, refusalOf(t, api.InvalidSpec, api.ModeImported, "{name: cert-manger}"), "did you mean cert-manager?")
	assert.Contains(t, refusalOf(t, api.Refused, api.ModeImported, "{name: loki}, {name: ebs-csi, dependsOn: [loki]}"), "loki -> grafana -> prometheus -> ebs-csi -> loki")
}
