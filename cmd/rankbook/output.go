package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/internal/atomicfile"
	"github.com/rankbook/rankbook/internal/text"
)

// guardOutput runs before every command. From then on nothing is written over a trace,
// or over a file that the command line names, and -o is judged before the work begins.
func guardOutput(cmd *cobra.Command, args []string) error {
	guard := atomicfile.Guard{Inputs: slices.Clone(args), IsTrace: load.IsTrace, Stdout: cmd.OutOrStdout()}
	output := cmd.Flags().Lookup("output")
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag != output {
			guard.Inputs = append(guard.Inputs, valuesOf(flag)...)
		}
	})
	cmd.SetContext(atomicfile.WithGuard(cmd.Context(), guard))
	if output == nil || output.Value.String() == "" {
		return nil
	}
	path := output.Value.String()
	kind, _ := pflag.UnquoteUsage(output)
	info, err := os.Stat(path)
	switch wantsFolder := kind == "DIR"; {
	case guard.IsStream(path):
		if wantsFolder && !writesOneFile(cmd) {
			return usagef("%s writes several files, and %s can take only one; give -o a folder, or choose one report with --format where there is that flag", cmd.Name(), path)
		}
	case err == nil && wantsFolder && !info.IsDir():
		return usagef("%s is a file; give -o the name of a folder", path)
	case err == nil && !wantsFolder && info.IsDir():
		return usagef("%s is a folder; give -o the name of a file", path)
	}
	return atomicfile.Prepare(cmd.Context(), path)
}

func valuesOf(flag *pflag.Flag) []string {
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		return list.GetSlice()
	}
	if v, ok := flag.Value.(planValue); ok {
		return v.typed()
	}
	return []string{flag.Value.String()}
}

// writesOneFile reports whether --format chooses a single report.
func writesOneFile(cmd *cobra.Command) bool {
	formats, _ := cmd.Flags().GetStringSlice("format") // a command with no such list has none
	return len(formats) == 1 && !strings.EqualFold(strings.TrimSpace(formats[0]), "csv")
}

// sayWritten tells of an output on standard output, unless that is where the output itself went.
func sayWritten(cmd *cobra.Command, path, line string) (err error) {
	if !atomicfile.GuardOf(cmd.Context()).IsStdout(path) {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), text.Clean(line))
	}
	return err
}
