package aws_test

import (
	"context"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
)

func TestOnlyECRsOwnHostsGetALogin(t *testing.T) {
	t.Parallel()
	account := newAccount(t)
	for host, region := range map[string]string{
		"111122223333.dkr.ecr.us-east-1.amazonaws.com":              "us-east-1",
		"111122223333.dkr.ecr-fips.us-west-2.amazonaws.com":         "us-west-2",
		"111122223333.dkr-ecr.eu-west-1.on.aws":                     "eu-west-1",
		"111122223333.dkr.ecr.s3.amazonaws.com":                     "",
		"111122223333.dkr.ecr.s3-us-west-2.amazonaws.com":           "",
		"111122223333.dkr.ecr.us-east-1.amazonaws.com.example.test": "",
		"public.ecr.aws": "",
	} {
		var asked string
		pool := awscloud.NewPool(func(_ context.Context, region string) (aws.Config, error) {
			asked = region
			return account.AWSConfig(), nil
		})
		username, password, err := pool.ECRLogin(t.Context(), host)
		require.NoError(t, err, host)
		assert.Equal(t, region, asked, host)
		assert.Equal(t, region != "", username == "AWS" && password != "", host)
	}
}
