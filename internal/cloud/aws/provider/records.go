package provider

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	route53types "github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cloud"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// What one call to Route53 takes.
const (
	maxBatchValues     = 1000
	maxBatchCharacters = 32000
)

type records struct {
	account
	*aliasZones
}

func inZone[T any](ctx context.Context, in account, zone cluster.HostedZone, operation func(*zoneWriter) (T, error)) (T, error) {
	return callAs(ctx, in, awscloud.ZoneTarget(in.record.Spec, zone.RoleARN), func(session *awscloud.Session) (T, error) {
		value, err := operation(&zoneWriter{aws: session, zone: zone})
		if awscloud.IsNotFound(err) {
			err = api.Errorf(api.NotFound, "the hosted zone %s (%s) no longer exists: apply the spec again, to find the zone of that name", zone.Name, zone.ID)
		}
		return value, err
	})
}

func (r records) Records(ctx context.Context, zone cluster.HostedZone) ([]cloud.RecordSet, error) {
	return inZone(ctx, r.account, zone, func(w *zoneWriter) ([]cloud.RecordSet, error) { return w.list(ctx) })
}

func (r records) Apply(ctx context.Context, zone cluster.HostedZone, changes []cloud.RecordChange) ([]cloud.Refusal, error) {
	return inZone(ctx, r.account, zone, func(w *zoneWriter) ([]cloud.Refusal, error) {
		for _, batch := range batches(changes) {
			if err := w.write(ctx, batch); err != nil {
				return nil, err
			}
		}
		return w.refused, nil
	})
}

// batches keeps each change within one call, which makes it atomic.
func batches(changes []cloud.RecordChange) [][]cloud.RecordChange {
	var all [][]cloud.RecordChange
	var values, characters int
	for _, change := range changes {
		var moreValues, moreCharacters int
		for _, set := range slices.Concat(change.Delete, change.Create) {
			moreValues, moreCharacters = moreValues+max(1, len(set.Values)), moreCharacters+len(strings.Join(set.Values, ""))
		}
		if values, characters = values+moreValues, characters+moreCharacters; all == nil || values > maxBatchValues || characters > maxBatchCharacters {
			all, values, characters = append(all, nil), moreValues, moreCharacters
		}
		all[len(all)-1] = append(all[len(all)-1], change)
	}
	return all
}

type zoneWriter struct {
	aws     *awscloud.Session
	zone    cluster.HostedZone
	refused []cloud.Refusal
}

func (w *zoneWriter) list(ctx context.Context) ([]cloud.RecordSet, error) {
	listed, err := w.aws.RecordSets(ctx, w.zone.ID)
	if err != nil {
		return nil, fmt.Errorf("listing the records of %s: %w", w.zone.Name, err)
	}
	sets := make([]cloud.RecordSet, len(listed))
	for i, set := range listed {
		sets[i] = FromRoute53(set)
	}
	return sets, nil
}

// write looks at the zone after a refusal: an earlier attempt, whose reply was lost, may have made these very changes.
func (w *zoneWriter) write(ctx context.Context, batch []cloud.RecordChange) error {
	if err := w.send(ctx, batch); !isInvalid(err) {
		return err
	}
	listing, err := w.list(ctx)
	if err != nil {
		return err
	}
	zone := cloud.ZoneOf(listing)
	return w.isolate(ctx, slices.DeleteFunc(slices.Clone(batch), func(change cloud.RecordChange) bool {
		if !zone.Shows(change) && !zone.Allows(change) {
			w.refused = append(w.refused, cloud.Refusal{Name: change.Name, Reason: "someone else has changed it meanwhile"})
		}
		return !zone.Allows(change)
	}))
}

// isolate halves a batch until the bad changes are alone. Route53's messages have no format to rely on.
func (w *zoneWriter) isolate(ctx context.Context, batch []cloud.RecordChange) error {
	if len(batch) == 0 {
		return nil
	}
	err := w.send(ctx, batch)
	switch {
	case !isInvalid(err):
		return err
	case len(batch) == 1:
		w.refused = append(w.refused, cloud.Refusal{Name: batch[0].Name, Reason: awscloud.Describe(err)})
		return nil
	}
	if err := w.isolate(ctx, batch[:len(batch)/2]); err != nil {
		return err
	}
	return w.isolate(ctx, batch[len(batch)/2:])
}

func isInvalid(err error) bool { return awscloud.HasCode(err, "InvalidChangeBatch", "InvalidInput") }

func (w *zoneWriter) send(ctx context.Context, batch []cloud.RecordChange) error {
	var changes []route53types.Change
	for _, change := range batch {
		for _, set := range change.Delete {
			changes = append(changes, route53types.Change{Action: route53types.ChangeActionDelete, ResourceRecordSet: toRoute53(set)})
		}
		for _, set := range change.Create {
			changes = append(changes, route53types.Change{Action: route53types.ChangeActionCreate, ResourceRecordSet: toRoute53(set)})
		}
	}
	_, err := w.aws.Route53.ChangeResourceRecordSets(ctx, &route53.ChangeResourceRecordSetsInput{
		HostedZoneId: &w.zone.ID, ChangeBatch: &route53types.ChangeBatch{Changes: changes},
	})
	return err
}

var octalEscape = regexp.MustCompile(`\\[0-3][0-7]{2}`)

func plainName(stored *string) string {
	return octalEscape.ReplaceAllStringFunc(strings.ToLower(strings.TrimSuffix(aws.ToString(stored), ".")), func(escape string) string {
		code, _ := strconv.ParseUint(escape[1:], 8, 8) // The pattern admits nothing else.
		return string([]byte{byte(code)})
	})
}

// FromRoute53 leaves out any routing policy but weights and failover.
func FromRoute53(stored route53types.ResourceRecordSet) cloud.RecordSet {
	set := cloud.RecordSet{Name: plainName(stored.Name), Type: string(stored.Type), TTL: aws.ToInt64(stored.TTL), SetID: aws.ToString(stored.SetIdentifier)}
	for _, record := range stored.ResourceRecords {
		set.Values = append(set.Values, aws.ToString(record.Value))
	}
	if set.Routing.Policy = cloud.Policy(stored.Failover); stored.Weight != nil {
		set.Routing = cloud.Routing{Policy: cloud.Weighted, Weight: *stored.Weight}
	}
	if set.Routing.Policy != "" {
		set.Routing.HealthCheckID = aws.ToString(stored.HealthCheckId)
	}
	if alias := stored.AliasTarget; alias != nil {
		set.Alias = cloud.Alias{Hostname: plainName(alias.DNSName), Zone: aws.ToString(alias.HostedZoneId), ChecksHealth: alias.EvaluateTargetHealth}
	}
	return set
}

func toRoute53(set cloud.RecordSet) *route53types.ResourceRecordSet {
	stored := &route53types.ResourceRecordSet{Name: &set.Name, Type: route53types.RRType(set.Type)}
	switch set.Routing.Policy {
	case cloud.Weighted:
		stored.SetIdentifier, stored.Weight = &set.SetID, &set.Routing.Weight
	case cloud.Primary, cloud.Secondary:
		stored.SetIdentifier, stored.Failover = &set.SetID, route53types.ResourceRecordSetFailover(set.Routing.Policy)
	}
	if set.Routing.HealthCheckID != "" {
		stored.HealthCheckId = &set.Routing.HealthCheckID
	}
	if alias := set.Alias; alias.Hostname != "" {
		stored.AliasTarget = &route53types.AliasTarget{DNSName: &alias.Hostname, HostedZoneId: &alias.Zone, EvaluateTargetHealth: alias.ChecksHealth}
		return stored
	}
	stored.TTL = &set.TTL
	for _, value := range set.Values {
		stored.ResourceRecords = append(stored.ResourceRecords, route53types.ResourceRecord{Value: &value})
	}
	return stored
}
