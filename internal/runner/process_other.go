//go:build !linux

package runner

import "errors"

func guardProcess() error { return errors.New("the runner works only on Linux") }

func endOrphans() {}

func oomKills() int { return 0 }
