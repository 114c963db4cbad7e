package admission

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"

	"github.com/slipway-eks/slipway/internal/cluster"
)

func (r *review) number() {
	r.next.Desired.Generation, r.next.History = r.stored.Desired.Generation, r.stored.History
	r.next.Summary = summarize(r.stored.Desired, r.next.Desired)
	if cluster.SameJSON(r.stored.Desired, r.next.Desired) {
		return
	}
	r.next.Desired.Generation++
	const longestSummary = 400
	stamp, runID := r.Stamp, r.RunID
	stamp.Number, stamp.Changes = r.next.Desired.Generation, cluster.Abridge(r.next.Summary, longestSummary)
	if r.recovered {
		runID = ""
	}
	r.next.History = r.stored.HistoryWith(stamp, runID)
}

// summarize names the parts of the spec that differ. It shows no value, since events are read by many.
func summarize(before, after cluster.Desired) string {
	if !before.Exists() {
		return "the first spec"
	}
	var parts []string
	if revision := after.Record.Revision.Number(); revision != before.Record.Revision.Number() {
		parts = append(parts, fmt.Sprintf("moves to revision %d", revision))
	}
	if after.Record.ImageMoves != before.Record.ImageMoves {
		parts = append(parts, "moves the node images")
	}
	was, is := reflect.ValueOf(before.Record.Spec), reflect.ValueOf(after.Record.Spec)
	for field := range was.Type().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "addons" && !cluster.SameJSON(was.FieldByIndex(field.Index).Interface(), is.FieldByIndex(field.Index).Interface()) {
			parts = append(parts, "changes "+name)
		}
	}
	for _, instance := range after.Addons {
		if old, found := before.Addons.Find(instance.Name); !found {
			parts = append(parts, "adds "+instance.Name)
		} else if !cluster.SameJSON(old, instance) {
			parts = append(parts, "changes "+instance.Name)
		}
	}
	for _, old := range before.Addons {
		if !after.Addons.Has(old.Name) {
			parts = append(parts, "deletes "+old.Name)
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "as before")
}
