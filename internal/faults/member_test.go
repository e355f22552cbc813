//go:build integration

package faults

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// member is a place in the group, which one process after another fills.
type member struct {
	group  *group
	name   string
	static bool
	proxy  *proxy     // nil if it talks to the brokers directly
	busy   sync.Mutex // held by the fault that is using it
	log    *os.File

	current atomic.Pointer[process]
}

type process struct {
	*exec.Cmd
	ended    chan struct{}
	expected atomic.Bool // we ended it
	killed   atomic.Bool // perhaps while it was stopping
	requests int64       // the proxy's count at its start
}

func (g *group) addMember(static bool, through *proxy) *member {
	m := &member{group: g, name: fmt.Sprintf("%s-%d", g.name, len(g.members)), static: static, proxy: through}
	var err error
	if m.log, err = os.OpenFile(filepath.Join(workDir, m.name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600); err != nil {
		g.t.Fatal(err)
	}
	g.members = append(g.members, m)
	g.t.Cleanup(func() {
		m.kill()
		_ = m.log.Close()
	})
	m.start()
	return m
}

// note puts the suite's doings among the member's own log lines.
func (m *member) note(format string, args ...any) {
	_, _ = fmt.Fprintf(m.log, "time=%s SUITE %s\n", time.Now().Format("2006-01-02T15:04:05.000Z07:00"), fmt.Sprintf(format, args...))
}

func (m *member) logged() []byte {
	text, _ := os.ReadFile(m.log.Name())
	return text
}

func (m *member) lastLine() []byte {
	text := bytes.TrimSpace(m.logged())
	return text[bytes.LastIndexByte(text, '\n')+1:]
}

func (m *member) start() {
	p, addresses := &process{ended: make(chan struct{})}, brokerAddresses()
	if m.proxy != nil {
		addresses, p.requests = m.proxy.addresses(), m.proxy.requests.Load()
	}
	p.Cmd = exec.Command(m.group.binary, "run", "-c", m.group.configFile, "--brokers", strings.Join(addresses, ","))
	if m.static {
		p.Args = append(p.Args, "--instance-id", m.name)
	}
	p.Stderr = m.log
	m.note("start")
	if err := p.Start(); err != nil {
		m.group.found.add(broken, "%v", err)
		return
	}
	m.current.Store(p)
	go func() {
		defer close(p.ended)
		if err := p.Wait(); !p.expected.Load() {
			m.group.found.add(exited, "%s, by itself (%v): %s", m.name, err, m.lastLine())
		}
	}()
}

func (m *member) running() bool {
	select {
	case <-m.current.Load().ended:
		return false
	default:
		return true
	}
}

// signal does nothing to a process that has ended.
func (m *member) signal(s syscall.Signal) {
	m.note("signal: %v", s)
	_ = m.current.Load().Process.Signal(s)
}

func (m *member) kill() {
	if p := m.current.Load(); p != nil {
		p.expected.Store(true)
		p.killed.Store(true)
		m.signal(syscall.SIGKILL)
		<-p.ended
	}
}

// stop ends the process as an operator would.
func (m *member) stop() {
	g, p := m.group, m.current.Load()
	if m.proxy != nil { // it handles signals by the time it connects
		eventually(g.ctx, g.patience, 10*time.Millisecond, func() bool { return m.proxy.requests.Load() > p.requests+2 })
	}
	if !m.running() {
		return
	}
	p.expected.Store(true)
	m.signal(syscall.SIGTERM)
	select {
	case <-p.ended:
		if !p.ProcessState.Success() && !p.killed.Load() {
			g.found.add(exited, "%s, after SIGTERM (%v): %s", m.name, p.ProcessState, m.lastLine())
		}
	case <-time.After(g.patience):
		g.found.add(stalled, "%s still runs %v after SIGTERM", m.name, g.patience)
		m.signal(syscall.SIGQUIT) // for the stacks in its log
		<-p.ended
	}
}
