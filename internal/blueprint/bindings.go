package blueprint

import (
	"slices"

	"github.com/slipway-eks/slipway/internal/cluster"
)

// Bindings lists the resources that existed before the cluster: those that its spec supplies, and those that its record names.
func Bindings(record cluster.Record) []cluster.Binding {
	network := record.Spec.Network
	if !network.Existing() {
		return record.Bindings
	}
	return append([]cluster.Binding{{Kind: KindVPC, Resource: cluster.ResourceVPC, ID: network.VPCID, Supplied: true}}, record.Bindings...)
}

// Bound finds the binding of one of the cluster's resources.
func Bound(record cluster.Record, resource string) (cluster.Binding, bool) {
	all := Bindings(record)
	if at := slices.IndexFunc(all, func(binding cluster.Binding) bool { return binding.Resource == resource }); at >= 0 {
		return all[at], true
	}
	return cluster.Binding{}, false
}
