// Command kubectl-driftsafe is the kubectl plugin of driftsafe.
package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/driftsafe/driftsafe/internal/plugin/cli"
)

func main() {
	args := os.Args[1:]
	// kubectl completes a plugin's arguments by running kubectl_complete-driftsafe, which can be a link to this program.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	os.Exit(cli.Run(context.Background(), args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
}
