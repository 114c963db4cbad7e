package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/test/harness"
)

const module = "github.com/slipway-eks/slipway/"

// layers is docs/architecture.md's table. A package, with all that is below its folder, imports only its own layer and later ones.
func layers() [][]string {
	return [][]string{
		{"internal/cli"}, {"internal/sandbox"}, {"worker"}, {"workflows"}, {"activities"}, {"internal/lifecycle", "internal/rollout"}, {"internal/admission"}, {"internal/doctor"}, {"internal/steps"}, {"internal/incluster"},
		{"internal/watcher", "internal/rollcall", "internal/trail", "internal/controller"}, {"internal/connect", "internal/resource"}, {"internal/drain", "internal/sweep"},
		{"internal/addon", "internal/access", "internal/dns", "internal/upgrade", "internal/takeover"},
		{"internal/cloud", "internal/helm", "internal/drift", "internal/kube", "internal/devserver", "internal/programs"},
		{"starter"}, {"internal/visibility"}, {"internal/convert"}, {"internal/blueprint"}, {"internal/spec", "internal/cluster", "internal/iampolicy", "internal/userdata", "internal/fence", "internal/contain", "internal/schedule", "internal/layout", "internal/notify"}, {"api", "deploy"},
	}
}

func under(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") })
}

func TestMainPathImportsPointDown(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}}|{{join .Imports " "}}|{{join .Deps " "}}`, "./api/...", "./starter", "./worker", "./workflows", "./activities", "./internal/...")
	list.Dir = harness.Root()
	layerOf := func(path string) int {
		at := slices.IndexFunc(layers(), func(layer []string) bool { return under(path, layer...) })
		require.GreaterOrEqual(t, at, 0, "%s is in no layer", path)
		return at
	}
	for line := range strings.Lines(string(harness.Must(list.Output())(t))) {
		fields := strings.Split(line, "|")
		path := strings.TrimPrefix(fields[0], module)
		for imported := range strings.FieldsSeq(fields[1]) {
			if own, ours := strings.CutPrefix(imported, module); ours {
				assert.LessOrEqual(t, layerOf(path), layerOf(own), "%s imports %s", path, own)
			}
			assert.False(t, under(imported, "helm.sh") && !under(path, "internal/helm", "internal/sandbox"), "%s imports Helm", path)
			assert.False(t, under(imported, "go.temporal.io") && under(path, "internal") && !under(path, "internal/cli", "internal/devserver", "internal/rollcall", "internal/sandbox", "internal/visibility"), "%s imports Temporal", path)
		}
		for dependency := range strings.FieldsSeq(fields[2]) {
			host, _, _ := strings.Cut(dependency, "/")
			assert.False(t, path == "api" && strings.Contains(host, "."), "api needs %s", dependency)
			assert.False(t, path == "internal/blueprint" && strings.Contains(host, ".") && !under(dependency, module+"api", module+"internal/cluster", module+"internal/iampolicy"),
				"the blueprint needs %s", dependency)
			assert.False(t, path == "starter" && under(dependency, "helm.sh", "k8s.io", "github.com/aws"), "starter needs %s", dependency)
			assert.False(t, under(path, "internal/controller/cloud", "internal/controller/workload") && under(dependency, "github.com/aws"), "%s needs the AWS SDK", path)
		}
	}
}
