package admission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/access"
	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/internal/incluster"
	"github.com/slipway-eks/slipway/internal/kube"
	"github.com/slipway-eks/slipway/internal/resource"
)

// inspection is the preflight of an imported cluster.
type inspection struct {
	*review
	existing resource.Existing
	client   *kube.Client
}

// checkImported stops at the first blocker, since each check needs those before it.
func (r *review) checkImported(ctx context.Context) error {
	i := inspection{review: r}
	if r.AWSOnly {
		return i.findInAWS(ctx)
	}
	for _, check := range []func(context.Context) error{
		i.findInAWS, i.getIn, i.checkUntaken, i.observe, i.checkInstalled, i.checkHandover, i.chooseCredentials, i.findDefaultClass, i.checkAWSAuth,
		i.checkMechanisms, i.checkSupplied,
	} {
		if err := check(ctx); err != nil || r.blocker != nil {
			return err
		}
	}
	return nil
}

func (i *inspection) findInAWS(ctx context.Context) error {
	if !i.next.Desired.Record.UsesAWS() {
		return nil
	}
	_, problems, err := i.checkAccount(ctx)
	if err != nil {
		return err
	}
	if len(problems) > 0 {
		return api.Invalid(problems...)
	}
	record := i.next.Desired.Record
	if !record.IsEKS() {
		return nil
	}
	target, err := i.Connections.Resources(ctx, record)
	if err != nil {
		return err
	}
	if i.existing, err = resource.ControlPlane(target).Describe(ctx); err != nil {
		return err
	}
	i.next.Calendar = i.Connections.Calendar(ctx, record)
	mechanism := "aws-auth"
	if i.existing.AuthMode == resource.AuthAPI {
		mechanism = "access entries"
	}
	i.find("Authentication mode", api.FindingOK, "%s, which stays as it is; Slipway gives access by %s", i.existing.AuthMode, mechanism)
	return nil
}

func (i *inspection) getIn(ctx context.Context) (err error) {
	record := i.next.Desired.Record
	if absent := i.Connections.CheckPool(record); absent != nil {
		i.block("Worker pool", absent)
		return nil
	}
	if i.client, err = i.Connections.Kube(ctx, record); err != nil {
		return err
	}
	err = i.client.WaitAuthorized(ctx, 0)
	failure, typed := errors.AsType[*api.Error](err)
	switch {
	case typed && failure.Type == api.Unavailable:
		i.Connections.Forget(record)
		failure, _ = errors.AsType[*api.Error](incluster.WithPoolHint(record, failure))
		i.block("Reachability", failure)
		return nil
	case err != nil && api.TypeOf(err) != api.AccessDenied:
		return err
	}
	i.find("Reachability", api.FindingOK, "the API server answers")
	if err == nil {
		i.find("Rights", api.FindingOK, "the worker is an admin of the cluster")
		return nil
	}
	i.block("Rights", api.Errorf(api.AccessDenied,
		"the worker is not an admin of the cluster, which it must be to install RBAC and charts. Have an admin run:\n%s", i.grantCommand(ctx)))
	return nil
}

func (i *inspection) grantCommand(ctx context.Context) string {
	record := i.next.Desired.Record
	name, region, principal := shellWord(record.Spec.EKSName()), record.Spec.AWS.Region, shellWord(i.worker.PrincipalARN)
	switch {
	case !record.IsEKS():
		review, err := i.client.Typed.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
		user := "USER_OF_THE_WORKERS_CONTEXT"
		if err == nil {
			user = shellWord(review.Status.UserInfo.Username)
		}
		return "  kubectl create clusterrolebinding slipway-worker --clusterrole cluster-admin --user " + user
	case i.existing.AuthMode == resource.AuthConfigMap:
		return fmt.Sprintf("  eksctl create iamidentitymapping --cluster %s --region %s --arn %s --username slipway-worker --group system:masters",
			name, region, shellWord(access.WithoutPath(i.worker.PrincipalARN)))
	default:
		where := fmt.Sprintf("--cluster-name %s --region %s --principal-arn %s", name, region, principal)
		return fmt.Sprintf("  aws eks create-access-entry %s\n  aws eks associate-access-policy %[1]s --access-scope type=cluster "+
			"--policy-arn arn:%s:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy", where, record.Partition)
	}
}

// shellWord quotes what a shell would not read as one word.
func shellWord(text string) string {
	if text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=,.@:/") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func (i *inspection) checkUntaken(ctx context.Context) error {
	record := &i.next.Desired.Record
	uid, err := incluster.ReadUID(ctx, i.client)
	if err != nil {
		return err
	}
	record.UID = cmp.Or(record.UID, uid)
	mirror, err := incluster.ReadMirror(ctx, i.client)
	if mirror.Excludes(record.ID) {
		i.block("Ownership", mirror.Taken(record.Spec.Name))
	}
	return err
}

func (i *inspection) observe(ctx context.Context) (err error) {
	record := i.next.Desired.Record
	job := i.DryJob(record, i.next.Infrastructure)
	if i.next.Infrastructure, err = incluster.APIServer(job).Observe(ctx, blueprint.None{}); err != nil {
		return err
	}
	for _, warning := range job.Warnings {
		i.find("Ingress classes", api.FindingWarning, "%s", warning)
	}
	switch {
	case record.IsEKS():
	case !i.next.Infrastructure.AcceptsIAM:
		i.find("Authentication mode", api.FindingOK, "the cluster is not EKS and has no aws-auth, so it gets only Slipway's RBAC")
	case !record.UsesAWS():
		i.find("Authentication mode", api.FindingWarning, "the cluster has an aws-auth, but without aws.region Slipway makes no access roles for it")
	default:
		i.find("Authentication mode", api.FindingOK, "the cluster is not EKS, and has an aws-auth, by which Slipway gives access")
	}
	for _, instance := range i.newAddons() {
		if err := checkRunsOn(*instance, i.next.Infrastructure.Version); err != nil {
			return err
		}
	}
	return nil
}

// chooseCredentials gives each addon that calls AWS, and has no role yet, the mechanism that the cluster has.
func (i *inspection) chooseCredentials(ctx context.Context) error {
	for at := range i.next.Desired.Addons {
		instance := &i.next.Desired.Addons[at]
		if instance.Identity == nil || instance.HasRole() || !i.next.Desired.Record.IsEKS() {
			continue
		}
		var err error
		if instance.Credentials, err = i.podCredentials(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (i *inspection) podCredentials(ctx context.Context) (cluster.Credentials, error) {
	target, err := i.Connections.Resources(ctx, i.next.Desired.Record)
	if err != nil {
		return cluster.Credentials{}, err
	}
	agent, irsa, err := resource.ControlPlane(target).PodCredentials(ctx, i.existing)
	if err == nil && !agent {
		agent, err = i.runsAgent(ctx)
	}
	if !agent && irsa {
		return cluster.Credentials{OIDCIssuer: i.existing.OIDCIssuer}, err
	}
	return cluster.Credentials{PodIdentity: agent}, err
}

// runsAgent finds a Pod Identity agent that was installed from its own chart.
func (i *inspection) runsAgent(ctx context.Context) (bool, error) {
	_, err := i.client.Typed.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, string(blueprint.PodIdentityAgent), metav1.GetOptions{})
	return err == nil, kube.IgnoreNotFound(err)
}

// checkMechanisms refuses what needs a part of EKS that only the cluster's owner can turn on, or that an addon still needs.
func (i *inspection) checkMechanisms(ctx context.Context) error {
	was, record := i.stored.Desired.Record, i.next.Desired.Record
	var problems []api.Problem
	if len(record.Spec.Access.Entries) > 0 && i.existing.AuthMode == resource.AuthConfigMap {
		problems = append(problems, api.Problem{Field: "access.entries", Message: "the cluster's authentication mode is CONFIG_MAP, which has none: have its owner set API_AND_CONFIG_MAP, or use access.mappings"})
	}
	if at := slices.IndexFunc(record.Spec.Identities, func(identity api.Identity) bool {
		return identity.Via != api.ViaIRSA && !slices.ContainsFunc(was.Spec.Identities, func(old api.Identity) bool { return old.String() == identity.String() && old.Via == identity.Via })
	}); at >= 0 {
		credentials, err := i.podCredentials(ctx)
		if err != nil {
			return err
		}
		if !credentials.PodIdentity {
			problems = append(problems, api.Problem{Field: fmt.Sprintf("identities[%d].via", at), Message: "the cluster has no Pod Identity agent: have its owner add the EKS add-on eks-pod-identity-agent, or use irsa"})
		}
	}
	for _, instance := range i.next.Desired.Addons {
		if instance.Credentials.OIDCIssuer != "" && was.WantsOIDCProvider() && !record.WantsOIDCProvider() {
			problems = append(problems, api.Problem{Field: "oidcProvider", Message: "must be true while the addon " + instance.Name + " gets its role by IRSA"})
		}
	}
	if len(problems) > 0 {
		return api.Invalid(problems...)
	}
	return nil
}

// findDefaultClass keeps a new storage addon from drawing the owner's claims to itself.
func (i *inspection) findDefaultClass(ctx context.Context) error {
	if !slices.ContainsFunc(i.newAddons(), func(instance *cluster.Addon) bool { return instance.CSIDriver != "" }) {
		return nil
	}
	record := &i.next.Desired.Record
	classes, err := i.client.Typed.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{LabelSelector: api.KeyClusterID + "!=" + record.ID})
	if err != nil {
		return fmt.Errorf("listing the StorageClasses: %w", err)
	}
	record.OwnersDefaultClass = false
	for _, class := range classes.Items {
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" {
			record.OwnersDefaultClass = true
			i.find("Storage", api.FindingOK, "%s stays the default StorageClass", class.Name)
		}
	}
	return nil
}

// checkAWSAuth finds an aws-auth that does not parse before anything is changed.
func (i *inspection) checkAWSAuth(ctx context.Context) error {
	if !i.next.Desired.Addons.Has(api.AddonAWSAuth) {
		return nil
	}
	err := incluster.Access(i.DryJob(i.next.Desired.Record, i.next.Infrastructure)).EnsureMappings(ctx)
	if failure, ok := errors.AsType[*api.Error](err); ok && failure.Type == api.Conflict {
		i.block("aws-auth", failure)
		return nil
	}
	return err
}
