package drain

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-eks/slipway/internal/kube"
)

// fenceName is that of the admission policy, and of its binding.
const fenceName = "slipway-destroy"

// failOpen lets requests past webhooks that are down, which would also keep controllers from removing their finalizers.
func (d *Drain) failOpen(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var failures []error
	for _, plural := range []string{"validatingwebhookconfigurations", "mutatingwebhookconfigurations"} {
		configurations := resource(admissionv1.GroupName, plural)
		items, err := d.list(ctx, target{resource: configurations})
		failures = append(failures, err)
		for i := range items {
			if item := &items[i]; ignoreFailures(item) {
				_, err := d.Client.Impatient.Resource(configurations).Update(ctx, item, metav1.UpdateOptions{FieldManager: kube.FieldManager})
				failures = append(failures, err)
			}
		}
	}
	return errors.Join(failures...)
}

func ignoreFailures(configuration *object) (changed bool) {
	for _, webhook := range kube.MapsAt(configuration.Object, "webhooks") {
		if webhook["failurePolicy"] != string(admissionv1.Ignore) {
			webhook["failurePolicy"], webhook["timeoutSeconds"], changed = string(admissionv1.Ignore), int64(3), true
		}
	}
	return changed
}

// fence keeps StatefulSets and deployers from making again what the drain deletes. A policy takes a moment to count.
func (d *Drain) fence(ctx context.Context, await bool) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	admission, name := d.Client.Typed.AdmissionregistrationV1(), metav1.ObjectMeta{Name: fenceName}
	options := metav1.CreateOptions{FieldManager: kube.FieldManager}
	_, err := admission.ValidatingAdmissionPolicies().Create(ctx, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: fencePolicy()}, options)
	if err == nil || apierrors.IsAlreadyExists(err) {
		_, err = admission.ValidatingAdmissionPolicyBindings().Create(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{
			ObjectMeta: name,
			Spec:       admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: fenceName, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
		}, options)
	}
	if apierrors.IsAlreadyExists(err) {
		err = nil
	}
	if err == nil && await {
		err = wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) { return d.fenced(ctx), nil })
	}
	if err != nil {
		return fmt.Errorf("refusing new claims and load balancers: %w", err)
	}
	return nil
}

func fencePolicy() admissionv1.ValidatingAdmissionPolicySpec {
	creations := admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{admissionv1.Create},
		Rule: admissionv1.Rule{
			APIGroups: []string{"", "networking.k8s.io", "gateway.networking.k8s.io", "karpenter.sh", "policy"}, APIVersions: []string{"*"},
			Resources: []string{"persistentvolumeclaims", "services", "ingresses", "gateways", "nodepools", "poddisruptionbudgets"},
		},
	}
	return admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: creations}}},
		Validations: []admissionv1.Validation{{
			Expression: `request.resource.resource == "services" && object.spec.type != "LoadBalancer"`,
			Message:    "the cluster is being destroyed",
		}},
	}
}

func (d *Drain) fenced(ctx context.Context) bool {
	probe := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": map[string]any{"name": fenceName},
		"spec": map[string]any{"accessModes": []any{"ReadWriteOnce"}, "resources": map[string]any{"requests": map[string]any{"storage": "1Gi"}}},
	}}
	_, err := d.Client.Impatient.Resource(resource("", "persistentvolumeclaims")).Namespace(metav1.NamespaceDefault).
		Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err != nil && strings.Contains(err.Error(), "ValidatingAdmissionPolicy '"+fenceName+"'")
}
