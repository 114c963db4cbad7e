package kube

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-eks/slipway/internal/fence"
)

func TestALateWorkerReadsAndDoesNotWrite(t *testing.T) {
	w := newWorld(t)
	late := fence.With(t.Context(), func(context.Context) error { return errors.New("it is gone") })
	objects := w.parse(configMap("late", "{a: b}"))

	_, err := w.Sync(late, w.owner, objects)
	require.ErrorIs(t, err, fence.ErrLate)
	err = w.Impatient.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Delete(late, w.namespace, metav1.DeleteOptions{})
	require.ErrorIs(t, err, fence.ErrLate)
	// As Helm does, whose requests have no context of ours.
	library, err := kubernetes.NewForConfig(w.RESTConfig(late))
	require.NoError(t, err)
	configMaps, made := library.CoreV1().ConfigMaps(w.namespace), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "late"}}
	_, err = configMaps.Create(t.Context(), made, metav1.CreateOptions{})
	require.ErrorIs(t, err, fence.ErrLate)

	_, err = configMaps.Create(t.Context(), made, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	require.NoError(t, err)
	require.NoError(t, w.WaitAuthorized(late, 0))
	found, err := w.Find(late, objects[0])
	require.NoError(t, err)
	require.Nil(t, found)
}

func TestWorkUnderALeaseThatRanOutDoesNotWrite(t *testing.T) {
	w := newWorld(t)
	thaw := make(chan struct{})
	frozen := w.observed(func(request *http.Request) {
		if request.Method == http.MethodPut {
			<-thaw
		}
	})
	err := frozen.WithLease(t.Context(), w.namespace, shortLease, func(ctx context.Context) error {
		defer close(thaw)
		return w.WithLease(t.Context(), w.namespace, shortLease, func(context.Context) error {
			_, err := w.Sync(ctx, w.owner, w.parse(configMap("late", "{a: b}")))
			require.ErrorIs(t, err, fence.ErrLate)
			return nil
		})
	})
	require.NoError(t, err)
}
