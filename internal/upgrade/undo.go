package upgrade

import (
	"time"

	"github.com/slipway-eks/slipway/api"
)

// UndoWindow is how long after an upgrade EKS takes a control plane back.
const UndoWindow = 7 * 24 * time.Hour

// UndoInsights makes findings of EKS's checks for an undo.
func UndoInsights(insights []Insight, level api.FindingLevel) (findings []api.Finding) {
	for _, insight := range insights {
		findings = append(findings, insight.finding(level))
	}
	return findings
}

// checkUndo lists what would keep EKS from taking the control plane back to a version, or would not run afterwards.
func checkUndo(target api.Version, evidence Evidence) (findings []api.Finding) {
	const skew = "Version skew"
	// An insight may be about the nodes and add-ons that go back first. EKS has the last word at the control plane's stage.
	findings = UndoInsights(evidence.Insights, api.FindingWarning)
	for _, instance := range evidence.Addons {
		if !instance.RunsOn(target) {
			findings = append(findings, finding(api.FindingBlocker, "Addon compatibility", "addon/"+instance.Name,
				"%s %s does not run on Kubernetes %s: `slipway rollback` takes the addons back", instance.Name, instance.Version(), target))
		}
	}
	for _, group := range evidence.NodeGroups {
		if (!group.Ours || group.OwnImage) && group.Version.Compare(target) > 0 {
			findings = append(findings, finding(api.FindingBlocker, skew, "node-group/"+group.Name,
				"the node group %s runs %s, and Slipway does not choose its image: take it back to %s first", group.Name, group.Version, target))
		}
	}
	var ahead []string
	for _, node := range evidence.Nodes {
		if !node.Replaced() && node.Ahead(target) {
			ahead = append(ahead, node.Name)
		}
	}
	if len(ahead) > 0 {
		findings = append(findings, finding(api.FindingBlocker, skew, "kubelet/"+string(evidence.Version),
			"nodes that Slipway does not replace would be ahead of the control plane (%s): remove them, and the pods on Fargate", Some(ahead)))
	}
	return findings
}
