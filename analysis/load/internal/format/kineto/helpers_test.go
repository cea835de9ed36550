package kineto

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/analysis/load/internal/screen"
	"github.com/rankbook/rankbook/analysis/load/internal/unpack"
)

// x writes a complete event of process 1. args is the inside of its args object.
func x(cat, name string, thread int, start, dur any, args string) string {
	return fmt.Sprintf(`{"ph":"X","cat":"%s","name":"%s","pid":1,"tid":%d,"ts":%v,"dur":%v,"args":{%s}}`, cat, name, thread, start, dur, args)
}

func op(name string, thread, start, dur int, args ...string) string {
	return x("cpu_op", name, thread, start, dur, strings.Join(args, ","))
}

func mark(name string, thread, start, dur int, args ...string) string {
	return x("user_annotation", name, thread, start, dur, strings.Join(args, ","))
}

// launched writes a launch at the given time, and its kernel 10,000 µs later.
func launched(name string, thread, at int, args ...string) string {
	id := fmt.Sprintf(`"correlation":%d`, 100_000+at)
	return x("cuda_runtime", "cudaLaunchKernel", thread, at, 1, id) + ",\n" +
		x("kernel", name, 7, 10_000+at, 1, strings.Join(append(args, id), ","))
}

// file wraps events in a trace. header is any members before them, each with its comma.
func file(header string, events ...string) string {
	return "{" + header + `"traceEvents":[` + "\n" + strings.Join(events, ",\n") + "\n]}"
}

// readFirst returns a trace's first rank, screened as package load does it.
func readFirst(ctx context.Context, r io.Reader, name string) (*capture.Rank, error) {
	ranks, err := Read(ctx, r, name, reader.Options{})
	if err != nil {
		return nil, err
	}
	var tally screen.Tally
	tally.Rank(ranks[0])
	ranks[0].Warnings = append(ranks[0].Warnings, tally.Warnings(name)...)
	return ranks[0], nil
}

func read(t *testing.T, trace string) *capture.Rank {
	t.Helper()
	r, err := readFirst(t.Context(), strings.NewReader(trace), "t.json")
	if err != nil {
		t.Fatal(err)
	}
	if err := r.Check(); err != nil {
		t.Fatal(err)
	}
	return r
}

func unpacked(tb testing.TB, path string) []byte {
	tb.Helper()
	f, err := os.Open(path)
	if err != nil {
		tb.Fatal(err)
	}
	defer f.Close()
	r, err := unpack.Open(f)
	if err != nil {
		tb.Fatal(err)
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

// each describes every event, by its name.
func each[T any](r *capture.Rank, describe func(capture.Row) T) map[string]T {
	all := map[string]T{}
	for i := range r.Events.Len() {
		all[r.Name(i)] = describe(r.Events.Row(i))
	}
	return all
}

// chain names the operators around a call, outermost first.
func chain(r *capture.Rank, call int32) string {
	if call == none {
		return ""
	}
	return strings.TrimPrefix(chain(r, r.Calls[call].Parent)+" > "+r.Ops[r.Calls[call].Op].Name, " > ")
}

func scopes(r *capture.Rank, scope int32) string {
	if scope == none {
		return ""
	}
	return strings.TrimPrefix(scopes(r, r.Scopes[scope].Parent)+" > "+r.Scopes[scope].Name, " > ")
}
