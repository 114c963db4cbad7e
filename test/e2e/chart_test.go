package e2e

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/test/harness"
)

// The sandbox's pods run nothing, so the test runs the pod's command itself, on the pod's files.
func TestWorkersChart(t *testing.T) {
	w := newWorld(t)
	owner, chart := w.selfManaged("chart"), filepath.Join(harness.Root(), "deploy", "helm", "slipway-worker")
	require.Contains(t, w.Fails(1, "helm", "template", chart, "--set", "image=slipway:1"), "temporal.address is required")
	owner.Kubectl("label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted")
	owner.Helm("install", "workers", chart, "--wait", "-f", w.File("values.yaml", `
image: registry.example.com/slipway:1
temporal: {address: "temporal:7233", apiKeySecret: key, clientCertificateSecret: client, caSecret: ca}
kubeconfigSecret: contexts
extraVolumes: [{name: registry, secret: {secretName: registry}}]
extraVolumeMounts: [{name: registry, mountPath: /var/run/registry}]
config: {checkInterval: 5m, allow: {roleArns: []}}
cloudConfig: {credentials: {secret: kube-public/aws}}`))
	w.awaitField(owner, "pdb workers", "{.status.currentHealthy} {.status.disruptionsAllowed}", "2 1")
	for secret, may := range map[string]string{"secret/aws": "yes", "secret/other": "no"} {
		asked := w.Try("kubectl", "--kubeconfig", owner.Kubeconfig, "auth", "can-i", "get", secret, "-n", "kube-public", "--as", "system:serviceaccount:default:workers")
		require.Equal(t, may, strings.TrimSpace(asked.Stdout))
	}

	for name, text := range harness.Must(owner.CoreV1().ConfigMaps("default").Get(w.Context(), "workers", metav1.GetOptions{}))(t).Data {
		w.File(name, text)
	}
	container := harness.Must(owner.AppsV1().Deployments("default").Get(w.Context(), "workers", metav1.GetOptions{}))(t).Spec.Template.Spec.Containers[0]
	require.Equal(t, "/var/run/registry", container.VolumeMounts[len(container.VolumeMounts)-1].MountPath)
	here := strings.NewReplacer("/etc/slipway", w.Home, ":9464", "127.0.0.1:0", "=json", "=text")
	require.Equal(t, "worker", container.Args[0])
	worker := w.StartWorker("", strings.Split(here.Replace(strings.Join(container.Args[1:], "\n")), "\n")...)
	for _, path := range []string{container.LivenessProbe.HTTPGet.Path, container.ReadinessProbe.HTTPGet.Path} {
		status, _ := worker.Get(path)
		require.Equal(t, http.StatusOK, status, path)
	}
}
