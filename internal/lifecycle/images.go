package lifecycle

import (
	"cmp"
	"slices"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// noteImages takes what has been seen of the groups' images, and drops the nodes that the spec no longer has.
func (m *machine) noteImages(seen []api.ImageStatus) {
	record := m.Desired.Record
	var images []api.ImageStatus
	known := slices.Concat(seen, m.Images)
	for _, group := range record.Spec.NodeGroups {
		if at := slices.IndexFunc(known, func(image api.ImageStatus) bool { return image.Nodes == api.NodesOfGroup(group.Name) }); at >= 0 && known[at].Release != "" {
			images = append(images, known[at])
		}
	}
	images = append(images, record.PoolImages(m.Infrastructure)...)
	for i, image := range images {
		if at := slices.IndexFunc(m.Images, func(old api.ImageStatus) bool { return old.Release == image.Release }); at >= 0 {
			images[i].Date = m.Images[at].Date
		} else {
			images[i].Date = cmp.Or(cluster.ReleaseDate(image.Release), m.now.UTC())
		}
	}
	m.Images = images
}
