package awsfront

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-eks/slipway/internal/sandbox/iameval"
)

// Services go by the name that they are signed with.
const (
	serviceEC2     = "ec2"
	serviceEKS     = "eks"
	serviceELB     = "elasticloadbalancing"
	serviceEvents  = "events"
	serviceIAM     = "iam"
	serviceKMS     = "kms"
	serviceLogs    = "logs"
	serviceRoute53 = "route53"
	serviceSQS     = "sqs"
	serviceSSM     = "ssm"
	serviceSTS     = "sts"
)

func speaksJSON(service string) bool {
	return slices.Contains([]string{"ecr", serviceEKS, serviceEvents, serviceFreeTier, serviceKMS, serviceLogs, serviceQuotas, serviceSQS, serviceSSM}, service)
}

// scope is where a resource lives.
type scope struct{ account, region string }

// call is one request to AWS.
type call struct {
	scope
	service, action string
	caller          *session
	request         *http.Request
	body            []byte
	// form holds the parameters of the query protocols.
	form url.Values
}

// parseCall also returns the access key. The signature is not checked: the key says who is calling.
func parseCall(r *http.Request, body []byte) (c *call, accessKey string) {
	c = &call{request: r, body: body}
	_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	if parts := strings.Split(credential, "/"); len(parts) >= 5 {
		accessKey, c.region, c.service = parts[0], parts[2], parts[3]
	}
	if target := r.Header.Get("X-Amz-Target"); target != "" {
		c.action = target[strings.LastIndex(target, ".")+1:]
	} else if strings.HasPrefix(r.Header.Get("Content-Type"), formType) {
		c.form, _ = url.ParseQuery(string(body)) // What can be read is enough to refuse the rest.
		c.action = c.form.Get("Action")
	}
	return c, accessKey
}

func (c *call) writes() bool {
	reads := []string{"Describe", "Get", "List", "AssumeRole", "Decode", "Simulate", "Receive", http.MethodGet}
	return !slices.ContainsFunc(reads, func(prefix string) bool { return strings.HasPrefix(c.action, prefix) })
}

// list returns the parameters name.1, name.2 and so on.
func (c *call) list(name string) []string {
	var values []string
	for i := 1; c.form.Has(name + "." + strconv.Itoa(i)); i++ {
		values = append(values, c.form.Get(name+"."+strconv.Itoa(i)))
	}
	return values
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

func (r *reply) send(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.header)
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // Fails only if the caller has gone.
}

func xmlReply(doc *element) *reply {
	return &reply{status: http.StatusOK, header: http.Header{"Content-Type": {"text/xml"}}, body: doc.bytes()}
}

func xmlHandler(handle func(context.Context, *call) (*element, error)) handler {
	return func(ctx context.Context, c *call) (*reply, error) {
		doc, err := handle(ctx, c)
		if err != nil {
			return nil, err
		}
		return xmlReply(doc), nil
	}
}

// apiError is a refusal in AWS's terms.
type apiError struct {
	status        int
	code, message string
}

func refuse(code, format string, args ...any) *apiError {
	return &apiError{status: http.StatusBadRequest, code: code, message: fmt.Sprintf(format, args...)}
}

func (e *apiError) withStatus(status int) *apiError {
	e.status = status
	return e
}

func (e *apiError) Error() string { return e.code + ": " + e.message }

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[*apiError](err)
	return ok && refusal.code == code
}

// failure writes an error in the service's protocol.
func (c *call) failure(err error) *reply {
	refusal, ok := errors.AsType[*apiError](err)
	switch denial, denied := errors.AsType[*Denial](err); {
	case denied:
		refusal = denial.wordedFor(c)
	case errors.Is(err, iameval.ErrUnsupported):
		refusal = refuse("SandboxCannotEvaluate", "%v", err)
	case !ok:
		refusal = refuse("InternalFailure", "%v", err).withStatus(http.StatusInternalServerError)
	}
	detail := node("Error", leaf("Code", refusal.code), leaf("Message", refusal.message))
	answer := xmlReply(node("ErrorResponse", detail, leaf("RequestId", newID())))
	switch {
	case c.service == serviceEC2:
		answer = xmlReply(node("Response", node("Errors", detail), leaf("RequestID", newID())))
	case speaksJSON(c.service):
		answer.header = http.Header{"Content-Type": {"application/json"}, "X-Amzn-Errortype": {refusal.code}}
		answer.body, _ = json.Marshal(map[string]string{"__type": refusal.code, "message": refusal.message})
	}
	answer.status = refusal.status
	return answer
}

// routes finds the action and the handler of a REST call.
type routes struct{ mux http.ServeMux }

// routeMatch is handed through the mux in place of a response, to learn which route it chose.
type routeMatch struct {
	http.ResponseWriter
	action string
	handle handler
}

func (r *routes) add(pattern, action string, handle handler) {
	r.mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
		if match, ok := w.(*routeMatch); ok {
			match.action, match.handle = action, handle
		}
	})
}

func (r *routes) match(c *call, otherwise handler) handler {
	match := &routeMatch{ResponseWriter: discard{}, handle: otherwise}
	c.request.URL.Path = strings.TrimSuffix(c.request.URL.Path, "/")
	r.mux.ServeHTTP(match, c.request)
	c.action = cmp.Or(match.action, c.request.Method+" "+c.request.URL.Path)
	return match.handle
}

type discard struct{}

func (discard) Header() http.Header            { return http.Header{} }
func (discard) Write(data []byte) (int, error) { return len(data), nil }
func (discard) WriteHeader(int)                {}

// clientTokens makes calls idempotent. A token is remembered even after its resource is deleted.
type clientTokens[Answer any] map[tokenKey]tokenUse[Answer]

type tokenKey struct {
	scope
	action, token string
}

type tokenUse[Answer any] struct {
	input  string
	answer Answer
}

func (t clientTokens[Answer]) once(c *call, token, input, mismatchCode string, do func() (Answer, error)) (Answer, error) {
	key := tokenKey{c.scope, c.action, token}
	if use, seen := t[key]; seen {
		if use.input != input {
			var none Answer
			return none, refuse(mismatchCode, "The client token %s was already used with other parameters.", token)
		}
		return use.answer, nil
	}
	answer, err := do()
	if err == nil && token != "" {
		t[key] = tokenUse[Answer]{input, answer}
	}
	return answer, err
}

// matches reports whether the whole text fits a regular expression.
func matches(pattern, text string) bool {
	ok, err := regexp.MatchString("^(?s:"+pattern+")$", text)
	return ok && err == nil
}
