package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// build compiles the contenders that this run needs.
func (b *bench) build(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	defer cancel()
	needs := func(k kind) bool {
		return slices.ContainsFunc(b.Contenders, func(name string) bool { return contenders[name].kind == k })
	}
	if b.Binary == "" && (needs(product) || b.wants(Filter)) {
		b.Binary = filepath.Join(b.dir, "dedupconsumer")
		if err := runIn(ctx, b.Root, "go", "build", "-o", b.Binary, "./cmd/dedupconsumer"); err != nil {
			return err
		}
	}
	if needs(peer) && b.wants(Throughput, Restore, Idle, Latency) {
		version, err := exec.CommandContext(ctx, b.Java, "--version").Output()
		if err != nil {
			return fmt.Errorf("running %s: %w", b.Java, err)
		}
		b.results.JVM, _, _ = strings.Cut(string(version), "\n")
		return runIn(ctx, filepath.Join(b.Root, "bench", "peers"), "mvn", "-B", "-q", "compile", "dependency:build-classpath")
	}
	return nil
}

func runIn(ctx context.Context, dir, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// classpath returns what Maven resolved for one of the peers' modules.
func (b *bench) classpath(module string) (string, error) {
	target := filepath.Join(b.Root, "bench", "peers", module, "target")
	jars, err := os.ReadFile(filepath.Join(target, "classpath"))
	return filepath.Join(target, "classes") + ":" + string(jars), err
}

func describeMachine() (string, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	cpus, err := proc.CPUInfo()
	if err != nil {
		return "", err
	}
	memory, err := proc.Meminfo()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d cores (%s), %.0f GiB, Linux, %s",
		runtime.NumCPU(), cpus[0].ModelName, float64(*memory.MemTotalBytes)/(1<<30), runtime.Version()), nil
}
