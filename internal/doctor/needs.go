package doctor

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/deploy"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/iampolicy"
)

// need is one call that a statement in deploy/iam is there to allow. The needs are read from those files, so the two cannot part.
type need struct {
	purpose
	action string
	// when is the value of a condition key, where the statement lists several.
	when string
	// resources are examples, of which one is enough: a narrower policy than ours may know only some.
	resources []string
	keys      map[string][]string
}

// purpose says where a right comes from, and what fails without it.
type purpose struct {
	file, stops string
	level       api.FindingLevel
}

func (n need) String() string {
	if n.when == "" {
		return n.action
	}
	return n.action + " (" + n.when + ")"
}

const controllersFile = "controllers.json"

func purposes(record cluster.Record) []purpose {
	all := []purpose{{"base.json", "an apply", api.FindingBlocker}}
	if record.IsManaged() {
		all = append(all, purpose{"managed.json", "provisioning or an upgrade", api.FindingBlocker}, purpose{"destroy.json", "a destroy", api.FindingWarning},
			purpose{controllersFile, "a destroy, or Slipway's load balancers and volumes", api.FindingWarning})
	} else if slices.ContainsFunc(api.CloudControllers(), func(name api.Controller) bool { return record.WhyOff(name) == "" }) {
		all = append(all, purpose{controllersFile, "Slipway's controllers", api.FindingWarning})
	}
	all = append(all, purpose{optionsFile, "the spec's options", api.FindingBlocker}, purpose{suppliedFile, "the things of yours that the spec names", api.FindingBlocker})
	if record.WhyOff(api.ControllerRoute) == "" {
		all = append(all, purpose{"routes.json", "the route controller", api.FindingBlocker})
	}
	return all
}

func shipped(file string) (iampolicy.Document, error) {
	text, err := deploy.IAM.ReadFile("iam/" + file)
	var policy struct{ Statement iampolicy.Document }
	if err == nil {
		err = json.Unmarshal(text, &policy)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", file, err)
	}
	return policy.Statement, nil
}

// shippedKeys has the condition keys of all our policies, in lower case.
func shippedKeys() (map[string]bool, error) {
	files, err := deploy.IAM.ReadDir("iam")
	keys := map[string]bool{}
	for _, file := range files {
		policy, err := shipped(file.Name())
		if err != nil {
			return nil, err
		}
		for _, statement := range policy {
			for _, tests := range statement.Condition {
				for key := range tests {
					keys[strings.ToLower(key)] = true
				}
			}
		}
	}
	return keys, err
}

// needsOf lists what the worker needs in a cluster's own account.
func needsOf(record cluster.Record) (needs []need, err error) {
	for _, source := range purposes(record) {
		policy, err := shipped(source.file)
		if err != nil {
			return nil, err
		}
		for _, statement := range policy {
			if source.file != optionsFile && source.file != suppliedFile || features(record)[featureOf(statement.Sid)] {
				needs = append(needs, statementNeeds(record, source, statement)...)
			}
		}
	}
	needs = slices.DeleteFunc(needs, func(each need) bool { return !each.arises(record) })
	return append(needs, zoneNeeds(record, "")...), nil
}

// zoneNeeds are those in the hosted zones that are reached by one role, or else by none.
func zoneNeeds(record cluster.Record, roleARN string) (needs []need) {
	for _, zone := range record.HostedZones {
		if zone.RoleARN != roleARN || record.WhyOff(api.ControllerDNS) != "" {
			continue
		}
		for _, action := range []string{"route53:ChangeResourceRecordSets", "route53:ListResourceRecordSets"} {
			needs = append(needs, need{
				purpose: purpose{controllersFile, "the cluster's DNS records", api.FindingBlocker}, action: action, when: zone.Name,
				resources: []string{fmt.Sprintf("arn:%s:route53:::hostedzone/%s", record.Partition, zone.ID)}, keys: requestKeys(record, action),
			})
		}
	}
	return needs
}

func statementNeeds(record cluster.Record, source purpose, statement iampolicy.Statement) (needs []need) {
	for _, action := range statement.Action {
		base := need{purpose: source, action: action, resources: examples(record, action, statement.Resource), keys: requestKeys(record, action)}
		if slices.Contains([]string{"iam:CreateServiceLinkedRole", "iam:GetUser", "iam:GetOpenIDConnectProvider", "sts:DecodeAuthorizationMessage"}, action) {
			base.stops, base.level = "only some accounts, or the wording of errors", api.FindingWarning
		}
		if (record.Uses(cluster.OptionVPCEndpoints) || record.Uses(cluster.OptionPrivateCIDRs)) &&
			slices.Contains([]string{"ec2:CreateSecurityGroup", "ec2:AuthorizeSecurityGroupIngress"}, action) {
			base.stops, base.level = "the security groups of the spec's endpoints", api.FindingBlocker
		}
		variants := []need{base}
		for _, operator := range slices.Sorted(maps.Keys(statement.Condition)) {
			for _, key := range slices.Sorted(maps.Keys(statement.Condition[operator])) {
				variants = meeting(record, variants, operator, key, statement.Condition[operator][key])
			}
		}
		needs = append(needs, variants...)
	}
	return needs
}

// meeting gives each need a variant for each way to meet a condition.
func meeting(record cluster.Record, needs []need, operator, key string, values []string) (variants []need) {
	for _, each := range needs {
		for _, value := range values {
			variant := each
			variant.keys = maps.Clone(each.keys)
			switch family, _, _ := strings.Cut(key, "/"); {
			case operator == "Null" && value == "true":
			case operator == "Null":
				// The account's own policies may ask for the spec's tags, which come with ours.
				variant.keys[key] = []string{record.Spec.Name}
				for name, tag := range record.Tags() {
					if strings.HasSuffix(key, api.KeyClusterID) {
						variant.keys[family+"/"+name] = []string{tag}
					}
				}
				if family == "aws:RequestTag" {
					variant.keys["aws:TagKeys"] = record.Tags().Keys()
				}
			default:
				if variant.keys[key] = []string{example(record, value)}; len(values) > 1 {
					variant.when = value
				}
			}
			variants = append(variants, variant)
		}
	}
	return variants
}

var networkWrite = regexp.MustCompile(`^(Allocate|Associate|Attach|Create|Delete|Detach|Modify|Release|Replace)(Vpc|Subnet|InternetGateway|NatGateway|Route|Address)`)

// arises reports whether a spec can lead to the call.
func (n need) arises(record cluster.Record) bool {
	service, operation, _ := strings.Cut(n.action, ":")
	switch {
	case n.action == "sts:GetCallerIdentity": // No policy can deny it.
		return false
	case service == "route53": // See zoneNeeds.
		return operation == "ListHostedZones" && len(record.Spec.DNS.Zones) > 0
	case strings.HasSuffix(n.when, ".cn"):
		return record.Partition == "aws-cn"
	case service == "eks":
		// An imported cluster's support is shown only if it can be read.
		return record.IsEKS() && (record.IsManaged() || operation != "DescribeClusterVersions")
	case n.action == "iam:PassRole" && !record.IsManaged():
		return record.IsEKS() && strings.HasPrefix(n.when, "pods.")
	case service == "ec2" && record.Spec.Network.Existing():
		return !networkWrite.MatchString(operation) && !networkWrite.MatchString(n.when)
	default:
		return true
	}
}

// requestKeys are those that every request has. The global services are called in one region of each partition.
func requestKeys(record cluster.Record, action string) map[string][]string {
	region := record.Spec.AWS.Region
	if global := record.GlobalRegion(); global != "" && (strings.HasPrefix(action, "iam:") || strings.HasPrefix(action, "route53:")) {
		region = global
	}
	return map[string][]string{"aws:RequestedRegion": {region}}
}

func examples(record cluster.Record, action string, patterns []string) (resources []string) {
	for _, pattern := range patterns {
		resources = append(resources, example(record, pattern))
	}
	resources = slices.Compact(resources)
	if !slices.Equal(resources, []string{"*"}) {
		return resources
	}
	// Where our policies say *, the account's may name the region, or the cluster.
	switch service, _, _ := strings.Cut(action, ":"); service {
	case "eks":
		resources = append(resources, record.ClusterARN())
		for _, kind := range []string{"nodegroup", "addon", "access-entry", "podidentityassociation"} {
			resources = append(resources, record.ARN(service, kind+"/"+record.Spec.EKSName()+"/example/example"))
		}
	case "iam":
		resources = append(resources, record.RoleARN(cluster.PurposeNode))
	case "ec2", "elasticloadbalancing":
		resources = append(resources, record.ARN(service, "*"))
	}
	return resources
}

// example makes an ARN of the cluster's that fits a pattern. Any other text stays as it is.
func example(record cluster.Record, pattern string) string {
	fields := strings.SplitN(pattern, ":", 6)
	if len(fields) < 6 {
		return pattern
	}
	fields[1] = record.Partition
	fields[3] = strings.ReplaceAll(fields[3], "*", record.Spec.AWS.Region)
	fields[4] = strings.ReplaceAll(fields[4], "*", record.Spec.AWS.AccountID)
	if kind, _, _ := strings.Cut(fields[5], "/"); fields[2] == "iam" && strings.HasSuffix(fields[5], cluster.NamePrefix+"*") {
		fields[5] = kind + record.IAMPath() + cluster.NamePrefix + "*"
	}
	fields[5] = strings.NewReplacer(cluster.NamePrefix+"*", record.Name("example"), "/aws/eks/*", "/aws/eks/"+record.Spec.EKSName()+"/cluster",
		"policy/*", "policy/AmazonEKSClusterPolicy", "*", "example").Replace(fields[5])
	return strings.Join(fields, ":")
}
