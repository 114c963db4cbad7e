package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/slipway-eks/slipway/internal/layout"
)

var errNotConfirmed = errors.New("not confirmed; nothing was changed")

// confirmation asks before a change, unless --yes was given.
type confirmation struct {
	cmd *cobra.Command
	yes bool
}

func addConfirmation(cmd *cobra.Command) *confirmation {
	c := &confirmation{cmd: cmd}
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask for confirmation")
	return c
}

// terminal returns a stream's file descriptor, if it is a terminal.
func terminal(stream any) (int, bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// possible fails if there is a question to ask and nobody to see or answer it.
func (c *confirmation) possible() error {
	_, in := terminal(c.cmd.InOrStdin())
	_, out := terminal(c.cmd.ErrOrStderr())
	if c.yes || in && out {
		return nil
	}
	return usagef("there is no terminal to ask for confirmation; add --yes to go ahead")
}

// ask fails unless the answer is one of those given, whatever its case.
func (c *confirmation) ask(question string, answers ...string) error {
	if err := c.possible(); err != nil {
		return err
	}
	if err := write(c.cmd.ErrOrStderr(), layout.Harmless(question)+" "); err != nil {
		return err
	}
	line, err := interruptible(c.cmd.Context(), func() (string, error) {
		return bufio.NewReader(c.cmd.InOrStdin()).ReadString('\n')
	})
	if errors.Is(err, io.EOF) || errors.Is(err, context.Canceled) {
		notef(c.cmd, "")
		return errNotConfirmed
	}
	if err != nil {
		return fmt.Errorf("reading the answer: %w", err)
	}
	for _, answer := range answers {
		if strings.EqualFold(strings.TrimSpace(line), answer) {
			return nil
		}
	}
	return errNotConfirmed
}

// interruptible lets Ctrl-C end a read, which no context can. The read itself lasts until the process ends.
func interruptible[T any](ctx context.Context, read func() (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := read()
		done <- outcome{value, err}
	}()
	select {
	case result := <-done:
		return result.value, result.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}
