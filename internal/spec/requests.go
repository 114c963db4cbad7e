package spec

import (
	"reflect"
	"regexp"

	"github.com/slipway-eks/slipway/api"
)

const (
	applyExample    = `{"spec": {"name": "demo", "aws": {"region": "us-east-1"}}}`
	deleteExample   = `{"name": "demo", "action": "destroy"}`
	addonExample    = `{"name": "cert-manager"}`
	rollbackExample = `{"name": "demo", "to": 3}`
	// maxRequestBytes leaves room for the options around a spec.
	maxRequestBytes = api.MaxSpecBytes + 32<<10
)

var clusterID = regexp.MustCompile(`^[a-z0-9]{1,63}$`)

// DecodeApply reads the input of ApplyCluster as strictly as [Parse] reads a
// file, and by the same rules. Its error is an [*api.Error].
func DecodeApply(raw []byte) (api.ApplyRequest, error) {
	root, err := readRequest(maxRequestBytes, raw, applyExample)
	if err != nil {
		return api.ApplyRequest{}, err
	}
	if !root.has("spec") && (root.has("name") || root.has("aws")) {
		return api.ApplyRequest{}, api.Invalid(api.Problem{
			Field: "spec", Message: `is required: wrap the spec in {"spec": ...}, as in ` + applyExample,
		})
	}
	var request api.ApplyRequest
	d := newDecoder()
	d.decode("", root, reflect.ValueOf(&request).Elem())
	if root.has("spec") {
		d.addRules("spec", Validate(request.Spec))
	} else {
		d.addRules("", []api.Problem{{Field: "spec", Message: "is required, as in " + applyExample}})
	}
	var c checker
	c.applyOptions(request)
	d.addRules("", c.problems)
	request.Spec = d.normalise(request.Spec)
	if len(d.problems) > 0 {
		return api.ApplyRequest{}, requestError(d.problems)
	}
	return request, nil
}

// DecodeDelete reads the input of DeleteCluster strictly. Its error is an [*api.Error].
func DecodeDelete(raw []byte) (api.DeleteRequest, error) {
	return decodeRequest(raw, deleteExample, func(c *checker, request api.DeleteRequest) {
		c.name("name", request.Name, maxLabelLength)
		if request.Action == "" {
			c.add("action", "is required: destroy (remove the cluster and its infrastructure), "+
				"detach (stop managing it, and keep it running) or forget (touch only Temporal)")
		}
		oneOf(c, "action", request.Action)
		c.attribution(request.Attribution)
		if request.ID != "" {
			c.match("id", request.ID, clusterID, "a cluster's id, as `slipway status` and the tag "+api.KeyClusterID+" show it")
		}
		if request.Region != "" && c.match("region", request.Region, regionShape, "an AWS region, such as us-east-1") && !request.Recover {
			c.add("region", "needs recover: it says where to look for a cluster that Temporal does not know")
		}
		if request.RoleARN != "" {
			c.principal("roleArn", request.RoleARN, iamRole)
		} else if request.ExternalID != "" {
			c.add("externalId", "needs roleArn, the role that asks for it")
		}
	})
}

// DecodeAddon reads the input of the install-addon and configure-addon Updates
// strictly. It adds no default, and keeps an empty list apart from an omitted
// one, and every null inside values. Its error is an [*api.Error].
func DecodeAddon(raw []byte) (api.AddonRequest, error) {
	return decodeRequest(raw, addonExample, func(c *checker, request api.AddonRequest) {
		c.addon("", request.Addon)
		c.attribution(request.Attribution)
		if request.Enabled != nil && !*request.Enabled {
			c.add("enabled", "must not be false here; %s deletes an addon", api.UpdateDeleteAddon)
		}
		c.expectedGeneration(request.ExpectedGeneration)
	})
}

// DecodeDeleteAddon reads the input of the delete-addon Update strictly. Its error is an [*api.Error].
func DecodeDeleteAddon(raw []byte) (api.DeleteAddonRequest, error) {
	return decodeRequest(raw, addonExample, func(c *checker, request api.DeleteAddonRequest) {
		c.name("name", request.Name, maxReleaseLength)
		c.attribution(request.Attribution)
		c.expectedGeneration(request.ExpectedGeneration)
	})
}

// DecodeRollback reads the input of RollbackCluster strictly. Its error is an [*api.Error].
func DecodeRollback(raw []byte) (api.RollbackRequest, error) {
	return decodeRequest(raw, rollbackExample, func(c *checker, request api.RollbackRequest) {
		c.name("name", request.Name, maxLabelLength)
		if request.To < 0 {
			c.add("to", "must be 1 or more")
		}
		c.expectedGeneration(request.ExpectedGeneration)
		c.attribution(request.Attribution)
	})
}

// imageRelease is as EKS or Karpenter spells one.
var imageRelease = regexp.MustCompile(`^v?[0-9][-.0-9a-f]{4,40}$`)

func (c *checker) applyOptions(request api.ApplyRequest) {
	c.expectedGeneration(request.ExpectedGeneration)
	c.attribution(request.Attribution)
	if request.Rollout != "" {
		c.name("rollout", request.Rollout, maxLabelLength)
	}
	for i, move := range request.NodeImages {
		c.match(item("nodeImages", i)+".to", move.To, imageRelease, "a release, such as 1.36.2-20260714 for a group or v20260714 for pools")
	}
}

func decodeRequest[Request any](raw []byte, example string, check func(*checker, Request)) (Request, error) {
	return decodeWithin(maxRequestBytes, raw, example, check)
}

func decodeWithin[Request any](limit int, raw []byte, example string, check func(*checker, Request)) (Request, error) {
	var request, none Request
	root, err := readRequest(limit, raw, example)
	if err != nil {
		return none, err
	}
	d := newDecoder()
	d.decode("", root, reflect.ValueOf(&request).Elem())
	var c checker
	check(&c, request)
	if d.addRules("", c.problems); len(d.problems) > 0 {
		return none, requestError(d.problems)
	}
	return request, nil
}

func (c *checker) expectedGeneration(expected *int64) {
	if expected != nil && *expected < 0 {
		c.add("expectedGeneration", "must not be negative")
	}
}

func readRequest(limit int, raw []byte, example string) (*node, error) {
	roots, problems := read(raw, limit)
	switch {
	case len(problems) > 0:
		return nil, requestError(problems)
	case len(roots) == 0:
		return nil, api.Invalid(api.Problem{Message: "the input is empty; it must be one JSON object, such as " + example})
	case len(roots) > 1 || roots[0].kind != mapNode:
		return nil, api.Invalid(api.Problem{Message: "the input must be one JSON object, such as " + example})
	}
	return roots[0], nil
}

// requestError drops the lines, which mean nothing once a client has encoded the input.
func requestError(problems []api.Problem) error {
	for i := range problems {
		problems[i].Line = 0
	}
	return api.Invalid(abridge(problems)...)
}
