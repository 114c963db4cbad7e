package incluster

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/internal/cluster"
)

func TestAddonsGoBeforeThoseThatTheyNeed(t *testing.T) {
	instance := func(name string, essential bool, needs ...string) (made cluster.Addon) {
		made.Name, made.Essential, made.DependsOn = name, essential, needs
		return made
	}
	var waves [][]string
	for _, wave := range uninstallWaves(cluster.Addons{
		instance("load-balancer", true), instance("karpenter", true),
		instance("ebs-csi", false), instance("loki", false, "ebs-csi"), instance("keda", false),
	}) {
		var names []string
		for _, each := range wave {
			names = append(names, each.Name)
		}
		waves = append(waves, names)
	}
	require.Equal(t, [][]string{{"loki", "keda"}, {"ebs-csi"}, {"load-balancer", "karpenter"}}, waves)
}
