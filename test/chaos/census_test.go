package chaos

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/test/harness"
)

// census is all that is in a world, one sorted line for each thing. What differs by chance from run to run is masked.
type census []string

// since lists the lines that only one of the two has, or has more often.
func (c census) since(want census) string {
	surplus := map[string]int{}
	for _, line := range c {
		surplus[line]++
	}
	for _, line := range want {
		surplus[line]--
	}
	var text strings.Builder
	for _, line := range slices.Sorted(maps.Keys(surplus)) {
		if count := surplus[line]; count != 0 {
			fmt.Fprintf(&text, "%+d %s\n", count, line)
		}
	}
	return text.String()
}

const inHand = "in hand: "

func (c census) busy() bool {
	return slices.ContainsFunc(c, func(line string) bool { return strings.HasPrefix(line, inHand) })
}

// tally gathers a census.
type tally struct {
	*run
	lines []string
}

func (r *run) takeCensus() census {
	t := &tally{run: r, lines: slices.Clone(r.report)}
	t.addTemporal()
	t.addAWS()
	t.addKubernetes()
	slices.Sort(t.lines)
	return t.lines
}

func (t *tally) addTemporal() {
	running, err := t.Temporal.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: `ExecutionStatus = "Running"`})
	if err != nil {
		t.lines = append(t.lines, inHand+err.Error())
	}
	for _, execution := range running.GetExecutions() {
		switch name := execution.GetType().GetName(); name {
		case api.WorkflowReconcileCluster:
			t.addStatus()
		case api.WorkflowWatchCluster:
			t.lines = append(t.lines, "a watcher")
		default:
			t.lines = append(t.lines, inHand+name)
		}
	}
}

func (t *tally) addStatus() {
	// One that cannot be read has no conditions, and so counts as busy.
	status, _ := finish(t.run, "the status is read", func() (api.Status, error) { return t.Slipway.Status(t.Context(), clusterName) })
	if progressing, _ := status.Condition(api.ConditionProgressing); progressing.Status != api.ConditionFalse {
		t.lines = append(t.lines, inHand+progressing.Message)
	}
	t.lines = append(t.lines, fmt.Sprintf("%s at generation %d of %d, version %s", status.Phase, status.ObservedGeneration, status.Generation, status.Version))
	add(t, "addon", status.Addons)
	// A status tells what a pass has kept only until the next pass, so the events are asked for that.
	add(t, "warning", slices.DeleteFunc(status.Warnings, func(warning string) bool { return strings.HasPrefix(warning, "kept the ") }))
	events, err := finish(t.run, "the events are read", func() ([]api.Event, error) { return t.Slipway.Events(t.Context(), clusterName) })
	if err != nil {
		t.lines = append(t.lines, inHand+err.Error())
	}
	for _, event := range events {
		if line := mask("told as kept: " + event.Message); event.Reason == api.EventKept && !slices.Contains(t.lines, line) {
			t.lines = append(t.lines, line)
		}
	}
}

// add takes each item with all its fields.
func add[Item any](t *tally, kind string, items []Item) {
	for _, item := range items {
		t.lines = append(t.lines, kind+" "+canonical(harness.Decode[any](t.t, string(harness.Must(json.Marshal(item))(t.t)))))
	}
}

// byChance matches the fields that two undisturbed runs do not share.
var byChance = regexp.MustCompile(`(?i)^(uid|resourceVersion|generation|managedFields|clusterIPs?|nodePort|caBundle|.*(time|timestamp|date|edAt)|` +
	`(Client(Request)?|Idempotency)Token|RoleId|InstanceProfileId|MacAddress|AvailableIpAddressCount|CertificateAuthority|RoleLastUsed|ResultMetadata)$`)

// canonical writes decoded JSON with its lists sorted, and without what is empty.
func canonical(value any) string {
	var parts []string
	switch value := value.(type) {
	case nil:
		return ""
	case []any:
		for _, item := range value {
			parts = append(parts, canonical(item))
		}
	case map[string]any:
		for key, item := range value {
			if text := canonical(item); text != "" && !byChance.MatchString(key) {
				parts = append(parts, mask(key)+":"+text)
			}
		}
	default:
		return strings.ReplaceAll(mask(fmt.Sprint(value)), "\n", `\n`)
	}
	if slices.Sort(parts); len(parts) == 0 {
		return ""
	}
	return "{" + strings.Join(parts, " ") + "}"
}

var random = regexp.MustCompile(strings.Join([]string{
	`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`, // UUIDs
	`\b2400:[0-9a-f:]+`,                         // IPv6 ranges
	`\b[A-Z0-9]{12,}\b`,                         // ids of zones and issuers, which may start as a hash does
	`\bc[a-z2-7]{10}\b`,                         // the cluster's id, which may too
	`[0-9a-f]{8,}`,                              // ids, hashes and accounts
	`k8s-[a-z2-7]{10}\b`,                        // the litter's names
	`\bng-[0-9a-f]{8}-[0-9a-f]{6}\b`,            // the hash of a group that was taken over, which covers its template's id
	`127\.0\.0\.1:\d+`,
	`\b\d+([.-]\d+){3}($|[^/\d])`, // addresses, but not ranges
}, "|"))

func mask(text string) string { return random.ReplaceAllString(text, "*") }

func TestAnIDThatStartsAsAHashDoesIsMaskedWhole(t *testing.T) {
	require.Equal(t, "role-* zone/*", mask("role-cabcdef23mf zone/01234567ABCXYZ"))
}
