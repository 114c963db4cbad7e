package e2e

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
	"github.com/slipway-eks/slipway/test/harness"
)

func releases(status api.Status) map[api.Nodes]string {
	all := map[api.Nodes]string{}
	for _, image := range status.NodeImages {
		all[image.Nodes] = image.Release
	}
	return all
}

func classImages(owner harness.Owner) string {
	return owner.Kubectl("get", "ec2nodeclass", "default", "-o", "jsonpath={.status.amis[*].id}")
}

func TestNodeImagesArePatchedAndAnUpgradeIsUndone(t *testing.T) {
	w := newWorld(t)
	worker := w.StartWorker("")
	first := w.apply(managed("prod", small+"version: '1.33'"))
	owner := w.Owner("prod")
	require.Equal(t, map[api.Nodes]string{"group/main": "1.33.0-20260101", "pools/al2023": "v20260101"}, releases(first))
	require.Equal(t, "2026-01-01", first.NodeImages[0].Date.Format(time.DateOnly))
	worker.AwaitMetric(`slipway_node_image_age_seconds{cluster="prod",nodes="group/main"`, time.Since(first.NodeImages[0].Date).Seconds())
	require.Contains(t, w.Fails(1, "slipway", "upgrade", "prod", "--undo", "--yes"), "no upgrade to undo")

	letGo := w.addClaim(owner, "spot-1", "v1.33.0", "al2023@v20260101")
	require.Contains(t, w.Run("slipway", "upgrade", "prod", "--node-image", "--dry-run"), "from 1.33.0-20260101 to 1.33.0-20260201")
	w.Run("slipway", "upgrade", "prod", "--node-image", "--yes", "--no-wait", "--ignore-finding", "health/node/spot-1")
	w.AwaitStatus("prod", "waits for Karpenter", func(status api.Status) bool { return stepState(status, "Karpenter's nodes") == api.StepRunning })
	w.Eventually("the class has the new image", func() bool { return classImages(owner) == "al2023@v20260201" })
	require.Equal(t, api.PhaseUpgrading, w.Status("prod").Phase, "a node still has the old one")
	letGo()
	patched := w.Settled("prod")
	require.Equal(t, map[api.Nodes]string{"group/main": "1.33.0-20260201", "pools/al2023": "v20260201"}, releases(patched))
	require.Equal(t, []string{"Preflight", "Node group main", "Karpenter's nodes"}, w.passedStages("prod"))
	require.Empty(t, w.WritesDuring(func() {
		w.Run("slipway", "upgrade", "prod", "--node-image", "--yes")
		w.Reconcile("prod")
	}))
	require.Equal(t, "al2023@v20260201", classImages(owner), "the patch is no drift")
	require.Equal(t, "moves the node images", w.history("prod")[patched.Generation-1].Changes)

	w.Run("slipway", "upgrade", "prod", "--to", "1.34", "--yes")
	require.Contains(t, w.Fails(1, "slipway", "apply", "--yes", "-f", w.File("old.yaml", managed("prod", small+"version: '1.33'"))), "upgrade --undo")
	require.NoError(t, w.SetInsights(w.Context(), w.Ref("prod"), awsfront.Insight{Name: "API usage", Rollback: true, Status: ekstypes.InsightStatusValueUnknown}))
	before := len(w.versionUpdates())
	require.Contains(t, w.Fails(1, "slipway", "upgrade", "prod", "--undo", "--yes"), "EKS does not take the control plane back")
	require.Equal(t, []string{"1.33"}, w.kubelets(owner))
	require.Equal(t, "1.34", w.serverVersion(owner))
	w.Reconcile("prod")
	require.Contains(t, classImages(owner), "amazon-eks-node-al2023-x86_64-standard-1.33-v20260201")
	require.Equal(t, []string{"Nodegroup", "Addon", "Cluster"}, slices.Compact(w.versionUpdates()[before:]))

	require.Contains(t, w.Run("slipway", "upgrade", "prod", "--ignore-finding", "insight/api-usage", "--yes"), "Kubernetes 1.33")
	require.Equal(t, "1.33", w.serverVersion(owner))
	w.Eventually("the class has its alias again", func() bool { return classImages(owner) == "al2023@v20260201" })
	w.Run("slipway", "plan", "--exit-code", "-f", filepath.Join(w.Home, "old.yaml"))
	require.Contains(t, w.Fails(1, "slipway", "upgrade", "prod", "--undo", "--yes"), "no upgrade to undo")
}
