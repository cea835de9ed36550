package charts_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankbook/rankbook/analysis/load"
	"github.com/rankbook/rankbook/charts"
	"github.com/rankbook/rankbook/internal/testenv"
)

func TestMemoryIsDrawnOrSaysHowToRecordIt(t *testing.T) {
	for _, c := range []struct {
		capture string
		ranks   []int
		want    []string
	}{
		{"symmetric4", nil, []string{"Allocated", "Reserved", "stays free", "is the fullest"}},
		{"symmetric4", []int{1, 3}, []string{"Rank 1", "Rank 3"}},
		{"decode-graph", nil, []string{"profile_memory=True"}},
	} {
		job, err := load.Open(t.Context(), filepath.Join(testenv.Root(t), "testdata", "captures", c.capture+".tar.zst"))
		if err != nil {
			t.Fatal(err)
		}
		drawn := charts.Memory(job, c.ranks...).HTML()
		for _, want := range c.want {
			if !strings.Contains(drawn, want) {
				t.Errorf("the chart of %s for the ranks %v lacks %q", c.capture, c.ranks, want)
			}
		}
	}
}
