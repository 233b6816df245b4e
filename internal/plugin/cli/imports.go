package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plugin/operate"
)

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
