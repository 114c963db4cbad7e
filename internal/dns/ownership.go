package dns

import (
	"strings"

	"github.com/slipway-eks/slipway/internal/cloud"
)

// OwnerPrefix starts the name of each ownership record. It holds the type and
// ends in a dot, so that the record for a zone's apex lies inside the zone.
// Changing it would orphan every record.
const OwnerPrefix = claimPrefix + "%{record_type}."

const (
	claimPrefix   = "own-"
	heritage      = "heritage=external-dns"
	ownerLabel    = "external-dns/owner"
	resourceLabel = "external-dns/resource"
)

// SpecOwner owns the spec's records. It is not the cluster's id, whose records ExternalDNS deletes when no object asks for them.
func SpecOwner(clusterID string) string { return clusterID + "-spec" }

// Claim is an ownership record, in ExternalDNS's format.
type Claim struct {
	// Name and Type are those of the record that it claims.
	Name, Type    string
	Owner, Source string
	Record        cloud.RecordSet
}

// ParseClaim is false for a set that is no ownership record under [OwnerPrefix].
func ParseClaim(set cloud.RecordSet) (Claim, bool) {
	label, name, _ := strings.Cut(set.Name, ".")
	kind, prefixed := strings.CutPrefix(label, claimPrefix)
	if !prefixed || set.Type != typeTXT || len(set.Values) != 1 {
		return Claim{}, false
	}
	claim, inherited := Claim{Name: name, Type: strings.ToUpper(kind), Record: set}, false
	// A long value is stored as several strings.
	for field := range strings.SplitSeq(strings.ReplaceAll(strings.Trim(set.Values[0], `"`), `" "`, ""), ",") {
		switch key, value, _ := strings.Cut(field, "="); key {
		case ownerLabel:
			claim.Owner = value
		case resourceLabel:
			claim.Source = value
		default:
			inherited = inherited || field == heritage
		}
	}
	return claim, inherited
}

// Covers reports whether the claim is for a set. ExternalDNS has claimed an alias A record as a CNAME, and since 0.22 as an A.
func (c Claim) Covers(set cloud.RecordSet) bool {
	return set.Name == c.Name && set.SetID == c.Record.SetID && (c.Type == set.Type || c.Type == claimedType(set))
}

func claimedType(set cloud.RecordSet) string {
	if set.Type == typeA && set.Alias.Hostname != "" {
		return typeCNAME
	}
	return set.Type
}

// claimFor writes the very record that ExternalDNS would, which rebuilds it from its labels in order to delete it.
func claimFor(set cloud.RecordSet, owner, source string) cloud.RecordSet {
	text := heritage + "," + ownerLabel + "=" + owner
	if source != "" {
		text += "," + resourceLabel + "=" + source
	}
	name := claimPrefix + strings.ToLower(claimedType(set)) + "." + set.Name
	return cloud.RecordSet{Name: name, Type: typeTXT, TTL: defaultTTL, Values: []string{quoteText(text)}, SetID: set.SetID, Routing: set.Routing}
}
