package chaos

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	route53types "github.com/aws/aws-sdk-go-v2/service/route53/types"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/sandbox"
	"github.com/slipway-eks/slipway/internal/spec"
	"github.com/slipway-eks/slipway/starter"
	"github.com/slipway-eks/slipway/test/harness"
)

// These are what a user does, and waits for.

func (r *run) othersZone() {
	r.zone = r.HostedZone("example.com")
	r.PutRecord(r.zone, "theirs.example.com", route53types.RRTypeA, "192.0.2.1")
}

func (r *run) othersCluster() {
	r.othersZone()
	require.NoError(r.t, r.CreateCluster(r.Context(), sandbox.ClusterSpec{ClusterRef: r.Ref(clusterName)}))
	r.owner = new(r.Owner(clusterName))
	r.owner.Kubectl("create", "configmap", "untouched", "--from-literal", "owner=team")
	configMaps := r.owner.CoreV1().ConfigMaps("kube-system")
	awsAuth := harness.Must(configMaps.Get(r.Context(), "aws-auth", metav1.GetOptions{}))(r.t)
	awsAuth.Data["mapRoles"] += "# The on-call rota.\n- {rolearn: 'arn:aws:iam::111122223333:role/oncall', username: oncall, groups: [system:masters]}\n"
	awsAuth.Data["mapUsers"] = "- {userarn: 'arn:aws:iam::111122223333:user/ann', username: ann}\n"
	harness.Must(configMaps.Update(r.Context(), awsAuth, metav1.UpdateOptions{}))(r.t)
}

func (r *run) apply(settings string) {
	r.t.Helper()
	r.applyWhole("name: "+clusterName+"\naws: {region: us-east-1}\n"+settings, api.ApplyRequest{})
}

func (r *run) applyWhole(text string, request api.ApplyRequest) {
	r.t.Helper()
	parsed := harness.Must(spec.Parse("spec.yaml", []byte(text)))(r.t)[0].Spec
	r.ask(func(recovering bool) {
		see(r, "the spec is applied", recovering, func(ctx context.Context) (*starter.Request[api.Status], error) {
			return r.Slipway.StartApply(ctx, api.ApplyRequest{Spec: parsed, AllowDelete: true, Recover: recovering, TakeOver: request.TakeOver, Adopt: request.Adopt})
		})
	})
}

// ask sends a request now, and again as a recovery whenever the cluster's workflow has been terminated.
func (r *run) ask(send func(recovering bool)) {
	r.repeat = func() { send(true) }
	send(false)
}

// see sends a request, and waits for it to succeed. It may fail only if the cluster's workflow is terminated, and then a recovery has done its work.
func see[Result any](r *run, what string, recovering bool, start func(context.Context) (*starter.Request[Result], error)) (result Result, answered bool) {
	r.t.Helper()
	var before, after int
	r.locked(func() { before = r.noticed })
	result, err := finish(r, what, func() (Result, error) { return insist(r.t.Context(), recovering, start) })
	r.recover()
	if r.locked(func() { after = r.noticed }); after == before {
		require.NoError(r.t, err)
	}
	return result, err == nil
}

// insist asks again like a user: only if the request was not taken, and for a cause that passes.
func insist[Result any](ctx context.Context, recovering bool, start func(context.Context) (*starter.Request[Result], error)) (result Result, err error) {
	for began := time.Now(); ; {
		request, err := start(ctx)
		if err != nil {
			return result, err
		}
		result, err = request.Wait(ctx)
		// A recovery is refused until the lost workflow's watcher has let go.
		leaseHeld := recovering && err != nil && strings.Contains(err.Error(), "Lease") && time.Since(began) < time.Minute
		if !leaseHeld && !api.TypeOf(err).Transient() {
			return result, err
		}
		if accepted, unknown := request.Accepted(ctx); unknown != nil || accepted.Generation > 0 {
			return result, err
		}
	}
}

// leave puts what the report says was kept into the census.
func (r *run) leave(action api.DeleteAction) {
	r.t.Helper()
	r.ask(func(recovering bool) {
		report, answered := see(r, "the cluster is deleted", recovering, func(ctx context.Context) (*starter.Request[api.DeleteResult], error) {
			return r.Slipway.StartDelete(ctx, api.DeleteRequest{Name: clusterName, Action: action, Recover: recovering})
		})
		if !answered {
			return
		}
		r.report = nil
		for _, kept := range report.Kept {
			r.report = append(r.report, mask(fmt.Sprint("reported as kept: ", kept)))
		}
		for _, warning := range report.Warnings {
			r.report = append(r.report, mask("reported: "+warning))
		}
	})
}

func service(annotation string, port int) string {
	annotations := strings.Join([]string{"external-dns.alpha.kubernetes.io/hostname: web.example.com", annotation}, ", ")
	return fmt.Sprintf(`apiVersion: v1
kind: Service
metadata: {name: web, annotations: {%s}}
spec: {type: LoadBalancer, loadBalancerClass: %s, ports: [{port: %d, nodePort: %d}]}
---
`, annotations, api.LoadBalancerClass, port, 30000+port)
}

func (r *run) awaitRecord(key string, there bool) {
	r.t.Helper()
	r.await(fmt.Sprintf("%s is there: %t", key, there), func() bool { return (r.Records(r.zone)[key] != "") == there })
}

func (r *run) awaitAddress() {
	r.t.Helper()
	r.await("the Service has its address", func() bool {
		return len(harness.Must(r.owner.CoreV1().Services("default").Get(r.Context(), "web", metav1.GetOptions{}))(r.t).Status.LoadBalancer.Ingress) > 0
	})
}

func (r *run) volumes() []corev1.PersistentVolume {
	return harness.Must(r.owner.CoreV1().PersistentVolumes().List(r.Context(), metav1.ListOptions{}))(r.t).Items
}

func (r *run) awaitClaim(name, size string) {
	r.t.Helper()
	r.await("the claim "+name+" has a volume of "+size, func() bool {
		return slices.ContainsFunc(r.volumes(), func(volume corev1.PersistentVolume) bool {
			return volume.Status.Phase == corev1.VolumeBound && volume.Spec.ClaimRef.Name == name && volume.Spec.Capacity.Storage().String() == size
		})
	})
}

// signalUntil sends a signal again until the cluster rests in a phase, since a Reset or a Terminate may lose it.
func (r *run) signalUntil(signal string, phase api.Phase) {
	asking := rate.Sometimes{Interval: 5 * time.Second}
	r.await("the cluster is "+string(phase), func() bool {
		asking.Do(func() { _ = r.Temporal.SignalWorkflow(r.t.Context(), clusterWorkflow, "", signal, nil) })
		status, err := r.Slipway.Status(r.t.Context(), clusterName)
		progressing, _ := status.Condition(api.ConditionProgressing)
		// A wake ends with a check, which starts over after each call that fails. Asking cuts its doubling pause short.
		if progressing.Reason == api.ReasonWaiting {
			_ = r.Temporal.SignalWorkflow(r.t.Context(), clusterWorkflow, "", api.SignalReconcile, nil)
		}
		return err == nil && status.Phase == phase && progressing.Status == api.ConditionFalse
	})
}

// scaleGroup does what an autoscaler would.
func (r *run) scaleGroup(size int32) {
	cluster := new(clusterName)
	group := &harness.Must(r.EKS().ListNodegroups(r.Context(), &eks.ListNodegroupsInput{ClusterName: cluster}))(r.t).Nodegroups[0]
	update := harness.Must(r.EKS().UpdateNodegroupConfig(r.Context(), &eks.UpdateNodegroupConfigInput{
		ClusterName: cluster, NodegroupName: group, ScalingConfig: &ekstypes.NodegroupScalingConfig{DesiredSize: &size},
	}))(r.t).Update
	r.Eventually("the group has grown", func() bool {
		got := harness.Must(r.EKS().DescribeUpdate(r.Context(), &eks.DescribeUpdateInput{Name: cluster, NodegroupName: group, UpdateId: update.Id}))(r.t)
		return got.Update.Status == ekstypes.UpdateStatusSuccessful
	})
}
