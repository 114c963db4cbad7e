package activities

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/converter"

	"github.com/slipway-eks/slipway/api"
)

func TestOnlyTheWorkflowThatSentARequestLendsItItsPrincipal(t *testing.T) {
	const request = `{"spec": {"name": "prod", "aws": {"region": "us-east-1"}}, "by": "mallory"}`
	started := func(workflowType, input string) *history.WorkflowExecutionStartedEventAttributes {
		payloads, err := converter.GetDefaultDataConverter().ToPayloads(json.RawMessage(input))
		require.NoError(t, err)
		return &history.WorkflowExecutionStartedEventAttributes{WorkflowType: &common.WorkflowType{Name: workflowType}, Input: payloads, OriginalExecutionRunId: "run"}
	}
	in := Admission{Name: "prod", Request: []byte(request), UpdateID: "run/again-1"}
	assert.True(t, hasSent(started(api.WorkflowApplyCluster, request), in))
	assert.False(t, hasSent(started(api.WorkflowPlanCluster, request), in))
	assert.False(t, hasSent(started(api.WorkflowApplyCluster, `{"spec": {}}`), in))
	assert.False(t, hasSent(started(api.WorkflowRollbackCluster, `{"name": "prod", "to": 1, "by": "mallory"}`), in))
	assert.False(t, hasSent(nil, in))

	assert.Equal(t, "mallory (claimed)", authorOf(&history.HistoryEvent{}, "mallory").String())
	assert.Equal(t, "users/alice", authorOf(&history.HistoryEvent{Principal: &common.Principal{Type: "users", Name: "alice"}}, "mallory").String())
}
