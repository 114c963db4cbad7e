package starter

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/spec/suggest"
)

// admissionTimeout bounds the judging of a request, which may call AWS, the cluster and a chart repository.
const admissionTimeout = 5 * time.Minute

// Addons returns a cluster's addons, and the rest of the catalog as NotInstalled.
func (c *Client) Addons(ctx context.Context, cluster string) ([]api.AddonStatus, error) {
	list, err := queryExisting[api.AddonList](ctx, c, cluster, api.QueryAddons)
	return list.Addons, err
}

// Addon returns one of [Client.Addons], with its configuration.
func (c *Client) Addon(ctx context.Context, cluster, name string) (api.AddonDetail, error) {
	detail, err := queryExisting[api.AddonDetail](ctx, c, cluster, api.QueryAddon, api.AddonQuery{Name: name})
	// An earlier release's worker gives an empty answer for an unknown name. If it is the cluster that is missing, the next call says so.
	if unknown := api.TypeOf(err) == api.NotFound || err == nil && detail.Name == ""; !unknown {
		return detail, err
	}
	addons, err := c.Addons(ctx, cluster)
	if err != nil {
		return api.AddonDetail{}, err
	}
	var names []string
	for _, addon := range addons {
		names = append(names, addon.Name)
	}
	if meant := suggest.Closest(name, names); meant != "" {
		return api.AddonDetail{}, api.Errorf(api.NotFound, "%s has no addon %.80q; did you mean %q?", cluster, name, meant)
	}
	return api.AddonDetail{}, api.Errorf(api.NotFound, `%s has no addon %.80q; "slipway addon list %[1]s" shows the ones that there are`, cluster, name)
}

// InstallAddon adds an addon to a cluster's spec. [Client.Await] waits for the work.
func (c *Client) InstallAddon(ctx context.Context, cluster string, request api.AddonRequest) (api.Accepted, error) {
	return c.update(ctx, cluster, api.UpdateInstallAddon, request)
}

// ConfigureAddon changes an addon in a cluster's spec. [Client.Await] waits for the work.
func (c *Client) ConfigureAddon(ctx context.Context, cluster string, request api.AddonRequest) (api.Accepted, error) {
	return c.update(ctx, cluster, api.UpdateConfigureAddon, request)
}

// DeleteAddon removes an addon from a cluster's spec. [Client.Await] waits for the work.
func (c *Client) DeleteAddon(ctx context.Context, cluster string, request api.DeleteAddonRequest) (api.Accepted, error) {
	return c.update(ctx, cluster, api.UpdateDeleteAddon, request)
}

// update asks for the status first, since an Update that waits for a worker cannot be withdrawn.
func (c *Client) update(ctx context.Context, cluster, name string, request any) (api.Accepted, error) {
	if err := c.CheckWorker(ctx); err != nil {
		return api.Accepted{}, err
	}
	if _, err := c.Status(ctx, cluster); err != nil {
		return api.Accepted{}, err
	}
	start, id := time.Now(), rand.Text()
	for pause := pollInterval; ; pause = min(2*pause, slowestPoll) {
		accepted, err := c.send(ctx, cluster, name, id, request)
		rejection, rejected := errors.AsType[*temporal.ApplicationError](err)
		switch {
		case err == nil:
			return accepted, nil
		case rejected && rejection.Type() == api.Busy:
			id = rand.Text()
		case !c.crowdedOut(ctx, cluster, err):
			return api.Accepted{}, c.updateFailure(ctx, cluster, err)
		}
		if time.Since(start) > admissionTimeout {
			return api.Accepted{}, api.Errorf(api.Unavailable, "%s has been too busy to answer the request for %s: check its status, and try again", cluster, admissionTimeout)
		}
		if err := sleep(ctx, pause); err != nil {
			return api.Accepted{}, err
		}
	}
}

// crowdedOut reports whether the server has too many Updates in flight. The SDK tries such a call again until its time is up, so
// that looks like silence from a workflow that still answers queries. The Update's id makes it safe to send again.
func (c *Client) crowdedOut(ctx context.Context, cluster string, err error) bool {
	if is[*client.WorkflowUpdateServiceTimeoutOrCanceledError](err) {
		_, err := c.Status(ctx, cluster)
		return err == nil
	}
	return is[*serviceerror.ResourceExhausted](err)
}

func (c *Client) send(ctx context.Context, cluster, name, id string, request any) (api.Accepted, error) {
	pickUp, cancel := context.WithTimeout(ctx, c.WorkerTimeout)
	defer cancel()
	handle, err := c.temporal.UpdateWorkflow(pickUp, client.UpdateWorkflowOptions{
		WorkflowID: api.ClusterWorkflowID(cluster), UpdateName: name, UpdateID: id, Args: []any{request},
		WaitForStage: client.WorkflowUpdateStageAccepted,
	})
	var accepted api.Accepted
	if err == nil {
		admission, cancel := context.WithTimeout(ctx, admissionTimeout)
		defer cancel()
		err = handle.Get(admission, &accepted)
	}
	return accepted, err
}

func (c *Client) updateFailure(ctx context.Context, cluster string, err error) error {
	switch {
	case is[*serviceerror.NotFound](err):
		return c.absent(ctx, cluster)
	case is[*temporal.ApplicationError](err) || is[*temporal.ActivityError](err):
		return workflowFailure(api.ClusterWorkflowID(cluster), err)
	case is[*client.WorkflowUpdateServiceTimeoutOrCanceledError](err):
		err = errors.Join(err, context.DeadlineExceeded)
	}
	if err = c.unanswered(ctx, api.ClusterWorkflowID(cluster), err); api.TypeOf(err) != api.Unavailable {
		return err
	}
	return api.Errorf(api.Unavailable, "%v\nThe cluster may still take the request: check its status.", err)
}
