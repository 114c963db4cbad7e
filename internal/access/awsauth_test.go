package access

import (
	"errors"
	"flag"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/kube"
	"github.com/slipway-eks/slipway/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) {
	// A seed on the command line is parsed later, and wins.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	sandboxtest.Main(m)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// fixture is a cluster without aws-auth, where a test can step in before any write of Slipway's.
type fixture struct {
	AWSAuth
	t           *testing.T
	owner       *kube.Client
	beforeWrite func(toAWSAuth bool) error
}

func newFixture(t *testing.T) *fixture {
	config := sandboxtest.ControlPlane(t)
	owner, err := kube.New(config)
	require.NoError(t, err)
	_ = owner.Typed.CoreV1().ConfigMaps("kube-system").Delete(t.Context(), awsAuthName, metav1.DeleteOptions{})
	f := &fixture{t: t, owner: owner, beforeWrite: func(bool) error { return nil }}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if request.Method != http.MethodGet && strings.Contains(request.URL.Path, "/configmaps") {
				content, err := request.GetBody()
				require.NoError(t, err)
				body, err := io.ReadAll(content)
				require.NoError(t, err)
				// A ledger has the cluster's id in its name.
				if err := f.beforeWrite(!strings.Contains(request.URL.Path+string(body), awsAuthName+"-"+f.ClusterID)); err != nil {
					return nil, err
				}
			}
			return next.RoundTrip(request)
		})
	})
	f.Client, err = kube.New(config)
	require.NoError(t, err)
	f.ClusterID = cluster.NewID()
	return f
}

func (f *fixture) live() *corev1.ConfigMap {
	found, err := AWSAuth{Client: f.owner}.read(f.t.Context(), "kube-system", awsAuthName)
	require.NoError(f.t, err)
	return found
}

// addNodeRole writes as EKS does.
func (f *fixture) addNodeRole(name string) {
	live := f.live()
	live.Data = map[string]string{"mapRoles": live.Data["mapRoles"] + "- rolearn: " + role(name) + "\n  username: node\n"}
	_, err := AWSAuth{Client: f.owner}.write(f.t.Context(), live)
	require.NoError(f.t, err)
}

func TestEKSWritesBetweenOurReadAndOurWrite(t *testing.T) {
	for name, exists := range map[string]bool{"it adds a node role": true, "it creates the ConfigMap": false} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			if exists {
				f.addNodeRole("earlier")
			}
			raced := false
			f.beforeWrite = func(toAWSAuth bool) error {
				if toAWSAuth && !raced {
					raced = true
					f.addNodeRole("node")
				}
				return nil
			}
			_, err := f.Sync(t.Context(), want(mapped(role("ours"))))
			require.NoError(t, err)
			entries := authenticated(t, f.live().Data["mapRoles"])
			require.Contains(t, entries, role("node"))
			require.Contains(t, entries, role("ours"))

			f.beforeWrite = func(bool) error { return errors.New("a second pass must not write") }
			_, err = f.Sync(t.Context(), want(mapped(role("ours"))))
			require.NoError(t, err)
		})
	}
}

func TestEntryCanBeRevokedAfterACrashAtAnyWrite(t *testing.T) {
	for fatal := 1; fatal <= 5; fatal++ {
		for _, loseNamespace := range []bool{false, true} {
			f := newFixture(t)
			f.addNodeRole("node")
			before, writes := f.live().Data, 0
			f.beforeWrite = func(bool) error {
				if writes++; writes == fatal {
					return errors.New("crash")
				}
				return nil
			}
			_, err := f.Sync(t.Context(), want(mapped(role("ours"))))
			require.ErrorContains(t, err, "crash")
			if loseNamespace {
				f.lose(f.files().main)
			}
			_, err = f.Sync(t.Context(), want())
			require.NoError(t, err)
			require.Equal(t, before, f.live().Data, "after a crash at write %d", fatal)
			require.False(t, exists(f.files().spare))
		}
	}
}

func TestRepairThatIsCutShortIsStillDue(t *testing.T) {
	wanted := want(api.Mapping{ARN: role("ours"), Username: "ours", Groups: []string{"viewers"}})
	for fatal := 1; fatal <= 5; fatal++ {
		f := newFixture(t)
		_, err := f.Sync(t.Context(), wanted)
		require.NoError(t, err)
		live := f.live()
		live.Data["mapRoles"] = strings.Replace(live.Data["mapRoles"], "viewers", "system:masters", 1)
		_, err = AWSAuth{Client: f.owner}.write(t.Context(), live)
		require.NoError(t, err)

		writes := 0
		f.beforeWrite = func(bool) error {
			if writes++; writes == fatal {
				return errors.New("crash")
			}
			return nil
		}
		_, err = f.Sync(t.Context(), wanted)
		require.ErrorContains(t, err, "crash")
		changes, unfinished, err := f.Drift(t.Context(), nil)
		require.NoError(t, err)
		require.Equal(t, strings.Contains(f.live().Data["mapRoles"], "system:masters"), len(changes) > 0, "after a crash at write %d", fatal)
		require.Equal(t, fatal > 1, unfinished, "after a crash at write %d", fatal)

		_, err = f.Sync(t.Context(), wanted)
		require.NoError(t, err)
		changes, unfinished, err = f.Drift(t.Context(), nil)
		require.NoError(t, err)
		require.Empty(t, changes)
		require.False(t, unfinished)
	}
}

func TestInvalidMapUsersIsFoundBeforeAnyChange(t *testing.T) {
	f := newFixture(t)
	live := f.live()
	live.Data = map[string]string{"mapUsers": "- userarn: a\n username: b\n"}
	_, err := f.write(t.Context(), live)
	require.NoError(t, err)
	f.beforeWrite = func(bool) error { return errors.New("it must not write") }
	_, err = f.Sync(t.Context(), want(mapped(role("ours"))))
	require.ErrorContains(t, err, "mapUsers does not parse")
}
