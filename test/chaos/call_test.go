package chaos

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
)

const serviceKubernetes = "kubernetes"

// call is one request of a worker.
type call struct {
	// service is AWS's signing name, or serviceKubernetes.
	service string
	// name is the same in every run, such as "ec2 CreateSubnet".
	name string
	// kind is name without the Kubernetes object's.
	kind string
	// content tells calls of one name apart. A call that is only sent again has the same.
	content string
	write   bool
}

var (
	signingName = regexp.MustCompile(`Credential=(?:[^/]*/){3}([^/]+)`)
	// newEachTime matches a client token, the receipts of a queue's messages, and the time of its probe.
	newEachTime = regexp.MustCompile(`ClientToken=[^&]*|"client(Request)?Token":"[^"]*"|\[[^\]]*"ReceiptHandle"[^\]]*\]|"\d{4}-\d\d-\d\dT[\d:]+Z"`)
)

func awsCall(request *http.Request, body []byte) call {
	form, _ := url.ParseQuery(string(body))
	_, target, _ := strings.Cut(request.Header.Get("X-Amz-Target"), ".")
	action := cmp.Or(target, form.Get("Action"), request.Method+" "+mask(request.URL.Path))
	service := signingName.FindStringSubmatch(request.Header.Get("Authorization"))[1]
	return call{
		service: service, name: service + " " + action, kind: service + " " + action,
		content: request.URL.Path + newEachTime.ReplaceAllString(string(body), ""),
		write:   !slices.ContainsFunc([]string{"Describe", "Get", "List", "Receive", http.MethodGet}, func(read string) bool { return strings.HasPrefix(action, read) }),
	}
}

var (
	// helmRevision is left out of names, since each new attempt has a new one.
	helmRevision = regexp.MustCompile(`(sh\.helm\.release\.v1\.[^.]+)\.v\d+`)
	resourcePath = regexp.MustCompile(`^/(?:api|apis/[^/]+)/[^/]+/(?:namespaces/[^/]+/)?([^/]+).*`)
)

func kubernetesCall(request *http.Request, body []byte) call {
	path, content := request.URL.Path, string(body)
	object, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if err != nil {
		object, _, _ = unstructured.UnstructuredJSONScheme.Decode(body, nil, nil)
	}
	switch typed := object.(type) {
	case *coordinationv1.Lease:
		// Renewals differ only in their time.
		if content = "released"; typed.Spec.HolderIdentity != nil && *typed.Spec.HolderIdentity != "" {
			content = "held"
		}
	case *corev1.Event:
		typed.Name, content = typed.Reason, ""
	case *corev1.Secret:
		if typed.Labels["owner"] == "helm" {
			content = typed.Labels["status"]
		}
	case *metav1.DeleteOptions:
		content = ""
	case nil:
		if strings.Contains(path, "/leases/") {
			content = strconv.FormatBool(strings.Contains(content, "renewTime"))
		}
	}
	if named, err := meta.Accessor(object); err == nil && request.Method == http.MethodPost {
		path += "/" + named.GetName()
	}
	return call{
		service: serviceKubernetes, name: request.Method + " " + mask(helmRevision.ReplaceAllString(path, "$1")), content: content,
		kind:  request.Method + " " + resourcePath.ReplaceAllString(request.URL.Path, "$1"),
		write: request.Method != http.MethodGet && !request.URL.Query().Has("dryRun") && !strings.HasSuffix(request.URL.Path, "reviews"),
	}
}
