package engine

import "syscall"

// processAttributes keeps signals to the runner's group from the engine, and ends the engine with the runner.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
