package kube

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// verdict is how far an object has come.
type verdict struct {
	done bool
	// hopeless says that more waiting will not help.
	hopeless bool
	reason   string
}

// hasReadiness reports whether existing is not all that an object has to do.
// Any custom resource may have conditions.
func hasReadiness(object *unstructured.Unstructured) bool {
	switch GroupKind(object) {
	case kindAPIService, kindClaim, kindCRD, kindDaemonSet, kindDeployment, kindJob, kindPod, kindReplicaSet, kindStatefulSet:
		return true
	default:
		return !scheme.Scheme.IsGroupRegistered(object.GroupVersionKind().Group)
	}
}

// IsWorkload reports whether an object keeps pods running.
func IsWorkload(object *unstructured.Unstructured) bool {
	kind := GroupKind(object)
	return kind == kindDeployment || kind == kindStatefulSet || kind == kindDaemonSet
}

// IsReady reports whether an object that was read from the cluster is in working order.
func IsReady(live *unstructured.Unstructured) bool { return readiness(live).done }

// readiness judges whether an object is in working order.
func readiness(live *unstructured.Unstructured) verdict {
	switch GroupKind(live) {
	case kindAPIService:
		return requireCondition(live, "Available")
	case kindCRD:
		if names := conditionOf(live, "NamesAccepted"); names.status == "False" {
			return verdict{reason: names.String()}
		}
		return requireCondition(live, "Established")
	}
	result, err := status.Compute(live)
	if err != nil {
		return verdict{reason: "its status cannot be read: " + err.Error()}
	}
	return verdict{
		done:     result.Status == status.CurrentStatus,
		hopeless: result.Status == status.FailedStatus && GroupKind(live) == kindJob,
		reason:   result.Message,
	}
}

// completion judges whether a Job or a Pod has run to its end.
func completion(live *unstructured.Unstructured) verdict {
	phase := TextAt(live.Object, "status", "phase")
	failure := conditionOf(live, "Failed")
	switch {
	case phase == "Succeeded", conditionOf(live, "Complete").status == "True":
		return verdict{done: true}
	case phase == "Failed":
		return verdict{hopeless: true, reason: "it failed"}
	case failure.status == "True":
		return verdict{hopeless: true, reason: failure.String()}
	default:
		return verdict{reason: "it has not finished"}
	}
}

func requireCondition(live *unstructured.Unstructured, name string) verdict {
	found := conditionOf(live, name)
	return verdict{done: found.status == "True", reason: joinReasons("it is not "+name, found.String())}
}

type condition struct{ status, reason, message string }

func (c condition) String() string { return joinReasons(c.reason, c.message) }

// conditionOf returns the zero condition if the object has none of that name.
func conditionOf(live *unstructured.Unstructured, name string) condition {
	var found condition
	for _, fields := range MapsAt(live.Object, "status", "conditions") {
		if fields["type"] == name {
			found.status, _ = fields["status"].(string)
			found.reason, _ = fields["reason"].(string)
			found.message, _ = fields["message"].(string)
		}
	}
	return found
}

func joinReasons(parts ...string) string {
	var present []string
	for _, part := range parts {
		if part = strings.TrimSpace(part); part != "" {
			present = append(present, part)
		}
	}
	return strings.Join(present, ": ")
}
