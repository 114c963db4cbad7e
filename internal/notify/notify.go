// Package notify delivers notifications to webhooks. A webhook's URL is a secret, so no error holds any part of it.
package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-eks/slipway/api"
)

// Format is the shape of a webhook's body.
type Format string

// The formats.
const (
	FormatJSON  Format = "json"
	FormatSlack Format = "slack"
)

// Target is one webhook, and what it is to hear of.
type Target struct {
	// Name stands for it in Temporal, logs and metrics.
	Name string `json:"name"`
	// One of URL and URLFile is set. Files are read at each delivery, so they can be rotated.
	URL     string `json:"url,omitempty"`
	URLFile string `json:"urlFile,omitempty"`
	// Format is json by default.
	Format Format `json:"format,omitempty"`
	// SecretFile holds the key that signs JSON, as Standard Webhooks does.
	SecretFile string `json:"secretFile,omitempty"`
	// Select and Reasons narrow what it hears of.
	Select  api.Labels               `json:"select,omitempty"`
	Reasons []api.NotificationReason `json:"reasons,omitempty"`
}

// Targets are a worker's.
type Targets []Target

// Validate also reads the files.
func (ts Targets) Validate() error {
	var faults []error
	for i, target := range ts {
		fail := func(format string, args ...any) {
			faults = append(faults, fmt.Errorf("notifications[%d]: %s", i, fmt.Sprintf(format, args...)))
		}
		if !api.IsPoolName(target.Name) || slices.ContainsFunc(ts[:i], func(other Target) bool { return other.Name == target.Name }) {
			fail("name must be a DNS label that no other has")
		}
		if _, err := target.address(); err != nil {
			fail("%v", err)
		}
		switch _, err := target.key(); {
		case target.Format == FormatSlack:
		case target.Format != "" && target.Format != FormatJSON:
			fail("format must be json or slack, not %.80q", target.Format)
		case err != nil:
			fail("%v", err)
		}
		for _, reason := range target.Reasons {
			if !slices.Contains(api.NotificationReasons(), reason) {
				fail("the reason %.80q is not one of %s", reason, api.NotificationReasons())
			}
		}
	}
	return errors.Join(faults...)
}

// Route names the targets that want a reason, for any of some sets of labels.
func (ts Targets) Route(reason api.NotificationReason, labels []api.Labels) (names []string) {
	for _, target := range ts {
		if (len(target.Reasons) == 0 || slices.Contains(target.Reasons, reason)) &&
			slices.ContainsFunc(labels, func(each api.Labels) bool { return each.Match(target.Select) }) {
			names = append(names, target.Name)
		}
	}
	return names
}

func readTrimmed(field, path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		// The path is left out, since it may be the secret itself by mistake.
		return "", fmt.Errorf("%s cannot be read: %w", field, errors.Unwrap(err))
	}
	return strings.TrimSpace(strings.TrimPrefix(string(data), "\uFEFF")), nil
}

func (t Target) address() (address string, err error) {
	if address = t.URL; (t.URL == "") == (t.URLFile == "") {
		return "", errors.New("set one of url and urlFile")
	}
	if t.URLFile != "" {
		if address, err = readTrimmed("urlFile", t.URLFile); err != nil {
			return "", err
		}
	}
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return "", errors.New("the URL must start with https:// or http://")
	}
	return address, nil
}

func (t Target) key() ([]byte, error) {
	const shortest = 16
	if t.SecretFile == "" {
		return nil, errors.New("secretFile is required, to sign the JSON")
	}
	secret, err := readTrimmed("secretFile", t.SecretFile)
	if err != nil {
		return nil, err
	}
	key := []byte(secret)
	if encoded, found := strings.CutPrefix(secret, "whsec_"); found {
		key, err = base64.StdEncoding.DecodeString(encoded)
	}
	if err != nil || len(key) < shortest {
		return nil, fmt.Errorf("secretFile must hold %d bytes or more: as they are, or as whsec_ and their base64", shortest)
	}
	return key, nil
}

// Deliver makes one attempt. Its error is an [*api.Error] if another would not help.
func (ts Targets) Deliver(ctx context.Context, name string, notification api.Notification) error {
	at := slices.IndexFunc(ts, func(target Target) bool { return target.Name == name })
	if at < 0 {
		return fmt.Errorf("this worker's configuration has no notifications named %s", name)
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	request, err := ts[at].request(ctx, notification)
	if err != nil {
		return fmt.Errorf("the webhook %s: %w", name, err)
	}
	// A redirect would turn the POST into a GET, or take the body to another host.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("the webhook %s %s", name, describe(err))
	}
	_ = response.Body.Close() // Nothing in it is read.
	switch code := response.StatusCode; {
	case code < http.StatusMultipleChoices:
		return nil
	case code >= http.StatusInternalServerError || code == http.StatusRequestTimeout || code == http.StatusTooManyRequests:
		return fmt.Errorf("the webhook %s answers with status %d", name, code)
	default:
		return api.Errorf(api.Refused, "the webhook %s answers with status %d", name, code)
	}
}

// describe stands in for the error's own text, which names the host.
func describe(err error) string {
	_, unresolved := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case unresolved:
		return "has a host that does not resolve"
	case untrusted:
		return "has a certificate that is not trusted"
	case errors.Is(err, context.DeadlineExceeded):
		return "does not answer in time"
	default:
		return "cannot be reached"
	}
}

func (t Target) request(ctx context.Context, notification api.Notification) (*http.Request, error) {
	address, err := t.address()
	if err != nil {
		return nil, err
	}
	body, err := t.body(notification)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("its URL cannot be used")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Webhook-Id", notification.ID)
	if t.Format == FormatSlack {
		return request, nil
	}
	key, err := t.key()
	sent, signer := strconv.FormatInt(time.Now().Unix(), 10), hmac.New(sha256.New, key)
	signer.Write(fmt.Appendf(nil, "%s.%s.%s", notification.ID, sent, body))
	request.Header.Set("Webhook-Timestamp", sent)
	request.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(signer.Sum(nil)))
	return request, err
}

func (t Target) body(notification api.Notification) ([]byte, error) {
	if t.Format != FormatSlack {
		return json.Marshal(notification)
	}
	subject := cmp.Or(notification.Cluster, "rollout "+notification.Rollout)
	// Slack reads what is in angle brackets as a mention or a link.
	text := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(fmt.Sprintf("%s, %s: %s", subject, notification.Reason, notification.Message))
	return json.Marshal(struct {
		Text     string `json:"text"`
		Markdown bool   `json:"mrkdwn"`
	}{Text: text})
}
