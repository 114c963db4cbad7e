package dnssync

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cloud"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/dns"
)

// listingLifetime spares a busy cluster a listing for each change. An old one is safe: the cloud refuses a change planned on it.
const listingLifetime = time.Minute

// zoneSync keeps one zone. The queue gives it to one worker at a time.
type zoneSync struct {
	*controller
	zone cluster.HostedZone

	listing cloud.Zone
	listed  time.Time
	// doubted may be set by anyone.
	doubted atomic.Bool
	// refused holds, by name, what the cloud has refused since the listing. It is not asked again before the next.
	refused map[string]refusal
	// told holds the conflicts whose Events are out.
	told   map[dns.Conflict]bool
	toldAt time.Time
}

type refusal struct {
	change cloud.RecordChange
	reason string
}

func (r refusal) isOf(change cloud.RecordChange) bool {
	same := func(a, b []cloud.RecordSet) bool {
		return maps.EqualFunc(cloud.ZoneOf(a), cloud.ZoneOf(b), cloud.RecordSet.Same)
	}
	return same(r.change.Delete, change.Delete) && same(r.change.Create, change.Create)
}

func (z *zoneSync) sync(ctx context.Context) error {
	sources, peers := z.snapshot()
	objects := make(map[string]runtime.Object, len(sources))
	for _, s := range sources {
		objects[s.id] = s.object
	}
	left := func(name string) dns.Authority { return authority(peers, z.ID, z.zone, name) }
	wishes, err := z.wishes(ctx, sources, left)
	var conflicts []dns.Conflict
	if err == nil {
		conflicts, err = z.publish(ctx, wishes, left, objects)
	}
	retired := !slices.Contains(z.Zones, z.zone)
	if ctx.Err() != nil || retired && api.TypeOf(err) == api.NotFound {
		return ctx.Err()
	}
	var troubles []string
	if err != nil {
		z.listing = nil
		troubles = append(troubles, fmt.Sprintf("the zone %s is not kept: %v", z.zone.Name, err))
		for _, wish := range wishes {
			if wish.Source != "" && wish.Name != "" && api.TypeOf(err) != "" {
				conflicts = append(conflicts, dns.Conflict{Name: wish.Name, Source: wish.Source, Reason: err.Error()})
			}
		}
	}
	z.report(z.zone.ID, append(troubles, z.tell(conflicts, objects)...))
	switch {
	case len(conflicts) > 0:
		z.queue.AddAfter(z.zone, min(listingLifetime, z.CheckInterval))
	case !retired:
		z.queue.AddAfter(z.zone, z.CheckInterval)
	}
	return err
}

// wishes fails whole if one target cannot be worked out, since a wish that is left out loses its record.
func (z *zoneSync) wishes(ctx context.Context, sources []watched, left func(string) dns.Authority) ([]dns.Wish, error) {
	here := func(name string) bool { return slices.Contains(dns.ZonesFor(name, z.Zones), z.zone) }
	var wishes []dns.Wish
	for _, record := range z.Records {
		if wish := dns.SpecWish(record); here(wish.Name) {
			wishes = append(wishes, wish)
		}
	}
	for _, s := range sources {
		if s.hidesNames(z.Zones) && slices.Contains(z.Zones, z.zone) {
			wishes = append(wishes, dns.Wish{Source: s.id, AsItIs: true})
		}
		for _, asked := range s.names {
			if !here(asked.name) || left(asked.name) == dns.HandsOff {
				continue
			}
			if len(asked.target.Addresses) == 0 && asked.target.Hostname != "" {
				var err error
				if asked.target.Alias, _, err = z.Provider.AliasTo(ctx, asked.target.Hostname); err != nil {
					return nil, err
				}
			}
			if sets, asItIs := s.sets(asked), asked.mistyped || s.frozen; len(sets) > 0 || asked.beyondUs || asItIs {
				wishes = append(wishes, dns.Wish{Name: asked.name, Source: s.id, Sets: sets, AsItIs: asItIs, KeepsRouting: s.unnamedSet})
			}
		}
	}
	return wishes, nil
}

// publish returns the wishes that were not granted.
func (z *zoneSync) publish(ctx context.Context, wishes []dns.Wish, left func(string) dns.Authority, objects map[string]runtime.Object) ([]dns.Conflict, error) {
	fresh := z.doubted.Swap(false) || z.listing == nil || time.Since(z.listed) >= min(listingLifetime, z.CheckInterval)
	if fresh {
		z.listed = time.Now()
		records, err := z.Provider.Records(ctx, z.zone)
		if err != nil {
			return nil, err
		}
		z.listing, z.refused = cloud.ZoneOf(records), map[string]refusal{}
	}
	changes, conflicts := dns.Plan(z.ID, slices.Collect(maps.Values(z.listing)), wishes, left)
	refused := map[string]string{}
	changes = slices.DeleteFunc(changes, func(change cloud.RecordChange) bool {
		if earlier, known := z.refused[change.Name]; known && earlier.isOf(change) {
			refused[change.Name] = earlier.reason
		}
		return refused[change.Name] != ""
	})
	var refusals []cloud.Refusal
	if len(changes) > 0 {
		var err error
		if refusals, err = z.Provider.Apply(ctx, z.zone, changes); err != nil {
			return nil, err
		}
	}
	for _, each := range refusals {
		refused[each.Name] = each.Reason
	}
	for _, change := range changes {
		if reason := refused[change.Name]; reason != "" {
			z.refused[change.Name] = refusal{change, reason}
		} else {
			z.listing.Make(change)
			z.announce(change, objects)
		}
	}
	if !fresh && (len(refusals) > 0 || slices.ContainsFunc(conflicts, func(conflict dns.Conflict) bool { return !z.told[conflict] })) {
		// Nobody is told of a conflict that only the old listing has.
		z.listing = nil
		return z.publish(ctx, wishes, left, objects)
	}
	unasked := maps.Clone(refused)
	for _, wish := range wishes {
		if reason := refused[wish.Name]; reason != "" {
			conflicts = append(conflicts, dns.Conflict{Name: wish.Name, Source: wish.Source, Reason: reason})
			delete(unasked, wish.Name)
		} else if delegated := dns.Delegation(z.zone, z.listing, wish.Name); delegated != "" && wish.Source != "" {
			// The spec's own records there are the delegation itself, or its glue.
			reason := "no resolver will find it, since the NS record of " + delegated + " delegates that domain to other servers"
			conflicts = append(conflicts, dns.Conflict{Name: wish.Name, Source: wish.Source, Reason: reason})
		}
	}
	for name, reason := range unasked {
		conflicts = append(conflicts, dns.Conflict{Name: name, Reason: "it cannot be deleted: " + reason})
	}
	return conflicts, nil
}

func (z *zoneSync) announce(change cloud.RecordChange, objects map[string]runtime.Object) {
	if dns.Delegation(z.zone, z.listing, change.Name) != "" {
		return
	}
	told := map[string]bool{}
	for _, set := range change.Create {
		if claim, ok := dns.ParseClaim(set); ok && objects[claim.Source] != nil && !told[claim.Source] {
			z.Note(objects[claim.Source], reasonPublished, "%s is in the %s zone %s", change.Name, z.zone.Visibility, z.zone.Name)
			told[claim.Source] = true
		}
	}
}

// tell puts each conflict on its object, and returns those that have none. Events expire, so each listing repeats them.
func (z *zoneSync) tell(conflicts []dns.Conflict, objects map[string]runtime.Object) (unplaced []string) {
	told := map[dns.Conflict]bool{}
	for _, conflict := range conflicts {
		text := fmt.Sprintf("%s in the %s zone %s: %s", conflict.Name, z.zone.Visibility, z.zone.Name, conflict.Reason)
		if object := objects[conflict.Source]; object == nil {
			unplaced = append(unplaced, text)
		} else if !z.told[conflict] || z.toldAt.Before(z.listed) {
			z.Warn(object, reasonNotPublished, "%s", text)
		}
		told[conflict] = true
	}
	z.told, z.toldAt = told, time.Now()
	slices.Sort(unplaced)
	return slices.Compact(unplaced)
}
