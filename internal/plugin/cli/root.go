// Package cli is the kubectl plugin: its commands, their flags and what they print.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plugin/operate"
	"github.com/driftsafe/driftsafe/internal/version"
)

// The exit codes.
const (
	ExitOK    = 0
	ExitError = 1
	ExitUsage = 2
	// ExitPending says that a plan has changes that were not applied.
	ExitPending = 3
	// ExitStopped says that the workspace is paused or suspended, that its run failed, or that a rule denies a
	// previewed plan.
	ExitStopped = 4
	// ExitTimeout says that --timeout passed, or that the workspace is still at work.
	ExitTimeout = 5
)

// exit is an error that only sets the exit code. The command has already printed the reason.
type exit int

func (e exit) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// usageError is a mistake in the command line.
type usageError string

func (e usageError) Error() string { return string(e) }

// app is what the commands share.
type app struct {
	in       io.Reader
	out, err *printer
	flags    *genericclioptions.ConfigFlags

	// connect fills these in, once the flags are parsed.
	client    *operate.Client
	namespace string
}

// Run runs the plugin with the arguments that follow its name, and returns its exit code.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	colour := newChoice("auto", "auto", "always", "never")
	a := &app{
		in: streams.In, out: &printer{streams.Out, colour}, err: &printer{streams.ErrOut, colour},
		flags: genericclioptions.NewConfigFlags(true), client: &operate.Client{},
	}
	root := a.rootCommand()
	colour.register(root, root.PersistentFlags(), "color", "", "When to use colour")
	root.SetArgs(append([]string{}, args...))
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	// Whatever fails before a command starts is a mistake in the command line.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateFlagGroups()
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return ExitOK
	}
	if code, ok := errors.AsType[exit](err); ok {
		return int(code)
	}
	a.err.printf("%s %s\n", a.err.paint(red, "Error:"), strings.TrimSpace(err.Error()))
	if _, misuse := errors.AsType[usageError](err); misuse || !started {
		a.err.printf("Usage: %s\nSee `%s --help`.\n", cmd.UseLine(), cmd.CommandPath())
		return ExitUsage
	}
	return ExitError
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "kubectl-driftsafe",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl driftsafe"},
		Short:         "Operate Terraform and OpenTofu workspaces",
		Version:       version.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	a.flags.CacheDir = nil
	a.flags.AddFlags(root.PersistentFlags())
	hideConnectionFlags(root)
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Look:", []*cobra.Command{
			a.listCommand(), a.statusCommand(), a.planCommand(), a.logsCommand(), a.historyCommand(), a.outputsCommand(), a.dashboardCommand(),
		}},
		{"Act:", []*cobra.Command{
			a.createCommand(), a.approveCommand(), a.rejectCommand(), a.reconcileCommand(), a.retryCommand(), a.cancelCommand(),
			a.suspendCommand(true), a.suspendCommand(false), a.upgradeCommand(),
		}},
		{"Repair:", []*cobra.Command{
			a.explainCommand(), a.importsCommand(), a.stateCommand(), a.unlockCommand(), a.releaseCommand(), a.doctorCommand(),
		}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(&cobra.Command{
		Use: "version", Short: "Print the plugin's version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { a.out.printf("%s\n", version.Version) },
	})
	return root
}

// hideConnectionFlags keeps the rarer of kubectl's flags out of each command's help. They work all the same.
func hideConnectionFlags(root *cobra.Command) {
	root.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = flag.Name != "namespace" && flag.Name != "context" && flag.Name != "kubeconfig"
	})
	root.Long = root.Short + ".\n\nEvery command takes the flags that `kubectl options` lists for reaching a cluster."
}

// connect reads the kubeconfig. It makes no request.
func (a *app) connect() error {
	config, err := a.flags.ToRawKubeConfigLoader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("no cluster is configured; set KUBECONFIG or give --kubeconfig")
	}
	if err != nil {
		return err
	}
	if a.namespace, _, err = a.flags.ToRawKubeConfigLoader().Namespace(); err != nil {
		return err
	}
	config.UserAgent = "kubectl-driftsafe/" + version.Version
	config.WarningHandler = rest.NewWarningWriter(a.err.w, rest.WarningWriterOptions{Deduplicate: true})
	client, err := operate.New(config)
	if err == nil {
		*a.client = *client
	}
	return err
}

// withCluster sets the function that a command runs, and connects to the cluster before it.
func (a *app) withCluster(cmd *cobra.Command, run func(ctx context.Context, args []string) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := a.connect(); err != nil {
			return err
		}
		return run(cmd.Context(), args)
	}
	return cmd
}

// withName is withCluster for a command whose first argument is a workspace's name. The function gets that name and the
// remaining arguments.
func (a *app) withName(cmd *cobra.Command, run func(ctx context.Context, name string, args []string) error) *cobra.Command {
	if cmd.Args == nil {
		cmd.Args = cobra.ExactArgs(1)
	}
	cmd.ValidArgsFunction = a.completeName
	return a.withCluster(cmd, func(ctx context.Context, args []string) error { return run(ctx, workspaceName(args[0]), args[1:]) })
}

// onWorkspace is like named, but it reads the workspace and passes that to the function.
func (a *app) onWorkspace(cmd *cobra.Command, run func(context.Context, *v1alpha1.TerraformWorkspace, []string) error) *cobra.Command {
	return a.withName(cmd, func(ctx context.Context, name string, args []string) error {
		ws, err := a.client.Workspace(ctx, a.namespace, name)
		if err != nil {
			return err
		}
		return run(ctx, ws, args)
	})
}

// workspaceName removes the kind from an argument such as tfws/db, which is how `kubectl get -o name` prints a name.
func workspaceName(arg string) string {
	kind, name, found := strings.Cut(arg, "/")
	if found && (kind == "tfws" || strings.HasPrefix(strings.ToLower(kind), "terraformworkspace")) {
		return name
	}
	return arg
}

func (a *app) completeName(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	if err := a.connect(); err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	list, err := a.client.Workspaces(cmd.Context(), operate.Query{Namespace: a.namespace})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	var names []string
	for _, ws := range list.Items {
		if strings.HasPrefix(ws.Name, prefix) {
			names = append(names, ws.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// workspaceFilter has the flags that select several workspaces.
type workspaceFilter struct {
	allNamespaces bool
	selector      string
}

func (s *workspaceFilter) register(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "Look in every namespace")
	cmd.Flags().StringVarP(&s.selector, "selector", "l", "", "Only workspaces with these labels, such as team=a")
}

func (s *workspaceFilter) query(namespace string) operate.Query {
	if s.allNamespaces {
		namespace = ""
	}
	return operate.Query{Namespace: namespace, Selector: s.selector}
}
