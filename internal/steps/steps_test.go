package steps

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/cluster"
)

func TestEveryActionOfEveryBlueprintHasOneHandler(t *testing.T) {
	keda := cluster.Addon{
		CatalogEntry: cluster.CatalogEntry{Name: "keda", Identity: &cluster.Identity{}, Releases: []cluster.Release{{Name: "keda"}}},
		Credentials:  cluster.Credentials{PodIdentity: true},
	}
	record, found := cluster.Record{Zones: []string{"a"}, Spec: api.Spec{NodeGroups: []api.NodeGroup{{Name: "system"}}}}, cluster.Infrastructure{}
	want := cluster.Mirrored{Desired: cluster.Desired{Record: record}}
	taken := cluster.Record{Takeover: &cluster.Takeover{}}
	wide := cluster.Record{Zones: record.Zones, Spec: api.Spec{
		Network: api.Network{IPFamily: api.IPv6, VPCEndpoints: []string{"s3"}}, Endpoint: api.Endpoint{PrivateCIDRs: []string{"10.0.0.0/8"}}, AutoMode: true, Drift: api.Drift{Events: true},
		NodeGroups: []api.NodeGroup{{PolicyARNs: []string{"a"}}}, NodePools: []api.NodePool{{Image: api.NodeImage{Family: api.ImageBottlerocket}}},
		FargateProfiles: []api.FargateProfile{{}}, EKSAddons: []api.EKSAddon{{}}, Identities: []api.Identity{{Via: api.ViaIRSA}},
		Access: api.Access{Mode: api.AuthenticateAPI, Entries: []api.AccessEntry{{}}, IdentityProvider: &api.IdentityProvider{}},
	}}.Derive()
	all := []*blueprint.Blueprint{
		blueprint.Build(want, found), blueprint.Build(cluster.Mirrored{Desired: cluster.Desired{Record: wide}}, found),
		blueprint.Build(cluster.Mirrored{Desired: cluster.Desired{Record: cluster.Record{Spec: api.Spec{Mode: api.ModeImported}}}}, found),
		blueprint.Build(cluster.Mirrored{Desired: cluster.Desired{Record: taken}}, found),
		blueprint.Install(record, found, cluster.Install{Addon: keda}),
		blueprint.Install(wide, found, cluster.Install{Addon: cluster.Addon{CatalogEntry: cluster.CatalogEntry{Name: api.AddonAWSAuth}}}),
		blueprint.Remove(record, found, cluster.Removal{Addon: keda}),
		blueprint.Drain(record, found, nil, nil), blueprint.Destroy(record, found, cluster.Teardown{}, nil), blueprint.Detach(record, found, nil),
		blueprint.FindStages(record, found, cluster.Upgrade{}), blueprint.Sleep(want, found), blueprint.Wake(record, found, nil, false),
		blueprint.Stage(want, found, cluster.Upgrade{Undo: true}, cluster.Stage{Kind: cluster.StageKarpenterNodes}),
	}
	for _, kind := range []cluster.StageKind{
		cluster.StagePreflight, cluster.StageControlPlane, cluster.StageEKSAddons, cluster.StageNodeGroupRoll, cluster.StageKarpenterNodes,
	} {
		all = append(all, blueprint.Stage(want, found, cluster.Upgrade{}, cluster.Stage{Kind: kind}))
	}
	// The cluster's workflow runs these itself.
	used := []blueprint.ActionName{"SurveyCluster", "StopWatcher", "DoubtRecords"}
	for _, b := range all {
		for _, step := range b.Steps {
			if !slices.Contains(used, step.Action) {
				used = append(used, step.Action)
			}
		}
	}
	assert.ElementsMatch(t, used, append(Actions(), "AwaitSyncs"), "only that one needs Temporal, so package activities has it")
}

func TestWhatAFailureDoesToAPlan(t *testing.T) {
	const infrastructure, reachability = blueprint.SubjectInfrastructure, blueprint.SubjectReachability
	type outcome struct {
		state       blueprint.State
		level       api.FindingLevel
		fault, ends bool
	}
	for _, row := range []struct {
		subject string
		action  blueprint.ActionName
		failure api.ErrorType
		want    outcome
	}{
		{infrastructure, "EnsureNodeGroup", api.QuotaExceeded, outcome{blueprint.Done, api.FindingWarning, true, false}},
		{infrastructure, "EnsureEKSAddon", api.Failed, outcome{blueprint.Done, api.FindingWarning, true, false}},
		{infrastructure, "EnsureControlPlane", api.Failed, outcome{blueprint.Undone, api.FindingWarning, true, false}},
		{infrastructure, "EnsureNodeGroup", api.Conflict, outcome{blueprint.Undone, api.FindingBlocker, true, true}},
		{reachability, "AwaitAPIServer", api.AccessDenied, outcome{blueprint.Undone, api.FindingWarning, true, false}},
		{"keda", "EnsureRelease", api.NotFound, outcome{blueprint.Done, api.FindingWarning, false, false}},
		{"keda", "EnsurePodIdentity", api.Conflict, outcome{blueprint.Done, api.FindingBlocker, false, false}},
	} {
		w, step := &walk{failed: map[string]bool{}}, blueprint.Step{Subject: row.subject, Action: row.action}
		state, err := w.judge(step, api.Errorf(row.failure, "first"))
		_, _ = w.judge(step, api.Errorf(row.failure, "second"))
		assert.Equal(t, []api.Finding{{Check: row.subject, Level: row.want.level, Message: "first"}}, w.Findings, row)
		assert.Equal(t, row.want, outcome{state, row.want.level, w.Fault != nil, err != nil}, row)
	}
	both := &walk{failed: map[string]bool{}}
	_, _ = both.judge(blueprint.Step{Subject: reachability}, api.Errorf(api.Unavailable, "no answer"))
	_, _ = both.judge(blueprint.Step{Subject: infrastructure}, api.Errorf(api.Failed, "degraded"))
	assert.Equal(t, "degraded", both.Fault.Message)
	for _, failure := range []error{errors.New("a lost reply"), api.Errorf(api.CredentialsUnavailable, "expired")} {
		_, err := (&walk{}).judge(blueprint.Step{Subject: "keda"}, failure)
		assert.Equal(t, failure, err, "Temporal tries again")
	}
}
