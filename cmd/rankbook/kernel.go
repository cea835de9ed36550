package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/rankbook/rankbook/kernel"
)

func newKernelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kernel",
		Short: "Set up the Go notebook kernel for Jupyter",
		Long: `The kernel runs Go in JupyterLab or VS Code, and keeps a loaded job in memory
between cells. It needs Go and a C compiler, on Linux or macOS (Windows: WSL).`,
		Example: "  rankbook kernel install\n  rankbook kernel uninstall",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return usagef("say install or uninstall") },
	}
	cmd.AddCommand(newKernelInstallCommand(), newKernelUninstallCommand(), newKernelServeCommand())
	return cmd
}

// kernelPlace holds the flags that say where a kernel is registered.
type kernelPlace struct {
	kernel.InstallOptions
	user, sysPrefix bool
}

func (p *kernelPlace) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&p.Name, "name", "rankbook", "the `NAME` by which notebooks ask for the kernel")
	flags.BoolVar(&p.user, "user", false, "in the current user's Jupyter folder (the default)")
	flags.StringVar(&p.Prefix, "prefix", "", "in `DIR`/share/jupyter")
	flags.BoolVar(&p.sysPrefix, "sys-prefix", false, "in the active Python or conda environment")
	cmd.MarkFlagsMutuallyExclusive("user", "prefix", "sys-prefix")
}

func (p *kernelPlace) resolve() error {
	if p.sysPrefix {
		if p.Prefix = cmp.Or(os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX")); p.Prefix == "" {
			return usagef("--sys-prefix needs an active environment, and neither VIRTUAL_ENV nor CONDA_PREFIX is set")
		}
	}
	if err := p.Check(); err != nil {
		return usageError{err}
	}
	return nil
}

func newKernelInstallCommand() *cobra.Command {
	var place kernelPlace
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Build the kernel and register it with Jupyter",
		Long: `Check for Go and a C compiler, compile what cells need, try a cell, and register
a copy of this program with Jupyter. Run it again after upgrading rankbook.`,
		Example: `  rankbook kernel install
  rankbook kernel install --prefix /opt/conda
  rankbook kernel install --name gophernotes --force`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := place.resolve(); err != nil {
				return err
			}
			fmt.Fprintln(cmd.ErrOrStderr(), "Building the kernel. The first time takes a few minutes.")
			var dir string
			err := withProgress(cmd, func(ctx context.Context) (err error) {
				dir, err = kernel.Install(ctx, place.InstallOptions)
				return err
			})
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Installed the kernel in %s\n", dir)
			if _, err := exec.LookPath("jupyter"); err != nil {
				fmt.Fprintln(cmd.ErrOrStderr(), "Jupyter is not on PATH. Get it with 'pip install jupyterlab' or 'conda install -c conda-forge jupyterlab'; 'rankbook run' needs none.")
			}
			return nil
		},
	}
	place.declare(cmd)
	cmd.Flags().StringVar(&place.DisplayName, "display-name", "", "the `TEXT` in Jupyter's menus (default \"Go (NAME)\")")
	cmd.Flags().BoolVar(&place.Force, "force", false, "replace another program's kernel of the same name")
	return cmd
}

func newKernelUninstallCommand() *cobra.Command {
	var place kernelPlace
	var cache bool
	cmd := &cobra.Command{
		Use:     "uninstall",
		Short:   "Remove the kernel from Jupyter",
		Example: "  rankbook kernel uninstall\n  rankbook kernel uninstall --prefix /opt/conda --cache",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := place.resolve(); err != nil {
				return err
			}
			if cache {
				dir, err := kernel.RemoveCache()
				if err != nil {
					return err
				}
				fmt.Fprintf(cmd.OutOrStdout(), "Removed %s\n", dir)
			}
			dir, err := kernel.Uninstall(place.InstallOptions)
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Removed %s\n", dir)
			}
			return err
		},
	}
	place.declare(cmd)
	cmd.Flags().BoolVar(&cache, "cache", false, "also remove the build cache, which running kernels use")
	return cmd
}

func newKernelServeCommand() *cobra.Command {
	return &cobra.Command{
		Use:         "serve CONNECTION_FILE",
		Short:       "Run the kernel (Jupyter does this)",
		Example:     "  rankbook kernel serve kernel-1234.json",
		Args:        cobra.MinimumNArgs(1), // some clients add arguments meant for Python's kernel
		Annotations: map[string]string{ownsSignals: "yes"},

		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			signals, interrupts := make(chan os.Signal, 2), make(chan struct{}, 2)
			signal.Notify(signals, os.Interrupt, syscall.SIGPIPE) // a log that nobody reads must not end the kernel
			defer signal.Stop(signals)
			go func() {
				// A kernel whose Jupyter was killed would otherwise hold its job in memory for ever.
				parent, ticks := os.Getppid(), time.Tick(time.Second)
				for {
					select {
					case s := <-signals:
						if s == os.Interrupt {
							interrupts <- struct{}{}
						}
					case <-ticks:
						if os.Getenv("JPY_PARENT_PID") != "" && os.Getppid() != parent {
							stop()
						}
					case <-ctx.Done():
						return
					}
				}
			}()
			return kernel.Serve(ctx, args[0], kernel.ServeOptions{Interrupts: interrupts, Logf: func(format string, args ...any) {
				fmt.Fprintf(cmd.ErrOrStderr(), "rankbook: "+format+"\n", args...)
			}})
		},
	}
}
