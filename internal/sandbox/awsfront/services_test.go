package awsfront_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	eventtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/internal/sandbox/awsfront"
)

func TestQueuesRulesAndLogGroups(t *testing.T) {
	w := newWorld(t)
	ctx, name, tags := w.ctx, new("test"), map[string]string{"owner": "us"}

	queues := sqs.NewFromConfig(w.config)
	url := try(queues.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: name, Tags: tags, Attributes: map[string]string{"MessageRetentionPeriod": "300"}})).ok(t).QueueUrl
	attributes := try(queues.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: url, AttributeNames: []sqstypes.QueueAttributeName{"All"}})).ok(t).Attributes
	assert.Equal(t, "300", attributes["MessageRetentionPeriod"])
	assert.Equal(t, "arn:aws:sqs:us-east-1:"+w.ID+":test", attributes["QueueArn"])
	assert.Equal(t, tags, try(queues.ListQueueTags(ctx, &sqs.ListQueueTagsInput{QueueUrl: url})).ok(t).Tags)
	try(queues.DeleteQueue(ctx, &sqs.DeleteQueueInput{QueueUrl: url})).ok(t)
	_, err := queues.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: name})
	require.ErrorAs(t, err, new(*sqstypes.QueueDoesNotExist))

	events := eventbridge.NewFromConfig(w.config)
	rule := try(events.PutRule(ctx, &eventbridge.PutRuleInput{
		Name: name, EventPattern: new(`{"source":["aws.ec2"]}`), Tags: []eventtypes.Tag{{Key: new("owner"), Value: new("us")}},
	})).ok(t).RuleArn
	assert.Len(t, try(events.ListTagsForResource(ctx, &eventbridge.ListTagsForResourceInput{ResourceARN: rule})).ok(t).Tags, 1)
	try(events.PutTargets(ctx, &eventbridge.PutTargetsInput{Rule: name, Targets: []eventtypes.Target{{Id: name, Arn: new(attributes["QueueArn"])}}})).ok(t)
	try(events.DeleteRule(ctx, &eventbridge.DeleteRuleInput{Name: name})).refused(t, "ValidationException", "has targets")

	logs := cloudwatchlogs.NewFromConfig(w.config)
	try(logs.CreateLogGroup(ctx, &cloudwatchlogs.CreateLogGroupInput{LogGroupName: name, Tags: tags})).ok(t)
	try(logs.PutRetentionPolicy(ctx, &cloudwatchlogs.PutRetentionPolicyInput{LogGroupName: name, RetentionInDays: new(int32(30))})).ok(t)
	group := try(logs.DescribeLogGroups(ctx, nil)).ok(t).LogGroups[0]
	assert.EqualValues(t, 30, *group.RetentionInDays)
	assert.Equal(t, tags, try(logs.ListTagsForResource(ctx, &cloudwatchlogs.ListTagsForResourceInput{ResourceArn: group.LogGroupArn})).ok(t).Tags)
}

func TestRecordBatchesAreAtomic(t *testing.T) {
	w := newWorld(t)
	client := route53.NewFromConfig(w.config)
	zone := try(client.CreateHostedZone(w.ctx, &route53.CreateHostedZoneInput{Name: new("example.com"), CallerReference: new("1")})).ok(t).HostedZone.Id
	assert.Regexp(t, `^/hostedzone/Z[A-Z0-9]{20}$`, *zone)
	record := func(action types.ChangeAction, name string, kind types.RRType, value string) types.Change {
		return types.Change{Action: action, ResourceRecordSet: &types.ResourceRecordSet{
			Name: &name, Type: kind, TTL: new(int64(300)), ResourceRecords: []types.ResourceRecord{{Value: &value}},
		}}
	}
	change := func(changes ...types.Change) result[*route53.ChangeResourceRecordSetsOutput] {
		return try(client.ChangeResourceRecordSets(w.ctx, &route53.ChangeResourceRecordSetsInput{HostedZoneId: zone, ChangeBatch: &types.ChangeBatch{Changes: changes}}))
	}
	names := func() (names []string) {
		pages := route53.NewListResourceRecordSetsPaginator(client, &route53.ListResourceRecordSetsInput{HostedZoneId: zone, MaxItems: new(int32(1))})
		for pages.HasMorePages() {
			names = append(names, *try(pages.NextPage(w.ctx)).ok(t).ResourceRecordSets[0].Name)
		}
		return names
	}
	wildcard := record("CREATE", "*.Example.com", "A", "192.0.2.1")

	change(wildcard, record("CREATE", "a.example.org", "A", "192.0.2.1")).refused(t, "InvalidChangeBatch", "not permitted in zone")
	assert.Equal(t, []string{"example.com.", "example.com."}, names())
	change(wildcard).ok(t)
	assert.Equal(t, []string{"example.com.", "example.com.", `\052.example.com.`}, names())
	change(wildcard).refused(t, "InvalidChangeBatch", "already exists")
	change(record("UPSERT", "*.example.com", "CNAME", "example.org")).refused(t, "InvalidChangeBatch", "CNAME")
	change(record("DELETE", "*.example.com", "A", "192.0.2.2")).refused(t, "InvalidChangeBatch", "do not match")
	try(client.DeleteHostedZone(w.ctx, &route53.DeleteHostedZoneInput{Id: zone})).refused(t, "HostedZoneNotEmpty", "")
	change(record("DELETE", `\052.example.com.`, "A", "192.0.2.1")).ok(t)
	assert.Len(t, try(client.ListHostedZones(w.ctx, nil)).ok(t).HostedZones, 1)
	try(client.DeleteHostedZone(w.ctx, &route53.DeleteHostedZoneInput{Id: zone})).ok(t)
}

func TestWritesReachAQueueAsEventsAlsoLateAndTwice(t *testing.T) {
	w := newWorld(t)
	queues, events, name := sqs.NewFromConfig(w.config), eventbridge.NewFromConfig(w.config), new("trail")
	url := try(queues.CreateQueue(w.ctx, &sqs.CreateQueueInput{QueueName: name})).ok(t).QueueUrl
	try(events.PutRule(w.ctx, &eventbridge.PutRuleInput{
		Name: name, EventPattern: new(`{"source": ["aws.ec2"], "detail-type": ["AWS API Call via CloudTrail"], "detail": {"eventName": [{"prefix": "Modify"}]}}`),
	})).ok(t)
	try(events.PutTargets(w.ctx, &eventbridge.PutTargetsInput{Rule: name, Targets: []eventtypes.Target{{Id: name, Arn: new("arn:aws:sqs:us-east-1:" + w.ID + ":trail")}}})).ok(t)
	w.Inject(awsfront.Fault{Kind: awsfront.NoTrail, Action: "ModifyVpcAttribute", Count: 1})
	w.Inject(awsfront.Fault{Kind: awsfront.LateEvents, Delay: 100 * time.Millisecond})
	unlogged, logged := w.vpc(), w.vpc()
	w.enableHostnames(unlogged)
	w.enableHostnames(logged)
	for range 2 {
		got := try(queues.ReceiveMessage(w.ctx, &sqs.ReceiveMessageInput{QueueUrl: url, WaitTimeSeconds: 20})).ok(t).Messages
		require.Len(t, got, 1)
		assert.Contains(t, *got[0].Body, *logged)
	}
}
