package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/operate"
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

func (a *app) importsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "imports NAME", Short: "Print import blocks for objects that may exist untracked",
		Example: "  kubectl driftsafe imports db > imports.tf",
	}
	format := outputFlag(cmd)
	return a.onWorkspace(cmd, func(ctx context.Context, ws *v1alpha1.TerraformWorkspace, _ []string) error {
		objects, err := a.client.Untracked(ctx, ws)
		if err != nil {
			return err
		}
		blocks, err := operate.ImportBlocks(objects)
		if err != nil {
			return err
		}
		return show(a.out, format, objects, func() {
			if len(objects) == 0 {
				a.err.printf("%s has no object that may exist untracked.\n", ws.Name)
				return
			}
			a.out.printf("%s", painted(blocks))
			a.err.printf("\nAdd the blocks of the objects that exist to the root module. To create the others, approve the next plan.\n")
		})
	})
}

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "doctor", Short: "Check the installation and your rights", Args: cobra.NoArgs}
	format := outputFlag(cmd)
	managerNamespace := cmd.Flags().String("manager-namespace", "", "Where the manager runs (default: look for it, then driftsafe-system)")
	verdictStyles := map[operate.Verdict]style{operate.Passed: green, operate.Warning: yellow, operate.Failed: red}
	return a.connected(cmd, func(ctx context.Context, _ []string) error {
		checks := a.client.Doctor(ctx, a.namespace, *managerNamespace)
		err := show(a.out, format, checks, func() {
			for _, check := range checks {
				a.out.printf("%s %-17s %s\n", a.out.paint(verdictStyles[check.Verdict], fmt.Sprintf("%-8s", check.Verdict)), check.Name, check.Detail)
				if check.Fix != "" {
					a.out.printf("%-26s Fix: %s\n", "", check.Fix)
				}
			}
		})
		for _, check := range checks {
			if check.Verdict == operate.Failed && err == nil {
				err = errors.New("the installation is not working")
			}
		}
		return err
	})
}
