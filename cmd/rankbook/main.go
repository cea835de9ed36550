// Command rankbook tells where the accelerators' time goes in a multi-rank training job.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/rankbook/rankbook/internal/atomicfile"
	"github.com/rankbook/rankbook/internal/spill"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/internal/version"
)

// Exit codes.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// ownsSignals marks, in a command's Annotations, one that handles interrupts itself.
const ownsSignals = "ownsSignals"

// usageError is a mistake in the command line, as opposed to a failure of the work.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "rankbook",
		Short: "Find where a training job's accelerator time goes",
		Long: `rankbook reads the profiler traces of a multi-rank training job (PyTorch,
Nsight Systems, XLA, rocprofv3 or Huawei Ascend) and says where the
accelerators' time goes, what is wrong, and what fixing it is worth.`,
		Example: `  rankbook analyze --demo
  rankbook report traces/ -o out`,
		Version:       version.Number,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newAnalyzeCommand(), newQueryCommand(), newReportCommand(), newCompareCommand(), newPlanCommand(), newProjectCommand(), newExportCommand(), newDigestCommand(),
		newKernelCommand(), newRunCommand(), newDevicesCommand(), newSynthCommand(), newVersionCommand(),
	)
	return root
}

func main() {
	paceCollector()
	os.Exit(run(os.Args[1:], os.Stdout, os.Stderr))
}

func run(args []string, stdout, stderr io.Writer) int {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	started := false
	root := newRoot()
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
			return err
		}
		started = true
		if cmd.Annotations[ownsSignals] == "" {
			stopOnInterrupt(ctx, cancel)
		}
		return guardOutput(cmd, args)
	}
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(spill.With(ctx, os.TempDir()))
	switch {
	case err == nil:
		return exitDone
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "rankbook: interrupted")
		return exitFailed
	case !started || errors.As(err, new(usageError)) || errors.Is(err, atomicfile.ErrProtected):
		fmt.Fprintf(stderr, "rankbook: %s (see '%s --help')\n", oneLine(err), cmd.CommandPath())
		return exitUsage
	}
	fmt.Fprintf(stderr, "rankbook: %s\n", oneLine(err))
	return exitFailed
}

// stopOnInterrupt cancels the work on Ctrl-C, and ends the process if the work
// is inside a library call that does not watch its context.
func stopOnInterrupt(ctx context.Context, cancel context.CancelFunc) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		defer signal.Stop(signals)
		select {
		case <-ctx.Done():
		case <-signals:
			cancel()
			time.Sleep(300 * time.Millisecond)
			atomicfile.Abandon()
			fmt.Fprintln(os.Stderr, "rankbook: interrupted")
			os.Exit(exitFailed)
		}
	}()
}

// oneLine spells an error so that no name from a trace can steer the terminal.
func oneLine(err error) string {
	lines := strings.FieldsFunc(err.Error(), func(r rune) bool { return r == '\n' || r == '\t' })
	return text.Clean(strings.Join(lines, " "))
}
