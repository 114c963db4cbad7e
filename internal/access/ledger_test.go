package access

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

func (f *fixture) files() ledgerFiles {
	files, _, err := f.readLedger(f.t.Context())
	require.NoError(f.t, err)
	return files
}

func (f *fixture) lose(file *corev1.ConfigMap) {
	require.NoError(f.t, AWSAuth{Client: f.owner}.remove(f.t.Context(), file))
}

func (f *fixture) sync(wanted Wanted) Merge {
	f.t.Helper()
	merge, err := f.Sync(f.t.Context(), wanted)
	require.NoError(f.t, err)
	return merge
}

func recordWith(id string, mappings ...api.Mapping) cluster.Record {
	return cluster.Record{ID: id, Partition: "aws", Spec: api.Spec{
		Name: "prod", AWS: api.AWS{Region: "us-east-1", AccountID: "111122223333"}, Access: api.Access{Mappings: mappings},
	}}
}

func TestTheLedgerOutlivesItsNamespaceAndAReplacedAWSAuth(t *testing.T) {
	f := newFixture(t)
	f.sync(want(mapped(role("leaver")), mapped(role("stayer"))))
	f.lose(f.files().main)
	// The owner's tool makes the ConfigMap anew, with the same entries in its own layout.
	replaced := f.live()
	f.lose(replaced)
	text := strings.ReplaceAll(replaced.Data["mapRoles"], `"`, "")
	fresh := f.live()
	fresh.Data = map[string]string{"mapRoles": text}
	_, err := AWSAuth{Client: f.owner}.write(t.Context(), fresh)
	require.NoError(t, err)

	require.Equal(t, []string{"revoked " + role("leaver")}, f.sync(want(mapped(role("stayer")))).Changes)
	require.NoError(t, f.DeleteLedger(t.Context()))
	require.True(t, f.files().areLost())
}

func TestALedgerWithoutASpareIsNotRewrittenAndItsLossIsSurvived(t *testing.T) {
	f := newFixture(t)
	leaver := mapped(role("team/leaver"), "slipway:admins")
	record := recordWith(f.ClusterID, leaver)
	f.Clues = CluesOf(record)
	f.sync(want(Mappings(record)...))
	f.lose(f.files().spare)
	f.beforeWrite = func(bool) error { return errors.New("it must not write") }
	f.sync(want(Mappings(record)...))

	f.beforeWrite = func(bool) error { return nil }
	f.lose(f.files().main)
	record.Spec.Access.Mappings, record.RetiredMappings = nil, []string{Fingerprint(leaver)}
	f.Clues = CluesOf(record)
	merge := f.sync(want(Mappings(record)...))
	require.Equal(t, []string{"revoked " + role("leaver")}, merge.Changes)
	require.Empty(t, merge.Conflicts)
	require.True(t, exists(f.files().spare))
}

func TestALostLedgerIsRebuiltWithoutTheOwnersEntries(t *testing.T) {
	asked := mapped(role("asked"), "slipway:admins")
	record := recordWith("c1", asked)
	written := func(mappings ...api.Mapping) string { return list{key: mapRoles}.block("", mappings) }
	roles, ours := written(roleMappings(record)...), written(asked)
	for name, c := range map[string]struct {
		mapRoles       string
		ours, doubtful bool
	}{
		"as Slipway wrote it":       {mapRoles: roles + ours, ours: true},
		"in an indented list":       {mapRoles: list{key: mapRoles}.block("  ", Mappings(record)), ours: true},
		"never asked for":           {mapRoles: roles + written(mapped(role("asked"), "other"))},
		"before Slipway has come":   {mapRoles: ours},
		"there before Slipway":      {mapRoles: ours + roles, doubtful: true},
		"in the owner's layout":     {mapRoles: roles + strings.ReplaceAll(ours, `"`, "'"), doubtful: true},
		"with a key of the owner's": {mapRoles: roles + ours + "  ticket: OPS-1\n", doubtful: true},
		"twice":                     {mapRoles: ours + roles + ours, doubtful: true},
		"kept by an earlier detach": {mapRoles: written(roleMappings(recordWith("c0"))[0]) + roles + ours, doubtful: true},
	} {
		t.Run(name, func(t *testing.T) {
			seen := reading{awsAuth: &corev1.ConfigMap{Data: map[string]string{"mapRoles": c.mapRoles}}}
			seen.ledger.Owned, seen.doubtful = CluesOf(record).rebuild(seen.awsAuth)
			merge, err := seen.plan(want())
			require.NoError(t, err)
			require.NotContains(t, merge.Data["mapRoles"], "-c1")
			require.Equal(t, c.ours, !strings.Contains(merge.Data["mapRoles"], role("asked")))
			require.Equal(t, c.doubtful, strings.Contains(strings.Join(merge.Conflicts, ""), role("asked")+" stays in aws-auth"))
		})
	}
}

func TestANewerSlipwaysLedgerIsLeftAlone(t *testing.T) {
	for name, data := range map[string]map[string]string{
		"a field":             {ledgerKey: `{"owned": [], "expires": "never"}`},
		"a field of an entry": {ledgerKey: `{"owned": [{"arn": "a", "username": "b", "until": "never"}]}`},
		"a format":            {"entries.v2": "?"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.sync(want(mapped(role("ours"))))
			file := f.files().main
			file.Data = maps.Clone(data)
			_, err := f.write(t.Context(), file)
			require.NoError(t, err)
			f.beforeWrite = func(bool) error { return errors.New("it must not write") }
			_, err = f.Sync(t.Context(), want())
			require.Equal(t, api.Conflict, api.TypeOf(err))
			require.ErrorContains(t, err, "a newer Slipway wrote")
			require.ErrorContains(t, f.DeleteLedger(t.Context()), "a newer Slipway wrote")
		})
	}
}
