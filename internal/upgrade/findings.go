package upgrade

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

const (
	// maxKubeletLag is how many minor versions Kubernetes lets a kubelet be behind the API server.
	maxKubeletLag = 3
)

// Evidence is what the preflight judges.
type Evidence struct {
	Observed
	// Addons are as they will be once they have moved.
	Addons   cluster.Addons
	Insights []Insight
	Releases []Release
	Budgets  []Budget
}

// Insight is one of EKS's own checks that does not pass.
type Insight struct {
	Name string
	// Version is the one that it is about.
	Version api.Version
	// Error is false for a warning, and for a check that EKS could not make.
	Error                  bool
	Reason, Recommendation string
	// OwnAddonsOnly says that it faults nothing but EKS add-ons that the upgrade itself moves.
	OwnAddonsOnly bool
}

// Overruled reports whether EKS's only objections to a version are ones that the upgrade itself removes.
func Overruled(insights []Insight, version api.Version) bool {
	objections := slices.DeleteFunc(slices.Clone(insights), func(insight Insight) bool { return !insight.Error || insight.Version.Compare(version) > 0 })
	return len(objections) > 0 && !slices.ContainsFunc(objections, func(insight Insight) bool { return !insight.OwnAddonsOnly })
}

func finding(level api.FindingLevel, check, id, format string, args ...any) api.Finding {
	return api.Finding{ID: id, Check: check, Level: level, Message: fmt.Sprintf(format, args...)}
}

// Preflight lists what stands between a cluster and a version, on the whole way there.
func Preflight(u cluster.Upgrade, target api.Version, evidence Evidence) []api.Finding {
	findings := checkAddons(u, target, evidence)
	if u.Undo {
		findings = checkUndo(target, evidence)
	} else if evidence.Version.Compare(target) < 0 {
		findings = slices.Concat(checkInsights(target, evidence.Insights), checkReleases(u, target, evidence), findings, checkSkew(target, evidence.Observed))
	}
	return Waive(u, append(findings, BudgetFindings(evidence.Budgets)...))
}

// Waive turns the blockers that are to be ignored into warnings.
func Waive(u cluster.Upgrade, findings []api.Finding) []api.Finding {
	findings = slices.Clone(findings)
	for i, found := range findings {
		if found.Level == api.FindingBlocker && slices.Contains(u.Ignore, found.ID) {
			findings[i].Level, findings[i].Message = api.FindingWarning, "ignored: "+found.Message
		}
	}
	return findings
}

// Blockers returns nil unless a finding blocks.
func Blockers(kind api.ErrorType, headline string, findings []api.Finding) *api.Error {
	var lines []string
	for _, found := range findings {
		if found.Level == api.FindingBlocker {
			lines = append(lines, found.ID+": "+found.Message)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	// A long message is cut at its end, so the way out comes first.
	return api.Errorf(kind, "%s. Mend these and ask again, or name them with --ignore-finding (ignoreFindings):\n%s", headline, strings.Join(lines, "\n"))
}

var notInID = regexp.MustCompile(`[^a-z0-9.]+`)

func checkInsights(target api.Version, insights []Insight) (findings []api.Finding) {
	for _, insight := range insights {
		if insight.Version.Compare(target) > 0 {
			continue
		}
		level := api.FindingWarning
		if insight.OwnAddonsOnly {
			insight.Recommendation = "The upgrade moves these add-ons itself."
		} else if insight.Error {
			level = api.FindingBlocker
		}
		findings = append(findings, insight.finding(level))
	}
	return findings
}

func (i Insight) finding(level api.FindingLevel) api.Finding {
	id := cluster.InsightPrefix + strings.Trim(notInID.ReplaceAllString(strings.ToLower(i.Name), "-"), "-")
	return finding(level, "EKS insight", id, "%s", strings.TrimSpace(i.Name+": "+i.Reason+" "+i.Recommendation))
}

func checkAddons(u cluster.Upgrade, target api.Version, evidence Evidence) (findings []api.Finding) {
	for _, instance := range evidence.Addons {
		if problem := misfit(u, instance, evidence.Version, target); problem != "" {
			findings = append(findings, finding(api.FindingBlocker, "Addon compatibility", "addon/"+instance.Name, "%s", problem))
		}
	}
	return findings
}

// misfit says where on the way the addon would not run.
func misfit(u cluster.Upgrade, instance cluster.Addon, version, target api.Version) string {
	move, moving := u.Move(instance.Name)
	for ; version.Compare(target) < 0; version = version.Next() {
		next := version.Next()
		switch {
		case moving && move.Before.Contains(next) && next.Compare(move.After.Min) < 0 && next != u.To:
			// It moves at a later version.
		case !instance.RunsOn(next):
			return fmt.Sprintf("%s %s does not run on Kubernetes %s: use a catalog or a chart version that does", instance.Name, instance.Version(), next)
		case moving && !move.Before.Contains(next) && !move.After.Contains(version):
			return fmt.Sprintf("%s %s does not run on Kubernetes %s, and %s not on %s, so it may be down between the stages",
				instance.Name, move.From, next, move.To, version)
		}
	}
	return ""
}

// checkSkew is about the nodes that an upgrade does not replace.
func checkSkew(target api.Version, observed Observed) (findings []api.Finding) {
	const check = "Version skew"
	for _, group := range observed.NodeGroups {
		switch {
		case group.OwnImage && group.Version.Compare(observed.Version) < 0:
			findings = append(findings, finding(api.FindingBlocker, check, "node-group/"+group.Name,
				"the node group %s has your own image and runs %s, and EKS upgrades no control plane that is ahead of a group: give it an image for %s",
				group.Name, group.Version, observed.Version))
		case group.OwnImage:
			findings = append(findings, finding(api.FindingWarning, check, "node-group/"+group.Name,
				"the node group %s has your own image, which the upgrade leaves: give it one for %s once the control plane runs that", group.Name, observed.Version.Next()))
		case group.Ours:
		case group.Version.Compare(observed.Version) < 0:
			findings = append(findings, finding(api.FindingBlocker, check, "node-group/"+group.Name,
				"the node group %s is not Slipway's and runs %s, and EKS upgrades no control plane that is ahead of a group: update it to %s",
				group.Name, group.Version, observed.Version))
		case observed.Version.Next() != target:
			findings = append(findings, finding(api.FindingWarning, check, "node-group/"+group.Name,
				"the node group %s is not Slipway's, so the upgrade stops after each version until its owner has updated it", group.Name))
		}
	}
	others := map[api.Version][]string{}
	for _, node := range observed.Nodes {
		if !node.Replaced() && node.Behind(target) {
			others[node.Version] = append(others[node.Version], node.Name)
		}
	}
	for _, version := range slices.SortedFunc(maps.Keys(others), api.Version.Compare) {
		newest := version
		for range maxKubeletLag {
			newest = newest.Next()
		}
		level, outcome := api.FindingWarning, "stay on it"
		if newest.Compare(target) < 0 {
			level, outcome = api.FindingBlocker, fmt.Sprintf("work with no control plane after %s: replace them", newest)
		}
		findings = append(findings, finding(level, check, "kubelet/"+string(version), "nodes that the upgrade does not replace run %s, and %s (%s)", version, outcome, Some(others[version])))
	}
	return findings
}

// Some names the first few.
func Some(names []string) string {
	const shown = 5
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// Outrun warns of each addon that does not run on the version that a cluster's owner has given it.
func Outrun(addons cluster.Addons, version api.Version, name string) (warnings []string) {
	for _, instance := range addons {
		if version != "" && !instance.RunsOn(version) {
			warnings = append(warnings, fmt.Sprintf("the cluster runs Kubernetes %s, which %s %s does not support: "+
				"`slipway upgrade %s --addons` moves it to the worker's catalog", version, instance.Name, instance.Version(), name))
		}
	}
	return warnings
}

// Part is a kind of thing whose health a gate checks. People write it in the ids of the findings to ignore.
type Part string

// The parts.
const (
	PartControlPlane Part = "control-plane"
	PartEKSAddon     Part = "eks-addon"
	PartNodeGroup    Part = "node-group"
	PartNodePool     Part = "node-pool"
	PartNode         Part = "node"
	PartAddon        Part = "addon"
)

// Unhealthy is a finding that holds a gate shut. part and name make its id.
func Unhealthy(part Part, name, format string, args ...any) api.Finding {
	return finding(api.FindingBlocker, "Health", HealthID(part, name), format, args...)
}

// HealthID is the id of the finding that something is unhealthy.
func HealthID(part Part, name string) string { return "health/" + string(part) + "/" + name }
