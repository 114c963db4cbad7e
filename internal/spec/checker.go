package spec

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/spec/suggest"
)

const (
	maxLabelLength  = 63
	maxDomainLength = 253
)

var (
	dnsLabel   = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`)
	domainName = regexp.MustCompile(`^(?i:[a-z0-9_]([-a-z0-9_]{0,61}[a-z0-9])?\.)*(?i:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)\.?$`)
)

// checker collects the problems that the rules find.
type checker struct {
	problems []api.Problem
	// partition is the one that the spec's region is in, if that is known.
	partition string
	// where is the spec's region and account, in which its keys, roles and policies must be.
	where api.AWS
}

func (c *checker) add(field, format string, args ...any) {
	c.problems = append(c.problems, api.Problem{Field: field, Message: fmt.Sprintf(format, args...)})
}

// required reports whether a value is there.
func (c *checker) required(field, value string) bool {
	if value == "" {
		c.add(field, "is required")
	}
	return value != ""
}

// match reports whether a required value has a shape.
func (c *checker) match(field, value string, shape *regexp.Regexp, wanted string) bool {
	if !c.required(field, value) {
		return false
	}
	if !shape.MatchString(value) {
		c.add(field, "%.80q is not %s", value, wanted)
		return false
	}
	return true
}

// name checks a required DNS label.
func (c *checker) name(field, value string, longest int) {
	if c.match(field, value, dnsLabel, "a valid name: use lower-case letters, digits and hyphens, with no hyphen at either end") &&
		len(value) > longest {
		c.add(field, "has %d characters; the most is %d", len(value), longest)
	}
}

// domain checks a required domain name.
func (c *checker) domain(field, value string) bool {
	if len(value) > maxDomainLength {
		c.add(field, "has %d characters; the most is %d", len(value), maxDomainLength)
		return false
	}
	return c.match(field, value, domainName, "a domain name, such as example.com")
}

// kubernetes passes on the first complaint of one of Kubernetes' own validators.
func (c *checker) kubernetes(field, value, what string, validate func(string) []string) bool {
	complaints := validate(value)
	if len(complaints) > 0 {
		complaint, _, _ := strings.Cut(complaints[0], " (e.g.")
		c.add(field, "%.80q is not a valid %s: %s", value, what, complaint)
	}
	return len(complaints) == 0
}

// choice checks that a value is one of a few.
func (c *checker) choice(field, value string, choices []string) {
	if slices.Contains(choices, value) {
		return
	}
	if meant := suggest.Closest(value, choices); meant != "" {
		c.add(field, "%.80q is not known; did you mean %q?", value, meant)
		return
	}
	c.add(field, "%.80q is not one of %s", value, strings.Join(choices, ", "))
}

// oneOf checks an optional enumerated value.
func oneOf[T ~string](c *checker, field string, value T) {
	if value != "" {
		c.choice(field, string(value), enumValues(reflect.TypeFor[T]()))
	}
}

// setOf checks a list of distinct enumerated values.
func setOf[T ~string](c *checker, field string, values []T) {
	c.set(field, Texts(values...), func(field, value string) { c.choice(field, value, enumValues(reflect.TypeFor[T]())) })
}

// set checks each item of a list, and that none is repeated.
func (c *checker) set(field string, values []string, check func(field, value string)) {
	seen := firstUses{}
	for i, value := range values {
		if seen.claim(c, item(field, i), value) {
			check(item(field, i), value)
		}
	}
}

// ids checks a list of distinct ids that EC2 starts with a prefix.
func (c *checker) ids(field string, values []string, prefix, what string) {
	c.set(field, values, func(field, id string) { c.id(field, id, prefix, what) })
}

var hexadecimalID = regexp.MustCompile(`^[0-9a-f]{8,17}$`)

func (c *checker) id(field, id, prefix, what string) {
	if digits, found := strings.CutPrefix(id, prefix+"-"); c.required(field, id) && (!found || !hexadecimalID.MatchString(digits)) {
		c.add(field, "%.80q is not %s id, such as %s-0123456789abcdef0", id, what, prefix)
	}
}

// between checks an optional number.
func (c *checker) between(field string, value, least, most int32) {
	if value != 0 && (value < least || value > most) {
		c.add(field, "must be from %d to %d, not %d", least, most, value)
	}
}

// firstUses holds the field in which each value of a set first came.
type firstUses map[string]string

// claim reports whether a value is new.
func (f firstUses) claim(c *checker, field, value string) bool {
	if first, taken := f[value]; taken && value != "" {
		c.add(field, "repeats %s", first)
		return false
	}
	f[value] = field
	return true
}

// enumValues lists what one of the api's enumerated types allows, and nothing for other types.
func enumValues(enum reflect.Type) []string {
	switch enum {
	case reflect.TypeFor[api.Mode]():
		return Texts(api.ModeManaged, api.ModeImported)
	case reflect.TypeFor[api.NATMode]():
		return Texts(api.NATSingle, api.NATPerZone, api.NATNone)
	case reflect.TypeFor[api.IPFamily]():
		return Texts(api.IPv4, api.IPv6)
	case reflect.TypeFor[api.SupportPolicy]():
		return Texts(api.PolicyStandard, api.PolicyExtended)
	case reflect.TypeFor[api.ControlPlaneTier]():
		return Texts(api.ControlPlaneTiers()...)
	case reflect.TypeFor[api.AuthenticationMode]():
		return Texts(api.AuthenticateBoth, api.AuthenticateAPI)
	case reflect.TypeFor[api.IdentityMechanism]():
		return Texts(api.ViaPodIdentity, api.ViaIRSA)
	case reflect.TypeFor[api.ImageFamily]():
		return Texts(api.ImageAL2023, api.ImageBottlerocket, api.ImageCustom)
	case reflect.TypeFor[api.Accelerator]():
		return Texts(api.AcceleratorNone, api.AcceleratorNVIDIA, api.AcceleratorNeuron)
	case reflect.TypeFor[api.DiskType]():
		return Texts(api.DiskGP3, api.DiskGP2, api.DiskIO1, api.DiskIO2)
	case reflect.TypeFor[api.ConsolidationPolicy]():
		return Texts(api.WhenEmpty, api.WhenEmptyOrUnderutilized)
	case reflect.TypeFor[api.DisruptionReason]():
		return Texts(api.DisruptEmpty, api.DisruptDrifted, api.DisruptUnderutilized)
	case reflect.TypeFor[api.LogType]():
		return Texts(api.LogTypes()...)
	case reflect.TypeFor[api.Architecture]():
		return Texts(api.AMD64, api.ARM64)
	case reflect.TypeFor[api.CapacityType]():
		return Texts(api.OnDemand, api.Spot)
	case reflect.TypeFor[api.TaintEffect]():
		return Texts(api.NoSchedule, api.PreferNoSchedule, api.NoExecute)
	case reflect.TypeFor[api.Visibility]():
		return Texts(api.Public, api.Private)
	case reflect.TypeFor[api.DriftMode]():
		return Texts(api.DriftCorrect, api.DriftWarn)
	case reflect.TypeFor[api.ImagePolicy]():
		return Texts(api.ImagesManual, api.ImagesAuto)
	case reflect.TypeFor[api.FailurePolicy]():
		return Texts(api.OnFailureHalt, api.OnFailureUndo)
	case reflect.TypeFor[api.DeleteAction]():
		return Texts(api.ActionDestroy, api.ActionDetach, api.ActionForget)
	}
	return nil
}

// Texts converts values of a named string type.
func Texts[T ~string](values ...T) []string {
	out := make([]string, len(values))
	for i, value := range values {
		out[i] = string(value)
	}
	return out
}
