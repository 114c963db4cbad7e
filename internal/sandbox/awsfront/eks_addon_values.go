package awsfront

import (
	"encoding/json"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"
)

// addonSchema has a few of the settings that an add-on has at AWS. As there, it takes no other.
func addonSchema(name string) string {
	own := map[string]string{
		"coredns":    `"replicaCount": {"type": "integer"}, "corefile": {"type": "string"}, "autoScaling": {"type": "object"},`,
		"kube-proxy": `"mode": {"enum": ["iptables", "ipvs", "nftables"]},`,
		"vpc-cni": `"enableNetworkPolicy": {"type": "string"}, "env": {"type": "object", "additionalProperties": {"type": "string"}},
				"eniConfig": {"type": "object", "required": ["create", "region", "subnets"]},`,
		"aws-ebs-csi-driver": `"controller": {"type": "object"}, "node": {"type": "object"},`,
		"aws-efs-csi-driver": `"controller": {"type": "object"}, "node": {"type": "object"},`,
	}[name]
	return `{"$schema": "http://json-schema.org/draft-06/schema#", "$ref": "#/definitions/Addon", "definitions": {"Addon": {"type": "object",
		"additionalProperties": false, "properties": {` + own + `"resources": {"type": "object"}, "tolerations": {"type": "array"}}}}}`
}

func describeAddonConfiguration(_ eksCall, in *eks.DescribeAddonConfigurationInput) (*eks.DescribeAddonConfigurationOutput, error) {
	name := aws.ToString(in.AddonName)
	for _, kubernetes := range kubernetesVersions() {
		offer, offered := addonOffers(kubernetes)[name]
		if !offered || !slices.Contains(addonVersions(name, kubernetes), aws.ToString(in.AddonVersion)) {
			continue
		}
		out := &eks.DescribeAddonConfigurationOutput{AddonName: in.AddonName, AddonVersion: in.AddonVersion, ConfigurationSchema: new(addonSchema(name))}
		if offer.serviceAccount != "" {
			out.PodIdentityConfiguration = []types.AddonPodIdentityConfiguration{{ServiceAccount: &offer.serviceAccount, RecommendedManagedPolicies: []string{awsPolicyPrefix + offer.policy}}}
		}
		return out, nil
	}
	return nil, notFound("Addon %s has no such version", name)
}

// checkValues takes JSON or YAML.
func checkValues(name string, values *string) error {
	if aws.ToString(values) == "" {
		return nil
	}
	var schema, instance any
	compiler := jsonschema.NewCompiler()
	if err := json.Unmarshal([]byte(addonSchema(name)), &schema); err != nil {
		return err
	}
	if err := compiler.AddResource("urn:addon", schema); err != nil {
		return err
	}
	compiled, err := compiler.Compile("urn:addon")
	if err != nil {
		return err
	}
	if err = yaml.Unmarshal([]byte(*values), &instance); err == nil {
		err = compiled.Validate(instance)
	}
	if err != nil {
		return invalidParameter("ConfigurationValue provided in request is not supported: %v", err)
	}
	return nil
}
