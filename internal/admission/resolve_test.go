package admission

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/access"
	"github.com/slipway-eks/slipway/internal/cluster"
)

func TestARecordRemembersOnlyTheNewestOfWhatWasDropped(t *testing.T) {
	// Later names sort first, so that the order of the alphabet cannot pass for that of age.
	const specs = 600
	name := func(i int) string { return fmt.Sprintf("%04d", specs-i) }
	mapping := func(i int) api.Mapping { return api.Mapping{ARN: "arn:aws:iam::111122223333:user/" + name(i)} }
	var record cluster.Record
	for i := range specs {
		var spec api.Spec
		spec.AWS.Tags, spec.Access.Mappings = map[string]string{name(i): "x"}, []api.Mapping{mapping(i)}
		record = inherit(record, spec)
	}
	require.Len(t, record.RetiredTags, maxRetiredTags)
	require.Contains(t, record.RetiredTags, name(specs-1-maxRetiredTags))
	require.Len(t, record.RetiredMappings, maxRetiredMappings)
	require.Contains(t, record.RetiredMappings, access.Fingerprint(mapping(specs-1-maxRetiredMappings)))

	// A released record may hold more, and is not rewritten for that.
	for i := range 2 * maxRetiredZones {
		record.RetiredTags = append(record.RetiredTags, "old"+name(i))
		record.RetiredZones = append(record.RetiredZones, cluster.HostedZone{ID: name(i)})
	}
	require.Equal(t, record, inherit(record, record.Spec))
	rezoned := inherit(record, parsed(t, "aws: {region: us-east-1}\ndns: {zones: [example.com]}"))
	require.Equal(t, record.RetiredZones[:maxRetiredZones], rezoned.RetiredZones)
}
