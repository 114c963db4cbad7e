package steps

import (
	"context"
	"slices"
	"sync"

	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/incluster"
)

// mostMarks bounds what a step that lists a whole shared VPC adds to the cluster's state.
const mostMarks = 100

// Sight walks the steps that need only AWS, to learn what each of them reads.
func Sight(ctx context.Context, deployer incluster.Deployer, stored cluster.Stored) (sightings cluster.Sightings, err error) {
	w := inAWS(deployer, stored)
	w.sightings = &sightings
	if err := w.throughSound(ctx, stored); err != nil {
		return nil, err
	}
	records := cluster.Sighting{Step: cluster.StepRecords}
	for _, zone := range stored.Desired.Record.HostedZones {
		records.Marks = append(records.Marks, cluster.MarkOf("route53", zone.ID))
	}
	return slices.DeleteFunc(append(sightings, records), func(sighting cluster.Sighting) bool { return len(sighting.Marks) == 0 }), nil
}

// Glance is [Compare] for a few of those steps. Its error may be a fault of the cluster's.
func Glance(ctx context.Context, deployer incluster.Deployer, stored cluster.Stored, only []cluster.StepName) (changes []cluster.StepChange, err error) {
	w := inAWS(deployer, stored)
	w.only = only
	err = w.throughSound(ctx, stored)
	for i, step := range w.finders {
		changes = append(changes, cluster.StepChange{Change: w.Changes[i], Step: step})
	}
	return changes, err
}

func inAWS(deployer incluster.Deployer, stored cluster.Stored) *walk {
	deployer.AWSOnly = true
	return &walk{job: deployer.DryJob(stored.Desired.Record, stored.Infrastructure), awsOnly: true}
}

// throughSound fails with a fault of the cluster's too, since the steps behind that were not read.
func (w *walk) throughSound(ctx context.Context, stored cluster.Stored) error {
	if _, err := w.throughAll(ctx, stored); err != nil || w.Fault == nil {
		return err
	}
	return w.Fault
}

func nameOf(step blueprint.Step) cluster.StepName {
	return cluster.StepName(step.Subject + ": " + step.Title)
}

// needed says of each step whether it is one to take, or gives an id to one that is.
func (w *walk) needed(b *blueprint.Blueprint) []bool {
	needed, before := make([]bool, len(b.Steps)), make([]bool, len(b.Steps))
	for i, step := range slices.Backward(b.Steps) {
		needed[i] = w.only == nil || slices.Contains(w.only, nameOf(step)) || before[i] && step.PassesOn()
		for _, earlier := range step.After {
			before[earlier] = before[earlier] || before[i] || needed[i]
		}
	}
	return needed
}

// sighting returns the context for one step's calls.
func (w *walk) sighting(ctx context.Context, step blueprint.Step) context.Context {
	if w.sightings == nil {
		return ctx
	}
	// What an earlier step has read must count for this one too.
	w.job.Forget()
	*w.sightings = append(*w.sightings, cluster.Sighting{Step: nameOf(step)})
	marks := &(*w.sightings)[len(*w.sightings)-1].Marks
	var adding sync.Mutex
	return awscloud.WithMarks(ctx, func(mark cluster.Mark) {
		adding.Lock()
		defer adding.Unlock()
		if len(*marks) < mostMarks && !slices.Contains(*marks, mark) {
			*marks = append(*marks, mark)
		}
	})
}
