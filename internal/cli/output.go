package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-eks/slipway/internal/layout"
)

// notef writes a line to standard error. If that fails, there is nowhere left to say so.
func notef(cmd *cobra.Command, format string, args ...any) {
	_, _ = fmt.Fprintln(cmd.ErrOrStderr(), layout.Harmless(fmt.Sprintf(format, args...)))
}

// choice is a flag that takes one of a few words.
type choice struct {
	value   string
	allowed []string
}

// addChoice adds such a flag, with its completions.
func addChoice(cmd *cobra.Command, name, short, initial, usage string, allowed ...string) *choice {
	flag := &choice{initial, allowed}
	cmd.Flags().VarP(flag, name, short, usage)
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
	return flag
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	i := slices.IndexFunc(c.allowed, func(word string) bool { return strings.EqualFold(word, value) })
	if i < 0 {
		return fmt.Errorf("it must be one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = c.allowed[i]
	return nil
}

// printer writes a command's result in the format that -o asks for.
type printer struct {
	cmd    *cobra.Command
	format *choice
}

const (
	formatText     = "text"
	formatYAML     = "yaml"
	formatJSON     = "json"
	formatMarkdown = "markdown"
)

// addOutput adds -o, which chooses between JSON and the command's usual format.
func addOutput(cmd *cobra.Command, usual string) printer {
	return printer{cmd, addChoice(cmd, "output", "o", usual, "the format of the result", usual, formatJSON)}
}

func (p printer) wantsJSON() bool { return p.format.value == formatJSON }

// print writes value as JSON, or else the text.
func (p printer) print(value any, text string) error {
	if p.wantsJSON() {
		return writeJSON(p.cmd.OutOrStdout(), value)
	}
	return write(p.cmd.OutOrStdout(), layout.Harmless(text))
}

func write(out io.Writer, text string) error {
	if _, err := io.WriteString(out, text); err != nil {
		return fmt.Errorf("writing the result: %w", err)
	}
	return nil
}

func writeJSON(out io.Writer, value any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return fmt.Errorf("encoding the result: %w", err)
	}
	return write(out, text.String())
}

// orEmpty makes a nil list print as [] rather than null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
