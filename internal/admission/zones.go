package admission

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-eks/slipway/api"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/dns"
)

// resolveZones finds the spec's zones, each in its own account, and remembers those that the spec drops.
func (r *review) resolveZones(ctx context.Context) ([]api.Problem, error) {
	record := &r.next.Desired.Record
	var available []cluster.HostedZone
	listed := map[string]bool{}
	for _, zone := range record.Spec.DNS.Zones {
		if listed[zone.RoleARN] {
			continue
		}
		listed[zone.RoleARN] = true
		session, err := r.Connections.AWS.Session(ctx, awscloud.ZoneTarget(record.Spec, zone.RoleARN))
		if err != nil {
			return nil, err
		}
		found, err := session.HostedZones(ctx)
		if err != nil {
			return nil, err
		}
		for _, each := range found {
			each.RoleARN = zone.RoleARN
			available = append(available, each)
		}
	}
	known := slices.Concat(record.HostedZones, record.RetiredZones)
	var problems []api.Problem
	record.HostedZones, problems = dns.SelectZones(record.Spec.DNS.Zones, available)
	record.RetiredZones = slices.DeleteFunc(known, func(zone cluster.HostedZone) bool { return slices.ContainsFunc(record.HostedZones, zone.Is) })
	if len(problems) == 0 {
		problems = dns.CheckRecords(record.Spec.DNS.Records, record.HostedZones)
	}
	return problems, nil
}

// dnsChanges lists what a spec does to the cluster's records. The DNS controller makes those changes, and not a pass.
func dnsChanges(stored, next cluster.Record) []api.Change {
	var changes []api.Change
	note := func(action api.ChangeAction, record api.Record) {
		changes = append(changes, api.Change{Action: action, Kind: record.Type + " record", Name: record.Name, Detail: strings.Join(record.Values, ", ")})
	}
	was, is := stored.Spec.DNS.Records, next.Spec.DNS.Records
	for _, record := range is {
		if at := slices.IndexFunc(was, sameRecord(record)); at < 0 {
			note(api.ChangeCreate, record)
		} else if !cluster.SameJSON(was[at], record) {
			note(api.ChangeUpdate, record)
		}
	}
	for _, record := range was {
		if !slices.ContainsFunc(is, sameRecord(record)) {
			note(api.ChangeDelete, record)
		}
	}
	for _, zone := range stored.HostedZones {
		if !slices.ContainsFunc(next.HostedZones, zone.Is) {
			changes = append(changes, api.Change{Action: api.ChangeDelete, Kind: "DNS records", Name: "in " + zone.Name, Detail: "the cluster's own, in the zone " + zone.ID})
		}
	}
	return changes
}

func sameRecord(one api.Record) func(api.Record) bool {
	return func(other api.Record) bool {
		return one.Type == other.Type && cluster.CanonicalDomain(one.Name) == cluster.CanonicalDomain(other.Name)
	}
}

// checkHandover refuses an ExternalDNS that would delete or move records, because it does not read the annotations that made them.
func (i *inspection) checkHandover(ctx context.Context) error {
	isExternalDNS := func(instance *cluster.Addon) bool { return instance.Name == api.AddonExternalDNS }
	if len(i.stored.Desired.Record.HostedZones) == 0 || i.request.AllowDelete || !slices.ContainsFunc(i.newAddons(), isExternalDNS) {
		return nil
	}
	var unread []string
	for _, resource := range []schema.GroupVersionResource{corev1.SchemeGroupVersion.WithResource("services"), networkingv1.SchemeGroupVersion.WithResource("ingresses")} {
		objects, err := i.client.Metadata.Resource(resource).List(ctx, metav1.ListOptions{})
		if err != nil {
			return fmt.Errorf("listing the %s: %w", resource.Resource, err)
		}
		for _, object := range objects.Items {
			if len(dns.Unread(object.Annotations, dns.OlderAnnotationPrefix)) > 0 {
				unread = append(unread, resource.Resource+"/"+object.Namespace+"/"+object.Name)
			}
		}
	}
	if len(unread) > 0 {
		i.block("DNS handover", api.Errorf(api.Refused, "external-dns reads only the annotations under %s, so it would delete or change the records of %s: "+
			"repeat their %s annotations under that prefix, or say --allow-delete", dns.OlderAnnotationPrefix, strings.Join(unread[:min(len(unread), 10)], ", "), dns.AnnotationPrefix))
	}
	return nil
}
