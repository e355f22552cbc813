package harness

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/dedupconsumer/dedupconsumer/bench/internal/results"
	"github.com/dedupconsumer/dedupconsumer/bench/internal/workload"
)

// filter times the filter command on a file of the first workload, beside jq picking the same fields.
func (b *bench) filter(ctx context.Context) error {
	w := workload.All()[0]
	file, config := filepath.Join(b.dir, "events.jsonl"), filepath.Join(b.dir, "filter.yaml")
	want, size, err := writeLines(file, w, b.FilterBytes)
	if err = errors.Join(err, os.WriteFile(config, []byte(rulesYAML(w.Rules, "")), 0o644)); err != nil {
		return err
	}
	records := want.Total().Count
	b.rounds(ctx, w, records, []string{results.Ours, results.JQ}, func(ctx context.Context, name string, _ int) (figures, error) {
		cmd, wantLines := exec.CommandContext(ctx, b.Binary, "filter", "-c", config, file), want[workload.Accepted].Count
		if name == results.JQ {
			cmd, wantLines = exec.CommandContext(ctx, "jq", "-c", fmt.Sprintf("[.%s,.%s,.%s]", w.Rules.User, w.Rules.ID, w.Rules.Time), file), records
		}
		var lines lineCounter
		var stderr bytes.Buffer
		cmd.Stdout, cmd.Stderr = &lines, &stderr
		began := time.Now()
		if err := cmd.Run(); err != nil {
			return nil, fmt.Errorf("%w: %s", err, &stderr)
		}
		if int(lines) != wantLines {
			return nil, fmt.Errorf("printed %d lines, but the model has %d", lines, wantLines)
		}
		return figures{
			results.FilterSeconds:    time.Since(began).Seconds(),
			results.FilterCPUSeconds: (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(),
			results.FilterBytes:      float64(size),
		}, nil
	})
	return ctx.Err()
}

// writeLines writes events until the file has at least this size.
func writeLines(path string, w workload.Workload, least int64) (want workload.Tally, size int64, err error) {
	file, err := os.Create(path)
	if err != nil {
		return want, 0, err
	}
	const shortestLine = 190
	records := int(least/shortestLine) + 1
	out, model := bufio.NewWriterSize(file, 1<<20), workload.NewModel(w.Rules, records)
	for e := range w.Events(records, time.Now()) {
		want[model.Judge(e)].Count++
		n, err := out.Write(append(e.Value, '\n'))
		if size += int64(n); err != nil || size >= least {
			break // Flush repeats the error
		}
	}
	return want, size, errors.Join(out.Flush(), file.Close())
}

type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte{'\n'}))
	return len(p), nil
}
