package incluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/retry"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/helm"
	"github.com/slipway-eks/slipway/internal/kube"
	"github.com/slipway-eks/slipway/internal/resource"
	"github.com/slipway-eks/slipway/internal/upgrade"
)

// Sleep takes Karpenter's nodes away and lets them come back. It covers every pool, the spec's or not, since any would start nodes for the pods that wait.
type Sleep Job

// defaultSleepDeadline is what EKS gives the drain of a group's node.
const defaultSleepDeadline = 15 * time.Minute

// poolSize is what a sleep sets to zero. A static pool has replicas, and takes no limit on CPUs. A nil field stands for none.
type poolSize struct {
	CPU      *intstr.IntOrString `json:"cpu"`
	Replicas *int64              `json:"replicas"`
}

type nodePool struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Limits   poolSize `json:"limits"`
		Replicas *int64   `json:"replicas"`
	} `json:"spec"`
}

// resize sets a pool's size and the saved one in one write, so no crash can part them. A nil saved removes that.
func (j Sleep) resize(ctx context.Context, client *kube.Client, pool nodePool, size poolSize, saved *string) error {
	spec := map[string]any{"limits": map[string]*intstr.IntOrString{"cpu": size.CPU}}
	if size.Replicas != nil {
		spec = map[string]any{"replicas": size.Replicas}
	}
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]any{"resourceVersion": pool.ResourceVersion, "annotations": map[string]*string{api.KeyAwake: saved}}, "spec": spec,
	})
	if err == nil {
		_, err = client.Dynamic.Resource(nodePools()).Patch(ctx, pool.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
	}
	return kube.IgnoreNotFound(err)
}

// eachPool reads the pools again if Karpenter has written to one meanwhile.
func (j Sleep) eachPool(ctx context.Context, change func(*kube.Client, nodePool) error) error {
	client, err := j.kube(ctx)
	if err != nil {
		return err
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		pools, err := listKarpenters[nodePool](ctx, client, nodePools())
		for _, pool := range pools {
			if err := change(client, pool); err != nil {
				return fmt.Errorf("the node pool %s: %w", pool.Name, err)
			}
		}
		return err
	})
}

// LimitPools stops Karpenter's launches. It never replaces a size that has been saved.
func (j Sleep) LimitPools(ctx context.Context) error {
	return j.eachPool(ctx, func(client *kube.Client, pool nodePool) error {
		size, none := poolSize{CPU: pool.Spec.Limits.CPU}, poolSize{CPU: new(intstr.FromString("0"))}
		if pool.Spec.Replicas != nil {
			size, none = poolSize{Replicas: pool.Spec.Replicas}, poolSize{Replicas: new(int64(0))}
		}
		if cluster.SameJSON(size, none) {
			return nil
		}
		encoded, err := json.Marshal(size)
		if err == nil {
			err = j.resize(ctx, client, pool, none, new(cmp.Or(pool.Annotations[api.KeyAwake], string(encoded))))
		}
		j.Done = append(j.Done, "limited the node pool "+pool.Name)
		return err
	})
}

// RestorePools gives each pool its saved size.
func (j Sleep) RestorePools(ctx context.Context) error {
	return j.eachPool(ctx, func(client *kube.Client, pool nodePool) error {
		saved, slept := pool.Annotations[api.KeyAwake]
		if !slept {
			return nil
		}
		var size poolSize
		if err := json.Unmarshal([]byte(saved), &size); err != nil {
			j.Warnings = append(j.Warnings, fmt.Sprintf("the node pool %s keeps its limit, since someone has spoilt its annotation %s: set the limit, and remove that", pool.Name, api.KeyAwake))
			return nil //nolint:nilerr // The other pools must still wake.
		}
		j.Done = append(j.Done, "restored the node pool "+pool.Name)
		return j.resize(ctx, client, pool, size, nil)
	})
}

// EmptyPools has Karpenter end its instances. A limit takes a moment to count, so it goes on until EC2 shows none either.
func (j Sleep) EmptyPools(ctx context.Context) error {
	client, err := j.kube(ctx)
	if err != nil {
		return err
	}
	deadline := j.record.Spec.Sleep.Deadline.Or(defaultSleepDeadline)
	var left []string
	err = awscloud.Poll(ctx, deadline+j.deployer.ReadyTimeout, func() (_ bool, err error) {
		if left, err = j.deleteClaims(ctx, client, deadline); err == nil && len(left) == 0 {
			err = j.InAWS(ctx, func(target resource.Cluster) (err error) {
				left, err = target.KarpenterInstances(ctx)
				return err
			})
		}
		return len(left) == 0, err
	})
	if errors.Is(err, awscloud.ErrTimeout) {
		return api.Errorf(api.NotReady, "Karpenter has not ended %s, so the node groups that it runs on stay: its log says why", upgrade.Some(left))
	}
	if err != nil {
		return err
	}
	return j.InAWS(ctx, func(target resource.Cluster) error {
		others, err := resource.NodeGroup(target).Others(ctx)
		if len(others) > 0 {
			j.Warnings = append(j.Warnings, "these node groups are not Slipway's, and stay awake: "+upgrade.Some(others))
		}
		return err
	})
}

// deleteClaims names those that are still there. The deadline counts from each one's deletion, so a new attempt does not extend it.
func (j Sleep) deleteClaims(ctx context.Context, client *kube.Client, deadline time.Duration) (left []string, err error) {
	claims, err := listKarpenters[nodeClaim](ctx, client, nodeClaims())
	for _, claim := range claims {
		switch left = append(left, claim.Name); {
		case err != nil:
		case claim.DeletionTimestamp == nil:
			err = kube.IgnoreNotFound(client.Dynamic.Resource(nodeClaims()).Delete(ctx, claim.Name, metav1.DeleteOptions{}))
			j.Done = append(j.Done, "deleted the NodeClaim "+claim.Name)
		case claim.Status.NodeName != "" && time.Since(claim.DeletionTimestamp.Time) >= deadline:
			err = j.deletePods(ctx, client, claim.Status.NodeName, deadline)
		}
	}
	return left, err
}

// deletePods goes round the budgets and the marks that hold an eviction up. Each pod still gets its grace period.
func (j Sleep) deletePods(ctx context.Context, client *kube.Client, node string, deadline time.Duration) error {
	pods, err := client.Typed.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return fmt.Errorf("listing the pods on %s: %w", node, err)
	}
	for _, pod := range pods.Items {
		if owner := metav1.GetControllerOf(&pod); pod.DeletionTimestamp != nil || owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node") {
			continue
		}
		if err := client.Typed.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{}); kube.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting the pod %s/%s: %w", pod.Namespace, pod.Name, err)
		}
		j.Warnings = append(j.Warnings, fmt.Sprintf("deleted the pod %s/%s, which had not been evicted after %s", pod.Namespace, pod.Name, deadline))
	}
	return nil
}

// AwaitAwake waits for CoreDNS and some addons. One that stays down is only a warning: the rest must still wake, and a new spec may be the cure.
func (j Sleep) AwaitAwake(ctx context.Context, addons cluster.Addons) error {
	client, err := j.kube(ctx)
	if err != nil {
		return err
	}
	if err := APIServer(j).Reach(ctx); err != nil {
		return err
	}
	failures := make([]error, len(addons)+1)
	var waits sync.WaitGroup
	waits.Go(func() { failures[0] = j.awaitCoreDNS(ctx, client) })
	for i, instance := range addons {
		waits.Go(func() {
			for _, release := range instance.Releases {
				failures[i+1] = cmp.Or(failures[i+1], helm.AwaitWorkloads(ctx, client, instance.Namespace, release.Name, j.deployer.ReadyTimeout))
			}
		})
	}
	waits.Wait()
	for _, failure := range failures {
		if kind := api.TypeOf(failure); failure != nil && (kind == "" || kind.Transient()) {
			return failure
		} else if failure != nil {
			j.Warnings = append(j.Warnings, failure.Error())
		}
	}
	return nil
}

func (j Sleep) awaitCoreDNS(ctx context.Context, client *kube.Client) error {
	live, err := client.Dynamic.Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).Namespace(metav1.NamespaceSystem).Get(ctx, string(blueprint.CoreDNS), metav1.GetOptions{})
	if err != nil {
		return kube.IgnoreNotFound(err)
	}
	return client.WaitReady(ctx, []*unstructured.Unstructured{live}, j.deployer.ReadyTimeout)
}
