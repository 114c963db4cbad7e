package watcher

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// Speed does not tell a controller from a person's script, so the evidence has to.
// An edit shows its author and its fields, and a few of the very same in a row are a
// fight. A deletion shows nothing, and holding back means an outage, so it takes far more.
const (
	sameEditsAllowed = 5
	repairsAllowed   = 500
	// truce is how long a repair has to stand for the count to start again.
	truce        = 30 * time.Second
	firstPause   = time.Second
	longestPause = 5 * time.Minute
)

// errHeldBack puts a repair off until its contest allows it.
var errHeldBack = errors.New("the repair is held back")

// contest counts the repairs of one object that were soon undone.
type contest struct {
	// last is the drift that was last repaired, at lastRepair.
	last       finding
	lastRepair time.Time
	// repairs counts all those in a row, and alike those of the same drift.
	repairs, alike int
	until          time.Time
}

func (c *contest) repeats(found finding) bool {
	return found.kind == c.last.kind && found.by == c.last.by
}

// holdsBack lets a different drift through: a fight over one field must not prolong an outage.
func (c *contest) holdsBack(found finding, now time.Time) bool {
	return now.Before(c.until) && (c.repeats(found) || c.repairs > repairsAllowed)
}

// repaired counts a repair, and returns how long the next one has to wait.
func (c *contest) repaired(found finding, noticed, now time.Time) time.Duration {
	if noticed.Sub(c.lastRepair) > truce {
		*c = contest{}
	}
	if !c.repeats(found) || found.kind == kindDeleted {
		c.alike = 0
	}
	c.last, c.lastRepair, c.repairs, c.alike = found, now, c.repairs+1, c.alike+1
	var pause time.Duration
	if excess := max(c.alike-sameEditsAllowed, c.repairs-repairsAllowed); excess > 0 {
		pause = doubled(firstPause, excess-1, longestPause)
	}
	c.until = now.Add(pause)
	return pause
}

func contestMessage(found finding, pause time.Duration) string {
	return fmt.Sprintf("%s keeps undoing its repair, so the next one waits %s; stop that, or add an ignoreDrift rule: %s",
		cmp.Or(found.by, "something"), pause, found.message)
}
