package trail

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	awscloud "github.com/slipway-eks/slipway/internal/cloud/aws"
	"github.com/slipway-eks/slipway/internal/cluster"
)

// event is a write in AWS.
type event struct {
	place
	// global says that it concerns the clusters of every region.
	global   bool
	marks    []cluster.Mark
	by       string
	received time.Time
}

// parse reports false for a call that has failed, for one of Slipway's own, and for what is no event of CloudTrail's.
func parse(at place, body string) (_ event, foreign bool) {
	var message struct {
		Detail struct {
			EventSource, UserAgent, ErrorCode string
			RequestParameters                 json.RawMessage
			UserIdentity                      struct{ ARN, InvokedBy string }
		}
	}
	err := json.Unmarshal([]byte(body), &message)
	call := message.Detail
	isOwn := slices.Contains(strings.Fields(strings.Trim(call.UserAgent, "[]")), "app/"+awscloud.AppID)
	if err != nil || call.EventSource == "" || call.ErrorCode != "" || isOwn {
		return event{}, false
	}
	service, _, _ := strings.Cut(call.EventSource, ".")
	return event{
		place: at, received: time.Now(), global: service == "iam" || service == "route53",
		marks: awscloud.MarksOfEvent(service, call.RequestParameters), by: cmp.Or(call.UserIdentity.ARN, call.UserIdentity.InvokedBy, "unknown"),
	}, true
}
