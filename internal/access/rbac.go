package access

import (
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
)

func rules(builtIn []blueprint.Rule) (converted []rbacv1.PolicyRule) {
	for _, rule := range builtIn {
		converted = append(converted, rbacv1.PolicyRule(rule))
	}
	return converted
}

// RoleName names the ClusterRole of an access role, and its bindings.
func RoleName(role api.AccessRole) string { return "slipway:" + string(role) }

func subjects(roles ...api.AccessRole) []rbacv1.Subject {
	var groups []rbacv1.Subject
	for _, role := range roles {
		groups = append(groups, rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: Group(role)})
	}
	return groups
}

// RBACKinds are the kinds of the objects that [RBAC] builds, bindings first, as they should be deleted.
func RBACKinds() []schema.GroupVersionKind {
	version := rbacv1.SchemeGroupVersion
	return []schema.GroupVersionKind{version.WithKind("RoleBinding"), version.WithKind("ClusterRoleBinding"), version.WithKind("ClusterRole")}
}

// RBAC builds Slipway's ClusterRoles and their bindings.
func RBAC(builtIns blueprint.BuiltIns, editorNamespaces []string) ([]*unstructured.Unstructured, error) {
	kind := func(name string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: name}
	}
	named := func(role api.AccessRole, namespace string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: RoleName(role), Namespace: namespace}
	}
	ref := func(role api.AccessRole) rbacv1.RoleRef {
		return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: RoleName(role)}
	}
	typed := []runtime.Object{
		&rbacv1.ClusterRole{TypeMeta: kind("ClusterRole"), ObjectMeta: named(api.RoleAdmin, ""), Rules: rules(builtIns.Admin)},
		&rbacv1.ClusterRole{TypeMeta: kind("ClusterRole"), ObjectMeta: named(api.RoleEditor, ""), Rules: rules(builtIns.Editor)},
		&rbacv1.ClusterRole{TypeMeta: kind("ClusterRole"), ObjectMeta: named(api.RoleViewer, ""), Rules: rules(builtIns.Viewer)},
		&rbacv1.ClusterRoleBinding{TypeMeta: kind("ClusterRoleBinding"), ObjectMeta: named(api.RoleAdmin, ""),
			RoleRef: ref(api.RoleAdmin), Subjects: subjects(api.RoleAdmin)},
		&rbacv1.ClusterRoleBinding{TypeMeta: kind("ClusterRoleBinding"), ObjectMeta: named(api.RoleViewer, ""),
			RoleRef: ref(api.RoleViewer), Subjects: subjects(api.RoleViewer, api.RoleEditor)},
	}
	for _, namespace := range editorNamespaces {
		typed = append(typed, &rbacv1.RoleBinding{TypeMeta: kind("RoleBinding"), ObjectMeta: named(api.RoleEditor, namespace),
			RoleRef: ref(api.RoleEditor), Subjects: subjects(api.RoleEditor)})
	}
	objects := make([]*unstructured.Unstructured, len(typed))
	for i, object := range typed {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return nil, fmt.Errorf("building the RBAC objects: %w", err)
		}
		objects[i] = &unstructured.Unstructured{Object: fields}
	}
	return objects, nil
}
