package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/schedule"
)

// Fleet is the clusters, as a rollout reaches them. Its errors are an [*api.Error], unless they may go away by themselves.
type Fleet interface {
	Status(ctx context.Context, name string) (api.Status, error)
	Stored(ctx context.Context, name string) (cluster.Stored, error)
	Plan(ctx context.Context, request api.ApplyRequest) (api.Plan, error)
	// Submit returns once the cluster has taken the request.
	Submit(ctx context.Context, request api.ApplyRequest) (api.Accepted, error)
	// Rollback makes the request that goes back to a generation.
	Rollback(ctx context.Context, stored cluster.Stored, generation int64) (api.RollbackResult, error)
	// Holds asks another rollout.
	Holds(ctx context.Context, rollout string, claim Claim) (Hold, error)
}

const waitsForRollout = "waits for the rollout "

// Do carries out one of the batch's tasks. It may run twice: the cluster's own history says what has been done.
func (b Batch) Do(ctx context.Context, fleet Fleet, task Task, now time.Time) Result {
	t := turn{Batch: b, fleet: fleet, member: task.Member, now: now}
	result, err := t.do(ctx, task.Verb)
	switch kind := api.TypeOf(err); {
	case err == nil:
	case errors.Is(err, ErrGone):
		result = Result{Outcome: Gone, Message: err.Error()}
	case kind == "" || kind.Transient() || kind == api.Busy:
		result.Outcome, result.Message = Working, err.Error()
	default:
		result.Outcome, result.Message = Failed, err.Error()
	}
	result.Message = cluster.Abridge(result.Message, maxMessageBytes)
	return result
}

// ErrGone is how a [Fleet] says that a cluster has been deleted.
var ErrGone = errors.New("it has been deleted meanwhile")

// turn is one task.
type turn struct {
	Batch
	fleet  Fleet
	member Member
	now    time.Time
	status api.Status
	stored cluster.Stored
}

func (t *turn) do(ctx context.Context, verb Verb) (result Result, err error) {
	if t.status, err = t.fleet.Status(ctx, t.member.Name); err != nil {
		return result, err
	}
	if planned := t.member.Planned; t.status.Phase.Leaving() || planned != nil && planned.ID != t.status.ID {
		return result, ErrGone
	}
	if verb == Watch {
		return t.watch(), nil
	}
	if t.stored, err = t.fleet.Stored(ctx, t.member.Name); err != nil {
		return result, err
	}
	if verb == Plan {
		return t.plan(ctx)
	}
	if !t.Undoing || verb == Change {
		result.Before, result.Generation = t.changed()
	} else if moved := t.movedOn(t.member.Before); moved != "" {
		return Result{Outcome: Moved, Message: moved}, nil
	}
	// A request whose reply was lost is under way, whatever has come in the way since.
	lost := verb == Change && result.Generation > t.member.Generation || verb == Undo && t.stored.Desired.Generation > t.member.Generation
	if result.Outcome = Succeeded; lost {
		return result, nil
	}
	switch result.Message, err = t.obstacle(ctx); {
	case err != nil:
	case result.Message != "":
		result.Outcome = HeldUp
	case verb != Look:
		err = t.send(ctx, verb, &result)
	}
	return result, err
}

func (t *turn) isOurs(entry cluster.Entry) bool {
	return entry.Rollout == t.Rollout.Name && entry.Number > t.member.Planned.Generation
}

// changed gives the generation before the rollout's first, and its latest.
func (t *turn) changed() (before, latest int64) {
	for _, entry := range t.stored.History {
		if t.isOurs(entry) {
			before, latest = cmp.Or(before, entry.Number-1), entry.Number
		}
	}
	return before, latest
}

// movedOn names a generation after one that is not the rollout's.
func (t *turn) movedOn(after int64) string {
	for generation := t.stored.Desired.Generation; generation > after; generation-- {
		if entry, _ := t.stored.History.Find(generation); !t.isOurs(entry) {
			who := cmp.Or(entry.By.String(), "someone")
			if entry.Rollout != "" {
				who = "the rollout " + entry.Rollout
			}
			return fmt.Sprintf("%s has changed it meanwhile, in generation %d", who, generation)
		}
	}
	return ""
}

// obstacle says what the member waits for, if anything. No window holds an undo back.
func (t *turn) obstacle(ctx context.Context) (string, error) {
	if why := resting(t.status); why != "" {
		return why, nil
	}
	if opens := schedule.Opens(t.stored.Desired.Record.Spec.Maintenance, t.now); opens.After(t.now) && !t.Undoing {
		return "waits for its maintenance window, at " + opens.Format(time.RFC3339), nil
	}
	for _, entry := range slices.Backward(t.stored.History) {
		if entry.Rollout == t.Rollout.Name {
			break
		}
		if entry.Rollout != "" {
			if hold, err := t.fleet.Holds(ctx, entry.Rollout, Claim{Cluster: t.member.Name, Asker: t.Rollout.Name}); err != nil || hold.Held {
				return waitsForRollout + entry.Rollout, err
			}
			break
		}
	}
	if busy := []api.Phase{api.PhaseProvisioning, api.PhaseImporting, api.PhaseUpdating, api.PhaseUpgrading}; slices.Contains(busy, t.status.Phase) && t.member.Generation != t.status.Generation {
		return "waits while it is " + string(t.status.Phase), nil
	}
	return "", nil
}

func resting(status api.Status) string {
	switch {
	case status.Paused:
		return "waits while it is paused"
	case status.Phase == api.PhaseSleeping || status.Phase == api.PhaseWaking:
		return "waits while it is asleep"
	default:
		return ""
	}
}

func (t *turn) watch() Result {
	ready, _ := t.status.Condition(api.ConditionReady)
	progressing, _ := t.status.Condition(api.ConditionProgressing)
	soaking := t.member.State == api.MemberSoaking
	switch why := resting(t.status); {
	case soaking && t.status.DegradedAt.After(t.member.Since):
		return Result{Outcome: Failed, Message: strings.TrimSuffix("it became Degraded in the soak: "+ready.Message, ": ")}
	case why != "":
		return Result{Outcome: HeldUp, Message: why}
	case t.status.Phase == api.PhaseDegraded && progressing.Reason == api.ReasonIdle:
		return Result{Outcome: Failed, Message: ready.Message}
	case t.status.Phase == api.PhaseReady && (soaking || progressing.Status == api.ConditionFalse):
		return Result{Outcome: Succeeded}
	}
	if at := slices.IndexFunc(t.status.Steps, func(step api.Step) bool { return step.State == api.StepRunning }); at >= 0 && ready.Message == "" {
		return Result{Outcome: Working, Message: t.status.Steps[at].Name}
	}
	return Result{Outcome: Working, Message: ready.Message}
}
