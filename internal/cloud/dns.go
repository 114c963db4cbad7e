package cloud

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-eks/slipway/internal/cluster"
)

// DNS reads and changes hosted zones. It knows nothing of ownership.
type DNS interface {
	// Records lists a whole zone. One that no longer exists is [api.NotFound].
	Records(ctx context.Context, zone cluster.HostedZone) ([]RecordSet, error)
	// Apply makes each change whole or not at all, in as few calls as the cloud allows.
	// It returns those that the cloud refused, which do not hold up the others.
	Apply(ctx context.Context, zone cluster.HostedZone, changes []RecordChange) ([]Refusal, error)
	// AliasTo says how to point at a host name without a CNAME. It is false for one that is not a load balancer's.
	AliasTo(ctx context.Context, hostname string) (Alias, bool, error)
}

// RecordSet is all the records of one name and type. It travels in Temporal.
type RecordSet struct {
	// Name is in lower case, without the final dot or any escapes.
	Name string `json:"name"`
	Type string `json:"type"`
	TTL  int64  `json:"ttl,omitempty"`
	// Values are as in a zone file, so those of a TXT record have their quotes.
	Values []string `json:"values,omitempty"`
	// Alias stands for TTL and Values.
	Alias Alias `json:"alias,omitzero"`
	// SetID tells apart the sets of one name and type that a routing policy chooses between.
	SetID string `json:"setId,omitempty"`
	// Routing is that policy. It is zero for one that Slipway does not know.
	Routing Routing `json:"routing,omitzero"`
}

// Routing says when the cloud answers with one of several sets.
type Routing struct {
	Policy Policy `json:"policy,omitempty"`
	// Weight is a weighted set's share of the answers.
	Weight        int64  `json:"weight,omitempty"`
	HealthCheckID string `json:"healthCheckId,omitempty"`
}

// Policy is a set's part in a routing policy.
type Policy string

// The policies. A secondary set answers while the primary is unhealthy.
const (
	Weighted  Policy = "WEIGHTED"
	Primary   Policy = "PRIMARY"
	Secondary Policy = "SECONDARY"
)

// Alias has the cloud answer with another name's addresses.
type Alias struct {
	// Hostname is in lower case, without the final dot.
	Hostname string `json:"hostname"`
	// Zone is that of the host name, not of the record.
	Zone         string `json:"zone"`
	ChecksHealth bool   `json:"checksHealth,omitempty"`
}

// RecordChange is one name's change. It is refused unless Delete is there exactly as given and Create is not,
// so a change planned on an old listing never overwrites what someone else has written since.
type RecordChange struct {
	Name   string      `json:"name"`
	Delete []RecordSet `json:"delete,omitempty"`
	Create []RecordSet `json:"create,omitempty"`
}

// Refusal says why a name is not as wanted. It travels in Temporal.
type Refusal struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// Same reports whether two sets answer alike, however they are spelt.
func (s RecordSet) Same(other RecordSet) bool {
	return s.Name == other.Name && s.Type == other.Type && s.SetID == other.SetID && s.Routing == other.Routing && s.TTL == other.TTL &&
		s.Alias.plain() == other.Alias.plain() && slices.Equal(s.plainValues(), other.plainValues())
}

func (a Alias) plain() Alias {
	a.Hostname = strings.TrimPrefix(a.Hostname, "dualstack.")
	return a
}

func (s RecordSet) plainValues() []string {
	values := slices.Clone(s.Values)
	for i, value := range values {
		if address, err := netip.ParseAddr(value); err == nil {
			values[i] = address.String()
		} else if !strings.Contains(value, `"`) {
			values[i] = strings.ToLower(strings.TrimSuffix(value, "."))
		}
	}
	slices.Sort(values)
	return values
}

// RecordKey is what no two sets of a zone share.
type RecordKey struct{ Name, Type, SetID string }

// Key identifies a set in its zone.
func (s RecordSet) Key() RecordKey { return RecordKey{s.Name, s.Type, s.SetID} }

// Zone is a listing, by key.
type Zone map[RecordKey]RecordSet

// ZoneOf indexes a listing.
func ZoneOf(listing []RecordSet) Zone {
	zone := make(Zone, len(listing))
	zone.Make(RecordChange{Create: listing})
	return zone
}

// Allows reports whether the zone is still as the change expects.
func (z Zone) Allows(change RecordChange) bool { return z.holds(change.Delete, change.Create) }

// Shows reports whether the change has been made.
func (z Zone) Shows(change RecordChange) bool { return z.holds(change.Create, change.Delete) }

// holds reports whether all of present are there, and none of absent but for those.
func (z Zone) holds(present, absent []RecordSet) bool {
	return !slices.ContainsFunc(present, func(set RecordSet) bool { return !z[set.Key()].Same(set) }) &&
		!slices.ContainsFunc(absent, func(set RecordSet) bool {
			_, there := z[set.Key()]
			return there && !slices.ContainsFunc(present, func(other RecordSet) bool { return other.Key() == set.Key() })
		})
}

// Make changes the listing, not the cloud.
func (z Zone) Make(change RecordChange) {
	for _, set := range change.Delete {
		delete(z, set.Key())
	}
	for _, set := range change.Create {
		z[set.Key()] = set
	}
}
