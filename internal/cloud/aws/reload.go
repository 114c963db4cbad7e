package aws

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/slipway-eks/slipway/api"
)

// Reload drops what targets have used, if their failure is one that other credentials could mend. The SDK
// reads a credentials file only once, so this is how renewed credentials are noticed.
func (p *Pool) Reload(failure api.ErrorType, targets ...Target) {
	if failure != api.CredentialsUnavailable && failure != api.AccessDenied && failure != api.Refused {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, target := range targets {
		delete(p.bases, target.Region)
		delete(p.sessions, target)
		if failure == api.CredentialsUnavailable {
			// These are the worker's own, which the sessions of a region share.
			maps.DeleteFunc(p.sessions, func(other Target, _ *Session) bool { return other.Region == target.Region })
		}
	}
}

type usedKey struct{}

type used struct {
	mu      sync.Mutex
	targets []Target
}

// TrackTargets returns a context for some work, and a function that lists the targets that the work has used.
func TrackTargets(ctx context.Context) (context.Context, func() []Target) {
	tracked := &used{}
	return context.WithValue(ctx, usedKey{}, tracked), func() []Target {
		tracked.mu.Lock()
		defer tracked.mu.Unlock()
		return slices.Clone(tracked.targets)
	}
}

// NoteTarget says that the work of ctx uses a target's credentials. [Pool.Session] does so itself.
func NoteTarget(ctx context.Context, target Target) {
	tracked, found := ctx.Value(usedKey{}).(*used)
	if !found {
		return
	}
	tracked.mu.Lock()
	defer tracked.mu.Unlock()
	if !slices.Contains(tracked.targets, target) {
		tracked.targets = append(tracked.targets, target)
	}
}
