package resource

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/iampolicy"
	"github.com/slipway-eks/slipway/test/golden"
)

// It goes by the source, so that it also covers a kind which no test's spec makes.
func TestDestroyCoversEveryKindThatAStepCanMake(t *testing.T) {
	require.ElementsMatch(t, blueprint.Kinds(), slices.Collect(maps.Keys(Cluster{}.kinds())))

	read := func(path string) string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(text)
	}
	declared := map[string]cluster.Kind{}
	for _, match := range regexp.MustCompile(`(Kind\w+) +cluster.Kind = "(.*)"`).FindAllStringSubmatch(read("../blueprint/destroy.go"), -1) {
		declared[match[1]] = cluster.Kind(match[2])
	}
	destroyed := append(blueprint.Kinds(), blueprint.KindEKSAddon, blueprint.KindAccessEntry, blueprint.KindPodIdentity) // EKS deletes these three.
	destroyed = append(destroyed, blueprint.KindSecurityGroup)                                                           // The sweep deletes these.
	// GuardDuty makes the first, and the second stands for rules and a queue.
	made := map[cluster.Kind]bool{blueprint.KindGuardDutyEndpoint: true, blueprint.KindEventFeed: true}
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") || name == "kinds.go" }) {
		for _, match := range regexp.MustCompile(`(?:thing\{|kind: )(?:blueprint\.(\w+)|"(.*?)")`).FindAllStringSubmatch(read(file), -1) {
			made[declared[match[1]]+cluster.Kind(match[2])] = true
		}
	}
	assert.ElementsMatch(t, destroyed, slices.Collect(maps.Keys(made)))
}

func TestGoldenRevisions(t *testing.T) {
	golden.Revisions(t, "aws", func(record cluster.Record) map[string]any {
		c := New(record, nil, &Journal{})
		nodes := Role(c).nodeRole(cluster.PurposeNode)
		template, err := LaunchTemplate(c).data(t.Context(), record.Spec.NodeGroups[0])
		require.NoError(t, err)
		var patterns []eventPattern
		for _, event := range c.builtIns().Interruptions {
			patterns = append(patterns, patternOf(event))
		}
		return map[string]any{
			"control plane policies": c.builtIns().ControlPlanePolicies, "node policies": nodes.managed, "node trust": nodes.trust,
			"access trust":    iampolicy.TrustPrincipals([]string{"arn:aws:iam::111122223333:role/platform"}),
			"pod trust":       iampolicy.TrustPod(record.ClusterARN(), "dns", "external-dns"),
			"IRSA trust":      iampolicy.TrustWebIdentity(c.oidcProviderARN("https://issuer"), "dns", "external-dns"),
			"launch template": template, "node labels": nodeLabels(record.Spec.NodeGroups[0]),
			"queue policy": Queue(c).policy(), "rules": patterns,
			"subnet tags": []cluster.Tags{Subnet(c).want(subnetPlan{visibility: api.Public}).tags, Subnet(c).want(subnetPlan{visibility: api.Private}).tags},
		}
	})
}
