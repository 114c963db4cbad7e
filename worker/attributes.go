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

// optionalAttributes are those that a worker can do without, since a namespace that an operator set up for an earlier release lacks them.
func optionalAttributes() []string { return []string{api.AttributePaused, api.AttributeLabels} }

// ensureSearchAttributes registers the attributes that are missing, and returns the optional ones that still are.
// With a Keyword missing, every cluster's workflow would stall.
func ensureSearchAttributes(ctx context.Context, temporal client.Client, namespace string, logger *slog.Logger) (missing []string, err error) {
	if missing, err = missingAttributes(ctx, temporal, namespace); err != nil || len(missing) == 0 {
		return nil, err
	}
	switch err := register(ctx, temporal, namespace, missing); {
	case err == nil:
		return nil, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case slices.Contains(optionalAttributes(), missing[0]):
		logger.Warn("the Temporal namespace lacks the search attributes "+strings.Join(missing, ", ")+", so nothing can be found by them, and without "+
			api.AttributePaused+" lists and metrics do not show a pause: add them, then restart the workers", "command", createCommand(namespace, missing), "cause", err)
		return missing, nil
	default:
		return nil, api.Errorf(api.AccessDenied, "the Temporal namespace lacks the search attributes %s, and the worker cannot add them: %v\n"+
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
	switch name {
	case api.AttributePaused:
		return enums.INDEXED_VALUE_TYPE_BOOL, "true"
	case api.AttributeLabels:
		return enums.INDEXED_VALUE_TYPE_KEYWORD_LIST, `"none"`
	default:
		return enums.INDEXED_VALUE_TYPE_KEYWORD, `"none"`
	}
}

// missingAttributes tries each in a query, which needs no operator's rights. The optional ones come last.
func missingAttributes(ctx context.Context, temporal client.Client, namespace string) ([]string, error) {
	var missing []string
	for _, name := range append(api.SearchAttributes(), optionalAttributes()...) {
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
