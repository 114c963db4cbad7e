package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// ErrNewer is in the error for stored JSON that this release cannot read without dropping something.
var ErrNewer = errors.New("a newer Slipway wrote this, so this worker leaves the cluster alone: upgrade the workers")

// DecodeWhole reads what Slipway has stored. After an unknown field, value still holds the fields that are known.
func DecodeWhole[T any](data []byte, value *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	unknown := decoder.Decode(value)
	if unknown == nil || errors.Is(unknown, ErrNewer) {
		return unknown
	}
	if err := json.Unmarshal(data, value); err != nil {
		return err
	}
	return fmt.Errorf("%w (%w)", ErrNewer, unknown)
}
