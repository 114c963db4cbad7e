package helm

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	helmregistry "helm.sh/helm/v3/pkg/registry"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/slipway-eks/slipway/api"
)

const maxManifestBytes = 4 << 20

// pull gets a chart from an OCI registry. Helm's own client is not used because
// it takes no context, and reads the user's Docker configuration, which can name
// programs to run.
func (s *store) pull(ctx context.Context, location *url.URL, tag string) ([]byte, error) {
	reference := registry.Reference{Registry: location.Host, Repository: strings.TrimPrefix(location.Path, "/"), Reference: tag}
	if err := reference.Validate(); err != nil || tag == "" {
		return nil, api.Errorf(api.Failed, "%s is not a valid OCI reference with a tag", reference)
	}
	settings := s.hosts.registry(reference.Host())
	transport, username := s.hosts, settings.Username
	if username == "" && s.config.Login != nil {
		var password string
		var err error
		if username, password, err = s.config.Login(ctx, hostKey(reference.Host())); err != nil {
			return nil, err
		}
		transport = s.hosts.withLogin(reference.Host(), auth.Credential{Username: username, Password: password})
	}
	client := &auth.Client{Client: transport.client(), Cache: auth.NewCache()}
	if username != "" {
		client.Credential = auth.StaticCredential(reference.Host(), auth.Credential{Username: wantCredentials, Password: wantCredentials})
	}
	repository := &remote.Repository{Client: client, Reference: reference, PlainHTTP: settings.PlainHTTP}
	archive, err := pullChartLayer(ctx, repository, tag)
	if err != nil {
		return nil, registryError(reference, err)
	}
	return archive, nil
}

func pullChartLayer(ctx context.Context, repository *remote.Repository, tag string) ([]byte, error) {
	descriptor, body, err := repository.FetchReference(ctx, tag)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	if descriptor.Size > maxManifestBytes {
		return nil, tooLarge("the manifest", maxManifestBytes)
	}
	encoded, err := content.ReadAll(body, descriptor)
	if err != nil {
		return nil, err
	}
	var manifest ocispec.Manifest
	if err := json.Unmarshal(encoded, &manifest); err != nil {
		return nil, api.Errorf(api.Failed, "the registry's manifest is malformed: %v", err)
	}
	for _, layer := range manifest.Layers {
		if layer.MediaType != helmregistry.ChartLayerMediaType && layer.MediaType != helmregistry.LegacyChartLayerMediaType {
			continue
		}
		if layer.Size > maxArchiveBytes {
			return nil, tooLarge("the chart", maxArchiveBytes)
		}
		return content.FetchAll(ctx, repository.Blobs(), layer)
	}
	return nil, api.Errorf(api.Failed, "the artifact is not a Helm chart: check that the repository holds charts, not images")
}

func registryError(reference registry.Reference, err error) error {
	if response, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return statusError(response.URL, response.StatusCode)
	}
	switch {
	case errors.Is(err, errdef.ErrNotFound):
		return api.Errorf(api.NotFound, "the registry does not have %s: check the chart's name and version", reference)
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return accessDenied(&url.URL{Host: reference.Host()}, "the registry asks for credentials")
	case errors.Is(err, content.ErrMismatchedDigest):
		return api.Errorf(api.Failed, "the download does not match its digest: the registry is damaged or has been tampered with")
	default:
		return requestError(reference.Host(), err)
	}
}
