package golden

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/access"
	"github.com/slipway-eks/slipway/internal/addon"
	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/cluster"
)

func TestGoldenRevisions(t *testing.T) {
	Revisions(t, "kubernetes", func(record cluster.Record) map[string]any {
		rbac, err := access.RBAC(blueprint.BuiltInsOf(record.Revision), []string{"shop"})
		require.NoError(t, err)
		rendered := map[string]any{"rbac": rbac}
		subnets := []cluster.Subnet{{ID: "subnet-1", Zone: "a"}}
		found := cluster.Infrastructure{
			NodeImage: "v20260101", Subnets: cluster.Subnets{Public: subnets, Private: subnets}, ControlPlane: cluster.ControlPlane{SecurityGroupID: "sg-1"},
		}
		exposed := api.Addon{Expose: &api.Expose{Host: "shop.example.com", Visibility: api.Public, Service: "shop", Port: 80, CertificateARN: "arn"}}
		for _, instance := range []cluster.Addon{
			{CatalogEntry: cluster.CatalogEntry{Name: api.AddonKarpenter, Essential: true}},
			{CatalogEntry: cluster.CatalogEntry{Name: api.AddonLoadBalancer, Essential: true}},
			{CatalogEntry: cluster.CatalogEntry{Name: "shop"}, Config: exposed},
		} {
			objects, err := addon.ObjectsOf(instance, record, found)
			require.NoError(t, err)
			rendered[instance.Name] = objects.Wanted
		}
		return rendered
	})
}
