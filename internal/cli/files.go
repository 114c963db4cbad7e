package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/addon"
	"github.com/slipway-eks/slipway/internal/spec"
)

// specFiles is the -f flag.
type specFiles struct {
	cmd   *cobra.Command
	paths []string
	// hasFolder is known once they have been read.
	hasFolder bool
}

func addSpecFiles(cmd *cobra.Command) *specFiles {
	files := &specFiles{cmd: cmd}
	cmd.Flags().StringArrayVarP(&files.paths, "file", "f", nil, "a YAML or JSON `FILE` of one or more specs, a folder of such files, or - for standard input; may be repeated")
	// This fails only for a flag that does not exist.
	_ = cmd.MarkFlagFilename("file", "yaml", "yml", "json")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("unexpected argument %q; name each file with -f", args[0])
		}
		if len(files.paths) == 0 && !cmd.Flags().Changed("plan") {
			return errors.New("name a spec with -f FILE, or -f - for standard input")
		}
		return nil
	}
	return files
}

// read returns every spec, or else the problems of all the files.
func (s *specFiles) read() (specs []api.Spec, warnings []api.Problem, err error) {
	catalog, err := builtInAddons()
	if err != nil {
		return nil, nil, err
	}
	names, err := s.names()
	if err != nil {
		return nil, nil, err
	}
	documents, err := spec.ParseFiles(names, func(name string) ([]byte, error) {
		if name == stdinLabel {
			name = "-"
		}
		return readBounded(s.cmd, name)
	}, catalog...)
	for _, document := range documents {
		specs, warnings = append(specs, document.Spec), append(warnings, document.Warnings...)
	}
	return specs, warnings, cmp.Or(s.cmd.Context().Err(), err)
}

// names has a folder's files in its place. What starts with a dot or an underscore is left out there.
func (s *specFiles) names() (names []string, err error) {
	for _, path := range s.paths {
		if path == "-" || !isFolder(path) {
			names = append(names, fileLabel(path))
			continue
		}
		before := len(names)
		err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
			switch hidden := name != "." && strings.ContainsAny(filepath.Base(name)[:1], "._"); {
			case hidden && entry.IsDir():
				return fs.SkipDir
			case err == nil && !hidden && entry.Type() == fs.ModeSymlink && isFolder(filepath.Join(path, name)):
				return fmt.Errorf("%s is a link to a folder, so give that its own -f, and start the link's name with an underscore", name)
			case err == nil && !hidden && !entry.IsDir() && spec.IsSpecFile(name):
				names = append(names, filepath.Join(path, name))
			}
			return err
		})
		if err != nil {
			return nil, api.Invalid(api.Problem{File: path, Message: "cannot be read: " + err.Error()})
		}
		if s.hasFolder = true; len(names) == before {
			return nil, api.Invalid(api.Problem{File: path, Message: "holds no .yaml, .yml or .json file"})
		}
	}
	return names, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func builtInAddons() ([]string, error) {
	catalog, err := addon.BuiltIn()
	var names []string
	for _, entry := range catalog {
		names = append(names, entry.Name)
	}
	return names, err
}

const stdinLabel = "<stdin>"

func fileLabel(path string) string {
	if path == "-" {
		return stdinLabel
	}
	return path
}

// readFile reads a file, or standard input for -.
func readFile(cmd *cobra.Command, path string) ([]byte, error) {
	data, err := readBounded(cmd, path)
	if err != nil && cmd.Context().Err() == nil {
		err = api.Invalid(api.Problem{File: fileLabel(path), Message: "cannot be read: " + err.Error()})
	}
	return data, err
}

// readBounded's error does not repeat the path.
func readBounded(cmd *cobra.Command, path string) ([]byte, error) {
	data, err := interruptible(cmd.Context(), func() ([]byte, error) {
		in := cmd.InOrStdin()
		if path != "-" {
			file, err := os.Open(path)
			if err != nil {
				return nil, err
			}
			defer func() { _ = file.Close() }()
			in = file
		}
		// One byte more than the limit is enough for the parser to refuse it.
		return io.ReadAll(io.LimitReader(in, spec.MaxFileBytes+1))
	})
	if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
		err = unreadable.Err
	}
	return data, err
}
