package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// MaxWaiters is how many requests may wait for one cluster.
const MaxWaiters = 2000

// Temporal ends a workflow whose payload passes 2 MiB, or whose commands in one task pass 4 MiB.
const (
	maxStateBytes = 1792 << 10
	// maxWaiterBytes leaves each of the most waiters an id of 128 bytes.
	maxWaiterBytes = MaxWaiters * (128 + 36)
	// maxFollowers is how many of the waiters are sent each step.
	maxFollowers         = 10
	maxRecentRequests    = 50
	maxAddonsAtOnce      = 16
	maxEvents            = 100
	maxEventBytes        = 2000
	maxWarnings          = 100
	maxWarningBytes      = 1000
	maxFailureBytes      = 16 << 10
	maxDrift             = 20
	maxReportedResources = 5000
)

const moreWarnings = "there are more warnings than a status has room for"

// AddEvent drops the oldest event to make room.
func (s *State) AddEvent(now time.Time, event api.Event) {
	if event.Time.IsZero() {
		event.Time = now
	}
	event.Message = cluster.Abridge(event.Message, maxEventBytes)
	s.Events = lastOf(append(s.Events, event), maxEvents)
}

func (m *machine) logEvents(events ...api.Event) {
	for _, event := range events {
		m.AddEvent(m.now, event)
		m.do(Log{Event: event})
		if event.Reason == api.EventDriftContested {
			m.announceContest(event)
		}
	}
}

func (m *machine) log(reason, format string, args ...any) {
	m.logEvents(api.Event{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

// logAsked is for a signal, whose input nothing has checked.
func (m *machine) logAsked(reason string, said api.Attribution, message string) {
	if said.Reason != "" {
		message += " (" + cluster.Abridge(said.Reason, api.MaxReasonBytes) + ")"
	}
	m.logEvents(api.Event{Reason: reason, Message: message, By: cluster.Abridge(said.By, api.MaxByBytes)})
}

// withWarnings keeps the first ones, and says that it has left others out.
func withWarnings(warnings []string, more ...string) []string {
	for _, warning := range more {
		if len(warnings) > maxWarnings {
			break
		}
		if warning = cluster.Abridge(warning, maxWarningBytes); !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	if len(warnings) > maxWarnings {
		return append(warnings[:maxWarnings], moreWarnings)
	}
	return warnings
}

// brief gives a step's or an addon's message its share of the status, which is the smaller the more of them there are.
func (s *State) brief(message string) string {
	const shared, fixedSteps = 200 << 10, 40
	spec := s.Desired.Record.Spec
	return cluster.Abridge(message, shared/(fixedSteps+len(spec.Identities)+len(spec.EKSAddons)+2*(len(spec.NodeGroups)+len(s.Desired.Addons)+len(s.Removals))))
}

// Combine gives the type of the first failure that needs a person, and all the messages. It ignores nils.
func Combine(failures ...*api.Error) *api.Error {
	if failures = without(failures, func(failure *api.Error) bool { return failure == nil }); len(failures) == 0 {
		return nil
	}
	lead := max(0, slices.IndexFunc(failures, lasting))
	messages := []string{failures[lead].Message}
	for i, failure := range failures {
		if i != lead {
			messages = append(messages, failure.Message)
		}
	}
	return &api.Error{Type: failures[lead].Type, Message: cluster.Abridge(strings.Join(messages, "\n"), maxFailureBytes)}
}

func lastOf[T any](items []T, count int) []T { return items[max(0, len(items)-count):] }

// without returns a copy that lacks the items that match.
func without[S ~[]T, T any](items S, matches func(T) bool) S {
	return slices.DeleteFunc(slices.Clone(items), matches)
}

// orEmpty makes JSON say [] instead of null.
func orEmpty[T any](items []T) []T { return append([]T{}, items...) }

func union[T comparable](items, more []T) []T {
	if len(more) == 0 {
		return items
	}
	// A destroy's report may have thousands.
	have := map[T]bool{}
	for _, item := range items {
		have[item] = true
	}
	for _, item := range more {
		if !have[item] {
			items, have[item] = append(items, item), true
		}
	}
	return items
}
