package awsfront

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"
)

// The releases that a new node group gets, and those that AWS has published since.
const (
	firstBuild, newestBuild               = "20260101", "20260201"
	firstBottlerocket, newestBottlerocket = "1.50.0-5ed15786", "1.51.0-47438798"
)

func releaseOf(image types.AMITypes, version string, newest bool) string {
	build, bottlerocket := firstBuild, firstBottlerocket
	if newest {
		build, bottlerocket = newestBuild, newestBottlerocket
	}
	if strings.HasPrefix(string(image), "BOTTLEROCKET") {
		return bottlerocket
	}
	return version + ".0-" + build
}

var imageParameter = regexp.MustCompile(`^/aws/service/(?:eks/optimized-ami/([\d.]+)/amazon-linux-2023/\w+/\w+/recommended/release_version|bottlerocket/aws-k8s-([\d.]+)(?:-nvidia)?/\w+/latest/image_version)$`)

// serveImageParameter has only AWS's public parameters that name the newest release of a node image.
func serveImageParameter(_ context.Context, c *call) (*reply, error) {
	var in struct{ Name string }
	if err := json.Unmarshal(c.body, &in); err != nil || c.action != "GetParameter" {
		return nil, refuse("UnknownOperationException", "The sandbox does not serve %s.", c.action)
	}
	parts := imageParameter.FindStringSubmatch(in.Name)
	if parts == nil || !slices.Contains(kubernetesVersions(), parts[1]+parts[2]) {
		return nil, refuse("ParameterNotFound", "")
	}
	value := newestBottlerocket
	if parts[1] != "" {
		value = releaseOf(types.AMITypesAl2023X8664Standard, parts[1], true)
	}
	return jsonReply(map[string]map[string]string{"Parameter": {"Name": in.Name, "Type": "String", "Value": value}})
}
