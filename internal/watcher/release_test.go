package watcher

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/access"
	"github.com/slipway-eks/slipway/internal/kube"
)

func TestHelmCommandNeedsAPass(t *testing.T) {
	for why, args := range map[string][]string{
		"revision 2 was made with the helm command": {"upgrade", "app", "./app", "--set", "a=theirs"},
		"revision 2 was made":                       {"rollback", "app", "1"},
		"it was uninstalled":                        {"uninstall", "app"},
	} {
		t.Run(args[0], func(t *testing.T) {
			w := newWorld(t)
			w.install("", strings.Replace(settings, "one", `{{ .Values.a | default "one" }}`, 1))
			config := w.ref(settings)
			r := w.start().watches(config)
			w.helm(args...)
			digest := r.awaitDigest(func(digest Digest) bool { return digest.NeedsPass != "" })
			require.Contains(t, digest.NeedsPass, w.fill("Helm release NAME/app: ")+why)

			r.judges(config, func() { require.NotEmpty(t, w.ensure("{}").Changes) })
			require.Empty(t, r.writes())
			config.edit(`{"data":{"a":"mine"}}`)
			config.await("data a", "one")
		})
	}
}

func TestKeepsOutOfHelmOperations(t *testing.T) {
	w := newWorld(t)
	w.install("", settings)
	config := w.ref(settings)
	r := w.start().watches(config)

	// An operation of Slipway's that has no record yet.
	lease := "helm." + w.name + ".app"
	require.NoError(t, w.WithLease(t.Context(), lease, patience, func(context.Context) error {
		config.delete()
		w.await("two looks at the Lease", func() bool { return len(r.sent("GET", lease)) > 1 })
		require.False(t, config.exists())
		return nil
	}))
	r.awaitDrifts(1)

	// The helm command's, which is then given up.
	const pending = `{apiVersion: v1, kind: Secret, metadata: {name: sh.helm.release.v1.app.v2, namespace: NAME,
  labels: {owner: helm, name: app, version: "2", status: pending-upgrade}}}`
	w.create(pending)
	reads := len(r.sent("GET", "/settings"))
	config.edit(`{"data":{"a":"upgraded"}}`)
	w.await("a look at it", func() bool { return len(r.sent("GET", "/settings")) > reads })
	require.Len(t, r.finish(), 1)
	require.Equal(t, "upgraded", config.field("data a"))

	r = w.start()
	w.await("a look at the records", func() bool { return len(r.sent("WATCH", "/secrets")) > 0 })
	w.ref(pending).delete()
	config.await("data a", "one")
}

func TestDeletedNamespacesAreMadeAgain(t *testing.T) {
	w := newWorld(t)
	w.install("", settings)
	w.sync(sentinel)
	plain := w.ref(sentinel)
	r := w.start().watches(plain, w.ref(settings))
	holder, namespaces := w.holder(), w.Typed.CoreV1().Namespaces()
	uids := map[string]string{}
	for _, name := range []string{w.name, kube.SystemNamespace} {
		old, err := namespaces.Get(t.Context(), name, metav1.GetOptions{})
		require.NoError(t, err)
		uids[name] = string(old.UID)
		require.NoError(t, namespaces.Delete(t.Context(), name, metav1.DeleteOptions{}))
	}
	for name, old := range uids {
		w.await("a new "+name, func() bool {
			found, err := namespaces.Get(t.Context(), name, metav1.GetOptions{})
			return err == nil && string(found.UID) != old
		})
	}
	plain.await("data a", "one")
	w.await("the Lease", func() bool { return w.holder() == holder })
	require.Subset(t, r.finish(), []string{"DriftRepaired|Namespace NAME||it was deleted", "DriftDetected|Helm release NAME/app||it was uninstalled"})
}

func TestAWSAuth(t *testing.T) {
	const role = "arn:aws:iam::111122223333:role/ops"
	w := newWorld(t)
	w.addon = Addon{Name: api.AddonAWSAuth}
	awsAuth := w.ref("{apiVersion: v1, kind: ConfigMap, metadata: {name: aws-auth, namespace: kube-system}}")
	var calls, dryCalls atomic.Int32
	merging := func(watcher *Watcher, _ *run) {
		watcher.SyncAWSAuth = func(ctx context.Context, dry bool) ([]string, error) {
			defer calls.Add(1)
			if dry {
				dryCalls.Add(1)
				return []string{"would add ops"}, nil
			}
			merge, err := access.AWSAuth{Client: w.Client, ClusterID: w.name}.Sync(ctx, access.Wanted{Mappings: []api.Mapping{{ARN: role, Username: "ops"}}})
			if len(merge.Changes) == 0 {
				return nil, err
			}
			return []string{"added ops"}, err
		}
	}
	r := w.start(merging)
	r.awaitDigest(func(Digest) bool { return true })
	w.await("the look at its own write", func() bool { return calls.Load() == 2 })
	awsAuth.edit(`{"data":{"mapRoles":"[]"}}`)
	awsAuth.await("data mapRoles", role)
	require.Equal(t, []string{
		"DriftRepaired|ConfigMap kube-system/aws-auth||it was deleted: added ops",
		"DriftRepaired|ConfigMap kube-system/aws-auth|editor|changed /data: added ops",
	}, r.finish())
	require.Zero(t, dryCalls.Load())

	r = w.start(merging, warning)
	w.await("a dry call", func() bool { return dryCalls.Load() == 1 })
	awsAuth.edit(`{"data":{"mapAccounts":"[]"}}`)
	w.await("another", func() bool { return dryCalls.Load() == 2 })
	require.Equal(t, []string{"DriftDetected|ConfigMap kube-system/aws-auth||changed /data: would add ops"}, r.finish())

	awsAuth.edit(`{"data":{"mapRoles":"[]"}}`)
	w.addon.Ignore = []api.DriftRule{{Name: "aws-auth", Paths: []string{"/data/mapRoles"}}}
	calls.Store(0)
	r = w.start(merging)
	w.await("a look at it", func() bool { return len(r.sent("GET", "/aws-auth")) > 0 })
	awsAuth.delete()
	r.awaitDrifts(1)
	r.finish()
	require.EqualValues(t, 1, calls.Load())
}
