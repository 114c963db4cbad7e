package helm

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	helmregistry "helm.sh/helm/v3/pkg/registry"
	"oras.land/oras-go/v2/content"

	"github.com/slipway-eks/slipway/api"
)

// newRegistry serves the pull side of the OCI distribution API, behind a guard.
func newRegistry(t *testing.T, start func(http.Handler) *httptest.Server, guard func(http.ResponseWriter, *http.Request) bool) *repository {
	registry := newRepository(t, start)
	registry.guard = func(w http.ResponseWriter, request *http.Request) bool {
		if guard != nil && !guard(w, request) {
			return false
		}
		if body := registry.archives[request.URL.Path]; body != nil && strings.Contains(request.URL.Path, "/manifests/") {
			w.Header().Set("Content-Type", ocispec.MediaTypeImageManifest)
			w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		}
		return true
	}
	return registry
}

// push adds the chart "web", and returns the path of its archive.
func (r *repository) push(t *testing.T, version, mediaType string) (api.Chart, string) {
	archive := pack(t, "web", version, nil)
	layer := content.NewDescriptorFromBytes(mediaType, archive)
	manifest, err := json.Marshal(ocispec.Manifest{Layers: []ocispec.Descriptor{layer}})
	require.NoError(t, err)
	blob := "/v2/charts/web/blobs/" + layer.Digest.String()
	r.serve(blob, archive)
	r.serve("/v2/charts/web/manifests/"+strings.ReplaceAll(version, "+", "_"), manifest)
	return api.Chart{Repository: "oci://" + r.host() + "/charts", Name: "web", Version: version}, blob
}

func TestOCIChartIsPulledThroughAMirrorAndCached(t *testing.T) {
	origin, registry := newRepository(t, httptest.NewServer), newRegistry(t, httptest.NewTLSServer, nil)
	chart, _ := registry.push(t, "1.0.0+build", helmregistry.ChartLayerMediaType)
	chart.Repository = "oci://" + origin.host() + "/charts"
	config := Config{
		CacheDir:   t.TempDir(),
		Mirrors:    []Mirror{{From: "oci://" + origin.host(), To: "oci://" + registry.host()}},
		Registries: []Registry{{Host: registry.host(), CAFile: caFile(t, registry.Server)}},
	}
	require.NoError(t, newManager(t, config).Fetch(t.Context(), chart))
	registry.Close()
	require.NoError(t, newManager(t, config).Fetch(t.Context(), chart))
	require.Zero(t, origin.requests.Load())
}

func TestIndexMayPointToARegistry(t *testing.T) {
	registry, repo := newRegistry(t, httptest.NewServer, nil), newRepository(t, httptest.NewServer)
	pushed, _ := registry.push(t, "1.0.0", helmregistry.ChartLayerMediaType)
	manager := newManager(t, Config{Registries: []Registry{{Host: registry.host(), PlainHTTP: true}}})
	require.NoError(t, manager.Fetch(t.Context(), repo.list("web", "1.0.0", pushed.Repository+"/web:1.0.0", nil)))
}

func TestOCIFailures(t *testing.T) {
	registry := newRegistry(t, httptest.NewServer, nil)
	manager := newManager(t, Config{Registries: []Registry{{Host: registry.host(), PlainHTTP: true}}})

	image, _ := registry.push(t, "1.0.0", ocispec.MediaTypeImageLayerGzip)
	requireType(t, api.Failed, manager.Fetch(t.Context(), image), "not a Helm chart")
	requireType(t, api.Failed, newManager(t, Config{}).Fetch(t.Context(), image), "plainHTTP")

	damaged, blob := registry.push(t, "2.0.0", helmregistry.ChartLayerMediaType)
	registry.serve(blob, bytes.Repeat([]byte("x"), len(registry.archives[blob])))
	requireType(t, api.Failed, manager.Fetch(t.Context(), damaged), "digest")

	damaged.Version = "3.0.0"
	requireType(t, api.NotFound, manager.Fetch(t.Context(), damaged), "charts/web:3.0.0")
}

func TestOCIBasicAuthentication(t *testing.T) {
	registry := newRegistry(t, httptest.NewServer, demandLogin)
	chart, _ := registry.push(t, "1.0.0", helmregistry.ChartLayerMediaType)
	fetch := func(settings Registry) error {
		return newManager(t, Config{Registries: []Registry{settings}}).Fetch(t.Context(), chart)
	}
	requireType(t, api.AccessDenied, fetch(Registry{Host: registry.host(), PlainHTTP: true}), registry.host())
	wrong := login(t, registry.host())
	wrong.Username = "intruder"
	requireType(t, api.AccessDenied, fetch(wrong), "401")
	require.NoError(t, fetch(login(t, registry.host())))
}

func TestOCITokensAndPasswordsStayWithTheirHost(t *testing.T) {
	const token = `{"token":"granted"}`
	other := stranger(t)
	other.serve("/token", []byte(token))
	for name, realm := range map[string]func(*http.Request) string{
		"its own token service": func(request *http.Request) string { return "http://" + request.Host },
		"another host's":        func(*http.Request) string { return other.URL },
	} {
		t.Run(name, func(t *testing.T) {
			registry := newRegistry(t, httptest.NewServer, func(w http.ResponseWriter, request *http.Request) bool {
				switch {
				case request.URL.Path == "/token":
					return demandLogin(w, request)
				case request.Header.Get("Authorization") != "Bearer granted":
					w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="%s/token",service="charts"`, realm(request)))
					w.WriteHeader(http.StatusUnauthorized)
				case strings.Contains(request.URL.Path, "/blobs/"):
					http.Redirect(w, request, other.URL+request.URL.Path, http.StatusTemporaryRedirect)
				default:
					return true
				}
				return false
			})
			registry.serve("/token", []byte(token))
			chart, blob := registry.push(t, "1.0.0", helmregistry.ChartLayerMediaType)
			other.serve(blob, registry.archives[blob])
			require.NoError(t, newManager(t, Config{Registries: []Registry{login(t, registry.host())}}).Fetch(t.Context(), chart))
		})
	}
}

func TestEachDownloadAsksForALogin(t *testing.T) {
	registry := newRegistry(t, httptest.NewTLSServer, demandLogin)
	passwords := []string{testPassword, "expired", testPassword}
	manager := newManager(t, Config{
		Registries: []Registry{{Host: registry.host(), CAFile: caFile(t, registry.Server)}},
		Login: func(_ context.Context, host string) (username, password string, err error) {
			assert.Equal(t, registry.host(), host)
			password, passwords = passwords[0], passwords[1:]
			return "robot", password, nil
		},
	})
	first, _ := registry.push(t, "1.0.0", helmregistry.ChartLayerMediaType)
	second, _ := registry.push(t, "2.0.0", helmregistry.ChartLayerMediaType)
	require.NoError(t, manager.Fetch(t.Context(), first))
	requireType(t, api.AccessDenied, manager.Fetch(t.Context(), second), "401")
	require.NoError(t, manager.Fetch(t.Context(), second))
}
