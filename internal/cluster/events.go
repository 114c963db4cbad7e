package cluster

import (
	"cmp"
	"slices"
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

// StepsFor lists those that read any of the marks.
func (s Sightings) StepsFor(marks []Mark) (steps []StepName) {
	for _, sighting := range s {
		if slices.ContainsFunc(sighting.Marks, func(mark Mark) bool { return slices.Contains(marks, mark) }) {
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

// Hint says that someone else has written to some of a cluster's resources. It proves nothing.
type Hint struct {
	Marks []Mark   `json:"marks,omitempty"`
	By    []string `json:"by,omitempty"`
}

// With merges two. Beyond a few, further authors would say nothing.
func (h Hint) With(more Hint) Hint {
	const mostAuthors = 3
	marks, by := slices.Concat(h.Marks, more.Marks), slices.Concat(h.By, more.By)
	slices.Sort(marks)
	slices.Sort(by)
	by = slices.Compact(by)
	return Hint{Marks: slices.Compact(marks), By: by[:min(len(by), mostAuthors)]}
}
