package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cloud"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/fence"
	"github.com/slipway-eks/slipway/workflows"
)

// namesPerWorkflow keeps the input of a SyncDNS well within Temporal's limit on a payload.
const namesPerWorkflow = 500

// durably gives the controllers a provider whose creations and deletions run as workflows.
func durably(temporal client.Client, connect cloud.Connector) cloud.Connector {
	return func(record cluster.Record, infrastructure cluster.Infrastructure) cloud.Provider {
		provider := connect(record, infrastructure)
		record.Spec.DNS.Records = nil // They would swell every input.
		via := syncer{temporal, record, infrastructure}
		if provider.LoadBalancers != nil {
			provider.LoadBalancers = durableLoadBalancers{provider.LoadBalancers, via}
		}
		if provider.Volumes != nil {
			provider.Volumes = durableVolumes{provider.Volumes, via}
		}
		if provider.DNS != nil {
			provider.DNS = durableDNS{provider.DNS, via}
		}
		return provider
	}
}

// syncer starts one cluster's workflows.
type syncer struct {
	temporal       client.Client
	record         cluster.Record
	infrastructure cluster.Infrastructure
}

// maxWorkflowID is the longest that Temporal can store in PostgreSQL or MySQL.
const maxWorkflowID = 255

// syncID ends an id that would be too long with a digest of its subject.
func syncID(name, subject string) string {
	id := api.SyncWorkflowPrefix(name) + subject
	if len(id) <= maxWorkflowID {
		return id
	}
	suffix := "~" + cluster.Digest(subject)[:32]
	return id[:maxWorkflowID-len(suffix)] + suffix
}

// runSync first waits for a workflow on the same subject, which a controller that has died may have left running.
func runSync[Result, Params any](ctx context.Context, via syncer, workflowType, subject, summary string, params Params) (result Result, err error) {
	options := client.StartWorkflowOptions{
		ID: syncID(via.record.Spec.Name, subject), TaskQueue: api.TaskQueue, StaticSummary: summary,
		WorkflowExecutionErrorWhenAlreadyStarted: true, EnableEagerStart: true,
	}
	input := activities.Input[Params]{Cluster: via.record, Infrastructure: via.infrastructure, Params: params}
	for {
		// The workflow would write for a controller that may not.
		if err := fence.Check(ctx); err != nil {
			return result, err
		}
		run, err := via.temporal.ExecuteWorkflow(ctx, options, workflowType, input)
		earlier, running := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err)
		if running {
			err = via.temporal.GetWorkflow(ctx, options.ID, earlier.RunId).Get(ctx, nil)
		} else if err == nil {
			err = run.Get(ctx, &result)
		}
		switch _, failed := errors.AsType[*temporal.WorkflowExecutionError](err); {
		case err != nil && !failed:
			return result, fmt.Errorf("running the workflow %s: %w", options.ID, err)
		case running:
		case failed:
			return result, activities.Cause(err)
		default:
			return result, nil
		}
	}
}

type durableLoadBalancers struct {
	cloud.LoadBalancers
	via syncer
}

func (d durableLoadBalancers) sync(ctx context.Context, verb string, service cloud.Object, change activities.Change[cloud.LoadBalancer]) (cloud.LoadBalancerStatus, error) {
	return runSync[cloud.LoadBalancerStatus](ctx, d.via, api.WorkflowSyncLoadBalancer, "load-balancer/"+service.String(), verb+" the load balancer of "+service.String(), change)
}

func (d durableLoadBalancers) Ensure(ctx context.Context, want cloud.LoadBalancer) (cloud.LoadBalancerStatus, error) {
	return d.sync(ctx, "Make or mend", want.Service, activities.Change[cloud.LoadBalancer]{Ensure: &want})
}

func (d durableLoadBalancers) Delete(ctx context.Context, service cloud.Object) error {
	_, err := d.sync(ctx, "Delete", service, activities.Change[cloud.LoadBalancer]{Delete: &service})
	return err
}

type durableVolumes struct {
	cloud.Volumes
	via syncer
}

func (d durableVolumes) sync(ctx context.Context, verb string, claim cloud.Object, change activities.Change[cloud.VolumeRequest]) (cloud.Volume, error) {
	return runSync[cloud.Volume](ctx, d.via, api.WorkflowSyncVolume, "volume/"+claim.String(), verb+" the volume of "+claim.String(), change)
}

func (d durableVolumes) Ensure(ctx context.Context, want cloud.VolumeRequest) (cloud.Volume, error) {
	return d.sync(ctx, "Make or grow", want.Claim, activities.Change[cloud.VolumeRequest]{Ensure: &want})
}

func (d durableVolumes) Delete(ctx context.Context, claim cloud.Object) error {
	_, err := d.sync(ctx, "Delete", claim, activities.Change[cloud.VolumeRequest]{Delete: &claim})
	return err
}

type durableDNS struct {
	cloud.DNS
	via syncer
}

func (d durableDNS) Apply(ctx context.Context, zone cluster.HostedZone, changes []cloud.RecordChange) ([]cloud.Refusal, error) {
	var refused []cloud.Refusal
	for some := range slices.Chunk(changes, namesPerWorkflow) {
		result, err := runSync[workflows.SyncDNSResult](ctx, d.via, api.WorkflowSyncDNS, "dns/"+zone.ID,
			fmt.Sprintf("Change %d of the names in %s", len(some), zone.Name), activities.ZoneChange{Zone: zone, Changes: some})
		if err != nil {
			return nil, err
		}
		refused = append(refused, result.Refused...)
	}
	return refused, nil
}
