package activities

import (
	"context"
	"encoding/json"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/cloud"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/lifecycle"
	"github.com/slipway-eks/slipway/internal/rollout"
	"github.com/slipway-eks/slipway/internal/steps"
)

// Name is an activity's name, with the types that it takes and gives. Histories hold it, so it never changes.
type Name[In, Out any] string

// The activities that are not a blueprint's steps.
const (
	NameSubmitApply         Name[json.RawMessage, api.Accepted]                       = "SubmitApply"
	NameBindDelete          Name[json.RawMessage, json.RawMessage]                    = "BindDelete"
	NameSubmitDelete        Name[json.RawMessage, api.Accepted]                       = "SubmitDelete"
	NameCheckCluster        Name[api.Accepted, None]                                  = "CheckCluster"
	NameAwaitEnd            Name[Execution, None]                                     = "AwaitEnd"
	NamePlan                Name[json.RawMessage, api.Plan]                           = "Plan"
	NameDiagnose            Name[json.RawMessage, api.Diagnosis]                      = "Diagnose"
	NameAdmitApply          Name[Admission, cluster.Stored]                           = "AdmitApply"
	NameAdmitInstallAddon   Name[Admission, cluster.Stored]                           = "AdmitInstallAddon"
	NameAdmitConfigureAddon Name[Admission, cluster.Stored]                           = "AdmitConfigureAddon"
	NameAdmitDeleteAddon    Name[Admission, cluster.Stored]                           = "AdmitDeleteAddon"
	NameAdmitDelete         Name[DeleteAdmission, AdmittedDelete]                     = "AdmitDelete"
	NameCheckDrift          Name[Checked, Check]                                      = "CheckDrift"
	NameGlance              Name[Look, lifecycle.Glanced]                             = "Glance"
	NameRecall              Name[string, lifecycle.Memory]                            = "Recall"
	NameTell                Name[lifecycle.Notice, None]                              = "Tell"
	NameBrief               Name[Briefing, None]                                      = "Brief"
	NamePrepareRollback     Name[json.RawMessage, Rollback]                           = "PrepareRollback"
	NameBeginRollout        Name[json.RawMessage, rollout.State]                      = "BeginRollout"
	NameWorkOnMembers       Name[rollout.Batch, []rollout.Result]                     = "WorkOnMembers"
	NameRecallRollout       Name[None, RolloutMemory]                                 = "RecallRollout"
	NameDeliver             Name[Delivery, None]                                      = "Deliver"
	NameEnsureLoadBalancer  Name[Input[cloud.LoadBalancer], cloud.LoadBalancerStatus] = "EnsureLoadBalancer"
	NameDeleteLoadBalancer  Name[Input[cloud.Object], None]                           = "DeleteLoadBalancer"
	NameEnsureVolume        Name[Input[cloud.VolumeRequest], cloud.Volume]            = "EnsureVolume"
	NameDeleteVolume        Name[Input[cloud.Object], None]                           = "DeleteVolume"
	NameChangeRecords       Name[Input[ZoneChange], []cloud.Refusal]                  = "ChangeRecords"
	NameWatch               Name[Input[Watched], None]                                = "Watch"
)

// Register adds the activities of the main task queue to a worker.
func Register(registry worker.ActivityRegistry, a *Activities) {
	for _, action := range steps.Actions() {
		register(registry, Name[Input[json.RawMessage], Result[json.RawMessage]](action), a.step(action))
	}
	register(registry, Name[Input[bool], Done](blueprint.AwaitSyncs), a.AwaitSyncs)
	register(registry, NameSubmitApply, a.SubmitApply)
	register(registry, NameBindDelete, a.BindDelete)
	register(registry, NameSubmitDelete, a.SubmitDelete)
	registerPlain(registry, NameCheckCluster, a.CheckCluster)
	registerPlain(registry, NameAwaitEnd, a.AwaitEnd)
	register(registry, NamePlan, a.Plan)
	register(registry, NameDiagnose, a.Diagnose)
	register(registry, NameAdmitApply, a.AdmitApply)
	register(registry, NameAdmitInstallAddon, a.AdmitInstallAddon)
	register(registry, NameAdmitConfigureAddon, a.AdmitConfigureAddon)
	register(registry, NameAdmitDeleteAddon, a.AdmitDeleteAddon)
	register(registry, NameAdmitDelete, a.AdmitDelete)
	register(registry, NameCheckDrift, a.CheckDrift)
	register(registry, NameGlance, a.Glance)
	register(registry, NameRecall, a.Recall)
	registerPlain(registry, NameTell, a.Tell)
	registerPlain(registry, NameBrief, a.Brief)
	register(registry, NamePrepareRollback, a.PrepareRollback)
	register(registry, NameBeginRollout, a.BeginRollout)
	register(registry, NameWorkOnMembers, a.WorkOnMembers)
	register(registry, NameRecallRollout, a.RecallRollout)
	registerPlain(registry, NameDeliver, a.Deliver)
	register(registry, NameEnsureLoadBalancer, a.EnsureLoadBalancer)
	registerPlain(registry, NameDeleteLoadBalancer, a.DeleteLoadBalancer)
	register(registry, NameEnsureVolume, a.EnsureVolume)
	registerPlain(registry, NameDeleteVolume, a.DeleteVolume)
	register(registry, NameChangeRecords, a.ChangeRecords)
}

// RegisterWatchers adds the one activity of the watch queue to a worker.
func RegisterWatchers(registry worker.ActivityRegistry, w *Watchers) {
	registerPlain(registry, NameWatch, w.Watch)
}

func register[In, Out any](registry worker.ActivityRegistry, name Name[In, Out], do func(context.Context, In) (Out, error)) {
	registry.RegisterActivityWithOptions(do, activity.RegisterOptions{Name: string(name)})
}

func registerPlain[In any](registry worker.ActivityRegistry, name Name[In, None], do func(context.Context, In) error) {
	registry.RegisterActivityWithOptions(do, activity.RegisterOptions{Name: string(name)})
}
