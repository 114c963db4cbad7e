package upgrade

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Release is a Helm release, whoever installed it, with the objects of its stored manifest.
type Release struct {
	// Name is "namespace/name".
	Name string
	// Addon is set for one of Slipway's.
	Addon   string
	Objects []Object
	// Unreadable says why the objects are not known.
	Unreadable string
}

// Object is one object of a manifest.
type Object struct {
	Kind schema.GroupVersionKind
	Name string
}

// removedIn returns the version from which the API server no longer serves a kind, by the same marks that it goes by itself.
func removedIn(kind schema.GroupVersionKind) (version api.Version, removed bool) {
	object, err := scheme.Scheme.New(kind)
	lifecycle, marked := object.(interface{ APILifecycleRemoved() (major, minor int) })
	if err != nil || !marked {
		return "", false
	}
	major, minor := lifecycle.APILifecycleRemoved()
	return api.Version(fmt.Sprintf("%d.%d", major, minor)), major > 0
}

// checkReleases finds the releases that Helm could neither upgrade nor uninstall any more.
func checkReleases(u cluster.Upgrade, target api.Version, evidence Evidence) (findings []api.Finding) {
	const check = "Removed API"
	for _, release := range evidence.Releases {
		move, moving := u.Move(release.Addon)
		if moving && goesBefore(move, evidence.Version) {
			continue // Its manifest is replaced in time.
		}
		id := "removed-api/" + release.Name
		if release.Unreadable != "" {
			findings = append(findings, finding(api.FindingBlocker, check, id, "the Helm release %s cannot be checked: %s", release.Name, release.Unreadable))
			continue
		}
		// What was removed before now, this upgrade makes no worse.
		level := api.FindingWarning
		var objects []string
		for _, object := range release.Objects {
			version, removed := removedIn(object.Kind)
			if !removed || version.Compare(target) > 0 {
				continue
			}
			objects = append(objects, fmt.Sprintf("%s %s in %s, which %s removes", object.Kind.Kind, object.Name, object.Kind.GroupVersion(), version))
			if version.Compare(evidence.Version) > 0 {
				level = api.FindingBlocker
			}
		}
		wayOut := "upgrade the release to a chart without it first"
		if moving {
			wayOut = "move it first, with `slipway upgrade --addons`"
		}
		if len(objects) > 0 {
			findings = append(findings, finding(level, check, id, "the Helm release %s has %s: %s", release.Name, Some(objects), wayOut))
		}
	}
	return findings
}
