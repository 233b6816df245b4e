package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/driftsafe/driftsafe/internal/plugin/operate"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "doctor", Short: "Check the installation and your rights", Args: cobra.NoArgs}
	format := outputFlag(cmd)
	managerNamespace := managerNamespaceFlag(cmd)
	resultStyles := map[operate.CheckResult]style{operate.Passed: green, operate.Warning: yellow, operate.Failed: red}
	return a.withCluster(cmd, func(ctx context.Context, _ []string) error {
		checks := a.client.Doctor(ctx, a.namespace, *managerNamespace)
		err := show(a.out, format, checks, func() {
			for _, check := range checks {
				a.out.printf("%s %-17s %s\n", a.out.paint(resultStyles[check.Result], fmt.Sprintf("%-8s", check.Result)), check.Name, check.Detail)
				if check.Fix != "" {
					a.out.printf("%-26s Fix: %s\n", "", check.Fix)
				}
			}
		})
		for _, check := range checks {
			if check.Result == operate.Failed && err == nil {
				err = errors.New("the installation is not working")
			}
		}
		return err
	})
}
