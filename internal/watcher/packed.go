package watcher

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-eks/slipway/internal/kube"
)

// compressAbove spares small objects the megabyte that a compressor allocates.
const compressAbove = 8 << 10

// packed holds an object in a small part of the memory that its maps would take.
type packed struct {
	data       []byte
	compressed bool
}

func pack(object *unstructured.Unstructured) (packed, error) {
	encoded, err := object.MarshalJSON()
	if err != nil {
		return packed{}, fmt.Errorf("encoding %s: %w", kube.Describe(object), err)
	}
	if len(encoded) <= compressAbove {
		return packed{data: encoded}, nil
	}
	var buffer bytes.Buffer
	writer, err := flate.NewWriter(&buffer, flate.BestSpeed)
	if err == nil {
		_, err = writer.Write(encoded)
		err = errors.Join(err, writer.Close())
	}
	if err != nil {
		return packed{}, fmt.Errorf("compressing %s: %w", kube.Describe(object), err)
	}
	return packed{data: bytes.Clone(buffer.Bytes()), compressed: true}, nil
}

func (p packed) unpack() (object *unstructured.Unstructured, err error) {
	encoded := p.data
	if p.compressed {
		if encoded, err = io.ReadAll(flate.NewReader(bytes.NewReader(p.data))); err != nil {
			return nil, fmt.Errorf("decompressing an object: %w", err)
		}
	}
	object = &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(encoded); err != nil {
		return nil, errors.New("an object needs apiVersion and kind")
	}
	return object, nil
}
