package harness

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Edit replaces a text in one of the module's files.
type Edit struct{ File, Old, New string }

// BuildEdited compiles slipway as it would be with some edits, and leaves the source as it is.
func BuildEdited(t testing.TB, edits ...Edit) string {
	t.Helper()
	dir, replace := t.TempDir(), map[string]string{}
	for _, edit := range edits {
		path := filepath.Join(Root(), edit.File)
		source := string(Must(os.ReadFile(path))(t))
		require.Contains(t, source, edit.Old)
		replace[path] = filepath.Join(dir, strings.ReplaceAll(edit.File, "/", "-"))
		require.NoError(t, os.WriteFile(replace[path], []byte(strings.Replace(source, edit.Old, edit.New, 1)), 0o600))
	}
	overlay, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "slipway")
	require.NoError(t, os.WriteFile(overlay, Must(json.Marshal(map[string]map[string]string{"Replace": replace}))(t), 0o600))
	output, err := exec.CommandContext(t.Context(), "go", "run", "-overlay", overlay, "-exec=cp", "github.com/slipway-eks/slipway", binary).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return binary
}
