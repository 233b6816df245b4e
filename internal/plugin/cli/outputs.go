package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

func (a *app) outputsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "outputs NAME [OUTPUT]", Aliases: []string{"output"}, Short: "Print outputs, the sensitive ones masked", Args: cobra.RangeArgs(1, 2),
		Long:    "Print the root module's outputs. One output by name is printed bare: a string as it is, other values as JSON.",
		Example: "  kubectl driftsafe outputs db\n  kubectl driftsafe outputs db password --show-sensitive",
	}
	format := outputFlag(cmd)
	reveal := cmd.Flags().Bool("show-sensitive", false, "Print sensitive values too")
	return a.onWorkspace(cmd, func(ctx context.Context, ws *v1alpha1.TerraformWorkspace, args []string) error {
		outputs, err := a.client.Outputs(ctx, ws)
		if err != nil {
			return err
		}
		if len(args) > 0 {
			return a.printOutput(outputs, args[0], format, *reveal)
		}
		for name, output := range outputs {
			if output.Sensitive && !*reveal {
				outputs[name] = ledger.Output{Sensitive: true}
			}
		}
		return show(a.out, format, outputs, func() {
			if len(outputs) == 0 {
				a.err.printf("%s has no outputs.\n", ws.Name)
			}
			for _, name := range slices.Sorted(maps.Keys(outputs)) {
				value := string(outputs[name].Value)
				a.out.printf("%s = %s\n", name, cmp.Or(value, "<sensitive>"))
			}
		})
	})
}

func (a *app) printOutput(outputs map[string]ledger.Output, name string, format *choice, reveal bool) error {
	output, ok := outputs[name]
	if !ok {
		return fmt.Errorf("there is no output %q; there are %v", name, slices.Sorted(maps.Keys(outputs)))
	}
	if output.Sensitive && !reveal {
		return fmt.Errorf("output %s is sensitive; give --show-sensitive to print it", name)
	}
	return show(a.out, format, output.Value, func() {
		text := string(output.Value)
		_ = json.Unmarshal(output.Value, &text) // any value but a string stays JSON
		if a.out.width() > 0 {
			text = replaceControlCharacters(text)
		}
		a.out.printf("%s\n", painted(text))
	})
}
