// Package golden holds JSON that releases have stored, and checks that today's types lose none of it.
package golden

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Kind is a stored type. Its files' names start with it.
type Kind string

// The stored types.
const (
	// State is what ReconcileCluster carries over continue-as-new.
	State Kind = "state"
	// Record is the content of the Secret slipway-system/cluster.
	Record Kind = "record"
	// Ledger says which entries of aws-auth are Slipway's.
	Ledger Kind = "ledger"
	// Status is the result of ApplyCluster.
	Status Kind = "status"
	// Config is a worker's configuration.
	Config Kind = "config"
)

var fillSet = flag.String("fill", "", "the set to which each golden test adds a value of today's type, with every field filled")

func folder() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "testdata")
}

// Add writes a file into a set, and never replaces one.
func Add(t testing.TB, set string, kind Kind, label string, text []byte) {
	t.Helper()
	var indented bytes.Buffer
	require.NoError(t, json.Indent(&indented, text, "", " "))
	require.NoError(t, os.MkdirAll(filepath.Join(folder(), set), 0o750))
	path := filepath.Join(folder(), set, fmt.Sprintf("%s-%s.json", kind, label))
	require.NoFileExists(t, path, "a golden file is never replaced")
	require.NoError(t, os.WriteFile(path, append(indented.Bytes(), '\n'), 0o600))
}

// RoundTrip reads each set's files of a kind into a T, and fails on every value that T does not write back.
func RoundTrip[T any](t *testing.T, kind Kind) {
	if *fillSet != "" {
		text, err := json.Marshal(filled[T](t))
		require.NoError(t, err)
		Add(t, *fillSet, kind, "filled", text)
	}
	Read(t, kind, func(path string) (value T, err error) {
		text, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(text, &value)
		}
		return value, err
	})
}

// Read is RoundTrip for a type that has a reader of its own.
func Read[T any](t *testing.T, kind Kind, read func(path string) (T, error)) {
	paths, err := filepath.Glob(filepath.Join(folder(), "*", string(kind)+"-*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(filepath.Dir(path))+"/"+filepath.Base(path), func(t *testing.T) {
			stored, err := os.ReadFile(path)
			require.NoError(t, err)
			value, err := read(path)
			require.NoError(t, err)
			written, err := json.Marshal(value)
			require.NoError(t, err)
			assert.Empty(t, losses(string(kind), decode(t, stored), decode(t, written)), "a stored type only gains fields")
		})
	}
}

func decode(t *testing.T, text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&value))
	return value
}

// losses names what was stored and is not written. Written objects may have more keys.
func losses(path string, stored, written any) (lost []string) {
	switch stored := stored.(type) {
	case map[string]any:
		if written, ok := written.(map[string]any); ok {
			for _, key := range slices.Sorted(maps.Keys(stored)) {
				if value, kept := written[key]; kept {
					lost = append(lost, losses(path+"."+key, stored[key], value)...)
				} else {
					lost = append(lost, path+"."+key+" is dropped")
				}
			}
			return lost
		}
	case []any:
		if written, ok := written.([]any); ok && len(written) == len(stored) {
			for i := range stored {
				lost = append(lost, losses(fmt.Sprintf("%s[%d]", path, i), stored[i], written[i])...)
			}
			return lost
		}
	case string:
		// A configuration's durations are read as text, and written as nanoseconds.
		if duration, err := time.ParseDuration(stored); err == nil && written == json.Number(fmt.Sprint(int64(duration))) {
			return nil
		}
	}
	if reflect.DeepEqual(stored, written) {
		return nil
	}
	return []string{fmt.Sprintf("%s was %v, and is %v", path, stored, written)}
}
