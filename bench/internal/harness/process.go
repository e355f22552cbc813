package harness

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// process is a running contender.
type process struct {
	cmd    *exec.Cmd
	exited context.Context // ends with the process

	mu  sync.Mutex
	log []logLine
}

type logLine struct {
	at   time.Time
	text string
}

func startProcess(argv []string) (*process, error) {
	exited, exit := context.WithCancelCause(context.Background())
	p := &process{cmd: exec.Command(argv[0], argv[1:]...), exited: exited}
	stderr, err := p.cmd.StderrPipe()
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		exit(err)
		return nil, err
	}
	go func() {
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			p.mu.Lock()
			p.log = append(p.log, logLine{time.Now(), lines.Text()})
			p.mu.Unlock()
		}
		exit(errors.Join(errors.New("the contender exited"), p.cmd.Wait()))
	}()
	return p, nil
}

// watch returns a context that also ends if the process does.
func (p *process) watch(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(p.exited, func() { cancel(context.Cause(p.exited)) })
	return ctx, func() { stop(); cancel(nil) }
}

// stop asks the process to end, and kills it if it has not within the grace.
func (p *process) stop(grace time.Duration) {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have exited already
	if sleep(p.exited, grace) == nil {
		_ = p.cmd.Process.Kill()
	}
	<-p.exited.Done()
}

// logged returns when each line with this message arrived.
func (p *process) logged(message string) []time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	var times []time.Time
	for _, line := range p.log {
		if strings.Contains(line.text, "msg="+message+" ") {
			times = append(times, line.at)
		}
	}
	return times
}

// explain adds the end of the process's log to an error.
func (p *process) explain(err error) error {
	if err == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var tail strings.Builder
	for _, line := range p.log[max(0, len(p.log)-25):] {
		tail.WriteString("\n\t" + line.text)
	}
	return fmt.Errorf("%w%s", err, tail.String())
}

func (p *process) peakBytes() (float64, error) {
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	if err != nil {
		return 0, err
	}
	status, err := proc.NewStatus()
	return float64(status.VmHWM), err
}

// cpuTime returns a process's user and system time over all its threads. It
// reads the clock of clock_getcpuclockid(3), since /proc counts in 10 ms ticks.
func cpuTime(pid int) (time.Duration, error) {
	var t unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|2), &t)
	return time.Duration(t.Nano()), err
}

// compilerTime returns the CPU time of a JVM's JIT compiler threads, which a job
// that had run for days would no longer spend. Other processes have none.
func compilerTime(pid int) (time.Duration, error) {
	threads, err := procfs.AllThreads(pid)
	var seconds float64
	for _, thread := range threads {
		// Other threads come and go, so one that cannot be read is no error.
		if stat, err := thread.Stat(); err == nil && strings.Contains(stat.Comm, "CompilerThre") {
			seconds += stat.CPUTime()
		}
	}
	return time.Duration(seconds * float64(time.Second)), err
}
