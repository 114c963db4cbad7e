package helm

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/slipway-eks/slipway/api"
)

const maxRedirects = 10

// hosts is the transport for chart downloads. It alone knows the credentials,
// and gives each host its own and no other's, whoever built the request.
type hosts struct {
	registries map[string]Registry
	// trusting holds the transports of the hosts that have a CA of their own.
	trusting map[string]http.RoundTripper
	standard http.RoundTripper
	// logins holds the credentials that were granted for one download.
	logins map[string]auth.Credential
}

func newHosts(registries []Registry) (*hosts, error) {
	h := &hosts{registries: map[string]Registry{}, trusting: map[string]http.RoundTripper{}, standard: newTransport(nil)}
	for _, registry := range registries {
		host := hostKey(registry.Host)
		h.registries[host] = registry
		if registry.CAFile == "" {
			continue
		}
		certificates, err := os.ReadFile(registry.CAFile)
		if err != nil {
			return nil, fmt.Errorf("reading the caFile of %s: %w", host, err)
		}
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("the caFile of %s, %s, holds no PEM certificate", host, registry.CAFile)
		}
		h.trusting[host] = newTransport(roots)
	}
	return h, nil
}

func newTransport(roots *x509.CertPool) *http.Transport {
	return &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		TLSClientConfig:       &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout:   15 * time.Second,
		ResponseHeaderTimeout: time.Minute,
		IdleConnTimeout:       30 * time.Second,
		ForceAttemptHTTP2:     true,
	}
}

func hostKey(host string) string { return strings.TrimSuffix(strings.ToLower(host), ":443") }

func (h *hosts) registry(host string) Registry { return h.registries[hostKey(host)] }

// withLogin returns a transport that also has these credentials for a host.
func (h *hosts) withLogin(host string, login auth.Credential) *hosts {
	granted := *h
	granted.logins = map[string]auth.Credential{hostKey(host): login}
	return &granted
}

func (h *hosts) client() *http.Client {
	return &http.Client{Transport: h, CheckRedirect: func(request *http.Request, via []*http.Request) error {
		switch {
		case len(via) >= maxRedirects:
			return api.Errorf(api.Failed, "%s redirects more than %d times", via[0].URL.Host, maxRedirects)
		case request.URL.Scheme != "https" && (request.URL.Scheme != "http" || via[len(via)-1].URL.Scheme == "https"):
			return api.Errorf(api.Failed, "%s redirects to a %s URL, which is not safe to follow", via[0].URL.Host, request.URL.Scheme)
		}
		return nil
	}}
}

// RoundTrip takes basic authentication in a request as a wish for the host's
// credentials, whatever it holds. See [wantCredentials].
func (h *hosts) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("User-Agent", "slipway")
	if leftItsHost(request) {
		request.Header.Del("Authorization")
	}
	if _, _, wanted := request.BasicAuth(); wanted {
		request.Header.Del("Authorization")
		if registry := h.registry(request.URL.Host); registry.Username != "" && (request.URL.Scheme == "https" || registry.PlainHTTP) {
			password, err := registry.password()
			if err != nil {
				return nil, err
			}
			request.SetBasicAuth(registry.Username, password)
		} else if login, granted := h.logins[hostKey(request.URL.Host)]; granted && request.URL.Scheme == "https" {
			request.SetBasicAuth(login.Username, login.Password)
		}
	}
	if transport := h.trusting[hostKey(request.URL.Host)]; transport != nil {
		return transport.RoundTrip(request)
	}
	return h.standard.RoundTrip(request)
}

// wantCredentials is the user name and password that ask [hosts] for the real ones.
const wantCredentials = "wanted"

// leftItsHost reports whether redirects have led to another host. net/http
// would still send the credentials to a subdomain, or to another port.
func leftItsHost(request *http.Request) bool {
	for earlier := request.Response; earlier != nil; earlier = earlier.Request.Response {
		if hostKey(earlier.Request.URL.Host) != hostKey(request.URL.Host) {
			return true
		}
	}
	return false
}

func (r Registry) password() (string, error) {
	if r.PasswordEnv != "" {
		password := os.Getenv(r.PasswordEnv)
		if password == "" {
			return "", api.Errorf(api.AccessDenied, "the password for %s is missing: set %s in the worker's environment", r.Host, r.PasswordEnv)
		}
		return password, nil
	}
	content, err := os.ReadFile(r.PasswordFile)
	if err != nil {
		return "", api.Errorf(api.AccessDenied, "the password for %s cannot be read: %v", r.Host, err)
	}
	return strings.TrimRight(string(content), "\r\n"), nil
}

// statusError explains an HTTP status. It leaves out the body and the query,
// where servers repeat credentials and put signatures.
func statusError(address *url.URL, status int) error {
	answer := fmt.Sprintf("%s://%s%s answered %d %s", address.Scheme, address.Host, address.EscapedPath(), status, http.StatusText(status))
	switch {
	case status == http.StatusNotFound, status == http.StatusGone:
		return api.Errorf(api.NotFound, "%s: check the chart's repository, name and version", answer)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return accessDenied(address, answer)
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return errors.New(answer)
	default:
		return api.Errorf(api.Failed, "%s", answer)
	}
}

func accessDenied(address *url.URL, answer string) error {
	remedy := "check the chart's name, and the credentials for " + address.Host + " under registries in the worker's configuration"
	if address.Scheme == "http" {
		remedy += " (without TLS they are sent only if plainHTTP is set)"
	}
	return api.Errorf(api.AccessDenied, "%s: %s", answer, remedy)
}

// requestError explains a request that got no answer. It drops the URL, which
// may be signed.
func requestError(host string, err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return api.Errorf(api.Failed, "reaching %s: %v: for a private CA, set caFile under registries in the worker's configuration", host, err)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return api.Errorf(api.Failed, "%s does not speak TLS: use an http:// URL, or for OCI set plainHTTP under registries in the worker's configuration", host)
	}
	return fmt.Errorf("reaching %s: %w", host, err)
}
