package admission

import (
	"fmt"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/addon"
)

// plainSecretWarnings gives one warning for each addon. It is never nil, so that JSON has a list.
func plainSecretWarnings(addons []api.Addon) []api.Finding {
	warnings := []api.Finding{}
	for _, each := range addons {
		found := addon.PlainSecrets(each.Values)
		if len(found) == 0 {
			continue
		}
		where := fmt.Sprintf("%.100q", found[0].Path)
		if len(found) > 1 {
			where += fmt.Sprintf(" and %d more", len(found)-1)
		}
		warnings = append(warnings, api.Finding{Check: each.Name, Level: api.FindingWarning, Message: "its values hold what looks like a password or a key, at " +
			where + ". Temporal keeps values in the clear: move it to a Secret, and name that in valuesFrom"})
	}
	return warnings
}
