package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
)

// escapeSequence matches a terminal's CSI and OSC commands.
var escapeSequence = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)`)

// harmless strips what would let text from a server, a chart or a file drive the terminal.
func harmless(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t':
			return ' '
		case r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control):
			return -1
		}
		return r
	}, escapeSequence.ReplaceAllString(text, ""))
}

// oneLine is harmless text with no line breaks.
func oneLine(text string) string { return strings.Join(strings.Fields(harmless(text)), " ") }

// indent shifts each line to the right, and ends the last.
func indent(text string, columns int) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(strings.TrimRight(strings.Repeat(" ", columns)+line, " \n") + "\n")
	}
	return out.String()
}

// notef writes a line to standard error. If that fails, there is nowhere left to say so.
func notef(cmd *cobra.Command, format string, args ...any) {
	_, _ = fmt.Fprintln(cmd.ErrOrStderr(), harmless(fmt.Sprintf(format, args...)))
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
	formatText = "text"
	formatYAML = "yaml"
	formatJSON = "json"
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
	return write(p.cmd.OutOrStdout(), harmless(text))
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

// table aligns rows. An empty cell shows as a dash, unless it ends its row.
func table(rows [][]string) string {
	var aligned strings.Builder
	writer := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = oneLine(cell); i < len(row)-1 {
				cells[i] = cmp.Or(cells[i], "-")
			}
		}
		// A strings.Builder takes every write.
		_, _ = fmt.Fprintln(writer, strings.Join(cells, "\t"))
	}
	_ = writer.Flush()
	return indent(aligned.String(), 0) // That drops the padding at the end of each line.
}
