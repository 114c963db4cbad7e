package api

import "encoding/json"

// SpecAPIVersion is the format of [Spec].
const SpecAPIVersion = "slipway.dev/v1"

// MaxSpecBytes bounds one spec, which travels in Temporal payloads.
const MaxSpecBytes = 256 << 10

// The most items that a spec's lists may have. Each is a step, or goes into the input of many.
const (
	MaxAddons        = 250
	MaxNodeGroups    = 100
	MaxZones         = 100
	MaxIdentities    = 200
	MaxEKSAddons     = 50
	MaxAccessEntries = 200
)

// Spec describes one cluster. Only Name and AWS.Region are required.
// A nil list takes its default; an empty list means none.
type Spec struct {
	// APIVersion is the format of this document. The default is `slipway.dev/v1`.
	APIVersion string `json:"apiVersion,omitempty"`
	// Name is a DNS label that identifies the cluster in Slipway.
	Name string `json:"name"`
	// Labels group clusters, for listings, rollouts and notifications. They are spelt as Kubernetes labels are, in up to 1500
	// characters in all.
	Labels Labels `json:"labels,omitempty"`
	// Mode says who owns the infrastructure. An imported cluster has none of the fields from `version` to `eksAddons`, but for
	// `deletionProtection`. The default is `managed`.
	Mode Mode `json:"mode,omitempty"`
	// AWS says where the cluster lives. With `kubeContext` it may be left out.
	AWS AWS `json:"aws,omitzero"`
	// WorkerPool is a DNS label. Only workers started with `--pool` and that name then talk to the cluster's API server.
	WorkerPool string `json:"workerPool,omitempty"`
	// Version is a Kubernetes minor version, such as `"1.36"`. A higher one upgrades the cluster. The default is the
	// stored value, at first the default of EKS.
	Version Version `json:"version,omitempty"`
	// DeletionProtection refuses a destroy while it is true. The default is the stored value, at first `false`.
	DeletionProtection *bool `json:"deletionProtection,omitempty"`
	// Network is either a new VPC (from `cidr` to `vpcEndpoints`) or your own (`vpcId` and its subnets).
	Network Network `json:"network,omitzero"`
	// Endpoint says who can reach the API server. The worker must be able to.
	Endpoint Endpoint `json:"endpoint,omitzero"`
	// Logging selects the control plane's logs in CloudWatch.
	Logging Logging `json:"logging,omitzero"`
	// Encryption names your own KMS key.
	Encryption Encryption `json:"encryption,omitzero"`
	// SupportPolicy is `standard` to have EKS upgrade the control plane when standard support ends, and not charge more. The default
	// is `extended`.
	SupportPolicy SupportPolicy `json:"supportPolicy,omitempty"`
	// ZonalShift lets AWS's Application Recovery Controller move traffic away from a zone.
	ZonalShift bool `json:"zonalShift,omitempty"`
	// ControlPlaneTier keeps capacity ready for the control plane, at a higher price. The default is `standard`.
	ControlPlaneTier ControlPlaneTier `json:"controlPlaneTier,omitempty"`
	// AutoMode has EKS run the nodes, the load balancers and the volumes. `nodeGroups` and `nodePools` are then empty by default.
	AutoMode bool `json:"autoMode,omitempty"`
	// NodeGroups are EKS managed node groups. The essential addons need a node, so the groups' `min` must add up to 1 or more,
	// and to 2 for a second replica. A group with a `NoSchedule` or `NoExecute` taint does not count, unless the taint's
	// key is `CriticalAddonsOnly`. The default is one group, `system`.
	NodeGroups []NodeGroup `json:"nodeGroups,omitzero"`
	// NodePools are Karpenter's NodePools. The default is two pools, `on-demand` and `spot`, each of that capacity type.
	NodePools []NodePool `json:"nodePools,omitzero"`
	// FargateProfiles are up to 10 profiles, which run pods on Fargate.
	FargateProfiles []FargateProfile `json:"fargateProfiles,omitempty"`
	// EKSAddons are the add-ons that EKS itself installs. A cluster with nodes of its own always has `vpc-cni`, `kube-proxy`,
	// `eks-pod-identity-agent` and `coredns`, listed or not.
	EKSAddons []EKSAddon `json:"eksAddons,omitempty"`
	// Identities give applications IAM roles. One that is dropped is revoked.
	Identities []Identity `json:"identities,omitempty"`
	// OIDCProvider makes the IAM OIDC provider that IRSA needs, unless the account has it.
	OIDCProvider bool `json:"oidcProvider,omitempty"`
	// Access says who may use the cluster.
	Access Access `json:"access,omitzero"`
	// DNS names the Route53 zones that the cluster may write to, and records to keep there. Dropping a zone or a record
	// deletes records, so it needs `--allow-delete`.
	DNS DNS `json:"dns,omitzero"`
	// Addons are Helm charts or plain manifests to keep installed. A managed cluster always has the essential ones, listed or not:
	// `metrics-server`, `external-dns`, `karpenter`, `aws-auth` and `load-balancer`. An imported cluster gets only
	// `aws-auth` unasked.
	Addons []Addon `json:"addons,omitzero"`
	// Drift says what to do about changes made outside Slipway.
	Drift Drift `json:"drift,omitzero"`
	// Maintenance says when disruptive work that nobody waits on may start.
	Maintenance Maintenance `json:"maintenance,omitzero"`
	// Sleep says when a managed cluster has no nodes. It is not for Auto Mode.
	Sleep Sleep `json:"sleep,omitzero"`
	// Controllers are names to turn on, or `-name` to turn off. `workloads` stands for the eight from `node` to
	// `namespace`. Only `service`, `dns` and `volume` can run on EKS.
	Controllers []string `json:"controllers,omitzero"`
	// IngressClasses names the owner's IngressClasses, on an imported cluster only. A managed one has `alb-public` and
	// `alb-private`.
	IngressClasses IngressClasses `json:"ingressClasses,omitzero"`
	// KubeContext is a context in the worker's kubeconfig, for an imported cluster that is not EKS.
	KubeContext string `json:"kubeContext,omitempty"`
	// SelfManaged tells the controllers about a cluster that is not EKS, so it needs `kubeContext`.
	SelfManaged SelfManaged `json:"selfManaged,omitzero"`
}

// EKSName is the cluster's name in EKS.
func (s Spec) EKSName() string {
	if s.AWS.ClusterName != "" {
		return s.AWS.ClusterName
	}
	return s.Name
}

// Protected reports whether deletion protection is on.
func (s Spec) Protected() bool {
	return s.DeletionProtection != nil && *s.DeletionProtection
}

// Mode says who owns a cluster's infrastructure.
type Mode string

// The modes.
const (
	ModeManaged  Mode = "managed"
	ModeImported Mode = "imported"
)

// AWS places a cluster in an account and a region.
type AWS struct {
	// Region is a region of any partition, such as `us-east-1`. IAM ARNs must be in the same partition. It is required,
	// but with `kubeContext` only for what uses AWS: `access.admin`, `access.editor`, `access.viewer`, `dns.zones`, and
	// the other fields of `aws`.
	Region string `json:"region,omitempty"`
	// AccountID is twelve digits, as a guard: credentials for any other account are refused. The default is the account of
	// the first apply.
	AccountID string `json:"accountId,omitempty"`
	// ClusterName is the name in EKS: up to 100 letters, digits, hyphens and underscores, starting with a letter or digit.
	// The default is the spec's `name`.
	ClusterName string `json:"clusterName,omitempty"`
	// RoleARN is a role that the worker assumes for this cluster, in the account `accountId`.
	RoleARN string `json:"roleArn,omitempty"`
	// ExternalID is the external id that `roleArn` asks for.
	ExternalID string `json:"externalId,omitempty"`
	// Tags are up to 40 tags for the cluster's AWS resources. A key has up to 128 characters and a value up to 256:
	// letters, digits, inner spaces and `_ . : / + - @`. There is no comma or equals sign, because the Load Balancer
	// Controller takes all tags as one flag. Its chart writes that flag into YAML unquoted, so a colon may not come last
	// or before a space. Keys must differ by more than their case. `Name` is reserved, as are keys that start with `aws:`,
	// `eks:`, `slipway.dev/`, `kubernetes.io/cluster/`, `karpenter.sh/`, `karpenter.k8s.aws/` or `elbv2.k8s.aws/`.
	Tags map[string]string `json:"tags,omitempty"`
	// PermissionsBoundary is a managed policy that bounds every role that Slipway makes. It can be replaced, but not removed.
	PermissionsBoundary string `json:"permissionsBoundary,omitempty"`
	// IAMPath is the path of those roles, such as `/platform/`. The default is `/`.
	IAMPath string `json:"iamPath,omitempty"`
	// ClusterRoleARN is your own role for EKS to act as, on a managed cluster.
	ClusterRoleARN string `json:"clusterRoleArn,omitempty"`
}

// Access says who may use a cluster.
type Access struct {
	// Admin says who may assume the cluster's admin role: ARNs of IAM roles, users or account roots. An STS session's ARN
	// is refused; use its role's. The default is the principal that the worker acts as at the first apply.
	Admin []string `json:"admin,omitzero"`
	// Editor is the same, for the editor role.
	Editor []string `json:"editor,omitzero"`
	// Viewer is the same, for the viewer role.
	Viewer []string `json:"viewer,omitzero"`
	// EditorNamespaces says where an editor may write. Not `kube-system`, `kube-public`, `kube-node-lease` or
	// `slipway-system`. The default is `[default]`, or none on an imported cluster.
	EditorNamespaces []string `json:"editorNamespaces,omitzero"`
	// Mappings are further IAM principals, each with a Kubernetes identity of its own.
	Mappings []Mapping `json:"mappings,omitzero"`
	// Entries are further IAM principals, each with EKS's own access policies.
	Entries []AccessEntry `json:"entries,omitempty"`
	// Mode is `api` to do without aws-auth, on a managed cluster. There is no way back. The default is `api-and-config-map`.
	Mode AuthenticationMode `json:"mode,omitempty"`
	// IdentityProvider adds logins by OpenID Connect, on a managed cluster.
	IdentityProvider *IdentityProvider `json:"identityProvider,omitempty"`
}

// Principals lists who may assume one of the cluster's roles.
func (a Access) Principals(role AccessRole) []string {
	return map[AccessRole][]string{RoleAdmin: a.Admin, RoleEditor: a.Editor, RoleViewer: a.Viewer}[role]
}

// AccessRole is one of the IAM roles that Slipway makes for a cluster's users.
type AccessRole string

// The access roles.
const (
	RoleAdmin  AccessRole = "admin"
	RoleEditor AccessRole = "editor"
	RoleViewer AccessRole = "viewer"
)

// AccessRoles lists every access role, the strongest first.
func AccessRoles() []AccessRole { return []AccessRole{RoleAdmin, RoleEditor, RoleViewer} }

// Mapping gives an IAM role or user a Kubernetes identity.
type Mapping struct {
	// ARN is an IAM role or user. No principal may be mapped twice, whatever its case or path.
	ARN string `json:"arn"`
	// Username is its name in Kubernetes.
	Username string `json:"username"`
	// Groups are its groups in Kubernetes.
	Groups []string `json:"groups,omitempty"`
}

// DNS names a cluster's Route53 zones and records.
type DNS struct {
	// Zones are the only hosted zones that the cluster may write to. Each is a domain name, a hosted zone id, or a map
	// with exactly one of `name` and `id`.
	Zones []Zone `json:"zones,omitzero"`
	// Records are the records to keep in those zones. No name and type may come twice.
	Records []Record `json:"records,omitzero"`
}

// Record is one DNS record set.
type Record struct {
	// Name is a domain name in one of the zones. It may start with `*.`.
	Name string `json:"name"`
	// Type is the record's type.
	Type string `json:"type"`
	// Values are the record's data: one or more, and exactly one for a CNAME. A TXT value is quoted and split for you,
	// unless it starts and ends with `"`.
	Values []string `json:"values"`
	// TTL is in seconds, 1 or more. The default is `300`.
	TTL int64 `json:"ttl,omitempty"`
}

// Visibility tells what faces the internet from what stays inside the VPC.
type Visibility string

// The visibilities.
const (
	Public  Visibility = "public"
	Private Visibility = "private"
)

// Addon is a Helm chart, or plain manifests, to keep installed.
type Addon struct {
	// Name is a unique DNS label of up to 53 characters: a catalog entry, or the release name for `chart` or `manifests`. For an
	// unknown name without either, `slipway validate` only warns, since the worker's configuration may add to the catalog.
	Name string `json:"name"`
	// Enabled is `false` to say that `aws-auth` was deleted from an imported cluster. An essential addon of a managed
	// cluster cannot be disabled. The default is `true`.
	Enabled *bool `json:"enabled,omitempty"`
	// Chart is any chart, or only a version for a catalog entry.
	Chart Chart `json:"chart,omitzero"`
	// Manifests are plain Kubernetes objects, in place of a chart. Their text is never templated.
	Manifests []json.RawMessage `json:"manifests,omitzero"`
	// Namespace is a DNS label: where the release goes, and each manifest that names none. The default is the catalog's, or
	// else the addon's name.
	Namespace string `json:"namespace,omitempty"`
	// Values are the chart's values. Keep secrets in `valuesFrom`.
	Values json.RawMessage `json:"values,omitempty"`
	// ValuesFrom are Secrets in the cluster that hold further values.
	ValuesFrom []ValuesSource `json:"valuesFrom,omitzero"`
	// DependsOn lists the addons that must be Ready first, beside those that the catalog names. `[]` drops those too.
	// There may be no cycle. The default is the catalog's.
	DependsOn []string `json:"dependsOn,omitzero"`
	// Expose makes an Ingress for one of the addon's Services.
	Expose *Expose `json:"expose,omitempty"`
	// IgnoreDrift lists the changes to the addon's objects that are left alone. A rule needs at least one of its fields.
	// Essential addons take it too.
	IgnoreDrift []DriftRule `json:"ignoreDrift,omitzero"`
}

// DriftRule selects objects of an addon, or parts of them. An empty field matches any.
type DriftRule struct {
	// Kind is a Kubernetes kind, such as `Deployment`. The default is any.
	Kind string `json:"kind,omitempty"`
	// Namespace is the object's namespace. The default is any.
	Namespace string `json:"namespace,omitempty"`
	// Name is the object's name. The default is any.
	Name string `json:"name,omitempty"`
	// Paths are JSON pointers, such as `/spec/replicas`. Inside a key, write `~1` for `/` and `~0` for `~`. The default is
	// the whole object, even its deletion.
	Paths []string `json:"paths,omitempty"`
}

// Chart locates a Helm chart.
type Chart struct {
	// Repository is an `https://`, `http://` or `oci://` URL, without credentials or the chart's name. The default is the
	// catalog's.
	Repository string `json:"repository,omitempty"`
	// Name is the chart's name in `repository`, and goes with it. The default is the catalog's.
	Name string `json:"name,omitempty"`
	// Version is an exact version, not a range. The default is the stored value.
	Version string `json:"version,omitempty"`
}

// ValuesSource is one key of a Secret that holds chart values as YAML.
type ValuesSource struct {
	// Secret is `namespace/name` of a Secret in the cluster.
	Secret string `json:"secret"`
	// Key is the key that holds the values, as YAML. The default is `values.yaml`.
	Key string `json:"key,omitempty"`
}

// Expose publishes a Service through an Ingress.
type Expose struct {
	// Host is the domain name.
	Host string `json:"host"`
	// Visibility chooses the cluster's public or private IngressClass. The default is `private`.
	Visibility Visibility `json:"visibility,omitempty"`
	// Service is a Service in the addon's namespace.
	Service string `json:"service"`
	// Port is the Service's port.
	Port int32 `json:"port"`
	// CertificateARN is an ACM certificate, which turns HTTPS on.
	CertificateARN string `json:"certificateArn,omitempty"`
}

// Drift says what to do about changes made outside Slipway.
type Drift struct {
	// Mode is `correct` to repair such changes, or `warn` to only report them. The default is `correct`.
	Mode DriftMode `json:"mode,omitempty"`
	// Events has changes in AWS noticed within seconds, through CloudTrail and EventBridge. It needs a trail that logs writes, and a managed cluster.
	Events bool `json:"events,omitempty"`
}

// DriftMode says whether drift is repaired or only reported.
type DriftMode string

// The drift modes.
const (
	DriftCorrect DriftMode = "correct"
	DriftWarn    DriftMode = "warn"
)

// IngressClasses names a cluster's public and private IngressClass.
type IngressClasses struct {
	// Public is the class that serves the internet.
	Public string `json:"public,omitempty"`
	// Private is the class that serves the VPC.
	Private string `json:"private,omitempty"`
}

// The essential addons, which every managed cluster has.
const (
	AddonMetricsServer = "metrics-server"
	AddonExternalDNS   = "external-dns"
	AddonKarpenter     = "karpenter"
	AddonAWSAuth       = "aws-auth"
	AddonLoadBalancer  = "load-balancer"
)

// The IngressClasses of a managed cluster.
const (
	PublicIngressClass  = "alb-public"
	PrivateIngressClass = "alb-private"
)
