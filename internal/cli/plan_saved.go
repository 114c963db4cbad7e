package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/cluster"
	"github.com/slipway-eks/slipway/starter"
)

const savedPlanKind = "Plan"

// savedPlans is the file of plan --out. Later releases read it, so it only gains fields.
type savedPlans struct {
	APIVersion string      `json:"apiVersion"`
	Kind       string      `json:"kind"`
	Clusters   []savedPlan `json:"clusters"`
}

type savedPlan struct {
	Request api.ApplyRequest `json:"request"`
	Plan    api.Plan         `json:"plan"`
}

func savePlans(path string, proposals []proposal) error {
	saved := savedPlans{APIVersion: api.SpecAPIVersion, Kind: savedPlanKind}
	for _, p := range proposals {
		saved.Clusters = append(saved.Clusters, savedPlan{p.request, p.plan})
	}
	var text bytes.Buffer
	if err := writeJSON(&text, saved); err != nil {
		return err
	}
	// Only its owner reads it, since it holds the specs with their values.
	if err := os.WriteFile(path, text.Bytes(), 0o600); err != nil {
		return fmt.Errorf("saving the plan: %w", err)
	}
	return nil
}

// discardSavedPlan keeps an earlier plan from being applied in place of one that fails. Any other file stays.
func discardSavedPlan(path string) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		if _, err := readPlans(path); err == nil {
			return os.Remove(path)
		}
	}
	return nil
}

func readPlans(path string) (saved savedPlans, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = cluster.DecodeWhole(data, &saved)
	}
	if errors.Is(err, cluster.ErrNewer) {
		err = errors.New("it has fields that this release does not know")
	}
	if err == nil && (saved.Kind != savedPlanKind || saved.APIVersion != api.SpecAPIVersion || len(saved.Clusters) == 0) {
		err = errors.New("it is some other JSON")
	}
	if err != nil {
		return saved, api.Invalid(api.Problem{File: path, Message: `cannot be read as the file of "slipway plan --out": ` + err.Error()})
	}
	return saved, nil
}

// runSaved plans again, and applies nothing unless every cluster is where its plan found it.
func (a *applier) runSaved(path string, allowDelete bool) error {
	saved, err := readPlans(path)
	if err != nil {
		return err
	}
	var requests []api.ApplyRequest
	for _, each := range saved.Clusters {
		request := each.Request
		request.ExpectedGeneration, request.ExpectedID, request.ExpectedCatalog = &each.Plan.Generation, each.Plan.ID, each.Plan.Catalog
		request.AllowDelete = request.AllowDelete || allowDelete
		requests = append(requests, request)
	}
	ctx := a.cmd.Context()
	a.confirm.yes = true
	return withClient(ctx, func(client *starter.Client) error {
		var failures clusterErrors
		proposals := propose(ctx, client.Plan, requests)
		for i, p := range proposals {
			failures.add(p.request.Spec.Name, len(proposals), cmp.Or(p.err, beyond(saved.Clusters[i].Plan, p.plan), p.refusal(true)))
		}
		if err := failures.orNil(); err != nil {
			notef(a.cmd, "Nothing was changed.")
			return err
		}
		return a.carryOut(ctx, client, proposals)
	})
}

// beyond fails if a fresh plan does something that the saved one does not. It may do less, as after a repair of drift.
func beyond(saved, fresh api.Plan) error {
	known := map[api.Change]bool{}
	for _, change := range saved.Changes {
		change.Diff = ""
		known[change] = true
	}
	var news []string
	for _, change := range fresh.Changes {
		if change.Diff = ""; !known[change] {
			news = append(news, changeText(change))
		}
	}
	for _, stage := range fresh.Stages {
		if !slices.Contains(saved.Stages, stage) {
			news = append(news, "  the stage "+stage.Name+"\n")
		}
	}
	if len(news) == 0 {
		return nil
	}
	return api.Errorf(api.Conflict, "the cluster has moved on since the plan was saved, so plan it again. This is new:\n%s", strings.TrimRight(strings.Join(news, ""), "\n"))
}
