package resource

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// retag brings one resource's tags in line, through its service's two calls.
func (s *scope) retag(what thing, have, want cluster.Tags, tag func(cluster.Tags) error, untag func([]string) error) error {
	set, remove := s.record.PlanTags(have, want)
	// Removing first keeps a resource within its limit of tags.
	if len(remove) > 0 {
		if err := s.update(what, "remove the tags "+strings.Join(remove, ", "), func() error { return untag(remove) }); err != nil {
			return err
		}
	}
	if len(set) == 0 {
		return nil
	}
	return s.update(what, "set the tags "+pairs(set), func() error { return tag(set) })
}

func pairs(values cluster.Tags) string {
	var list []string
	for _, key := range values.Keys() {
		list = append(list, key+"="+values[key])
	}
	return strings.Join(list, ", ")
}

func (s *scope) retagEKS(ctx context.Context, what thing, arn *string, have, want cluster.Tags) error {
	return s.retag(what, have, want,
		func(set cluster.Tags) error {
			return errOf(s.aws.EKS.TagResource(ctx, &eks.TagResourceInput{ResourceArn: arn, Tags: set}))
		},
		func(keys []string) error {
			return errOf(s.aws.EKS.UntagResource(ctx, &eks.UntagResourceInput{ResourceArn: arn, TagKeys: keys}))
		})
}

func resourceOf(tags cluster.Tags) string { return tags[api.KeyResource] }
