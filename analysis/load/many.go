package load

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/runs"
)

// CompareRuns returns a row for each run: its step time, MFU and the lines of
// its account. A path is one run's traces, or what `rankbook analyze --json`
// printed for it. Only one run is in memory at a time. charts.Runs draws the table.
func CompareRuns(ctx context.Context, paths ...string) (*table.Table, error) {
	return Options{}.CompareRuns(ctx, paths...)
}

// CompareRuns is the function CompareRuns, with options for the runs that are traces.
func (o Options) CompareRuns(ctx context.Context, paths ...string) (*table.Table, error) {
	if len(paths) == 0 {
		return nil, errors.New("there are no runs to compare; give a path for each")
	}
	all := make([]runs.Run, len(paths))
	for i, path := range paths {
		var err error
		if all[i], err = o.readRun(ctx, path); err != nil {
			return nil, oneLine(fmt.Errorf("run %s: %w", path, err))
		}
	}
	t := runs.Table(all)
	if slices.ContainsFunc(paths, IsSavedRun) && (len(o.Ranks) > 0 || !reflect.ValueOf(o.Options).IsZero()) {
		t.Note = strings.TrimSpace(t.Note + " Saved runs keep the options that they were analysed with: those given now apply only to traces.")
	}
	return t, nil
}

func (o Options) readRun(ctx context.Context, path string) (runs.Run, error) {
	if IsSavedRun(path) {
		f, err := os.Open(path)
		if err != nil {
			return runs.Run{}, err
		}
		defer f.Close()
		return runs.Read(path, asText(f))
	}
	job, err := o.Open(ctx, path)
	if err != nil {
		return runs.Run{}, err
	}
	saved, err := job.MarshalJSON()
	if err != nil {
		return runs.Run{}, err
	}
	return runs.Read(path, bytes.NewReader(saved))
}

// asText heeds a byte order mark, which PowerShell's > puts before what it saves.
func asText(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

// IsSavedRun reports whether a file holds rankbook's own JSON, and not a trace.
// It goes by the first key: as printed, or after a tool has sorted the keys.
func IsSavedRun(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start, _ := bufio.NewReader(asText(f)).Peek(256) // a shorter file gives what it has
	return regexp.MustCompile(`^\s*\{\s*"(schema|account|after|assumptions)"\s*:`).Match(start)
}
