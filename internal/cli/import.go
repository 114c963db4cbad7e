package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/spec"
	"github.com/slipway-eks/slipway/starter"
)

// importFlags are the parts of a spec that import can set.
type importFlags struct {
	aws            api.AWS
	kubeContext    string
	zones, admins  []string
	ingressClasses api.IngressClasses
	recover        bool
}

func newImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import NAME --region REGION",
		Short: "Manage the addons and access of a cluster that already runs",
		Long: `Check a cluster that already runs, show what Slipway would add, ask, and import it. Its VPC, nodes and version stay its owner's.
It builds a spec with "mode: imported" from the flags, and goes on as "slipway apply" does.

Run again for an imported cluster, it puts the flags on top of the stored spec: --admin and --dns-zone add to their
lists, and all else is kept. To remove something, edit what "slipway get" prints, and apply that.`,
		Example: "  slipway import prod --region eu-west-1 --dry-run\n  slipway import lab --kube-context lab",
		Args:    oneCluster, ValidArgsFunction: cobra.NoFileCompletions,
	}
	var given importFlags
	flags := cmd.Flags()
	flags.StringVar(&given.aws.Region, "region", "", "the cluster's AWS `REGION`; optional with --kube-context if nothing uses AWS (aws.region)")
	flags.StringVar(&given.aws.ClusterName, "cluster-name", "", "the cluster's `NAME` in EKS, if it differs (aws.clusterName)")
	flags.StringVar(&given.aws.RoleARN, "role-arn", "", "the `ARN` of a role that the worker assumes for this cluster (aws.roleArn)")
	flags.StringVar(&given.aws.ExternalID, "external-id", "", "the external `ID` that the role asks for (aws.externalId)")
	flags.StringVar(&given.kubeContext, "kube-context", "", "a `CONTEXT` in the worker's kubeconfig, for a cluster that is not EKS (kubeContext)")
	flags.StringArrayVar(&given.zones, "dns-zone", nil, "a Route53 `ZONE` that the cluster may write to, by name or id; may be repeated (dns.zones)")
	flags.StringArrayVar(&given.admins, "admin", nil, "the `ARN` of a principal that may assume the cluster's admin role; may be repeated (access.admin)")
	flags.StringVar(&given.ingressClasses.Public, "public-ingress-class", "", "the `NAME` of the owner's IngressClass for the internet (ingressClasses.public)")
	flags.StringVar(&given.ingressClasses.Private, "private-ingress-class", "", "the `NAME` of the owner's IngressClass for the VPC (ingressClasses.private)")
	flags.BoolVar(&given.recover, "recover", false, recoverUsage)
	dryRun := flags.Bool("dry-run", false, "only check the cluster, and show the plan; exit with 1 if it is blocked")
	apply := addApplier(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		ctx := cmd.Context()
		fresh, err := given.onto(api.Spec{Name: args[0], Mode: api.ModeImported})
		if err != nil {
			return err
		}
		return withClient(ctx, func(client *starter.Client) error {
			request, err := given.request(ctx, client, fresh)
			if err != nil {
				return err
			}
			if *dryRun {
				return printPlans(ctx, client, apply.output, []api.ApplyRequest{request})
			}
			return apply.run(ctx, client, []api.ApplyRequest{request})
		})
	}
	return cmd
}

// request builds on the stored spec if the cluster is imported already, or is being recovered.
func (f importFlags) request(ctx context.Context, client *starter.Client, fresh api.Spec) (api.ApplyRequest, error) {
	request := api.ApplyRequest{Spec: fresh, Recover: f.recover}
	status, err := client.Status(ctx, fresh.Name)
	if api.TypeOf(err) == api.NotFound && f.recover {
		plan, err := client.Plan(ctx, request)
		if plan.Recovered != nil {
			request.Spec, err = f.onto(*plan.Recovered)
		}
		return request, err
	}
	if api.TypeOf(err) == api.NotFound {
		return request, nil
	}
	if err != nil {
		return request, err
	}
	if status.Mode != api.ModeImported {
		return request, api.Errorf(api.Refused, "%s is a managed cluster of Slipway already; import the other cluster under another name, with --cluster-name", fresh.Name)
	}
	stored, err := client.Spec(ctx, fresh.Name)
	if err != nil {
		return request, err
	}
	request.ExpectedGeneration = &status.Generation
	request.Spec, err = f.onto(stored)
	return request, err
}

// onto sets the flags that were given in a spec, adds to its lists, and validates it.
func (f importFlags) onto(cluster api.Spec) (api.Spec, error) {
	cluster.AWS.Region = cmp.Or(f.aws.Region, cluster.AWS.Region)
	cluster.AWS.ClusterName = cmp.Or(f.aws.ClusterName, cluster.AWS.ClusterName)
	cluster.AWS.RoleARN = cmp.Or(f.aws.RoleARN, cluster.AWS.RoleARN)
	cluster.AWS.ExternalID = cmp.Or(f.aws.ExternalID, cluster.AWS.ExternalID)
	cluster.KubeContext = cmp.Or(f.kubeContext, cluster.KubeContext)
	cluster.IngressClasses.Public = cmp.Or(f.ingressClasses.Public, cluster.IngressClasses.Public)
	cluster.IngressClasses.Private = cmp.Or(f.ingressClasses.Private, cluster.IngressClasses.Private)
	for _, admin := range f.admins {
		if !slices.Contains(cluster.Access.Admin, admin) {
			cluster.Access.Admin = append(cluster.Access.Admin, admin)
		}
	}
	for _, text := range f.zones {
		zone := api.ParseZone(text)
		if !slices.ContainsFunc(cluster.DNS.Zones, func(other api.Zone) bool { return sameZone(zone, other) }) {
			cluster.DNS.Zones = append(cluster.DNS.Zones, zone)
		}
	}
	return cluster, flagNames{
		"name": "NAME", "aws.region": "--region", "aws.clusterName": "--cluster-name", "aws.roleArn": "--role-arn",
		"aws.externalId": "--external-id", "kubeContext": "--kube-context", "dns.zones": "--dns-zone", "access.admin": "--admin",
		"ingressClasses.public": "--public-ingress-class", "ingressClasses.private": "--private-ingress-class",
	}.invalid(spec.Validate(cluster))
}

func sameZone(a, b api.Zone) bool {
	return a.ID == b.ID && strings.EqualFold(strings.TrimSuffix(a.Name, "."), strings.TrimSuffix(b.Name, "."))
}
