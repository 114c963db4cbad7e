package golden

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Revisions fails if what render gives for one fixed cluster is not what each revision has always given.
// `make golden` writes the file of a revision that has none yet.
func Revisions(t *testing.T, label string, render func(cluster.Record) map[string]any) {
	record := cluster.Record{ID: "c0123456789", Partition: "aws", Spec: api.Spec{
		Name: "prod", Mode: api.ModeManaged, AWS: api.AWS{Region: "us-east-1", AccountID: "111122223333"},
		NodeGroups: []api.NodeGroup{{Name: "system", DiskGiB: 50}},
		NodePools:  []api.NodePool{{Name: "default", Architecture: api.AMD64, CapacityTypes: []api.CapacityType{api.Spot}}},
	}}
	for record.Revision = 1; record.Revision <= cluster.NewestRevision; record.Revision++ {
		rendered, err := json.Marshal(render(record))
		require.NoError(t, err)
		set := fmt.Sprintf("revision-%d", record.Revision)
		path := filepath.Join(folder(), set, "builtins-"+label+".json")
		if _, err := os.Stat(path); os.IsNotExist(err) && *fillSet != "" {
			Add(t, set, "builtins", label, rendered)
		}
		stored, err := os.ReadFile(path)
		require.NoError(t, err, "a new revision needs `make golden SET=NAME`")
		assert.Equal(t, withoutNulls(decode(t, stored)), withoutNulls(decode(t, rendered)),
			"drift repair would change every cluster of revision %d: make the change in a new revision", record.Revision)
	}
}

// withoutNulls drops the fields that are not set, of which a newer SDK may have more.
func withoutNulls(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			if value[key] = withoutNulls(field); field == nil || field == "" {
				delete(value, key)
			}
		}
	case []any:
		for i, item := range value {
			value[i] = withoutNulls(item)
		}
	}
	return value
}
