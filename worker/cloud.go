package worker

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cloud"
	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cloud/aws/provider"
	"github.com/slipway-eks/slipway/internal/connect"
)

// Cloud chooses the provider behind the cloud controllers.
type Cloud struct {
	// Provider is a registered one's name. The default is aws.
	Provider string `json:"provider"`
	// Config is the path of the provider's settings, if it has any.
	Config string `json:"config"`
}

// providers is the registry. Each entry reads its own settings, and makes no call.
func providers(aws *awscloud.Pool) map[string]func(settings []byte) (cloud.Connector, error) {
	return map[string]func([]byte) (cloud.Connector, error){
		"aws": func(settings []byte) (cloud.Connector, error) {
			return provider.Configure(aws, settings, connect.ReadOwnSecret)
		},
	}
}

func (c Cloud) open(aws *awscloud.Pool) (cloud.Connector, error) {
	registered := providers(aws)
	open, known := registered[c.Provider]
	if !known {
		return nil, api.Invalid(api.Problem{Field: "cloud.provider", Message: fmt.Sprintf(
			"there is no cloud provider %q; there is %s", c.Provider, strings.Join(slices.Sorted(maps.Keys(registered)), ", "))})
	}
	var settings []byte
	if c.Config != "" {
		var err error
		if settings, err = os.ReadFile(c.Config); err != nil {
			return nil, api.Invalid(api.Problem{Field: "cloud.config", Message: err.Error()})
		}
	}
	connect, err := open(settings)
	if err != nil {
		return nil, api.Invalid(api.Problem{File: c.Config, Message: err.Error()})
	}
	return connect, nil
}
