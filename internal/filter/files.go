package filter

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/dedupconsumer/dedupconsumer/internal/config"
)

// Paths names the files of a run.
type Paths struct {
	Inputs   []string // "-", or none at all, is standard input
	Rejected string   // may be empty
	Config   string   // may be empty; only kept from being overwritten
}

// Files is what a run reads, and where it keeps rejects.
type Files struct {
	Inputs   []Input
	Rejected io.WriteCloser // nil if rejects are not kept
}

// OpenFiles checks that every input exists and that no output is one of them,
// and only then creates the file for rejects.
func OpenFiles(paths Paths, stdin io.Reader, stdout io.Writer) (*Files, error) {
	if len(paths.Inputs) == 0 {
		paths.Inputs = []string{"-"}
	}
	if paths.Rejected == "-" {
		return nil, config.Errorf("--rejected needs a file; to see rejects on standard output, use --verdicts")
	}
	output, rejected := statStream(stdout), statPath(paths.Rejected)
	if sameFile(rejected, output) || sameFile(rejected, statPath(paths.Config)) {
		return nil, config.Errorf("--rejected %q is also standard output or the configuration; name another file", paths.Rejected)
	}
	var files Files
	for _, path := range paths.Inputs {
		input, info, err := findInput(path, stdin)
		switch {
		case err != nil:
			return nil, err
		case sameFile(info, rejected):
			return nil, config.Errorf("--rejected %q would overwrite the input; name another file", paths.Rejected)
		case sameFile(info, output):
			return nil, config.Errorf("the input %q is also standard output; write to another file", input.Name)
		}
		files.Inputs = append(files.Inputs, input)
	}
	if paths.Rejected != "" {
		file, err := os.Create(paths.Rejected)
		if err != nil {
			return nil, fmt.Errorf("--rejected: %w", err)
		}
		files.Rejected = file
	}
	return &files, nil
}

// Close closes the file for rejects.
func (f *Files) Close() error {
	if f.Rejected == nil {
		return nil
	}
	return f.Rejected.Close()
}

// findInput does not open the file yet, as there may be thousands.
func findInput(path string, stdin io.Reader) (input Input, info fs.FileInfo, err error) {
	if path == "-" {
		info = statStream(stdin)
		input = Input{Name: "standard input", Open: func() (io.ReadCloser, error) { return io.NopCloser(stdin), nil }}
	} else {
		if info, err = os.Stat(path); err != nil {
			return input, nil, fmt.Errorf("cannot read %q: %w", path, errors.Unwrap(err))
		}
		if info.IsDir() {
			return input, nil, fmt.Errorf("%q is a directory; name the files in it, as in DIR/*.jsonl", path)
		}
		input = Input{Name: path, Open: func() (io.ReadCloser, error) { return os.Open(path) }}
	}
	input.Size = -1
	if info != nil && info.Mode().IsRegular() {
		input.Size = info.Size()
	}
	return input, info, nil
}

// statPath returns nil if there is no such file, which then cannot be harmed.
func statPath(path string) fs.FileInfo {
	info, _ := os.Stat(path)
	return info
}

func statStream(stream any) fs.FileInfo {
	file, ok := stream.(*os.File)
	if !ok {
		return nil
	}
	info, _ := file.Stat()
	return info
}

// sameFile leaves out terminals and /dev/null, which may well be used twice.
func sameFile(a, b fs.FileInfo) bool {
	return a != nil && b != nil && a.Mode().IsRegular() && os.SameFile(a, b)
}
