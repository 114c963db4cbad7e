// Package schedule works out a spec's sleep schedule and maintenance windows, by the clock on the wall of their time zone.
package schedule

import (
	"errors"
	"strings"
	"time"
	_ "time/tzdata" // A worker's machine may have no time zones.

	"github.com/robfig/cron/v3"

	"github.com/slipway-eks/slipway/api"
)

// Zone takes an IANA name, or none for UTC.
func Zone(name string) (*time.Location, error) {
	if name == "Local" {
		return nil, errors.New("each worker may have another local time")
	}
	return time.LoadLocation(name)
}

// Line is a cron line in a time zone. The zero value never comes.
type Line struct {
	cron cron.Schedule
	zone *time.Location
}

// Parse takes five fields.
func Parse(text, zoneName string) (Line, error) {
	zone, err := Zone(zoneName)
	if err != nil {
		return Line{}, err
	}
	if len(strings.Fields(text)) != 5 || strings.Contains(text, "=") {
		return Line{}, errors.New("it needs five fields")
	}
	parsed, err := cron.ParseStandard(text)
	if err != nil {
		return Line{}, err
	}
	return Line{parsed, zone}, nil
}

// lineOf is for a spec that has been validated.
func lineOf(text, zone string) Line {
	line, _ := Parse(text, zone)
	return line
}

// Next is the first time after another, or zero if there is none. Where daylight saving skips a time, it comes that much
// later, and where it repeats one, it comes once. The library would drop the first and double the second.
func (l Line) Next(after time.Time) time.Time {
	if l.cron == nil {
		return time.Time{}
	}
	const longestShift = 2 * time.Hour
	for wall := l.cron.Next(l.wall(after).Add(-longestShift)); !wall.IsZero(); wall = l.cron.Next(wall) {
		at := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), 0, 0, l.zone)
		if at = at.Add(max(0, wall.Sub(l.wall(at)))); at.After(after) {
			return at.UTC()
		}
	}
	return time.Time{}
}

// wall is what the zone's clock shows, as if that were UTC.
func (l Line) wall(at time.Time) time.Time {
	_, offset := at.In(l.zone).Zone()
	return at.UTC().Add(time.Duration(offset) * time.Second)
}

// last is the latest time that is after since and not after now, or zero. It halves the span, since a pause may have lasted for months.
func (l Line) last(since, now time.Time) time.Time {
	comes := func(after time.Time) bool { next := l.Next(after); return !next.IsZero() && !next.After(now) }
	if !comes(since) {
		return time.Time{}
	}
	for upper := now; upper.Sub(since) > time.Second; {
		if middle := since.Add(upper.Sub(since) / 2); comes(middle) {
			since = middle
		} else {
			upper = middle
		}
	}
	return l.Next(since)
}

// Earliest leaves out zero times.
func Earliest(times ...time.Time) (first time.Time) {
	for _, at := range times {
		if !at.IsZero() && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
}

// Opens is when a window is next open: now if one is, or if there are none.
func Opens(maintenance api.Maintenance, now time.Time) time.Time {
	if len(maintenance.Windows) == 0 || !openUntil(maintenance, time.Time{}, now).IsZero() {
		return now
	}
	return nextOpening(maintenance, now)
}

func nextOpening(maintenance api.Maintenance, now time.Time) (next time.Time) {
	for _, window := range maintenance.Windows {
		next = Earliest(next, lineOf(window.Cron, maintenance.TimeZone).Next(now))
	}
	return next
}

// openUntil is the end of the windows that have opened after since and are open now, or zero.
func openUntil(maintenance api.Maintenance, since, now time.Time) (end time.Time) {
	for _, window := range maintenance.Windows {
		length := window.Duration.Or(0)
		opened := lineOf(window.Cron, maintenance.TimeZone).last(now.Add(-length), now)
		if opened.After(since) && opened.Add(length).After(end) {
			end = opened.Add(length)
		}
	}
	return end
}

// Reading is what a spec's schedules have called for in a span of time, and when they next will.
type Reading struct {
	// At is the end of the span.
	At time.Time `json:"at,omitzero"`
	// Sleep is nil unless a time to sleep or to wake has come. Of several, the last counts.
	Sleep *bool `json:"sleep,omitempty"`
	// PatchBy is the end of a window that has opened for nodeImage: auto.
	PatchBy time.Time `json:"patchBy,omitzero"`

	SleepsAt  time.Time `json:"sleepsAt,omitzero"`
	WakesAt   time.Time `json:"wakesAt,omitzero"`
	PatchesAt time.Time `json:"patchesAt,omitzero"`
}

// Next is zero if nothing is to come.
func (r Reading) Next() time.Time { return Earliest(r.SleepsAt, r.WakesAt, r.PatchesAt) }

// Read covers the time after since, up to now.
func Read(sleep api.Sleep, maintenance api.Maintenance, since, now time.Time) Reading {
	sleeps, wakes := lineOf(sleep.At, sleep.TimeZone), lineOf(sleep.WakeAt, sleep.TimeZone)
	reading := Reading{At: now, SleepsAt: sleeps.Next(now), WakesAt: wakes.Next(now)}
	if slept, woke := sleeps.last(since, now), wakes.last(since, now); !slept.IsZero() || !woke.IsZero() {
		reading.Sleep = new(slept.After(woke))
	}
	if maintenance.NodeImage == api.ImagesAuto {
		reading.PatchBy, reading.PatchesAt = openUntil(maintenance, since, now), nextOpening(maintenance, now)
	}
	return reading
}
