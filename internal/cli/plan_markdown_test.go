package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"

	"github.com/slipway-eks/slipway/api"
)

func proposalWith(name, detail string) proposal {
	return proposal{request: api.ApplyRequest{Spec: api.Spec{Name: name}}, plan: api.Plan{Name: name, Changes: []api.Change{{Action: api.ChangeUpdate, Kind: "role", Detail: detail}}}}
}

func TestUsersTextStaysTextInMarkdown(t *testing.T) {
	const hostile = "\n```\n````````\n</details>\n# [click](https://example.com) <img src=x>"
	failed := proposalWith("b", "")
	failed.err = api.Errorf(api.Refused, "%s", hostile)
	var page strings.Builder
	require.NoError(t, goldmark.Convert([]byte(planReport{proposals: []proposal{proposalWith("a", hostile), failed}}.markdown()), &page))
	assert.NotRegexp(t, `<h1|<a |<img`, page.String())
	assert.Equal(t, 2, strings.Count(page.String(), "&lt;img src=x&gt;"))
}

func TestMarkdownFitsInAComment(t *testing.T) {
	for _, clusters := range []int{1, 50, 1000} {
		var report planReport
		for i := range clusters {
			report.proposals = append(report.proposals, proposalWith(fmt.Sprintf("cluster-with-a-rather-long-name-%d", i), strings.Repeat("long ", 20000)))
		}
		assert.Less(t, len(report.markdown()), 65536, clusters)
	}
}
