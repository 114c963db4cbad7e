package golden

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/access"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/worker"
)

func TestGoldenRecord(t *testing.T) { RoundTrip[cluster.Stored](t, Record) }

func TestGoldenLedger(t *testing.T) { RoundTrip[access.Ledger](t, Ledger) }

func TestGoldenStatus(t *testing.T) { RoundTrip[api.Status](t, Status) }

func TestGoldenConfig(t *testing.T) { Read(t, Config, worker.LoadConfig) }

func TestLosses(t *testing.T) {
	const stored = `{"a": {"b": [1, {"c": "x"}]}, "wait": "2s", "large": 9007199254740993}`
	for written, want := range map[string][]string{
		`{"a": {"b": [1, {"c": "x", "new": 1}]}, "wait": 2000000000, "large": 9007199254740993}`: nil,
		`{"a": {"b": [1, {"d": "x"}]}, "wait": "2s", "large": 9007199254740993}`:                 {"top.a.b[1].c is dropped"},
		`{"a": {"b": [1]}, "wait": "2s", "large": 9007199254740993}`:                             {"top.a.b was [1 map[c:x]], and is [1]"},
		`{"a": {"b": ["1", {"c": "x"}]}, "wait": 2, "large": 9007199254740992}`: {
			"top.a.b[0] was 1, and is 1", "top.large was 9007199254740993, and is 9007199254740992", "top.wait was 2s, and is 2",
		},
	} {
		assert.Equal(t, want, losses("top", decode(t, []byte(stored)), decode(t, []byte(written))), written)
	}
}
