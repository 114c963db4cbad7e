package sweep

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// volumes lists those that are tagged for the cluster, and those that its PersistentVolumes name.
func (s *Sweeper) volumes(ctx context.Context) ([]item, error) {
	readings := map[string][]cluster.Volume{}
	var ids []string
	for _, reading := range s.Evidence.Volumes {
		if reading.IsEBS() {
			ids, readings[reading.ID] = append(ids, reading.ID), append(readings[reading.ID], reading)
		}
	}
	searches := []ec2types.Filter{
		awscloud.Filter("tag:"+api.KeyClusterID, s.record.ID), awscloud.Filter("tag-key", awscloud.TagClusterPrefix+s.record.Spec.EKSName()),
	}
	for some := range slices.Chunk(ids, awscloud.MaxFilterValues) {
		searches = append(searches, awscloud.Filter("volume-id", some...))
	}
	var items []item
	seen := map[string]bool{}
	for _, search := range searches {
		found, err := s.aws.Volumes(ctx, search)
		if err != nil {
			return nil, err
		}
		for _, volume := range found {
			id := *volume.VolumeId
			going := volume.State == ec2types.VolumeStateDeleting || volume.State == ec2types.VolumeStateDeleted
			isNodeDisk := len(readings[id]) == 0 && slices.ContainsFunc(volume.Attachments, func(attachment ec2types.VolumeAttachment) bool {
				return aws.ToBool(attachment.DeleteOnTermination)
			})
			if seen[id] || going || isNodeDisk {
				continue
			}
			seen[id] = true
			items = append(items, item{id: id, keep: whyKeepVolume(s.record, awscloud.FromEC2Tags(volume.Tags), readings[id]), remove: func(ctx context.Context) error {
				return errOf(s.aws.EC2.DeleteVolume(ctx, &ec2.DeleteVolumeInput{VolumeId: &id}))
			}})
		}
	}
	return items, nil
}

// whyKeepVolume returns "" for a volume that is the cluster's, and that every PersistentVolume which names it gives up.
func whyKeepVolume(record cluster.Record, tags cluster.Tags, readings []cluster.Volume) string {
	m := marksOf(record, tags)
	if m.foreign() != "" {
		return m.foreign()
	}
	if len(readings) == 0 {
		return "its reclaim policy is unknown, since no PersistentVolume could be read for it; it is billed until you delete it"
	}
	// A driver that Slipway did not install leaves no id, but the name holds the UID of a claim in this cluster.
	madeHere := false
	for _, reading := range readings {
		if !reading.Disposable() {
			return retained(reading)
		}
		madeHere = madeHere || reading.Provisioned() && cmp.Or(tags["CSIVolumeName"], tags["kubernetes.io/created-for/pv/name"]) == reading.Name
	}
	if !m.id && !madeHere {
		return unproven(readings[0])
	}
	return ""
}

func unproven(reading cluster.Volume) string {
	return "the PersistentVolume " + reading.Name + " names it, but nothing shows that this cluster made it"
}

func retained(reading cluster.Volume) string {
	holder := "the PersistentVolume " + reading.Name
	if reading.Claim.Name != "" {
		holder = "the claim " + reading.Claim.String()
	}
	return fmt.Sprintf("the reclaim policy for %s is %s; it is billed until you delete it", holder, reading.Policy)
}

// OtherVolumes lists the volumes that are not EBS's, which only their drivers can delete. drained says that those have had their chance.
func OtherVolumes(e cluster.Evidence, drained bool) (owned, kept []api.Resource) {
	for _, reading := range e.Volumes {
		volume := api.Resource{Kind: string(blueprint.KindVolume), ID: reading.ID}
		switch {
		case reading.IsEBS():
			continue
		case !reading.Disposable():
			volume.Reason = retained(reading)
		case !reading.Provisioned():
			volume.Reason = unproven(reading)
		case drained:
			volume.Reason = "its driver, " + reading.Driver + ", was not seen to delete it"
		default:
			owned = append(owned, volume)
			continue
		}
		kept = append(kept, volume)
	}
	return owned, kept
}
