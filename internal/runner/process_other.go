//go:build !linux

package runner

import "errors"

func protectProcess() error { return errors.New("the runner works only on Linux") }

func killOrphans() {}

func oomKills() int { return 0 }
