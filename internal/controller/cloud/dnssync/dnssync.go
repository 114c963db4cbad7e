// Package dnssync publishes the names of Services, Ingresses and the spec, where no ExternalDNS does.
package dnssync

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cloud"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/controller/host"
	"github.com/slipway-eks/slipway/internal/dns"
)

// The reasons of its Events.
const (
	reasonPublished    = "DNSPublished"
	reasonNotPublished = "DNSNotPublished"
	reasonIgnored      = "DNSSettingIgnored"
)

// Options are what the spec says of DNS.
type Options struct {
	Provider cloud.DNS
	Zones    []cluster.HostedZone
	// Retired zones lose the cluster's records.
	Retired []cluster.HostedZone
	Records []api.Record
	// Doubts says that a zone may have been changed by someone else.
	Doubts <-chan struct{}
}

type controller struct {
	*host.Cluster
	Options
	queue *host.Queue[cluster.HostedZone]

	mu      sync.Mutex
	sources map[string]watched
	peers   map[string]*peer
	// troubles has, by zone id, what has no object to be told to.
	troubles map[string][]string
}

// watched is a source and the object to put its Events on.
type watched struct {
	source
	object runtime.Object
}

// Run returns when ctx ends.
func Run(ctx context.Context, c *host.Cluster, options Options) error {
	d := &controller{
		Cluster: c, Options: options, queue: host.NewQueue[cluster.HostedZone](ctx, c, api.ControllerDNS),
		sources: map[string]watched{}, peers: map[string]*peer{}, troubles: map[string][]string{},
	}
	// No zone is looked at before all three are complete: a source that is missing would lose its records.
	err := errors.Join(
		host.Watch(ctx, c, c.Informers.Apps().V1().Deployments().Informer(), d.notePeer),
		host.Watch(ctx, c, c.Informers.Core().V1().Services().Informer(), noting(d, serviceSource)),
		host.Watch(ctx, c, c.Informers.Networking().V1().Ingresses().Informer(), noting(d, ingressSource)))
	if err != nil {
		return err
	}
	zones := map[string]*zoneSync{}
	for _, zone := range slices.Concat(options.Zones, options.Retired) {
		zones[zone.ID] = &zoneSync{controller: d, zone: zone}
		d.queue.Add(zone)
	}
	d.report("", nil)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-options.Doubts:
			}
			for _, zone := range zones {
				zone.doubted.Store(true)
				d.queue.Add(zone.zone)
			}
		}
	}()
	d.queue.Run(ctx, min(len(zones), 4), func(ctx context.Context, zone cluster.HostedZone) error { return zones[zone.ID].sync(ctx) })
	return nil
}

func (d *controller) notePeer(before, after *appsv1.Deployment) {
	was, is := peerOf(before), peerOf(after)
	if reflect.DeepEqual(was, is) {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if is != nil {
		d.peers[is.name] = is
	} else {
		delete(d.peers, was.name)
	}
	for _, zone := range slices.Concat(d.Zones, d.Retired) {
		d.queue.Add(zone)
	}
}

// noting makes the handler for one kind of source. It wakes only the zones that a change concerns.
func noting[Object any, Pointer interface {
	*Object
	runtime.Object
	metav1.Object
}](d *controller, read func(Pointer) source) func(before, after *Object) {
	return func(before, after *Object) {
		var was, is source
		if before != nil {
			was = read(before)
		}
		if after != nil {
			is = read(after)
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		if delete(d.sources, was.id); len(is.names) > 0 || is.doubtful {
			d.sources[is.id] = watched{is, Pointer(after)}
		}
		if reflect.DeepEqual(was, is) {
			return
		}
		// A doubtful source may have had records in any zone.
		var woken []cluster.HostedZone
		if was.hidesNames(d.Zones) {
			woken = slices.Clone(d.Zones)
		}
		for _, asked := range slices.Concat(was.names, is.names) {
			woken = append(woken, dns.ZonesFor(asked.name, d.Zones)...)
		}
		for _, zone := range woken {
			d.queue.Add(zone)
		}
		if after != nil {
			for _, problem := range d.problemsOf(is, Pointer(after).GetAnnotations()) {
				d.Warn(Pointer(after), reasonIgnored, "%s", problem)
			}
		}
	}
}

func (d *controller) problemsOf(s source, annotations map[string]string) []string {
	var problems []string
	for _, p := range d.peers {
		if prefixes := p.flags["annotation-prefix"]; len(prefixes) == 1 && slices.Contains(p.flags["txt-owner-id"], d.ID) {
			for _, key := range dns.Unread(annotations, prefixes[0]) {
				problems = append(problems, fmt.Sprintf("ExternalDNS (%s) does not read %s: use the prefix %s", p.name, key, prefixes[0]))
			}
		}
	}
	if len(d.peers) > 0 {
		return problems // What is beyond us may well be meant for one of them.
	}
	for _, asked := range s.names {
		if zone := asked.nearMiss(d.Zones); zone != "" {
			problems = append(problems, fmt.Sprintf("%s is in none of the cluster's dns.zones, but close to %s, so the object keeps the names that it had", asked.name, zone))
		} else if asked.annotated && len(dns.ZonesFor(asked.name, d.Zones)) == 0 {
			problems = append(problems, asked.name+" is in none of the cluster's dns.zones")
		}
	}
	return append(problems, s.problems...)
}

func (d *controller) snapshot() ([]watched, []*peer) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Values(d.sources)), slices.Collect(maps.Values(d.peers))
}

// report replaces one zone's troubles, and brings the status up to date.
func (d *controller) report(zoneID string, troubles []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.troubles[zoneID] = troubles
	var limits []string
	for _, id := range slices.Sorted(maps.Keys(d.troubles)) {
		limits = append(limits, d.troubles[id]...)
	}
	for _, name := range slices.Sorted(maps.Keys(d.peers)) {
		var covered []string
		for _, zone := range d.Zones {
			if d.peers[name].covers(zone, "*."+zone.Name) && !slices.Contains(covered, zone.Name) {
				covered = append(covered, zone.Name)
			}
		}
		if len(covered) > 0 {
			limits = append(limits, fmt.Sprintf("ExternalDNS (%s) publishes the Services and Ingresses in %s", name, strings.Join(covered, ", ")))
		}
	}
	d.Running(api.ControllerDNS, strings.Join(limits, "; "))
}
