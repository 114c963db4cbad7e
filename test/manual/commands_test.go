package manual

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/slipway-eks/slipway/internal/cli"
)

// runnable is all that a block may call and still be run: nothing here can leave the sandbox, or start the tests again.
func runnable() []string {
	return []string{"slipway", "kubectl", "helm", "temporal", "go run", "eval", "cat", "grep", "sleep"}
}

func checkShell(block Block) error {
	script, err := syntax.NewParser().Parse(strings.NewReader(block.Text), "")
	if err != nil {
		return err
	}
	var faults []error
	syntax.Walk(script, func(node syntax.Node) bool {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 {
			return true
		}
		var words []string
		for _, word := range call.Args {
			// Variables come out empty, and so does a command's output, which the walk comes to later.
			text, _ := expand.Literal(nil, word)
			words = append(words, text)
		}
		line := strings.Join(words, " ")
		if block.Runs() && !slices.ContainsFunc(runnable(), func(start string) bool { return strings.HasPrefix(line+" ", start+" ") }) {
			faults = append(faults, fmt.Errorf("%s cannot run in the sandbox: put <!-- not run: REASON --> above the block", words[0]))
		}
		if words[0] == "slipway" {
			faults = append(faults, checkCall(words[1:]))
		}
		return true
	})
	return errors.Join(faults...)
}

// find returns a command, and the words that are not part of its name.
func find(words []string) (*cobra.Command, []string, error) {
	cmd, rest, err := cli.NewCommand().Find(words)
	if err != nil {
		return nil, nil, err
	}
	cmd.InitDefaultHelpFlag()
	if cmd.HasSubCommands() && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
		return nil, nil, fmt.Errorf("%s has no command %s", cmd.CommandPath(), rest[0])
	}
	return cmd, rest, nil
}

func checkCall(words []string) error {
	cmd, rest, err := find(words)
	if err == nil {
		err = cmd.ParseFlags(rest)
	}
	if err != nil {
		return err
	}
	return errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateFlagGroups())
}

// checkMention is for a command in a sentence, which may leave out arguments or have placeholders.
func checkMention(words []string) error {
	cmd, rest, err := find(slices.DeleteFunc(words, func(word string) bool { return word == strings.ToUpper(word) }))
	for _, word := range rest {
		if name, isFlag := strings.CutPrefix(strings.Trim(word, "[]"), "--"); isFlag && cmd.Flag(name) == nil {
			return fmt.Errorf("%s has no flag --%s", cmd.CommandPath(), name)
		}
	}
	return err
}

func TestCommandsInSentencesExist(t *testing.T) {
	for _, page := range Pages(t) {
		for _, span := range page.Spans {
			if rest, ours := strings.CutPrefix(span, "slipway "); ours {
				assert.NoError(t, checkMention(strings.Fields(rest)), "%s: %s", page.Path, span)
			}
		}
	}
}

func TestWrongCommandsAreCaught(t *testing.T) {
	for script, fault := range map[string]string{
		"slipway aply -f a.yaml":                   "unknown command",
		"slipway addon remove prod keda":           "has no command remove",
		"cat a.yaml | slipway apply -f - --force":  "unknown flag",
		`eval "$(slipway sandbox env --shell sh)"`: "unknown flag",
		"slipway kubeconfig prod --role root":      "must be one of",
		"slipway destroy --yes":                    "the name of one cluster",
		"docker compose up":                        "not run: REASON",
		"go test ./...":                            "not run: REASON",
	} {
		assert.ErrorContains(t, checkShell(Block{Kind: "sh", Text: script}), fault, script)
	}
	require.ErrorContains(t, checkShell(Block{Kind: "sh", Text: "make\nslipway worker --prod", NotRun: "a reason"}), "unknown flag")
	require.ErrorContains(t, checkMention(strings.Fields("destroy NAME [--force]")), "has no flag --force")
}
