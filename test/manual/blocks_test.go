package manual

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/slipway-eks/slipway/internal/cli"
	"github.com/slipway-eks/slipway/internal/spec"
	"github.com/slipway-eks/slipway/test/harness"
	"github.com/slipway-eks/slipway/worker"
)

func TestEveryBlockIsWhatItSays(t *testing.T) {
	for _, page := range Pages(t) {
		for _, block := range page.Blocks {
			assert.NoError(t, check(t, block), block.Place)
		}
	}
}

// check gives a block to the code that would read it.
func check(t *testing.T, block Block) error {
	file := filepath.Join(t.TempDir(), "block")
	require.NoError(t, os.WriteFile(file, []byte(block.Text), 0o600))
	switch block.Kind {
	case "sh":
		return checkShell(block)
	case "yaml":
		return validate(file)
	case "yaml rollout":
		_, err := spec.ParseRollout(file, []byte(block.Text), nil)
		return err
	case "yaml worker":
		load := worker.LoadConfig
		if block.NotRun != "" {
			load = worker.LoadPlannerConfig // It does without the files of secrets.
		}
		_, err := load(file)
		return err
	case "yaml cloud":
		config := worker.DefaultConfig()
		config.Cloud.Config = file
		return config.Validate()
	case "yaml kubernetes":
		_, _, err := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer().Decode([]byte(block.Text), nil, nil)
		return err
	case "go":
		if block.NotRun != "" {
			return nil
		}
		return isExcerpt(t, block.Text)
	case "text", "mermaid":
		return nil
	default:
		return fmt.Errorf("a block of the kind %q cannot be checked: see docs/architecture.md", block.Kind)
	}
}

// validate counts a warning as a fault.
func validate(file string) error {
	var warnings bytes.Buffer
	cmd := cli.NewCommand()
	cmd.SetArgs([]string{"validate", "-f", file})
	cmd.SetOut(new(bytes.Buffer))
	cmd.SetErr(&warnings)
	if err := cmd.Execute(); err != nil || warnings.Len() == 0 {
		return err
	}
	return errors.New(warnings.String())
}

// isExcerpt wants Go to come from a file that the compiler sees.
func isExcerpt(t *testing.T, text string) error {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	const examples = "starter/example_test.go"
	if !strings.Contains(squeeze(string(harness.Must(os.ReadFile(filepath.Join(harness.Root(), examples)))(t))), squeeze(text)) {
		return errors.New("this Go is not in " + examples)
	}
	return nil
}
