package kernel_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankbook/rankbook/kernel"
	"github.com/rankbook/rankbook/kernel/internal/ipynb"
)

// notebook writes in.ipynb in a new folder, and returns that. A cell that begins
// with # is Markdown, and one that begins with @tag and a new line has that tag.
func notebook(t *testing.T, sources ...string) string {
	t.Helper()
	n := &ipynb.Notebook{Major: 4, Minor: 4, Metadata: ipynb.Object{
		"kernelspec": json.RawMessage(`{"name": "rankbook", "display_name": "Go", "language": "go"}`),
		"team":       json.RawMessage(`"kept"`),
	}}
	for _, source := range sources {
		c := &ipynb.Cell{Type: "code"}
		switch source[0] {
		case '#':
			c.Type = "markdown"
		case '@':
			var tag string
			tag, source, _ = strings.Cut(source[1:], "\n")
			c.Metadata = ipynb.Object{"tags": json.RawMessage(`["` + tag + `"]`)}
		}
		c.Source = ipynb.Text(source)
		c.Clear()
		n.Cells = append(n.Cells, c)
	}
	var b strings.Builder
	if err := n.Write(&b); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	write(t, filepath.Join(dir, "in.ipynb"), b.String())
	return dir
}

// outputs returns what each code cell of an executed notebook shows as text, with | between cells.
func outputs(t *testing.T, path ...string) string {
	t.Helper()
	var n ipynb.Notebook
	if err := json.Unmarshal([]byte(read(t, path...)), &n); err != nil {
		t.Fatal(err)
	}
	var cells []string
	for _, c := range n.Cells {
		shown := ""
		for _, out := range c.Outputs {
			var plain ipynb.Text
			_ = json.Unmarshal(out.Data["text/plain"], &plain)
			if shown += string(out.Text + plain); out.ErrName != nil {
				shown += "!" + *out.ErrName
			}
		}
		if c.Type == "code" {
			cells = append(cells, shown)
		}
	}
	return strings.Join(cells, "|")
}

func TestRunWithParameters(t *testing.T) {
	t.Parallel()
	dir := notebook(t, "# Nightly",
		"@parameters\nname := \"none\"\nranks := []int{0}\nlimit := time.Second\nshare, loud := 0.5, false\nconst top = 1",
		"fmt.Println(name, ranks, limit, share, loud, top)\n$ls",
		"@skip-execution\npanic(1)",
		"for i := range 3 { display.Update(\"n\", i) }")
	rankbook(t, scratch, 0, "out.ipynb", "run", filepath.Join(dir, "in.ipynb"), "-o", filepath.Join(dir, "new", "out.ipynb"),
		"-p", `name=12,"x"=y`, "-p", "ranks=1, 2", "-p", "limit=90s", "-p", "share=2", "-p", "loud=true", "-p", "top=1e3")
	if got, want := outputs(t, dir, "new", "out.ipynb"), "||12,\"x\"=y [1 2] 1m30s 2 true 1000\nin.ipynb\n||2"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if !strings.Contains(read(t, dir, "new", "out.ipynb"), `"team": "kept"`) {
		t.Error("the notebook's metadata was lost")
	}
	rankbook(t, dir, 2, `parameter share is of type float64, and "half" is not a number`, "run", "in.ipynb", "-o", "out.ipynb", "-p", "share=half")
	rankbook(t, dir, 2, "-p takes name=value", "run", "in.ipynb", "-o", "out.ipynb", "-p", "share")
}

func TestRunStopsAtAFailure(t *testing.T) {
	t.Parallel()
	dir := notebook(t, "# A <title>", "@raises-exception\nnope", "fmt.Println(\"<so far>\", n)\npanic(\"broken\")", "n + 1")
	rankbook(t, dir, 1, "in.ipynb: cell In[3] failed: panic: broken; the outputs so far are in out.ipynb", "run", "in.ipynb", "-o", "out.ipynb", "-p", "n=4")
	if got, want := outputs(t, dir, "out.ipynb"), "|!CompileError|<so far> 4\n!Panic|"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	rankbook(t, dir, 0, "failed: panic: broken", "run", "in.ipynb", "-o", "out.ipynb", "-p", "n=4", "--allow-errors")
	if got, want := outputs(t, dir, "out.ipynb"), "|!CompileError|<so far> 4\n!Panic|5"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	rankbook(t, dir, 1, "broken", "run", "in.ipynb", "-o", "out.html", "-p", "n=4", "--hide-code")
	page := read(t, dir, "out.html")
	for text, want := range map[string]bool{"<title>A &lt;title&gt;</title>": true, "did not run to its end": true, "&lt;so far&gt; 4": true, `class="source"`: false, "<script": false} {
		if strings.Contains(page, text) != want {
			t.Errorf("the page has %q: %v, want %v", text, !want, want)
		}
	}
}

func TestRunRefusesBadInput(t *testing.T) {
	t.Parallel()
	good := read(t, notebook(t, "@parameters\nsize := 1", "other := 2\nother * size"), "in.ipynb")
	untagged := strings.Replace(good, `"parameters"`, `"other"`, 1)
	for _, c := range []struct {
		contents, output, parameter, want string
		usage                             bool
	}{
		{"x := 1", "out.html", "", "in.ipynb is not a notebook, as it is not JSON", false},
		{"[1]", "out.html", "", "in.ipynb is not a notebook", false},
		{"{}", "out.html", "", "lacks nbformat or cells", false},
		{`{"nbformat": 3}`, "out.html", "", "has notebook format 3", false},
		{`{"nbformat": 4, "cells": [null]}`, "out.html", "", "cell 1 is not code", false},
		{strings.Replace(good, `"go"`, `"python"`, 1), "out.html", "", `is written in "python"`, false},
		{good, "out.pdf", "", "must end in .ipynb or .html", true},
		{good, "out.html", "sise", "no parameter sise; it has size", true},
		{good, "out.html", "a b", "not a name", true},
		{untagged, "out.html", "other", "other is used in the cell that declares it", true},
	} {
		dir := t.TempDir()
		write(t, filepath.Join(dir, "in.ipynb"), c.contents)
		var options kernel.RunOptions
		if c.parameter != "" {
			options.Parameters = map[string]string{c.parameter: "1"}
		}
		_, err := kernel.Run(t.Context(), filepath.Join(dir, "in.ipynb"), filepath.Join(dir, c.output), options)
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, kernel.ErrUsage) != c.usage {
			t.Errorf("got %v, want %q", err, c.want)
		}
		if _, err := os.Stat(filepath.Join(dir, c.output)); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: an output was written", c.want)
		}
	}
}
