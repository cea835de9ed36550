package kernel

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rankbook/rankbook"
	"github.com/rankbook/rankbook/internal/atomicfile"
	"github.com/rankbook/rankbook/internal/progress"
	"github.com/rankbook/rankbook/kernel/internal/ipynb"
	"github.com/rankbook/rankbook/kernel/internal/server"
	"github.com/rankbook/rankbook/kernel/internal/session"
)

// RunOptions adjust [Run].
type RunOptions struct {
	// Parameters replace the values of variables and constants that the cell
	// tagged "parameters" declares. Each is read as that one's type.
	Parameters map[string]string
	// AllowErrors goes on past a cell that fails.
	AllowErrors bool
	// HideCode leaves the code out of an HTML page.
	HideCode bool
}

// CellError is the failure of one of a notebook's cells.
type CellError struct {
	Notebook string
	Cell     int // its number as Jupyter shows it, In[Cell]
	Message  string
}

func (e *CellError) Error() string {
	return fmt.Sprintf("%s: cell In[%d] failed: %s", e.Notebook, e.Cell, e.Message)
}

// ErrUsage is wrapped by Run's errors that lie in its arguments: an output that is
// neither .ipynb nor .html, or a parameter that the notebook cannot take.
var ErrUsage = errors.New("wrong usage")

type usageError struct{ error }

func (usageError) Is(target error) bool { return target == ErrUsage }

// Run runs a notebook's cells, in the notebook's folder, and writes it with their
// outputs to output, whose name ends in .ipynb or .html.
//
// A cell that fails ends the run with a [*CellError], and output then holds what
// was shown so far; so it does if ctx ends. Failures that were allowed, by the
// options or by a cell's tag "raises-exception", are returned in a list.
func Run(ctx context.Context, input, output string, options RunOptions) (allowed []*CellError, err error) {
	format := strings.ToLower(filepath.Ext(output))
	if format != ".html" && atomicfile.GuardOf(ctx).IsStream(output) {
		format = ".ipynb"
	}
	if format != ".ipynb" && format != ".html" {
		return nil, usageError{fmt.Errorf("the output %s must end in .ipynb or .html", output)}
	}
	notebook, err := ipynb.Read(input)
	if err != nil {
		return nil, err
	}
	r := &run{RunOptions: options, input: input, notebook: notebook}
	if r.dir, err = filepath.Abs(filepath.Dir(input)); err != nil {
		return nil, err
	}
	if err := r.placeParameters(); err != nil {
		return nil, usageError{fmt.Errorf("%s: %w", input, err)}
	}
	stopped := r.execute(ctx)
	if failed := (*CellError)(nil); stopped != nil && !errors.As(stopped, &failed) {
		return nil, stopped
	}
	if notebook.Metadata["language_info"], err = json.Marshal(server.Go()); err != nil {
		return nil, err
	}
	err = atomicfile.Write(context.WithoutCancel(ctx), output, func(w io.Writer) error {
		if format == ".ipynb" {
			return notebook.Write(w)
		}
		page := ipynb.Page{Title: strings.TrimSuffix(filepath.Base(input), ".ipynb"), HideCode: options.HideCode}
		if stopped != nil {
			page.Stopped = strings.TrimPrefix(stopped.Error(), input+": ")
		}
		return notebook.WriteHTML(w, page)
	})
	return r.allowed, cmp.Or(err, stopped)
}

type run struct {
	RunOptions
	input, dir string
	notebook   *ipynb.Notebook
	injected   map[*ipynb.Cell][]string // cells added to set parameters, and their names
	allowed    []*CellError
}

func (r *run) execute(ctx context.Context) error {
	cells := slices.DeleteFunc(slices.Clone(r.notebook.Cells), func(c *ipynb.Cell) bool {
		return c.Type != "code" || c.HasTag("skip-execution") || strings.TrimSpace(string(c.Source)) == "" && r.injected[c] == nil
	})
	s := session.New(session.Options{Source: rankbook.Source(), Dir: r.dir})
	outputs := newRecorder()
	defer outputs.finish() // after Close, when nothing more can arrive
	defer s.Close()
	progress.Report(ctx, "starting the worker", 0, int64(len(cells)))
	if err := s.Ready(ctx); err != nil {
		return err
	}
	for i, c := range cells {
		count := i + 1
		progress.Report(ctx, "running cells", int64(i), int64(len(cells)))
		if names := r.injected[c]; names != nil {
			code, err := r.assignments(s, names)
			if err != nil {
				return usageError{fmt.Errorf("%s: %w", r.input, err)}
			}
			c.Source = ipynb.Text(code)
		}
		c.Count = json.RawMessage(strconv.Itoa(count))
		show := func(out session.Output) { outputs.add(c, count, out) }
		if help, asked := s.Question(ctx, string(c.Source)); asked {
			show(session.Output{Kind: session.Stream, Name: "stdout", Text: help + "\n"})
			continue
		}
		failure := s.Execute(ctx, session.Request{Name: fmt.Sprintf("In[%d]", count), Code: string(c.Source), Output: show})
		if failure == nil {
			continue
		}
		outputs.fail(c, failure)
		message, _, _ := strings.Cut(failure.Value, "\n")
		if failure.Name == "Panic" {
			message = "panic: " + message
		}
		failed := &CellError{r.input, count, message}
		// Going on without the parameters would report on the wrong job.
		if ctx.Err() != nil || r.injected[c] != nil || !r.AllowErrors && !c.HasTag("raises-exception") {
			return failed
		}
		r.allowed = append(r.allowed, failed)
	}
	return nil
}
