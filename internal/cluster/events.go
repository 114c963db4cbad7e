package cluster

import (
	"cmp"
	"slices"

	"github.com/slipway-eks/slipway/api"
)

// EventFeedName is that of the rule and the queue which bring CloudTrail's events. The clusters of an account and region share them.
const EventFeedName = NamePrefix + "drift-events"

// GlobalRegion is where the partition's IAM and Route53 are called, and send their events. It is empty for an unknown partition.
func (r Record) GlobalRegion() string {
	return map[string]string{"aws": "us-east-1", "aws-cn": "cn-north-1", "aws-us-gov": "us-gov-west-1"}[r.Partition]
}

// EventRegions are those whose events concern the cluster, its own first.
func (r Record) EventRegions() []string {
	return slices.Compact([]string{r.Spec.AWS.Region, cmp.Or(r.GlobalRegion(), r.Spec.AWS.Region)})
}

// Mark is a name by which an event may refer to a resource.
type Mark string

// MarkOf takes a service as it is in ARNs.
func MarkOf(service, name string) Mark { return Mark(service + ":" + name) }

// StepName tells a step from the others of a cluster's blueprints.
type StepName string

// StepRecords stands for the DNS controller, which keeps the records.
const StepRecords StepName = "DNS records"

// Sighting is what one step reads in AWS.
type Sighting struct {
	Step  StepName `json:"step"`
	Marks []Mark   `json:"marks"`
}

// Sightings say which steps an event concerns.
type Sightings []Sighting

// Marks lists them all, once each.
func (s Sightings) Marks() (marks []Mark) {
	for _, sighting := range s {
		marks = append(marks, sighting.Marks...)
	}
	slices.Sort(marks)
	return slices.Compact(marks)
}

// AuthorsOf lists those in a hint who have written to what the step reads.
func (s Sighting) AuthorsOf(hint Hint) (authors []string) {
	for _, write := range hint {
		if slices.Contains(s.Marks, write.Mark) && !slices.Contains(authors, write.By) {
			authors = append(authors, write.By)
		}
	}
	return authors
}

// StepsFor lists those that a hint concerns.
func (s Sightings) StepsFor(hint Hint) (steps []StepName) {
	for _, sighting := range s {
		if len(sighting.AuthorsOf(hint)) > 0 {
			steps = append(steps, sighting.Step)
		}
	}
	return steps
}

// MemoInterest is the memo of a cluster's workflow that holds its [Interest].
const MemoInterest = "interest"

// Interest lets any worker find the clusters that an event concerns.
type Interest struct {
	Account string `json:"account,omitempty"`
	Region  string `json:"region,omitempty"`
	Marks   []Mark `json:"marks,omitempty"`
}

// Write is someone else's, to one resource.
type Write struct {
	Mark Mark   `json:"mark"`
	By   string `json:"by"`
}

// Hint is the writes that a cluster has yet to look into, oldest first. It proves nothing.
type Hint []Write

// With merges two, and keeps each mark's latest few authors.
func (h Hint) With(more Hint) (merged Hint) {
	const mostAuthors = 3
	authors := map[Mark]int{}
	for _, write := range slices.Backward(slices.Concat(h, more)) {
		if !slices.Contains(merged, write) && authors[write.Mark] < mostAuthors {
			merged = append(merged, write)
			authors[write.Mark]++
		}
	}
	slices.Reverse(merged)
	return merged
}

// StepChange is a difference, and the step that has found it.
type StepChange struct {
	api.Change
	Step StepName `json:"step"`
}
