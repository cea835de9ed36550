package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rankbook/rankbook/analysis"
)

func newAnalyzeCommand() *cobra.Command {
	var in input
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "analyze PATH...",
		Aliases: []string{"analyse"},
		Short:   "Summarise where a job's time goes",
		Long: `Read a job's profiler traces and print, on one screen, what is wrong, where the
time goes and what that rests on. PATH is any number of files, folders and .zip
or .tar.gz archives. Folders are searched recursively.`,
		Example: `  rankbook analyze traces/
  rankbook analyze traces/ --tp 8 --pp 4 --step-time 2.1s
  rankbook analyze --demo --json`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			job, err := in.open(cmd, paths)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), job)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), summary(job, cmd.OutOrStdout()))
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print every figure as JSON")
	in.declare(cmd)
	return cmd
}

// summary fits the job's summary to the terminal, if that is where it goes.
func summary(job *analysis.Job, w io.Writer) string {
	if f, ok := w.(*os.File); ok {
		if columns, lines, err := term.GetSize(int(f.Fd())); err == nil && columns > 0 && lines > 0 {
			const promptLines = 2
			return job.Summary(min(columns, 120), lines-promptLines)
		}
	}
	return job.String()
}

func printJSON(w io.Writer, value any) error {
	out := json.NewEncoder(inertJSON{w})
	out.SetIndent("", "  ")
	return out.Encode(value)
}

// inertJSON escapes the characters that JSON allows in a string but that steer
// a terminal. Each write must be whole characters, as an encoder's is.
type inertJSON struct{ w io.Writer }

func (j inertJSON) Write(p []byte) (int, error) {
	steers := func(r rune) bool { return r >= 0x7f && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) }
	rest := p
	for i := bytes.IndexFunc(rest, steers); i >= 0; i = bytes.IndexFunc(rest, steers) {
		r, size := utf8.DecodeRune(rest[i:])
		if _, err := fmt.Fprintf(j.w, `%s\u%04x`, rest[:i], r); err != nil {
			return 0, err
		}
		rest = rest[i+size:]
	}
	_, err := j.w.Write(rest)
	return len(p), err
}
