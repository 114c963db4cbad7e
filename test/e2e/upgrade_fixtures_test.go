package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/addon"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
	"github.com/slipway-eks/slipway/internal/sandbox/chartrepo"
	"github.com/slipway-eks/slipway/test/harness"
)

// earlierRelease is the configuration of a worker whose catalog has these addons at chart version 1.0.0, for Kubernetes up to newest.
func (w world) earlierRelease(newest api.Version, names ...string) string {
	w.t.Helper()
	const version, sources = "1.0.0", "../../internal/sandbox/chartrepo/"
	server, dir := httptest.NewUnstartedServer(nil), w.t.TempDir()
	w.t.Cleanup(server.Close)
	var entries []cluster.CatalogEntry
	for _, name := range names {
		entry, _ := harness.Must(addon.BuiltIn())(w.t).Find(name)
		entry.Kubernetes.Max = newest
		for i := range entry.Releases {
			chart := &entry.Releases[i].Chart
			chart.Repository, chart.Version = "http://"+server.Listener.Addr().String()+"/charts", version
			folder := filepath.Join(dir, chart.Name)
			require.NoError(w.t, os.CopyFS(folder, os.DirFS(sources+"standins/"+chart.Name)))
			require.NoError(w.t, os.CopyFS(folder, os.DirFS(sources+"common")))
			metadata := fmt.Appendf(nil, "{apiVersion: v2, name: %s, version: %s, appVersion: %[2]s}", chart.Name, version)
			require.NoError(w.t, os.WriteFile(filepath.Join(folder, "Chart.yaml"), metadata, 0o600))
		}
		entries = append(entries, entry)
	}
	server.Config.Handler = harness.Must(chartrepo.New(dir))(w.t)
	server.Start()
	return fmt.Sprintf("catalog: %s\n", harness.Must(json.Marshal(entries))(w.t))
}

// storeRelease writes the record of a Helm release, as an install would have while the manifest's APIs were served.
func (w world) storeRelease(owner harness.Owner, name, manifest string) (secret string) {
	w.t.Helper()
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	require.NoError(w.t, json.NewEncoder(writer).Encode(map[string]any{
		"name": name, "namespace": "default", "version": 1, "manifest": manifest, "info": map[string]string{"status": "deployed"},
	}))
	require.NoError(w.t, writer.Close())
	return harness.Must(owner.CoreV1().Secrets("default").Create(w.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name:   "sh.helm.release.v1." + name + ".v1",
			Labels: map[string]string{"owner": "helm", "name": name, "version": "1", "status": "deployed"},
		},
		Type: "helm.sh/release.v1", StringData: map[string]string{"release": base64.StdEncoding.EncodeToString(packed.Bytes())},
	}, metav1.CreateOptions{}))(w.t).Name
}

// addNode registers a node that takes no pods.
func (w world) addNode(owner harness.Owner, meta metav1.ObjectMeta, kubelet string) {
	w.t.Helper()
	harness.Must(owner.CoreV1().Nodes().Create(w.Context(), &corev1.Node{
		ObjectMeta: meta, Spec: corev1.NodeSpec{Unschedulable: true},
		Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{KubeletVersion: kubelet}},
	}, metav1.CreateOptions{}))(w.t)
}

// kubelets lists the minor versions of the node groups' nodes.
func (w world) kubelets(owner harness.Owner) (versions []string) {
	w.t.Helper()
	for _, node := range harness.Must(owner.CoreV1().Nodes().List(w.Context(), metav1.ListOptions{LabelSelector: api.KeyNodeGroup}))(w.t).Items {
		versions = append(versions, node.Status.NodeInfo.KubeletVersion[1:5])
	}
	return versions
}

func (w world) serverVersion(owner harness.Owner) string {
	w.t.Helper()
	info := harness.Must(owner.Discovery().ServerVersion())(w.t)
	return info.Major + "." + info.Minor
}

func (w world) setFailingInsight(cluster, version string) {
	w.t.Helper()
	passing := awsfront.Insight{Name: "Kubelet version skew", KubernetesVersion: version, Status: ekstypes.InsightStatusValuePassing}
	require.NoError(w.t, w.SetInsights(w.Context(), w.Ref(cluster), passing, passing, awsfront.Insight{
		Name: "Deprecated APIs", KubernetesVersion: version, Status: ekstypes.InsightStatusValueError,
		Reason: "Deprecated API usage detected.", Recommendation: "Update the clients.",
	}))
}

// upgradeByHand takes only the control plane to a version, as someone in the AWS console would. during runs while that is in progress.
func (w world) upgradeByHand(cluster, version string, during func()) {
	w.t.Helper()
	stall := w.Inject(awsfront.Fault{Kind: awsfront.Stall, Action: "UpdateClusterVersion", Count: 1})
	input := &eks.UpdateClusterVersionInput{Name: &cluster, Version: &version, ClientRequestToken: new("by-hand")}
	update := harness.Must(w.EKS().UpdateClusterVersion(w.Context(), input))(w.t).Update
	during()
	w.clearFault(stall)
	w.Eventually("the update has ended", func() bool {
		update = harness.Must(w.EKS().DescribeUpdate(w.Context(), &eks.DescribeUpdateInput{Name: &cluster, UpdateId: update.Id}))(w.t).Update
		return update.Status != ekstypes.UpdateStatusInProgress
	})
	require.Equal(w.t, ekstypes.UpdateStatusSuccessful, update.Status, "%+v", update.Errors)
}

func stageNames(plan api.Plan) (names []string) {
	for _, stage := range plan.Stages {
		names = append(names, stage.Name)
	}
	return names
}

// passedStages lists the stages that have passed their gates, in order.
func (w world) passedStages(cluster string) (names []string) {
	w.t.Helper()
	for _, event := range harness.Must(w.Slipway.Events(w.Context(), cluster))(w.t) {
		if event.Reason == api.EventStagePassed {
			names = append(names, event.Message)
		}
	}
	return names
}

// versionUpdates lists the calls that would start a version's update, also those that were refused.
func (w world) versionUpdates() (actions []string) {
	for _, call := range w.Calls() {
		if strings.HasPrefix(call.Action, "Update") && strings.HasSuffix(call.Action, "Version") || call.Action == "UpdateAddon" {
			actions = append(actions, strings.TrimSuffix(strings.TrimPrefix(call.Action, "Update"), "Version"))
		}
	}
	return actions
}

// stepState is empty for a step that the pass does not have.
func stepState(status api.Status, name string) api.StepState {
	if at := slices.IndexFunc(status.Steps, func(step api.Step) bool { return step.Name == name }); at >= 0 {
		return status.Steps[at].State
	}
	return ""
}
