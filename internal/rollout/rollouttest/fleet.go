// Package rollouttest stands in for the clusters' workflows, in tests of rollouts.
package rollouttest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/rollout"
)

// Cluster is one stand-in.
type Cluster struct {
	cluster.Stored
	Phase      api.Phase
	DegradedAt time.Time
	// Bad has a spec with the label "new" leave it Degraded. Blocked has its plan refuse the change.
	Bad, Blocked bool
	// LoseReplies is how many requests it takes without an answer.
	LoseReplies int

	specs []api.Spec
}

// Change stores a spec as a new generation. The cluster is then Updating for one look.
func (c *Cluster) Change(spec api.Spec, rollout string) {
	c.History = c.HistoryWith(api.Generation{Number: c.Desired.Generation + 1, Rollout: rollout}, "")
	c.Desired.Generation++
	c.Desired.Record.Spec, c.specs, c.Phase = spec, append(c.specs, spec), api.PhaseUpdating
}

// Fleet is safe for concurrent use.
type Fleet struct {
	// Rollouts answers for the other rollouts.
	Rollouts func(name string, claim rollout.Claim) rollout.Hold

	mu       sync.Mutex
	clusters map[string]*Cluster
	sent     []string
}

// Add makes a cluster that is Ready.
func (f *Fleet) Add(name string, labels api.Labels) {
	if f.clusters == nil {
		f.clusters = map[string]*Cluster{}
	}
	added := &Cluster{}
	added.Change(api.Spec{Name: name, Labels: labels, AWS: api.AWS{Region: "us-east-1"}}, "")
	added.Desired.Record.ID, added.Phase, f.clusters[name] = "id-"+name, api.PhaseReady, added
}

// With lets a test read or change a cluster.
func (f *Fleet) With(name string, use func(*Cluster)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	use(f.clusters[name])
}

// Sent names the clusters that have taken a new generation, in order.
func (f *Fleet) Sent() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.sent)
}

// List returns every cluster.
func (f *Fleet) List(context.Context) (listings []api.Listing, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, each := range f.clusters {
		listings = append(listings, api.Listing{Summary: api.Summary{Name: name, Phase: each.Phase}, Traits: api.Traits{Labels: each.Desired.Record.Spec.Labels}})
	}
	return listings, nil
}

// Status implements [rollout.Fleet].
func (f *Fleet) Status(_ context.Context, name string) (status api.Status, _ error) {
	f.With(name, func(c *Cluster) {
		status = api.Status{ID: c.Desired.Record.ID, Phase: c.Phase, Paused: c.Paused, Generation: c.Desired.Generation, DegradedAt: c.DegradedAt, Conditions: []api.Condition{
			{Type: api.ConditionProgressing, Status: api.ConditionFalse, Reason: api.ReasonIdle},
		}}
		if c.Phase == api.PhaseDegraded {
			status.Conditions = append(status.Conditions, api.Condition{Type: api.ConditionReady, Message: "a pod crashes"})
		}
		if c.Phase == api.PhaseUpdating && !c.Paused {
			if c.Phase = api.PhaseReady; c.Bad && c.Desired.Record.Spec.Labels["new"] != "" {
				c.Phase = api.PhaseDegraded
			}
		}
	})
	return status, nil
}

// Stored implements [rollout.Fleet].
func (f *Fleet) Stored(_ context.Context, name string) (stored cluster.Stored, _ error) {
	f.With(name, func(c *Cluster) { stored = c.Stored })
	return stored, nil
}

// Plan implements [rollout.Fleet].
func (f *Fleet) Plan(_ context.Context, request api.ApplyRequest) (plan api.Plan, _ error) {
	f.With(request.Spec.Name, func(c *Cluster) {
		if c.Blocked {
			plan.Findings = []api.Finding{{Check: "Rule", Level: api.FindingBlocker, Message: "no"}}
		}
	})
	return plan, nil
}

// Submit implements [rollout.Fleet].
func (f *Fleet) Submit(_ context.Context, request api.ApplyRequest) (accepted api.Accepted, err error) {
	f.With(request.Spec.Name, func(c *Cluster) {
		if *request.ExpectedGeneration != c.Desired.Generation {
			err = api.Errorf(api.Conflict, "it is at another generation")
			return
		}
		if c.Phase, accepted.Changed = api.PhaseUpdating, !cluster.SameJSON(request.Spec, c.Desired.Record.Spec); accepted.Changed {
			c.Change(request.Spec, request.Rollout)
			f.sent = append(f.sent, request.Spec.Name)
		}
		if accepted.Generation = c.Desired.Generation; c.LoseReplies > 0 {
			c.LoseReplies--
			accepted, err = api.Accepted{}, errors.New("the reply was lost")
		}
	})
	return accepted, err
}

// Rollback implements [rollout.Fleet].
func (f *Fleet) Rollback(_ context.Context, stored cluster.Stored, generation int64) (result api.RollbackResult, _ error) {
	f.With(stored.Desired.Record.Spec.Name, func(c *Cluster) { result.Request.Spec = c.specs[generation-1] })
	return result, nil
}

// Holds implements [rollout.Fleet].
func (f *Fleet) Holds(_ context.Context, name string, claim rollout.Claim) (rollout.Hold, error) {
	if f.Rollouts == nil {
		return rollout.Hold{}, nil
	}
	return f.Rollouts(name, claim), nil
}
