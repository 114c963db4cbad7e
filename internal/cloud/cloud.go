// Package cloud is all that Slipway's controllers know of a cloud.
//
// Every write may be repeated, also at the same time, and touches only what
// carries the cluster's id. A failed look-up is an error, never an empty answer.
// A failure that trying again at once will not mend is an [api.Error].
package cloud

import (
	"github.com/slipway-eks/slipway/internal/cluster"
)

// Provider serves one cluster. A part that its cloud lacks is nil. It is safe for concurrent use.
type Provider struct {
	Instances     Instances
	Routes        Routes
	LoadBalancers LoadBalancers
	Volumes       Volumes
	DNS           DNS
}

// Connector gives a cluster its provider. It makes no call, so it cannot fail.
type Connector func(cluster.Record, cluster.Infrastructure) Provider

// Object is the Kubernetes object that a thing in the cloud was made for.
type Object = cluster.Object
