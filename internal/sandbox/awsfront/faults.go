package awsfront

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/slipway-eks/slipway/internal/sandbox/controlplane"
)

// FaultKind is what a fault does.
type FaultKind string

// The kinds of fault.
const (
	// Latency delays calls by Delay.
	Latency FaultKind = "latency"
	// Throttle refuses calls with the service's own throttling code.
	Throttle FaultKind = "throttle"
	// Error refuses calls with Code, Message and Status.
	Error FaultKind = "error"
	// Expire refuses calls, and bearer tokens, as if the credentials had expired.
	Expire FaultKind = "expire"
	// Stale hides each EC2 resource or IAM role that a matching call creates, for its next Count reads.
	Stale FaultKind = "stale"
	// StaleTags has IAM judge a call as if its resources had no tags yet.
	StaleTags FaultKind = "stale-tags"
	// BareLaunch has EKS try a launch template's contents without naming it, so that the key ec2:LaunchTemplate is absent.
	BareLaunch FaultKind = "bare-launch"
	// DropReply closes the connection after a write has taken effect.
	DropReply FaultKind = "drop-reply"
	// HoldBefore keeps calls waiting until it is cleared. A call whose caller dies meanwhile has no effect.
	HoldBefore FaultKind = "hold-before"
	// HoldAfter keeps back the replies of successful calls until it is cleared.
	HoldAfter FaultKind = "hold-after"
	// Slow makes the asynchronous EKS or NAT operation that a call starts take Delay.
	Slow FaultKind = "slow"
	// Stall keeps that operation in progress until it is cleared.
	Stall FaultKind = "stall"
	// Fail makes that operation fail, with Code and Message as its health issue. Deletions never fail.
	Fail FaultKind = "fail"
	// Quota allows Limit VPCs (action CreateVpc), addresses (AllocateAddress), EKS clusters (CreateCluster) or on-demand vCPUs
	// (RunInstances). The default VPC counts.
	Quota FaultKind = "quota"
	// HoldPods keeps the pods that match Selector unready, in every cluster, or in those of Account.
	HoldPods FaultKind = "hold-pods"
	// Unreachable makes the endpoints of EKS clusters drop their connections, and refuse new ones.
	Unreachable FaultKind = "unreachable"
	// DenyKarpenter has each EC2NodeClass report that Karpenter may not start instances.
	DenyKarpenter FaultKind = "deny-karpenter"
	// LateLogs has EKS make a control plane's log group again, untagged, after each matching DeleteLogGroup.
	LateLogs FaultKind = "late-logs"
	// FreePlan puts an account on the Free plan, in which a node group of most instance types fails.
	FreePlan FaultKind = "free-plan"
	// NoTrail keeps the events of calls from EventBridge, as in an account without a trail.
	NoTrail FaultKind = "no-trail"
	// LateEvents delivers each call's event after Delay, and again after twice that.
	LateEvents FaultKind = "late-events"
	// DisabledRegion refuses an account's credentials in a region, as in one that it has not opted in to.
	DisabledRegion FaultKind = "disabled-region"
)

// FaultKinds lists every kind of fault.
func FaultKinds() []FaultKind {
	return []FaultKind{
		Latency, Throttle, Error, Expire, Stale, StaleTags, BareLaunch, DropReply, HoldBefore, HoldAfter, Slow, Stall, Fail, Quota, HoldPods, Unreachable,
		DenyKarpenter, LateLogs, DisabledRegion, FreePlan, NoTrail, LateEvents,
	}
}

// Fault is something that goes wrong. Service, Action, Account and Region choose the calls; empty matches all.
type Fault struct {
	Kind FaultKind `json:"kind"`
	// Service is a signing name: ec2, eks, elasticloadbalancing, events, freetier, iam, logs, route53, servicequotas, sqs or sts.
	Service string `json:"service,omitempty"`
	Action  string `json:"action,omitempty"`
	Account string `json:"account,omitempty"`
	Region  string `json:"region,omitempty"`
	// Skip lets that many matching calls pass first.
	Skip int `json:"skip,omitempty"`
	// Count is how many calls it affects. Zero means all, until it is cleared.
	Count int `json:"count,omitempty"`

	Delay    time.Duration `json:"delay,omitempty"`
	Code     string        `json:"code,omitempty"`
	Message  string        `json:"message,omitempty"`
	Status   int           `json:"status,omitempty"`
	Limit    int           `json:"limit,omitempty"`
	Selector string        `json:"selector,omitempty"`
}

// Validate says what is wrong with a fault, if anything.
func (f Fault) Validate() error {
	services := []string{serviceEC2, serviceEKS, serviceELB, serviceEvents, serviceFreeTier, serviceIAM, serviceLogs, serviceRoute53, serviceQuotas, serviceSQS, serviceSTS}
	switch {
	case !slices.Contains(FaultKinds(), f.Kind):
		return fmt.Errorf("unknown kind of fault %q: use one of %v", f.Kind, FaultKinds())
	case f.Service != "" && !slices.Contains(services, f.Service):
		return fmt.Errorf("unknown service %q: use one of %v", f.Service, services)
	case min(f.Skip, f.Count, f.Limit) < 0:
		return errors.New("a fault's skip, count and limit cannot be negative")
	case f.Status != 0 && (f.Status < 400 || f.Status > 599):
		return fmt.Errorf("status %d is not an HTTP error status", f.Status)
	case (f.Kind == Latency || f.Kind == Slow || f.Kind == LateEvents) && f.Delay <= 0:
		return fmt.Errorf("a %s fault needs a delay", f.Kind)
	case f.Kind == Error && f.Code == "":
		return errors.New("an error fault needs a code")
	case f.Kind == Quota && !slices.Contains(slices.Collect(maps.Values(quotaActions())), f.Action):
		return errors.New("a quota fault needs the action CreateVpc, AllocateAddress, CreateCluster or RunInstances")
	case f.Kind == DisabledRegion && f.Region == "":
		return errors.New("a disabled-region fault needs a region")
	case f.Kind == HoldPods && f.Selector == "":
		return errors.New("a hold-pods fault needs a label selector")
	case f.Kind == Unreachable && (f.Service != "" || f.Action != "" || f.Skip > 0 || f.Count > 0):
		return errors.New("an unreachable fault takes only an account and a region")
	}
	return nil
}

// ActiveFault is a fault in force.
type ActiveFault struct {
	ID int `json:"id"`
	Fault
	// Hits is how many calls it has affected.
	Hits int `json:"hits"`
}

type fault struct {
	ActiveFault
	skipped      int
	hit, cleared chan struct{}
	// hidden counts the reads that have missed each stale resource.
	hidden map[string]int
}

// Faults is the set of faults in force.
type Faults struct {
	holds *controlplane.Holds

	mu sync.Mutex
	// endpoints are those that an Unreachable fault may cut off.
	endpoints map[*endpoint]bool
	lastID    int
	active    []*fault
}

// Add puts a fault in force, and returns its id.
func (s *Faults) Add(ctx context.Context, spec Fault) (int, error) {
	if err := spec.Validate(); err != nil {
		return 0, err
	}
	if spec.Kind == HoldPods {
		if err := s.holds.HoldIn(ctx, spec.Account, spec.Selector); err != nil {
			return 0, err
		}
	}
	id := s.activate(spec)
	if spec.Kind == Unreachable {
		for _, e := range s.openEndpoints() {
			e.enforce()
		}
	}
	return id, nil
}

func (s *Faults) openEndpoints() []*endpoint {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.endpoints))
}

func (s *Faults) track(e *endpoint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endpoints[e] = true
}

func (s *Faults) untrack(e *endpoint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.endpoints, e)
}

func (s *Faults) activate(spec Fault) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	s.active = append(s.active, &fault{
		ActiveFault: ActiveFault{ID: s.lastID, Fault: spec},
		hit:         make(chan struct{}), cleared: make(chan struct{}), hidden: map[string]int{},
	})
	return s.lastID
}

// List returns the faults in force. One whose count is used up stays until it is cleared.
func (s *Faults) List() []ActiveFault {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := make([]ActiveFault, len(s.active))
	for i, f := range s.active {
		list[i] = f.ActiveFault
	}
	return list
}

// Wait returns once a fault has affected a call: for a hold, once the call is held.
func (s *Faults) Wait(ctx context.Context, id int) error {
	f, err := s.find(id, false)
	if err != nil {
		return err
	}
	select {
	case <-f.hit:
		return nil
	case <-f.cleared:
		return fmt.Errorf("fault %d was cleared before it affected a call", id)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Clear ends a fault, and releases what it holds.
func (s *Faults) Clear(ctx context.Context, id int) error {
	f, err := s.find(id, true)
	if err != nil {
		return err
	}
	close(f.cleared)
	if f.Kind == HoldPods {
		return s.holds.ReleaseIn(ctx, f.Account, f.Selector)
	}
	return nil
}

func (s *Faults) find(id int, remove bool) (*fault, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.active, func(f *fault) bool { return f.ID == id })
	if i < 0 {
		return nil, fmt.Errorf("no fault has the id %d", id)
	}
	f := s.active[i]
	if remove {
		s.active = slices.Delete(s.active, i, i+1)
	}
	return f, nil
}

// take returns the oldest fault of a kind that applies to the call, and counts the hit.
func (s *Faults) take(kind FaultKind, c *call) *fault {
	if c.caller.backstage {
		return nil
	}
	fits := func(want, got string) bool { return want == "" || want == got }
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.active {
		usedUp := kind != Stale && f.Count > 0 && f.Hits >= f.Count
		if f.Kind != kind || usedUp ||
			!fits(f.Service, c.service) || !fits(f.Action, c.action) || !fits(f.Account, c.account) || !fits(f.Region, c.region) {
			continue
		}
		if f.skipped < f.Skip {
			f.skipped++
			continue
		}
		if f.Hits++; f.Hits == 1 {
			close(f.hit)
		}
		return f
	}
	return nil
}

// holdsIn is take for a fault that is a state of an account, and not of a call.
func (s *Faults) holdsIn(kind FaultKind, at scope) bool {
	return s.take(kind, &call{scope: at, caller: &session{}}) != nil
}

// outlast waits until the fault, if there is one, is cleared. It reports false if the context ended first.
func (f *fault) outlast(ctx context.Context) bool {
	if f == nil {
		return true
	}
	select {
	case <-f.cleared:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

func sleep(ctx context.Context, delay time.Duration) bool {
	select {
	case <-time.After(delay):
		return true
	case <-ctx.Done():
		return false
	}
}

// pause delays a call that is about to take effect. It reports false if the caller left meanwhile.
func (s *Faults) pause(ctx context.Context, c *call) bool {
	if f := s.take(Latency, c); f != nil && !sleep(ctx, f.Delay) {
		return false
	}
	return s.take(HoldBefore, c).outlast(ctx)
}

// deliver reports whether the reply to a successful call may be sent, once it is no longer held.
func (s *Faults) deliver(ctx context.Context, c *call) bool {
	return s.take(HoldAfter, c).outlast(ctx) && (!c.writes() || s.take(DropReply, c) == nil)
}

func (s *Faults) refusal(c *call) error {
	if s.take(Expire, c) != nil {
		return authError(c.service, errExpired)
	}
	if s.take(DisabledRegion, c) != nil {
		return authError(c.service, errUnknownKey)
	}
	if s.take(Throttle, c) != nil {
		return throttled(c.service)
	}
	if f := s.take(Error, c); f != nil {
		return refuse(f.Code, "%s", cmp.Or(f.Message, "Injected by the sandbox.")).withStatus(cmp.Or(f.Status, http.StatusBadRequest))
	}
	return nil
}

// Throttled answers a call to a service as a Throttle fault does.
func Throttled(w http.ResponseWriter, service string) {
	(&call{service: service}).failure(throttled(service)).send(w)
}

func throttled(service string) error {
	switch service {
	case serviceEC2:
		return refuse("RequestLimitExceeded", "Request limit exceeded.").withStatus(http.StatusServiceUnavailable)
	case serviceEKS:
		return refuse("TooManyRequestsException", "Too Many Requests").withStatus(http.StatusTooManyRequests)
	case serviceSQS:
		return refuse("RequestThrottled", "Request is throttled.").withStatus(http.StatusForbidden)
	case serviceEvents, serviceLogs:
		return refuse("ThrottlingException", "Rate exceeded")
	default:
		return refuse("Throttling", "Rate exceeded")
	}
}

// created notes a fresh resource, which a Stale fault then hides.
func (s *Faults) created(c *call, id string) {
	if f := s.take(Stale, c); f != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		f.hidden[id] = 0
	}
}

// hides reports whether this read must miss the resource.
func (s *Faults) hides(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.active {
		if misses, stale := f.hidden[id]; stale && (f.Count == 0 || misses < f.Count) {
			f.hidden[id]++
			return true
		}
	}
	return false
}
