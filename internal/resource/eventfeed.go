package resource

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	eventtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// EventFeed is a cluster's share in the rule and the queue that bring a region's CloudTrail events. Its id is the region.
//
// Each cluster that uses them has a disabled rule as its ticket, so AWS itself knows when the last has left.
type EventFeed Cluster

const (
	feedResource = "drift-events"
	ticketPrefix = cluster.EventFeedName + "-for-"
)

// isShared stands in for the cluster's id on what belongs to no single cluster.
func isShared(tags cluster.Tags) bool {
	return tags[api.KeyResource] == feedResource && tags[api.KeyClusterID] == ""
}

// writePattern matches the calls that change or remove something. What others only make is not drift.
func writePattern() eventPattern {
	var verbs []map[string]string
	for verb := range strings.FieldsSeq("Add Associate Attach Authorize ChangeResourceRecordSets CreateLaunchTemplateVersion CreateRoute CreateTags " +
		"Delete Detach Disable Disassociate Modify Put Release Remove Replace Revoke Set Tag Untag Update") {
		verbs = append(verbs, map[string]string{"prefix": verb})
	}
	return eventPattern{
		Source:     []string{"aws.ec2", "aws.eks", "aws.events", "aws.iam", "aws.logs", "aws.route53", "aws.sqs"},
		DetailType: []string{"AWS API Call via CloudTrail"},
		// With data events, each deletion of one of the queue's own messages would make another.
		Detail: map[string][]map[string]string{"eventName": verbs, "eventCategory": {{"prefix": "Management"}}},
	}
}

func (k EventFeed) ticket() string { return ticketPrefix + k.record.ID }

// in has a journal of its own, since the rules and queues of two regions have the same names.
func (k EventFeed) in(ctx context.Context, region string) (EventFeed, error) {
	session, err := k.aws.In(ctx, region)
	record := k.record
	record.Spec.AWS.Region = region
	return EventFeed(New(record, session, &Journal{Dry: k.Dry, Seed: k.Seed})), err
}

// Ensure joins the feeds, or leaves them if the spec no longer asks for events.
func (k EventFeed) Ensure(ctx context.Context) error {
	if !k.record.Spec.Drift.Events {
		return Cluster(k).RemoveAll(ctx, blueprint.KindEventFeed)
	}
	for _, region := range k.record.EventRegions() {
		there, err := k.in(ctx, region)
		if err == nil {
			err = there.join(ctx)
		}
		for _, change := range there.Changes {
			change.Name += " in " + region
			k.Changes = append(k.Changes, change)
		}
		if err != nil {
			return wrap(err, "for drift.events in %s", region)
		}
	}
	return nil
}

// join takes the ticket first, so that a cluster which is leaving sees it, and a destroy finds what follows.
func (k EventFeed) join(ctx context.Context) error {
	const name = cluster.EventFeedName
	shared, queue := cluster.Tags(k.record.Spec.AWS.Tags).With(cluster.Tags{api.KeyResource: feedResource}), k.record.ARN("sqs", name)
	if _, _, err := Rule(k).ensure(ctx, ruleSettings{
		name: k.ticket(), events: "the cluster's share in " + name, pattern: eventPattern{Source: []string{"slipway"}, DetailType: []string{"never sent"}},
		state: eventtypes.RuleStateDisabled, tags: k.record.TagsFor(feedResource), isOurs: k.record.Owns,
	}); err != nil {
		return err
	}
	if _, _, err := Queue(k).ensure(ctx, name, queuePolicy(queue, []string{k.record.ARN("events", "rule/"+name)}), time.Hour, shared, isShared); err != nil {
		return err
	}
	if _, _, err := Rule(k).ensure(ctx, ruleSettings{
		name: name, events: "CloudTrail's writes", pattern: writePattern(), state: eventtypes.RuleStateEnabled, tags: shared, isOurs: isShared,
	}); err != nil {
		return err
	}
	return Rule(k).ensureTarget(ctx, name, "slipway", queue)
}

// List gives the cluster's own region last. A destroy that has no record goes by the ticket there, so that must be the last to go.
func (k EventFeed) List(ctx context.Context) (regions []string, err error) {
	used := k.record.Uses(cluster.OptionDriftEvents)
	for _, region := range k.record.EventRegions() {
		there, err := k.in(ctx, region)
		if err != nil {
			return nil, err
		}
		_, tags, err := Rule(there).find(ctx, k.ticket())
		var unused []kind
		switch {
		case err != nil:
		case k.record.Owns(tags):
			used = true
		case !used:
			return nil, nil
		default:
			unused, err = there.unused(ctx)
		}
		if err != nil {
			return nil, err
		}
		if k.record.Owns(tags) || len(unused) > 0 {
			regions = slices.Insert(regions, 0, region)
		}
	}
	return regions, nil
}

// unused returns the shared rule and queue, in that order, if no other cluster has a ticket.
func (k EventFeed) unused(ctx context.Context) (left []kind, err error) {
	// Two are enough to hold another's.
	tickets, err := k.aws.Events.ListRules(ctx, &eventbridge.ListRulesInput{NamePrefix: new(ticketPrefix), Limit: new(int32(2))})
	if err != nil || slices.ContainsFunc(tickets.Rules, func(rule eventtypes.Rule) bool { return aws.ToString(rule.Name) != k.ticket() }) {
		return nil, wrap(err, "listing the clusters that use %s", cluster.EventFeedName)
	}
	_, ofRule, err := Rule(k).find(ctx, cluster.EventFeedName)
	if err != nil {
		return nil, err
	}
	if isShared(ofRule) {
		left = append(left, Rule(k))
	}
	_, ofQueue, err := Queue(k).find(ctx, cluster.EventFeedName)
	if isShared(ofQueue) {
		left = append(left, Queue(k))
	}
	return left, err
}

// Delete looks for other tickets again once its own has gone, since two clusters that leave together see each other's.
func (k EventFeed) Delete(ctx context.Context, region string) error {
	there, err := k.in(ctx, region)
	if err == nil {
		err = there.removeUnused(ctx)
	}
	if err == nil {
		err = awscloud.IgnoreNotFound(Rule(there).Delete(ctx, k.ticket()))
	}
	if err == nil {
		err = there.removeUnused(ctx)
	}
	return err
}

func (k EventFeed) removeUnused(ctx context.Context) error {
	unused, err := k.unused(ctx)
	for _, each := range unused {
		if err == nil {
			err = awscloud.IgnoreNotFound(each.Delete(ctx, cluster.EventFeedName))
		}
	}
	return err
}
