package starter

import (
	"context"
	"errors"
	"slices"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway-eks/slipway/api"
)

func noWorker() *api.Error {
	return api.Errorf(api.Unavailable, "no Slipway worker answers on the task queue %q\n"+
		`Start one with "slipway worker", with the same Temporal settings.`, api.TaskQueue)
}

func noCluster(name string) *api.Error {
	return api.Errorf(api.NotFound, `there is no cluster %.80q; "slipway list" shows the ones that there are`, name)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func timedOut(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || is[*serviceerror.DeadlineExceeded](err) || is[*serviceerror.Canceled](err)
}

// serverFailure explains an error of the Temporal server. ctx is the caller's own.
func serverFailure(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case is[*serviceerror.NamespaceNotFound](err):
		return api.Errorf(api.Failed, "Temporal: %v Create it, or set TEMPORAL_NAMESPACE to the worker's.", err)
	case is[*serviceerror.PermissionDenied](err):
		return api.Errorf(api.AccessDenied, "Temporal denied the request (%v); check its API key or certificate, and the namespace", err)
	case timedOut(err) || is[*serviceerror.Unavailable](err) || is[*serviceerror.ResourceExhausted](err):
		return api.Errorf(api.Unavailable, "the Temporal server does not answer: %v", err)
	default:
		return api.Errorf(api.Failed, "calling Temporal: %v", err)
	}
}

// errorType reads the type of an application error.
func errorType(name string) (kind api.ErrorType, known bool) {
	if name == api.Busy {
		return api.Unavailable, true
	}
	return api.ErrorType(name), slices.Contains([]api.ErrorType{
		api.InvalidSpec, api.Refused, api.NotFound, api.Conflict, api.AccessDenied, api.QuotaExceeded,
		api.NotReady, api.Superseded, api.Failed, api.Unavailable, api.CredentialsUnavailable,
	}, api.ErrorType(name))
}

// workflowFailure turns the failure of a workflow back into the error that it stands for.
func workflowFailure(workflowID string, err error) *api.Error {
	for cause := err; cause != nil; {
		application, ok := errors.AsType[*temporal.ApplicationError](cause)
		if !ok {
			break
		}
		if kind, known := errorType(application.Type()); known {
			failure := &api.Error{Type: kind, Message: application.Message()}
			// The message holds the problems too, so details that do not decode lose nothing.
			var problems []api.Problem
			if kind == api.InvalidSpec && application.HasDetails() && application.Details(&problems) == nil {
				failure.Problems = problems
			}
			return failure
		}
		cause = application.Unwrap()
	}
	if temporal.IsCanceledError(err) || temporal.IsTerminatedError(err) {
		return api.Errorf(api.Failed, "the workflow %s was stopped in Temporal; work that the cluster had accepted goes on", workflowID)
	}
	return api.Errorf(api.Failed, "%v", err)
}
