package harness

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SomeBalancer is the address of a load balancer that is not Slipway's.
const SomeBalancer = "k8s-shop-0123456789.us-east-1.elb.amazonaws.com"

// EBSClass is a StorageClass of the volume controller, with more lines of YAML.
func EBSClass(name, more string) string {
	return fmt.Sprintf("apiVersion: storage.k8s.io/v1\nkind: StorageClass\nmetadata: {name: %s}\nprovisioner: slipway.dev/ebs\n%s\n---\n", name, more)
}

// Claim asks a class for a little less than 2 GiB.
func Claim(name, class string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: %s}\n"+
		"spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1500Mi}}}\n---\n", name, class)
}

// BindVolume makes a PersistentVolume of the EBS CSI driver, and returns once a claim of the same name is bound to it.
// That takes Kubernetes 15 s if it sees the claim first.
func (o Owner) BindVolume(name, id string, policy corev1.PersistentVolumeReclaimPolicy) {
	o.world.T.Helper()
	o.Apply(fmt.Sprintf(`---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
  persistentVolumeReclaimPolicy: %[3]s, csi: {driver: ebs.csi.aws.com, volumeHandle: %[2]s}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %[1]s},
  spec: {volumeName: %[1]s, storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
`, name, id, policy))
	o.world.Eventually("the claim "+name+" is bound", func() bool {
		claim := Must(o.CoreV1().PersistentVolumeClaims(metav1.NamespaceDefault).Get(o.world.Context(), name, metav1.GetOptions{}))(o.world.T)
		return claim.Status.Phase == corev1.ClaimBound
	})
}

// IngressAt makes an Ingress, and gives it the address that its controller would.
func (o Owner) IngressAt(name, address string, hosts ...string) {
	o.world.T.Helper()
	o.Apply(fmt.Sprintf("{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %s}, spec: {rules: [{host: '%s'}]}}",
		name, strings.Join(hosts, "'}, {host: '")))
	o.Kubectl("patch", "ingress", name, "--subresource", "status", "--type", "merge", "-p", `{"status":{"loadBalancer":{"ingress":[{"hostname":"`+address+`"}]}}}`)
}
