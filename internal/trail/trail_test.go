package trail

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/internal/cluster"
)

type audience struct {
	interests map[string]cluster.Interest
	listings  int
	mu        sync.Mutex
	told      map[string][]cluster.Hint
}

func (a *audience) Interests(context.Context) (map[string]cluster.Interest, error) {
	a.listings++
	return a.interests, nil
}

func (a *audience) Tell(_ context.Context, name string, hint cluster.Hint) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.told[name] = append(a.told[name], hint)
	return nil
}

func newAudience() *audience {
	return &audience{told: map[string][]cluster.Hint{}, interests: map[string]cluster.Interest{
		"ireland": {Account: "1", Region: "eu-west-1", Marks: []cluster.Mark{
			"ec2:rtb-0123456789abcdef0", "ec2:subnet-01234567", "eks:prod", "iam:slipway-prod-node-c1", "logs:/aws/eks/prod/cluster", "route53:Z123", "sqs:slipway-prod-interruptions-c1",
		}},
		"virginia": {Account: "1", Region: "us-east-1", Marks: []cluster.Mark{"eks:prod"}},
		"other":    {Account: "2", Region: "eu-west-1", Marks: []cluster.Mark{"eks:prod"}},
	}}
}

func receive(t *testing.T, r *router, region, service, rest string) {
	body := fmt.Sprintf(`{"detail": {"eventSource": "%s.amazonaws.com", "userIdentity": {"arn": "ana"}, %s}}`, service, rest)
	if parsed, foreign := parse(place{"1", region}, body); foreign {
		require.NoError(t, r.route(t.Context(), []event{parsed}))
	}
}

func TestAnEventReachesTheClustersThatItNames(t *testing.T) {
	for _, row := range []struct{ region, service, rest, cluster, mark string }{
		{"eu-west-1", "ec2", `"requestParameters": {"routeTableId": "rtb-0123456789abcdef0", "destinationCidrBlock": "0.0.0.0/0"}`, "ireland", "ec2:rtb-0123456789abcdef0"},
		{"eu-west-1", "ec2", `"requestParameters": {"resourcesSet": {"items": [{"resourceId": "subnet-01234567"}]}}`, "ireland", "ec2:subnet-01234567"},
		{"eu-west-1", "eks", `"requestParameters": {"resourceArn": "arn%3Aaws%3Aeks%3Aeu-west-1%3A1%3Anodegroup%2Fprod%2Fa%2Fb"}`, "ireland", "eks:prod"},
		{"us-east-1", "eks", `"requestParameters": {"name": "prod"}`, "virginia", "eks:prod"},
		{"us-east-1", "iam", `"requestParameters": {"roleName": "slipway-prod-node-c1", "policyArn": "a"}`, "ireland", "iam:slipway-prod-node-c1"},
		{"us-east-1", "route53", `"requestParameters": {"hostedZoneId": "/hostedzone/Z123"}`, "ireland", "route53:Z123"},
		{"eu-west-1", "logs", `"requestParameters": {"logGroupName": "/aws/eks/prod/cluster"}`, "ireland", "logs:/aws/eks/prod/cluster"},
		{"eu-west-1", "sqs", `"requestParameters": {"queueUrl": "https://sqs.example/1/slipway-prod-interruptions-c1"}`, "ireland", "sqs:slipway-prod-interruptions-c1"},
		{"eu-west-1", "eks", `"requestParameters": {"name": "production"}`, "", ""},
		{"eu-west-1", "eks", `"requestParameters": {"name": "prod"}, "errorCode": "AccessDenied"`, "", ""},
		{"eu-west-1", "eks", `"requestParameters": {"name": "prod"}, "userAgent": "aws-sdk-go-v2/1.40.0 api/eks#1.7 app/slipway m/E"`, "", ""},
		{"eu-west-1", "eks", `"requestParameters": null`, "", ""},
		{"eu-west-1", "eks", `not JSON`, "", ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			heard, want := newAudience(), map[string][]cluster.Hint{}
			receive(t, newRouter(heard, slog.Default()), row.region, row.service, row.rest)
			time.Sleep(time.Minute)
			if row.cluster != "" {
				want[row.cluster] = []cluster.Hint{{{Mark: cluster.Mark(row.mark), By: "ana"}}}
			}
			heard.mu.Lock()
			defer heard.mu.Unlock()
			assert.Equal(t, want, heard.told, row.rest)
		})
	}
}

func TestAStormIsMergedAndANewResourceIsFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		heard := newAudience()
		r := newRouter(heard, slog.Default())
		for range 6000 {
			receive(t, r, "eu-west-1", "eks", `"requestParameters": {"name": "prod"}`)
			time.Sleep(100 * time.Millisecond)
		}
		assert.Equal(t, 20, heard.listings)

		time.Sleep(time.Hour)
		receive(t, r, "eu-west-1", "eks", `"requestParameters": {"name": "new"}`)
		heard.interests["new"] = cluster.Interest{Account: "1", Region: "eu-west-1", Marks: []cluster.Mark{"eks:new"}}
		time.Sleep(2 * indexLifetime)
		require.NoError(t, r.route(t.Context(), nil))
		time.Sleep(time.Minute)
		heard.mu.Lock()
		defer heard.mu.Unlock()
		assert.Len(t, heard.told["ireland"], 14, "of 6,000 events in ten minutes")
		assert.Len(t, heard.told["new"], 1)
	})
}

func TestAWorkerThatStopsSendsWhatItHasGathered(t *testing.T) {
	heard := newAudience()
	r := newRouter(heard, slog.Default())
	ctx, stop := context.WithCancel(t.Context())
	require.NoError(t, r.route(ctx, []event{{place: place{"1", "eu-west-1"}, marks: []cluster.Mark{"eks:prod"}}}))
	stop()
	r.wait()
	assert.Len(t, heard.told["ireland"], 1)
}
