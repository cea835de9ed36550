package load

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rankbook/rankbook/analysis/synth"
	"github.com/rankbook/rankbook/internal/testenv"
)

func synthesised(t *testing.T, c synth.Config) string {
	t.Helper()
	dir := t.TempDir()
	if _, err := synth.Write(t.Context(), dir, c); err != nil {
		t.Fatal(err)
	}
	return dir
}

func smallJob(format synth.Format) synth.Config {
	return synth.Config{TP: 2, PP: 2, Layers: 2, Microbatches: 2, Steps: 2, Noise: 0.02, Format: format}
}

func digested(t *testing.T, dir, traces string, o DigestOptions) DigestSummary {
	t.Helper()
	summary, err := Digest(t.Context(), dir, []string{traces}, o)
	if err != nil {
		t.Fatal(err)
	}
	return summary
}

func asJSON(t *testing.T, o Options, path string) string {
	t.Helper()
	job, err := o.Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	data, err := json.MarshalIndent(job, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func sameJob(t *testing.T, traces, digests string) {
	t.Helper()
	if want, got := asJSON(t, Options{}, traces), asJSON(t, Options{}, digests); want != got {
		t.Errorf("(-traces +digests)\n%s", cmp.Diff(want, got))
	}
}

func filesIn(t *testing.T, dir, pattern string) []string {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(dir, pattern))
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func overwrite(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	data, _ := os.ReadFile(path) // a new file starts empty
	if err := os.WriteFile(path, change(data), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestDigestsGiveTheSameJob(t *testing.T) {
	check := func(t *testing.T, traces string) {
		dir := t.TempDir()
		for shard := range 3 {
			digested(t, dir, traces, DigestOptions{Shard: shard, Shards: 3})
		}
		sameJob(t, traces, dir)
	}
	for _, format := range []synth.Format{synth.Kineto, synth.Ascend, synth.Table} {
		t.Run(fmt.Sprint(format), func(t *testing.T) { check(t, synthesised(t, smallJob(format))) })
	}
	t.Run("an unreadable rank", func(t *testing.T) {
		traces := synthesised(t, smallJob(synth.Kineto))
		overwrite(t, filesIn(t, traces, "*rank*")[1], func(b []byte) []byte { return b[:len(b)/100] })
		overwrite(t, filesIn(t, traces, "*rank*")[2], func([]byte) []byte { return nil })
		check(t, traces)
	})
	for _, pattern := range []string{"awkward/*", "ascend/*", "table/*", "kineto/dlrm-8rank", "kineto/resnet-checkpoint", "kineto/vllm-graph", "kineto/mi250"} {
		t.Run(pattern, func(t *testing.T) {
			for _, traces := range filesIn(t, testenv.Shared(t, "traces"), pattern) {
				if info, err := os.Stat(traces); err == nil && info.IsDir() {
					t.Run(filepath.Base(traces), func(t *testing.T) { check(t, traces) })
				}
			}
		})
	}
}

func TestDigestResumes(t *testing.T) {
	traces, dir := synthesised(t, smallJob(synth.Kineto)), t.TempDir()
	expect := func(what string, written, current int) {
		t.Helper()
		if s := digested(t, dir, traces, DigestOptions{}); s.Written != written || s.Current != current || len(filesIn(t, dir, "*")) != 4 {
			t.Errorf("%s: got %+v and %q; want %d written and %d current", what, s, filesIn(t, dir, "*"), written, current)
		}
	}
	digested(t, dir, traces, DigestOptions{Shard: 1, Shards: 2})
	expect("after one shard", 2, 2)
	expect("again", 0, 4)
	digests := filesIn(t, dir, "*")
	overwrite(t, digests[0], func(b []byte) []byte { return b[:len(b)/2] })
	expect("one damaged", 1, 3)
	if err := os.Chtimes(filesIn(t, traces, "*rank*")[3], time.Time{}, time.Unix(5, 0)); err != nil {
		t.Fatal(err)
	}
	expect("one trace changed", 1, 3)

	unfinished := filepath.Join(dir, "."+filepath.Base(digests[2])+".123.part")
	if err := os.Rename(digests[2], unfinished); err != nil {
		t.Fatal(err)
	}
	if job, err := Open(t.Context(), dir); err != nil || !slices.Equal(job.Ranks(), []int{0, 1, 3}) {
		t.Errorf("a killed writer's file was read: %v", err)
	}
	expect("killed while writing", 1, 3)
	sameJob(t, traces, dir)
}

func TestDigestsInsideTheTraces(t *testing.T) {
	traces := synthesised(t, smallJob(synth.Kineto))
	want, dir := asJSON(t, Options{}, traces), filepath.Join(traces, "digests")
	digested(t, dir, traces, DigestOptions{})
	if s := digested(t, dir, traces, DigestOptions{}); s.Current != 4 || asJSON(t, Options{}, traces) != want {
		t.Errorf("the digests were taken for more input: %+v", s)
	}
	if _, err := Digest(t.Context(), t.TempDir(), []string{dir}, DigestOptions{}); err == nil || !strings.Contains(err.Error(), "only digests") {
		t.Errorf("digests of digests: %v", err)
	}
}

func TestMissingDigestsAreMissingRanks(t *testing.T) {
	for _, format := range []synth.Format{synth.Kineto, synth.Ascend, synth.Table} {
		dir := t.TempDir()
		digested(t, dir, synthesised(t, smallJob(format)), DigestOptions{})
		if err := os.Remove(filesIn(t, dir, "rank-00003*")[0]); err != nil {
			t.Fatal(err)
		}
		overwrite(t, filesIn(t, dir, "rank-00001*")[0], func(b []byte) []byte { return bytes.Replace(b, []byte("PAR1"), []byte("????"), 1) })
		job, err := Open(t.Context(), dir)
		if err != nil {
			t.Fatal(err)
		}
		warnings := strings.Join(job.Warnings(), "\n")
		if !slices.Equal(job.MissingRanks(), []int{1, 3}) || !strings.Contains(warnings, "rank-00001") || !strings.Contains(warnings, "run rankbook digest again") {
			t.Errorf("%v: missing %v, with warnings\n%s", format, job.MissingRanks(), warnings)
		}
	}
}

func TestDigestChosenRanks(t *testing.T) {
	traces, all, some := synthesised(t, smallJob(synth.Kineto)), t.TempDir(), t.TempDir()
	digested(t, all, traces, DigestOptions{})
	digested(t, some, traces, DigestOptions{Ranks: []int{1, 2}})
	chosen := Options{Ranks: []int{1, 2}}
	if want := asJSON(t, chosen, traces); asJSON(t, chosen, all) != want || asJSON(t, chosen, some) != want || len(filesIn(t, some, "*")) != 2 {
		t.Error("choosing ranks differs between traces and digests")
	}
}

func TestDigestRefusals(t *testing.T) {
	traces, broken := synthesised(t, smallJob(synth.Kineto)), t.TempDir()
	overwrite(t, filepath.Join(broken, "rank0.json"), func([]byte) []byte { return []byte(`{"traceEvents":[]}`) })
	cut := synthesised(t, smallJob(synth.Kineto))
	overwrite(t, filesIn(t, cut, "*rank*")[0], func(b []byte) []byte { return b[:len(b)-100] })
	for _, c := range []struct {
		traces, dir string
		options     DigestOptions
		want        string
	}{
		{traces, t.TempDir(), DigestOptions{Shard: 2, Shards: 2}, "no shard 2 of 2"},
		{traces, t.TempDir(), DigestOptions{Ranks: []int{9}}, "no trace of rank 9"},
		{traces, filepath.Join(broken, "rank0.json"), DigestOptions{}, "cannot write"},
		{broken, t.TempDir(), DigestOptions{}, "no device events"},
		{cut, t.TempDir(), DigestOptions{Strict: true}, "cut off"},
	} {
		_, err := Digest(t.Context(), c.dir, []string{c.traces}, c.options)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

// Digests of every version must open for ever. These were made by version 1 of
// the format, from the job that smallJob described then; never make them again.
func TestFirstVersionOpens(t *testing.T) {
	job, err := Open(t.Context(), "testdata/digest-v1")
	data, errTruth := os.ReadFile("testdata/digest-v1/truth.json")
	var truth synth.Truth
	if err := errors.Join(err, errTruth, json.Unmarshal(data, &truth)); err != nil {
		t.Fatal(err)
	}
	layout := job.Layout()
	if !job.Synthetic() || len(job.Warnings()) > 0 || layout.TP != 2 || layout.PP != 2 || job.StepTime().Median != truth.Step.Median {
		t.Errorf("got layout %v, step %v and warnings %q; want a step of %v", layout, job.StepTime().Median, job.Warnings(), truth.Step.Median)
	}
	if shapes := job.Operators().String(); !strings.Contains(shapes, "bf16[") {
		t.Errorf("the operators have lost their shapes:\n%s", shapes)
	}
}

func TestFirstVersionSaysWhatItLacksAndIsRenewed(t *testing.T) {
	const traces, old = "testdata/awkward/late-rank", "testdata/digest-v1-late-rank" // made by the first release
	lacks := func(path string) bool {
		job := open(t, path)
		if want, got := open(t, traces).Times().String(), job.Times().String(); want != got || len(job.Warnings()) > 0 {
			t.Errorf("%s gives the warnings %q and\n%s\nwant\n%s", path, job.Warnings(), got, want)
		}
		return containsAll(strings.Join(job.Assumptions(), ""), "lack what the host was doing|run rankbook digest")
	}
	// The names of digests hold where their traces lie, so the old ones take those of new ones.
	dir := t.TempDir()
	digested(t, dir, traces, DigestOptions{})
	for i, name := range filesIn(t, dir, "*.parquet") {
		data, err := os.ReadFile(filesIn(t, old, "*.parquet")[i])
		must(t, err)
		must(t, os.WriteFile(name, data, 0o644))
	}
	if !lacks(dir) {
		t.Error("the old digests do not say what they lack")
	}
	if summary := digested(t, dir, traces, DigestOptions{}); summary.Written != 2 || lacks(dir) {
		t.Errorf("they were not renewed: %+v", summary)
	}
}
