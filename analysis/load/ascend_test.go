package load

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/testenv"
)

// published returns the files of a reference capture, less those with the given names.
func published(t *testing.T, name string, without ...string) files {
	t.Helper()
	root := os.DirFS(testenv.Shared(t, "traces/ascend/"+name))
	all := files{}
	must(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), "operator_") || slices.Contains(without, entry.Name()) {
			return err
		}
		data, err := fs.ReadFile(root, name)
		all[name] = string(data)
		return err
	}))
	return all
}

func TestAscendFacts(t *testing.T) {
	for name, want := range map[string]struct {
		device    capture.Device
		groupSize int
		bytes     int64 // going into the first large collective
		memory    int64
	}{
		"pp2dp2-4rank":      {capture.Device{Units: 20, ClockMHz: 1650}, 2, 880_932_864, 10_782_243_840},
		"2rank-text-level0": {capture.Device{Index: capture.None, ClockMHz: 1800}, 0, 4_097_000 * 4, 1_245_819_904},
		"2rank-text-level1": {capture.Device{Index: capture.None, Units: 24, ClockMHz: 1800}, 8, 4_097_000 * 4, 1_322_299_392},
		"2rank-db-level1":   {capture.Device{Name: "Ascend910B", Units: 24, ClockMHz: 1800}, 8, 4_097_000 * 4, 1_263_251_456},
	} {
		set, err := read(t, Options{Ranks: []int{0}}, testenv.Shared(t, "traces/ascend/"+name))
		must(t, err)
		r := set.Ranks[0]
		c := r.Comms[slices.IndexFunc(r.Comms, func(c capture.Comm) bool { return !c.Collective.PointToPoint() })]
		if r.Device != want.device || r.Groups[c.Group].Size != want.groupSize || c.In != want.bytes || r.Memory.Allocated != want.memory || len(r.Warnings) > 0 {
			t.Errorf("%s: device %+v, group %+v, operation %+v, memory %+v, warnings %q", name, r.Device, r.Groups[c.Group], c, r.Memory, r.Warnings)
		}
		for _, phase := range []trace.Phase{trace.Forward, trace.Backward, trace.Optimizer} {
			if !slices.Contains(r.Events.Phase, phase) {
				t.Errorf("%s has no %v phase", name, phase)
			}
		}
	}
}

// A rank's files overlap, so the loss of one changes no time.
func TestAscendFromOtherFiles(t *testing.T) {
	for _, c := range []struct {
		set     string
		without []string
	}{
		{"2rank-text-level1", []string{"kernel_details.csv"}},
		{"2rank-text-level1", []string{"kernel_details.csv", "trace_view.json"}},
		{"2rank-db-level1", []string{"ascend_pytorch_profiler_0.db"}},
		{"pp2dp2-4rank", []string{"kernel_details.csv", "step_trace_time.csv", "communication.json", "communication_matrix.json", "memory_record.csv"}},
	} {
		want := splitOf(t, open(t, testenv.Shared(t, "traces/ascend/"+c.set)), 0)
		got := splitOf(t, open(t, published(t, c.set, c.without...).write(t)), 0)
		for _, d := range []time.Duration{got.Total - want.Total, got.Computing - want.Computing, got.Communication - want.Communication, got.Overlapped - want.Overlapped} {
			if d.Abs() > 100*time.Nanosecond {
				t.Errorf("%s without %v: got %+v, want %+v", c.set, c.without, got, want)
			}
		}
	}
}

func TestAscendDatabaseIsOnlyRead(t *testing.T) {
	given := published(t, "2rank-db-level1")
	odd := files{}
	for name, content := range given {
		odd["a b#c%20 数据/"+name] = content
	}
	dir := odd.write(t)
	want, err := read(t, Options{}, dir)
	must(t, err)
	var after []string
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if data, err := os.ReadFile(filepath.Join(dir, name)); err == nil && string(data) == odd[name] || !entry.IsDir() && odd[name] == "" {
			after = append(after, name)
		}
		return err
	}))
	if !slices.Equal(slices.Sorted(slices.Values(after)), slices.Sorted(maps.Keys(odd))) {
		t.Errorf("the folder changed: %q", after)
	}
	for name, archive := range map[string]string{"a.zip": given.zip(t), "a.tar.gz": gzipped(given.tar(t))} {
		got, err := read(t, Options{}, files{name: archive}.write(t))
		must(t, err)
		if len(got.Ranks) != 2 || !reflect.DeepEqual(got.Ranks[1].Events, want.Ranks[1].Events) {
			t.Errorf("%s gives other events than the folder", name)
		}
	}
}

func TestAscendRankByAnyOfItsPaths(t *testing.T) {
	folder := testenv.Shared(t, "traces/ascend/pp2dp2-4rank/rank_2_ascend_pt")
	for _, below := range []string{"", "/ASCEND_PROFILER_OUTPUT/", "/ASCEND_PROFILER_OUTPUT/kernel_details.csv"} {
		set, err := read(t, Options{}, folder+below)
		must(t, err)
		if r := set.Ranks[0]; len(set.Ranks) != 1 || r.ID != 2 || r.Declared == nil || r.SummaryOnly() {
			t.Errorf("%q gives %d ranks, the first %d with layout %v", below, len(set.Ranks), r.ID, r.Declared)
		}
	}
}

func TestAscendFoldersAsPeopleKeepThem(t *testing.T) {
	const kernels = "Name,Accelerator Core,Start Time(us),Duration(us)\na,AI_CORE,1,2\n"
	set, err := read(t, Options{}, files{
		"kernels_rank0.csv": kernels, "kernels_rank1.csv": kernels,
		"x_ascend_pt/profiler_info_2.json": "{}", "x_ascend_pt/PROF_000001_20250101_ABC/mindstudio_profiler_output/msprof.json": rankOf(0, 1),
		"cluster_analysis_output/cluster_step_trace_time.csv": "Step,Type,Index,Computing,Communication(Not Overlapped),Overlapped,Free\n1,rank,0,1,1,1,1\n",
	}.write(t))
	must(t, err)
	if len(set.Ranks) != 2 || len(set.Warnings) != 1 || !containsAll(set.Warnings[0], "rank 2 is missing|x_ascend_pt|analyse") {
		t.Errorf("%d ranks, warnings %q", len(set.Ranks), set.Warnings)
	}
}
