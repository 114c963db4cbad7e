package incluster

import (
	"context"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/kube"
	"github.com/slipway-eks/slipway/internal/resource"
)

// APIServer finds out whether the worker gets in, and to what.
type APIServer Job

// ReadUID returns what tells a cluster from every other, whatever it is called or reached by.
func ReadUID(ctx context.Context, client *kube.Client) (string, error) {
	namespace, err := client.Typed.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("reading the namespace kube-system: %w", err)
	}
	return string(namespace.UID), nil
}

// checkUID refuses a cluster that has taken the name or the context of the imported one.
func checkUID(ctx context.Context, client *kube.Client, record cluster.Record) error {
	if record.UID == "" {
		return nil
	}
	uid, err := ReadUID(ctx, client)
	if err == nil && uid != record.UID {
		return api.Errorf(api.Conflict, "this is no longer the cluster that was imported as %s, so Slipway will not touch it: "+
			"point the worker at the right one, or `slipway forget %[1]s` and import the new one", record.Spec.Name)
	}
	return err
}

// Reach fails at once unless the API server answers, lets the worker in, and is the right one.
func (j APIServer) Reach(ctx context.Context) error {
	client, err := j.kube(ctx)
	if client == nil {
		return err
	}
	if err = client.WaitAuthorized(ctx, 0); err == nil {
		err = checkUID(ctx, client, j.record)
	}
	if err != nil {
		j.deployer.Connections.Forget(j.record)
	}
	return err
}

// reachable returns nil for an EKS cluster that is gone, or not there yet.
func (j *work) reachable(ctx context.Context) (client *kube.Client, err error) {
	if client, err = j.kube(ctx); api.TypeOf(err) == api.NotFound && j.record.IsEKS() {
		err = nil
	}
	return client, err
}

// Await waits until the worker is let in: a new access entry takes some
// seconds to work. If the API server does not answer after its endpoint access
// was changed from previous, that change is taken back.
func (j APIServer) Await(ctx context.Context, previous api.Endpoint) error {
	if j.journal.Dry {
		return j.Reach(ctx)
	}
	changed := previous.Public != nil && !reflect.DeepEqual(previous, j.record.Spec.Endpoint)
	if changed {
		// A connection from before the change may outlive it.
		j.deployer.Connections.Forget(j.record)
	}
	client, err := j.kube(ctx)
	if err != nil {
		return err
	}
	err = client.WaitAuthorized(ctx, j.deployer.ReachTimeout)
	if !changed || api.TypeOf(err) != api.Unavailable {
		return err
	}
	if err := j.InAWS(ctx, func(target resource.Cluster) error {
		return resource.ControlPlane(target).RestoreEndpoint(ctx, previous)
	}); err != nil {
		return fmt.Errorf("taking back the endpoint access that shut the worker out: %w", err)
	}
	return api.Errorf(api.Refused, "the new endpoint access shut the worker out, so the previous one was restored: "+
		"add the worker's address to endpoint.publicCidrs, or run the worker inside the VPC")
}
