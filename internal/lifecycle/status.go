package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/spec"
	"github.com/slipway-eks/slipway/internal/upgrade"
)

const noRoomWarning = "no worker has taken the cluster's watcher, so drift is repaired only by the timed check, and no controller runs: " +
	"start another worker, or raise maxWatchers in their configuration"

func (s *State) phase() api.Phase {
	observed := s.ObservedGeneration == s.Desired.Generation
	switch {
	case s.Gone:
		return map[api.DeleteAction]api.Phase{
			api.ActionDestroy: api.PhaseDestroyed, api.ActionDetach: api.PhaseDetached, api.ActionForget: api.PhaseForgotten,
		}[s.Deletion.Action]
	case s.Deletion != nil:
		return api.PhaseDeleting
	case s.Desired.Exists() && s.done():
		return api.PhaseReady
	case s.sleeps() && !lasting(s.Failure):
		return api.PhaseSleeping
	case s.Rest != cluster.Awake && !lasting(s.Failure):
		return api.PhaseWaking
		// What may go away by itself is only a delay to work in hand, but a fault in a cluster that was Ready.
	case lasting(s.Failure) || observed && s.fault() != nil:
		return api.PhaseDegraded
	case s.ObservedGeneration == 0 && !s.Desired.Record.IsManaged():
		return api.PhaseImporting
	case s.ObservedGeneration == 0:
		return api.PhaseProvisioning
	case s.Upgrade != nil:
		return api.PhaseUpgrading
	default:
		return api.PhaseUpdating
	}
}

// version is the control plane's.
func (s *State) version() api.Version {
	return cmp.Or(cmp.Or(s.Upgrade, &cluster.Upgrade{}).Running, s.Desired.Record.Spec.Version, s.Infrastructure.Version)
}

// Status is the state as users see it.
func (s *State) Status() api.Status {
	record := s.Desired.Record
	status := api.Status{
		Name: s.Run.Name, ID: record.ID, Mode: record.Spec.Mode, Phase: s.phase(), Paused: s.Paused && !s.Gone,
		Generation: s.Desired.Generation, ObservedGeneration: s.ObservedGeneration,
		Labels: record.Spec.Labels, DegradedAt: s.DegradedAt, Version: cmp.Or(record.Spec.Version, s.Infrastructure.Version), Region: record.Spec.AWS.Region, AccountID: record.Spec.AWS.AccountID,
		WorkerPool: record.Spec.WorkerPool, Revision: record.Revision.Number(), Addons: []api.AddonStatus{}, Controllers: []api.ControllerStatus{},
		Steps: orEmpty(s.Steps), Conditions: orEmpty(s.Conditions), Warnings: slices.Clone(s.Warnings),
	}
	if s.Gone {
		return status
	}
	if u := s.Upgrade; u != nil && s.Deletion == nil {
		status.Version = s.version()
		status.Upgrade = &api.UpgradeStatus{To: u.To, Undo: u.Undo, NodeImages: u.Images, Stage: u.Stage.Name(), IgnoredFindings: slices.Clone(u.Ignore)}
		for _, move := range u.Moves {
			status.Upgrade.Addons = append(status.Upgrade.Addons, move.Addon)
		}
	}
	status.NodeImages, status.SleepsAt, status.WakesAt = slices.Clone(s.Images), s.Clock.SleepsAt, s.Clock.WakesAt
	if s.listens() && !s.Paused && s.Rest == cluster.Awake {
		status.DriftEvents = cmp.Or(s.Listening.Hearing, api.EventsAwaited)
	}
	status.Addons, status.Controllers, status.Connection = s.addons(), s.controllers(status.Version), s.connection()
	for _, identity := range record.Spec.Identities {
		status.Identities = append(status.Identities, api.IdentityStatus{Namespace: identity.Namespace, ServiceAccount: identity.ServiceAccount, RoleARN: record.IdentityRoleARN(identity)})
	}
	status.Support, status.Warnings = s.Calendar.Of(status.Version), union(status.Warnings, s.standingWarnings())
	return status
}

// standingWarnings are those that follow from the state, and not from the last pass.
func (s *State) standingWarnings() (warnings []string) {
	record := s.Desired.Record
	if !record.IsManaged() {
		warnings = upgrade.Outrun(s.Desired.Addons, s.Infrastructure.Version, s.Run.Name)
	} else if surcharge := s.Calendar.Surcharge(s.Run.Name, record.Spec.Version); surcharge != "" && s.Deletion == nil {
		warnings = append(warnings, surcharge)
	}
	if record.Spec.Drift.Mode == api.DriftWarn {
		for _, drift := range s.Drift {
			warnings = append(warnings, "drift: "+drift.Object+" "+drift.Message)
		}
	}
	if s.Listening.Silence != "" {
		warnings = append(warnings, "drift.events: changes in AWS are found only by the timed check, since "+s.Listening.Silence)
	}
	if s.WantsSleep && s.Rest == cluster.Awake && !s.CaughtUp() && s.Deletion == nil {
		warnings = append(warnings, "the cluster goes to sleep once its spec is Ready")
	}
	if record.SingleNode && s.Deletion == nil {
		warnings = append(warnings, spec.SingleNodeWarning)
	}
	if pool := record.Spec.WorkerPool; s.NoRoom && pool != "" {
		warnings = append(warnings, noRoomWarning+". It must be one of the pool "+pool)
	} else if s.NoRoom {
		warnings = append(warnings, noRoomWarning)
	}
	return warnings
}

func (s *State) connection() *api.Connection {
	record, controlPlane := s.Desired.Record, s.Infrastructure.ControlPlane
	if controlPlane.Endpoint == "" {
		return nil
	}
	connection := &api.Connection{ClusterName: record.Spec.EKSName(), Endpoint: controlPlane.Endpoint, CertificateAuthority: controlPlane.CertificateAuthority}
	if s.AddonStates[api.AddonAWSAuth].ReadyGeneration > 0 && cluster.HasAccessRoles(record, s.Infrastructure) {
		connection.Roles = record.AccessRoleARNs()
	}
	return connection
}

// EventList is the answer to the events query.
func (s *State) EventList() api.EventList { return api.EventList{Events: orEmpty(s.Events)} }

// StampConditions brings the conditions in line with the state, and notes when each has changed.
func (s *State) StampConditions(now time.Time) {
	if !s.Desired.Exists() {
		return
	}
	ready := api.Condition{Type: api.ConditionReady, Status: api.ConditionFalse, Reason: string(s.phase())}
	if s.done() {
		ready.Status = api.ConditionTrue
	} else if cause := s.fault(); cause != nil && !s.Gone {
		ready.Reason, ready.Message = string(cause.Type), cause.Message
	}
	conditions := []api.Condition{ready, s.progressing()}
	for i := range conditions {
		conditions[i].ObservedGeneration, conditions[i].LastTransitionTime = s.Desired.Generation, now
		if i < len(s.Conditions) && s.Conditions[i].Status == conditions[i].Status {
			conditions[i].LastTransitionTime = s.Conditions[i].LastTransitionTime
		}
	}
	s.Conditions = conditions
}

func (s *State) progressing() api.Condition {
	condition := api.Condition{Type: api.ConditionProgressing, Status: api.ConditionFalse, Reason: api.ReasonIdle}
	switch {
	case s.Gone:
	case s.Run.Pass != nil || s.mayWork() && s.Wanted != WorkNone || !s.mayWork() && s.Watching && !s.Halted:
		condition.Status, condition.Reason = api.ConditionTrue, api.ReasonWorking
	case !s.mayWork():
		condition.Reason = api.ReasonPaused
	case s.Failure != nil && !s.ScheduledAt.IsZero() && (s.Failure.Type.Transient() || s.Deletion != nil):
		condition.Status, condition.Reason = api.ConditionTrue, api.ReasonWaiting
		condition.Message = "tries again at " + s.ScheduledAt.UTC().Format(time.RFC3339)
	}
	return condition
}
