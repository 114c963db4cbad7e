package cli

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/layout"
)

func at(second int64) time.Time { return time.Unix(1_800_000_000+second, 0) }

func frames() []frame {
	vpc := api.Step{Name: "VPC", State: api.StepRunning, StartedAt: at(0)}
	made := api.Step{Name: "VPC", State: api.StepDone, Message: "created", StartedAt: at(0), FinishedAt: at(3)}
	pending := api.Step{Name: "Roles", State: api.StepPending}
	waiting := api.Step{Name: "Roles", State: api.StepWaiting, Message: "the credentials\nhave \x1b[2Jexpired"}
	return []frame{
		{steps: []api.Step{pending, vpc}, now: at(0)},
		{steps: []api.Step{pending, vpc}, now: at(2)},
		{steps: []api.Step{waiting, made}, note: "log in again", now: at(4)},
		{steps: []api.Step{waiting, made}, note: "log in again", now: at(5)},
	}
}

func TestPlainProgressPrintsEachLineOnce(t *testing.T) {
	var out strings.Builder
	display := newProgress(&out)
	display.labelled = true
	for _, f := range append(frames(), frame{warnings: []string{"a zone is missing"}}) {
		display.show("a", f)
	}
	display.show("b", frames()[0])
	assert.Equal(t, `a: running VPC
a: done    VPC: created (3s)
a: waiting Roles: the credentials have expired
a: log in again
a: warning: a zone is missing
b: running VPC
`, out.String())
}

// screen plays output as a terminal would.
func screen(output string) string {
	erase := regexp.MustCompile(`^\r\x1b\[(\d+)A\x1b\[J`)
	var rows []string
	for line := range strings.Lines(output) {
		for match := erase.FindStringSubmatch(line); match != nil; match = erase.FindStringSubmatch(line) {
			up, _ := strconv.Atoi(match[1])
			rows, line = rows[:len(rows)-up], line[len(match[0]):]
		}
		rows = append(rows, line)
	}
	return strings.Join(rows, "")
}

func TestTerminalProgressIsRedrawnInPlace(t *testing.T) {
	var out strings.Builder
	display, height := newProgress(&out), 24
	display.size = func() (int, int) { return 31, height }
	const finished = "done    VPC: created (3s)\n"

	display.show("a", frames()[0])
	display.show("a", frames()[1])
	assert.Equal(t, "running VPC (2s)\n", screen(out.String()))

	display.show("a", frames()[2])
	assert.Equal(t, finished+"waiting Roles: the credentials\n have expired\nlog in again\n", screen(out.String()))

	height = 3
	display.show("a", frames()[3])
	assert.Equal(t, finished+"waiting Roles: the credentials\n...\n", screen(out.String()))

	display.show("a", frame{})
	assert.Equal(t, finished, screen(out.String()))
}

func TestThePreviousPassIsNoNews(t *testing.T) {
	status := func(working api.ConditionStatus, message string, steps ...api.Step) api.Status {
		return api.Status{Steps: steps, Conditions: []api.Condition{
			{Type: api.ConditionReady, Status: api.ConditionFalse, Message: message},
			{Type: api.ConditionProgressing, Status: working},
		}}
	}
	old := api.Step{Name: "VPC", State: api.StepFailed, FinishedAt: at(1)}
	again := api.Step{Name: "VPC", State: api.StepFailed, FinishedAt: at(9)}
	before := status(api.ConditionFalse, "the quota is used up", old)

	stale := news(before, status(api.ConditionTrue, "the quota is used up", old))
	assert.Empty(t, stale.steps)
	assert.Empty(t, stale.note)

	waiting := status(api.ConditionTrue, "the credentials have expired", again)
	assert.Equal(t, []api.Step{again}, news(before, waiting).steps)
	assert.Equal(t, "the credentials have expired", news(before, waiting).note)
	assert.Equal(t, "the credentials have expired", news(waiting, waiting).note, "a wait that began earlier still goes on")
}

func TestServerTextCannotDriveTheTerminal(t *testing.T) {
	const hostile = "a\x1b[31mb\x1b]0;title\x07c\r\u009b\u202ed\x1b"
	assert.Equal(t, "abcd\né", layout.Harmless(hostile+"\né"))
	assert.Equal(t, "abcd  -  x y\n", layout.Table([][]string{{hostile, "", "x\t\ny"}}))
}
