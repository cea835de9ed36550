package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/internal/text"
)

// smallJob writes a synthetic job of four ranks and returns its folder.
func smallJob(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	config := synth.Config{DP: 2, PP: 2, Layers: 4, Faults: []synth.Fault{{Kind: synth.SlowRank, Rank: 3, Factor: 1.5}}}
	if _, err := synth.Write(t.Context(), dir, config); err != nil {
		t.Fatal(err)
	}
	return dir
}

// output runs a command that must succeed.
func output(t *testing.T, args ...string) []byte {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if code := run(args, &stdout, &stderr); code != exitDone {
		t.Fatalf("%v: exit code %d: %s", args, code, &stderr)
	}
	return stdout.Bytes()
}

func TestBadInputGetsOneLineAndNoReport(t *testing.T) {
	job, dir := smallJob(t), t.TempDir()
	write := func(name, content string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		return path
	}
	hostOnly := `{"traceEvents":[{"ph":"X","cat":"cpu_op","name":"aten::mm","pid":1,"tid":1,"ts":5,"dur":1}]}`
	for _, c := range []struct {
		args []string
		code int
		says string
	}{
		{[]string{filepath.Join(dir, "absent\x1b[2J")}, exitFailed, "absent"},
		{[]string{t.TempDir()}, exitFailed, "is empty"},
		{[]string{write("notes.txt", "hello")}, exitFailed, "notes.txt"},
		{[]string{write("host.json", hostOnly)}, exitFailed, "host.json"},
		{[]string{job, "--tp", "2", "--dp", "3", "--pp", "2"}, exitFailed, "12"},
		{[]string{job, "--steps", "900"}, exitFailed, "step 900"},
		{[]string{job, "--device", "H1000"}, exitFailed, "H100"},
		{nil, exitUsage, "--demo"},
		{[]string{job, "--demo"}, exitUsage, "not both"},
		{[]string{job, "--tp", "0"}, exitUsage, "--tp"},
		{[]string{job, "--ranks", "3-1"}, exitUsage, "0-7,64"},
		{[]string{job, "--step-time", "2"}, exitUsage, "unit"},
		{[]string{job, "--memory", "8"}, exitUsage, "8GiB"},
		{[]string{job, "--price", "-1"}, exitUsage, "price"},
		{[]string{job, "--format", "doc"}, exitUsage, "xlsx"},
		{[]string{job, "--logo", write("logo.png", "no picture")}, exitUsage, "logo.png"},
		{[]string{job, "--font", write("font.ttf", "no font")}, exitUsage, "font.ttf"},
	} {
		out := filepath.Join(dir, "out")
		var stdout, stderr bytes.Buffer
		code := run(append([]string{"report", "-o", out}, c.args...), &stdout, &stderr)
		message := strings.TrimSuffix(stderr.String(), "\n")
		if code != c.code || !strings.Contains(message, c.says) || strings.ContainsAny(message, "\n\x1b") || stdout.Len() > 0 {
			t.Errorf("%q: exit code %d and %q; want %d and one line with %q", c.args, code, message, c.code, c.says)
		}
		if _, err := os.Stat(out); err == nil {
			t.Fatalf("%q left a report", c.args)
		}
	}
}

func TestTheSummaryFitsTheScreen(t *testing.T) {
	in := input{}
	job, err := in.options.Open(t.Context(), smallJob(t))
	if err != nil {
		t.Fatal(err)
	}
	for _, screen := range [][2]int{{80, 22}, {100, 40}} {
		lines := strings.Split(job.Summary(screen[0], screen[1]), "\n")
		if len(lines) > screen[1] {
			t.Errorf("%d lines on a screen of %v", len(lines), screen)
		}
		for _, line := range lines {
			if text.Width(line) > screen[0] {
				t.Errorf("too wide for %v: %s", screen, line)
			}
		}
	}
}
