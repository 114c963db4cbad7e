package incluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-eks/slipway/api"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/helm"
	"github.com/slipway-eks/slipway/internal/kube"
	"github.com/slipway-eks/slipway/internal/resource"
	"github.com/slipway-eks/slipway/internal/upgrade"
)

// HealthGate waits until a stage of an upgrade has left the cluster healthy.
type HealthGate Job

// nodeReplacementFactor scales ReadyTimeout to the time that Karpenter may take for one node: a start, and a drain.
const nodeReplacementFactor = 3

// Await is the gate after a stage. Of an imported cluster it looks only at Slipway's addons.
func (j HealthGate) Await(ctx context.Context, at cluster.Checkpoint) error {
	client, err := j.kube(ctx)
	if err != nil {
		return err
	}
	found := make([][]api.Finding, len(at.Addons)+1)
	waits, waiting := errgroup.WithContext(ctx)
	for i, instance := range at.Addons {
		if !slices.Contains(at.Upgrade.Ignore, upgrade.HealthID(upgrade.PartAddon, instance.Name)) {
			waits.Go(func() (err error) {
				found[i+1], err = j.awaitAddon(waiting, client, instance)
				return err
			})
		}
	}
	if j.record.IsManaged() {
		waits.Go(func() (err error) {
			found[0], err = j.awaitCluster(waiting, at.Upgrade)
			return err
		})
	}
	if err := waits.Wait(); err != nil {
		return err
	}
	return Upgrade(j).judge(api.NotReady, "the cluster is not healthy", slices.Concat(found...))
}

func (j HealthGate) awaitAddon(ctx context.Context, client *kube.Client, instance cluster.Addon) ([]api.Finding, error) {
	var err error
	for _, release := range instance.Releases {
		if err = helm.AwaitWorkloads(ctx, client, instance.Namespace, release.Name, j.deployer.ReadyTimeout); err != nil {
			break
		}
	}
	if err == nil {
		err = j.awaitNodeProviders(ctx, instance)
	}
	if api.TypeOf(err) == api.NotReady {
		return []api.Finding{upgrade.Unhealthy(upgrade.PartAddon, instance.Name, "%v", err)}, nil
	}
	return nil, err
}

// awaitCluster waits until each thing that is unhealthy at first has been seen healthy, or is gone.
// A busy cluster may never be without a node that is just starting.
func (j HealthGate) awaitCluster(ctx context.Context, u cluster.Upgrade) (left []api.Finding, err error) {
	first := true
	err = awscloud.Poll(ctx, j.deployer.ReadyTimeout, func() (bool, error) {
		now, err := j.clusterHealth(ctx, u)
		left = slices.DeleteFunc(upgrade.Waive(u, now), func(found api.Finding) bool {
			return !first && !slices.ContainsFunc(left, func(earlier api.Finding) bool { return earlier.ID == found.ID })
		})
		first = false
		return !api.Plan{Findings: left}.Blocked(), err
	})
	if errors.Is(err, awscloud.ErrTimeout) {
		err = nil
	}
	return left, err
}

func (j HealthGate) clusterHealth(ctx context.Context, u cluster.Upgrade) (findings []api.Finding, err error) {
	err = j.InAWS(ctx, func(target resource.Cluster) error {
		findings, err = resource.Health(target).Findings(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	err = Upgrade(j).eachNode(ctx, func(node *corev1.Node) {
		ready := corev1.NodeCondition{Message: "it has not reported yet"}
		for _, condition := range node.Status.Conditions {
			if condition.Type == corev1.NodeReady {
				ready = condition
			}
		}
		if ready.Status != corev1.ConditionTrue {
			findings = append(findings, upgrade.Unhealthy(upgrade.PartNode, node.Name, "the node %s is not Ready: %s", node.Name, ready.Message))
		}
	})
	if err != nil || !u.ReplacesNodes() {
		return findings, err
	}
	budgets, err := Upgrade(j).BlockingBudgets(ctx, upgrade.Node.Replaced)
	for _, budget := range budgets {
		// One that has lost pods says that the stage has hurt a workload. The others are the preflight's concern.
		if !budget.Never {
			findings = append(findings, budget.Finding())
		}
	}
	return findings, err
}

// AwaitKarpenterNodes waits until Karpenter has replaced the pools' nodes that have another version or image.
// It goes on for as long as they get fewer.
func (j HealthGate) AwaitKarpenterNodes(ctx context.Context, at cluster.Checkpoint) error {
	patience := nodeReplacementFactor * j.deployer.ReadyTimeout
	left, count, err := j.laggingPools(ctx, at)
	for began := count; err == nil && count > 0; {
		before := count
		err = awscloud.Poll(ctx, patience, func() (_ bool, err error) {
			left, count, err = j.laggingPools(ctx, at)
			return count < before, err
		})
		if err == nil && count == 0 {
			j.Done = append(j.Done, fmt.Sprintf("Karpenter replaced %d nodes", began))
		}
	}
	if err != nil && !errors.Is(err, awscloud.ErrTimeout) {
		return err
	}
	var findings []api.Finding
	for _, pool := range slices.Sorted(maps.Keys(left)) {
		findings = append(findings, upgrade.Unhealthy(upgrade.PartNodePool, pool, "the node pool %s still has nodes from before %s (%s): "+
			"`kubectl describe node` says what keeps one, such as a budget, a pod marked karpenter.sh/do-not-disrupt or the pool's limits",
			pool, cmp.Or(at.Version, "the new image"), upgrade.Some(left[pool])))
	}
	return Upgrade(j).judge(api.NotReady, fmt.Sprintf("Karpenter has replaced no node for %s", patience), upgrade.Waive(at.Upgrade, findings))
}

// laggingPools names the nodes that are behind, by pool, and counts those that are waited for.
func (j HealthGate) laggingPools(ctx context.Context, at cluster.Checkpoint) (pools map[string][]string, count int, err error) {
	nodes, err := Upgrade(j).nodeVersions(ctx)
	lags := func(node upgrade.Node) bool { return node.Behind(at.Version) }
	switch {
	case err != nil:
	case at.Upgrade.Undo:
		// Auto Mode's nodes go back with the control plane.
		lags = func(node upgrade.Node) bool { return node.Ahead(at.Version) && !j.record.Spec.AutoMode }
	case at.Version == "":
		var stale []string
		stale, err = j.nodesOnOtherImages(ctx)
		lags = func(node upgrade.Node) bool { return slices.Contains(stale, node.Name) }
	}
	pools = map[string][]string{}
	for _, node := range nodes {
		if node.NodePool == "" || !node.DrainedBy(at.Upgrade) || !lags(node) {
			continue
		}
		pools[node.NodePool] = append(pools[node.NodePool], node.Name)
		if !slices.Contains(at.Upgrade.Ignore, upgrade.HealthID(upgrade.PartNodePool, node.NodePool)) {
			count++
		}
	}
	return pools, count, err
}
