package e2e

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/sandbox"
	"github.com/slipway-eks/slipway/test/harness"
	"github.com/slipway-eks/slipway/test/manual"
)

// premises makes what a page takes its reader to have, beside a worker.
func premises() map[string]func(world) {
	prod := func(w world) {
		if _, err := w.Slipway.Status(w.Context(), "prod"); api.TypeOf(err) == api.NotFound {
			w.apply(managed("prod", "version: '1.35'"))
		}
	}
	return map[string]func(world){
		"access.md": prod, "addons.md": prod, "destroy.md": prod, "upgrades.md": prod,
		"operations.md": func(w world) {
			prod(w)
			w.File("prod.yaml", w.Run("slipway", "get", "prod"))
			w.Run("slipway", "forget", "prod", "--yes")
		},
		"moving.md":  func(w world) { w.clusterLike(sandbox.Eksctl, sandbox.ClusterSpec{ClusterRef: w.Ref("prod")}) },
		"install.md": func(w world) { w.selfManaged("") },
		"import.md": func(w world) {
			require.NoError(w.t, w.CreateCluster(w.Context(), sandbox.ClusterSpec{ClusterRef: w.Ref("prod")}))
			w.selfManaged("")
		},
	}
}

// Each page is one shell session: its blocks run in order, on a terminal, and every command must succeed.
func TestManualsCommandsRun(t *testing.T) {
	t.Parallel()
	scripts := map[string]string{}
	for _, page := range manual.Pages(t) {
		for _, block := range page.Blocks {
			if block.Runs() {
				scripts[filepath.Base(page.Path)] += fmt.Sprintf(": %s\n%s", block.Place, block.Text)
			}
		}
	}
	for page := range premises() {
		require.Contains(t, scripts, page, "it has a premise, and no commands")
	}
	// A cluster is most of what a page costs, so these take turns on one. Any other page has a world to itself.
	tours := [][]string{{"upgrades.md", "access.md", "addons.md", "operations.md", "destroy.md"}, {"fleet.md", "rollouts.md", "sleep.md"}}
	for _, page := range slices.Sorted(maps.Keys(scripts)) {
		if !slices.Contains(slices.Concat(tours...), page) {
			tours = append(tours, []string{page})
		}
	}
	for _, tour := range tours {
		t.Run(strings.Join(tour, ","), func(t *testing.T) {
			w := newWorld(t)
			w.StartWorker("")
			w.moveIntoCheckout()
			for _, page := range tour {
				if premise := premises()[page]; premise != nil {
					premise(w)
				}
				w.typeIn(scripts[page])
			}
		})
	}
}

// moveIntoCheckout makes the world's folder look like the checkout, which stays clean of what the pages write.
func (w world) moveIntoCheckout() {
	t := w.t
	for _, entry := range harness.Must(os.ReadDir(harness.Root()))(t) {
		if !strings.HasPrefix(entry.Name(), ".") {
			require.NoError(t, os.Symlink(filepath.Join(harness.Root(), entry.Name()), filepath.Join(w.Home, entry.Name())))
		}
	}
	// A page's `slipway sandbox` commands get a sandbox of their own: its faults, or its end, would reach the other tests.
	w.Extra = []string{sandbox.DirVariable + "=" + t.TempDir(), "KUBE_EDITOR=true", "TERM=dumb", "PAGER=cat"}
	t.Cleanup(func() { require.NoError(t, w.Command(context.Background(), "slipway", "sandbox", "down").Run()) })
}

// typeIn runs a script as a reader would.
func (w world) typeIn(script string) {
	t := w.t
	preamble := fmt.Sprintf("PATH=%q:$PATH\nset -euxo pipefail\n", filepath.Dir(harness.Build(t, "")))
	shell := w.Command(w.Context(), "bash", "-c", preamble+script)
	shell.Dir = w.Home
	// A command that hangs would outlive the shell, and keep the terminal open.
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	terminal := harness.Must(pty.StartWithSize(shell, &pty.Winsize{Rows: 50, Cols: 200}))(t)
	defer terminal.Close()
	transcript := sayYes(terminal)
	require.NoError(t, shell.Wait(), "the session ends:\n%s", transcript[max(0, len(transcript)-4000):])
}

var question = regexp.MustCompile(`(?:\[y/N\]|Type "(\S+)" to \w+ it:) $`)

// sayYes answers Slipway's questions until the terminal closes, and returns all that was printed.
func sayYes(terminal io.ReadWriter) string {
	var transcript []byte
	for screen := bufio.NewReader(terminal); ; {
		char, err := screen.ReadByte()
		if err != nil {
			return string(transcript)
		}
		if transcript = append(transcript, char); screen.Buffered() > 0 {
			continue
		}
		if asked := question.FindStringSubmatch(string(transcript[max(0, len(transcript)-200):])); asked != nil {
			fmt.Fprintln(terminal, cmp.Or(asked[1], "y"))
		}
	}
}
