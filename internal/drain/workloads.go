package drain

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-eks/slipway/internal/cloud"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/kube"
)

// entrances are the objects that have load balancers.
func entrances() []target {
	return []target{
		{resource: resource("networking.k8s.io", "ingresses"), await: unprotected},
		{resource: resource("gateway.networking.k8s.io", "gateways")},
		{resource: resource("", "services"), await: unprotected, pick: func(service *object) bool {
			return kube.TextAt(service.Object, "spec", "type") == string(corev1.ServiceTypeLoadBalancer)
		}},
	}
}

// unprotected is false for an object whose controller will never let go of it.
func unprotected(item *object) bool {
	for key, value := range item.GetAnnotations() {
		if strings.HasSuffix(key, "load-balancer-attributes") && strings.Contains(strings.ReplaceAll(value, " ", ""), cloud.AttributeDeletionProtection+"=true") {
			return false
		}
	}
	return true
}

// HasEntrances reports whether any object may have a load balancer.
func (d *Drain) HasEntrances(ctx context.Context) (bool, error) {
	for _, t := range entrances() {
		if items, err := d.list(ctx, t); err != nil || len(items) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}

// Workloads deletes the disruption budgets, all that has a load balancer, and the claims of the given volumes.
func (d *Drain) Workloads(ctx context.Context, doomed []cluster.Volume) error {
	// Neither is needed unless something is in the way, so their failures count only then.
	brief, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	preparing := errors.Join(
		d.Persist(brief, func() error { return d.failOpen(brief) }),
		d.Persist(brief, func() error { return d.fence(brief, len(doomed) > 0) }))
	targets := append([]target{{resource: resource("policy", "poddisruptionbudgets"), await: never}}, entrances()...)
	if err := d.clear(ctx, append(targets, claimTargets(doomed)...)...); err != nil {
		return errors.Join(err, preparing)
	}
	return nil
}

func claimTargets(doomed []cluster.Volume) []target {
	if len(doomed) == 0 {
		return nil
	}
	uids, names, awaited := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, volume := range doomed {
		uids[volume.Claim.UID], names[volume.Claim.String()] = true, true
		// The sweep can delete an EBS volume itself. Any other needs its driver.
		awaited[volume.Name] = !volume.IsEBS()
	}
	holdsOne := func(pod *object) bool {
		mounts := kube.MapsAt(pod.Object, "spec", "volumes")
		return kube.TextAt(pod.Object, "spec", "nodeName") != "" && slices.ContainsFunc(mounts, func(mount map[string]any) bool {
			claim := kube.TextAt(mount, "persistentVolumeClaim", "claimName")
			if mount["ephemeral"] != nil {
				claim = pod.GetName() + "-" + kube.TextAt(mount, "name")
			}
			return names[pod.GetNamespace()+"/"+claim]
		})
	}
	return []target{
		{resource: resource("", "persistentvolumeclaims"), pick: func(claim *object) bool { return uids[string(claim.GetUID())] }},
		{resource: resource("", "pods"), pick: holdsOne, await: never},
		{resource: resource("", "persistentvolumes"), onlyAwait: true, pick: func(volume *object) bool { return awaited[volume.GetName()] }},
	}
}

// Nodes has Karpenter end the instances of every pool, and then remove what it made for their classes.
func (d *Drain) Nodes(ctx context.Context) error {
	err := d.clear(ctx, target{resource: resource("karpenter.sh", "nodepools")}, target{resource: resource("karpenter.sh", "nodeclaims")})
	if err != nil {
		return err
	}
	return d.clear(ctx, target{resource: resource("karpenter.k8s.aws", "ec2nodeclasses")})
}
