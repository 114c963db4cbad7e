package golden

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// What a release has written stays as it is. If today's code cannot read it, the code is wrong.
func TestReleasedSetsAreUntouched(t *testing.T) {
	const root = "../.."
	list, err := os.ReadFile("released.sha256")
	require.NoError(t, err)
	sealed := map[string][]string{}
	for line := range strings.Lines(string(list)) {
		sum, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
		sealed[path.Dir(name)] = append(sealed[path.Dir(name)], path.Base(name))
		if content, err := os.ReadFile(filepath.Join(root, name)); assert.NoError(t, err) {
			assert.Equal(t, sum, fmt.Sprintf("%x", sha256.Sum256(content)), "%s has been changed", name)
		}
	}
	require.NotEmpty(t, sealed)
	for set, names := range sealed {
		entries, err := os.ReadDir(filepath.Join(root, set))
		require.NoError(t, err)
		for _, entry := range entries {
			assert.Contains(t, names, entry.Name(), "%s is released: add a set of your own", set)
		}
	}
}
