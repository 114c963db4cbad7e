package aws_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
)

// transport stands in for the network, so that these tests can run on a fake clock.
type transport func(*http.Request) (*http.Response, error)

func (do transport) Do(request *http.Request) (*http.Response, error) { return do(request) }

func reply(status int, body string) (*http.Response, error) {
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func poolOver(do transport) *awscloud.Pool {
	return awscloud.NewPool(func(context.Context, string) (aws.Config, error) {
		return aws.Config{
			HTTPClient: do, BaseEndpoint: new("http://127.0.0.1"), Credentials: credentials.NewStaticCredentialsProvider("key", "secret", ""),
		}, nil
	})
}

// obliging takes any role, and lists nothing.
func obliging(request *http.Request) (*http.Response, error) {
	if !strings.Contains(request.Header.Get("Authorization"), "/sts/") {
		return reply(http.StatusOK, "")
	}
	return reply(http.StatusOK, `<Response><AssumeRoleResult><Credentials><AccessKeyId>key</AccessKeyId><SecretAccessKey>secret</SecretAccessKey>
		<SessionToken>token</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></Response>`)
}

func TestLimitersAreSharedByAccountAndService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := poolOver(obliging)
		seconds := func(account, region string, times int, call func(*awscloud.Session) error) float64 {
			session, err := pool.Session(t.Context(), awscloud.Target{Region: region, RoleARN: "arn:aws:iam::" + account + ":role/worker"})
			require.NoError(t, err)
			start := time.Now()
			for range times {
				require.NoError(t, call(session))
			}
			return time.Since(start).Round(time.Millisecond).Seconds()
		}
		zones := func(s *awscloud.Session) error { _, err := s.Route53.ListHostedZones(t.Context(), nil); return err }
		vpcs := func(s *awscloud.Session) error { _, err := s.EC2.DescribeVpcs(t.Context(), nil); return err }
		const one, two = "111111111111", "222222222222"

		require.Zero(t, seconds(one, "us-east-1", 5, zones))
		require.Equal(t, 1.0, seconds(one, "eu-west-1", 5, zones), "Route53 counts all regions together")
		pool.Reload(api.CredentialsUnavailable, awscloud.Target{Region: "us-east-1"})
		require.Equal(t, 1.0, seconds(one, "us-east-1", 5, zones), "a reload grants no new burst")
		require.Zero(t, seconds(two, "us-east-1", 5, zones), "another account")
		require.Zero(t, seconds(one, "us-east-1", 100, vpcs), "another service")
		require.Zero(t, seconds(one, "eu-west-1", 100, vpcs), "EC2 counts each region apart")
		require.Equal(t, 1.0, seconds(one, "eu-west-1", 20, vpcs))
	})
}

func TestEveryAttemptIsObserved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen []string
		pool := poolOver(func(request *http.Request) (*http.Response, error) {
			if len(seen) < 2 {
				return reply(http.StatusServiceUnavailable, `<Response><Errors><Error><Code>RequestLimitExceeded</Code></Error></Errors></Response>`)
			}
			return obliging(request)
		})
		pool.Observe = func(service, operation string, throttled bool) {
			seen = append(seen, fmt.Sprintf("%s %s %t", service, operation, throttled))
		}
		session, err := pool.Session(t.Context(), awscloud.Target{Region: "us-east-1"})
		require.NoError(t, err)
		_, err = session.EC2.CreateVpc(t.Context(), nil, awscloud.Once)
		require.NoError(t, err)
		_, err = session.Token(t.Context(), "prod")
		require.NoError(t, err)
		require.Equal(t, []string{"EC2 CreateVpc true", "EC2 CreateVpc true", "EC2 CreateVpc false"}, seen, "signing a token is no call")
	})
}

func TestCallThatIsNeverAnsweredEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		session, err := poolOver(func(request *http.Request) (*http.Response, error) {
			<-request.Context().Done()
			return nil, request.Context().Err()
		}).Session(t.Context(), awscloud.Target{Region: "us-east-1"})
		require.NoError(t, err)
		_, err = session.EC2.DescribeVpcs(t.Context(), nil)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Empty(t, api.TypeOf(awscloud.Classify(err)), "it must be retried")
	})
}
