package watcher

import (
	"context"
	"time"

	"github.com/slipway-eks/slipway/api"
)

// finding is one drift.
type finding struct {
	message, by string
	// kind is the same when the same thing is done to an object again.
	kind string
	// identity, with kind, is the same for as long as the drift is unchanged.
	identity string
}

const kindDeleted = "deleted"

func deletion() finding { return finding{kind: kindDeleted, message: "it was deleted"} }

// leave reports a drift that stays, unless it has been reported.
func (p *patrol) leave(ctx context.Context, s *subject, found finding) {
	if identity := found.kind + "\n" + found.identity; s.reported != identity {
		s.reported = identity
		p.record(ctx, s, api.EventDriftDetected, found)
	}
}

// correct undoes a drift with repair, unless the mode or a contest forbids that.
func (p *patrol) correct(ctx context.Context, s *subject, found finding, repair func() error) error {
	if p.onlyWarns() {
		p.leave(ctx, s, found)
		return nil
	}
	if s.contest.holdsBack(found, time.Now()) {
		return errHeldBack
	}
	if err := repair(); err != nil {
		return err
	}
	p.repaired(ctx, s, found)
	return nil
}

func (p *patrol) repaired(ctx context.Context, s *subject, found finding) {
	s.reported = ""
	reason := api.EventDriftRepaired
	if pause := s.contest.repaired(found, s.noticed, time.Now()); pause > 0 {
		reason, found.message = api.EventDriftContested, contestMessage(found, pause)
	}
	p.record(ctx, s, reason, found)
}

func (p *patrol) record(ctx context.Context, s *subject, reason string, found finding) {
	latency := time.Since(s.noticed)
	p.logger.InfoContext(ctx, "drift", "reason", reason, "addon", s.addon, "object", s.title, "by", found.by, "message", found.message)
	p.reports.add(api.Event{Time: time.Now().UTC(), Reason: reason, Object: s.title, By: found.by, Message: found.message})
	if p.Observe != nil {
		p.Observe(Observation{Addon: s.addon, Repaired: reason != api.EventDriftDetected, Latency: latency})
	}
}
