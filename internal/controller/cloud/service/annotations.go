package service

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// prefix starts the name of every annotation that is read here.
const prefix = "service.beta.kubernetes.io/aws-load-balancer-"

// reader reads a Service's annotations, by their names less the prefix. One that is not valid reads as absent.
type reader struct {
	annotations map[string]string
	read        map[string]bool
	// problems stop the load balancer from being made or changed. warnings do not.
	problems, warnings []string
}

func (r *reader) refuse(format string, args ...any) {
	r.problems = appendOnce(r.problems, fmt.Sprintf(format, args...))
}

func (r *reader) warn(format string, args ...any) {
	r.warnings = appendOnce(r.warnings, fmt.Sprintf(format, args...))
}

func appendOnce(list []string, text string) []string {
	if slices.Contains(list, text) {
		return list
	}
	return append(list, text)
}

func (r *reader) invalid(name, value, wanted string) {
	r.refuse("The annotation %s%s has %.100q, where it takes %s", prefix, name, value, wanted)
}

// warnOfTheRest names each annotation that nothing has read.
func (r *reader) warnOfTheRest() {
	for _, key := range slices.Sorted(maps.Keys(r.annotations)) {
		if name, ours := strings.CutPrefix(key, prefix); ours && !r.read[name] {
			r.warn("The annotation %s is not supported, and has no effect", key)
		}
	}
}

func (r *reader) text(name string) string {
	r.read[name] = true
	return strings.TrimSpace(r.annotations[prefix+name])
}

// shape is what a value must look like, as a pattern and in words.
type shape struct {
	pattern func() *regexp.Regexp
	wanted  string
}

func shapeOf(pattern, wanted string) shape {
	// The one for tags takes 8 MB, and most clusters never need it.
	return shape{sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^(?:" + pattern + ")$") }), wanted}
}

func (r *reader) shaped(name string, like shape) string {
	value := r.text(name)
	if value != "" && !like.pattern().MatchString(value) {
		r.invalid(name, value, like.wanted)
		return ""
	}
	return value
}

// choice returns one of the choices, in its own spelling.
func (r *reader) choice(name string, choices ...string) string {
	value := r.text(name)
	for _, choice := range choices {
		if strings.EqualFold(value, choice) {
			return choice
		}
	}
	if value != "" {
		r.invalid(name, value, "one of "+strings.Join(choices, ", "))
	}
	return ""
}

// flag returns "true", "false" or nothing.
func (r *reader) flag(name string) string { return r.choice(name, "true", "false") }

func (r *reader) number(name string, lowest, highest int32) (number int32, given bool) {
	value := r.text(name)
	if value == "" {
		return 0, false
	}
	parsed, err := strconv.ParseInt(value, 10, 32)
	if err != nil || int32(parsed) < lowest || int32(parsed) > highest {
		r.invalid(name, value, fmt.Sprintf("a whole number from %d to %d", lowest, highest))
		return 0, false
	}
	return int32(parsed), true
}

// list reads values between commas, each once.
func (r *reader) list(name string, like shape) []string {
	var values []string
	for value := range strings.SplitSeq(r.text(name), ",") {
		switch value = strings.TrimSpace(value); {
		case value == "":
		case like.pattern().MatchString(value):
			values = appendOnce(values, value)
		default:
			r.invalid(name, value, like.wanted)
		}
	}
	return values
}

var pair = shapeOf(`[^=]+=.*`, "key=value pairs between commas")

func (r *reader) pairs(name string) map[string]string {
	values := map[string]string{}
	for _, entry := range r.list(name, pair) {
		key, value, _ := strings.Cut(entry, "=")
		values[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return values
}
