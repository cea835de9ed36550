package load

import (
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
		{"the same with no file for the columns", 4 << 30, false, 1e6, "needs about 12."},
		{"a file far smaller than the rest is no sample", 1 << 30, true, 1e3, ""},
	} {
		f := &forecast{Allowance: allowance.Allowance{Limit: c.limit, Reports: true}, mapped: c.mapped, units: 1024, bytes: 1024e6}
		if err := f.add(sized(c.first), []*capture.Rank{rank}); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}
