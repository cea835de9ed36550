package load

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/internal/allowance"
)

func TestTheFirstRankTellsWhetherTheJobFits(t *testing.T) {
	sized := func(bytes int64) *unit {
		u := new(unit)
		u.Files = []*input.File{{Size: bytes}}
		return u
	}
	rank := new(capture.Rank)
	for range 100_000 {
		rank.Events.Append(capture.NoRow())
	}
	for _, c := range []struct {
		name   string
		limit  int64
		mapped bool
		first  int64 // bytes, of a mean of a million
		want   string
	}{
		{"1,024 ranks in 4 GiB", 4 << 30, true, 1e6, ""},
		{"the same in 1 GiB", 1 << 30, true, 1e6, "needs about 2."},
		{"which advises a tenth more", 1 << 30, true, 1e6, "GiB; allow 2.8"},
		{"the same with no file for the columns", 4 << 30, false, 1e6, "needs about 12."},
		{"a file far smaller than the rest is no sample", 1 << 30, true, 1e3, ""},
	} {
		f := &forecast{Allowance: allowance.Allowance{Limit: c.limit, Reports: true}, mapped: c.mapped, units: 1024, bytes: 1024e6}
		if err := f.add(sized(c.first), []*capture.Rank{rank}); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

func TestTheMemoryThatARefusalNamesIsEnough(t *testing.T) {
	f := &forecast{Allowance: allowance.Allowance{Limit: 32 << 20}, before: 200 << 20, units: 64, jobs: 16, largest: 20 << 20}
	var mebibytes int64
	if _, err := fmt.Sscanf(fmt.Sprint(f.check()), "this job needs at least %d MiB", &mebibytes); err != nil {
		t.Fatalf("%v: %v", f.check(), err)
	}
	if f.Limit = mebibytes << 20; f.check() != nil {
		t.Errorf("with the %d MiB that it asked for: %v", mebibytes, f.check())
	}
}
