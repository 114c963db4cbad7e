package dns

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-eks/slipway/internal/cloud"
)

// Authority is how far Slipway may go with a Service's or an Ingress's name.
type Authority int

// The authorities, from the most to the least.
const (
	// Publish is for a name that no ExternalDNS covers.
	Publish Authority = iota
	// Maintain is for one that another owner's ExternalDNS covers. That never takes over a record, so those that exist stay Slipway's.
	Maintain
	// HandsOff is for one that an ExternalDNS with the cluster's id covers.
	HandsOff
)

// Conflict says why a wish is not granted.
type Conflict struct{ Name, Source, Reason string }

// Plan compares one whole zone with the wishes for it.
//
// Each change deletes all of the cluster's sets at a name, ownership records included, and creates those that are wanted.
// So it is refused if one of them has changed hands since the listing.
func Plan(clusterID string, listing []cloud.RecordSet, wishes []Wish, authority func(name string) Authority) ([]cloud.RecordChange, []Conflict) {
	zone := index{sets: map[string][]cloud.RecordSet{}, claims: map[string][]Claim{}}
	wished := map[string][]Wish{}
	for _, set := range listing {
		zone.sets[set.Name] = append(zone.sets[set.Name], set)
		if claim, ok := ParseClaim(set); ok {
			zone.claims[claim.Name] = append(zone.claims[claim.Name], claim)
			if claim.Owner == clusterID || claim.Owner == SpecOwner(clusterID) {
				wished[claim.Name] = nil
			}
		}
	}
	everywhere := map[string]bool{}
	for _, wish := range wishes {
		if wish.Name == "" {
			everywhere[wish.Source] = true
		} else {
			wished[wish.Name] = append(wished[wish.Name], wish)
		}
	}
	for name := range wished {
		for _, claim := range zone.claims[name] {
			if everywhere[claim.Source] && !slices.ContainsFunc(wished[name], func(wish Wish) bool { return wish.Source == claim.Source }) {
				wished[name] = append(wished[name], Wish{Name: name, Source: claim.Source, AsItIs: true})
			}
		}
	}
	var changes []cloud.RecordChange
	var conflicts []Conflict
	for _, name := range slices.Sorted(maps.Keys(wished)) {
		p := namePlan{zone: zone, clusterID: clusterID, name: name, authority: authority(name), holders: map[string]string{}}
		p.plan(wished[name])
		if !sameSets(p.have, p.want) {
			changes = append(changes, cloud.RecordChange{Name: name, Delete: p.have, Create: p.want})
		}
		conflicts = append(conflicts, p.conflicts...)
	}
	return changes, conflicts
}

// index holds a zone by name.
type index struct {
	sets   map[string][]cloud.RecordSet
	claims map[string][]Claim
}

// namePlan is the plan for one name.
type namePlan struct {
	zone            index
	clusterID, name string
	authority       Authority

	// have and want include the ownership records. foreign is all else at the name.
	have, want, foreign []cloud.RecordSet
	// holders are the Services and Ingresses that have the name now, by their sets' ids.
	holders   map[string]string
	conflicts []Conflict
}

func (p *namePlan) plan(wishes []Wish) {
	var fromSpec, fromObjects []Wish
	keep := false
	for _, wish := range wishes {
		held := p.heldBy(wish.Source)
		// Only ExternalDNS can make some sources' sets. Those stay, also where another source shares the name.
		if routed := len(held) > 0 && held[0].SetID != ""; wish.AsItIs || routed && (wish.KeepsRouting || len(wish.Sets) == 0 && claimedType(held[0]) != typeCNAME) {
			wish.Sets = held
		}
		switch {
		case wish.Source == "":
			fromSpec = append(fromSpec, wish)
		case len(wish.Sets) > 0:
			fromObjects = append(fromObjects, wish)
		case !wish.AsItIs:
			keep = true
		}
	}
	// A pointer to a load balancer is not kept: that may be gone.
	if keep && len(fromObjects) == 0 && !slices.ContainsFunc(p.zone.sets[p.name], func(set cloud.RecordSet) bool { return claimedType(set) == typeCNAME }) {
		p.authority = HandsOff
	}
	p.sort()
	for _, wish := range fromSpec {
		p.grant(wish, SpecOwner(p.clusterID), clash)
	}
	if p.authority == Publish || p.authority == Maintain && len(p.holders) > 0 {
		p.grantToObjects(fromObjects)
	}
}

func (p *namePlan) heldBy(source string) []cloud.RecordSet {
	return slices.DeleteFunc(slices.Clone(p.zone.sets[p.name]), func(set cloud.RecordSet) bool {
		return !slices.ContainsFunc(p.zone.claims[p.name], func(claim Claim) bool { return claim.Source == source && claim.Covers(set) && p.mayChange(claim) })
	})
}

// mayChange leaves out what only ExternalDNS makes, although it carries the cluster's id: other routing policies and other sources.
func (p *namePlan) mayChange(claim Claim) bool {
	fromObject := strings.HasPrefix(claim.Source, "service/") || strings.HasPrefix(claim.Source, "ingress/")
	return (claim.Record.SetID == "" || claim.Record.Routing.Policy != "") &&
		(claim.Owner == SpecOwner(p.clusterID) || claim.Owner == p.clusterID && fromObject && p.authority != HandsOff)
}

// sort divides what is at the name into ours and foreign.
func (p *namePlan) sort() {
	claims := p.zone.claims[p.name]
	for _, claim := range claims {
		if p.mayChange(claim) {
			if p.have = append(p.have, claim.Record); claim.Source != "" {
				p.holders[claim.Record.SetID] = cmp.Or(p.holders[claim.Record.SetID], claim.Source)
			}
		}
	}
	for _, set := range p.zone.sets[p.name] {
		claimed := func(ours bool) bool {
			return slices.ContainsFunc(claims, func(claim Claim) bool { return claim.Covers(set) && p.mayChange(claim) == ours })
		}
		if claimed(true) && !claimed(false) {
			p.have = append(p.have, set)
		} else {
			p.foreign = append(p.foreign, set)
		}
	}
}

// grantToObjects gives each set id to one source, and the plain name counts as one id. A holder keeps what it has.
// Others may ask for that too, as long as they ask for the same.
func (p *namePlan) grantToObjects(wishes []Wish) {
	rank := func(wish Wish) int {
		switch held := p.heldBy(wish.Source); {
		case p.holders[wish.Sets[0].SetID] == wish.Source && (len(held) == 0 || held[0].Routing.Policy == wish.Sets[0].Routing.Policy):
			return 0
		case len(held) > 0:
			return 1
		default:
			return 2
		}
	}
	slices.SortFunc(wishes, func(a, b Wish) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Source, b.Source)) })
	winners := map[string]Wish{}
	for _, wish := range wishes {
		winner, taken := winners[wish.Sets[0].SetID]
		if !taken && p.grantToObject(wish) {
			winners[wish.Sets[0].SetID] = wish
			continue
		}
		if taken && !sameSets(wish.Sets, winner.Sets) {
			p.refuse(wish, "%s has that name, for another target", winner.Source)
		} else if taken {
			continue
		}
		// A change that cannot be made to a routed set, or into one, must not cost a source the records that it has.
		if held := p.heldBy(wish.Source); len(held) > 0 && (held[0].SetID != wish.Sets[0].SetID || held[0].SetID != "" && !taken) {
			if wish.Sets = held; p.grantToObject(wish) {
				winners[held[0].SetID] = wish
			}
		}
	}
}

// grantToObject reports whether the source got anything. Half of a name is of no use, and would split its traffic between two owners.
func (p *namePlan) grantToObject(wish Wish) bool {
	before, alone := len(p.want), len(p.holders) == 0 || slices.ContainsFunc(p.want, isAddress)
	p.grant(wish, p.clusterID, func(a, b cloud.RecordSet) bool { return clash(a, b) || alone && isAddress(b) && !share(a, b) })
	if granted := (len(p.want) - before) / 2; granted < len(wish.Sets) && wish.Sets[0].SetID != "" {
		p.want = p.want[:before]
	}
	return len(p.want) > before
}

func (p *namePlan) grant(wish Wish, owner string, excludes func(wanted, present cloud.RecordSet) bool) {
	granted := slices.DeleteFunc(slices.Clone(p.want), func(set cloud.RecordSet) bool { return set.Name != p.name })
	for _, set := range wish.Sets {
		// Route53 gives weighted sets the TTL that was written last, so two clusters would overrule each other for ever.
		for _, other := range slices.Concat(granted, p.foreign) {
			if set.Routing.Policy == cloud.Weighted && share(set, other) && other.Type == set.Type && set.TTL > 0 && other.TTL > 0 {
				set.TTL = other.TTL
			}
		}
		claim := claimFor(set, owner, wish.Source)
		inTheWay := func(present cloud.RecordSet) bool { return excludes(set, present) }
		takesTheClaimsPlace := func(present cloud.RecordSet) bool {
			return clash(claim, present) && !slices.ContainsFunc(p.have, present.Same)
		}
		if at := slices.IndexFunc(p.foreign, inTheWay); at >= 0 {
			p.refuse(wish, "the zone has a record of type %s there that %s", p.foreign[at].Type, p.whose(p.foreign[at]))
		} else if at := slices.IndexFunc(granted, inTheWay); at >= 0 {
			p.refuse(wish, "%s has a record of type %s there", p.grantee(granted[at]), granted[at].Type)
		} else if slices.ContainsFunc(p.zone.sets[claim.Name], takesTheClaimsPlace) {
			p.refuse(wish, "the record %s gives that name to someone else", claim.Name)
		} else {
			p.want = append(p.want, set, claim)
		}
	}
}

// grantee says who has been given a set, whose claim follows it.
func (p *namePlan) grantee(set cloud.RecordSet) string {
	claim, _ := ParseClaim(p.want[slices.IndexFunc(p.want, set.Same)+1])
	return cmp.Or(claim.Source, "the spec's dns.records")
}

func (p *namePlan) whose(set cloud.RecordSet) string {
	for _, claim := range p.zone.claims[p.name] {
		if claim.Covers(set) && !p.mayChange(claim) {
			return fmt.Sprintf("belongs to %q", strings.TrimSpace(claim.Owner+" "+claim.Source))
		}
	}
	return "is not this cluster's"
}

// refuse gives each wish one reason.
func (p *namePlan) refuse(wish Wish, format string, args ...any) {
	if !slices.ContainsFunc(p.conflicts, func(earlier Conflict) bool { return earlier.Source == wish.Source }) {
		p.conflicts = append(p.conflicts, Conflict{Name: p.name, Source: wish.Source, Reason: fmt.Sprintf(format, args...)})
	}
}
