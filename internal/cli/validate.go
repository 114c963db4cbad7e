package cli

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/spec"
)

// verdict is the JSON result of validate.
type verdict struct {
	Valid    bool          `json:"valid"`
	Specs    []api.Spec    `json:"specs"`
	Problems []api.Problem `json:"problems"`
	Warnings []api.Problem `json:"warnings"`
}

func newValidateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate -f FILE",
		Short: "Check specs, with no server and no AWS",
		Long:  "Check specs by every rule that needs neither AWS nor the worker. With -o json, also print them as they were read.",
	}
	files, output := addSpecFiles(cmd), addOutput(cmd, formatText)
	cmd.RunE = func(*cobra.Command, []string) error {
		specs, warnings, err := files.read()
		result := verdict{Valid: err == nil, Specs: orEmpty(specs), Problems: []api.Problem{}, Warnings: orEmpty(warnings)}
		if invalid, ok := errors.AsType[*api.Error](err); ok {
			result.Problems = invalid.Problems
		}
		for _, warning := range warnings {
			notef(cmd, "warning: %s", warning)
		}
		var text strings.Builder
		for _, cluster := range specs {
			text.WriteString(cluster.Name + " is valid\n")
		}
		return errors.Join(err, output.print(result, text.String()))
	}
	return cmd
}

func newSchemaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of a spec, for editors",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return write(cmd.OutOrStdout(), string(spec.Schema())) },
	}
	addChoice(cmd, "output", "o", formatJSON, "the format of the result", formatJSON)
	return cmd
}

func newRenderCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "render -f FILE", Short: "Print specs with all that they extend merged in, with no server and no AWS"}
	files, output := addSpecFiles(cmd), addOutput(cmd, formatYAML)
	cmd.RunE = func(*cobra.Command, []string) error {
		specs, _, err := files.read()
		for i, each := range specs {
			if i > 0 && !output.wantsJSON() {
				err = cmp.Or(err, write(cmd.OutOrStdout(), "---\n"))
			}
			err = cmp.Or(err, output.printSpec(each))
		}
		return err
	}
	return cmd
}
