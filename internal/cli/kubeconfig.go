package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	kubeconfig "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/spec"
	"github.com/slipway-eks/slipway/starter"
)

func newKubeconfigCommand() *cobra.Command {
	cmd := clusterCommand("kubeconfig NAME", "Print a kubeconfig for a cluster, or add it to yours")
	cmd.Long = cmd.Short + `.
It holds no secret: kubectl runs "slipway token", which assumes the cluster's access role with your AWS credentials, so
you must be listed under "access" in the spec. If you may not assume that role directly, it goes through the spec's
"aws.roleArn". It records the path of this program, and $AWS_PROFILE if that is set: run it again after moving the program.

A cluster has no access roles, and so no kubeconfig, if its aws-auth addon was deleted, or if it is not EKS and lacks an
aws-auth or an "aws.region".`
	cmd.Example = "  slipway kubeconfig prod --merge\n  slipway kubeconfig prod --role viewer > viewer.yaml"
	role := addChoice(cmd, "role", "", string(api.RoleAdmin), "the access role to act as", spec.Texts(api.AccessRoles()...)...)
	merge := cmd.Flags().Bool("merge", false, "add the context slipway/NAME/ROLE to $KUBECONFIG or ~/.kube/config, and make it current; other entries stay, but comments do not")
	output := addOutput(cmd, formatYAML)
	cmd.MarkFlagsMutuallyExclusive("merge", "output")
	cmd.RunE = onCluster(func(ctx context.Context, client *starter.Client, name string) error {
		status, err := client.Status(ctx, name)
		if err != nil {
			return err
		}
		stored, err := client.Spec(ctx, name)
		if err != nil {
			return err
		}
		program, err := ownPath()
		if err != nil {
			return err
		}
		config, err := login{api.AccessRole(role.value), program, os.Getenv("AWS_PROFILE")}.kubeconfig(status, stored)
		if err != nil {
			return err
		}
		if !*merge {
			return printKubeconfig(output, config)
		}
		if err := mergeKubeconfig(clientcmd.NewDefaultPathOptions(), config); err != nil {
			return err
		}
		notef(cmd, "The current context of your kubeconfig is now %s.", config.CurrentContext)
		return nil
	})
	return cmd
}

// ownPath prefers the entry on PATH, which a package manager keeps across upgrades.
func ownPath() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("finding the slipway program: %w", err)
	}
	if onPath, err := exec.LookPath("slipway"); err == nil {
		if target, err := filepath.EvalSymlinks(onPath); err == nil && target == path {
			return onPath, nil
		}
	}
	return path, nil
}

// login says how kubectl gets its tokens.
type login struct {
	role       api.AccessRole
	program    string
	awsProfile string
}

func (l login) kubeconfig(status api.Status, stored api.Spec) (*kubeconfig.Config, error) {
	connection := status.Connection
	if connection == nil || connection.Roles[l.role] == "" {
		return nil, l.noRole(status, stored)
	}
	plugin := &kubeconfig.ExecConfig{
		APIVersion:      execCredentialVersion,
		Command:         l.program,
		Args:            []string{"token", "--cluster-name", connection.ClusterName, "--region", status.Region, "--role-arn", connection.Roles[l.role]},
		InteractiveMode: kubeconfig.NeverExecInteractiveMode,
		InstallHint:     fmt.Sprintf(`The slipway program has moved. Run "slipway kubeconfig %s" again.`, status.Name),
	}
	if stored.AWS.RoleARN != "" {
		plugin.Args = append(plugin.Args, "--via-role-arn", stored.AWS.RoleARN)
	}
	if stored.AWS.ExternalID != "" {
		plugin.Args = append(plugin.Args, "--external-id", stored.AWS.ExternalID)
	}
	if l.awsProfile != "" {
		plugin.Env = []kubeconfig.ExecEnvVar{{Name: "AWS_PROFILE", Value: l.awsProfile}}
	}
	// The prefix keeps a merge from replacing entries that another tool wrote.
	cluster := "slipway/" + status.Name
	user := cluster + "/" + string(l.role)
	config := kubeconfig.NewConfig()
	config.Clusters[cluster] = &kubeconfig.Cluster{Server: connection.Endpoint, CertificateAuthorityData: []byte(connection.CertificateAuthority)}
	config.AuthInfos[user] = &kubeconfig.AuthInfo{Exec: plugin}
	config.Contexts[user] = &kubeconfig.Context{Cluster: cluster, AuthInfo: user}
	config.CurrentContext = user
	return config, nil
}

// noRole says why a cluster has no role to log in with.
func (l login) noRole(status api.Status, stored api.Spec) error {
	switch {
	case stored.KubeContext != "":
		return api.Errorf(api.Refused, "%s has no access roles: it is not an EKS cluster, and the worker reaches it through its own context %q; "+
			"use the kubeconfig of the cluster's owner", status.Name, stored.KubeContext)
	case slices.ContainsFunc(stored.Addons, func(addon api.Addon) bool { return addon.Name == api.AddonAWSAuth && disabled(addon) }):
		return api.Errorf(api.Refused, `%s has no access roles, since its addon %s was deleted; "slipway addon install %[1]s %[2]s" brings them back`,
			status.Name, api.AddonAWSAuth)
	default:
		return api.Errorf(api.NotReady, `%s is %s, and has no %s role to log in with; "slipway status %[1]s" shows how far it is`,
			status.Name, status.Phase, l.role)
	}
}

func printKubeconfig(output printer, config *kubeconfig.Config) error {
	text, err := clientcmd.Write(*config)
	if err != nil {
		return fmt.Errorf("encoding the kubeconfig: %w", err)
	}
	var document any
	if err := yaml.Unmarshal(text, &document); err != nil {
		return fmt.Errorf("encoding the kubeconfig: %w", err)
	}
	return output.print(document, string(text))
}

// mergeKubeconfig edits the user's files as "kubectl config" does.
func mergeKubeconfig(files clientcmd.ConfigAccess, addition *kubeconfig.Config) error {
	config, err := files.GetStartingConfig()
	if err != nil {
		return fmt.Errorf("reading your kubeconfig, which is unchanged: %w", err)
	}
	name := addition.CurrentContext
	// A context that is there already keeps the namespace that its user chose.
	if old := config.Contexts[name]; old != nil {
		addition.Contexts[name].Namespace = old.Namespace
	}
	maps.Copy(config.Clusters, addition.Clusters)
	maps.Copy(config.AuthInfos, addition.AuthInfos)
	maps.Copy(config.Contexts, addition.Contexts)
	config.CurrentContext = name
	if err := clientcmd.ModifyConfig(files, *config, false); err != nil {
		return fmt.Errorf("writing your kubeconfig: %w", err)
	}
	return nil
}
