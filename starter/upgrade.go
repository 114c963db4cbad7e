package starter

import (
	"cmp"
	"context"

	"github.com/slipway-eks/slipway/api"
)

// Upgrade asks for a newer Kubernetes version, newer addons or newer node images. With none, it carries on an upgrade that has stopped.
type Upgrade struct {
	To api.Version
	// Addons moves addons to the worker's catalog. A higher version does so too.
	Addons bool
	// NodeImage moves the nodes to the newest images of their version.
	NodeImage bool
	// Undo takes the cluster back to the version before its control plane's, and goes with nothing else.
	Undo bool
	api.Attribution
	// IgnoreFindings holds the ids of findings that are not to block it.
	IgnoreFindings []string
}

// Upgrade changes nothing else in the cluster's spec, and waits until the last stage has passed its gate.
func (c *Client) Upgrade(ctx context.Context, name string, upgrade Upgrade) (api.Status, error) {
	request, err := c.UpgradeRequest(ctx, name, upgrade)
	if err != nil {
		return api.Status{}, err
	}
	return c.Apply(ctx, request)
}

// UpgradeRequest makes the request for [Client.Plan] or [Client.StartApply]. It holds only while the stored spec stays as it is.
func (c *Client) UpgradeRequest(ctx context.Context, name string, upgrade Upgrade) (api.ApplyRequest, error) {
	status, err := c.Status(ctx, name)
	switch {
	case err != nil:
		return api.ApplyRequest{}, err
	case upgrade.Undo && (upgrade.To != "" || upgrade.Addons || upgrade.NodeImage), upgrade.NodeImage && upgrade.To != "":
		return api.ApplyRequest{}, api.Errorf(api.InvalidSpec, "an undo goes with no other upgrade, and a new version brings the newest node images by itself")
	case (upgrade.To != "" || upgrade.Undo) && status.Mode == api.ModeImported:
		return api.ApplyRequest{}, api.Errorf(api.Refused, "%s is imported, and its version is its owner's to change: Slipway upgrades only its own addons there", name)
	case upgrade.Undo && status.Upgrade != nil && status.Upgrade.Undo:
	case upgrade.Undo:
		upgrade.To = status.Version.Previous()
	case upgrade.To == "" && !upgrade.Addons && !upgrade.NodeImage && status.Upgrade == nil:
		return api.ApplyRequest{}, api.Errorf(api.InvalidSpec, "%s has no upgrade to carry on: name a version (--to), or ask for newer addons (--addons) or images (--node-image)", name)
	}
	stored, err := queryCluster[api.Spec](ctx, c, name, api.QuerySpec)
	stored.Version = cmp.Or(upgrade.To, stored.Version)
	return api.ApplyRequest{
		Spec: stored, ExpectedGeneration: &status.Generation, UpgradeAddons: upgrade.Addons, IgnoreFindings: upgrade.IgnoreFindings,
		UpgradeNodeImage: upgrade.NodeImage, UndoUpgrade: upgrade.Undo, Attribution: upgrade.Attribution,
	}, err
}
