package dns

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cloud"
	"github.com/slipway-eks/slipway/internal/cluster"
)

const host = "app.example.com"

func plain(kind, value string) cloud.RecordSet {
	return cloud.RecordSet{Name: host, Type: kind, TTL: 300, Values: []string{value}}
}

func owned(owner, source string, sets ...cloud.RecordSet) (all []cloud.RecordSet) {
	for _, set := range sets {
		all = append(all, set, claimFor(set, owner, source))
	}
	return all
}

func balancer(hostname string) []cloud.RecordSet {
	return Target{Hostname: hostname, Alias: cloud.Alias{Hostname: hostname, Zone: "Z1"}}.Sets(host, 0)
}

func routed(id string, policy cloud.Policy, weight int64, sets ...cloud.RecordSet) []cloud.RecordSet {
	for i := range sets {
		sets[i].SetID, sets[i].Routing = id, cloud.Routing{Policy: policy, Weight: weight}
	}
	return sets
}

func TestPlan(t *testing.T) {
	const a, b = "ingress/shop/a", "ingress/shop/b"
	address, text := plain("A", "192.0.2.1"), plain("TXT", `"hello"`)
	wish := func(source string, sets ...cloud.RecordSet) Wish { return Wish{Name: host, Source: source, Sets: sets} }
	weighted := owned("me", a, address)
	weighted[0].SetID, weighted[1].SetID = "blue", "blue"
	blue, green := routed("blue", cloud.Weighted, 90, balancer("lb")...), routed("green", cloud.Weighted, 0, balancer("other")...)
	primary, secondary := routed("blue", cloud.Primary, 0, address), routed("green", cloud.Secondary, 0, address)
	brief := routed("green", cloud.Weighted, 1, address)
	brief[0].TTL = 60
	briefToo := routed("blue", cloud.Weighted, 1, brief[0])
	newerClaims := owned("me", a, balancer("lb")...)
	newerClaims[1].Name = "own-a." + host

	for name, test := range map[string]struct {
		zone      []cloud.RecordSet
		wishes    []Wish
		authority Authority
		// after is nil for a zone that must stay as it is.
		after    []cloud.RecordSet
		conflict string
	}{
		"an alias is an A and an AAAA":           {wishes: []Wish{wish(a, balancer("lb")...)}, after: owned("me", a, balancer("lb")...)},
		"dualstack. is the same target":          {zone: owned("me", a, balancer("dualstack.lb")...), wishes: []Wish{wish(a, balancer("lb")...)}},
		"a CNAME becomes an alias":               {zone: owned("me", a, plain("CNAME", "x")), wishes: []Wish{wish(a, balancer("lb")...)}, after: owned("me", a, balancer("lb")...)},
		"a later ExternalDNS's claim":            {zone: newerClaims, after: []cloud.RecordSet{}},
		"what nobody asks for goes":              {zone: append(owned("me", a, address), text), after: []cloud.RecordSet{text}},
		"an unclaimed record stays":              {zone: []cloud.RecordSet{address}, wishes: []Wish{wish(a, balancer("lb")...)}, conflict: "is not this cluster's"},
		"another cluster's record stays":         {zone: owned("you", a, address), wishes: []Wish{wish(a, plain("A", "192.0.2.2"))}, conflict: `belongs to "you ` + a},
		"so does one of a similar id":            {zone: owned("me2", a, address)},
		"and a claim without its record":         {zone: owned("you", a, address)[1:], wishes: []Wish{wish(a, address)}, conflict: "gives that name to someone else"},
		"a CNAME shares with nothing":            {zone: []cloud.RecordSet{text}, wishes: []Wish{wish(a, plain("CNAME", "x"))}, conflict: "type TXT"},
		"a foreign AAAA costs us no A":           {zone: append(owned("me", a, address), plain("AAAA", "::1")), wishes: []Wish{wish(a, address)}},
		"the holder keeps its name":              {zone: owned("me", b, address), wishes: []Wish{wish(a, balancer("lb")...), wish(b, address)}, conflict: b + " has that name"},
		"two may ask for the same":               {wishes: []Wish{wish(b, address), wish(a, address)}, after: owned("me", a, address)},
		"the spec outranks an object":            {zone: owned("me", a, balancer("lb")...), wishes: []Wish{wish(a, balancer("lb")...), wish("", address)}, after: owned("me-spec", "", address), conflict: "dns.records"},
		"the spec's TXT beside a foreign A":      {zone: []cloud.RecordSet{address}, wishes: []Wish{wish("", text)}, after: append(owned("me-spec", "", text), address)},
		"hands off, but for the spec":            {zone: slices.Concat(owned("me", a, address), owned("me-spec", "", text)), authority: HandsOff, after: owned("me", a, address)},
		"maintaining makes nothing new":          {wishes: []Wish{wish(a, address)}, authority: Maintain},
		"but follows what is ours":               {zone: owned("me", a, address), wishes: []Wish{wish(a, balancer("lb")...)}, authority: Maintain, after: owned("me", a, balancer("lb")...)},
		"a DNSEndpoint's record stays":           {zone: owned("me", "crd/shop/a", address)},
		"a plain name becomes weighted at once":  {zone: owned("me", a, address), wishes: []Wish{wish(a, blue...)}, after: owned("me", a, blue...)},
		"two clusters share a name by weight":    {zone: owned("you", a, green...), wishes: []Wish{wish(a, blue...)}, after: append(owned("me", a, blue...), owned("you", a, green...)...)},
		"so do two objects":                      {wishes: []Wish{wish(a, blue...), wish(b, green...)}, after: append(owned("me", a, blue...), owned("me", b, green...)...)},
		"only our own weighted set goes":         {zone: append(owned("me", a, blue...), owned("you", a, green...)...), after: owned("you", a, green...)},
		"a set id has one owner":                 {zone: owned("you", a, blue...), wishes: []Wish{wish(a, blue...)}, conflict: "belongs to"},
		"a secondary joins a primary":            {zone: owned("you", a, primary...), wishes: []Wish{wish(a, secondary...)}, after: append(owned("you", a, primary...), owned("me", a, secondary...)...)},
		"a second primary stays secondary":       {zone: append(owned("you", a, primary...), owned("me", a, secondary...)...), wishes: []Wish{wish(a, routed("green", cloud.Primary, 0, address)...)}, conflict: "belongs to"},
		"a plain wish does not end a shared set": {zone: append(owned("me", a, blue...), owned("you", a, green...)...), wishes: []Wish{wish(a, balancer("lb")...)}, conflict: "belongs to"},
		"nor does another object's set id":       {zone: append(owned("me", a, blue...), owned("me", b, green...)...), wishes: []Wish{wish(a, blue...), wish(b, routed("blue", cloud.Weighted, 0, balancer("other")...)...)}, conflict: a + " has that name"},
		"a weighted set takes its partners' TTL": {zone: owned("you", a, brief...), wishes: []Wish{wish(a, routed("blue", cloud.Weighted, 1, address)...)}, after: append(owned("you", a, brief...), owned("me", a, briefToo...)...)},
		"nor does a CNAME among addresses":       {zone: append(owned("me", a, blue...), owned("you", a, green...)...), wishes: []Wish{wish(a, routed("blue", cloud.Weighted, 90, plain("CNAME", "example.net"))...)}, conflict: "belongs to"},
		"a headless Service's shared set stays":  {zone: append(owned("me", a, brief...), owned("me", b, briefToo...)...), wishes: []Wish{wish(a), wish(b, briefToo...)}},
		"an unknown routing policy stays":        {zone: weighted},
		"a headless Service's stay":              {zone: owned("me", "service/shop/a", address), wishes: []Wish{wish("service/shop/a")}},
		"but not its old load balancer":          {zone: owned("me", "service/shop/a", balancer("lb")...), wishes: []Wish{wish("service/shop/a")}, after: []cloud.RecordSet{}},
	} {
		t.Run(name, func(t *testing.T) {
			changes, conflicts := Plan("me", test.zone, test.wishes, func(string) Authority { return test.authority })
			if test.conflict == "" {
				require.Empty(t, conflicts)
			} else {
				require.Len(t, conflicts, 1)
				require.Contains(t, conflicts[0].Reason, test.conflict)
			}
			if test.after == nil {
				require.Empty(t, changes)
				return
			}
			zone := cloud.ZoneOf(test.zone)
			require.Len(t, changes, 1)
			require.True(t, zone.Allows(changes[0]))
			zone.Make(changes[0])
			require.Equal(t, cloud.ZoneOf(test.after), zone)
		})
	}
}

// Two clusters with random wishes take turns at a zone that also has a person's records.
func TestClustersShareAZone(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 53))
	choices := [][]cloud.RecordSet{{plain("A", "192.0.2.1")}, {plain("A", "192.0.2.2"), plain("AAAA", "::1")}, {plain("CNAME", "x")}, {plain("TXT", `"t"`)}, balancer("lb"),
		routed("blue", cloud.Weighted, 1, balancer("lb")...), routed("green", cloud.Weighted, 2, plain("A", "192.0.2.3")), routed("green", cloud.Weighted, 2, plain("CNAME", "y")),
		routed("blue", cloud.Primary, 0, plain("A", "192.0.2.4")), routed("green", cloud.Secondary, 0, balancer("lb")...)}
	publish := func(string) Authority { return Publish }
	for range 3000 {
		zone := cloud.ZoneOf(choices[random.IntN(len(choices))][:random.IntN(2)])
		makers := map[cloud.RecordKey]string{}
		for range 6 {
			id := fmt.Sprint("c", random.IntN(2))
			var wishes []Wish
			for _, source := range []string{"", "ingress/shop/a", "service/shop/b"} {
				if sets := choices[random.IntN(len(choices))]; random.IntN(2) == 0 && (source == "" && sets[0].SetID == "" || source != "" && isAddress(sets[0])) {
					wishes = append(wishes, Wish{Name: host, Source: source, Sets: sets})
				}
			}
			changes, _ := Plan(id, slices.Collect(maps.Values(zone)), wishes, publish)
			for _, change := range changes {
				require.True(t, zone.Allows(change))
				require.Len(t, cloud.ZoneOf(change.Create), len(change.Create), "no set twice: %v", change.Create)
				for _, set := range change.Delete {
					require.Equal(t, id, makers[set.Key()], "%v", set)
				}
				for _, set := range change.Create {
					makers[set.Key()] = id
				}
				zone.Make(change)
			}
			if _, isCNAME := zone[plain("CNAME", "").Key()]; isCNAME {
				require.LessOrEqual(t, len(zone), 2, "a CNAME and its claim: %v", zone)
			}
			for _, first := range zone {
				for _, second := range zone {
					require.False(t, first.Name == second.Name && first.Key() != second.Key() && clash(first, second), "Route53 would refuse %v beside %v", first, second)
				}
			}
			again, _ := Plan(id, slices.Collect(maps.Values(zone)), wishes, publish)
			require.Empty(t, again)
		}
	}
}

func TestClaimsAreExternalDNSs(t *testing.T) {
	claim := claimFor(balancer("lb")[0], "c1", "ingress/shop/a")
	require.Equal(t, cloud.RecordSet{
		Name: "own-cname." + host, Type: "TXT", TTL: 300, Values: []string{`"heritage=external-dns,external-dns/owner=c1,external-dns/resource=ingress/shop/a"`},
	}, claim)
	long := "ingress/shop/" + strings.Repeat("a", 253)
	parsed, ok := ParseClaim(claimFor(plain("A", ""), "c1", long))
	require.True(t, ok)
	require.Equal(t, long, parsed.Source)
	claim.Values = []string{`"external-dns/owner=c1"`}
	_, ok = ParseClaim(claim)
	require.False(t, ok)
}

func TestTextStaysText(t *testing.T) {
	for text, want := range map[string]string{
		`v=spf1 -all`: `"v=spf1 -all"`, `"a" "b"`: `"a" "b"`, `a "b" \ é`: `"a \"b\" \\ \303\251"`, `"`: `"\""`,
		strings.Repeat("k", 256): `"` + strings.Repeat("k", 255) + `" "k"`,
	} {
		require.Equal(t, []string{want}, SpecWish(api.Record{Name: host, Type: "TXT", Values: []string{text}}).Sets[0].Values)
	}
}

func TestAddressesOutrankAHostname(t *testing.T) {
	one := netip.MustParseAddr("192.0.2.1")
	require.Equal(t, []cloud.RecordSet{plain("A", "192.0.2.1")}, Target{Addresses: []netip.Addr{one, one}, Hostname: "x"}.Sets(host, 0))
}

func TestZonesFor(t *testing.T) {
	zones := []cluster.HostedZone{
		{Name: "example.com", Visibility: api.Public}, {Name: "dev.example.com", Visibility: api.Public}, {Name: "example.com", Visibility: api.Private},
	}
	require.Equal(t, zones[1:], ZonesFor("a.dev.example.com", zones))
	require.Equal(t, []cluster.HostedZone{zones[0], zones[2]}, ZonesFor("example.com", zones))
	require.Empty(t, ZonesFor("notexample.com", zones))
	require.Len(t, CheckRecords([]api.Record{{Name: "Dev.example.com.", Type: "CNAME"}, {Name: "a.example.org", Type: "A"}, {Name: "a.example.com", Type: "CNAME"}}, zones), 2)
}

func TestUnreadAnnotations(t *testing.T) {
	annotations := map[string]string{
		AnnotationPrefix + "hostname": "a", OlderAnnotationPrefix + "hostname": "a", AnnotationPrefix + "ttl": "1", OlderAnnotationPrefix + "ttl": "2",
		OlderAnnotationPrefix + "target": "b", "other": "c",
	}
	require.Equal(t, []string{AnnotationPrefix + "ttl"}, Unread(annotations, OlderAnnotationPrefix))
	require.Equal(t, []string{OlderAnnotationPrefix + "target"}, Unread(annotations, AnnotationPrefix))
}
