package aws

import (
	"context"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"

	"github.com/slipway-eks/slipway/api"
)

const regionPattern = `([a-z]{2}(?:-[a-z]+)+-\d+)`

// ecrHost is strict, since a token opens every registry that the worker may read. With "s3" for a region, the host would be anyone's bucket.
var ecrHost = regexp.MustCompile(
	`^\d{12}\.(?:dkr\.ecr(?:-fips)?\.` + regionPattern + `\.amazonaws\.com(?:\.cn)?|dkr-ecr(?:-fips)?\.` + regionPattern + `\.on\.aws)$`)

// ECRLogin gives the worker's own login to a private ECR registry, and no user name for any other host.
// Each call gets a new token, so none expires.
func (p *Pool) ECRLogin(ctx context.Context, host string) (username, password string, err error) {
	parts := ecrHost.FindStringSubmatch(host)
	if parts == nil {
		return "", "", nil
	}
	region := parts[1] + parts[2]
	session, err := p.Session(ctx, Target{Region: region})
	if err != nil {
		return "", "", err
	}
	granted, err := ecr.NewFromConfig(session.config).GetAuthorizationToken(ctx, &ecr.GetAuthorizationTokenInput{})
	if err != nil {
		return "", "", Classify(fmt.Errorf("logging in to ECR in %s: %w", region, err))
	}
	for _, data := range granted.AuthorizationData {
		login, err := base64.StdEncoding.DecodeString(aws.ToString(data.AuthorizationToken))
		if username, password, ok := strings.Cut(string(login), ":"); ok && err == nil {
			return username, password, nil
		}
	}
	return "", "", api.Errorf(api.Failed, "ECR in %s gave no token", region)
}
