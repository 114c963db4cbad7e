package notify

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
)

func secretFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestJSONIsSignedAndSlackGetsOnlyText(t *testing.T) {
	var header http.Header
	var body []byte
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		header = r.Header
		body, _ = io.ReadAll(r.Body)
	}))
	defer server.Close()
	const key = "0123456789abcdef"
	targets := Targets{
		{Name: "hook", URL: server.URL, SecretFile: secretFile(t, "whsec_"+base64.StdEncoding.EncodeToString([]byte(key))+"\r\n")},
		{Name: "chat", URLFile: secretFile(t, server.URL+"\n"), Format: FormatSlack},
	}
	require.NoError(t, targets.Validate())
	sent := api.Notification{ID: "n1", Reason: api.NotifyDegraded, Cluster: "prod", Message: "<!channel> & co"}

	require.NoError(t, targets.Deliver(t.Context(), "hook", sent))
	signer := hmac.New(sha256.New, []byte(key))
	signer.Write([]byte("n1." + header.Get("Webhook-Timestamp") + "." + string(body)))
	assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(signer.Sum(nil)), header.Get("Webhook-Signature"))
	var received api.Notification
	require.NoError(t, json.Unmarshal(body, &received))
	assert.Equal(t, sent, received)

	require.NoError(t, targets.Deliver(t.Context(), "chat", sent))
	assert.JSONEq(t, `{"text": "prod, Degraded: &lt;!channel&gt; &amp; co", "mrkdwn": false}`, string(body))
}

func TestFailuresSayWhetherToTryAgainAndNeverWhere(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.URL.Query().Get("code"))
		w.Header().Set("Location", "/?code=200")
		w.WriteHeader(code)
	}))
	deliver := func(code string) error {
		err := Targets{{Name: "chat", URL: server.URL + "/T0KEN?code=" + code, Format: FormatSlack}}.Deliver(t.Context(), "chat", api.Notification{})
		require.Error(t, err, code)
		assert.NotRegexp(t, `T0KEN|127\.0`, err.Error())
		return err
	}
	for code, kind := range map[string]api.ErrorType{"500": "", "429": "", "404": api.Refused, "302": api.Refused} {
		assert.Equal(t, kind, api.TypeOf(deliver(code)), code)
	}
	server.Close()
	assert.Empty(t, api.TypeOf(deliver("200")))
}

func TestRouteAndValidate(t *testing.T) {
	targets := Targets{{Name: "all"}, {Name: "prod", Select: api.Labels{"env": "prod"}}, {Name: "pager", Reasons: []api.NotificationReason{api.NotifyDegraded}}}
	assert.Equal(t, []string{"all", "pager"}, targets.Route(api.NotifyDegraded, []api.Labels{nil}))
	assert.Equal(t, []string{"all", "prod"}, targets.Route(api.NotifyRolloutEnded, []api.Labels{{"env": "dev"}, {"env": "prod"}}))

	err := Targets{
		{Name: "a", URL: "hooks.example.com/T0KEN", Format: FormatSlack}, {Name: "a", URL: "https://example.com", Reasons: []api.NotificationReason{"Down"}},
		{Name: "b", URL: "https://example.com", SecretFile: secretFile(t, "short")},
	}.Validate()
	for _, want := range []string{"[0]: the URL must start", "[1]: name must", "[1]: secretFile is required", `"Down" is not one of`, "[2]: secretFile must hold 16"} {
		assert.ErrorContains(t, err, want)
	}
	assert.NotContains(t, err.Error(), "T0KEN")
}
