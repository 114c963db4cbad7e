package incluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/helm"
	"github.com/slipway-eks/slipway/internal/kube"
	"github.com/slipway-eks/slipway/internal/resource"
)

// Detachment takes Slipway out of a cluster that keeps running.
type Detachment Job

// Preview says what a detach removes and keeps. It writes nothing.
func (j Detachment) Preview(ctx context.Context, addons cluster.Addons) (cluster.Inventory, error) {
	j = Detachment(j.deployer.DryJob(j.record, j.infrastructure))
	if err := j.Detach(ctx); err != nil {
		return cluster.Inventory{}, err
	}
	var report cluster.Inventory
	for _, mapping := range j.revoked {
		report.Owned = append(report.Owned, api.Resource{Kind: kindMapping, ID: mapping.ARN})
	}
	for _, change := range j.journal.Changes {
		if change.Action == api.ChangeDelete {
			report.Owned = append(report.Owned, api.Resource{Kind: change.Kind, ID: change.Name})
		} else if change.Detail == resource.GivenBack {
			j.Kept = slices.DeleteFunc(j.Kept, func(kept api.Resource) bool { return kept.Kind == change.Kind && kept.ID == change.Name })
			j.keep(change.Kind, change.Name, "it is its owner's again, without Slipway's tags")
		}
	}
	if err := errors.Join(j.keepAddons(ctx, addons), j.keepIdentities(ctx), j.keepControllersWork(ctx)); err != nil {
		return report, err
	}
	if j.record.IsManaged() {
		if err := j.keepInfrastructure(ctx, report.Owned); err != nil {
			return report, err
		}
	}
	report.Kept = j.Kept
	return report, nil
}

func (j Detachment) keepAddons(ctx context.Context, addons cluster.Addons) error {
	client, err := j.reachable(ctx)
	if err != nil {
		return err
	}
	var releases []helm.Installed
	if client != nil {
		if releases, err = helm.List(ctx, client); err != nil {
			return err
		}
	}
	for _, release := range releases {
		if release.Owner.ClusterID == j.record.ID {
			j.keep(kindRelease, release.Namespace+"/"+release.Name, "it keeps running")
		}
	}
	for _, instance := range addons {
		if instance.HasRole() {
			j.keep(string(blueprint.KindRole), path.Base(podRole(instance).ARN(j.record)), "the addon "+instance.Name+" needs it")
		}
		if expose := instance.Config.Expose; expose != nil {
			j.keep("Ingress", expose.Host, "it serves the addon "+instance.Name)
		}
	}
	return nil
}

func (j Detachment) keepIdentities(ctx context.Context) error {
	if !j.record.IsEKS() {
		return nil
	}
	return j.InAWS(ctx, func(target resource.Cluster) error {
		left, err := resource.Identity(target).Left(ctx)
		for _, item := range left {
			j.keep(item.Kind, item.ID, "applications need it")
		}
		return err
	})
}

func (j Detachment) keepInfrastructure(ctx context.Context, removed []api.Resource) error {
	return j.InAWS(ctx, func(target resource.Cluster) error {
		inventory, err := target.Inventory(ctx)
		for _, item := range inventory.Owned {
			listed := func(other api.Resource) bool { return other.ID == item.ID && other.Kind == item.Kind }
			if !slices.ContainsFunc(slices.Concat(removed, j.Kept), listed) {
				j.keep(item.Kind, item.ID, "the cluster keeps its infrastructure, which is billed")
			}
		}
		return err
	})
}

// Detach removes Slipway's access and its records, and leaves all else running.
func (j Detachment) Detach(ctx context.Context) error {
	if !j.journal.Dry {
		defer j.deployer.Connections.Forget(j.record)
	}
	if j.record.Uses(cluster.OptionDriftEvents) {
		if err := j.InAWS(ctx, func(target resource.Cluster) error { return target.RemoveAll(ctx, blueprint.KindEventFeed) }); err != nil {
			return err
		}
	}
	client, err := j.reachable(ctx)
	if err != nil {
		return err
	}
	if client != nil {
		if err := checkUID(ctx, client, j.record); err != nil {
			return err
		}
	}
	if err := Access(j).Remove(ctx, j.record.IsManaged()); err != nil || client == nil {
		return err
	}
	// The loser of two imports at once has nothing in the namespace, which is the winner's.
	mirror, err := ReadMirror(ctx, client)
	if err != nil || mirror.secret != nil && mirror.ID != j.record.ID {
		return err
	}
	if !j.journal.Dry {
		if err := releaseObjects(ctx, client); err != nil {
			return err
		}
	}
	if j.record.IsManaged() && !j.record.IsTakenOver() {
		return j.releaseMirror(ctx, client, mirror)
	}
	if err := j.removeRecords(ctx, client, mirror); err != nil || !j.record.IsTakenOver() {
		return err
	}
	return j.InAWS(ctx, func(target resource.Cluster) error { return resource.Takeover(target).GiveBack(ctx) })
}

func (j Detachment) removeRecords(ctx context.Context, client *kube.Client, mirror Mirror) error {
	foreign, err := foreignObject(ctx, client)
	if err != nil {
		return err
	}
	if foreign != "" {
		j.keep("Namespace", kube.SystemNamespace, "it holds "+foreign+", which is not Slipway's")
	}
	if j.journal.Dry {
		if mirror.secret != nil {
			j.plan(api.ChangeDelete, "Secret", kube.SystemNamespace+"/"+mirrorName, "")
		}
		if mirror.secret != nil && foreign == "" {
			j.plan(api.ChangeDelete, "Namespace", kube.SystemNamespace, "")
		}
		return nil
	}
	if err := cmp.Or(j.awsAuth(client).DeleteLedger(ctx), j.deleteArchives(ctx, client, labelGeneration)); err != nil {
		return err
	}
	err = client.Typed.CoreV1().Secrets(kube.SystemNamespace).Delete(ctx, mirrorName, metav1.DeleteOptions{})
	if foreign == "" && (err == nil || apierrors.IsNotFound(err)) {
		err = client.Typed.CoreV1().Namespaces().Delete(ctx, kube.SystemNamespace, metav1.DeleteOptions{})
		if err == nil && j.record.WhyOff(api.ControllerNamespace) == "" {
			err = finalizeNamespace(ctx, client)
		}
	}
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting Slipway's records in %s: %w", kube.SystemNamespace, err)
	}
	j.Done = append(j.Done, "deleted Slipway's records")
	return nil
}

// foreignObject names something in Slipway's namespace that deleting it would lose, or returns "".
func foreignObject(ctx context.Context, client *kube.Client) (string, error) {
	// An aggregated API that is down leaves a gap in the list, and an error beside it.
	groups, err := client.Typed.Discovery().ServerPreferredNamespacedResources()
	if len(groups) == 0 {
		return "", fmt.Errorf("listing the cluster's kinds: %w", err)
	}
	for _, group := range groups {
		version, _ := schema.ParseGroupVersion(group.GroupVersion) // The server wrote it.
		for _, item := range group.APIResources {
			if !slices.Contains(item.Verbs, "delete") || !slices.Contains(item.Verbs, "list") || item.Kind == "Event" || item.Kind == "Lease" {
				continue
			}
			found, err := client.Dynamic.Resource(version.WithResource(item.Name)).Namespace(kube.SystemNamespace).List(ctx, metav1.ListOptions{Limit: 20})
			if err != nil {
				return "", fmt.Errorf("listing the %s in %s: %w", item.Name, kube.SystemNamespace, err)
			}
			for _, object := range found.Items {
				name := item.Kind + " " + object.GetName()
				if object.GetLabels()[api.KeyClusterID] == "" && name != "ServiceAccount default" && name != "ConfigMap kube-root-ca.crt" {
					return "the " + name, nil
				}
			}
		}
	}
	return "", nil
}
