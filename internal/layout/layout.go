// Package layout sets text for terminals and for Markdown, so that what users, AWS and charts have written stays text.
package layout

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"text/tabwriter"
	"unicode"
)

// Fenced is a block of Markdown whose fence is longer than any run of backticks in the text.
func Fenced(language, text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + language + "\n" + strings.TrimRight(Harmless(text), "\n") + "\n" + fence + "\n"
}

// escapeSequence matches a terminal's CSI and OSC commands.
var escapeSequence = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)`)

// Harmless strips what would let text from a server, a chart or a file drive the terminal.
func Harmless(text string) string {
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

// OneLine is harmless text with no line breaks.
func OneLine(text string) string { return strings.Join(strings.Fields(Harmless(text)), " ") }

// Indent shifts each line to the right, and ends the last.
func Indent(text string, columns int) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(strings.TrimRight(strings.Repeat(" ", columns)+line, " \n") + "\n")
	}
	return out.String()
}

// Table aligns rows. An empty cell shows as a dash, unless it ends its row.
func Table(rows [][]string) string {
	var aligned strings.Builder
	writer := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = OneLine(cell); i < len(row)-1 {
				cells[i] = cmp.Or(cells[i], "-")
			}
		}
		// A strings.Builder takes every write.
		_, _ = fmt.Fprintln(writer, strings.Join(cells, "\t"))
	}
	_ = writer.Flush()
	return Indent(aligned.String(), 0) // That drops the padding at the end of each line.
}
