package bench

import (
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/addon"
	"github.com/slipway-eks/slipway/internal/programs"
	"github.com/slipway-eks/slipway/internal/sandbox"
	"github.com/slipway-eks/slipway/internal/sandbox/chartrepo"
	"github.com/slipway-eks/slipway/test/harness"
)

var chartsDir = flag.String("charts", "", "a folder of the upstream essential charts, for BenchmarkCharts to install in place of the stand-ins")

// release is one of helmfile's. The helm command is given the same.
type release struct {
	Name      string   `json:"name"`
	Namespace string   `json:"namespace"`
	Chart     string   `json:"chart"`
	Values    []string `json:"values"`
	Needs     []string `json:"needs,omitempty"`
}

// BenchmarkCharts has Slipway, helmfile and helm take turns at bringing the essential charts to Ready, each time on a new cluster.
func BenchmarkCharts(b *testing.B) {
	const rounds = 3
	w := harness.New(b)
	helmfile := harness.Must(programs.Find(w.Context(), os.Stderr, programs.Helmfile))(b)[programs.Helmfile]
	repository := harness.Must(chartrepo.New(*chartsDir))(b)
	server := httptest.NewServer(repository)
	defer server.Close()
	config := strings.ReplaceAll(string(harness.Must(os.ReadFile(w.WorkerConfigFile()))(b)), w.ChartsAddress, server.Listener.Addr().String())
	w.StartWorker("", "--config", w.File("mirrors.yaml", config))

	var releases []release
	var bySlipway, byHelmfile, byHelm []float64
	for round := range rounds {
		name := fmt.Sprint("bench-", round)
		bySlipway = append(bySlipway, installBySlipway(w, name).Seconds())
		if releases == nil {
			releases = copyReleases(w, name, repository, server.URL+"/charts")
		}
		discard(w, name)
		byHelmfile = append(byHelmfile, installByHelmfile(w, helmfile, releases).Seconds())
		byHelm = append(byHelm, installByHelm(w, releases).Seconds())
	}
	b.Logf("seconds by Slipway %.2f, by helmfile %.2f, by helm %.2f", bySlipway, byHelmfile, byHelm)

	charts := "The stand-in charts"
	if *chartsDir != "" {
		charts = "The upstream charts"
	}
	note(b, charts+" to Ready, by `helm`", seconds(median(byHelm)))
	note(b, "By `helmfile sync`", seconds(median(byHelmfile)))
	note(b, "By Slipway", seconds(median(bySlipway)))
	atMost(b, "Slipway's time over the faster one's", ratio(median(bySlipway), min(median(byHelm), median(byHelmfile))), 0.35)
}

// installBySlipway times all of a first apply that comes after its AWS resources.
func installBySlipway(w *harness.World, name string) time.Duration {
	status := harness.Must(w.Slipway.Apply(w.Context(), api.ApplyRequest{Spec: api.Spec{Name: name, AWS: api.AWS{Region: sandbox.Region}}}))(w.T)
	ready := time.Now()
	provisioned := harness.Must(w.Temporal.DescribeWorkflow(w.Context(), "provision/"+name+"/1", ""))(w.T).WorkflowCloseTime
	logSteps(w, status, *provisioned)
	requireAvailable(w, w.Owner(name))
	return ready.Sub(*provisioned)
}

// logSteps shows where the time went, from a moment on.
func logSteps(w *harness.World, status api.Status, from time.Time) {
	var spans []string
	for _, step := range status.Steps {
		if step.FinishedAt.After(from) {
			spans = append(spans, fmt.Sprintf("%s %.2f-%.2f", step.Name, step.StartedAt.Sub(from).Seconds(), step.FinishedAt.Sub(from).Seconds()))
		}
	}
	w.T.Log(strings.Join(spans, "; "))
}

// copyReleases downloads the charts and values that Slipway has installed, so that no peer's time has a download in it.
func copyReleases(w *harness.World, cluster string, repository *chartrepo.Repository, address string) (releases []release) {
	catalog, owner := harness.Must(addon.BuiltIn())(w.T), w.Owner(cluster)
	// The last one's webhook refuses the others' Services until its pods are Ready.
	for _, name := range []string{api.AddonMetricsServer, api.AddonExternalDNS, api.AddonKarpenter, api.AddonLoadBalancer} {
		entry, _ := catalog.Find(name)
		require.Empty(w.T, entry.DependsOn, "the peers would not keep to that order")
		var needs []string
		for _, installed := range entry.Releases {
			chart := installed.Chart
			require.True(w.T, *chartsDir == "" || !slices.Contains(repository.StandIns, chart.Name), "%s has no chart %s", *chartsDir, chart.Name)
			w.Run("helm", "pull", chart.Name, "--repo", address, "--version", chart.Version, "--destination", w.Home)
			values := owner.Helm("get", "values", installed.Name, "--namespace", entry.Namespace, "--output", "yaml")
			releases = append(releases, release{
				Name: installed.Name, Namespace: entry.Namespace, Chart: filepath.Join(w.Home, chart.Name+"-"+chart.Version+".tgz"),
				Values: []string{w.File(installed.Name+".yaml", values)}, Needs: needs,
			})
			needs = []string{entry.Namespace + "/" + installed.Name}
		}
	}
	require.Len(w.T, owner.Revisions(), len(releases), "the peers must install all that Slipway has")
	return releases
}

// installByHelmfile sets no order but Slipway's own. Unlike Slipway, helmfile then fails if a Service
// meets the Load Balancer Controller's webhook too early. Such a run is left out, in its favour.
func installByHelmfile(w *harness.World, helmfile string, releases []release) time.Duration {
	const tries = 4
	file := w.File("helmfile.yaml", string(harness.Must(yaml.Marshal(map[string][]release{"releases": releases}))(w.T)))
	for try := 1; ; try++ {
		owner, remove := newPeerCluster(w)
		start := time.Now()
		output := w.Try(helmfile, "sync", "--file", file, "--kubeconfig", owner.Kubeconfig, "--wait", "--skip-deps", "--concurrency", "0")
		took := time.Since(start)
		if output.Code == 0 {
			requireAvailable(w, owner)
			remove()
			return took
		}
		require.True(w.T, try < tries && strings.Contains(output.Stderr, "failed calling webhook"), output.Stderr)
		remove()
	}
}

func installByHelm(w *harness.World, releases []release) time.Duration {
	owner, remove := newPeerCluster(w)
	defer remove()
	start := time.Now()
	for _, r := range releases {
		owner.Helm("install", r.Name, r.Chart, "--namespace", r.Namespace, "--create-namespace", "--values", r.Values[0], "--wait")
	}
	took := time.Since(start)
	requireAvailable(w, owner)
	return took
}

// newPeerCluster has two Ready nodes, as Slipway's has.
func newPeerCluster(w *harness.World) (owner harness.Owner, remove func()) {
	w.Extra = []string{"KUBECACHEDIR=" + w.T.TempDir(), "HELMFILE_CACHE_HOME=" + w.T.TempDir(), "HELMFILE_UPGRADE_NOTICE_DISABLED=true"}
	return ownersCluster(w), func() { require.NoError(w.T, w.DeleteCluster(w.Context(), w.Ref("bench"))) }
}

// requireAvailable holds all three to one meaning of Ready.
func requireAvailable(w *harness.World, owner harness.Owner) {
	deployments := harness.Must(owner.AppsV1().Deployments("").List(w.Context(), metav1.ListOptions{}))(w.T).Items
	require.Len(w.T, deployments, 4)
	for _, deployment := range deployments {
		require.Positive(w.T, deployment.Status.AvailableReplicas, deployment.Name)
	}
}
