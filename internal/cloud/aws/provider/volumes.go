package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cloud"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
)

const (
	volumeTimeout = 10 * time.Minute
	// maxCreations bounds the client tokens that one claim may use up on volumes that EBS fails to make.
	maxCreations = 20
)

type volumes struct{ account }

func (v volumes) Check(want cloud.VolumeRequest) error {
	_, err := v.creation(want)
	return err
}

func (v volumes) Ensure(ctx context.Context, want cloud.VolumeRequest) (cloud.Volume, error) {
	return call(ctx, v.account, func(session *awscloud.Session) (cloud.Volume, error) {
		found, err := v.of(ctx, session, want.Claim)
		switch {
		case err != nil:
		case want.ID != "" && !slices.ContainsFunc(found, hasID(want.ID)):
			err = api.Errorf(api.NotFound, "the volume %s is gone, or is not this cluster's", want.ID)
		case want.ID != "":
		case len(found) > 0:
			want.ID = aws.ToString(found[0].VolumeId)
		default:
			want.ID, err = v.create(ctx, session, want)
		}
		if err != nil {
			return cloud.Volume{}, err
		}
		volume, err := v.awaitUsable(ctx, session, want)
		if err != nil {
			return cloud.Volume{}, err
		}
		if len(found) > 0 {
			volume.Size, err = grow(ctx, session, volume, gibibytes(want.Bytes))
		}
		return describeVolume(volume), err
	})
}

func hasID(id string) func(ec2types.Volume) bool {
	return func(volume ec2types.Volume) bool { return aws.ToString(volume.VolumeId) == id }
}

// create relies on the client token, since a listing may miss a volume that an attempt has just made.
// A token whose volume has failed would answer with that one for a day, so the next is tried.
func (v volumes) create(ctx context.Context, session *awscloud.Session, want cloud.VolumeRequest) (id string, err error) {
	input, err := v.creation(want)
	if err != nil {
		return "", err
	}
	for n := range maxCreations {
		input.ClientToken = new(cluster.Digest(v.record.ID, want.Claim.UID, strconv.Itoa(n)))
		switch made, err := session.EC2.CreateVolume(ctx, input); {
		case awscloud.HasCode(err, "IdempotentParameterMismatch"):
			// Either an earlier attempt chose another zone, or its volume is gone.
			if id, err = v.awaitListed(ctx, session, want.Claim); !errors.Is(err, awscloud.ErrTimeout) {
				return id, err
			}
		case err != nil:
			return "", fmt.Errorf("creating the volume of %s: %w", want.Claim, err)
		case !isGoing(made.State) && made.State != ec2types.VolumeStateError:
			return aws.ToString(made.VolumeId), nil
		}
	}
	return "", api.Errorf(api.Failed, "EBS has failed to make the volume of %s %d times: mend the cause, and make the claim again", want.Claim, maxCreations)
}

func (v volumes) awaitListed(ctx context.Context, session *awscloud.Session, claim cloud.Object) (id string, err error) {
	err = awscloud.Poll(ctx, awscloud.MaxLag, func() (bool, error) {
		found, err := v.of(ctx, session, claim)
		if len(found) > 0 {
			id = aws.ToString(found[0].VolumeId)
		}
		return id != "", err
	})
	return id, err
}

// awaitUsable looks by tag, as Delete does, so that a deletion which follows at once finds the volume.
func (v volumes) awaitUsable(ctx context.Context, session *awscloud.Session, want cloud.VolumeRequest) (volume ec2types.Volume, err error) {
	start := time.Now()
	err = awscloud.Poll(ctx, volumeTimeout, func() (bool, error) {
		found, err := v.of(ctx, session, want.Claim)
		at := slices.IndexFunc(found, hasID(want.ID))
		switch {
		case err != nil:
			return false, err
		case at < 0 && time.Since(start) < awscloud.MaxLag:
			return false, nil
		case at < 0:
			return false, api.Errorf(api.Failed, "EBS has dropped the volume %s, as it does when the worker may not use the KMS key", want.ID)
		case found[at].State == ec2types.VolumeStateError:
			return false, api.Errorf(api.Failed, "the volume %s has failed in EBS: make the claim again", want.ID)
		}
		volume = found[at]
		return volume.State != ec2types.VolumeStateCreating, nil
	})
	if errors.Is(err, awscloud.ErrTimeout) {
		err = api.Errorf(api.NotReady, "the volume %s is still being made after %s", want.ID, volumeTimeout)
	}
	return volume, err
}

// grow returns once the new size can be used, which is before EBS has finished optimising.
func grow(ctx context.Context, session *awscloud.Session, volume ec2types.Volume, size int32) (*int32, error) {
	reached, asked := aws.ToInt32(volume.Size), false
	err := awscloud.Poll(ctx, volumeTimeout, func() (bool, error) {
		listed, err := session.EC2.DescribeVolumesModifications(ctx, &ec2.DescribeVolumesModificationsInput{VolumeIds: []string{*volume.VolumeId}})
		if err != nil && !awscloud.IsNotFound(err) {
			return false, err
		}
		if err == nil && len(listed.VolumesModifications) > 0 {
			switch last := listed.VolumesModifications[len(listed.VolumesModifications)-1]; {
			case last.ModificationState == ec2types.VolumeModificationStateModifying:
				return false, nil
			case last.ModificationState != ec2types.VolumeModificationStateFailed:
				reached = max(reached, aws.ToInt32(last.TargetSize))
			case asked:
				return false, api.Errorf(api.Failed, "EBS could not grow the volume %s: %s", *volume.VolumeId, aws.ToString(last.StatusMessage))
			}
		}
		if reached < size && !asked {
			_, err = session.EC2.ModifyVolume(ctx, &ec2.ModifyVolumeInput{VolumeId: volume.VolumeId, Size: &size})
			asked = true
			return false, err
		}
		return reached >= size, nil
	})
	if err != nil {
		return nil, fmt.Errorf("growing the volume %s: %w", *volume.VolumeId, err)
	}
	return &reached, nil
}

func (v volumes) Delete(ctx context.Context, claim cloud.Object) error {
	return do(ctx, v.account, func(session *awscloud.Session) error {
		found, err := v.of(ctx, session, claim)
		for _, volume := range found {
			// Detaching follows the last pod by some seconds.
			_, err := awscloud.RetryWhileLagging(ctx, func(err error) bool { return awscloud.HasCode(err, "VolumeInUse", "IncorrectState") },
				func() (*ec2.DeleteVolumeOutput, error) {
					return session.EC2.DeleteVolume(ctx, &ec2.DeleteVolumeInput{VolumeId: volume.VolumeId})
				})
			if err != nil && !awscloud.IsNotFound(err) {
				return fmt.Errorf("deleting the volume %s: %w", *volume.VolumeId, err)
			}
		}
		return err
	})
}

func (v volumes) List(ctx context.Context) ([]cloud.Volume, error) {
	return call(ctx, v.account, func(session *awscloud.Session) ([]cloud.Volume, error) {
		found, err := v.of(ctx, session, cloud.Object{UID: "*"})
		described := make([]cloud.Volume, len(found))
		for i, volume := range found {
			described[i] = describeVolume(volume)
		}
		return described, err
	})
}

// of lists a claim's volumes, less those that are being deleted.
func (v volumes) of(ctx context.Context, session *awscloud.Session, claim cloud.Object) ([]ec2types.Volume, error) {
	found, err := session.Volumes(ctx, v.ours(), awscloud.Filter("tag:"+api.KeyResource, volumeResource+claim.UID))
	if err != nil {
		return nil, fmt.Errorf("listing the cluster's volumes: %w", err)
	}
	return slices.DeleteFunc(found, func(volume ec2types.Volume) bool { return isGoing(volume.State) }), nil
}

func isGoing(state ec2types.VolumeState) bool {
	return state == ec2types.VolumeStateDeleting || state == ec2types.VolumeStateDeleted
}

func describeVolume(volume ec2types.Volume) cloud.Volume {
	tags := awscloud.FromEC2Tags(volume.Tags)
	return cloud.Volume{
		ID: aws.ToString(volume.VolumeId), Bytes: int64(aws.ToInt32(volume.Size)) * gibibyte, Zone: aws.ToString(volume.AvailabilityZone), Driver: cluster.EBSDriver,
		Claim: cloud.Object{Namespace: tags[tagClaimNamespace], Name: tags[tagClaimName], UID: strings.TrimPrefix(tags[api.KeyResource], volumeResource)},
	}
}
