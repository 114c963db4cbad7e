package awsfront

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const cloudTrailType = "AWS API Call via CloudTrail"

// trail stands in for a CloudTrail trail that logs every account's writes. moto matches the rules and fills the queues.
type trail struct {
	moto   *moto
	faults *Faults
	work   *background

	mu sync.Mutex
	// listening has the places in which a rule has asked for its events, which spares all others the calls.
	listening map[scope]bool
	// delivered is closed, and replaced, after each event.
	delivered chan struct{}
}

func newTrail(f *Front) *trail {
	return &trail{moto: f.moto, faults: f.Faults, work: f.work, listening: map[scope]bool{}, delivered: make(chan struct{})}
}

// note sends the event of a call. The region of a call to IAM or Route53 is the global one already.
func (t *trail) note(c *call, status int) {
	t.mu.Lock()
	if c.action == "PutRule" && bytes.Contains(c.body, []byte(cloudTrailType)) {
		t.listening[c.scope] = true
	}
	listening := t.listening[c.scope]
	t.mu.Unlock()
	// What is done to messages is no management event.
	if !listening || !c.writes() || strings.Contains(c.action, "Message") || t.faults.take(NoTrail, c) != nil {
		return
	}
	delays := []time.Duration{operationTime}
	if late := t.faults.take(LateEvents, c); late != nil {
		delays = []time.Duration{late.Delay, 2 * late.Delay}
	}
	entries := eventOf(c, status)
	for _, delay := range delays {
		t.work.wg.Go(func() {
			if sleep(t.work.ctx, delay) {
				t.deliver(c.scope, entries)
			}
		})
	}
}

// eventOf gives the parameters flat, and a path's parts as a list, where CloudTrail has a shape for each call.
func eventOf(c *call, status int) []byte {
	parameters := paramsOf(c).values
	parameters["path"] = slices.DeleteFunc(strings.Split(c.request.URL.EscapedPath(), "/"), func(part string) bool { return part == "" })
	detail := struct {
		ID         string              `json:"eventID"`
		Time       time.Time           `json:"eventTime"`
		Source     string              `json:"eventSource"`
		Name       string              `json:"eventName"`
		Identity   map[string]string   `json:"userIdentity"`
		Agent      string              `json:"userAgent"`
		Parameters map[string][]string `json:"requestParameters"`
		Category   string              `json:"eventCategory"`
		Error      string              `json:"errorCode,omitempty"`
	}{newID(), time.Now().UTC(), c.service + ".amazonaws.com", c.action, map[string]string{"arn": c.caller.callerARN()}, c.request.UserAgent(), parameters, "Management", ""}
	if status >= http.StatusBadRequest {
		detail.Error = http.StatusText(status)
	}
	// Text always encodes.
	text, _ := json.Marshal(detail)
	entries, _ := json.Marshal(map[string][]map[string]string{"Entries": {{"Source": "aws." + c.service, "DetailType": cloudTrailType, "Detail": string(text)}}})
	return entries
}

func (t *trail) deliver(at scope, entries []byte) {
	header := http.Header{"Content-Type": {"application/x-amz-json-1.1"}, "X-Amz-Target": {"AWSEvents.PutEvents"}}
	_, _ = t.moto.post(t.work.ctx, at, serviceEvents, header, entries) // Delivery is best effort at AWS too.
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.delivered)
	t.delivered = make(chan struct{})
}

// receive does the waiting of a long poll, during which moto would serve nobody else.
func (t *trail) receive(ctx context.Context, c *call) (*reply, error) {
	var asked map[string]json.RawMessage
	var seconds time.Duration
	if json.Unmarshal(c.body, &asked) != nil || json.Unmarshal(asked["WaitTimeSeconds"], &seconds) != nil {
		return t.moto.send(ctx, c)
	}
	delete(asked, "WaitTimeSeconds")
	quick := *c
	quick.body, _ = json.Marshal(asked) // It was just decoded.
	for timeUp := time.After(seconds * time.Second); ; {
		t.mu.Lock()
		delivered := t.delivered
		t.mu.Unlock()
		answer, err := t.moto.send(ctx, &quick)
		if err != nil || answer.status != http.StatusOK || bytes.Contains(answer.body, []byte("ReceiptHandle")) {
			return answer, err
		}
		select {
		case <-delivered:
		case <-timeUp:
			return answer, nil
		case <-c.request.Context().Done():
			return answer, nil
		}
	}
}
