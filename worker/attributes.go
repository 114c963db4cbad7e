package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-eks/slipway/api"
)

// Temporal's servers cache the list of attributes for up to a minute.
const attributeCacheTime = 90 * time.Second

// ensureSearchAttributes registers the attributes that are missing. With a Keyword missing, every cluster's workflow would stall.
// A worker can do without the pause's, which a namespace that an operator set up for an earlier release lacks.
func ensureSearchAttributes(ctx context.Context, temporal client.Client, namespace string, logger *slog.Logger) (hasPaused bool, err error) {
	missing, err := missingAttributes(ctx, temporal, namespace)
	if err != nil || len(missing) == 0 {
		return err == nil, err
	}
	switch err := register(ctx, temporal, namespace, missing); {
	case err == nil:
		return true, nil
	case ctx.Err() != nil:
		return false, ctx.Err()
	case slices.Equal(missing, []string{api.AttributePaused}):
		logger.Warn("the Temporal namespace lacks the search attribute "+api.AttributePaused+", so lists and metrics do not show a pause: add it as Bool, then restart the workers",
			"command", createCommand(namespace, missing), "cause", err)
		return false, nil
	default:
		return false, api.Errorf(api.AccessDenied, "the Temporal namespace lacks the search attributes %s, and the worker cannot add them: %v\n"+
			"Have an operator run this, or on Temporal Cloud add them with these types in the namespace's settings:\n  %s",
			strings.Join(missing, ", "), err, createCommand(namespace, missing))
	}
}

func register(ctx context.Context, temporal client.Client, namespace string, missing []string) error {
	request := &operatorservice.AddSearchAttributesRequest{Namespace: namespace, SearchAttributes: map[string]enums.IndexedValueType{}}
	for _, name := range missing {
		request.SearchAttributes[name], _ = attributeType(name)
	}
	_, err := temporal.OperatorService().AddSearchAttributes(ctx, request)
	if _, raced := errors.AsType[*serviceerror.AlreadyExists](err); err != nil && !raced {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, attributeCacheTime, true, func(ctx context.Context) (bool, error) {
		left, err := missingAttributes(ctx, temporal, namespace)
		return !slices.ContainsFunc(left, func(name string) bool { return slices.Contains(missing, name) }), err
	})
}

// attributeType also gives a value of that type, as a query writes it.
func attributeType(name string) (kind enums.IndexedValueType, sample string) {
	if name == api.AttributePaused {
		return enums.INDEXED_VALUE_TYPE_BOOL, "true"
	}
	return enums.INDEXED_VALUE_TYPE_KEYWORD, `"none"`
}

// missingAttributes tries each in a query, which needs no operator's rights.
func missingAttributes(ctx context.Context, temporal client.Client, namespace string) ([]string, error) {
	var missing []string
	for _, name := range append(api.SearchAttributes(), api.AttributePaused) {
		_, sample := attributeType(name)
		_, err := temporal.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Namespace: namespace, Query: name + " = " + sample})
		if _, unknown := errors.AsType[*serviceerror.InvalidArgument](err); unknown {
			missing = append(missing, name)
		} else if err != nil {
			return nil, fmt.Errorf("checking the search attributes of the Temporal namespace %s: %w", namespace, err)
		}
	}
	return missing, nil
}

func createCommand(namespace string, missing []string) string {
	command := fmt.Sprintf("temporal operator search-attribute create --namespace %q", namespace)
	for _, name := range missing {
		kind, _ := attributeType(name)
		command += fmt.Sprintf(" --name %s --type %s", name, kind)
	}
	return command
}
