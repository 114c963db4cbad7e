package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAccessIsRevokedAfterSlipwaysNamespaceIsDeleted(t *testing.T) {
	w := newWorld(t)
	w.StartWorker("")
	owner := w.ownersCluster("legacy", "CONFIG_MAP")
	theirs, objects := w.awsAuth(owner).Data, contents(owner)
	admin := func(name string) string {
		return fmt.Sprintf(`{arn: "arn:aws:iam::111122223333:user/%s", username: %[1]s, groups: ["slipway:admins"]}`, name)
	}
	spec := func(mappings string) string { return imported("legacy", "access: {mappings: ["+mappings+"]}") }
	status := w.apply(spec(admin("leaver") + ", " + admin("stayer")))

	// Without the spare, as in a cluster of an earlier release, only the spec's past can tell.
	owner.Kubectl("-n", "kube-system", "delete", "configmap", "slipway-aws-auth-"+status.ID)
	owner.Kubectl("delete", "namespace", "slipway-system")
	require.Empty(t, w.apply(spec(admin("stayer")), "--allow-delete").Warnings)
	require.NotContains(t, w.awsAuth(owner).Data["mapUsers"], "leaver")
	require.Contains(t, w.awsAuth(owner).Data["mapUsers"], "stayer")

	owner.Kubectl("delete", "namespace", "slipway-system")
	w.detach("legacy")
	// Only the lost ledgers knew that Slipway had added the key.
	theirs["mapUsers"] = "[]\n"
	require.Equal(t, theirs, w.awsAuth(owner).Data)
	w.Eventually("nothing of Slipway's is left", func() bool { return contents(owner) == objects })
}
