package resource

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/iampolicy"
)

// Queue warns Karpenter of instances that are about to go.
type Queue Cluster

func (k Queue) queueName() string { return k.record.Name(cluster.PurposeInterruptions) }

func (k Queue) arn() string { return k.record.ARN("sqs", k.queueName()) }

// policy lets only the cluster's own rules send: a forged message would have Karpenter drain a node.
func (k Queue) policy() iampolicy.Document {
	var rules []string
	for _, rule := range k.builtIns().Interruptions {
		rules = append(rules, k.record.ARN("events", "rule/"+k.record.Name(rule.Purpose)))
	}
	return queuePolicy(k.arn(), rules)
}

func queuePolicy(arn string, rules []string) iampolicy.Document {
	queue := []string{arn}
	return iampolicy.Document{{
		Sid: "FromOurRules", Effect: iampolicy.Allow, Principal: map[string][]string{"Service": {"events.amazonaws.com"}},
		Action: []string{"sqs:SendMessage"}, Resource: queue,
		Condition: map[string]map[string][]string{"ArnEquals": {"aws:SourceArn": rules}},
	}, {
		Sid: "OnlyOverTLS", Effect: iampolicy.Deny, Principal: map[string][]string{"AWS": {"*"}},
		Action: []string{"sqs:*"}, Resource: queue,
		Condition: map[string]map[string][]string{"Bool": {"aws:SecureTransport": {"false"}}},
	}}
}

// find returns a nil url if the queue does not exist.
func (k Queue) find(ctx context.Context, name string) (url *string, tags cluster.Tags, err error) {
	got, err := k.aws.SQS.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &name})
	if err != nil {
		return nil, nil, wrap(awscloud.IgnoreNotFound(err), "looking for the queue %s", name)
	}
	listed, err := k.aws.SQS.ListQueueTags(ctx, &sqs.ListQueueTagsInput{QueueUrl: got.QueueUrl})
	if err != nil {
		return nil, nil, wrap(awscloud.IgnoreNotFound(err), "reading the tags of the queue %s", name)
	}
	return got.QueueUrl, cluster.Tags{}.With(listed.Tags), nil
}

// Ensure makes the queue that warns Karpenter of instances about to go.
func (k Queue) Ensure(ctx context.Context) error {
	name, tags := k.queueName(), k.record.TagsFor("queue")
	url, have, err := k.ensure(ctx, name, k.policy(), 5*time.Minute, tags, k.record.Owns)
	if url == nil || err != nil {
		return err
	}
	what := thing{blueprint.KindQueue, name}
	return k.retag(what, have, tags,
		func(set cluster.Tags) error {
			return errOf(k.aws.SQS.TagQueue(ctx, &sqs.TagQueueInput{QueueUrl: url, Tags: set}))
		},
		func(keys []string) error {
			return errOf(k.aws.SQS.UntagQueue(ctx, &sqs.UntagQueueInput{QueueUrl: url, TagKeys: keys}))
		})
}

// ensure returns the url and the tags of a queue that was there already.
func (k Queue) ensure(ctx context.Context, name string, policy iampolicy.Document, retention time.Duration, tags cluster.Tags, isOurs func(cluster.Tags) bool) (*string, cluster.Tags, error) {
	attributes := map[string]string{"MessageRetentionPeriod": fmt.Sprint(retention.Seconds()), "SqsManagedSseEnabled": "true", "Policy": policy.String()}
	what := thing{blueprint.KindQueue, name}
	url, have, err := k.find(ctx, name)
	switch {
	case err != nil:
		return nil, nil, err
	case url == nil:
		return nil, nil, k.create(what, "", func() error {
			// SQS keeps a deleted queue's name for a minute.
			return k.retry(ctx, awscloud.IsInUse, func() error {
				_, err := k.aws.SQS.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &name, Attributes: attributes, Tags: tags})
				return lookAgain(err, "QueueNameExists", "QueueAlreadyExists")
			})
		})
	case !isOurs(have):
		return nil, nil, notOurs(what)
	}
	got, err := k.aws.SQS.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
		QueueUrl: url, AttributeNames: []sqstypes.QueueAttributeName{sqstypes.QueueAttributeNameAll},
	})
	if err != nil || policy.Matches(got.Attributes["Policy"]) && got.Attributes["MessageRetentionPeriod"] == attributes["MessageRetentionPeriod"] {
		return url, have, wrap(err, "reading the queue %s", name)
	}
	return url, have, k.update(what, "restore its policy and retention", func() error {
		return errOf(k.aws.SQS.SetQueueAttributes(ctx, &sqs.SetQueueAttributesInput{QueueUrl: url, Attributes: attributes}))
	})
}

// List implements kind.
func (k Queue) List(ctx context.Context) ([]string, error) {
	_, tags, err := k.find(ctx, k.queueName())
	return k.ifOwned(k.queueName(), tags, err)
}

// Delete implements kind.
func (k Queue) Delete(ctx context.Context, name string) error {
	url, _, err := k.find(ctx, name)
	if url == nil {
		return err
	}
	_, err = k.aws.SQS.DeleteQueue(ctx, &sqs.DeleteQueueInput{QueueUrl: url})
	return err
}
