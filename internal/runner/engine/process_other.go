//go:build !linux

package engine

import "syscall"

func processAttributes() *syscall.SysProcAttr { return nil }
