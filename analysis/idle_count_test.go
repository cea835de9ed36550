package analysis_test

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/internal/testenv"
)

// A rawEvent is an event of a PyTorch trace, read without any of rankbook's code. Times are in µs.
type rawEvent struct {
	Cat, Name string
	TS, Dur   float64
	Args      struct{ Correlation int }
}

func rawEvents(t *testing.T, path string) []rawEvent {
	t.Helper()
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = f.Close() }()
	r, err := gzip.NewReader(f)
	var file struct{ TraceEvents []rawEvent }
	if err == nil {
		err = json.NewDecoder(r).Decode(&file)
	}
	if err != nil {
		t.Fatal(err)
	}
	return file.TraceEvents
}

// countIdle returns a device's idle time, the part of it before a late launch, and the part of that in the data loader.
func countIdle(events []rawEvent) (free, late, loading float64) {
	var device, loaders []rawEvent
	launches := map[int]float64{}
	for _, e := range events {
		switch {
		case e.Cat == "kernel" || e.Cat == "gpu_memcpy" || e.Cat == "gpu_memset":
			device = append(device, e)
		case e.Cat == "cuda_runtime" || e.Cat == "cuda_driver":
			launches[e.Args.Correlation] = e.TS
		case e.Cat == "user_annotation" && strings.HasPrefix(e.Name, "enumerate(DataLoader)"):
			loaders = append(loaders, e)
		}
	}
	slices.SortFunc(device, func(a, b rawEvent) int { return cmp.Compare(a.TS, b.TS) })
	busy := device[0].TS
	for _, e := range device {
		if gap := e.TS - busy; gap > 0 {
			free += gap
			if launches[e.Args.Correlation]+10 > busy {
				late += gap
				for _, l := range loaders {
					loading += max(0, min(e.TS, l.TS+l.Dur)-max(busy, l.TS))
				}
			}
		}
		busy = max(busy, e.TS+e.Dur)
	}
	return free, late, loading
}

func TestIdleTimeAgreesWithASeparateCount(t *testing.T) {
	testenv.Slow(t)
	for _, set := range []string{"alexnet-cold", "b200-eager", "ddp-rank0of2", "h100-bert", "h100-qwen", "mi300-bert", "moe-triton", "nanogpt-8rank", "ns-resolution", "resnet-checkpoint"} {
		t.Run(set, func(t *testing.T) {
			files, _ := filepath.Glob(filepath.Join(testenv.Shared(t, "traces/kineto/"+set), "*.gz"))
			file := files[min(1, len(files)-1)]
			job, err := load.Options{}.Open(t.Context(), file)
			if err != nil {
				t.Fatal(err)
			}
			free, late, loading := countIdle(rawEvents(t, file))
			for row := range job.Idle().Rows() {
				for name, pair := range map[string][2]time.Duration{
					"free":  {row.Duration("free"), millis(free / 1e3)},
					"late":  {row.Duration("host") + row.Duration("input"), millis(late / 1e3)},
					"input": {row.Duration("input"), millis(loading / 1e3)},
				} {
					if (pair[0] - pair[1]).Abs() > millis(free/1e3)/50 {
						t.Errorf("%s is %v, and by the count %v", name, pair[0], pair[1])
					}
				}
			}
		})
	}
}
