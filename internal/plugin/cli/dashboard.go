package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/driftsafe/driftsafe/internal/plugin/dashboard"
)

func (a *app) dashboardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "dashboard", Aliases: []string{"ui"}, Short: "Serve the web dashboard on this machine, with your rights", Args: cobra.NoArgs,
		Long: "Serve the web dashboard on loopback, with your kubeconfig.\n" +
			"It shows every namespace if you may list them all, and otherwise, or with -n, one.",
	}
	port := cmd.Flags().Uint16("port", 0, "The port (default: a free one)")
	noOpen := cmd.Flags().Bool("no-open", false, "Only print the address")
	all := cmd.Flags().BoolP("all-namespaces", "A", false, "Show every namespace, or fail")
	return a.withCluster(cmd, func(ctx context.Context, _ []string) error {
		session, err := a.dashboardSession(ctx, *all)
		if err != nil {
			return err
		}
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
		if err != nil {
			return fmt.Errorf("%w; choose another --port", err)
		}
		server := dashboard.New(a.client, session, listener)
		a.out.printf("%s\n", server.URL())
		a.err.printf("Whoever has this address can act as you from this machine. Stop with Ctrl-C.\n")
		if !*noOpen {
			browser.Stdout, browser.Stderr = io.Discard, io.Discard
			go func() {
				if browser.OpenURL(server.URL()) != nil {
					a.err.printf("No browser could be started; open the address yourself.\n")
				}
			}()
		}
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		return server.Serve(ctx)
	})
}

func (a *app) dashboardSession(ctx context.Context, all bool) (dashboard.Session, error) {
	user, err := a.client.User(ctx)
	if err != nil {
		return dashboard.Session{}, err
	}
	config, err := a.flags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return dashboard.Session{}, err
	}
	session := dashboard.Session{User: user, Context: cmp.Or(*a.flags.Context, config.CurrentContext), Namespace: a.namespace}
	if *a.flags.Namespace != "" && !all {
		return session, nil
	}
	allowed, err := a.client.SeesAllNamespaces(ctx)
	if allowed {
		session.Namespace = ""
	} else if all && err == nil {
		err = errors.New("you may not list the workspaces of every namespace; name one with -n")
	}
	return session, err
}
