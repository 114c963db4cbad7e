// Package aws holds Slipway's AWS clients: one session for each account and
// region, the rules for AWS's errors, and the tokens that EKS accepts.
package aws

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"golang.org/x/time/rate"

	"github.com/slipway-eks/slipway/api"
)

// AppID is in the user agent of every call, so that CloudTrail tells Slipway's from others.
const AppID = "slipway"

// Target says where to act, and as whom.
type Target struct {
	Region string
	// AccountID, if set, refuses credentials for any other account.
	AccountID  string
	RoleARN    string
	ExternalID string
}

// TargetOf is where a spec's cluster lives.
func TargetOf(spec api.Spec) Target {
	return Target{Region: spec.AWS.Region, AccountID: spec.AWS.AccountID, RoleARN: spec.AWS.RoleARN, ExternalID: spec.AWS.ExternalID}
}

// Session holds the clients for one [Target]. It is safe for concurrent use.
type Session struct {
	EC2        *ec2.Client
	EKS        *eks.Client
	ELB        *elasticloadbalancingv2.Client
	ClassicELB *elasticloadbalancing.Client
	Events     *eventbridge.Client
	IAM        *iam.Client
	KMS        *kms.Client
	Logs       *cloudwatchlogs.Client
	Route53    *route53.Client
	SQS        *sqs.Client
	SSM        *ssm.Client
	Stacks     *cloudformation.Client

	config  aws.Config
	roleARN string
	allow   func(IAMUse, string) error
	pool    *Pool
	target  Target
}

func newSession(base aws.Config, target Target) *Session {
	cfg := base.Copy()
	cfg.Region, cfg.AppID = target.Region, AppID
	cfg.Retryer = func() aws.Retryer { return newRetryer() }
	cfg.Credentials = credentialsFor(cfg, base.Region, target)
	decoding := decodeDenials(cfg)
	return &Session{
		EC2:        ec2.NewFromConfig(cfg, ec2.WithAPIOptions(decoding)),
		EKS:        eks.NewFromConfig(cfg, eks.WithAPIOptions(decoding)),
		ELB:        elasticloadbalancingv2.NewFromConfig(cfg),
		ClassicELB: elasticloadbalancing.NewFromConfig(cfg),
		Events:     eventbridge.NewFromConfig(cfg),
		IAM:        iam.NewFromConfig(cfg),
		KMS:        kms.NewFromConfig(cfg),
		Logs:       cloudwatchlogs.NewFromConfig(cfg),
		Route53:    route53.NewFromConfig(cfg),
		SQS:        sqs.NewFromConfig(cfg),
		SSM:        ssm.NewFromConfig(cfg),
		Stacks:     cloudformation.NewFromConfig(cfg),
		config:     cfg,
		roleARN:    target.RoleARN,
	}
}

// In returns the session of the same account and role in another region.
func (s *Session) In(ctx context.Context, region string) (*Session, error) {
	target := s.target
	target.Region = region
	return s.pool.Session(ctx, target)
}

func (s *Session) sts() *sts.Client { return sts.NewFromConfig(s.config) }

func newRetryer(options ...func(*retry.StandardOptions)) *retry.Standard {
	return retry.NewStandard(append(options, func(o *retry.StandardOptions) {
		o.MaxAttempts = 5
		o.MaxBackoff = 10 * time.Second
		// The SDK's retry budget would turn one cluster's throttling into failures for its neighbours.
		o.RateLimiter = ratelimit.None
	})...)
}

// Once is for EC2 creates that take no client token. The SDK would send one
// again after a lost reply and make a twin; with Once it repeats only a
// throttled request, which AWS has not acted on.
func Once(o *ec2.Options) {
	o.Retryer = newRetryer(func(o *retry.StandardOptions) {
		o.Retryables = []retry.IsErrorRetryable{retry.RetryableErrorCode{Codes: retry.DefaultThrottleErrorCodes}}
	})
}

// Loader reads the worker's own AWS settings and credentials.
type Loader func(ctx context.Context, region string) (aws.Config, error)

// DefaultLoader uses the SDK's usual chain: environment, profiles, then the platform's role.
func DefaultLoader(ctx context.Context, region string) (aws.Config, error) {
	where := config.WithRegion(region)
	if isOptIn(region) {
		// The chain may call STS itself, for an account that has not enabled the cluster's region.
		where = config.WithDefaultRegion(firstRegion)
	}
	// Without a window, the SDK keeps a credential process's answer to its last second.
	return config.LoadDefaultConfig(ctx, where, config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewalMargin }))
}

// Pool shares sessions among a worker's clusters.
type Pool struct {
	// Observe, if set before the first use, is told of every attempt at a call.
	// The service is the SDK's id of it, such as "EC2" or "Route 53".
	Observe func(service, operation string, throttled bool)
	// Credentials, if set before the first use, stand in for the loader's.
	Credentials aws.CredentialsProvider
	// AllowRole, if set before the first use, may refuse a role to assume.
	AllowRole func(arn string) error
	// InPlaceOf, if set before the first use, chooses another target than the one that is asked for.
	InPlaceOf func(Target) Target
	// AllowInIAM, if set before the first use, may refuse what a spec asks of IAM.
	AllowInIAM func(use IAMUse, arn string) error

	// WorkerPool, if set before the first use, goes into the user agent, so that CloudTrail shows which workers made a call.
	WorkerPool string

	load Loader
	// limiters outlive the sessions: a reload must not grant a new burst.
	limiters limiters

	mu       sync.Mutex
	bases    map[string]aws.Config // by region, so that clusters share connections
	sessions map[Target]*Session
}

// NewPool makes a pool that calls load on first use, and again after [Pool.Reload].
func NewPool(load Loader) *Pool {
	return &Pool{
		load: load, limiters: limiters{all: map[bucket]*rate.Limiter{}},
		bases: map[string]aws.Config{}, sessions: map[Target]*Session{},
	}
}

// Session returns the session for a target. It makes no call to AWS.
func (p *Pool) Session(ctx context.Context, target Target) (*Session, error) {
	if target.RoleARN != "" && p.AllowRole != nil {
		if err := p.AllowRole(target.RoleARN); err != nil {
			return nil, err
		}
	}
	if p.InPlaceOf != nil {
		target = p.InPlaceOf(target)
	}
	NoteTarget(ctx, target)
	p.mu.Lock()
	defer p.mu.Unlock()
	if session, ok := p.sessions[target]; ok {
		return session, nil
	}
	base, ok := p.bases[target.Region]
	if !ok {
		var err error
		if base, err = p.load(ctx, target.Region); err != nil {
			return nil, credentialsUnavailable(fmt.Errorf("reading the AWS configuration: %w", err))
		}
		if p.Credentials != nil {
			base.Credentials = p.Credentials
		}
		p.bases[target.Region] = base
	}
	base.APIOptions = append(slices.Clip(base.APIOptions), p.pace(target), noteMarks)
	if p.WorkerPool != "" {
		base.APIOptions = append(base.APIOptions, awsmiddleware.AddUserAgentKeyValue(AppID+"-pool", p.WorkerPool))
	}
	session := newSession(base, target)
	session.allow, session.pool, session.target, p.sessions[target] = p.AllowInIAM, p, target, session
	return session, nil
}
