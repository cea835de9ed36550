package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/kernel"
)

func newRunCommand() *cobra.Command {
	var output string
	var parameters []string
	options := kernel.RunOptions{Parameters: map[string]string{}}
	cmd := &cobra.Command{
		Use:   "run IN.ipynb -o OUT",
		Short: "Run a notebook without Jupyter",
		Long: `Run a Go notebook's cells, in its folder, and write it with their outputs as a
notebook (.ipynb) or as one web page (.html). A cell that fails stops the run,
and OUT holds the outputs so far. It needs Go and a C compiler.`,
		Example: `  rankbook run notebooks/01-first-look.ipynb -o out/first-look.ipynb
  rankbook run nightly.ipynb -o nightly.html -p traces=/data/last-night --hide-code`,
		Args:        cobra.ExactArgs(1),
		Annotations: map[string]string{ownsSignals: "yes"}, // to save the outputs so far
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, parameter := range parameters {
				name, value, ok := strings.Cut(parameter, "=")
				if !ok {
					return usagef("-p takes name=value, not %q", parameter)
				}
				options.Parameters[name] = value
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			cmd.SetContext(ctx)
			var allowed []*kernel.CellError
			err := withProgress(cmd, func(ctx context.Context) (err error) {
				allowed, err = kernel.Run(ctx, args[0], output, options)
				return err
			})
			for _, failure := range allowed {
				printWarnings(cmd.ErrOrStderr(), []string{failure.Error()})
			}
			switch {
			case errors.Is(err, kernel.ErrUsage):
				return usageError{err}
			case errors.As(err, new(*kernel.CellError)):
				return errors.New(text.Clean(fmt.Sprintf("%v; the outputs so far are in %s", err, output)))
			case err != nil && ctx.Err() != nil:
				return errors.New("interrupted")
			case err == nil:
				return sayWritten(cmd, output, output)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&output, "output", "o", "", "the `FILE` to write, ending in .ipynb or .html; - prints the notebook")
	flags.StringArrayVarP(&parameters, "parameter", "p", nil, "set a variable of the cell tagged \"parameters\", as `NAME=VALUE`; may be repeated")
	flags.BoolVar(&options.AllowErrors, "allow-errors", false, "go on past cells that fail, and exit with 0")
	flags.BoolVar(&options.HideCode, "hide-code", false, "leave the code out of an .html page")
	_ = cmd.MarkFlagRequired("output") // fails only for a flag that is not there
	return cmd
}
