package service

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/slipway-eks/slipway/internal/cloud"
	"github.com/slipway-eks/slipway/internal/controller/host"
	"github.com/slipway-eks/slipway/internal/kube"
)

// neighbourCount allows for nodes whose machines are gone or not listed yet.
const neighbourCount = 5

// leavingTaints are put on a node by an autoscaler that is about to remove it.
var leavingTaints = []string{"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"}

// takesTraffic leaves readiness to the health checks, so that a fault of the control plane empties no load balancer.
func takesTraffic(node *corev1.Node) bool {
	if value, labelled := node.Labels[corev1.LabelNodeExcludeBalancers]; labelled {
		if excluded, err := strconv.ParseBool(value); excluded || err != nil {
			return false
		}
	}
	return node.DeletionTimestamp == nil && node.Labels["eks.amazonaws.com/compute-type"] != "fargate"
}

func isLeaving(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return slices.Contains(leavingTaints, taint.Key) })
}

func neighboursAmong(nodes []*corev1.Node) []cloud.Node {
	var ready, others []cloud.Node
	for _, node := range nodes {
		if kube.NodeReady(node) && takesTraffic(node) {
			ready = append(ready, host.CloudNode(node))
		} else {
			others = append(others, host.CloudNode(node))
		}
	}
	return slices.Concat(ready, others)[:min(len(nodes), neighbourCount)]
}

func instanceTargets(service *corev1.Service, want request, nodes []*corev1.Node) cloud.Targets {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(node *corev1.Node) bool {
		return !takesTraffic(node) || !want.nodes.Matches(labels.Set(node.Labels))
	})
	// Nodes that are leaving still serve, which is better than none.
	if staying := slices.DeleteFunc(slices.Clone(nodes), isLeaving); len(staying) > 0 {
		nodes = staying
	}
	targets := cloud.Targets{}
	for _, listener := range want.Listeners {
		if port, _ := portOf(service.Spec.Ports, listener.Port); port.NodePort != 0 {
			for _, node := range nodes {
				targets[listener.Port] = append(targets[listener.Port], cloud.Target{Node: host.CloudNode(node), Port: port.NodePort})
			}
		}
	}
	return ordered(targets)
}

// podTargets are the ready endpoints or, as with kube-proxy, those that still serve while they end if none is ready.
func podTargets(service *corev1.Service, want request, all []*discoveryv1.EndpointSlice, nodeNamed func(string) cloud.Node) cloud.Targets {
	targets := cloud.Targets{}
	for _, listener := range want.Listeners {
		port, exists := portOf(service.Spec.Ports, listener.Port)
		var ready, ending []cloud.Target
		for _, slice := range all {
			i := slices.IndexFunc(slice.Ports, func(other discoveryv1.EndpointPort) bool {
				return ptr.Deref(other.Name, "") == port.Name && other.Port != nil
			})
			if !exists || i < 0 || slice.AddressType != discoveryv1.AddressTypeIPv4 {
				continue
			}
			for _, endpoint := range slice.Endpoints {
				// The API server sees to it that there is one. Any further ones mean nothing.
				address, err := netip.ParseAddr(endpoint.Addresses[0])
				target := cloud.Target{Node: nodeNamed(ptr.Deref(endpoint.NodeName, "")), Address: address, Port: *slice.Ports[i].Port}
				switch state := endpoint.Conditions; {
				case err != nil:
				case ptr.Deref(state.Ready, true):
					ready = append(ready, target)
				case ptr.Deref(state.Serving, true) && ptr.Deref(state.Terminating, false):
					ending = append(ending, target)
				}
			}
		}
		if targets[listener.Port] = ready; len(ready) == 0 {
			targets[listener.Port] = ending
		}
	}
	return ordered(targets)
}

// ordered makes equal sets compare as equal. An endpoint can be in two slices for a moment.
func ordered(targets cloud.Targets) cloud.Targets {
	for port, list := range targets {
		slices.SortFunc(list, func(a, b cloud.Target) int {
			return cmp.Or(a.Address.Compare(b.Address), cmp.Compare(a.Node.Name, b.Node.Name), cmp.Compare(a.Port, b.Port))
		})
		targets[port] = slices.Compact(list)
	}
	return targets
}
