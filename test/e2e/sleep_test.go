package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/addon"
	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
	"github.com/slipway-eks/slipway/test/harness"
)

func (w world) mainGroup(cluster string) *ekstypes.Nodegroup {
	name := harness.Must(w.EKS().ListNodegroups(w.Context(), &eks.ListNodegroupsInput{ClusterName: &cluster}))(w.t).Nodegroups[0]
	return harness.Must(w.EKS().DescribeNodegroup(w.Context(), &eks.DescribeNodegroupInput{ClusterName: &cluster, NodegroupName: &name}))(w.t).Nodegroup
}

// addClaim plays Karpenter, whose stand-in starts no node. Its finalizer holds the claim until the test lets go.
func (w world) addClaim(owner harness.Owner, name, kubelet, image string) (letGo func()) {
	w.addNode(owner, metav1.ObjectMeta{Name: name, Labels: map[string]string{addon.LabelNodePool: "spot"}}, kubelet)
	owner.Apply(fmt.Sprintf(`{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: %s, finalizers: [karpenter.sh/termination]}, spec: {nodeClassRef: {name: default}}}`, name))
	owner.Kubectl("patch", "nodeclaim", name, "--subresource=status", "--type=merge", "-p", fmt.Sprintf(`{"status": {"nodeName": %q, "imageID": %q}}`, name, image))
	return func() {
		owner.Kubectl("delete", "nodeclaim/"+name, "node/"+name, "--wait=false")
		owner.Kubectl("patch", "nodeclaim", name, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	}
}

func TestSleepKeepsEverySizeAndAChangeOrADestroyWakes(t *testing.T) {
	w := newWorld(t)
	worker := w.StartWorker(harness.QuickTakeover)
	text := managed("dev", "network: {zones: 2}\nnodeGroups: [{name: main, min: 1, desired: 2}]\nsleep: {deadline: 1s}\n")
	w.apply(text)
	owner := w.Owner("dev")
	owner.Apply(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: theirs}, spec: {template: {}, limits: {memory: 1Gi}}}
---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: static}, spec: {template: {}, replicas: 3}}`)
	pools := func() string {
		return owner.Kubectl("get", "nodepools", "-o", `jsonpath={range .items[*]}{.metadata.name}:{.spec.limits.cpu}{.spec.replicas} {end}`)
	}
	nodes := func() int {
		return len(harness.Must(owner.CoreV1().Nodes().List(w.Context(), metav1.ListOptions{}))(t).Items)
	}
	awake := pools()
	letGo := w.addClaim(owner, "spot-1", "v1.36.0", "")
	owner.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: stubborn, annotations: {karpenter.sh/do-not-disrupt: "true"}}, spec: {nodeName: spot-1, containers: [{name: a, image: a}]}}`)

	w.Run("slipway", "sleep", "dev", "--yes", "--no-wait", "--reason", "night")
	w.Eventually("the deadline has ended the pod", func() bool {
		pod, err := owner.CoreV1().Pods("default").Get(w.Context(), "stubborn", metav1.GetOptions{})
		return apierrors.IsNotFound(err) || err == nil && pod.DeletionTimestamp != nil
	})
	require.Equal(t, "on-demand:0 spot:0 static:0 theirs:0", strings.TrimSpace(pools()))
	require.Equal(t, int32(2), *w.mainGroup("dev").ScalingConfig.DesiredSize, "Karpenter must run until its nodes have gone")

	// The next worker finds the group at zero, and must not save that.
	stall := w.Inject(awsfront.Fault{Kind: awsfront.Stall, Action: "UpdateNodegroupConfig", Count: 1})
	letGo()
	w.awaitFault(stall)
	worker.Kill()
	w.clearFault(stall)
	w.StartWorker(harness.QuickTakeover)
	require.Contains(t, w.Run("slipway", "sleep", "dev", "--yes"), "dev is Sleeping")
	require.Zero(t, nodes())
	file := w.File("dev.yaml", text)
	require.Empty(t, w.WritesDuring(func() {
		require.NoError(t, w.Slipway.Reconcile(w.Context(), "dev"))
		require.Contains(t, w.Run("slipway", "plan", "-f", file, "--exit-code"), "sleeps on")
		require.Contains(t, w.Run("slipway", "apply", "-f", file, "--yes"), "dev is Sleeping")
	}))

	require.Contains(t, w.Run("slipway", "wake", "dev"), "dev is Ready")
	require.Equal(t, awake, pools())
	require.Equal(t, 2, nodes())
	require.NotContains(t, w.mainGroup("dev").Tags, api.KeyAwake)
	w.Run("slipway", "plan", "-f", file, "--exit-code")
	require.Zero(t, w.Status("dev").DegradedAt)

	// A schedule does the same.
	w.apply(strings.Replace(text, "deadline: 1s", "at: '* * * * *', timeZone: Asia/Kolkata", 1))
	w.AwaitStatus("dev", "sleeps", func(status api.Status) bool { return status.Phase == api.PhaseSleeping })
	w.Settled("dev")
	require.Contains(t, w.Run("slipway", "plan", "-f", file), "wakes first")
	w.apply(text)
	require.Equal(t, awake, pools())
	require.Equal(t, 2, nodes())

	w.Run("slipway", "sleep", "dev", "--yes")
	require.Equal(t, []string{"the cluster sleeps, so its node groups start first: its controllers must let go of load balancers and volumes"}, w.destroy("dev").Warnings)
	require.Empty(t, w.Resources()["instance"])
}
