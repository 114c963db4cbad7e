// Package awsfront is an AWS endpoint on loopback. It passes most calls on to moto, adds the rules that moto
// lacks, serves STS and EKS itself, and injects faults.
package awsfront

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway-eks/slipway/internal/sandbox/controlplane"
)

// The account and region that the sandbox's own credentials are for.
const (
	DefaultAccount = "123456789012"
	DefaultRegion  = "us-east-1"
)

// Options configure a front.
type Options struct {
	// Dir holds moto's log and the EKS clusters' data. It must exist.
	Dir string
	// Holds keeps pods unready in the EKS clusters.
	Holds *controlplane.Holds
}

// Request is one line of the request log.
type Request struct {
	Time    time.Time `json:"time"`
	Service string    `json:"service"`
	Action  string    `json:"action"`
	Write   bool      `json:"write"`
	Account string    `json:"account"`
	Region  string    `json:"region"`
	// App is the application id in the caller's user agent, if it has one.
	App string `json:"app,omitempty"`
	// Status is the HTTP status of the answer, whether or not a fault kept it from the caller.
	Status int `json:"status"`
	// Denied is what the caller's policies lacked, if that is why the call failed.
	Denied *Denial `json:"denied,omitempty"`
}

// Front is a running AWS endpoint.
type Front struct {
	// URL is the endpoint of every service.
	URL string
	// Faults are the faults in force.
	Faults *Faults

	server     *http.Server
	moto       *moto
	work       *background
	iam        *iamService
	sts        *stsService
	ec2        *ec2Service
	eks        *eksService
	elb        *elbService
	logs       *logsService
	route53    *route53Service
	stacks     *stacksService
	trail      *trail
	authorizer *authorizer

	logMu sync.Mutex
	log   []Request
}

// Start returns once moto is warm. The context bounds only the start.
func Start(ctx context.Context, opts Options) (*Front, error) {
	m, err := startMoto(ctx, opts.Dir)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		m.stop()
		return nil, fmt.Errorf("listening for AWS calls: %w", err)
	}
	host := listener.Addr().String()
	f := &Front{URL: "http://" + host, Faults: &Faults{holds: opts.Holds, endpoints: map[*endpoint]bool{}}, moto: m}
	f.work = newBackground(ctx, f.Faults)
	f.trail = newTrail(f)
	f.iam = newIAM(m, f.Faults)
	f.sts = &stsService{iam: f.iam, faults: f.Faults, host: host, sessions: map[string]*session{}}
	f.ec2 = newEC2(m, f.Faults, f.work)
	f.route53 = newRoute53(m)
	f.logs = &logsService{moto: m, faults: f.Faults, keys: map[logGroupKey]string{}}
	f.stacks = &stacksService{stacks: map[stackKey]stack{}}
	f.eks = newEKS(f, opts)
	f.elb = newELB(f)
	f.authorizer = newAuthorizer(f)
	f.sts.authorizer = f.authorizer
	f.server = &http.Server{Handler: http.HandlerFunc(f.serve), ReadHeaderTimeout: time.Minute}
	go func() { _ = f.server.Serve(listener) }()
	return f, nil
}

// Close stops the endpoint, every EKS cluster and moto.
func (f *Front) Close() {
	_ = f.server.Close()
	f.work.stop()
	f.eks.stop()
	f.moto.stop()
}

// Requests returns the calls answered so far, oldest first.
func (f *Front) Requests() []Request {
	f.logMu.Lock()
	defer f.logMu.Unlock()
	return slices.Clone(f.log)
}

// RequestsIn returns those of one account.
func (f *Front) RequestsIn(account string) []Request {
	f.logMu.Lock()
	defer f.logMu.Unlock()
	var found []Request
	for _, request := range f.log {
		if request.Account == account {
			found = append(found, request)
		}
	}
	return found
}

type handler func(context.Context, *call) (*reply, error)

func (f *Front) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	if asksOwnAddress(r) {
		fmt.Fprintln(w, CallerAddress)
		return
	}
	c, accessKey := parseCall(r, body)
	handle := f.route(c)
	if c.caller, err = f.sts.session(accessKey); err != nil {
		c.failure(authError(c.service, err)).send(w)
		return
	}
	c.account = c.caller.account

	if !f.Faults.pause(r.Context(), c) {
		return
	}
	var answer *reply
	// A call that has begun is finished even if its caller dies, as at AWS.
	ctx := context.WithoutCancel(r.Context())
	if err = f.Faults.refusal(c); err == nil {
		err = f.authorizer.authorize(ctx, c)
	}
	if err == nil {
		answer, err = handle(ctx, c)
	}
	if err != nil {
		answer = c.failure(err)
	}
	f.record(c, answer.status, err)
	if err == nil && !f.Faults.deliver(r.Context(), c) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_ = conn.Close()
		}
		return
	}
	answer.send(w)
}

// route returns the call's handler. For the REST services it also works out the action.
func (f *Front) route(c *call) handler {
	switch c.service {
	case serviceEKS:
		return f.eks.routes.match(c, func(context.Context, *call) (*reply, error) {
			return nil, refuse("UnknownOperationException", "The sandbox does not serve %s %s.", c.request.Method, c.request.URL.Path)
		})
	case serviceRoute53:
		return f.route53.routes.match(c, f.moto.send)
	case serviceEC2:
		return xmlHandler(f.ec2.handle)
	case serviceLogs:
		return f.logs.handle
	case serviceSSM:
		return serveImageParameter
	case serviceQuotas:
		return f.Faults.serveQuotas
	case serviceFreeTier:
		return f.Faults.serveFreeTier
	case serviceSTS:
		return xmlHandler(f.sts.handle)
	case serviceIAM:
		return xmlHandler(func(ctx context.Context, c *call) (*element, error) {
			doc, err := f.iam.handle(ctx, c)
			if err == nil && c.action == "CreateAccessKey" {
				err = f.sts.addUserKey(ctx, c.account, doc.child("CreateAccessKeyResult", "AccessKey"))
			}
			return doc, err
		})
	case serviceELB:
		if c.form.Get("Version") == elbVersion {
			return xmlHandler(f.elb.handle)
		}
		return xmlHandler(f.elb.handleClassic)
	case "cloudformation":
		return xmlHandler(f.stacks.handle)
	case serviceSQS:
		if c.action == "ReceiveMessage" {
			return f.trail.receive
		}
		return f.moto.send
	case "shield":
		return f.shield
	default:
		return f.moto.send
	}
}

func (f *Front) record(c *call, status int, failure error) {
	if c.caller.backstage {
		return
	}
	f.trail.note(c, status)
	_, app, _ := strings.Cut(c.request.UserAgent(), " app/")
	app, _, _ = strings.Cut(app, " ")
	denial, _ := errors.AsType[*Denial](failure)
	f.logMu.Lock()
	defer f.logMu.Unlock()
	f.log = append(f.log, Request{
		Time: time.Now(), Service: c.service, Action: c.action, Write: c.writes(),
		Account: c.account, Region: c.region, App: app, Status: status, Denied: denial,
	})
}

// authError words a refusal of credentials as the service does.
func authError(service string, cause error) error {
	expired := errors.Is(cause, errExpired)
	code, status := "InvalidClientTokenId", http.StatusForbidden
	switch {
	case service == serviceEC2 && expired:
		code, status = "RequestExpired", http.StatusBadRequest
	case service == serviceEC2:
		code, status = "AuthFailure", http.StatusUnauthorized
	case speaksJSON(service) && expired:
		code = "ExpiredTokenException"
	case speaksJSON(service):
		code = "UnrecognizedClientException"
	case expired:
		code = "ExpiredToken"
	}
	return refuse(code, "The security token included in the request is %v", cause).withStatus(status)
}
