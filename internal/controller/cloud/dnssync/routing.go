package dnssync

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-eks/slipway/internal/cloud"
)

// Route53's limits.
const (
	maxWeight      = 255
	maxSetIDLength = 128
)

// routingOf reads a source's part in a routing policy. A problem says that its records must stay as they are.
func routingOf(given annotations) (setID string, routing cloud.Routing, problem string) {
	setID, routing.HealthCheckID = given["set-identifier"], given["aws-health-check-id"]
	weight, weighted := given["aws-weight"]
	role, failsOver := given["aws-failover"]
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if setID != "" && (name == "aws-region" || name == "aws-multi-value-answer" || strings.HasPrefix(name, "aws-geo")) {
			return "", cloud.Routing{}, "the routing policy of " + name + " needs the external-dns addon"
		}
	}
	var err error
	switch routing.Weight, err = strconv.ParseInt(weight, 10, 64); {
	case setID == "":
		return "", cloud.Routing{}, ""
	case len(setID) > maxSetIDLength:
		problem = fmt.Sprintf("set-identifier has more than %d characters", maxSetIDLength)
	case weighted == failsOver:
		problem = "set-identifier needs either aws-weight or aws-failover"
	case weighted && (err != nil || routing.Weight < 0 || routing.Weight > maxWeight):
		problem = fmt.Sprintf("the aws-weight %.80q is not a number from 0 to %d", weight, maxWeight)
	case weighted:
		routing.Policy = cloud.Weighted
	case !slices.Contains([]cloud.Policy{cloud.Primary, cloud.Secondary}, cloud.Policy(strings.ToUpper(role))):
		problem = fmt.Sprintf("the aws-failover %.80q is neither PRIMARY nor SECONDARY", role)
	default:
		routing.Policy = cloud.Policy(strings.ToUpper(role))
	}
	if problem != "" {
		return "", cloud.Routing{}, problem
	}
	return setID, routing, ""
}

// sets are the records that a source asks for at one name.
func (s source) sets(asked request) []cloud.RecordSet {
	sets := asked.target.Sets(asked.name, s.ttl)
	for i := range sets {
		sets[i].SetID, sets[i].Routing = s.setID, s.routing
	}
	return sets
}
