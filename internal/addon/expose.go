package addon

import (
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// IngressKind is the kind of object that exposes an addon.
func IngressKind() schema.GroupVersionKind {
	return networkingv1.SchemeGroupVersion.WithKind("Ingress")
}

func ingress(instance cluster.Addon, spec api.Spec) object {
	expose := instance.Config.Expose
	made := object{
		kind: IngressKind(), namespace: instance.Namespace,
		// Many charts have an Ingress of the release's own name.
		name: instance.Name + "-slipway",
		spec: networkingv1.IngressSpec{
			IngressClassName: new(IngressClass(spec, expose.Visibility)),
			Rules: []networkingv1.IngressRule{{Host: expose.Host, IngressRuleValue: networkingv1.IngressRuleValue{
				HTTP: &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{{
					Path: "/", PathType: new(networkingv1.PathTypePrefix),
					Backend: networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{
						Name: expose.Service, Port: networkingv1.ServiceBackendPort{Number: expose.Port},
					}},
				}}},
			}}},
		},
	}
	if expose.CertificateARN != "" {
		made.annotations = map[string]string{
			"alb.ingress.kubernetes.io/certificate-arn": expose.CertificateARN,
			"alb.ingress.kubernetes.io/listen-ports":    `[{"HTTP": 80}, {"HTTPS": 443}]`,
			"alb.ingress.kubernetes.io/ssl-redirect":    "443",
		}
	}
	return made
}
