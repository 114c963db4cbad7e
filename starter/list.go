package starter

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/converter"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/visibility"
)

// keyword is the shape of every value that a cluster's search attributes hold.
var keyword = regexp.MustCompile(`^[-.\w]+$`)

// Filter narrows a listing to exact values. An empty field matches any.
type Filter struct {
	Phase   api.Phase
	Mode    api.Mode
	Region  string
	Version api.Version
	// Paused leaves out the clusters that are not paused.
	Paused bool
}

// query reports false if nothing can match. So no value ever needs escaping.
func (f Filter) query() (string, bool) {
	terms := []string{fmt.Sprintf("WorkflowType = '%s' AND ExecutionStatus = 'Running'", api.WorkflowReconcileCluster)}
	for _, term := range []struct{ attribute, value string }{
		{api.AttributePhase, string(f.Phase)}, {api.AttributeMode, string(f.Mode)},
		{api.AttributeRegion, f.Region}, {api.AttributeVersion, string(f.Version)},
	} {
		if term.value == "" {
			continue
		}
		if !keyword.MatchString(term.value) {
			return "", false
		}
		terms = append(terms, fmt.Sprintf("%s = '%s'", term.attribute, term.value))
	}
	return strings.Join(terms, " AND "), true
}

// List returns the clusters, by name. It needs no worker, and may lag a moment behind [Client.Status].
func (c *Client) List(ctx context.Context, filter Filter) (summaries []api.Summary, err error) {
	listings, err := c.Listings(ctx, filter)
	for _, listing := range listings {
		summaries = append(summaries, listing.Summary)
	}
	return summaries, err
}

// Listings is [Client.List] with each cluster's labels and node images.
func (c *Client) Listings(ctx context.Context, filter Filter) ([]api.Listing, error) {
	text, possible := filter.query()
	if !possible {
		return nil, nil
	}
	// A cluster is listed twice for a moment when its workflow continues as new.
	byName := map[string]api.Listing{}
	err := c.eachRun(ctx, text, func(execution *workflow.WorkflowExecutionInfo) {
		// A query on the pause's attribute would fail in a namespace that lacks it.
		if summary, ok := summarise(execution); ok && (summary.Paused || !filter.Paused) && byName[summary.Name].Name == "" {
			byName[summary.Name] = api.Listing{Summary: summary, Traits: decoded[api.Traits](execution.GetMemo().GetFields()[api.MemoTraits])}
		}
	})
	if err != nil {
		return nil, err
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b api.Listing) int { return strings.Compare(a.Name, b.Name) }), nil
}

func (c *Client) eachRun(ctx context.Context, query string, visit func(*workflow.WorkflowExecutionInfo)) error {
	for run, err := range visibility.Runs(ctx, c.temporal, query) {
		// The first worker registers the attributes. Until then there can be no cluster.
		if is[*serviceerror.InvalidArgument](err) && strings.Contains(err.Error(), "not a valid search attribute") {
			return nil
		}
		if err != nil {
			return serverFailure(ctx, err)
		}
		visit(run)
	}
	return nil
}

// summarise reports false for a workflow that has not accepted a spec, and so has no phase, or whose cluster is deleted.
func summarise(execution *workflow.WorkflowExecutionInfo) (api.Summary, bool) {
	name, isCluster := api.ClusterName(execution.GetExecution().GetWorkflowId())
	summary := api.Summary{
		Name:    name,
		Mode:    attribute[api.Mode](execution, api.AttributeMode),
		Phase:   attribute[api.Phase](execution, api.AttributePhase),
		Region:  attribute[string](execution, api.AttributeRegion),
		Version: attribute[api.Version](execution, api.AttributeVersion),
		Paused:  attribute[bool](execution, api.AttributePaused),
	}
	return summary, isCluster && summary.Phase != "" && !summary.Phase.Ended()
}

// attribute is the zero value for one that is unset.
func attribute[T any](execution *workflow.WorkflowExecutionInfo, name string) T {
	return decoded[T](execution.GetSearchAttributes().GetIndexedFields()[name])
}

func decoded[T any](payload *common.Payload) T {
	var value, unset T
	if payload == nil || converter.GetDefaultDataConverter().FromPayload(payload, &value) != nil {
		return unset
	}
	return value
}
