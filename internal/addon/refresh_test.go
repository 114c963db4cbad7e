package addon_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/addon"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// catalogAt has every chart at one version.
func catalogAt(t *testing.T, version string) addon.Catalog {
	entries := catalog(t)
	for _, entry := range entries {
		for i := range entry.Releases {
			entry.Releases[i].Chart.Version = version
		}
	}
	return entries
}

func TestRefreshMovesOnlyWhatIsTheCatalogsToMove(t *testing.T) {
	const own = `{name: own, chart: {repository: "https://charts.example.com", name: own, version: 1.0.0}}`
	managed := importedWith(t, "{name: keda}")
	managed.Mode = api.ModeManaged
	for name, test := range map[string]struct {
		spec          api.Spec
		catalog, want string
	}{
		"managed":                       {managed, "2.0.0", "external-dns karpenter load-balancer metrics-server"},
		"imported":                      {importedWith(t, "{name: keda, namespace: elsewhere}, {name: metrics-server}, "+own), "2.0.0", "keda metrics-server"},
		"a version that the user chose": {importedWith(t, "{name: keda, chart: {version: 1.5.0}}"), "2.0.0", ""},
		"the same catalog":              {managed, "1.0.0", ""},
		"an older worker's catalog":     {managed, "0.9.0", ""},
	} {
		stored, list, err := catalogAt(t, "1.0.0").Resolve(test.spec, nil)
		require.NoError(t, err)
		test.spec.Addons = list
		newer := catalogAt(t, test.catalog)
		var offered cluster.Addons
		test.spec.Addons, offered = newer.Refresh(test.spec, stored, cluster.Addon.Version)
		next, list, err := newer.Resolve(test.spec, offered)
		require.NoError(t, err)

		var moved []string
		for i, instance := range next {
			require.True(t, instance.SamePlace(stored[i]), name)
			if instance.Version() != stored[i].Version() {
				moved = append(moved, instance.Name)
				require.Equal(t, test.catalog, instance.Releases[0].Chart.Version, "%s: the CRDs' chart moves too", name)
			}
			_, again := newer.Offer(instance, instance.Version(), test.spec.Mode)
			require.False(t, again, "%s: %s is still offered", name, instance.Name)
		}
		require.Equal(t, test.want, strings.Join(moved, " "), name)

		test.spec.Addons = list
		same, _, err := newer.Resolve(test.spec, next)
		require.NoError(t, err)
		require.Equal(t, next, same, "%s: the stored spec applies with no change", name)
	}
}

func TestNewSettingsAloneAreOffered(t *testing.T) {
	stored, _, err := catalog(t).Resolve(importedWith(t, "{name: keda}"), nil)
	require.NoError(t, err)
	have, _ := stored.Find("keda")
	newer := catalog(t)
	entry, _ := newer.Find("keda")
	entry.Releases[0].Values = json.RawMessage(`{"new":true}`)
	offer, offered := newer.Offer(have, have.Version(), api.ModeImported)
	require.True(t, offered)
	require.JSONEq(t, `{"new":true}`, string(offer.Releases[0].Values))
}

func TestPoolsHoldTheirNodesBeforeTheImageIsUnpinnedAndUntilItIsPinned(t *testing.T) {
	record := cluster.Record{Spec: api.Spec{Mode: api.ModeManaged, NodePools: []api.NodePool{{Name: "spot"}}}}
	for image, first := range map[string]string{cluster.UnpinnedImage: "NodePool", "v20260101": "EC2NodeClass"} {
		objects, err := addon.ObjectsOf(cluster.Addon{CatalogEntry: cluster.CatalogEntry{Name: api.AddonKarpenter, Essential: true}}, record, cluster.Infrastructure{NodeImage: image})
		require.NoError(t, err)
		require.Equal(t, first, objects.Wanted[0].GetKind())
		text, err := json.Marshal(objects.Wanted)
		require.NoError(t, err)
		require.Equal(t, image == cluster.UnpinnedImage, strings.Contains(string(text), `{"nodes":"0","reasons":["Drifted"]}`))
	}
}
