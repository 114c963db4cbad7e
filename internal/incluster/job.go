// Package incluster puts what a cluster should have into it, and takes it out
// again: addons, access, and Slipway's own record. The same code plans, since a
// dry job only notes what it would write.
package incluster

import (
	"context"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/connect"
	"github.com/slipway-eks/slipway/internal/drift"
	"github.com/slipway-eks/slipway/internal/eks"
	"github.com/slipway-eks/slipway/internal/helm"
	"github.com/slipway-eks/slipway/internal/kube"
)

// Deployer makes jobs. It is safe for concurrent use.
type Deployer struct {
	Connections *connect.Pool
	Helm        *helm.Manager
	// ReadyTimeout is how long an addon's pods may take to become Ready.
	ReadyTimeout time.Duration
	// ReachTimeout is how long a managed cluster's API server may take to let the worker in.
	ReachTimeout time.Duration
	// DrainTimeout is how long each step of a destroy waits for the cluster's controllers.
	DrainTimeout time.Duration
}

// Job is one step's work on one cluster, and its report. It is not safe for concurrent use.
type Job struct {
	// Done lists what was written, for people. Planned is what a dry job would write.
	Done    []string
	Planned []api.Change
	// Warnings are for a person to settle.
	Warnings []string
	// Kept lists what a removal left in place.
	Kept []api.Resource

	deployer       Deployer
	record         cluster.Record
	infrastructure cluster.Infrastructure
	pass           string
	dry            bool
	// revoked are the aws-auth entries that a dry job would take out.
	revoked []api.Mapping
}

// Job writes. pass is the same for each attempt of a step, and seeds AWS's client tokens.
func (d Deployer) Job(record cluster.Record, infrastructure cluster.Infrastructure, pass string) *Job {
	return &Job{deployer: d, record: record, infrastructure: infrastructure, pass: pass}
}

// DryJob writes nothing.
func (d Deployer) DryJob(record cluster.Record, infrastructure cluster.Infrastructure) *Job {
	return &Job{deployer: d, record: record, infrastructure: infrastructure, dry: true}
}

// unborn reports whether this is a plan for a cluster that has no API server yet.
func (j *Job) unborn() bool { return j.dry && j.infrastructure.ControlPlane.Endpoint == "" }

// kube returns nil for an unborn cluster.
func (j *Job) kube(ctx context.Context) (client *kube.Client, err error) {
	if !j.unborn() {
		client, err = j.deployer.Connections.Kube(ctx, j.record)
	}
	return client, err
}

// InAWS runs action on the cluster's AWS resources, and notes what it changed.
func (j *Job) InAWS(ctx context.Context, action func(*eks.Cluster) error) error {
	target, err := j.deployer.Connections.EKS(ctx, j.record, j.pass)
	if err != nil {
		return err
	}
	if j.dry {
		target = target.DryRun()
	}
	err = action(target)
	if j.dry {
		j.Planned = append(j.Planned, target.Planned()...)
	} else {
		j.Done = append(j.Done, target.Changes()...)
	}
	return err
}

func (j *Job) owner(addon string) kube.Owner { return kube.Owner{ClusterID: j.record.ID, Addon: addon} }

// sync applies an addon's plain objects, and deletes its others of the prune kinds.
func (j *Job) sync(ctx context.Context, addon string, objects []*unstructured.Unstructured, prune []schema.GroupVersionKind, ignore ...api.DriftRule) error {
	client, err := j.kube(ctx)
	if client != nil && len(ignore) > 0 {
		objects, err = drift.Spare(ctx, client, objects, ignore)
	}
	switch {
	case err != nil:
	case client == nil:
		for _, object := range objects {
			j.plan(api.ChangeCreate, object.GetKind(), strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/"), "")
		}
	case j.dry:
		err = j.planSync(ctx, client, addon, objects, prune)
	default:
		var done []string
		done, err = client.Sync(ctx, j.owner(addon), objects, prune...)
		j.Done = append(j.Done, done...)
	}
	return err
}

// planSync does not wait out a webhook that is down, as a write would: the rest of the plan may be what brings it back.
func (j *Job) planSync(ctx context.Context, client *kube.Client, addon string, objects []*unstructured.Unstructured, prune []schema.GroupVersionKind) error {
	const patience = 10 * time.Second
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	planned, err := client.PlanSync(bounded, j.owner(addon), objects, prune...)
	j.Planned = append(j.Planned, planned...)
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		return api.Errorf(api.Unavailable, "the objects of %s could not be compared within %s, most likely because a webhook is down: %v", addon, patience, err)
	}
	return err
}

func (j *Job) plan(action api.ChangeAction, kind, name, detail string) {
	j.Planned = append(j.Planned, api.Change{Action: action, Kind: kind, Name: name, Detail: detail})
}

func (j *Job) keep(kind, id, reason string) {
	j.Kept = append(j.Kept, api.Resource{Kind: kind, ID: id, Reason: reason})
}
