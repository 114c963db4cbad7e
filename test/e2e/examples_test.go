package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	route53types "github.com/aws/aws-sdk-go-v2/service/route53/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/helm"
	"github.com/slipway-eks/slipway/internal/iampolicy"
	"github.com/slipway-eks/slipway/internal/sandbox"
	"github.com/slipway-eks/slipway/internal/spec"
	"github.com/slipway-eks/slipway/test/harness"
)

// creators has the AWS calls that make each kind. finishers has the other writes that go with the making of one.
func creators() map[string]cluster.Kind {
	return map[string]cluster.Kind{
		"CreateVpc": blueprint.KindVPC, "CreateInternetGateway": blueprint.KindInternetGateway, "CreateSubnet": blueprint.KindSubnet,
		"AllocateAddress": blueprint.KindAddress, "CreateNatGateway": blueprint.KindNATGateway, "CreateRouteTable": blueprint.KindRouteTable,
		"CreateRole": blueprint.KindRole, "CreateServiceLinkedRole": blueprint.KindRole, "CreateInstanceProfile": blueprint.KindInstanceProfile,
		"CreateLogGroup": blueprint.KindLogGroup, "CreateCluster": blueprint.KindControlPlane, "CreateAccessEntry": blueprint.KindAccessEntry,
		"CreateAddon": blueprint.KindEKSAddon, "CreateLaunchTemplate": blueprint.KindLaunchTemplate, "CreateNodegroup": blueprint.KindNodeGroup,
		"CreatePodIdentityAssociation": blueprint.KindPodIdentity, "CreateQueue": blueprint.KindQueue, "PutRule": blueprint.KindRule,
		"CreateVpcEndpoint": blueprint.KindVPCEndpoint, "CreateSecurityGroup": blueprint.KindSecurityGroup,
	}
}

func finishers() map[string]string {
	return map[string]string{
		"ModifyVpcAttribute": "turn on enableDns", "AttachInternetGateway": "attach to the VPC", "CreateRoute": "route 0.0.0.0/0",
		"AssociateRouteTable": "associate its subnets", "AttachRolePolicy": "attach Amazon", "PutRolePolicy": "write its inline policy",
		"AddRoleToInstanceProfile": "add its role", "PutRetentionPolicy": "keep logs for", "UpdateClusterConfig": "turn on deletion protection",
		"AssociateAccessPolicy": "grant AmazonEKSClusterAdminPolicy", "PutTargets": "send to its queue",
		"ModifySubnetAttribute": "give out", "AuthorizeSecurityGroupIngress": "let in HTTPS",
	}
}

func TestEveryExamplesPlanIsWhatItsApplyWrites(t *testing.T) {
	t.Parallel()
	files := harness.Must(filepath.Glob(filepath.Join(harness.Root(), "examples", "*.yaml")))(t)
	require.NotEmpty(t, files)
	for _, file := range files {
		for _, document := range harness.Must(spec.Parse(file, harness.Must(os.ReadFile(file))(t)))(t) {
			t.Run(document.Spec.Name, func(t *testing.T) {
				w := newWorld(t)
				example := w.furnish(document.Spec)
				before := w.Resources()
				w.requirePlanIsApply(example)
				// Each of these has kinds or nodes that no other test destroys.
				if slices.Contains([]string{"private.yaml", "gpu.yaml", "development.yaml", "auto-mode.yaml"}, filepath.Base(file)) {
					require.Empty(t, w.destroy(example.Name).Warnings)
					require.Equal(t, before, w.Resources())
				}
			})
		}
	}
}

// furnish makes what an example takes for granted, and points the spec at it.
func (w world) furnish(example api.Spec) api.Spec {
	t, ctx := w.t, w.Context()
	text := strings.ReplaceAll(string(harness.Must(json.Marshal(example))(t)), "111122223333", w.ID)
	require.NoError(t, json.Unmarshal([]byte(text), &example))
	if example.AWS.Region != "" {
		example.AWS.Region = sandbox.Region
	}
	if example.AWS.RoleARN != "" {
		example.AWS.RoleARN = w.trustingRole("slipway", w, "")
	}
	principals := slices.Concat(example.Access.Admin, example.Access.Editor)
	for _, entry := range example.Access.Entries {
		principals = append(principals, entry.ARN)
	}
	for _, principal := range principals {
		w.Role(path.Base(principal), iampolicy.TrustPrincipals(nil))
	}
	if boundary := example.AWS.PermissionsBoundary; boundary != "" {
		w.Policy(path.Base(boundary), "*")
	}
	if example.Encryption.KMSKeyARN != "" {
		example.Encryption.KMSKeyARN = w.Key()
	}
	if example.Protected() {
		t.Cleanup(func() {
			harness.Must(w.EKS().UpdateClusterConfig(context.Background(), &eks.UpdateClusterConfigInput{Name: &example.Name, DeletionProtection: new(false)}))(t)
		})
	}
	for _, zone := range example.DNS.Zones {
		input := &route53.CreateHostedZoneInput{Name: &zone.Name, CallerReference: &zone.Name}
		if zone.Visibility == api.Private {
			vpc, _ := w.ownVPC()
			input.HostedZoneConfig = &route53types.HostedZoneConfig{PrivateZone: true, Comment: new("inside")}
			input.VPC = &route53types.VPC{VPCId: &vpc, VPCRegion: sandbox.Region}
		}
		harness.Must(w.Route53().CreateHostedZone(ctx, input))(t)
	}
	if network := &example.Network; network.Existing() {
		network.VPCID, network.PrivateSubnetIDs = w.ownVPC()
		gateway := harness.Must(w.EC2().CreateInternetGateway(ctx, &ec2.CreateInternetGatewayInput{}))(t).InternetGateway.InternetGatewayId
		harness.Must(w.EC2().AttachInternetGateway(ctx, &ec2.AttachInternetGatewayInput{InternetGatewayId: gateway, VpcId: &network.VPCID}))(t)
		table := harness.Must(w.EC2().CreateRouteTable(ctx, &ec2.CreateRouteTableInput{VpcId: &network.VPCID}))(t).RouteTable.RouteTableId
		harness.Must(w.EC2().CreateRoute(ctx, &ec2.CreateRouteInput{RouteTableId: table, GatewayId: gateway, DestinationCidrBlock: new("0.0.0.0/0")}))(t)
		for i, zone := range []string{"a", "b"} {
			subnet := harness.Must(w.EC2().CreateSubnet(ctx, &ec2.CreateSubnetInput{
				VpcId: &network.VPCID, CidrBlock: new(fmt.Sprintf("10.9.%d.0/24", 10+i)), AvailabilityZone: new(sandbox.Region + zone),
			}))(t).Subnet.SubnetId
			harness.Must(w.EC2().AssociateRouteTable(ctx, &ec2.AssociateRouteTableInput{RouteTableId: table, SubnetId: subnet}))(t)
			network.PublicSubnetIDs[i] = *subnet
		}
		// The sandbox's worker is in no VPC.
		example.Endpoint = api.Endpoint{}
	}
	for i, addon := range example.Addons {
		if addon.Chart.Repository != "" {
			example.Addons[i].Chart = api.Chart{Repository: "http://" + w.ChartsAddress + "/charts", Name: "grafana", Version: "12.11.1"}
		}
	}
	switch {
	case slices.Contains(example.Controllers, string(api.ControllersWorkloads)):
		_, text := w.bare()
		example.KubeContext = w.request(text).Spec.KubeContext
	case example.KubeContext != "":
		w.selfManaged("")
		example.KubeContext = "lab"
	case example.Mode == api.ModeImported:
		w.ownersCluster(example.EKSName(), "")
	}
	return example
}

// requirePlanIsApply compares a first plan with AWS's own log of calls, and with what is then in the cluster.
func (w world) requirePlanIsApply(example api.Spec) {
	t, text := w.t, string(harness.Must(json.Marshal(example))(w.t))
	// What the cloud controllers make for a cluster's own objects is no part of an apply.
	worker := w.StartWorker("", "--controllers=-route,-cloud-node")
	plan, _ := w.plan(text)
	earlier := len(w.Calls())
	status := w.apply(text)

	var planned, details []string
	plannedInAWS := map[cluster.Kind]int{}
	for _, change := range plan.Changes {
		name, kind := strings.ReplaceAll(change.Name, "xxxxxxxxxxx", status.ID), cluster.Kind(change.Kind)
		planned, details = append(planned, change.Kind+" "+name), append(details, change.Detail)
		if slices.Contains(slices.Collect(maps.Values(creators())), kind) {
			assert.Equal(t, api.ChangeCreate, change.Action, change)
			plannedInAWS[kind]++
		}
		assert.NotContains(t, change.Detail, `vpcId: ""`)
	}
	if example.Mode != api.ModeImported && !example.Network.Existing() && !example.AutoMode {
		assert.Contains(t, strings.Join(details, "\n"), `vpcId: "(known after apply)"`)
	}

	written, madeInAWS := w.objectsOf(example, status.ID), map[cluster.Kind]int{}
	for _, record := range example.DNS.Records {
		zone := harness.Must(w.Route53().ListHostedZones(w.Context(), &route53.ListHostedZonesInput{}))(t).HostedZones[0]
		w.awaitRecord(path.Base(*zone.Id), record.Name+" "+record.Type, record.Values[0])
		written = append(written, record.Type+" record "+record.Name)
	}
	for _, call := range w.Calls()[earlier:] {
		switch kind, creates := creators()[call.Action]; {
		case !call.Write || call.Status >= 300 || call.Service == "sts" || call.Service == "route53" && len(example.DNS.Records) > 0:
		case creates:
			madeInAWS[kind]++
		case assert.Contains(t, finishers(), call.Action, "no plan names this write"):
			assert.Contains(t, strings.Join(details, "\n"), finishers()[call.Action])
		}
	}
	assert.Equal(t, plannedInAWS, madeInAWS)
	// AWS's log has no names, but the worker's has.
	for _, line := range regexp.MustCompile(`msg="created the ([^"]*)"`).FindAllStringSubmatch(worker.Log(), -1) {
		written = append(written, line[1])
	}
	assert.ElementsMatch(t, planned, written)

	_, lines := w.plan(text)
	assert.Empty(t, lines, "a second plan")
}

// objectsOf lists what an apply has put into a cluster, as a plan names it.
func (w world) objectsOf(example api.Spec, id string) (objects []string) {
	ref := w.Ref(example.EKSName())
	if example.KubeContext != "" {
		ref = sandbox.ClusterRef{Name: strings.TrimSuffix(example.KubeContext, "-"+w.ID) + "-" + w.ID}
	}
	owner := w.OwnerOf(ref)
	kinds := strings.Fields(owner.Kubectl("api-resources", "--verbs=list,create", "-o", "name"))
	labelled := func(key string) []metav1.PartialObjectMetadata {
		return harness.Decode[metav1.PartialObjectMetadataList](w.t, owner.Kubectl("get", "-A", "-o", "json", "-l", key+"="+id, strings.Join(kinds, ","))).Items
	}
	listed := labelled(api.KeyClusterID)
	if example.Mode == api.ModeImported {
		listed = append(listed, labelled(helm.LabelWatched)...)
	}
	for _, object := range listed {
		name := strings.TrimPrefix(object.Namespace+"/"+object.Name, "/")
		switch {
		case object.Labels["owner"] == "helm":
			objects = append(objects, "Helm release "+object.Namespace+"/"+object.Labels["name"])
		case len(object.OwnerReferences) > 0, object.Kind == "Endpoints":
		case example.Mode != api.ModeImported && (object.Labels["app.kubernetes.io/managed-by"] == "Helm" || object.Kind == "CustomResourceDefinition"):
			// Before there is an API server, its release stands for it.
		case object.Kind == "ConfigMap" && strings.Contains(name, "aws-auth"):
			// The ledger of the entries changes with them.
			objects = append(objects, "ConfigMap kube-system/aws-auth")
		default:
			objects = append(objects, object.Kind+" "+name)
		}
	}
	for _, namespace := range example.Access.EditorNamespaces {
		if example.Mode == api.ModeImported && namespace != metav1.NamespaceDefault {
			objects = append(objects, "Namespace "+owner.Kubectl("get", "namespace", namespace, "-o", "jsonpath={.metadata.name}"))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(objects)))
}
