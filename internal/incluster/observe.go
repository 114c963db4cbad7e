package incluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/kube"
	"github.com/slipway-eks/slipway/internal/resource"
)

// Observe reads what an imported cluster's owner has made of it.
func (j APIServer) Observe(ctx context.Context, _ blueprint.None) (cluster.Infrastructure, error) {
	var found cluster.Infrastructure
	connections := j.deployer.Connections
	if err := j.Reach(ctx); err != nil {
		return found, err
	}
	client, err := connections.Kube(ctx, j.record)
	if err != nil {
		return found, err
	}
	if j.Warnings, err = missingIngressClasses(ctx, client, j.record.Spec.IngressClasses); err != nil {
		return found, err
	}
	if j.record.IsEKS() {
		target, err := connections.Resources(ctx, j.record)
		if err != nil {
			return found, err
		}
		existing, err := resource.ControlPlane(target).Describe(ctx)
		return cluster.Infrastructure{VPCID: existing.VPCID, ControlPlane: existing.ControlPlane, Version: existing.Version, AcceptsIAM: true}, err
	}
	config, err := connections.Config(ctx, j.record)
	if err == nil {
		err = rest.LoadTLSFiles(config)
	}
	if err != nil {
		return found, err
	}
	found.ControlPlane = cluster.ControlPlane{Endpoint: config.Host, CertificateAuthority: string(config.CAData)}
	version, err := client.Typed.Discovery().ServerVersion()
	if err != nil {
		return found, fmt.Errorf("reading the cluster's version: %w", err)
	}
	found.Version = api.Version(version.Major + "." + strings.TrimSuffix(version.Minor, "+"))
	exists, hasOurs, err := j.awsAuth(client).Exists(ctx)
	found.AcceptsIAM = exists || hasOurs
	return found, err
}

// missingIngressClasses warns of each of the owner's classes that the spec names and the cluster lacks.
func missingIngressClasses(ctx context.Context, client *kube.Client, classes api.IngressClasses) (warnings []string, err error) {
	for _, name := range slices.Compact([]string{classes.Public, classes.Private}) {
		if name == "" {
			continue
		}
		if _, err := client.Typed.NetworkingV1().IngressClasses().Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			warnings = append(warnings, fmt.Sprintf("the IngressClass %s does not exist, so nothing serves the addons that are exposed by it", name))
		} else if err != nil {
			return nil, fmt.Errorf("reading the IngressClass %s: %w", name, err)
		}
	}
	return warnings, nil
}
