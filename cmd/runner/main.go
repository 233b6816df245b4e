// Command runner is the process of a run's pod. It asks the gateway for steps, does them with Terraform or OpenTofu,
// and reports what happened.
package main

import (
	"os"

	"github.com/driftsafe/driftsafe/internal/runner"
)

func main() { os.Exit(runner.Main()) }
