package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/xuri/excelize/v2"

	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/internal/surface"
)

func TestCommandSurface(t *testing.T) {
	var lines []string
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		lines = append(lines, cmd.CommandPath())
		if cmd.Runnable() && !cmd.Hidden && !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example in its help", cmd.CommandPath())
		}
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			lines = append(lines, cmd.CommandPath()+" --"+f.Name)
			if f.Shorthand != "" {
				lines = append(lines, cmd.CommandPath()+" -"+f.Shorthand)
			}
		})
		for _, sub := range cmd.Commands() {
			walk(sub)
		}
	}
	walk(newRoot())
	surface.Check(t, "commands", lines)
}

// fields lists the path and kind of every value in a JSON document. Any may also be null.
func fields(t *testing.T, path string, raw json.RawMessage) []string {
	t.Helper()
	var lines []string
	var err error
	switch raw[0] {
	case '{':
		var object map[string]json.RawMessage
		err = json.Unmarshal(raw, &object)
		for key, value := range object {
			// A node's children are nodes again.
			lines = append(lines, fields(t, strings.TrimSuffix(path, ".children[]")+"."+key, value)...)
		}
	case '[':
		var list []json.RawMessage
		err = json.Unmarshal(raw, &list)
		for _, value := range list {
			lines = append(lines, fields(t, path+"[]", value)...)
		}
	case 'n':
	case '"':
		return []string{path, path + " is text"}
	case 't', 'f':
		return []string{path, path + " is true or false"}
	default:
		return []string{path, path + " is a number"}
	}
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(lines)
	return append(slices.Compact(lines), path)
}

// richJobs writes small jobs that between them give every kind of figure.
func richJobs(t *testing.T) []string {
	t.Helper()
	var dirs []string
	for _, config := range []synth.Config{
		{TP: 2, CP: 2, DP: 2, PP: 2, EP: 2, Faults: []synth.Fault{{Kind: synth.SlowRank, Rank: 3, Factor: 2}}},
		{TP: 2, DP: 2, FSDP: true},
		{TP: 2, MC2: true, Format: synth.Ascend},
	} {
		config.Layers, config.Microbatches, config.Steps = 2, 2, 2
		dirs = append(dirs, t.TempDir())
		if _, err := synth.Write(t.Context(), dirs[len(dirs)-1], config); err != nil {
			t.Fatal(err)
		}
	}
	return dirs
}

func TestJSONSurface(t *testing.T) {
	jobs := richJobs(t)
	runs := [][]string{
		{"devices"}, {"compare", jobs[0], jobs[1]},
		{"plan", jobs[1], "--total-tokens", "1T", "--deadline", "9000d", "--price", "2", "--price", "B200=4"},
		{"project", jobs[1], "--to-layout", "dp=64", "--grow-batch", "--price", "2"},
	}
	for _, job := range jobs {
		runs = append(runs, []string{"analyze", job, "--tokens-per-step", "1e6"},
			[]string{"project", job, "--tokens-per-step", "1e6", "--total-tokens", "1T", "--deadline", "90d", "--price", "2"})
	}
	var lines []string
	for _, args := range runs {
		lines = append(lines, fields(t, args[0]+": ", output(t, append(args, "--json")...))...)
	}
	surface.Check(t, "json", lines)
}

func TestWorkbookSurface(t *testing.T) {
	jobs := richJobs(t)
	var lines []string
	record := func(path string) {
		book, err := excelize.OpenFile(path)
		if err != nil {
			t.Fatal(err)
		}
		defer book.Close()
		for _, sheet := range book.GetSheetList() {
			lines = append(lines, filepath.Base(path)+": "+sheet)
			// Only the sheets that hold one table freeze a row of headings.
			if panes, _ := book.GetPanes(sheet); panes.YSplit != 1 {
				continue
			}
			rows, _ := book.GetRows(sheet)
			for _, heading := range rows[0] {
				lines = append(lines, fmt.Sprintf("%s: %s: %s", filepath.Base(path), sheet, heading))
			}
		}
		for _, name := range book.GetDefinedName() {
			if !strings.HasPrefix(name.Name, "_xlnm") {
				lines = append(lines, filepath.Base(path)+": cell named "+name.Name)
			}
		}
	}
	for _, job := range jobs {
		dir := t.TempDir()
		for path := range strings.Lines(string(output(t, "report", job, "-o", dir, "--format", "xlsx,csv"))) {
			if path = strings.TrimSpace(path); filepath.Ext(path) == ".xlsx" {
				record(path)
				continue
			}
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			headings, _, _ := strings.Cut(string(data), "\n")
			for heading := range strings.SplitSeq(headings, ",") {
				lines = append(lines, filepath.Base(path)+": "+heading)
			}
		}
	}
	dir := t.TempDir()
	output(t, "compare", jobs[0], jobs[1], "-o", dir)
	record(filepath.Join(dir, "compare.xlsx"))
	surface.Check(t, "workbook", lines)
}
