package access

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/slipway-eks/slipway/api"
)

// Ledger records which of aws-auth's entries are Slipway's. It is kept apart
// from aws-auth, whose comments and order EKS does not preserve.
type Ledger struct {
	// Owned entries have been written.
	Owned []api.Mapping `json:"owned,omitempty"`
	// Pending entries were about to be written, and may have been.
	Pending []api.Mapping `json:"pending,omitempty"`
	// NewKeys are the lists that aws-auth did not have before. They go again with their last entry.
	NewKeys []listKey `json:"newKeys,omitempty"`
}

// find returns the position of Slipway's entry among those for one principal, or -1.
func (l Ledger) find(entries []entry, who string) int {
	claims := slices.DeleteFunc(slices.Concat(l.Pending, l.Owned), func(claim api.Mapping) bool { return !SamePrincipal(claim.ARN, who) })
	// Most entries are other people's. A search for each would take long enough to lose every race with another writer.
	if len(claims) == 0 {
		return -1
	}
	for _, claim := range claims {
		if at := slices.IndexFunc(entries, func(live entry) bool { return sameMapping(live.Mapping, claim) }); at >= 0 {
			return at
		}
	}
	// With other groups it is still ours, edited. With another username someone has put their own in its place.
	return slices.IndexFunc(entries, func(live entry) bool {
		return SamePrincipal(live.ARN, who) && slices.ContainsFunc(l.Owned, func(claim api.Mapping) bool {
			return claim.ARN == live.ARN && claim.Username == live.Username
		})
	})
}

// Wanted is what Slipway's part of aws-auth should be.
type Wanted struct {
	Mappings []api.Mapping
	// Keep picks the entries of Slipway's that stay as they are, wanted or not. It may be nil.
	Keep func(api.Mapping) bool
	// Restore holds others' entries to put back if their principal has none. They do not become Slipway's.
	Restore []api.Mapping
}

// Merge is a planned change to aws-auth.
type Merge struct {
	// Data is the ConfigMap's data afterwards.
	Data map[string]string
	// Before and After are Slipway's entries in it.
	Before, After []api.Mapping
	// Changes is empty if Data is as it was.
	Changes []string
	// Conflicts names the wanted principals that someone else has mapped, and the entries that stay because they may be someone else's.
	Conflicts []string
	// Kept are the entries that Keep picked.
	Kept    []api.Mapping
	NewKeys []listKey
	// Diff shows the change to Data, line by line.
	Diff string
}

// PlanMerge makes Slipway's entries the wanted ones, and leaves every other byte as it is.
func PlanMerge(data map[string]string, ledger Ledger, wanted Wanted) (Merge, error) {
	if _, err := parseSequence(data[mapAccounts]); err != nil {
		return Merge{}, unreadable(mapAccounts, err)
	}
	merge := Merge{Data: map[string]string{}, NewKeys: slices.Clone(ledger.NewKeys)}
	maps.Copy(merge.Data, data)
	for _, key := range []listKey{mapRoles, mapUsers} {
		live, err := parseList(key, data[string(key)])
		if err != nil {
			return Merge{}, err
		}
		remove, add := merge.plan(live, ledger, wanted)
		if len(remove)+len(add) == 0 {
			continue
		}
		text, err := live.edit(remove, add)
		if err != nil {
			return Merge{}, err
		}
		_, unified, _ := strings.Cut(string(diff.Diff(string(key), []byte(live.text), string(key), []byte(text))), "\n")
		merge.Diff += unified
		merge.Data[string(key)] = text
		isNew := slices.Contains(merge.NewKeys, key)
		if _, existed := data[string(key)]; !existed && !isNew {
			merge.NewKeys = append(merge.NewKeys, key)
		} else if isNew && text == emptyList("") {
			delete(merge.Data, string(key))
		}
	}
	return merge, nil
}

func (m *Merge) plan(live list, ledger Ledger, wanted Wanted) (remove []int, add []api.Mapping) {
	var ours []int
	for i, have := range live.entries {
		if ledger.find(live.entries, have.ARN) != i {
			continue
		}
		ours, m.Before = append(ours, i), append(m.Before, have.Mapping)
		if wanted.Keep != nil && wanted.Keep(have.Mapping) {
			m.Kept, m.After = append(m.Kept, have.Mapping), append(m.After, have.Mapping)
		} else {
			remove = append(remove, i)
		}
	}
	for _, want := range wanted.Mappings {
		want.ARN = WithoutPath(want.ARN)
		if keyFor(want.ARN) != live.key || slices.ContainsFunc(m.Kept, isFor(want.ARN)) {
			continue
		}
		own, mayMap := m.claim(live, ours, want.ARN)
		switch {
		case !mayMap:
			continue
		case own >= 0 && sameMapping(live.entries[own].Mapping, want):
			remove = slices.DeleteFunc(remove, func(i int) bool { return i == own })
		default:
			add, m.Changes = append(add, want), append(m.Changes, "mapped "+want.ARN)
		}
		m.After = append(m.After, want)
	}
	for _, i := range remove {
		if arn := live.entries[i].ARN; !slices.ContainsFunc(add, isFor(arn)) {
			m.Changes = append(m.Changes, "revoked "+arn)
		}
	}
	for _, want := range wanted.Restore {
		if keyFor(want.ARN) == live.key && !slices.ContainsFunc(add, isFor(want.ARN)) &&
			!slices.ContainsFunc(live.entries, func(have entry) bool { return SamePrincipal(have.ARN, want.ARN) }) {
			add, m.Changes = append(add, want), append(m.Changes, "restored "+want.ARN)
		}
	}
	return remove, add
}

// claim finds our entry for a principal, or -1, and says whether we may map it.
func (m *Merge) claim(live list, ours []int, arn string) (own int, mayMap bool) {
	own, theirs, shadowed := -1, -1, false
	for i, have := range live.entries {
		switch {
		case !SamePrincipal(have.ARN, arn):
		case slices.Contains(ours, i):
			own = i
		default:
			theirs, shadowed = i, shadowed || have.ARN == WithoutPath(have.ARN)
		}
	}
	if theirs < 0 {
		return own, true
	}
	m.Conflicts = append(m.Conflicts, fmt.Sprintf(
		"%s is already mapped by someone else (aws-auth %s, line %d), and keeps that mapping: remove it there or from the spec",
		arn, live.key, live.entries[theirs].node.Line))
	// Ours gives way, unless theirs has a path and so lets nobody in.
	return own, own >= 0 && !shadowed
}

func isFor(arn string) func(api.Mapping) bool {
	return func(mapping api.Mapping) bool { return SamePrincipal(mapping.ARN, arn) }
}
