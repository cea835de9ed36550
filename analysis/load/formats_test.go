package load

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis/load/internal/reader/toy"
)

// It is not parallel, so no other test sees the list changed.
func TestAFormatTakesOnePackageAndOneLine(t *testing.T) {
	before := readers
	readers = append(slices.Clip(readers), toy.Reader{})
	defer func() { readers = before }()

	// Device 2 computes for 30 ms and the others for 10, and all meet in an all-reduce of 1 ms.
	trace := "toy trace\n"
	for step := range 6 {
		for device := range 4 {
			start, work := 1000+31_000*step, 10_000
			if device == 2 {
				work = 30_000
			}
			trace += fmt.Sprintln(device, step, start, work, "sm90_gemm") + fmt.Sprintln(device, step, start+work, 31_000-work, "ncclDevKernel_AllReduce")
		}
	}
	dir := files{"run.toy": trace + "0 5 156000 10000 sm90_gemm\n"}.write(t)
	job := open(t, dir)
	if got := job.StepTime().Median; !slices.Equal(job.Ranks(), []int{0, 1, 2, 3}) || got != 31*time.Millisecond {
		t.Errorf("ranks %v with a step of %v", job.Ranks(), got)
	}
	if f := job.Diagnosis()[0]; f.Kind != "slow_rank" || !slices.Equal(f.Ranks, []int{2}) {
		t.Errorf("the first finding is %+v", f)
	}
	notes := strings.Join(slices.Concat(job.Warnings(), job.Assumptions()), "\n")
	if !containsAll(notes, "repeats of 1 device event|wind the toy up with --shapes") || strings.Contains(notes, "record_shapes") || strings.Contains(notes, "Ascend") {
		t.Errorf("the notes are:\n%s", notes)
	}
	digests := t.TempDir()
	digested(t, digests, dir, DigestOptions{})
	sameJob(t, dir, digests)
}
