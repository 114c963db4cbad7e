package api

import (
	"errors"
	"fmt"
	"strings"
)

// ErrorType is the stable name of a kind of failure. In Temporal it is the
// type of the application error.
type ErrorType string

// The failures that need someone to act.
const (
	// InvalidSpec is bad input. Its details in Temporal are a list of [Problem].
	InvalidSpec ErrorType = "InvalidSpec"
	// Refused is a valid request that a rule forbids.
	Refused ErrorType = "Refused"
	// NotFound names a thing that does not exist.
	NotFound ErrorType = "NotFound"
	// Conflict names a thing that is someone else's, or has changed meanwhile.
	Conflict ErrorType = "Conflict"
	// AccessDenied names a right that the worker lacks.
	AccessDenied ErrorType = "AccessDenied"
	// QuotaExceeded names an AWS quota.
	QuotaExceeded ErrorType = "QuotaExceeded"
	// NotReady names a workload or resource that did not become healthy in time.
	NotReady ErrorType = "NotReady"
	// Superseded says that a newer request took over.
	Superseded ErrorType = "Superseded"
	// Failed is any other failure that trying again will not mend.
	Failed ErrorType = "Failed"
)

// The transient failures, which may go away by themselves. A cluster keeps trying.
const (
	// Unavailable says that AWS, Kubernetes, Temporal or a worker does not answer.
	Unavailable ErrorType = "Unavailable"
	// CredentialsUnavailable says that the worker's AWS credentials are missing or have expired.
	CredentialsUnavailable ErrorType = "CredentialsUnavailable"
)

// Busy is the type of the application error with which a cluster's workflow rejects an Update that it cannot
// take yet. The Update is to be sent again, as the Go client does. No [Error] has this type.
const Busy = "Busy"

// Transient reports whether a failure of this type may go away by itself.
func (t ErrorType) Transient() bool { return t == Unavailable || t == CredentialsUnavailable }

// Error is a failure whose message names the thing, the cause and the way out.
type Error struct {
	Type    ErrorType `json:"type"`
	Message string    `json:"message"`
	// Problems is set for InvalidSpec.
	Problems []Problem `json:"problems,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an [Error].
func Errorf(kind ErrorType, format string, args ...any) *Error {
	return &Error{Type: kind, Message: fmt.Sprintf(format, args...)}
}

// Invalid makes an InvalidSpec error that lists all the problems, one a line.
func Invalid(problems ...Problem) *Error {
	lines := make([]string, len(problems))
	for i, problem := range problems {
		lines[i] = problem.String()
	}
	return &Error{Type: InvalidSpec, Message: strings.Join(lines, "\n"), Problems: problems}
}

// TypeOf returns the type of the first [Error] in err's chain, or "" if there is none.
func TypeOf(err error) ErrorType {
	if typed, ok := errors.AsType[*Error](err); ok {
		return typed.Type
	}
	return ""
}

// Problem is one fault in an input.
type Problem struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Field is a path, such as nodeGroups[0].min.
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

// String gives "file:line: field: message", less the parts that are unknown.
func (p Problem) String() string {
	var parts []string
	switch {
	case p.File != "" && p.Line > 0:
		parts = append(parts, fmt.Sprintf("%s:%d", p.File, p.Line))
	case p.File != "":
		parts = append(parts, p.File)
	case p.Line > 0:
		parts = append(parts, fmt.Sprintf("line %d", p.Line))
	}
	if p.Field != "" {
		parts = append(parts, p.Field)
	}
	return strings.Join(append(parts, p.Message), ": ")
}
