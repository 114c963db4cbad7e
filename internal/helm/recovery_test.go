package helm

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/release"
	helmtime "helm.sh/helm/v3/pkg/time"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/api"
)

func createsService(request *http.Request) bool {
	return request.Method == http.MethodPost && strings.HasSuffix(request.URL.Path, "/services")
}

// crash runs Ensure in a client that sends nothing from the fatal request on,
// not even the release of its Lease, which is how a cluster sees a killed worker.
func (w *world) crash(want Release, fatal func(*http.Request) bool) {
	w.t.Helper()
	var dead atomic.Bool
	cluster := w.intercepted(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if dead.Load() || fatal(request) {
			dead.Store(true)
			return nil, errors.New("killed")
		}
		return next.RoundTrip(request)
	})
	doomed := newManager(w.t, Config{})
	doomed.leaseDuration = 4 * time.Second
	_, err := doomed.Ensure(w.t.Context(), cluster, want)
	require.True(w.t, dead.Load(), "it ended before the fatal request: %v", err)
	// It names the failed request or the lost Lease, whichever it notices first.
	requireType(w.t, "", err)
}

func TestClientDiedAndLeftTheReleasePending(t *testing.T) {
	t.Run("install", func(t *testing.T) {
		w := newWorld(t)
		want := w.release("web", "1.0.0", serviceChart())
		w.crash(want, createsService)
		require.Equal(t, []string{"pending-install"}, w.history("web"))
		survivor := w.configMap("web").UID

		require.Equal(t, []string{
			"marked revision 1 of web as failed: it was left pending-install", "upgraded web 1.0.0 (revision 2)",
		}, w.ensure(want).Changes)
		require.Equal(t, release.StatusDeployed, w.last("web").Info.Status)
		require.Equal(t, survivor, w.configMap("web").UID)
	})
	t.Run("upgrade", func(t *testing.T) {
		w := newWorld(t)
		w.ensure(w.release("web", "1.0.0", simpleChart()))
		want := w.release("web", "2.0.0", serviceChart())
		w.crash(want, createsService)
		require.Equal(t, []string{"deployed", "pending-upgrade"}, w.history("web"))
		w.ensure(want)
		require.Equal(t, []string{"superseded", "failed", "deployed"}, w.history("web"))
	})
	t.Run("only the last write of an install", func(t *testing.T) {
		w := newWorld(t)
		want := w.release("web", "1.0.0", simpleChart())
		w.crash(want, func(request *http.Request) bool {
			return request.Method == http.MethodPut && strings.Contains(request.URL.Path, "/secrets/")
		})
		require.Equal(t, 2, w.ensure(want).Revision)
	})
}

func TestCancellationStopsHelm(t *testing.T) {
	w := newWorld(t)
	want := w.release("web", "1.0.0", serviceChart())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cluster := w.intercepted(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if createsService(request) {
			cancel()
			<-request.Context().Done()
			return nil, request.Context().Err()
		}
		return next.RoundTrip(request)
	})
	_, err := w.manager.Ensure(ctx, cluster, want)
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, []string{"pending-install"}, w.history("web"))
	require.Equal(t, 2, w.ensure(want).Revision)
}

func TestFirstInstallFailed(t *testing.T) {
	w := newWorld(t)
	want := w.release("web", "1.0.0", serviceChart())
	_, err := w.try(withValues(want, `{"port":-1,"greeting":"first"}`))
	requireType(t, api.Failed, err, "spec.ports[0].port")
	require.Equal(t, []string{"failed"}, w.history("web"))

	w.ensure(want)
	require.Equal(t, release.StatusDeployed, w.last("web").Info.Status)
	require.Equal(t, "hello", w.configMap("web").Data["greeting"])
	require.Empty(t, w.ensure(want).Changes)
}

func TestFailedRevisionGivesNoRightToWhatOthersMadeSince(t *testing.T) {
	w := newWorld(t)
	want := w.release("web", "1.0.0", serviceChart())
	_, err := w.try(withValues(want, `{"port":-1}`))
	requireType(t, api.Failed, err)
	services := w.cluster.Typed.CoreV1().Services(w.namespace)
	theirs, err := services.Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)

	_, err = w.try(want)
	requireType(t, api.Conflict, err, "Service "+w.namespace+"/web")

	// Nor is it deleted when the next revision no longer has such an object.
	w.ensure(w.release("web", "2.0.0", simpleChart()))
	after, err := services.Get(t.Context(), "web", metav1.GetOptions{})
	require.NoError(t, err)
	require.Equal(t, theirs.ResourceVersion, after.ResourceVersion)
}

func TestWhatOnlyAFailedUpgradeMadeIsDeleted(t *testing.T) {
	w := newWorld(t)
	want := w.release("web", "1.0.0", simpleChart())
	w.ensure(want)
	contents := serviceChart()
	contents["templates/extra.yaml"] = "{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}"
	_, err := w.try(withValues(w.release("web", "2.0.0", contents), `{"port":-1}`))
	requireType(t, api.Failed, err)
	w.configMap("extra")

	require.Equal(t, 3, w.ensure(want).Revision)
	_, err = w.cluster.Typed.CoreV1().ConfigMaps(w.namespace).Get(t.Context(), "extra", metav1.GetOptions{})
	require.True(t, apierrors.IsNotFound(err), err)
}

func TestPendingRevisionOfTheHelmCommandIsLeftUntilItIsOld(t *testing.T) {
	w := newWorld(t)
	want := w.release("web", "1.0.0", simpleChart())
	w.ensure(want)
	// The helm command starts its revision with the labels of the one before.
	theirs := w.last("web")
	theirs.Version++
	theirs.Info.Status, theirs.Info.LastDeployed = release.StatusPendingUpgrade, helmtime.Now()
	require.NoError(t, w.records().Create(theirs))

	_, err := w.manager.Ensure(t.Context(), w.readOnly(), want)
	requireType(t, "", err, "revision 2 is pending-upgrade")

	theirs.Info.LastDeployed = helmtime.Now().Add(-time.Hour)
	require.NoError(t, w.records().Update(theirs))
	w.ensure(want)
	require.Equal(t, []string{"superseded", "failed", "deployed"}, w.history("web"))
}

func TestUninstalledWithHistoryIsInstalledAgain(t *testing.T) {
	w := newWorld(t)
	want := w.release("web", "1.0.0", simpleChart())
	w.ensure(want)
	session, err := newSession(t.Context(), w.cluster, target{Release: want}, w.manager.logger)
	require.NoError(t, err)
	uninstall := action.NewUninstall(session.config)
	uninstall.KeepHistory = true
	_, err = uninstall.Run("web")
	require.NoError(t, err)

	require.Equal(t, []string{"installed web 1.0.0 (revision 2)"}, w.ensure(want).Changes)
	require.Equal(t, "hello", w.configMap("web").Data["greeting"])
}

func TestStuckUninstallIsUndoneWithoutDeleting(t *testing.T) {
	w := newWorld(t)
	want := w.release("web", "1.0.0", serviceChart())
	w.ensure(want)
	survivor := w.configMap("web").UID
	services := w.cluster.Typed.CoreV1().Services(w.namespace)
	require.NoError(t, services.Delete(t.Context(), "web", metav1.DeleteOptions{}))
	stuck := w.last("web")
	stuck.Info.Status, stuck.Info.Deleted = release.StatusUninstalling, helmtime.Now().Add(-time.Hour)
	require.NoError(t, w.records().Update(stuck))

	require.Equal(t, 2, w.ensure(want).Revision)
	_, err := services.Get(t.Context(), "web", metav1.GetOptions{})
	require.NoError(t, err)
	require.Equal(t, survivor, w.configMap("web").UID)
}

func TestUndecodableRecordNamesItsSecret(t *testing.T) {
	w := newWorld(t)
	want := w.release("web", "1.0.0", simpleChart())
	w.ensure(want)
	secrets := w.cluster.Typed.CoreV1().Secrets(w.namespace)
	record, err := secrets.Get(t.Context(), "sh.helm.release.v1.web.v1", metav1.GetOptions{})
	require.NoError(t, err)
	record.Data["release"] = []byte("damaged")
	_, err = secrets.Update(t.Context(), record, metav1.UpdateOptions{})
	require.NoError(t, err)

	_, err = w.manager.Ensure(t.Context(), w.readOnly(), want)
	requireType(t, api.Failed, err, record.Name)
}
