package kube

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/slipway-eks/slipway/internal/fence"
)

const (
	webhookPatience = 5 * time.Minute
	webhookRefusal  = "failed calling webhook"
	maxStatusBytes  = 1 << 20
)

// webhookRetrier sends a request again while an admission webhook does not
// answer. Admission comes before storage, so a refused request wrote nothing.
// It lets addons install side by side although one of them registers a webhook
// for the others' objects before its pods are Ready.
type webhookRetrier struct {
	next     http.RoundTripper
	patience time.Duration
}

func (t *webhookRetrier) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	deadline := time.Now().Add(t.patience)
	replayable := request.Body == nil || request.GetBody != nil
	pause := backoff{limit: 500 * time.Millisecond}
	for {
		response, err := t.next.RoundTrip(request)
		if err != nil || response.StatusCode != http.StatusInternalServerError || !replayable {
			return response, err
		}
		status, err := io.ReadAll(io.LimitReader(response.Body, maxStatusBytes))
		_ = response.Body.Close()
		if err != nil {
			return nil, fmt.Errorf("reading the API server's refusal: %w", err)
		}
		if !bytes.Contains(status, []byte(webhookRefusal)) || time.Now().After(deadline) {
			response.Body = io.NopCloser(bytes.NewReader(status))
			return response, nil
		}
		if err := pause.wait(ctx); err != nil {
			return nil, fmt.Errorf("waiting for an admission webhook to answer: %w", err)
		}
		request = request.Clone(ctx)
		if request.GetBody != nil {
			if request.Body, err = request.GetBody(); err != nil {
				return nil, fmt.Errorf("rewinding the request: %w", err)
			}
		}
	}
}

// fencedTransport sends a write only while the work that it belongs to is this worker's.
type fencedTransport struct{ next http.RoundTripper }

func (t fencedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if isWrite(request) {
		if err := fence.Check(request.Context()); err != nil {
			closeBody(request)
			return nil, err
		}
	}
	return t.next.RoundTrip(request)
}

// isWrite leaves out dry runs, and the reviews by which a client asks about itself.
func isWrite(request *http.Request) bool {
	path := request.URL.Path
	review := strings.HasSuffix(path, ".k8s.io/v1/selfsubjectaccessreviews") || strings.HasSuffix(path, ".k8s.io/v1/selfsubjectreviews")
	return request.Method != http.MethodGet && !review && !request.URL.Query().Has("dryRun")
}

// boundTransport ends each request when its own context ends, or lifetime does, and gives it the fence of lifetime.
type boundTransport struct {
	next     http.RoundTripper
	lifetime context.Context
}

func (t *boundTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.lifetime.Err(); err != nil {
		closeBody(request)
		return nil, err
	}
	ctx, cancel := context.WithCancel(fence.Carry(request.Context(), t.lifetime))
	detach := context.AfterFunc(t.lifetime, cancel)
	finish := func() {
		detach()
		cancel()
	}
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		finish()
		return nil, err
	}
	response.Body = &finishingBody{ReadCloser: response.Body, finish: finish}
	return response, nil
}

type finishingBody struct {
	io.ReadCloser
	finish func()
}

func (b *finishingBody) Close() error {
	defer b.finish()
	return b.ReadCloser.Close()
}

// closeBody does what a RoundTripper owes to a request that it does not send.
func closeBody(request *http.Request) {
	if request.Body != nil {
		_ = request.Body.Close()
	}
}
