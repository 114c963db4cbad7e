package controlplane_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/cert"

	"github.com/slipway-eks/slipway/internal/sandbox/controlplane"
	"github.com/slipway-eks/slipway/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func eventually(t *testing.T, check func(c *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, time.Minute, 50*time.Millisecond)
}

// createServer makes a pod with a TLS Secret and a Service, all of one name, and returns the certificate.
func createServer(t *testing.T, client kubernetes.Interface, name, image string) []byte {
	t.Helper()
	ctx, core := t.Context(), client.CoreV1()
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}}
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey(name+".default.svc", nil, nil)
	require.NoError(t, err)
	_, err = core.Secrets("default").Create(ctx, &corev1.Secret{
		ObjectMeta: meta, Data: map[string][]byte{"tls.crt": certPEM, "tls.key": keyPEM},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	_, err = core.Services("default").Create(ctx, &corev1.Service{
		ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: meta.Labels, Ports: []corev1.ServicePort{{Port: 443}}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	_, err = core.Pods("default").Create(ctx, &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Name: "main", Image: image}},
		Volumes: []corev1.Volume{{
			Name: "tls", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}},
		}},
	}}, metav1.CreateOptions{})
	require.NoError(t, err)
	return certPEM
}

func TestWebhookAdmitsOnlyWhileItsPodIsReady(t *testing.T) {
	ctx, cluster := t.Context(), sandboxtest.Cluster(t)
	client := cluster.Client()
	require.NoError(t, cluster.Holds().Hold(ctx, "app=hook"))
	authority := createServer(t, client, "hook", "hook:1")
	guarded := map[string]string{"guarded": "true"}
	_, err := client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(ctx, &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "hook"},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "hook.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
			ObjectSelector: &metav1.LabelSelector{MatchLabels: guarded},
			ClientConfig: admissionv1.WebhookClientConfig{
				CABundle: authority, Service: &admissionv1.ServiceReference{Namespace: "default", Name: "hook"},
			},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
			}},
		}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	create := func() error {
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "probe-", Labels: guarded}}
		_, err := client.CoreV1().ConfigMaps("default").Create(ctx, object, metav1.CreateOptions{})
		return err
	}
	refused := func(c *assert.CollectT) {
		err := create()
		assert.ErrorContains(c, err, `failed calling webhook "hook.example.com"`)
		assert.ErrorContains(c, err, "no endpoints available")
	}

	eventually(t, refused)
	require.NoError(t, cluster.Holds().Release(ctx, "app=hook"))
	eventually(t, func(c *assert.CollectT) { assert.NoError(c, create()) })
	require.NoError(t, cluster.Holds().Hold(ctx, "app=hook"))
	eventually(t, refused)
	// A pod that has run before starts again too.
	require.NoError(t, cluster.Holds().Release(ctx, "app=hook"))
	eventually(t, func(c *assert.CollectT) { assert.NoError(c, create()) })
}

func TestMetricsAPIIsAvailableOnlyWhileItsPodIsReady(t *testing.T) {
	ctx, cluster := t.Context(), sandboxtest.Cluster(t)
	client := cluster.Client()
	api := client.Discovery().RESTClient()
	createServer(t, client, "metrics", "metrics:1")
	require.NoError(t, api.Post().AbsPath("/apis/apiregistration.k8s.io/v1/apiservices").Body([]byte(`{
		"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1beta1.metrics.k8s.io"},
		"spec": {"group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100,
			"insecureSkipTLSVerify": true, "service": {"namespace": "default", "name": "metrics"}}}`)).Do(ctx).Error())
	availability := func(want string) {
		eventually(t, func(c *assert.CollectT) {
			body, err := api.Get().AbsPath("/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.metrics.k8s.io").DoRaw(ctx)
			assert.NoError(c, err)
			assert.Contains(c, string(body), `"type":"Available","status":"`+want+`"`)
		})
	}

	availability("True")
	namespaces := client.CoreV1().Namespaces()
	_, err := namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "brief"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	require.NoError(t, namespaces.Delete(ctx, "brief", metav1.DeleteOptions{}))
	eventually(t, func(c *assert.CollectT) {
		_, err := namespaces.Get(ctx, "brief", metav1.GetOptions{})
		assert.True(c, apierrors.IsNotFound(err), "the namespace is still there")
	})
	require.NoError(t, cluster.Holds().Hold(ctx, "app=metrics"))
	availability("False")
}

func TestMissingImageStaysInBackOff(t *testing.T) {
	client := sandboxtest.Cluster(t).Client()
	createServer(t, client, "broken", "example.com/"+controlplane.MissingImage+":1")
	eventually(t, func(c *assert.CollectT) {
		pod, err := client.CoreV1().Pods("default").Get(t.Context(), "broken", metav1.GetOptions{})
		require.NoError(c, err)
		require.Len(c, pod.Status.ContainerStatuses, 1)
		require.NotNil(c, pod.Status.ContainerStatuses[0].State.Waiting)
		assert.Equal(c, "ImagePullBackOff", pod.Status.ContainerStatuses[0].State.Waiting.Reason)
	})
}

func TestHoldInAnotherAccountReachesNoPod(t *testing.T) {
	ctx, cluster := t.Context(), sandboxtest.Cluster(t)
	require.NoError(t, cluster.Holds().HoldIn(ctx, "111122223333", "app=free"))
	createServer(t, cluster.Client(), "free", "free:1")
	eventually(t, func(c *assert.CollectT) {
		pod, err := cluster.Client().CoreV1().Pods("default").Get(ctx, "free", metav1.GetOptions{})
		require.NoError(c, err)
		assert.Equal(c, corev1.PodRunning, pod.Status.Phase)
	})
}
