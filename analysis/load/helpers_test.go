package load

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/rankbook/rankbook/analysis"
	"github.com/rankbook/rankbook/analysis/internal/capture"
)

// files maps slashed names to contents.
type files map[string]string

func (f files) write(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range f {
		full := filepath.Join(dir, filepath.FromSlash(name))
		must(t, os.MkdirAll(filepath.Dir(full), 0o755))
		must(t, os.WriteFile(full, []byte(content), 0o644))
	}
	return dir
}

func (f files) zip(t testing.TB) string {
	t.Helper()
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		w, err := z.Create(name)
		must(t, err)
		_, err = w.Write([]byte(f[name]))
		must(t, err)
	}
	must(t, z.Close())
	return b.String()
}

func (f files) tar(t testing.TB) string {
	t.Helper()
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		must(t, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(f[name])), Mode: 0o644}))
		_, err := w.Write([]byte(f[name]))
		must(t, err)
	}
	must(t, w.Close())
	return b.String()
}

func gzipped(s string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(s))
	_ = w.Close()
	return b.String()
}

func zstded(s string) string {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	return string(w.EncodeAll([]byte(s), nil))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// made describes a small PyTorch trace: one step, in which a kernel runs for 100 us and, 50 us later, another for 50.
type made struct {
	rank, world int // not stated when world is 0
	step        int // not marked when 0
	seconds     int // when it starts
	device      string
}

func (m made) String() string {
	var b strings.Builder
	b.WriteString(`{"schemaVersion": 1,`)
	if m.device != "" {
		fmt.Fprintf(&b, `"deviceProperties": [{"id": 0, "name": %q}],`, m.device)
	}
	if m.world > 0 {
		fmt.Fprintf(&b, `"distributedInfo": {"backend": "nccl", "rank": %d, "world_size": %d},`, m.rank, m.world)
	}
	at := 1_700_000_000_000_000 + int64(m.seconds)*1_000_000
	b.WriteString(`"traceEvents": [`)
	if m.step > 0 {
		fmt.Fprintf(&b, `{"ph": "X", "cat": "user_annotation", "name": "ProfilerStep#%d", "pid": 9, "tid": 9, "ts": %d, "dur": 400},`, m.step, at)
	}
	for i, k := range [][2]int64{{100, 100}, {250, 50}} {
		fmt.Fprintf(&b, `{"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 9, "tid": 9, "ts": %d, "dur": 5, "args": {"correlation": %d}},`, at+k[0]-20, i+1)
		fmt.Fprintf(&b, `{"ph": "X", "cat": "kernel", "name": "gemm%d", "pid": 0, "tid": 7, "ts": %d, "dur": %d, "args": {"device": 0, "stream": 7, "correlation": %d}},`, i+m.step, at+k[0], k[1], i+1)
	}
	return strings.TrimSuffix(b.String(), ",") + "]}"
}

func rankOf(rank, world int) string { return made{rank: rank, world: world, step: 5}.String() }

// read returns what load hands to the analyses.
func read(t testing.TB, o Options, paths ...string) (*capture.Set, error) {
	t.Helper()
	found, err := findPaths(t.Context(), paths)
	if err != nil {
		return nil, err
	}
	defer found.close()
	set, err := o.readSet(t.Context(), found)
	if err == nil {
		for _, r := range set.Ranks {
			must(t, r.Check())
		}
	}
	return set, err
}

func open(t testing.TB, paths ...string) *analysis.Job {
	t.Helper()
	job, err := Open(t.Context(), paths...)
	must(t, err)
	return job
}

// containsAll tells whether s holds each of the parts, which have bars between them.
func containsAll(s, parts string) bool {
	return !slices.ContainsFunc(strings.Split(parts, "|"), func(part string) bool { return !strings.Contains(s, part) })
}
