package activities_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"github.com/slipway-eks/slipway/activities"
	"github.com/slipway-eks/slipway/api"
)

// throughBoundary returns what a workflow gets from a step that ends so.
func throughBoundary(result activities.Done, failure error) (got activities.Done, err error) {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestActivityEnvironment().SetWorkerOptions(worker.Options{Interceptors: []interceptor.WorkerInterceptor{&activities.Boundary{}}})
	step := func(context.Context) (activities.Done, error) { return result, failure }
	env.RegisterActivity(step)
	value, err := env.ExecuteActivity(step)
	if err == nil {
		err = value.Get(&got)
	}
	return got, err
}

func TestAFailedStepKeepsItsRemarks(t *testing.T) {
	said := activities.Done{Warnings: []string{"mind the gap"}, Kept: []api.Resource{{Kind: "volume", ID: "vol-1", Reason: "retained"}}}
	invalid := api.Invalid(api.Problem{Field: "name", Message: "is missing"})
	for name, c := range map[string]struct{ failure, cause error }{
		"final":         {api.Errorf(api.Conflict, "taken"), api.Errorf(api.Conflict, "taken")},
		"with problems": {invalid, invalid},
		"retried":       {errors.New("timed out"), api.Errorf(api.Unavailable, "timed out")},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := throughBoundary(said, c.failure)
			warnings, kept := activities.Remarks(err)
			require.Equal(t, said, activities.Done{Warnings: warnings, Kept: kept})
			require.Equal(t, c.cause, activities.Cause(err))

			_, err = throughBoundary(activities.Done{}, c.failure)
			warnings, kept = activities.Remarks(err)
			require.Zero(t, activities.Done{Warnings: warnings, Kept: kept})
			require.Equal(t, c.cause, activities.Cause(err))
		})
	}
}

func TestWhatAStepSaysIsBounded(t *testing.T) {
	for name, line := range map[string]string{"many": "short", "long": strings.Repeat("é", 9000)} {
		t.Run(name, func(t *testing.T) {
			lines := slices.Repeat([]string{line}, 150)
			said := activities.Done{Changes: lines, Warnings: lines, Kept: slices.Repeat([]api.Resource{{ID: line}}, 150)}
			requireSmall := func(lines []string, last string) {
				t.Helper()
				encoded, err := json.Marshal(lines)
				require.NoError(t, err)
				require.Less(t, len(encoded), 20<<10)
				require.LessOrEqual(t, len(lines), 102)
				require.True(t, strings.HasPrefix(lines[0], line[:4]))
				require.Regexp(t, last, lines[len(lines)-1])
			}

			done, err := throughBoundary(said, nil)
			require.NoError(t, err)
			requireSmall(done.Changes, `^and \d+ more changes$`)
			requireSmall(done.Warnings, `^and \d+ more warnings$`)

			_, err = throughBoundary(said, errors.New("timed out"))
			warnings, kept := activities.Remarks(err)
			requireSmall(warnings, `^\d+ more resources were kept`)
			require.LessOrEqual(t, len(kept), 100)
		})
	}
}
