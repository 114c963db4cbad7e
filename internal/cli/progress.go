package cli

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/layout"
)

// progress shows the steps of one or more clusters. A finished step is printed
// for good. What is still going on is redrawn below on a terminal, and
// elsewhere printed too. No line is printed twice.
type progress struct {
	out io.Writer
	// size gives the terminal's columns and rows. It is nil for any other stream.
	size func() (columns, rows int)
	// labelled starts each line with its cluster's name.
	labelled bool

	mutex   sync.Mutex
	printed map[string]bool
	// ongoing holds each cluster's lines that are redrawn, and drawn the rows that they take up.
	ongoing map[string][]string
	drawn   int
}

// frame is one cluster's state at one moment.
type frame struct {
	steps []api.Step
	// note says what the cluster as a whole waits for.
	note string
	// warnings are those of a pass that has ended.
	warnings []string
	// table holds lines that are laid out already.
	table []string
	now   time.Time
}

func newProgress(out io.Writer) *progress {
	p := &progress{out: out, printed: map[string]bool{}, ongoing: map[string][]string{}}
	if fd, ok := terminal(out); ok && os.Getenv("TERM") != "dumb" {
		p.size = func() (int, int) {
			if columns, rows, err := term.GetSize(fd); err == nil && columns > 1 && rows > 1 {
				return columns, rows
			}
			return 80, 24
		}
	}
	return p
}

// show replaces a cluster's ongoing lines. An empty frame removes them.
func (p *progress) show(cluster string, f frame) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	prefix := ""
	if p.labelled {
		prefix = cluster + ": "
	}
	var lasting, ongoing []string
	add := func(line, duration string, finished bool) {
		switch line = prefix + line; {
		case !finished && p.size != nil:
			ongoing = append(ongoing, line+duration)
		case !p.printed[line]:
			p.printed[line] = true
			lasting = append(lasting, line+duration)
		}
	}
	// Steps that ended since the last frame come first, in the order in which they ended.
	steps := slices.DeleteFunc(slices.Clone(f.steps), func(step api.Step) bool { return !finished(step) })
	slices.SortStableFunc(steps, func(a, b api.Step) int { return a.FinishedAt.Compare(b.FinishedAt) })
	for _, step := range steps {
		add(stepLine(step), took(step.StartedAt, step.FinishedAt), true)
	}
	for _, step := range f.steps {
		if !finished(step) && step.State != api.StepPending {
			add(stepLine(step), took(step.StartedAt, f.now), false)
		}
	}
	for _, warning := range f.warnings {
		add("warning: "+layout.OneLine(warning), "", true)
	}
	if f.note != "" {
		add(layout.OneLine(f.note), "", false)
	}
	for _, line := range f.table {
		add(line, "", false)
	}
	p.ongoing[cluster] = ongoing
	p.draw(lasting)
}

func finished(step api.Step) bool { return step.State == api.StepDone || step.State == api.StepFailed }

func stepLine(step api.Step) string {
	line := fmt.Sprintf("%-7s %s", strings.ToLower(layout.OneLine(string(step.State))), layout.OneLine(step.Name))
	if step.Message != "" {
		line += ": " + layout.OneLine(step.Message)
	}
	return line
}

func took(start, end time.Time) string {
	if start.IsZero() || end.Sub(start) < time.Second {
		return ""
	}
	return fmt.Sprintf(" (%s)", end.Sub(start).Round(time.Second))
}

func (p *progress) draw(lasting []string) {
	var screen strings.Builder
	if p.drawn > 0 {
		// Go up to the first redrawn row, and erase from there on.
		fmt.Fprintf(&screen, "\r\x1b[%dA\x1b[J", p.drawn)
	}
	rows := p.ongoingRows()
	for _, line := range append(lasting, rows...) {
		screen.WriteString(line + "\n")
	}
	p.drawn = len(rows)
	// Progress that cannot be shown is no reason to stop waiting.
	_, _ = io.WriteString(p.out, screen.String())
}

// ongoingRows fits the terminal, since a row that wraps or scrolls away could not be erased.
func (p *progress) ongoingRows() []string {
	if p.size == nil {
		return nil
	}
	columns, height := p.size()
	var rows []string
	for _, cluster := range slices.Sorted(maps.Keys(p.ongoing)) {
		for _, line := range p.ongoing[cluster] {
			for row := range slices.Chunk([]rune(line), columns-1) {
				rows = append(rows, string(row))
			}
		}
	}
	if len(rows) >= height {
		return append(rows[:height-2], "...")
	}
	return rows
}
