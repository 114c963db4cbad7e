package resource

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	eventtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"

	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Rule is the EventBridge rules that fill Karpenter's queue.
type Rule Cluster

// find returns a nil rule if it does not exist.
func (k Rule) find(ctx context.Context, name string) (rule *eventbridge.DescribeRuleOutput, tags cluster.Tags, err error) {
	rule, err = k.aws.Events.DescribeRule(ctx, &eventbridge.DescribeRuleInput{Name: &name})
	if err != nil {
		return nil, nil, wrap(awscloud.IgnoreNotFound(err), "reading the rule %s", name)
	}
	listed, err := k.aws.Events.ListTagsForResource(ctx, &eventbridge.ListTagsForResourceInput{ResourceARN: rule.Arn})
	if err != nil {
		return nil, nil, wrap(awscloud.IgnoreNotFound(err), "reading the tags of the rule %s", name)
	}
	return rule, awscloud.TagMap(listed.Tags, func(tag eventtypes.Tag) (key, value *string) { return tag.Key, tag.Value }), nil
}

// Ensure sends EC2's warnings to the queue.
func (k Rule) Ensure(ctx context.Context) error {
	for _, rule := range k.builtIns().Interruptions {
		name := k.record.Name(rule.Purpose)
		if err := k.ensureOne(ctx, name, rule); err != nil {
			return err
		}
		if err := k.ensureTarget(ctx, name, "karpenter", Queue(k).arn()); err != nil {
			return err
		}
	}
	return nil
}

// ruleSettings is how a rule should be.
type ruleSettings struct {
	// events says for people what the pattern matches.
	name, events string
	pattern      eventPattern
	state        eventtypes.RuleState
	tags         cluster.Tags
	isOurs       func(cluster.Tags) bool
}

type eventPattern struct {
	Source     []string `json:"source"`
	DetailType []string `json:"detail-type"`
	// Detail has, for a field, the matchers of which one must fit.
	Detail map[string][]map[string]string `json:"detail,omitempty"`
}

func patternOf(event blueprint.Interruption) eventPattern {
	return eventPattern{Source: []string{event.Source}, DetailType: []string{event.DetailType}}
}

// ensure returns the rule and its tags, if it was there already.
func (k Rule) ensure(ctx context.Context, want ruleSettings) (*eventbridge.DescribeRuleOutput, cluster.Tags, error) {
	what := thing{blueprint.KindRule, want.name}
	put := func() error {
		text, err := json.Marshal(want.pattern)
		if err != nil {
			return err
		}
		return errOf(k.aws.Events.PutRule(ctx, &eventbridge.PutRuleInput{Name: &want.name, EventPattern: new(string(text)), State: want.state, Tags: toEventTags(want.tags)}))
	}
	live, have, err := k.find(ctx, want.name)
	switch {
	case err != nil:
		return nil, nil, err
	case live == nil:
		return nil, nil, k.create(what, want.events, put)
	case !want.isOurs(have):
		return nil, nil, notOurs(what)
	}
	var pattern eventPattern
	if live.State != want.state || cluster.DecodeWhole([]byte(aws.ToString(live.EventPattern)), &pattern) != nil || !reflect.DeepEqual(pattern, want.pattern) {
		err = k.update(what, "set it for "+want.events, put)
	}
	return live, have, err
}

func (k Rule) ensureOne(ctx context.Context, name string, want blueprint.Interruption) error {
	what, tags := thing{blueprint.KindRule, name}, k.record.TagsFor("rule/"+want.Purpose)
	live, have, err := k.ensure(ctx, ruleSettings{
		name: name, events: want.DetailType, pattern: patternOf(want),
		state: eventtypes.RuleStateEnabled, tags: tags, isOurs: k.record.Owns,
	})
	if live == nil || err != nil {
		return err
	}
	return k.retag(what, have, tags,
		func(set cluster.Tags) error {
			return errOf(k.aws.Events.TagResource(ctx, &eventbridge.TagResourceInput{ResourceARN: live.Arn, Tags: toEventTags(set)}))
		},
		func(keys []string) error {
			return errOf(k.aws.Events.UntagResource(ctx, &eventbridge.UntagResourceInput{ResourceARN: live.Arn, TagKeys: keys}))
		})
}

func toEventTags(tags cluster.Tags) []eventtypes.Tag {
	return awscloud.TagList(tags, func(key, value *string) eventtypes.Tag { return eventtypes.Tag{Key: key, Value: value} })
}

// targets needs no paging: a rule has five targets at most.
func (k Rule) targets(ctx context.Context, name string) ([]eventtypes.Target, error) {
	got, err := k.aws.Events.ListTargetsByRule(ctx, &eventbridge.ListTargetsByRuleInput{Rule: &name})
	return orEmpty(got).Targets, wrap(err, "listing the targets of the rule %s", name)
}

func (k Rule) ensureTarget(ctx context.Context, name, id, queue string) error {
	what := thing{blueprint.KindRule, name}
	if !k.toCome(what) {
		targets, err := whenVisible(ctx, k.scope, func() ([]eventtypes.Target, error) { return k.targets(ctx, name) })
		if err != nil || slices.ContainsFunc(targets, func(target eventtypes.Target) bool { return aws.ToString(target.Arn) == queue }) {
			return err
		}
	}
	return k.update(what, "send to its queue", func() error {
		put, err := k.aws.Events.PutTargets(ctx, &eventbridge.PutTargetsInput{
			Rule: &name, Targets: []eventtypes.Target{{Id: &id, Arn: &queue}},
		})
		if err == nil && len(put.FailedEntries) > 0 {
			return errors.New(aws.ToString(put.FailedEntries[0].ErrorMessage))
		}
		return err
	})
}

// List looks for the rules of the newest revision, since a destroy that has no record does not know the cluster's.
func (k Rule) List(ctx context.Context) (names []string, err error) {
	for _, rule := range blueprint.BuiltInsOf(cluster.NewestRevision).Interruptions {
		name := k.record.Name(rule.Purpose)
		_, tags, err := k.find(ctx, name)
		own, err := k.ifOwned(name, tags, err)
		if err != nil {
			return nil, err
		}
		names = append(names, own...)
	}
	return names, nil
}

// Delete removes the rule's targets first.
func (k Rule) Delete(ctx context.Context, name string) error {
	targets, err := k.targets(ctx, name)
	if err != nil {
		return err
	}
	if len(targets) > 0 {
		input := &eventbridge.RemoveTargetsInput{Rule: &name}
		for _, target := range targets {
			input.Ids = append(input.Ids, *target.Id)
		}
		if _, err := k.aws.Events.RemoveTargets(ctx, input); err != nil {
			return err
		}
	}
	_, err = k.aws.Events.DeleteRule(ctx, &eventbridge.DeleteRuleInput{Name: &name})
	if awscloud.Says(err, "has targets") {
		return lookAgain(err, "ValidationException")
	}
	return err
}
