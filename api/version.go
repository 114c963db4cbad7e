package api

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Version is a Kubernetes minor version, such as "1.36".
type Version string

// Compare orders versions by their numbers: 1.9 is before 1.10.
func (v Version) Compare(other Version) int { return slices.Compare(v.numbers(), other.numbers()) }

// Next is the following minor version.
func (v Version) Next() Version { return v.plus(1) }

// Previous is the minor version before.
func (v Version) Previous() Version { return v.plus(-1) }

func (v Version) plus(minors int) Version {
	major, minor, _ := strings.Cut(string(v), ".")
	number, _ := strconv.Atoi(minor)
	return Version(major + "." + strconv.Itoa(number+minors))
}

func (v Version) numbers() []int {
	var numbers []int
	for part := range strings.SplitSeq(string(v), ".") {
		number, _ := strconv.Atoi(part) // What is no number sorts first.
		numbers = append(numbers, number)
	}
	return numbers
}

// UnmarshalJSON also takes a number, by its text: 1.30 is not 1.3.
func (v *Version) UnmarshalJSON(data []byte) error {
	var text string
	if err := json.Unmarshal(data, &text); err == nil {
		*v = Version(text)
		return nil
	}
	var number json.Number
	if err := json.Unmarshal(data, &number); err != nil {
		return fmt.Errorf("reading a Kubernetes version: %w", err)
	}
	*v = Version(number)
	return nil
}
