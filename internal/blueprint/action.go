package blueprint

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/slipway-eks/slipway/internal/cluster"
)

// ActionName is the name of an activity. Histories hold it, so it never changes.
type ActionName string

// Action is that name, with the types that the activity takes and gives. Histories hold their JSON, so those only gain fields.
type Action[Params, Value any] string

// None is the parameter or the value of a step that has none.
type None struct{}

// Is reports whether a step takes this action.
func (a Action[Params, Value]) Is(step Step) bool { return step.Action == ActionName(a) }

// Value decodes what the action gave. Nothing at all is the zero value.
func (Action[Params, Value]) Value(given json.RawMessage) (value Value, err error) {
	if len(given) > 0 {
		err = json.Unmarshal(given, &value)
	}
	return value, err
}

// Handler carries out one action.
type Handler struct {
	Action ActionName
	Do     func(ctx context.Context, params json.RawMessage) (value json.RawMessage, err error)
}

// Gives makes a function the handler of an action, as in Gives(EnsureSubnets, subnets.Ensure).
func Gives[Params, Value any](action Action[Params, Value], do func(context.Context, Params) (Value, error)) Handler {
	return Handler{ActionName(action), func(ctx context.Context, encoded json.RawMessage) (json.RawMessage, error) {
		var params Params
		if len(encoded) > 0 {
			if err := cluster.DecodeWhole(encoded, &params); err != nil {
				return nil, err
			}
		}
		value, err := do(ctx, params)
		if _, none := any(value).(None); none || err != nil {
			return nil, err
		}
		return json.Marshal(value)
	}}
}

// Does is [Gives] for an action that gives no value.
func Does[Params any](action Action[Params, None], do func(context.Context, Params) error) Handler {
	return Gives(action, func(ctx context.Context, params Params) (None, error) { return None{}, do(ctx, params) })
}

// Just is [Does] for an action that takes no parameter either.
func Just(action Action[None, None], do func(context.Context) error) Handler {
	return Does(action, func(ctx context.Context, _ None) error { return do(ctx) })
}

// NeedsAPIServer reports whether the action talks to the cluster's API server, and so belongs with the cluster's worker pool.
func (a ActionName) NeedsAPIServer() bool {
	return slices.Contains([]string{
		string(EnsureWorkerAccess), // The entry is for whoever makes it.
		string(AwaitAPIServer), string(ObserveCluster), string(MirrorSpec), string(StopWatcher),
		string(EnsureRBAC), string(EnsureMappings), string(LeaveAWSAuth), string(EnsureIdentity), string(ReleaseServiceAccounts),
		string(CheckUnclaimed), string(EnsureRelease), string(EnsureAddonObjects), string(DeleteAddon),
		string(PlanUpgrade), string(PreflightUpgrade), string(AwaitKarpenterNodes), string(AwaitHealth),
		string(LimitNodePools), string(EmptyNodePools), string(RestoreNodePools), string(AwaitAwake),
		string(SurveyCluster), string(DrainWorkloads), string(DrainNodes), string(UninstallAddons), string(PreviewDetach), string(DetachCluster),
	}, string(a))
}

// IsReadAt reports whether a check of that depth takes a step with this action.
func (a ActionName) IsReadAt(depth cluster.Depth) bool {
	canWait := []string{
		string(EnsureLogGroup), string(TidyNetwork), string(RemoveOldNodeGroups), string(RemoveOldEKSAddons), string(WarnOfStacks), string(EnsureEventFeed),
		string(EnsureKarpenterNodeRole), string(EnsureKarpenterNodeAccess), string(EnsureSpotRole), string(EnsureInterruptionQueue), string(EnsureInterruptionRules),
		string(EnsureAddonRole), string(EnsurePodIdentity), string(EnsureIdentity), string(RevokeIdentities), string(EnsureAccessRoles), string(EnsureAccessEntries),
		string(EnsureMappings), string(LeaveAWSAuth), // The watcher keeps aws-auth.
	}
	switch {
	case depth == cluster.DepthAll:
		return true
	case slices.Contains(canWait, string(a)):
		return false
	default:
		return depth == cluster.DepthVital || a.NeedsAPIServer() && a != ActionName(EnsureWorkerAccess)
	}
}
