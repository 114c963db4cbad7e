package steps

import (
	"context"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/connect"
	"github.com/slipway-eks/slipway/internal/incluster"
	"github.com/slipway-eks/slipway/internal/sandbox"
	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
	"github.com/slipway-eks/slipway/internal/sandbox/sandboxtest"
	"github.com/slipway-eks/slipway/internal/spec"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func TestASightingThatHasMissedStepsFails(t *testing.T) {
	account := sandboxtest.NewAccount(t, sandboxtest.SharedAWS(t))
	pool := awscloud.NewPool(func(context.Context, string) (aws.Config, error) { return account.AWSConfig(), nil })
	deployer := incluster.Deployer{Connections: &connect.Pool{AWS: pool}}
	record := cluster.Record{ID: "c1", Zones: []string{"us-east-1a", "us-east-1b"}, Spec: spec.WithDefaults(api.Spec{Name: "prod", AWS: api.AWS{Region: sandbox.Region, AccountID: account.ID}})}
	stored := cluster.Stored{Desired: cluster.Desired{Record: record.Derive()}}
	sightings, err := Sight(t.Context(), deployer, stored)
	require.NoError(t, err)
	require.NotEmpty(t, sightings)

	account.Inject(awsfront.Fault{Kind: awsfront.Error, Action: "DescribeVpcs", Code: "VpcLimitExceeded"})
	_, err = Sight(t.Context(), deployer, stored)
	require.Equal(t, api.QuotaExceeded, api.TypeOf(err), "events would stand in for the steps that come after the VPC")
}
