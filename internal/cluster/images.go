package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/slipway-eks/slipway/api"
)

// ReleaseDate reads the day with which a release of Amazon Linux ends. It is zero for any other.
func ReleaseDate(release string) time.Time {
	const layout = "20060102"
	date, _ := time.Parse(layout, release[max(0, len(release)-len(layout)):])
	// Bottlerocket's end in a commit's hash, which may be all digits.
	if date.Year() < 2020 || date.Year() > 2099 {
		return time.Time{}
	}
	return date
}

// PoolImages lists the releases of the node pools that Slipway sets up, but for custom images.
func (r Record) PoolImages(infrastructure Infrastructure) (images []api.ImageStatus) {
	if !r.IsManaged() || !r.SetsUpKarpenter() {
		return nil
	}
	shared := map[api.ImageFamily]string{api.ImageAL2023: infrastructure.NodeImage, api.ImageBottlerocket: infrastructure.BottlerocketImage}
	for _, pool := range r.Spec.NodePools {
		family := cmp.Or(pool.Image.Family, api.ImageAL2023)
		image := api.ImageStatus{Nodes: api.NodesOfPools(family), Release: shared[family]}
		if pool.Image.Release != "" {
			image = api.ImageStatus{Nodes: api.NodesOfPool(pool.Name), Release: KarpenterImage(family, pool.Image.Release)}
		}
		if image.Release != "" && image.Release != UnpinnedImage && !slices.Contains(images, image) {
			images = append(images, image)
		}
	}
	return images
}

// WithImages returns the infrastructure with the pools' moves made.
func (i Infrastructure) WithImages(moves []api.ImageMove) Infrastructure {
	for _, move := range moves {
		switch move.Nodes {
		case api.NodesOfPools(api.ImageAL2023):
			i.NodeImage = move.To
		case api.NodesOfPools(api.ImageBottlerocket):
			i.BottlerocketImage = move.To
		}
	}
	return i
}
