package testenv

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/test/scenario"
)

// Process is the runner of one pod, with all that it has started.
type Process struct {
	node *Node
	// pod is as it was created.
	pod *corev1.Pod
	key client.ObjectKey
	// root stands in for the root of the container's file system.
	root string

	cmd                               *exec.Cmd
	started, deleting, killed, exited chan struct{}
	terminate, kill                   func()
	detached, outOfMemory             atomic.Bool
}

func newProcess(n *Node, pod *corev1.Pod, root string) *Process {
	p := &Process{
		node: n, pod: pod, key: client.ObjectKeyFromObject(pod), root: root,
		started: make(chan struct{}), deleting: make(chan struct{}), killed: make(chan struct{}), exited: make(chan struct{}),
	}
	p.terminate = sync.OnceFunc(func() { close(p.deleting) })
	p.kill = sync.OnceFunc(func() { close(p.killed) })
	return p
}

// Output returns what the runner has printed so far.
func (p *Process) Output() string {
	// Before the start there is no file, and nothing to return.
	out, _ := os.ReadFile(p.logFile())
	return string(out)
}

func (p *Process) logFile() string { return p.root + ".log" }

// Exited is closed once the runner has ended and its pod says so.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Signal sends a signal to the runner alone.
func (p *Process) Signal(tb testing.TB, signal syscall.Signal) {
	tb.Helper()
	<-p.started
	scenario.Must(tb, p.cmd.Process.Signal(signal))
}

// SignalAll sends a signal, such as SIGSTOP, to the runner and all that it has started.
func (p *Process) SignalAll(signal syscall.Signal) {
	<-p.started
	p.signalSession(signal)
}

// Kill ends the container at once, and waits for that.
func (p *Process) Kill() {
	p.kill()
	<-p.exited
}

// KillForMemory is Kill, reported as the kernel's answer to a memory limit.
func (p *Process) KillForMemory() {
	p.outOfMemory.Store(true)
	p.Kill()
}

// Detach lets the runner outlive the deletion of its pod, as on a node that has lost the API server.
func (p *Process) Detach() { p.detached.Store(true) }

func (p *Process) deleted(grace time.Duration) {
	switch {
	case p.detached.Load():
	case grace == 0:
		p.kill()
		p.terminate()
	default:
		p.terminate()
		time.AfterFunc(grace, p.kill)
	}
}

func (p *Process) start(env []string) error {
	log, err := os.Create(p.logFile())
	if err != nil {
		return err
	}
	p.cmd = exec.Command(p.node.runner, p.pod.Spec.Containers[0].Args...)
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = p.root, env, log, log
	// The session stands in for the container: it holds the engine and providers too, in any process group.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if err = errors.Join(p.cmd.Start(), log.Close()); err == nil {
		close(p.started)
	}
	return err
}

// wait passes signals on until the runner ends, and then removes what is left of the container.
func (p *Process) wait(ctx context.Context) corev1.ContainerStateTerminated {
	ended := make(chan error, 1)
	go func() { ended <- p.cmd.Wait() }()
	defer context.AfterFunc(ctx, p.kill)()
	for deleting, killed := p.deleting, p.killed; ; {
		select {
		case <-deleting:
			deleting = nil
			select {
			case <-p.killed:
			default:
				note("stopping pod "+p.key.String(), p.cmd.Process.Signal(syscall.SIGTERM))
			}
		case <-killed:
			killed = nil
			// The runner goes first, so that it cannot report the death of its engine.
			note("killing pod "+p.key.String(), p.cmd.Process.Kill())
		case <-ended:
			p.signalSession(syscall.SIGKILL)
			note("cleaning up pod "+p.key.String(), os.RemoveAll(p.root))
			return p.termination()
		}
	}
}

func (p *Process) termination() corev1.ContainerStateTerminated {
	end := corev1.ContainerStateTerminated{ExitCode: int32(p.cmd.ProcessState.ExitCode()), Reason: "Error"}
	if status := p.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		end.ExitCode = 128 + int32(status.Signal())
	}
	switch {
	case p.outOfMemory.Load():
		end.Reason = "OOMKilled"
	case end.ExitCode == 0:
		end.Reason = "Completed"
	}
	return end
}

func (p *Process) signalSession(signal syscall.Signal) {
	// The pattern is valid, and a process that has just ended needs no signal.
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		pid, _ := strconv.Atoi(filepath.Base(dir))
		if session, err := unix.Getsid(pid); err == nil && session == p.cmd.Process.Pid {
			_ = syscall.Kill(pid, signal)
		}
	}
}
