package cluster

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARevisionFromANewerReleaseIsLeftAlone(t *testing.T) {
	decode := func(revision Revision) error {
		return DecodeWhole(fmt.Appendf(nil, `{"desired": {"record": {"revision": %d}}}`, revision), new(Stored))
	}
	require.NoError(t, decode(NewestRevision))
	require.ErrorIs(t, decode(NewestRevision+1), ErrNewer)
}
