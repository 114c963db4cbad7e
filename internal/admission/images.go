package admission

import (
	"cmp"
	"context"
	"slices"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/resource"
	"github.com/slipway-eks/slipway/internal/upgrade"
)

// resolveImages notes the moves of node images that the request asks for. They replace those of an earlier request.
func (r *review) resolveImages(ctx context.Context) error {
	record, u := &r.next.Desired.Record, cmp.Or(r.next.Upgrade, &cluster.Upgrade{Ignore: r.request.IgnoreFindings})
	u.Images = slices.DeleteFunc(slices.Clone(u.Images), func(move api.ImageMove) bool { return !r.follows(move.Nodes) })
	if r.request.UpgradeNodeImage || len(r.request.NodeImages) > 0 {
		switch {
		case !record.IsManaged():
			return api.Errorf(api.Refused, "%s is imported, and its nodes are its owner's to patch", record.Spec.Name)
		case u.To != "":
			return api.Errorf(api.Refused, "%s is on its way to Kubernetes %s, which brings the newest images: let that upgrade end first", record.Spec.Name, u.To)
		}
		moves, err := r.findImageMoves(ctx, u.Images)
		if err != nil {
			return err
		}
		u.Images, r.patches = moves, !slices.Equal(moves, u.Images)
	}
	if was := cmp.Or(r.stored.Upgrade, &cluster.Upgrade{}); u.To == "" && !slices.Equal(was.Images, u.Images) {
		u.Stage = cluster.Stage{}
		record.ImageMoves++
	}
	u.Patches = len(u.Images) > 0
	if r.next.Upgrade = nil; u.ReplacesNodes() || len(u.Moves) > 0 {
		r.next.Upgrade = u
	}
	return nil
}

// follows reports whether the spec has the nodes, and leaves their release to Slipway.
func (r *review) follows(nodes api.Nodes) bool {
	record := r.next.Desired.Record
	if name, isGroup := nodes.Group(); isGroup {
		return slices.ContainsFunc(record.Spec.NodeGroups, func(group api.NodeGroup) bool {
			return group.Name == name && group.Image.Family != api.ImageCustom && group.Image.Release == ""
		})
	}
	return record.SetsUpKarpenter() && (nodes == api.NodesOfPools(api.ImageAL2023) || nodes == api.NodesOfPools(api.ImageBottlerocket) && record.NeedsBottlerocketImage())
}

// findImageMoves keeps a move that has begun, since its nodes may be behind their group or their class.
func (r *review) findImageMoves(ctx context.Context, begun []api.ImageMove) (moves []api.ImageMove, err error) {
	newest, err := r.newestImages(ctx)
	for _, move := range newest {
		same := func(other api.ImageMove) bool { return other.Nodes == move.Nodes }
		if at := slices.IndexFunc(r.request.NodeImages, same); at >= 0 {
			move.To = r.request.NodeImages[at].To
		} else if !r.request.UpgradeNodeImage {
			move.To = move.From
		}
		if at := slices.IndexFunc(begun, same); at >= 0 && begun[at].To == move.To {
			moves = append(moves, begun[at])
		} else if move.From != "" && (at >= 0 || move.From != move.To) {
			moves = append(moves, move)
		}
	}
	return moves, err
}

// newestImages has a move for all nodes that follow, also one that leads nowhere.
func (r *review) newestImages(ctx context.Context) (moves []api.ImageMove, err error) {
	record, have := r.next.Desired.Record, r.next.Infrastructure
	var pinned []string
	err = r.DryJob(record, have).InAWS(ctx, func(target resource.Cluster) error {
		for _, group := range record.Spec.NodeGroups {
			if !r.follows(api.NodesOfGroup(group.Name)) {
				pinned = append(pinned, groupTitle(group.Name))
				continue
			}
			move, err := resource.NodeImage(target).OfGroup(ctx, group)
			if err != nil {
				return err
			}
			moves = append(moves, move)
		}
		if !record.SetsUpKarpenter() {
			return nil
		}
		pools, err := resource.NodeImage(target).OfPools(ctx, record.Spec.Version)
		for _, move := range pools {
			if move.From = have.NodeImage; move.Nodes == api.NodesOfPools(api.ImageBottlerocket) {
				move.From = have.BottlerocketImage
			}
			moves = append(moves, move)
		}
		return err
	})
	for _, pool := range record.Spec.NodePools {
		if pool.Image.Family == api.ImageCustom || pool.Image.Release != "" {
			pinned = append(pinned, poolTitle(pool.Name))
		}
	}
	if len(pinned) > 0 {
		r.find("Node images", api.FindingWarning, "these stay as they are, since the spec names their images: %s", upgrade.Some(pinned))
	}
	return moves, err
}
