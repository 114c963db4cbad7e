package workflows

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
)

func TestMessagesStayTextInTheUI(t *testing.T) {
	page := details(api.Status{Steps: []api.Step{{Name: "VPC", State: api.StepFailed, Message: "a | b\n# [x](y) <img> `c`"}}}, nil)
	require.Contains(t, page, "- **VPC** · Failed · a \\| b \\# \\[x\\](y) \\<img\\> \\`c\\`\n")
	require.NotContains(t, page, "AWS", "a cluster without an account has no such item")
}
