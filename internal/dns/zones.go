// Package dns holds the rules for a cluster's DNS zones and their ownership records.
package dns

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cloud"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// SelectZones finds exactly one of the account's zones for each that the spec names.
func SelectZones(wanted []api.Zone, available []cluster.HostedZone) ([]cluster.HostedZone, []api.Problem) {
	var selected []cluster.HostedZone
	var problems []api.Problem
	for i, want := range wanted {
		var matches []string
		var match cluster.HostedZone
		for _, zone := range available {
			named := zone.ID == strings.TrimPrefix(want.ID, "/hostedzone/") || zone.Name == cluster.CanonicalDomain(want.Name)
			if named && zone.RoleARN == want.RoleARN && (want.Visibility == "" || want.Visibility == zone.Visibility) {
				match = zone
				matches = append(matches, fmt.Sprintf("%s (%s)", zone.ID, zone.Visibility))
			}
		}
		field := fmt.Sprintf("dns.zones[%d]", i)
		switch {
		case len(matches) == 0:
			what := strings.TrimSpace(fmt.Sprintf("%s hosted zone %s", want.Visibility, want.Name+want.ID))
			problems = append(problems, api.Problem{Field: field, Message: cmp.Or(want.RoleARN, "the account") + " has no " + what})
		case len(matches) > 1:
			problems = append(problems, api.Problem{Field: field, Message: fmt.Sprintf(
				"%s names several hosted zones: %s. Choose one by id or visibility", want.Name, strings.Join(matches, ", "))})
		case !slices.ContainsFunc(selected, match.Is):
			selected = append(selected, match)
		}
	}
	return selected, problems
}

// ZonesFor says where a name is published, as ExternalDNS does: in the closest public zone, and in every private one,
// since inside its VPC a private zone hides the public one.
func ZonesFor(name string, zones []cluster.HostedZone) []cluster.HostedZone {
	holding := slices.DeleteFunc(slices.Clone(zones), func(zone cluster.HostedZone) bool { return !cluster.InDomain(name, zone.Name) })
	return slices.DeleteFunc(slices.Clone(holding), func(zone cluster.HostedZone) bool {
		return zone.Visibility == api.Public && slices.ContainsFunc(holding, func(other cluster.HostedZone) bool {
			return other.Visibility == api.Public && len(other.Name) > len(zone.Name)
		})
	})
}

// CheckRecords finds the spec's records that their zones cannot hold.
func CheckRecords(records []api.Record, zones []cluster.HostedZone) []api.Problem {
	var problems []api.Problem
	for i, record := range records {
		name, field := cluster.CanonicalDomain(record.Name), fmt.Sprintf("dns.records[%d].name", i)
		holding := ZonesFor(name, zones)
		switch {
		case len(holding) == 0:
			problems = append(problems, api.Problem{Field: field, Message: fmt.Sprintf("%q is in none of dns.zones", record.Name)})
		case record.Type == typeCNAME && slices.ContainsFunc(holding, func(zone cluster.HostedZone) bool { return zone.Name == name }):
			problems = append(problems, api.Problem{Field: field, Message: fmt.Sprintf("%q is a zone's own name, which cannot be a CNAME", record.Name)})
		}
	}
	return problems
}

// Delegation returns the name of the NS record that hides a name from resolvers, or "" if the zone answers for it.
func Delegation(zone cluster.HostedZone, listing cloud.Zone, name string) (delegated string) {
	for ; name != zone.Name && cluster.InDomain(name, zone.Name); _, name, _ = strings.Cut(name, ".") {
		// A resolver follows the one that is nearest to the zone's own name.
		if _, found := listing[cloud.RecordKey{Name: name, Type: "NS"}]; found {
			delegated = name
		}
	}
	return delegated
}
