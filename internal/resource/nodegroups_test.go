package resource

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
	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// stuckGroup stands in for the network, so that hours can pass on a fake clock. It is the status of a group of 24 nodes.
type stuckGroup string

func (status stuckGroup) Do(*http.Request) (*http.Response, error) {
	body := fmt.Sprintf(`{"nodegroup": {"status": %q, "tags": {%q: "c1"}, "scalingConfig": {"desiredSize": 24, "maxSize": 24}}}`, status, api.KeyClusterID)
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func TestARetryWaitsForARollAsLongAsTheFirstAttempt(t *testing.T) {
	for status, want := range map[stuckGroup]time.Duration{"UPDATING": 3 * time.Hour, "CREATING": time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			session, err := awscloud.NewPool(func(context.Context, string) (aws.Config, error) {
				return aws.Config{
					HTTPClient: status, BaseEndpoint: new("http://127.0.0.1"), Credentials: credentials.NewStaticCredentialsProvider("key", "secret", ""),
				}, nil
			}).Session(t.Context(), awscloud.Target{Region: "us-east-1"})
			require.NoError(t, err)
			start := time.Now()
			_, err = NodeGroup(New(cluster.Record{ID: "c1", Spec: api.Spec{Name: "prod"}}, session, &Journal{})).
				Ensure(t.Context(), blueprint.NodeGroup{Spec: api.NodeGroup{Name: "main"}})
			require.Equal(t, api.NotReady, api.TypeOf(err), "%v", err)
			require.Equal(t, want, time.Since(start).Round(time.Minute), status)
		})
	}
}
