package synth_test

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/internal/testjob"
)

func readAll(t *testing.T, fsys fs.FS) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(fsys, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, err := fs.ReadFile(fsys, name)
		files[name] = string(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func render(t *testing.T, cfg synth.Config) map[string]string {
	t.Helper()
	fsys, err := testjob.Plan(t, cfg).FS(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return readAll(t, fsys)
}

// everything is a job with every dimension, of which one rank is written.
func everything(format synth.Format) synth.Config {
	return synth.Config{
		Format: format, TP: 2, CP: 2, DP: 2, PP: 2, EP: 2, MC2: format == synth.Ascend, Recompute: true,
		Layers: 2, Microbatches: 2, Steps: 2, Noise: 0.02, Ranks: []int{9},
	}
}

var formats = []synth.Format{synth.Kineto, synth.Ascend, synth.Table}

func TestFilesAreWellFormedAndLabelled(t *testing.T) {
	for _, format := range formats {
		for _, omit := range []synth.Omit{{}, {Groups: true, Shapes: true, Memory: true}} {
			cfg := everything(format)
			cfg.Omit, cfg.Coalesce = omit, format == synth.Kineto && !omit.Groups
			labelled := false
			for name, data := range render(t, cfg) {
				head, _, _ := strings.Cut(data, "\n")
				labelled = labelled || head == "# rankbook synthetic" || strings.Contains(head, `"rankbook_synthetic":true`)
				if path.Ext(name) == ".json" {
					if !json.Valid([]byte(data)) {
						t.Errorf("%s is not JSON", name)
					}
					continue
				}
				r := csv.NewReader(strings.NewReader(data))
				r.Comment = '#'
				if rows, err := r.ReadAll(); err != nil || len(rows) < 2 {
					t.Errorf("%s has %d rows: %v", name, len(rows), err)
				}
			}
			if !labelled {
				t.Errorf("%s with %+v is not labelled synthetic", format, omit)
			}
		}
	}
}

func TestOmit(t *testing.T) {
	for _, c := range []struct {
		format synth.Format
		omit   synth.Omit
		gone   []string
	}{
		{synth.Kineto, synth.Omit{Descriptions: true}, []string{"pg_desc", "TENSOR_MODEL_PARALLEL_GROUP"}},
		{synth.Kineto, synth.Omit{Groups: true}, []string{"pg_config", "Process Group", "Dst Rank", `"Seq"`}},
		{synth.Kineto, synth.Omit{Sequence: true}, []string{`"Seq"`}},
		{synth.Kineto, synth.Omit{Shapes: true}, []string{"Input Dims", "record_shapes"}},
		{synth.Kineto, synth.Omit{Memory: true}, []string{"[memory]"}},
		{synth.Ascend, synth.Omit{Layout: true}, []string{"distributed_args"}},
		{synth.Ascend, synth.Omit{Descriptions: true}, []string{"distributed_args", `"dp_cp"`}},
		{synth.Ascend, synth.Omit{Groups: true}, []string{"parallel_group_info"}},
		{synth.Ascend, synth.Omit{Shapes: true}, []string{"Input Shapes", "Elapse Time"}},
		{synth.Ascend, synth.Omit{Memory: true}, []string{"Total Allocated"}},
		{synth.Table, synth.Omit{Descriptions: true}, []string{",tp,"}},
		{synth.Table, synth.Omit{Groups: true}, []string{",8 9,"}},
	} {
		cfg := everything(c.format)
		whole := strings.Join(slices.Collect(maps.Values(render(t, cfg))), "")
		cfg.Omit = c.omit
		less := strings.Join(slices.Collect(maps.Values(render(t, cfg))), "")
		for _, s := range c.gone {
			if !strings.Contains(whole, s) || strings.Contains(less, s) {
				t.Errorf("%s with %+v: %s should be there without it and gone with it", c.format, c.omit, s)
			}
		}
	}
}

func TestLongMemberListsAreCut(t *testing.T) {
	data := render(t, synth.Config{DP: 32, Steps: 1, Ranks: []int{0}})["synthetic_rank0.pt.trace.json"]
	if !strings.Contains(data, `27, 28, ..., 31]"`) || !strings.Contains(data, "29, 30, 31]}") {
		t.Error("want the list cut on the events, as PyTorch does, and whole in pg_config")
	}
}

func TestSeedFixesTheBytes(t *testing.T) {
	for _, format := range formats {
		cfg := everything(format)
		first := render(t, cfg)
		if !maps.Equal(first, render(t, cfg)) {
			t.Errorf("%s: one seed gave two jobs", format)
		}
		if cfg.Seed++; maps.Equal(first, render(t, cfg)) {
			t.Errorf("%s: two seeds gave one job", format)
		}
	}
}

func TestGzip(t *testing.T) {
	for _, format := range []synth.Format{synth.Kineto, synth.Table} {
		cfg := everything(format)
		plain := render(t, cfg)
		cfg.Gzip = true
		packed := render(t, cfg)
		for name, want := range plain {
			z, err := gzip.NewReader(strings.NewReader(packed[name+".gz"]))
			if err != nil {
				t.Fatal(name, err)
			}
			if got, err := io.ReadAll(z); err != nil || string(got) != want {
				t.Errorf("%s unpacks to something else: %v", name, err)
			}
		}
	}
}

func TestWriteReplacesOnlyAnEarlierJob(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "rank1.json"), []byte("mine"), 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := synth.Write(t.Context(), dir, everything(synth.Ascend)); err != nil {
		t.Fatal(err)
	}
	cfg := everything(synth.Kineto)
	truth, err := synth.Write(t.Context(), dir, cfg)
	if err != nil {
		t.Fatal(err)
	}
	got, want := readAll(t, os.DirFS(dir)), render(t, cfg)
	var stored synth.Truth
	if err := json.Unmarshal([]byte(got["truth.json"]), &stored); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(truth, &stored); diff != "" {
		t.Errorf("truth.json (-want +got):\n%s", diff)
	}
	want["rank1.json"], want["truth.json"] = "mine", got["truth.json"]
	if !maps.Equal(got, want) {
		t.Errorf("the folder holds %v, want %v", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	}
}

func TestWriteLeavesAStrangersFileAlone(t *testing.T) {
	dir := t.TempDir()
	theirs, content := filepath.Join(dir, "truth.json"), []byte(`{"labels": []}`)
	if err := os.WriteFile(theirs, content, 0o644); err != nil {
		t.Fatal(err)
	}
	for _, target := range []string{dir, theirs} {
		_, err := synth.Write(t.Context(), target, synth.Config{})
		if err == nil || !strings.Contains(err.Error(), theirs) {
			t.Errorf("writing into %s: got %v", target, err)
		}
	}
	if after, _ := os.ReadFile(theirs); !bytes.Equal(after, content) {
		t.Errorf("the file now holds %q", after)
	}
}
