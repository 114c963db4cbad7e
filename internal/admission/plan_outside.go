package admission

import (
	"encoding/json"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// workerPlaceholder stands for a principal that whoever plans for AWS alone cannot know.
const workerPlaceholder = "the-workers-role"

// planWaking says what a request does to a cluster that sleeps, and reports whether that is anything.
func (r *review) planWaking(plan *api.Plan) bool {
	if r.next.Desired.Generation == r.stored.Desired.Generation && !r.recovered {
		plan.Findings = append(plan.Findings, api.Finding{Check: "Sleep", Level: api.FindingOK, Message: "the cluster sleeps on, and was not compared with its spec"})
		return false
	}
	plan.Changes = append(plan.Changes, api.Change{Action: api.ChangeUpdate, Kind: "cluster", Name: plan.Name, Detail: "wakes first, and stays awake until its next sleep"})
	r.AWSOnly = true // No webhook answers a dry run.
	return true
}

// addonChanges tells from two specs what a look at the cluster would show as releases.
func addonChanges(before cluster.Addons, next cluster.Stored) (changes []api.Change) {
	add := func(action api.ChangeAction, name, detail string) {
		changes = append(changes, api.Change{Action: action, Kind: "addon", Name: name, Detail: detail})
	}
	for _, removal := range next.Removals {
		add(api.ChangeDelete, removal.Addon.Name, "")
	}
	for _, install := range next.Installs() {
		is := install.Addon
		switch was, _ := before.Find(is.Name); {
		case !was.SamePlace(is):
			add(api.ChangeCreate, is.Name, strings.TrimSpace(is.Chart().Name+" "+is.Version()))
		case was.Version() != is.Version():
			add(api.ChangeUpdate, is.Name, "chart "+is.Version()+" in place of "+was.Version())
		case !cluster.SameJSON(was.Config.Values, is.Config.Values):
			// Admission has seen to it that both are objects.
			patch, _ := jsonpatch.CreateMergePatch(objectOr(was.Config.Values), objectOr(is.Config.Values))
			add(api.ChangeUpdate, is.Name, "new values: "+cluster.Abridge(string(patch), 1000))
		case !cluster.SameJSON(was, is):
			add(api.ChangeUpdate, is.Name, "new settings")
		}
	}
	return changes
}

func objectOr(values json.RawMessage) []byte {
	if len(values) == 0 {
		return []byte("{}")
	}
	return values
}
