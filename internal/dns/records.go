package dns

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cloud"
	"github.com/slipway-eks/slipway/internal/cluster"
)

const (
	typeA     = "A"
	typeAAAA  = "AAAA"
	typeCNAME = "CNAME"
	typeTXT   = "TXT"

	// defaultTTL is ExternalDNS's too, so that a handover changes no record.
	defaultTTL = 300
)

// Wish is what one source asks for at one name.
type Wish struct {
	Name string
	// Source is service/<namespace>/<name> or ingress/<namespace>/<name>. It is empty for the spec.
	Source string
	// Sets is empty for a source whose addresses only ExternalDNS can work out. What that has published then stays.
	Sets []cloud.RecordSet
	// AsItIs stands for Sets. It asks for what the source has at the name now, if anything.
	// Without a name, it asks for that at every name which the source does not wish for otherwise.
	AsItIs bool
	// KeepsRouting is AsItIs, but only if what the source has is part of a routing policy.
	KeepsRouting bool
}

// SpecWish is one of the spec's dns.records.
func SpecWish(record api.Record) Wish {
	set := cloud.RecordSet{Name: cluster.CanonicalDomain(record.Name), Type: record.Type, TTL: cmp.Or(record.TTL, defaultTTL), Values: slices.Clone(record.Values)}
	for i, value := range set.Values {
		if set.Type == typeTXT && (len(value) < 2 || value[0] != '"' || value[len(value)-1] != '"') {
			set.Values[i] = quoteText(value)
		}
	}
	return Wish{Name: set.Name, Sets: []cloud.RecordSet{set}}
}

// quoteText writes text as a zone file does: in strings of at most 255 bytes, with escapes.
func quoteText(text string) string {
	var strs []string
	for piece := range slices.Chunk([]byte(text), 255) {
		var quoted strings.Builder
		for _, b := range piece {
			switch {
			case b == '"' || b == '\\':
				quoted.WriteString(`\` + string(b))
			case b < ' ' || b > '~':
				fmt.Fprintf(&quoted, `\%03o`, b)
			default:
				quoted.WriteByte(b)
			}
		}
		strs = append(strs, `"`+quoted.String()+`"`)
	}
	return cmp.Or(strings.Join(strs, " "), `""`)
}

// Target is where a Service or an Ingress is reached. A name can have only one host name as its target, so addresses come first.
type Target struct {
	Addresses []netip.Addr
	Hostname  string
	// Alias is set for a host name that can be pointed at without a CNAME.
	Alias cloud.Alias
}

// Sets are the records that ExternalDNS would write. A ttl of zero is the default.
func (t Target) Sets(name string, ttl int64) []cloud.RecordSet {
	ttl = cmp.Or(ttl, defaultTTL)
	var sets []cloud.RecordSet
	for _, kind := range []string{typeA, typeAAAA} {
		set := cloud.RecordSet{Name: name, Type: kind, TTL: ttl}
		for _, address := range t.Addresses {
			if address.Is4() == (kind == typeA) && !slices.Contains(set.Values, address.String()) {
				set.Values = append(set.Values, address.String())
			}
		}
		if len(t.Addresses) == 0 && t.Alias.Zone != "" {
			sets = append(sets, cloud.RecordSet{Name: name, Type: kind, Alias: t.Alias})
		} else if len(set.Values) > 0 {
			sets = append(sets, set)
		}
	}
	if len(sets) == 0 && t.Hostname != "" {
		return []cloud.RecordSet{{Name: name, Type: typeCNAME, TTL: ttl, Values: []string{t.Hostname}}}
	}
	return sets
}

func isAddress(set cloud.RecordSet) bool {
	return set.Type == typeA || set.Type == typeAAAA || set.Type == typeCNAME
}

// clash reports whether two sets cannot be at one name.
func clash(a, b cloud.RecordSet) bool {
	return !share(a, b) && (a.Type == b.Type || a.Type == typeCNAME || b.Type == typeCNAME)
}

// share reports whether two sets are different parts of one routing policy.
func share(a, b cloud.RecordSet) bool {
	partners := map[cloud.Policy]cloud.Policy{cloud.Weighted: cloud.Weighted, cloud.Primary: cloud.Secondary, cloud.Secondary: cloud.Primary}
	partner, routed := partners[a.Routing.Policy]
	return routed && b.Routing.Policy == partner && a.SetID != b.SetID && (a.Type == typeCNAME) == (b.Type == typeCNAME)
}

func sameSets(a, b []cloud.RecordSet) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(set cloud.RecordSet) bool { return !slices.ContainsFunc(b, set.Same) })
}
