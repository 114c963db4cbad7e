package resource

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Journal collects the changes of one step, or of a whole plan.
type Journal struct {
	// Dry says that nothing is written or waited for. A dry journal remembers what it has read, so each plan takes a new one.
	Dry bool
	// Seed makes the client tokens. It is the same for every attempt of a step. It is new for a later pass, which may
	// have to make again what was deleted meanwhile.
	Seed    string
	Changes []api.Change

	answers map[string]any
	// emptyControlPlane says that a dry run has only planned the control plane, which therefore holds nothing.
	emptyControlPlane bool
	// claimed has the tags by which a dry run would have taken resources over, by ARN.
	claimed map[string]cluster.Tags
}

// Lines lists the changes as things that were done, for people.
func (j *Journal) Lines() (lines []string) {
	for _, change := range j.Changes {
		line := fmt.Sprintf("%sd %s", change.Action, thing{cluster.Kind(change.Kind), change.Name})
		if change.Action == api.ChangeTakeOver {
			line = fmt.Sprintf("took over %s", thing{cluster.Kind(change.Kind), change.Name})
		}
		if change.Action == api.ChangeUpdate {
			line += ": " + change.Detail
		}
		lines = append(lines, line)
	}
	return lines
}

// Forget has a dry run read again what it has read.
func (j *Journal) Forget() { j.answers = nil }

// recall calls read, but in a dry run only once for each key.
func recall[T any](s *scope, key string, read func() (T, error)) (T, error) {
	if answer, ok := s.answers[key].(T); ok {
		return answer, nil
	}
	answer, err := read()
	if s.Dry && err == nil {
		if s.answers == nil {
			s.answers = map[string]any{}
		}
		s.answers[key] = answer
	}
	return answer, err
}

// toCome reports whether this is a dry run that would have made the thing, so that AWS knows nothing of it.
func (j *Journal) toCome(what thing) bool {
	return j.Dry && slices.ContainsFunc(j.Changes, func(change api.Change) bool {
		made := change.Action == api.ChangeCreate || change.Action == api.ChangeReplace
		return made && change.Kind == string(what.kind) && change.Name == what.name
	})
}

// thing is a resource, as plans and messages name it.
type thing struct {
	kind cluster.Kind
	name string
}

func (t thing) String() string { return fmt.Sprintf("the %s %s", t.kind, t.name) }

// errDoneAlready is what a write's call returns when another attempt has made the change.
var errDoneAlready = errors.New("done already")

func (s *scope) create(what thing, detail string, call func() error) error {
	return wrap(s.write(api.ChangeCreate, what, detail, call), "creating %s", what)
}

func (s *scope) update(what thing, detail string, call func() error) error {
	return wrap(s.write(api.ChangeUpdate, what, detail, call), "updating %s (%s)", what, detail)
}

func (s *scope) delete(ctx context.Context, what thing, call func() error) error {
	if err := (Stacks{s}).checkFree(ctx, what); err != nil {
		return err
	}
	return wrap(s.write(api.ChangeDelete, what, "", call), "deleting %s", what)
}

// write is the one way in which this package changes AWS. A dry run skips the
// call and records the same change, so a plan and its apply cannot differ.
func (s *scope) write(action api.ChangeAction, what thing, detail string, call func() error) error {
	if !s.record.IsManaged() && !slices.Contains([]cluster.Kind{blueprint.KindRole, blueprint.KindOIDCProvider, blueprint.KindAccessEntry, blueprint.KindPodIdentity}, what.kind) {
		return s.refuseImported()
	}
	if !s.Dry {
		if err := call(); errors.Is(err, errDoneAlready) {
			return nil
		} else if err != nil {
			return err
		}
	}
	s.Changes = withChange(s.Changes, api.Change{Action: action, Kind: string(what.kind), Name: what.name, Detail: detail})
	return nil
}

func (s *scope) refuseImported() error {
	return api.Errorf(api.Refused, "the cluster %s is imported, and its infrastructure is its owner's to change", s.record.Spec.Name)
}

// withChange keeps one change for each resource, however many calls it takes.
func withChange(changes []api.Change, next api.Change) []api.Change {
	i := slices.IndexFunc(changes, func(change api.Change) bool { return change.Kind == next.Kind && change.Name == next.Name })
	if i < 0 {
		return append(changes, next)
	}
	switch change := &changes[i]; {
	case next.Action == api.ChangeDelete:
		*change = next
	case change.Action == api.ChangeDelete:
		change.Action, change.Detail = api.ChangeReplace, next.Detail
	case change.Detail == "":
		change.Detail = next.Detail
	case next.Detail != "" && !slices.Contains(strings.Split(change.Detail, "; "), next.Detail):
		change.Detail += "; " + next.Detail
	}
	return changes
}

func fromTo[T any](was, now T) string { return fmt.Sprintf("%v in place of %v", now, was) }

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

func things(kind cluster.Kind, names []string) (all []thing) {
	for _, name := range names {
		all = append(all, thing{kind, name})
	}
	return all
}
