package harness

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"

	"github.com/stretchr/testify/require"

	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/iampolicy"
)

// Root is the folder of the module.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// WorkerPolicies reads the IAM policies that ship for the worker, by file name.
func WorkerPolicies(t require.TestingT) map[string]iampolicy.Document {
	policies := map[string]iampolicy.Document{}
	for _, path := range Must(filepath.Glob(filepath.Join(Root(), "deploy", "iam", "*.json")))(t) {
		var policy struct{ Statement iampolicy.Document }
		require.NoError(t, json.Unmarshal(Must(os.ReadFile(path))(t), &policy), path)
		policies[filepath.Base(path)] = policy.Statement
	}
	return policies
}

// AllowedActions are all that those policies name.
func AllowedActions(t require.TestingT) map[string]bool {
	allowed := map[string]bool{}
	for _, policy := range WorkerPolicies(t) {
		for _, statement := range policy {
			for _, action := range statement.Action {
				allowed[action] = true
			}
		}
	}
	return allowed
}

// checkPolicy ends every test: the sandbox enforces no IAM, so this is what notices a call that AWS would deny.
func (w *World) checkPolicy() {
	allowed := AllowedActions(w.T)
	for _, call := range Must(w.RequestsIn(context.Background(), w.ID))(w.T) {
		if action := call.Service + ":" + call.Action; call.App == awscloud.AppID && !allowed[action] {
			w.T.Errorf("Slipway called %s, which no policy in deploy/iam allows", action)
			allowed[action] = true
		}
	}
}
