package runner

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"golang.org/x/sys/unix"
)

// protectProcess stops the module's programs, which run as the same user, from reading the runner's memory and
// environment. It also makes the runner the parent of any process whose own parent has exited.
func protectProcess() error {
	if err := errors.Join(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)); err != nil {
		return fmt.Errorf("protecting the runner's process: %w", err)
	}
	return nil
}

// killOrphans kills the processes that an engine or a provisioner left running, and waits for them. Do not call it
// while a command runs.
func killOrphans() {
	for pids := childProcesses(); len(pids) > 0; pids = childProcesses() {
		for _, pid := range pids {
			if unix.Kill(pid, unix.SIGKILL) != nil {
				return
			}
			_, _ = unix.Wait4(pid, nil, 0, nil) // After an error, it is listed again.
		}
	}
}

func childProcesses() []int {
	var pids []int
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	for _, list := range lists {
		data, _ := os.ReadFile(list) // A thread that has ended has none.
		for field := range bytes.FieldsSeq(data) {
			if pid, err := strconv.Atoi(string(field)); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

var oomKillCount = regexp.MustCompile(`(?m)^oom_kill (\d+)$`)

// oomKills returns how many of the container's processes were killed for lack of memory, or 0 if that is unknown.
func oomKills() int {
	own, _ := os.ReadFile("/proc/self/cgroup")
	_, group, _ := bytes.Cut(own, []byte("0::"))
	for _, file := range []string{
		filepath.Join("/sys/fs/cgroup", string(bytes.TrimSpace(group)), "memory.events"),
		"/sys/fs/cgroup/memory.events",
		"/sys/fs/cgroup/memory/memory.oom_control",
	} {
		data, _ := os.ReadFile(file)
		if match := oomKillCount.FindSubmatch(data); match != nil {
			count, _ := strconv.Atoi(string(match[1]))
			return count
		}
	}
	return 0
}
