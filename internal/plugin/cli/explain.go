package cli

import (
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
)

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "explain [FILE]", Short: "Explain the inconsistency errors in a log; needs no cluster", Args: cobra.MaximumNArgs(1),
		Example: "  terraform apply 2>&1 | kubectl driftsafe explain\n  kubectl driftsafe explain -o json ci.log",
	}
	format := outputFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		log, err := a.open(append(args, "-")[0])
		if err != nil {
			return err
		}
		defer log.Close()
		findings, err := diagnose.Scan(log)
		if err != nil {
			return err
		}
		return show(a.out, format, append([]diagnose.Finding{}, findings...), func() {
			if len(findings) == 0 {
				a.out.printf("This log has no inconsistency error. The engines print errors on standard error, so capture it with 2>&1.\n")
			}
			shown := make([]v1alpha1.Finding, len(findings))
			for i, f := range findings {
				shown[i] = v1alpha1.Finding{Class: string(f.Class), Cause: string(f.Cause), Address: f.Address, Path: f.Path, Hint: f.Hint}
			}
			a.printFindings("", shown)
		})
	}
	return cmd
}

// open opens a file, or for "-" standard input.
func (a *app) open(name string) (io.ReadCloser, error) {
	if name != "-" {
		return os.Open(name)
	}
	if file, ok := a.in.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		a.err.printf("Reading standard input; end it with Ctrl-D.\n")
	}
	return io.NopCloser(a.in), nil
}
