package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"go.temporal.io/sdk/client"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/admission"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/connect"
	"github.com/slipway-eks/slipway/internal/fence"
	"github.com/slipway-eks/slipway/internal/helm"
	"github.com/slipway-eks/slipway/internal/incluster"
)

// gate connects all that judges a request and carries out its steps.
func (c Config) gate(logger *slog.Logger) (admission.Gate, error) {
	catalog, err := c.catalog()
	if err != nil {
		return admission.Gate{}, err
	}
	aws := awscloud.NewPool(awscloud.DefaultLoader)
	aws.AllowRole, aws.AllowInIAM, aws.WorkerPool = c.Allow.role, c.Allow.inIAM, c.Pool
	c.Charts.Allow, c.Charts.Login = c.Allow.chart(catalog), aws.ECRLogin
	c.Charts.RefuseManifests, c.Charts.RenderTimeout = c.Allow.manifests(), time.Duration(c.Timeouts.Render)
	charts, err := helm.NewManager(c.Charts, time.Duration(c.Timeouts.Lease), logger)
	if err != nil {
		return admission.Gate{}, err
	}
	provider, err := c.Cloud.open(aws)
	return admission.Gate{Catalog: catalog, Deployer: incluster.Deployer{
		Connections: &connect.Pool{AWS: aws, Cloud: provider, AllowContext: c.Allow.kubeContext, WorkerPool: c.Pool}, Helm: charts,
		ReadyTimeout: time.Duration(c.Timeouts.AddonReady), ReachTimeout: time.Duration(c.Timeouts.Reach), DrainTimeout: time.Duration(c.Timeouts.Drain),
	}}, err
}

// Planner plans in the caller's process. It only reads in AWS and in Temporal, and never talks to an API server.
type Planner struct{ activities *activities.Activities }

// NewPlanner takes the workers' configuration, for their catalog and charts. A spec's roles can write, so it assumes none of them:
// it takes the role of that name in the same account, or without a name the caller's own credentials.
func NewPlanner(temporal client.Client, config Config, roleName string) (*Planner, error) {
	gate, err := config.gate(slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	gate.Connections.AWS.InPlaceOf = func(target awscloud.Target) awscloud.Target {
		role, err := arn.Parse(target.RoleARN)
		if target.RoleARN, target.ExternalID = "", ""; err == nil {
			target.AccountID, role.Resource = role.AccountID, "role/"+roleName
			if roleName != "" {
				target.RoleARN = role.String()
			}
		}
		return target
	}
	return &Planner{&activities.Activities{Temporal: temporal, Gate: gate, Deployer: gate.Deployer}}, nil
}

// Plan gives what a worker gives for the request with AWSOnly.
func (p *Planner) Plan(ctx context.Context, request api.ApplyRequest) (api.Plan, error) {
	request.AWSOnly = true
	raw, err := json.Marshal(request)
	if err != nil {
		return api.Plan{}, fmt.Errorf("encoding the request: %w", err)
	}
	plan, err := p.activities.Plan(fence.With(ctx, func(context.Context) error { return errors.New("a plan only reads") }), raw)
	return plan, awscloud.Classify(err)
}
