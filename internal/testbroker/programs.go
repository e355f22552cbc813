package testbroker

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// Command runs a program in the project's root, and returns what it printed.
func Command(name string, args ...string) (string, error) {
	_, thisFile, _, _ := runtime.Caller(0)
	var problems bytes.Buffer
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Stderr = filepath.Join(thisFile, "../../.."), &problems
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s%s", name, strings.Join(args, " "), err, out, &problems)
	}
	return strings.TrimSpace(string(out)), nil
}

func mustRun(t testing.TB, name string, args ...string) {
	t.Helper()
	if _, err := Command(name, args...); err != nil {
		t.Fatal(err)
	}
}

// Binary builds dedupconsumer, for tests that need a process of its own.
func Binary(t testing.TB) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "dedupconsumer")
	if err := Build(binary); err != nil {
		t.Fatal(err)
	}
	return binary
}

// Build writes dedupconsumer to an absolute path. The flags are those of `go build`.
func Build(binary string, flags ...string) error {
	_, err := Command("go", slices.Concat([]string{"build", "-o", binary}, flags, []string{"./cmd/dedupconsumer"})...)
	return err
}

// Apache starts one node of Apache Kafka for this test alone, for settings that
// a shared cluster must not have. The options are those of `.ci/kafka start`.
func Apache(t testing.TB, options ...string) *Broker {
	t.Helper()
	return ApacheWith(t, nil, options...)
}

// ApacheWith also opens more listeners, each written NAME://host:port.
func ApacheWith(t testing.TB, listeners []string, options ...string) *Broker {
	t.Helper()
	dir, address, controller := t.TempDir(), FreeAddr(t), FreeAddr(t)
	listeners = append([]string{"PLAINTEXT://" + address, "CONTROLLER://" + controller}, listeners...)
	t.Cleanup(func() { mustRun(t, ".ci/kafka", "stop", "--dir", dir) })
	mustRun(t, ".ci/kafka", append([]string{
		"start", "--dir", dir,
		"--set", "listeners=" + strings.Join(listeners, ","),
		"--set", "controller.quorum.voters=1@" + controller,
	}, options...)...)
	return &Broker{Addrs: []string{address}, LogFile: filepath.Join(dir, "node-1", "log")}
}
