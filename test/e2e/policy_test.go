package e2e

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
	"github.com/slipway-eks/slipway/test/harness"
)

// actionsInSource goes by the SDK's input types, which every call with a parameter names.
func actionsInSource(t *testing.T) map[string]bool {
	services := map[string]string{"cloudwatchlogs": "logs", "eventbridge": "events", "elasticloadbalancingv2": "elasticloadbalancing"}
	imports := regexp.MustCompile(`(?m)^\s*(\w+ )?"github.com/aws/aws-sdk-go-v2/service/(\w+)"`)
	actions := map[string]bool{}
	require.NoError(t, filepath.WalkDir(filepath.Join(harness.Root(), "internal"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "sandbox" {
			return filepath.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source := string(harness.Must(os.ReadFile(path))(t))
		for _, imported := range imports.FindAllStringSubmatch(source, -1) {
			name := cmp.Or(strings.TrimSpace(imported[1]), imported[2])
			for _, input := range regexp.MustCompile(`\b`+name+`\.(\w+)Input\b`).FindAllStringSubmatch(source, -1) {
				// SQS judges a batch as its single calls.
				actions[cmp.Or(services[imported[2]], imported[2])+":"+strings.TrimSuffix(input[1], "Batch")] = true
			}
		}
		return nil
	}))
	return actions
}

// Every other test checks the calls that it has seen. This one covers those that no test provokes, and finds rights that nothing uses.
func TestMainPathPoliciesAllowExactlyWhatIsCalled(t *testing.T) {
	needed := actionsInSource(t)
	for _, action := range []string{
		"sts:AssumeRole", "sts:GetCallerIdentity", // The SDK builds their inputs.
		"freetier:GetAccountPlanState",     // It is called without a client of the SDK's.
		"iam:PassRole", "ec2:RunInstances", // EKS checks these on the caller.
		"kms:CreateGrant",                                              // And this, for a key.
		"route53:AssociateVPCWithHostedZone",                           // So does EC2, for an endpoint's private name.
		"ec2:DescribeAccountAttributes", "ec2:GetSecurityGroupsForVpc", // So does ELB.
		"ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer", // So does ECR's registry.
	} {
		needed[action] = true
	}
	require.ElementsMatch(t, slices.Collect(maps.Keys(needed)), slices.Collect(maps.Keys(harness.AllowedActions(t))))
	for name, policy := range harness.WorkerPolicies(t) {
		require.LessOrEqual(t, len(policy.String()), 6144, "IAM's limit on %s", name)
	}
}

func TestWorkerTakesItsCredentialsFromASecret(t *testing.T) {
	w := newWorld(t)
	other, home := world{harness.New(t), t}, w.selfManaged("keys")
	require.Contains(t, w.Fails(2, "slipway", "worker", "--cloud-provider", "gce"), `no cloud provider "gce"; there is aws`)
	require.Contains(t, w.Fails(2, "slipway", "worker", "--controllers", "dsn"), `"dsn" is not one of service, dns`)

	settings := w.File("cloud.yaml", "credentials: {secret: default/aws, kubeContext: lab}")
	worker := w.StartWorker("", "--cloud-config", settings, "--controllers=-volume")
	spec := imported("lab", "kubeContext: lab")
	require.Contains(t, w.refused(api.CredentialsUnavailable, spec), "reading the Secret default/aws")

	keys := other.Worker().Credentials
	home.Kubectl("create", "secret", "generic", "aws", "--from-literal", "AWS_ACCESS_KEY_ID="+keys.AccessKeyID,
		"--from-literal", "AWS_SECRET_ACCESS_KEY="+keys.SecretAccessKey+"\n", "--from-literal", "AWS_SESSION_TOKEN="+keys.SessionToken)
	require.Equal(t, other.ID, w.apply(spec).AccountID)
	w.AwaitController("lab", api.ControllerVolume, false, "--controllers leaves it out")
	require.NotContains(t, worker.Log(), keys.SecretAccessKey)
	isSlipways := func(call awsfront.Request) bool { return call.App == awscloud.AppID }
	require.True(t, slices.ContainsFunc(other.Calls(), isSlipways))
	require.False(t, slices.ContainsFunc(w.Calls(), isSlipways), "the keys in the environment are not used")
}

func TestADenialIsOutwaitedForAWhileAndThenNamed(t *testing.T) {
	w := newWorld(t)
	w.StartWorker("timeouts: {retry: 1s}")
	w.Inject(awsfront.Fault{Kind: awsfront.StaleTags, Action: "ModifyVpcAttribute", Count: 2})
	w.Inject(awsfront.Fault{Kind: awsfront.StaleTags, Action: "CreateSubnet"})
	require.Contains(t, w.refused(api.AccessDenied, managed("late", "")), "ec2:CreateSubnet on resource: arn:aws:ec2:us-east-1:"+w.ID+":vpc/")
	require.Equal(t, api.PhaseDegraded, w.Status("late").Phase)
}
