package load_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/analysis/plan"
)

const cleanRuns = `device,devices,sequence,global_batch,micro_batch,tp,pp,dp,zero,sequence_parallel,outcome,step_s,memory_gib
H100,16,4096,1024,2,2,1,8,1,yes,ran,3.125,36.5
H100,16,4096,1024,8,1,2,8,0,no,out of memory,,
`

func readRunsFrom(t *testing.T, content string) ([]plan.Run, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "runs.csv")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return load.Runs(path)
}

func TestRunsReadTheSameFromASpreadsheet(t *testing.T) {
	ran := plan.Layout{
		Device: "H100", Devices: 16, Sequence: 4096, GlobalBatch: 1024, MicroBatch: 2, TP: 2, CP: 1, PP: 1, DP: 8, EP: 1,
		VirtualStages: 1, ZeRO: 1, SequenceParallel: true, Recompute: plan.RecomputeNone,
	}
	failed := ran
	failed.MicroBatch, failed.TP, failed.PP, failed.ZeRO, failed.SequenceParallel = 8, 1, 2, 0, false
	want := []plan.Run{{Layout: ran, Step: 3125 * time.Millisecond, Memory: 73 << 29}, {Layout: failed, OutOfMemory: true}}
	for name, content := range map[string]string{
		"clean":          cleanRuns,
		"German":         "\ufeffMessungen\r\n\r\n" + strings.NewReplacer(",", ";", ".", ",", "4096", "4.096", "\n", "\r\n").Replace(cleanRuns),
		"grouped digits": strings.NewReplacer("4096", `"4,096"`, "1024", `"1,024"`, "yes", "TRUE", "no,", "FALSE,", "out of memory", "OOM").Replace(cleanRuns) + ",,,,,,,,,,,,\nTotal,32,,,,,,,,,,3.125,\n",
		"retyped names":  strings.NewReplacer("global_batch", "Global Batch", "step_s", "Step (s)", "memory_gib", "Memory GiB").Replace(cleanRuns),
	} {
		if got, err := readRunsFrom(t, content); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %+v and %v", name, got, err)
		}
	}
}

func TestABadRunIsRefusedWithItsLine(t *testing.T) {
	for _, c := range [][3]string{
		{"H100,16,4096,1024,2", "H100,32,4096,1024,2", "line 2: tp 2 x cp 1 x pp 1 x dp 8 is 16 devices, not 32"},
		{"3.125", "", "line 2: step_s is empty"},
		{"3.125", "-3", "line 2: step_s is -3"},
		{"out of memory", "crashed", `line 3: outcome is "crashed"`},
		{"1024,8,", "1024,0,", "line 3: micro_batch is 0"},
		{"8,1,yes", "8,4,yes", "no ZeRO stage 4"},
		{"yes", "maybe", "give yes or no"},
		{"step_s", "step_ms", "no column step_s"},
	} {
		if _, err := readRunsFrom(t, strings.Replace(cleanRuns, c[0], c[1], 1)); err == nil || !strings.Contains(err.Error(), c[2]) || !strings.Contains(err.Error(), "runs.csv") {
			t.Errorf("got %v, want an error with %q", err, c[2])
		}
	}
}
