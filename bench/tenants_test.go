package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-eks/slipway/test/harness"
)

// tenants has one real API server play many clusters. Each gets a path, and namespaces of its own in place of Slipway's and kube-system.
// The watchers' Leases are kept here, since their renewals alone would take a small machine's whole processor.
type tenants struct {
	*httptest.Server
	real http.RoundTripper
	host *url.URL
	// hanging has the clusters that take requests and never answer.
	hanging sync.Map

	mu     sync.Mutex
	leases map[int]*coordinationv1.Lease
}

func newTenants(w *harness.World, owner harness.Owner) *tenants {
	config := harness.Must(clientcmd.BuildConfigFromFlags("", owner.Kubeconfig))(w.T)
	t := &tenants{real: harness.Must(rest.TransportFor(config))(w.T), host: harness.Must(url.Parse(config.Host))(w.T), leases: map[int]*coordinationv1.Lease{}}
	t.Server = httptest.NewUnstartedServer(t)
	t.EnableHTTP2, t.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	t.StartTLS()
	w.T.Cleanup(t.Close)
	return t
}

func (t *tenants) kubeconfig(w *harness.World, count int) string {
	config := clientcmdapi.NewConfig()
	config.AuthInfos["user"] = &clientcmdapi.AuthInfo{Token: "unused"}
	for i := range count {
		config.Clusters[memberName(i)] = &clientcmdapi.Cluster{Server: fmt.Sprint(t.URL, "/", i), InsecureSkipTLSVerify: true}
		config.Contexts[memberName(i)] = &clientcmdapi.Context{Cluster: memberName(i), AuthInfo: "user"}
	}
	return w.File("tenants", string(harness.Must(clientcmd.Write(*config))(w.T)))
}

// The names keep their lengths, so that protobuf stays valid.
func kubeSystemOf(tenant int) string { return fmt.Sprintf("kube-s%05d", tenant) }
func systemOf(tenant int) string     { return fmt.Sprintf("slipway-s%05d", tenant) }

func (t *tenants) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	number, path, _ := strings.Cut(r.URL.Path[1:], "/")
	tenant, _ := strconv.Atoi(number)
	body, _ := io.ReadAll(r.Body)
	watches := r.URL.Query().Get("watch") == "true"
	if _, hangs := t.hanging.Load(tenant); hangs || watches && strings.HasSuffix(path, "/leases") {
		<-r.Context().Done()
		return
	}
	if strings.Contains(path, "/leases") && t.serveLease(w, r, tenant, body) {
		return
	}
	there := strings.NewReplacer("kube-system", kubeSystemOf(tenant), "slipway-system", systemOf(tenant))
	back := strings.NewReplacer(kubeSystemOf(tenant), "kube-system", systemOf(tenant), "slipway-system")
	(&httputil.ReverseProxy{
		Transport: t.real, FlushInterval: -1, ErrorLog: t.Config.ErrorLog, BufferPool: smallBuffers{},
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL = &url.URL{Scheme: t.host.Scheme, Host: t.host.Host, Path: there.Replace("/" + path), RawQuery: there.Replace(r.URL.RawQuery)}
			p.Out.Host, p.Out.Body, p.Out.ContentLength = "", io.NopCloser(strings.NewReader(there.Replace(string(body)))), int64(len(body))
			p.Out.Header.Del("Authorization")
			p.Out.Header.Del("Accept-Encoding")
		},
		ModifyResponse: func(response *http.Response) error {
			if watches {
				return nil
			}
			defer response.Body.Close()
			answer, err := io.ReadAll(response.Body)
			response.Body = io.NopCloser(strings.NewReader(back.Replace(string(answer))))
			return err
		},
	}).ServeHTTP(w, r)
}

type smallBuffers struct{}

func (smallBuffers) Get() []byte { return make([]byte, 4<<10) }
func (smallBuffers) Put([]byte)  {}

// serveLease reports false for a request that is not about the watcher's Lease.
func (t *tenants) serveLease(w http.ResponseWriter, r *http.Request, tenant int, body []byte) bool {
	sent := &coordinationv1.Lease{}
	_, _, _ = scheme.Codecs.UniversalDeserializer().Decode(body, nil, sent) // Only some requests have one.
	if !strings.HasSuffix(r.URL.Path, "/watcher") && sent.Name != "watcher" {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch held := t.leases[tenant]; {
	case held == nil && r.Method != http.MethodPost:
		w.WriteHeader(http.StatusNotFound)
		return true
	case r.Method == http.MethodPatch:
		held.Spec.HolderIdentity = nil
	case r.Method == http.MethodGet:
	case held != nil && sent.ResourceVersion != held.ResourceVersion:
		w.WriteHeader(http.StatusConflict)
		return true
	default:
		sent.APIVersion, sent.Kind, sent.ResourceVersion = "coordination.k8s.io/v1", "Lease", fmt.Sprint(time.Now().UnixNano())
		t.leases[tenant] = sent
	}
	_ = json.NewEncoder(w).Encode(t.leases[tenant]) // It fails only if the caller has gone.
	return true
}

// watchedSince counts the clusters whose Lease has been renewed after a time, and is held.
func (t *tenants) watchedSince(moment time.Time) (count int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, lease := range t.leases {
		if lease.Spec.HolderIdentity != nil && lease.Spec.RenewTime.After(moment) {
			count++
		}
	}
	return count
}
