package cli

import (
	"os"
	"os/user"

	"github.com/spf13/cobra"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/spec"
)

// reasonFlag is --reason.
type reasonFlag struct{ text *string }

func addReason(cmd *cobra.Command) reasonFlag {
	return reasonFlag{cmd.Flags().String("reason", "", "one line of `TEXT` that says why, for the history")}
}

// attribution claims to be $SLIPWAY_USER, or else the user who is logged in.
func (r reasonFlag) attribution() (api.Attribution, error) {
	said := api.Attribution{By: os.Getenv("SLIPWAY_USER"), Reason: *r.text}
	if current, err := user.Current(); said.By == "" && err == nil {
		said.By = current.Username
	}
	return said, flagNames{"by": "$SLIPWAY_USER", "reason": "--reason"}.invalid(spec.ValidateAttribution(said))
}
