package connect

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// ReadOwnSecret reads a Secret through a context of the worker's kubeconfig or, without one, in the cluster that the worker runs in.
func ReadOwnSecret(ctx context.Context, kubeContext, namespace, name string) (map[string][]byte, error) {
	find := rest.InClusterConfig
	if kubeContext != "" {
		find = func() (*rest.Config, error) { return contextConfig(kubeContext) }
	}
	config, err := find()
	if err != nil {
		return nil, fmt.Errorf("finding the cluster that holds the Secret %s/%s (outside a pod, name its kubeContext): %w", namespace, name, err)
	}
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	secret, err := client.Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading the Secret %s/%s: %w", namespace, name, err)
	}
	return secret.Data, nil
}
