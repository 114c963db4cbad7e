// Package blueprint says which steps a cluster needs, and in what order. It does no I/O.
//
// A workflow runs the steps as activities. A plan and the check for drift walk the same steps dry.
// Histories hold the order in which steps start, so a running workflow must get the same steps from every release.
package blueprint

import (
	"encoding/json"
	"slices"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Step is one activity in a blueprint.
type Step struct {
	Node
	// Title is unique in its blueprint, and is what people see.
	Title  string
	Action ActionName
	// Params has the type that the action takes. An id that an earlier step gives is a reference until [Blueprint.Params].
	Params any
	// Cluster has only the large parts that the step reads, since Temporal stores every input.
	Cluster cluster.Record
	// Resource is what the step makes, if that has an id to pass on.
	Resource string
	// Subject is the name under which a plan reports what the step finds.
	Subject string
}

// The subjects of the steps that are not an addon's.
const (
	SubjectInfrastructure = "Infrastructure"
	SubjectReachability   = "Reachability"
	SubjectOwnership      = "Ownership"
	SubjectIdentities     = "Identities"
)

// Blueprint is a graph of steps, and what those that are done have found. A step comes after all that it waits for.
type Blueprint struct {
	Steps []Step
	// Found is the infrastructure as far as it is known. Each step is given it.
	Found cluster.Infrastructure

	record cluster.Record
	// ids has the ids that are known, and makers the step that will give each of the others, by reference.
	ids    map[string]string
	makers map[string]steps
}

// steps are indexes into a blueprint.
type steps []int

func start(record cluster.Record, found cluster.Infrastructure) *Blueprint {
	return &Blueprint{Found: found, record: record, ids: map[string]string{}, makers: map[string]steps{}}
}

// draft is a step that is not yet added to a blueprint.
type draft struct {
	Step
	parts []cluster.Part
}

func step[Params, Value any](title string, action Action[Params, Value], params Params) draft {
	return draft{Step: Step{Title: title, Action: ActionName(action), Params: params, Subject: SubjectInfrastructure}}
}

func (d draft) reads(parts ...cluster.Part) draft { d.parts = parts; return d }
func (d draft) makes(resource string) draft       { d.Resource = resource; return d }
func (d draft) about(subject string) draft        { d.Subject = subject; return d }

// add puts a step after those that are named, and after those whose ids it takes.
func (b *Blueprint) add(d draft, after ...steps) steps {

	withIDs(d.Params, func(id string) string {
		after = append(after, b.makers[id])
		return id
	})
	d.After, d.Cluster = slices.Compact(slices.Sorted(slices.Values(slices.Concat(after...)))), b.record.Only(d.parts...)
	b.Steps = append(b.Steps, d.Step)
	added := steps{len(b.Steps) - 1}
	if d.Resource != "" {
		b.makers[ref(d.Resource)] = added
	}
	return added
}

// all is every step so far.
func (b *Blueprint) all() (every steps) {
	for i := range b.Steps {
		every = append(every, i)
	}
	return every
}

// ref stands for a resource's id in a step's parameters.
func ref(resource string) string { return "(the id of " + resource + ")" }

// idTaker is implemented by the parameters that hold references. Only those fields are replaced, so a user's text never is.
type idTaker interface {
	withIDs(replace func(string) string) any
}

func withIDs(params any, replace func(string) string) any {
	if taker, ok := params.(idTaker); ok {
		return taker.withIDs(replace)
	}
	return params
}

// Gate says whether the step at an index may start.
func (b *Blueprint) Gate(index int) Gate {
	return b.Steps[index].Gate(func(before int) State { return b.Steps[before].State })
}

// Params returns a step's parameters, with the ids that the steps before it have given.
func (b *Blueprint) Params(step Step) any {
	return withIDs(step.Params, func(id string) string {
		if known, ok := b.ids[id]; ok {
			return known
		}
		return id
	})
}

// PassesOn reports whether later steps take what this one finds.
func (s Step) PassesOn() bool {
	return s.Resource != "" || Preflight.Is(s) || EnsureSubnets.Is(s) || EnsureControlPlane.Is(s)
}

// Note takes the value that a step has given.
func (b *Blueprint) Note(step Step, value json.RawMessage) (err error) {
	switch {
	case len(value) == 0:
	case ObserveCluster.Is(step):
		b.Found, err = ObserveCluster.Value(value)
	case EnsureControlPlane.Is(step):
		b.Found.ControlPlane, err = EnsureControlPlane.Value(value)
	case ReadNodeImage.Is(step):
		b.Found.NodeImage, err = ReadNodeImage.Value(value)
	case ReadBottlerocketImage.Is(step):
		b.Found.BottlerocketImage, err = ReadBottlerocketImage.Value(value)
	case ReadEarlierImages.Is(step):
		var moves []api.ImageMove
		moves, err = ReadEarlierImages.Value(value)
		b.Found = b.Found.WithImages(moves)
	case Preflight.Is(step), EnsureSubnets.Is(step):
		b.Found.Subnets, err = EnsureSubnets.Value(value)
		b.noteSubnets()
	case step.Resource != "":
		var id string
		err = json.Unmarshal(value, &id)
		if b.ids[ref(step.Resource)] = id; EnsureVPC.Is(step) {
			b.Found.VPCID = id
		}
	}
	return err
}
