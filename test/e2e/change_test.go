package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
	"github.com/slipway-eks/slipway/test/harness"
)

// plan must write nothing. It returns the plan, and its changes as lines.
func (w world) plan(text string) (plan api.Plan, lines string) {
	w.t.Helper()
	require.Empty(w.t, w.WritesDuring(func() {
		plan = harness.Decode[api.Plan](w.t, w.Run("slipway", "plan", "-f", w.File("planned.yaml", text), "-o", "json"))
	}))
	for _, change := range plan.Changes {
		lines += fmt.Sprintln(change.Action, change.Kind, change.Name)
	}
	return plan, lines
}

func TestPlanAndDayTwoChanges(t *testing.T) {
	w := newWorld(t)
	w.StartWorker("")
	before := w.Resources()
	zone := w.HostedZone("example.com")
	first := "name: grown\naws: {region: us-east-1, tags: {old: x}}\nnetwork: {zones: 2}"

	plan, lines := w.plan(first)
	require.Equal(t, w.ID, plan.AccountID)
	require.Equal(t, w.roleARN("sandbox-admin"), plan.Principal)
	w.requireNoWorkflow("grown")
	w.apply(first)
	made := w.Resources().Since(before)
	made["role"]++ // The account's Spot role, which is AWS's.
	for planned, kind := range map[string]string{
		"VPC": "vpc", "subnet": "subnet", "NAT gateway": "nat", "Elastic IP": "address", "IAM role": "role", "EventBridge rule": "rule", "EKS cluster": "cluster",
	} {
		require.Equal(t, made[kind], strings.Count(lines, "create "+planned+" "), planned)
	}
	require.Equal(t, 5, strings.Count(lines, "create Helm release"))
	require.Contains(t, lines, "aws-auth")
	_, lines = w.plan(first)
	require.Empty(t, lines)

	old := w.onlyNodeGroup("grown")
	second := `name: grown
aws: {region: us-east-1, tags: {new: y}}
network: {zones: 3}
endpoint: {publicCidrs: [203.0.113.0/24]}
nodeGroups: [{name: system, instanceTypes: [m6i.xlarge]}]
nodePools: [{name: spot, capacityTypes: [spot], limits: {cpu: "8"}}]
access: {mappings: [{arn: "arn:aws:iam::111122223333:role/ci", username: ci}]}
dns: {zones: [example.com]}
addons: [{name: keda}]`
	plan, lines = w.plan(second)
	require.True(t, plan.NeedsAllowDelete)
	for _, want := range []string{
		"create node group system-", "delete node group " + *old.NodegroupName, "delete NodePool on-demand", "update NodePool spot", "create subnet",
		"update EKS cluster", "update ConfigMap kube-system/aws-auth", "update Helm release external-dns/external-dns", "create Helm release keda/keda",
		"update EC2NodeClass default", "update IngressClassParams " + api.PublicIngressClass, // They get the new zone's subnets.
	} {
		require.Contains(t, lines, want)
	}
	require.Empty(t, w.WritesDuring(func() {
		require.Contains(t, w.Fails(1, "slipway", "apply", "-f", w.File("second.yaml", second), "--yes"), "--allow-delete")
		require.Contains(t, w.refused(api.Refused, second), "replace the node group system")
		require.Contains(t, w.refused(api.Refused, strings.Replace(first, "zones: 2", "zones: 2, cidr: 10.1.0.0/16", 1)), "network.cidr cannot change")
		require.Contains(t, w.refused(api.Refused, first+"\nversion: '1.33'"), "cannot go down")
	}))

	writes := w.WritesDuring(func() { w.apply(second, "--allow-delete") })
	require.Less(t, slices.Index(writes, "eks:CreateNodegroup"), slices.Index(writes, "eks:DeleteNodegroup"))
	require.Equal(t, []string{"m6i.xlarge"}, w.onlyNodeGroup("grown").InstanceTypes)
	grown := oneDefaultCluster()
	grown["network interface"]-- // The control plane stays in its two zones.
	require.Equal(t, grown, w.Resources().Since(before))
	live := harness.Must(w.EKS().DescribeCluster(w.Context(), &eks.DescribeClusterInput{Name: new("grown")}))(t).Cluster
	require.Equal(t, []string{"203.0.113.0/24"}, live.ResourcesVpcConfig.PublicAccessCidrs)
	for _, tag := range harness.Must(w.EC2().DescribeTags(w.Context(), &ec2.DescribeTagsInput{}))(t).Tags {
		require.False(t, *tag.Key == "old" && slices.Contains(w.Resources()["subnet"], *tag.ResourceId))
	}
	require.Equal(t, "y", live.Tags["new"])
	require.NotContains(t, live.Tags, "old")
	require.Contains(t, w.podPolicy("grown", "external-dns", "external-dns"), zone)
	owner := w.Owner("grown")
	require.Equal(t, "spot 8", w.get(owner, "nodepools", "{.items[*].metadata.name} {..limits.cpu}"))
	require.Contains(t, w.awsAuth(owner).Data["mapRoles"], "role/ci")
	require.Contains(t, w.awaitEvent("grown", api.EventSpecAccepted, "generation 2").Message, "adds keda")
	_, lines = w.plan(second)
	require.Empty(t, lines)

	// A minimum above the live size takes that with it.
	w.apply(strings.Replace(second, "[m6i.xlarge]", "[m6i.xlarge], min: 3", 1))
	require.EqualValues(t, 3, *w.onlyNodeGroup("grown").ScalingConfig.DesiredSize)
}

func TestSpecThatCorrectsAStuckStepTakesOverAtOnce(t *testing.T) {
	w := newWorld(t)
	w.StartWorker("")
	stuck := w.Inject(awsfront.Fault{Kind: awsfront.Stall, Action: "CreateNodegroup", Count: 1})
	first := w.start(managed("second-try", ""))
	w.awaitFault(stuck)

	request := w.request(managed("second-try", "nodeGroups: [{name: system, instanceTypes: [m6i.xlarge]}]"))
	request.AllowDelete = true
	second := harness.Must(w.Slipway.StartApply(w.Context(), request))(t)
	_, err := first.Wait(w.Context())
	w.failure(api.Superseded, err)
	w.Eventually("the corrected group is made while the first is still stuck", func() bool { return w.Count("CreateNodegroup") == 2 })
	w.clearFault(stuck)
	require.EqualValues(t, 2, harness.Must(second.Wait(w.Context()))(t).ObservedGeneration)
	require.Equal(t, []string{"m6i.xlarge"}, w.onlyNodeGroup("second-try").InstanceTypes)
}

func TestEndpointChangeThatShutsTheWorkerOutIsReverted(t *testing.T) {
	w := newWorld(t)
	// The watcher loses its Lease while the worker is shut out, and asks for a check.
	w.StartWorker("timeouts: {reach: 8s, lease: 2s}\ncheckInterval: 1s")
	owner := w.watched("door", managed("door", ""))

	require.Contains(t, w.refused(api.Refused, managed("door", "endpoint: {publicCidrs: [198.51.100.0/24]}")), "the previous one was restored")
	live := harness.Must(w.EKS().DescribeCluster(w.Context(), &eks.DescribeClusterInput{Name: new("door")}))(t).Cluster
	require.Equal(t, []string{"0.0.0.0/0"}, live.ResourcesVpcConfig.PublicAccessCidrs)
	require.True(t, w.login("door", api.RoleAdmin).can("*", "*"))
	heals(owner)
	require.Equal(t, api.PhaseDegraded, w.Settled("door").Phase)
	require.Equal(t, 2, w.Count("UpdateClusterConfig"), "it is not tried again unasked")
	w.apply(managed("door", ""))
}
