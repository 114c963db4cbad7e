// Package kube talks to one cluster's API server: it applies objects, waits for
// them and holds Leases. A failure that trying again will not mend is an
// [api.Error]; any other error may be retried.
package kube

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	clienttransport "k8s.io/client-go/transport"
	"k8s.io/client-go/util/flowcontrol"
)

const (
	// SystemNamespace holds Slipway's own objects in a cluster.
	SystemNamespace = "slipway-system"
	// FieldManager is the name under which Slipway writes.
	FieldManager = "slipway"
)

// The API server's own flow control is the real limit. These only stop a runaway.
const (
	requestsPerSecond = 200
	requestBurst      = 400
)

// Client is the connection to one cluster. It is safe for concurrent use.
type Client struct {
	Typed   kubernetes.Interface
	Dynamic dynamic.Interface
	// Metadata reads objects without their content.
	Metadata metadata.Interface
	// Impatient is Dynamic for callers that retry by themselves: it does not wait for a webhook to come up.
	Impatient dynamic.Interface

	config *rest.Config
	apis   *refreshed[APIs]
}

// New makes a client, without sending a request. Whatever the API server refuses
// because a webhook does not answer is sent again, for up to five minutes.
func New(config *rest.Config) (*Client, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("reading the API server's address: %w", err)
	}
	// The fence is innermost, so that no wait for a token or a webhook comes between it and the network.
	config = rest.CopyConfig(config)
	config.WrapTransport = clienttransport.Wrappers(func(next http.RoundTripper) http.RoundTripper { return fencedTransport{next} }, config.WrapTransport)
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("setting up the connection to %s: %w", server.Host, err)
	}
	shared := &rest.Config{
		Host:           server.String(),
		Transport:      &webhookRetrier{next: transport, patience: webhookPatience},
		RateLimiter:    flowcontrol.NewTokenBucketRateLimiter(requestsPerSecond, requestBurst),
		UserAgent:      FieldManager,
		WarningHandler: rest.NoWarnings{},
	}
	httpClient := &http.Client{Transport: shared.Transport}
	typed, errTyped := kubernetes.NewForConfigAndClient(shared, httpClient)
	untyped, errUntyped := dynamic.NewForConfigAndClient(shared, httpClient)
	// Repairs have an allowance of their own, so that a busy controller does not delay them.
	urgent := rest.CopyConfig(shared)
	urgent.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(requestsPerSecond, requestBurst)
	impatient, errImpatient := dynamic.NewForConfigAndClient(urgent, &http.Client{Transport: transport})
	headers, errHeaders := metadata.NewForConfigAndClient(shared, httpClient)
	discoverer, errDiscoverer := discovery.NewDiscoveryClientForConfigAndClient(shared, httpClient)
	// They share one configuration, so the first failure speaks for all.
	if err := cmp.Or(errTyped, errUntyped, errImpatient, errHeaders, errDiscoverer); err != nil {
		return nil, fmt.Errorf("making the clients for %s: %w", server.Host, err)
	}
	apis := newRefreshed(func(ctx context.Context) (*APIs, error) { return discover(ctx, discoverer) })
	return &Client{Typed: typed, Dynamic: untyped, Metadata: headers, Impatient: impatient, config: shared, apis: apis}, nil
}

// RESTConfig is for libraries that make their own clients and take no context.
// Their requests share this client's connections, and fail once ctx has ended.
func (c *Client) RESTConfig(ctx context.Context) *rest.Config {
	config := rest.CopyConfig(c.config)
	config.Transport = &boundTransport{next: config.Transport, lifetime: ctx}
	return config
}

// EnsureNamespace creates a namespace if it is missing.
func (c *Client) EnsureNamespace(ctx context.Context, name string) error {
	return c.EnsureLabelledNamespace(ctx, name, nil)
}

// EnsureLabelledNamespace gives the labels only to a namespace that it creates.
func (c *Client) EnsureLabelledNamespace(ctx context.Context, name string, labels map[string]string) error {
	namespaces := c.Typed.CoreV1().Namespaces()
	_, err := namespaces.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
		_, err = namespaces.Create(ctx, namespace, metav1.CreateOptions{FieldManager: FieldManager})
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return Classify(fmt.Errorf("ensuring namespace %s: %w", name, err))
	}
	return nil
}

// Autoscalers lists the HorizontalPodAutoscalers of a namespace.
func (c *Client) Autoscalers(ctx context.Context, namespace string) ([]autoscalingv1.HorizontalPodAutoscaler, error) {
	listed, err := c.Typed.AutoscalingV1().HorizontalPodAutoscalers(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, Classify(fmt.Errorf("listing the autoscalers of %s: %w", namespace, err))
	}
	return listed.Items, nil
}
