package awsfront

import "strings"

// need is one action that a call must be allowed, on each of its resources. With none, the resource is *.
type need struct {
	action string
	on     []operand
	// keys fill condition keys from the call's parameters, and fixed holds those that the service sets itself.
	keys, fixed map[string]string
	// when is a parameter without which the need does not arise.
	when string
}

// operand says where a call names a resource.
type operand struct {
	// kind is a service and one of its resource types in AWS's service reference. Without a type, the name tells.
	kind string
	// param has the resource's name, id or ARN. It has no list indexes, so "A.member.1.B" is "A.B".
	param string
	// name stands in for a param.
	name string
	use  use
}

// use is what a call does with a resource.
type use int

const (
	existing use = iota
	// made is created by the call. If the call has tags for it, the service's action for tagging is needed as well.
	made
	// madeInside is created by a call that is itself judged on the parent, so only that second action is judged on it.
	madeInside
)

func (o operand) made() operand       { o.use = made; return o }
func (o operand) madeInside() operand { o.use = madeInside; return o }

// permissions lists the needs of each action, first its own. One that is not listed needs itself, on *.
// `make iam-reference` checks them against AWS's service reference.
type permissions map[string][]need

func newPermissions() permissions {
	p := permissions{}
	p.addEC2()
	p.addEKS()
	p.addELB()
	p.addIAM()
	p.addOthers()
	return p
}

func (p permissions) add(service, actions string, on ...operand) {
	for action := range strings.FieldsSeq(actions) {
		p[service+":"+action] = []need{{action: service + ":" + action, on: on, keys: map[string]string{}}}
	}
}

func (p permissions) key(service, actions, key, param string) {
	for action := range strings.FieldsSeq(actions) {
		p[service+":"+action][0].keys[key] = param
	}
}

// also adds what a service checks or calls with the caller's rights.
func (p permissions) also(action string, needs ...need) { p[action] = append(p[action], needs...) }

func onRole(action, param string) need {
	return need{action: action, on: []operand{{kind: "iam:role", param: param}}, when: param}
}

func passRole(param, service string) need {
	pass := onRole("iam:PassRole", param)
	pass.fixed = map[string]string{keyPassedTo: service}
	return pass
}

// linkedRole is what a service needs the first time that an account uses it. Here every time is the first.
func linkedRole(service, name string) []need {
	return []need{{
		action: "iam:CreateServiceLinkedRole", fixed: map[string]string{"iam:AWSServiceName": service},
		on: []operand{{kind: "iam:role", name: "aws-service-role/" + service + "/" + name}},
	}}
}

// taggingActions are what tagging at creation needs. The first two also have the key CreateAction.
func taggingActions() map[string]string {
	return map[string]string{
		serviceEC2: "CreateTags", serviceELB: "AddTags", serviceEKS: "TagResource", serviceEvents: "TagResource",
		serviceLogs: "TagResource", serviceSQS: "TagQueue", "iam:role": "TagRole", "iam:instance-profile": "TagInstanceProfile",
		"iam:oidc-provider": "TagOpenIDConnectProvider",
	}
}

func (p permissions) addEC2() {
	of := func(kind, param string) operand { return operand{kind: "ec2:" + kind, param: param} }
	create := func(kind string) operand { return operand{kind: "ec2:" + kind, name: "*", use: made} }
	add := func(actions string, on ...operand) { p.add(serviceEC2, actions, on...) }
	vpc, subnet, table := of("vpc", "VpcId"), of("subnet", "SubnetId"), of("route-table", "RouteTableId")
	gateway, address, group := of("internet-gateway", "InternetGatewayId"), of("elastic-ip", "AllocationId"), of("security-group", "GroupId")

	add("CreateVpc", create("vpc"))
	add("DeleteVpc ModifyVpcAttribute DescribeVpcAttribute GetSecurityGroupsForVpc", vpc)
	add("CreateSubnet", create("subnet"), vpc)
	add("DeleteSubnet ModifySubnetAttribute", subnet)
	add("CreateInternetGateway", create("internet-gateway"))
	add("AttachInternetGateway DetachInternetGateway", gateway, vpc)
	add("DeleteInternetGateway", gateway)
	add("AllocateAddress", create("elastic-ip"))
	add("ReleaseAddress", address)
	add("CreateNatGateway", create("natgateway"), subnet, address)
	add("DeleteNatGateway", of("natgateway", "NatGatewayId"))
	add("CreateRouteTable", create("route-table"), vpc)
	add("DeleteRouteTable CreateRoute ReplaceRoute DeleteRoute", table)
	add("AssociateRouteTable", table, subnet)
	add("ReplaceRouteTableAssociation", table, of("subnet", "AssociationId"))
	add("CreateEgressOnlyInternetGateway", create("egress-only-internet-gateway"), vpc)
	add("DeleteEgressOnlyInternetGateway", of("egress-only-internet-gateway", "EgressOnlyInternetGatewayId"))
	add("CreateVpcEndpoint", create("vpc-endpoint"), vpc, subnet, table, of("security-group", "SecurityGroupId"))
	p.also("ec2:CreateVpcEndpoint", need{action: "route53:AssociateVPCWithHostedZone", on: []operand{{kind: "route53:hostedzone", name: "*"}}, when: "PrivateDnsEnabled"})
	add("ModifyVpcEndpoint", of("vpc-endpoint", "VpcEndpointId"), of("subnet", "AddSubnetId"), of("route-table", "AddRouteTableId"), of("security-group", "AddSecurityGroupId"))
	add("DeleteVpcEndpoints", of("vpc-endpoint", "VpcEndpointId"))
	add("CreateSecurityGroup", create("security-group"), vpc)
	add("AuthorizeSecurityGroupIngress AuthorizeSecurityGroupEgress", group, create("security-group-rule").madeInside())
	add("DeleteSecurityGroup RevokeSecurityGroupIngress RevokeSecurityGroupEgress", group)
	add("DeleteNetworkInterface", of("network-interface", "NetworkInterfaceId"))
	add("CreateVolume", create("volume"), of("snapshot", "SnapshotId"))
	add("DeleteVolume ModifyVolume", of("volume", "VolumeId"))
	add("CreateLaunchTemplate", create("launch-template"))
	add("CreateLaunchTemplateVersion DeleteLaunchTemplate", of("launch-template", "LaunchTemplateId"))
	add("RunInstances", create("instance"), create("volume"), create("network-interface"),
		of("image", "ImageId"), of("key-pair", "KeyName"), subnet, of("security-group", "SecurityGroupId"), of("launch-template", "LaunchTemplate.LaunchTemplateId"))
	add("TerminateInstances ModifyInstanceAttribute", of("instance", "InstanceId"))
	p.key(serviceEC2, "ModifyInstanceAttribute", "ec2:Attribute/SourceDestCheck", "SourceDestCheck.Value")
	add("CreateTags DeleteTags", of("", "ResourceId"))
}

func (p permissions) addEKS() {
	of := func(kind, param string) operand { return operand{kind: "eks:" + kind, param: param} }
	add := func(actions string, on ...operand) { p.add(serviceEKS, actions, on...) }
	cluster, group, addon := of("cluster", "cluster"), of("nodegroup", "nodegroupName"), of("addon", "addonName")
	entry, association := of("access-entry", "principalArn"), of("podidentityassociation", "associationId")

	add("CreateCluster", of("cluster", "name").madeInside())
	p.also("eks:CreateCluster", append(linkedRole("eks.amazonaws.com", "AWSServiceRoleForAmazonEKS"), passRole("roleArn", "eks.amazonaws.com"))...)
	add("DescribeCluster DeleteCluster UpdateClusterConfig UpdateClusterVersion ListInsights DescribeInsight StartInsightsRefresh "+
		"DescribeInsightsRefresh ListNodegroups ListAddons ListAccessEntries ListPodIdentityAssociations ListFargateProfiles", cluster)
	p.also("eks:CreateCluster", passRole("computeConfig.nodeRoleArn", "eks.amazonaws.com"))
	add("AssociateEncryptionConfig ListIdentityProviderConfigs", cluster)
	for _, action := range []string{"kms:DescribeKey", "kms:CreateGrant"} {
		const param = "encryptionConfig.provider.keyArn"
		onKey := need{action: action, on: []operand{{kind: "kms:key", param: param}}, when: param}
		p.also("eks:CreateCluster", onKey)
		p.also("eks:AssociateEncryptionConfig", onKey)
	}
	add("AssociateIdentityProviderConfig", cluster, of("identityproviderconfig", "oidc.identityProviderConfigName").madeInside())
	add("DescribeIdentityProviderConfig DisassociateIdentityProviderConfig", of("identityproviderconfig", "identityProviderConfig.name"))
	add("CreateFargateProfile", cluster, of("fargateprofile", "fargateProfileName").madeInside())
	p.also("eks:CreateFargateProfile", append(linkedRole("eks-fargate.amazonaws.com", "AWSServiceRoleForAmazonEKSForFargate"),
		passRole("podExecutionRoleArn", "eks.amazonaws.com"), onRole("iam:GetRole", "podExecutionRoleArn"))...)
	add("ListUpdates DescribeUpdate", cluster, group, addon)
	add("TagResource UntagResource ListTagsForResource", of("", "resourceArn"))

	add("CreateNodegroup", cluster, group.madeInside())
	p.also("eks:CreateNodegroup", linkedRole("eks-nodegroup.amazonaws.com", "AWSServiceRoleForAmazonEKSNodegroup")...)
	p.also("eks:CreateNodegroup", passRole("nodeRole", "eks.amazonaws.com"), onRole("iam:GetRole", "nodeRole"),
		onRole("iam:ListAttachedRolePolicies", "nodeRole"), need{action: "ec2:DescribeSubnets"},
		need{action: "iam:GetRole", on: []operand{{kind: "iam:role", name: "AWSServiceRoleForAmazonEKSNodegroup"}}})
	add("DescribeNodegroup DeleteNodegroup UpdateNodegroupConfig UpdateNodegroupVersion", group)
	add("DescribeFargateProfile DeleteFargateProfile", of("fargateprofile", "fargateProfileName"))

	add("CreateAddon", cluster, addon.madeInside())
	add("DescribeAddon DeleteAddon UpdateAddon", addon)
	for _, action := range []string{"eks:CreateAddon", "eks:UpdateAddon"} {
		p.also(action, passRole("serviceAccountRoleArn", "eks.amazonaws.com"), passRole("podIdentityAssociations.roleArn", podsPrincipal))
	}

	add("CreateAccessEntry", cluster, entry.madeInside())
	p.key(serviceEKS, "CreateAccessEntry", "eks:principalArn", "principalArn")
	add("DescribeAccessEntry UpdateAccessEntry DeleteAccessEntry AssociateAccessPolicy DisassociateAccessPolicy ListAssociatedAccessPolicies", entry)
	p.key(serviceEKS, "AssociateAccessPolicy DisassociateAccessPolicy", "eks:policyArn", "policyArn")

	add("CreatePodIdentityAssociation", cluster, operand{kind: association.kind, name: "*", use: madeInside})
	add("DescribePodIdentityAssociation UpdatePodIdentityAssociation DeletePodIdentityAssociation", association)
	for _, action := range []string{"eks:CreatePodIdentityAssociation", "eks:UpdatePodIdentityAssociation"} {
		p.also(action, passRole("roleArn", podsPrincipal), onRole("iam:GetRole", "roleArn"))
	}
}

func (p permissions) addELB() {
	of := func(kind, param string) operand { return operand{kind: serviceELB + ":" + kind, param: param} }
	add := func(actions string, on ...operand) { p.add(serviceELB, actions, on...) }
	balancer, classic, listener := of("loadbalancer", "LoadBalancerArn"), of("loadbalancer", "LoadBalancerName"), of("listener", "ListenerArn")

	add("CreateLoadBalancer", of("loadbalancer", "Name").made(), classic.made())
	p.also(serviceELB+":CreateLoadBalancer", append(linkedRole("elasticloadbalancing.amazonaws.com", "AWSServiceRoleForElasticLoadBalancing"),
		need{action: "ec2:DescribeAccountAttributes"}, need{action: "ec2:DescribeInternetGateways"})...)
	add("DeleteLoadBalancer ModifyLoadBalancerAttributes", balancer, classic)
	add("SetSubnets SetSecurityGroups SetIpAddressType ModifyCapacityReservation ModifyIpPools", balancer)
	add("CreateTargetGroup", of("targetgroup", "Name").made())
	add("DeleteTargetGroup ModifyTargetGroup ModifyTargetGroupAttributes RegisterTargets DeregisterTargets", of("targetgroup", "TargetGroupArn"))
	add("CreateListener", balancer, of("listener", "LoadBalancerArn").madeInside())
	add("DeleteListener ModifyListener ModifyListenerAttributes AddListenerCertificates RemoveListenerCertificates", listener)
	add("CreateRule", listener, of("listener-rule", "ListenerArn").madeInside())
	add("DeleteRule ModifyRule", of("listener-rule", "RuleArn"))
	add("SetRulePriorities", of("listener-rule", "RulePriorities.RuleArn"))
	add("AddTags RemoveTags", of("", "ResourceArns"), of("loadbalancer", "LoadBalancerNames"))
}

func (p permissions) addIAM() {
	of := func(kind, param string) operand { return operand{kind: "iam:" + kind, param: param} }
	add := func(actions string, on ...operand) { p.add(serviceIAM, actions, on...) }
	role, profile := of("role", "RoleName"), of("instance-profile", "InstanceProfileName")

	add("CreateRole", role.made())
	add("GetRole DeleteRole TagRole UntagRole UpdateAssumeRolePolicy PutRolePolicy GetRolePolicy DeleteRolePolicy ListRolePolicies "+
		"AttachRolePolicy DetachRolePolicy ListAttachedRolePolicies ListInstanceProfilesForRole PutRolePermissionsBoundary", role)
	p.key(serviceIAM, "AttachRolePolicy DetachRolePolicy", "iam:PolicyARN", "PolicyArn")
	p.key(serviceIAM, "CreateRole PutRolePermissionsBoundary", "iam:PermissionsBoundary", "PermissionsBoundary")
	add("CreateServiceLinkedRole", of("role", "AWSServiceName").made())
	p.key(serviceIAM, "CreateServiceLinkedRole", "iam:AWSServiceName", "AWSServiceName")
	add("CreateInstanceProfile", profile.made())
	add("GetInstanceProfile DeleteInstanceProfile TagInstanceProfile UntagInstanceProfile AddRoleToInstanceProfile RemoveRoleFromInstanceProfile", profile)
	p.also("iam:AddRoleToInstanceProfile", passRole("RoleName", ec2Principal))
	add("GetUser", of("user", "UserName"))
	add("GetPolicy", of("policy", "PolicyArn"))
	add("CreateOpenIDConnectProvider", of("oidc-provider", "Url").made())
	add("GetOpenIDConnectProvider DeleteOpenIDConnectProvider TagOpenIDConnectProvider UntagOpenIDConnectProvider AddClientIDToOpenIDConnectProvider", of("oidc-provider", "OpenIDConnectProviderArn"))
	add("SimulatePrincipalPolicy", of("", "PolicySourceArn"))
}

func (p permissions) addOthers() {
	p.add(serviceRoute53, "GetHostedZone ListResourceRecordSets ChangeResourceRecordSets", operand{kind: "route53:hostedzone", param: "id"})
	p.key(serviceRoute53, "ChangeResourceRecordSets", "route53:ChangeResourceRecordSetsRecordTypes", "Changes.Type")
	p.add(serviceRoute53, "ListTagsForResource ListTagsForResources",
		operand{kind: "route53:hostedzone", param: "id"}, operand{kind: "route53:hostedzone", param: "ResourceIds.ResourceId"})
	p.add(serviceRoute53, "GetChange", operand{kind: "route53:change", param: "id"})

	p.add(serviceQuotas, "GetServiceQuota", operand{kind: "servicequotas:quota", param: "QuotaCode"})

	p.add("cloudformation", "DescribeStacks ListStackResources", operand{kind: "cloudformation:stack", param: "StackName"})
	p.add(serviceKMS, "DescribeKey", operand{kind: "kms:key", param: "KeyId"})
	p.add(serviceSSM, "GetParameter", operand{kind: "ssm:parameter", param: "Name"})
	queue := operand{kind: "sqs:queue", param: "QueueName"}
	p.add(serviceSQS, "CreateQueue", queue.made())
	p.add(serviceSQS, "GetQueueUrl", queue)
	p.add(serviceSQS, "DeleteQueue GetQueueAttributes SetQueueAttributes ListQueueTags TagQueue UntagQueue ReceiveMessage DeleteMessage",
		operand{kind: queue.kind, param: "QueueUrl"})
	p[serviceSQS+":DeleteMessageBatch"] = p[serviceSQS+":DeleteMessage"]

	rule := operand{kind: "events:rule-on-default-event-bus", param: "Name"}
	p.add(serviceEvents, "PutRule", rule.made())
	p.add(serviceEvents, "DescribeRule DeleteRule", rule)
	p.add(serviceEvents, "PutTargets RemoveTargets ListTargetsByRule", operand{kind: rule.kind, param: "Rule"})
	p.add(serviceEvents, "TagResource UntagResource ListTagsForResource", operand{kind: rule.kind, param: "ResourceARN"})

	group := operand{kind: "logs:log-group", param: "logGroupName"}
	p.add(serviceLogs, "CreateLogGroup", group.made())
	p.add(serviceLogs, "DeleteLogGroup PutRetentionPolicy AssociateKmsKey DisassociateKmsKey", group)
	p.add(serviceLogs, "TagResource UntagResource ListTagsForResource", operand{kind: group.kind, param: "resourceArn"})
}
