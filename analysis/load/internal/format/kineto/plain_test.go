package kineto

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math/big"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/testenv"
)

// fact is what the plain reader and the fast one must agree on for a device event.
type fact struct {
	Name               string
	Start, Dur, Launch int64
	Stream             int32
	Kind               trace.Kind
	Operators          string
	Dims               [][]int64
	Step               string
}

type plainEvent struct {
	Ph, Cat, Name string
	Pid, Tid      any
	TS, Dur       json.Number
	Args          struct {
		Correlation int64
		Stream      any   // a handle in hexadecimal on AMD's launches
		Dims        []any `json:"Input Dims"`
	}
	start, end int64
}

// exact returns n times 10^scale, rounded half away from zero.
func exact(n string, scale int64) (*big.Int, bool) {
	v, ok := new(big.Rat).SetString(n)
	if !ok {
		return nil, false
	}
	v.Mul(v, new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(scale), nil)))
	return new(big.Int).SetString(v.FloatString(0), 10)
}

// readPlainly shares no code with Read: it decodes everything with the standard
// library and, for every nth event, searches all ranges for those around its launch.
func readPlainly(t *testing.T, data []byte, nth int) []fact {
	var file struct {
		BaseTimeNanoseconds int64
		TraceEvents         []*plainEvent
	}
	if err := json.Unmarshal(data, &file); err != nil {
		t.Fatal(err)
	}
	kinds := map[string]trace.Kind{"kernel": trace.Compute, "gpu_memcpy": trace.Copy, "gpu_memset": trace.Memset}
	var work, operators, steps []*plainEvent
	launches := map[int64]*plainEvent{}
	for _, e := range file.TraceEvents {
		if e.Cat = strings.ToLower(e.Cat); e.Ph != "X" || e.Cat == "python_function" {
			continue
		}
		start, _ := exact(string(e.TS), 3)
		dur, _ := exact(string(e.Dur), 3)
		e.start = file.BaseTimeNanoseconds + start.Int64()
		e.end = e.start + dur.Int64()
		switch _, onDevice := kinds[e.Cat]; {
		case onDevice:
			work = append(work, e)
		case e.Cat == "cpu_op":
			operators = append(operators, e)
		case e.Cat == "user_annotation" && strings.HasPrefix(e.Name, "ProfilerStep#"):
			steps = append(steps, e)
		case e.Cat == "cuda_runtime" || e.Cat == "cuda_driver" || e.Cat == "runtime":
			launches[e.Args.Correlation] = e
		}
	}
	slices.SortStableFunc(work, func(a, b *plainEvent) int { return cmp.Compare(a.start, b.start) })
	slices.SortStableFunc(operators, func(a, b *plainEvent) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end)) })
	var facts []fact
	for i, w := range work {
		f := fact{Name: w.Name, Start: w.start, Dur: w.end - w.start, Stream: int32(w.Args.Stream.(float64)), Kind: kinds[w.Cat]}
		if l := launches[w.Args.Correlation]; l != nil {
			f.Launch = l.start
			for _, s := range steps {
				if s.start <= l.start && l.start < s.end {
					f.Step = s.Name
				}
			}
			for _, o := range operators {
				// The two clocks behind a trace let a launch stick out of its operator.
				middle := (l.start + l.end) / 2
				if i%nth != 0 || o.start > middle {
					break
				}
				if (middle < o.end || l.end <= o.end) && o.Tid == l.Tid && o.Pid == l.Pid {
					f.Operators, f.Dims = strings.TrimPrefix(f.Operators+" > "+o.Name, " > "), flatDims(o.Args.Dims)
				}
			}
		}
		facts = append(facts, f)
	}
	return facts
}

func flatDims(recorded []any) (all [][]int64) {
	for _, arg := range recorded {
		var dims []int64
		for _, d := range arg.([]any) {
			if d, ok := d.(float64); ok {
				dims = append(dims, int64(d))
			}
		}
		all = append(all, dims)
	}
	return all
}

func TestAgainstPlainReader(t *testing.T) {
	sets, _ := filepath.Glob(testenv.Shared(t, "traces/kineto") + "/*")
	compared := 0
	for _, set := range sets {
		files, _ := filepath.Glob(filepath.Join(set, "*.json*"))
		// The plain reader is slow, and the largest sets repeat what others cover.
		if name := filepath.Base(set); len(files) == 0 || name == "cpu-only" || name == "bench-large" || strings.HasSuffix(name, "timesformer") {
			continue
		}
		compared++
		t.Run(filepath.Base(set), func(t *testing.T) {
			data := unpacked(t, files[0])
			r, err := readFirst(t.Context(), bytes.NewReader(data), "t.json")
			if err != nil {
				t.Fatal(err)
			}
			nth := 1 + r.Events.Len()/1000
			want := readPlainly(t, data, nth)
			if len(want) != r.Events.Len() || len(r.Warnings) > 0 {
				t.Fatalf("got %d events and %q, want %d and no warning", r.Events.Len(), r.Warnings, len(want))
			}
			for i := range want {
				if same(t, want[i], factOf(r, i, i%nth == 0)); t.Failed() {
					t.Fatalf("at event %d", i)
				}
			}
		})
	}
	if compared == 0 {
		t.Fatal("no traces were found")
	}
}

func factOf(r *capture.Rank, i int, withOperators bool) fact {
	e := r.Events.Row(i)
	f := fact{Name: r.Name(i), Start: int64(e.Start), Dur: int64(e.Dur), Launch: int64(e.Launch), Stream: e.Stream, Kind: e.Kind}
	if e.Step != none {
		f.Step = "ProfilerStep#" + big.NewInt(int64(r.Steps[e.Step].Number)).String()
	}
	if withOperators && e.Call != none {
		f.Operators = chain(r, e.Call)
		for _, a := range r.Op(i).Inputs {
			f.Dims = append(f.Dims, a.Dims)
		}
	}
	return f
}

func BenchmarkRead(b *testing.B) {
	for _, path := range []string{"bench-large/df_index_resolver.json.gz", "resnet-checkpoint/resnet_act_checkpoint.json.gz"} {
		b.Run(filepath.Dir(path), func(b *testing.B) {
			data := unpacked(b, testenv.Shared(b, "traces/kineto/"+path))
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := readFirst(b.Context(), bytes.NewReader(data), path); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
