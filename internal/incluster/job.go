// Package incluster puts what a cluster should have into it, and takes it out
// again: addons, access, and Slipway's own record. It also has the checks of an upgrade, and the
// teardown of what a cluster has made itself. The same code plans, since a dry job only notes what it would write.
package incluster

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/connect"
	"github.com/slipway-eks/slipway/internal/drift"
	"github.com/slipway-eks/slipway/internal/helm"
	"github.com/slipway-eks/slipway/internal/kube"
	"github.com/slipway-eks/slipway/internal/resource"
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
	// AWSOnly keeps a dry job from the API server.
	AWSOnly bool
}

// Job is one step's work on one cluster, or a whole plan. It converts to each of its parts, such as Access(job).
// It is not safe for concurrent use.
type Job struct{ *work }

// work is what every part of a job works with.
type work struct {
	// Done lists what was written, for people.
	Done []string
	// Warnings are for a person to deal with.
	Warnings []string
	// Kept lists what a removal left in place.
	Kept     []api.Resource
	Setbacks []cluster.Setback

	deployer       Deployer
	record         cluster.Record
	infrastructure cluster.Infrastructure
	journal        *resource.Journal
	// unborn says that this is a plan for a cluster that has no API server yet, or a plan that keeps to AWS.
	unborn bool
	// forecast is set for a plan, which lists the objects of releases too.
	forecast *helm.Forecast
	// revoked are the aws-auth entries that a dry job would take out.
	revoked []api.Mapping
}

// Job writes. seed is that of its [resource.Journal].
func (d Deployer) Job(record cluster.Record, infrastructure cluster.Infrastructure, seed string) Job {
	return Job{&work{deployer: d, record: record, infrastructure: infrastructure, journal: &resource.Journal{Seed: seed}}}
}

// DryJob writes nothing.
func (d Deployer) DryJob(record cluster.Record, infrastructure cluster.Infrastructure) Job {
	job := d.Job(record, infrastructure, "")
	job.journal.Dry, job.unborn = true, d.AWSOnly || infrastructure.ControlPlane.Endpoint == ""
	return job
}

// Foreseeing has a dry job plan each object of a release. A nil forecast changes nothing.
func (j Job) Foreseeing(forecast *helm.Forecast) Job {
	j.forecast = forecast
	return j
}

// Next returns the job for a plan's next step, which knows what the steps before it would have done.
func (j Job) Next(record cluster.Record, infrastructure cluster.Infrastructure) Job {
	return Job{&work{deployer: j.deployer, record: record, infrastructure: infrastructure, journal: j.journal, unborn: j.unborn, forecast: j.forecast}}
}

// Forget has a dry job read again what it has read in AWS.
func (j Job) Forget() { j.journal.Forget() }

// Planned lists what a dry job would write.
func (j Job) Planned() []api.Change { return j.journal.Changes }

// Handlers carry out the steps that need more than AWS.
func (j Job) Handlers() []blueprint.Handler {
	return []blueprint.Handler{
		blueprint.Does(blueprint.AwaitAPIServer, APIServer(j).Await),
		blueprint.Gives(blueprint.ObserveCluster, APIServer(j).Observe),
		blueprint.Does(blueprint.MirrorSpec, Recorder(j).EnsureMirror),
		blueprint.Just(blueprint.WarnOfStacks, j.WarnOfStacks),
		blueprint.Does(blueprint.StopWatcher, Watch(j).StopWatcher),
		blueprint.Just(blueprint.DoubtRecords, Watch(j).DoubtRecords),
		blueprint.Just(blueprint.EnsureAccessRoles, Access(j).EnsureRoles),
		blueprint.Does(blueprint.EnsureRBAC, Access(j).EnsureRBAC),
		blueprint.Just(blueprint.EnsureMappings, Access(j).EnsureMappings),
		blueprint.Just(blueprint.EnsureAccessEntries, Access(j).EnsureEntries),
		blueprint.Just(blueprint.LeaveAWSAuth, Access(j).LeaveAWSAuth),
		blueprint.Does(blueprint.EnsureIdentity, Identities(j).Ensure),
		blueprint.Just(blueprint.ReleaseServiceAccounts, Identities(j).ReleaseOld),
		blueprint.Does(blueprint.CheckUnclaimed, Addons(j).CheckUnclaimed),
		blueprint.Does(blueprint.EnsureAddonRole, Addons(j).EnsureRole),
		blueprint.Does(blueprint.EnsurePodIdentity, Addons(j).EnsurePodIdentity),
		blueprint.Does(blueprint.EnsureRelease, Addons(j).EnsureRelease),
		blueprint.Does(blueprint.EnsureAddonObjects, Addons(j).EnsureWorkingObjects),
		blueprint.Does(blueprint.DeleteAddon, Addons(j).Remove),
		blueprint.Gives(blueprint.PlanUpgrade, Upgrade(j).Plan),
		blueprint.Does(blueprint.PreflightUpgrade, Upgrade(j).Preflight),
		blueprint.Does(blueprint.AwaitKarpenterNodes, HealthGate(j).AwaitKarpenterNodes),
		blueprint.Does(blueprint.AwaitHealth, HealthGate(j).Await),
		blueprint.Just(blueprint.LimitNodePools, Sleep(j).LimitPools),
		blueprint.Just(blueprint.EmptyNodePools, Sleep(j).EmptyPools),
		blueprint.Just(blueprint.RestoreNodePools, Sleep(j).RestorePools),
		blueprint.Does(blueprint.AwaitAwake, Sleep(j).AwaitAwake),
		blueprint.Gives(blueprint.SurveyCluster, Teardown(j).Survey),
		blueprint.Does(blueprint.DrainWorkloads, Teardown(j).DrainWorkloads),
		blueprint.Just(blueprint.DrainNodes, Teardown(j).DrainNodes),
		blueprint.Does(blueprint.UninstallAddons, Teardown(j).UninstallAddons),
		blueprint.Gives(blueprint.SweepLeftovers, Teardown(j).Sweep),
		blueprint.Gives(blueprint.ConfirmRemoved, Teardown(j).ConfirmRemoved),
		blueprint.Gives(blueprint.PreviewDetach, Detachment(j).Preview),
		blueprint.Just(blueprint.DetachCluster, Detachment(j).Detach),
	}
}

// kube returns nil for an unborn cluster.
func (j *work) kube(ctx context.Context) (client *kube.Client, err error) {
	if !j.unborn {
		client, err = j.deployer.Connections.Kube(ctx, j.record)
	}
	return client, err
}

// InAWS runs action on the cluster's AWS resources, and notes what it changed.
func (j *work) InAWS(ctx context.Context, action func(resource.Cluster) error) error {
	session, err := j.deployer.Connections.AWS.Session(ctx, awscloud.TargetOf(j.record.Spec))
	if err != nil {
		return err
	}
	err = action(resource.New(j.record, session, j.journal))
	if !j.journal.Dry {
		j.Done, j.journal.Changes = append(j.Done, j.journal.Lines()...), nil
	}
	return err
}

func (j *work) owner(addon string) kube.Owner {
	return kube.Owner{ClusterID: j.record.ID, Addon: addon}
}

// sync applies an addon's plain objects, and deletes its others of the prune kinds.
func (j *work) sync(ctx context.Context, addon string, objects []*unstructured.Unstructured, prune []schema.GroupVersionKind, ignore ...api.DriftRule) error {
	client, err := j.kube(ctx)
	if client != nil && len(ignore) > 0 {
		objects, err = drift.Spare(ctx, client, objects, ignore)
	}
	switch {
	case err != nil, j.deployer.AWSOnly:
	case client == nil:
		for _, object := range objects {
			j.planObject(kube.Preview{Next: object})
		}
	case j.journal.Dry:
		err = j.planSync(ctx, client, addon, objects, prune)
	default:
		var done []string
		done, err = client.Sync(ctx, j.owner(addon), objects, prune...)
		j.Done = append(j.Done, done...)
	}
	return err
}

// planSync does not wait for a webhook that is down, since the rest of the plan may be what brings it back.
func (j *work) planSync(ctx context.Context, client *kube.Client, addon string, objects []*unstructured.Unstructured, prune []schema.GroupVersionKind) error {
	const patience = 10 * time.Second
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	planned, err := client.PlanSync(bounded, j.owner(addon), objects, prune...)
	for _, preview := range planned {
		j.planObject(preview)
	}
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		return api.Errorf(api.Unavailable, "the objects of %s could not be compared within %s, most likely because a webhook is down: %v", addon, patience, err)
	}
	return err
}

func (j *work) ensureNamespace(ctx context.Context, name string) error {
	client, err := j.kube(ctx)
	if client == nil {
		return err
	}
	if !j.journal.Dry {
		return client.EnsureNamespace(ctx, name)
	}
	_, err = client.Typed.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if made := (api.Change{Action: api.ChangeCreate, Kind: "Namespace", Name: name}); apierrors.IsNotFound(err) && !slices.Contains(j.journal.Changes, made) {
		j.journal.Changes = append(j.journal.Changes, made)
	}
	return kube.IgnoreNotFound(err)
}

func (j *work) planObject(preview kube.Preview) {
	j.journal.Changes = append(j.journal.Changes, preview.Change(j.forecast != nil && j.forecast.Diff, kube.Veil{}))
}

func (j *work) plan(action api.ChangeAction, kind, name, detail string) {
	j.journal.Changes = append(j.journal.Changes, api.Change{Action: action, Kind: kind, Name: name, Detail: detail})
}

func (j *work) keep(kind, id, reason string) {
	j.Kept = append(j.Kept, api.Resource{Kind: kind, ID: id, Reason: reason})
}
