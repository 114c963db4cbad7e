package aws

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"regexp"
	"strings"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"

	"github.com/slipway-eks/slipway/internal/cluster"
)

type marksKey struct{}

// WithMarks has seen told of the resources that the context's calls read, as events would name them.
func WithMarks(ctx context.Context, seen func(cluster.Mark)) context.Context {
	return context.WithValue(ctx, marksKey{}, seen)
}

// Instances and network interfaces are left out, since the cluster's own controllers write to them all day.
var ec2ID = regexp.MustCompile(`\b(vpc|subnet|rtb|rtbassoc|igw|eigw|nat|eipalloc|sg|sgr|lt|vpce)-[0-9a-f]{8,17}\b`)

// noteMarks reads EC2's answers, since its resources are found by their tags. The other services' are asked for by name.
func noteMarks(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("SlipwayMarks", func(
		ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
	) (middleware.InitializeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleInitialize(ctx, in)
		if seen, wanted := ctx.Value(marksKey{}).(func(cluster.Mark)); wanted {
			// The SDK's types always encode.
			asked, _ := json.Marshal(in.Parameters)
			answered, _ := json.Marshal(out.Result)
			for _, mark := range marksOfCall(awsmiddleware.GetServiceID(ctx), asked, answered) {
				seen(mark)
			}
		}
		return out, metadata, err
	}), middleware.After)
}

func marksOfCall(serviceID string, asked, answered []byte) (marks []cluster.Mark) {
	service := map[string]string{"EC2": "ec2", "EKS": "eks", "IAM": "iam", "CloudWatch Logs": "logs", "SQS": "sqs", "EventBridge": "events"}[serviceID]
	if service == "ec2" {
		return MarksOfEvent(service, answered)
	}
	var names struct{ Name, ClusterName, RoleName, InstanceProfileName, OpenIDConnectProviderArn, LogGroupNamePrefix, QueueName string }
	_ = json.Unmarshal(asked, &names) // A field of another type is no name.
	if name := cmp.Or(names.ClusterName, names.Name, names.RoleName, names.InstanceProfileName, names.OpenIDConnectProviderArn, names.LogGroupNamePrefix, names.QueueName); name != "" && service != "" {
		marks = append(marks, cluster.MarkOf(service, name))
	}
	return marks
}

// arnOrName leaves out the quotes and punctuation of JSON, whose shape differs for each call.
var arnOrName = regexp.MustCompile(`[\w+=.@:/%-]+`)

// MarksOfEvent lists all that may name a resource in the parameters of a call, as CloudTrail records them.
func MarksOfEvent(service string, parameters []byte) (marks []cluster.Mark) {
	if service == "ec2" {
		for _, id := range ec2ID.FindAll(parameters, -1) {
			marks = append(marks, cluster.MarkOf(service, string(id)))
		}
		return marks
	}
	for _, word := range arnOrName.FindAllString(string(parameters), -1) {
		// EKS takes ARNs in its paths, and CloudTrail leaves them escaped.
		plain, _ := url.PathUnescape(word)
		marks = append(marks, cluster.MarkOf(service, plain))
		for _, part := range strings.FieldsFunc(plain, func(r rune) bool { return r == '/' || r == ':' }) {
			marks = append(marks, cluster.MarkOf(service, part))
		}
	}
	return marks
}
