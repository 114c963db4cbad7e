package kube

import (
	"context"
	"net/http"
	"time"

	"k8s.io/client-go/rest"
)

// tokenMargin is how long before its expiry a token is replaced.
const tokenMargin = time.Minute

// TokenSource makes a bearer token, and says when it expires.
type TokenSource func(ctx context.Context) (token string, expires time.Time, err error)

// TokenConfig describes a cluster that takes short-lived bearer tokens. A token
// is used until shortly before it expires, or until the server rejects it.
// The source's errors are wrapped in those of the requests that needed it.
func TokenConfig(endpoint string, caPEM []byte, source TokenSource) *rest.Config {
	tokens := newRefreshed(source.fetch)
	return &rest.Config{
		Host:            endpoint,
		TLSClientConfig: rest.TLSClientConfig{CAData: caPEM},
		WrapTransport: func(next http.RoundTripper) http.RoundTripper {
			return &tokenTransport{next: next, tokens: tokens}
		},
	}
}

// tokenError tells a failure to get a token from a failure to reach the server.
type tokenError struct{ cause error }

func (e *tokenError) Error() string { return "getting a token: " + e.cause.Error() }
func (e *tokenError) Unwrap() error { return e.cause }

type cachedToken struct {
	value     string
	refreshAt time.Time
}

func (t *cachedToken) fresh() bool { return time.Now().Before(t.refreshAt) }

func (source TokenSource) fetch(ctx context.Context) (*cachedToken, error) {
	value, expires, err := source(ctx)
	if err != nil {
		return nil, &tokenError{cause: err}
	}
	// Round(0) compares by the wall clock, which goes on while a laptop sleeps.
	return &cachedToken{value: value, refreshAt: expires.Add(-tokenMargin).Round(0)}, nil
}

type tokenTransport struct {
	next   http.RoundTripper
	tokens *refreshed[cachedToken]
}

func (t *tokenTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := t.tokens.get(request.Context(), (*cachedToken).fresh)
	if err != nil {
		closeBody(request)
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token.value)
	response, err := t.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		t.tokens.CompareAndSwap(token, nil)
	}
	return response, err
}
