package stats

import (
	"slices"
	"testing"
	"time"
)

func TestStatistics(t *testing.T) {
	for _, c := range []struct {
		values                  []float64
		median, mean, deviation float64
		others                  []float64
	}{
		{nil, 0, 0, 0, nil},
		{[]float64{5}, 5, 5, 0, []float64{5}},
		{[]float64{10, 14}, 12, 12, 2, []float64{14, 10}},
		{[]float64{9, 1, 2}, 2, 4, 1, []float64{1.5, 5.5, 5}},
		{[]float64{3, 3, 3, 11}, 3, 5, 0, []float64{3, 3, 3, 3}},
	} {
		if m, a, d := Median(c.values), Mean(c.values), Deviation(c.values); m != c.median || a != c.mean || d != c.deviation {
			t.Errorf("%v: median %v, mean %v, deviation %v; want %v, %v, %v", c.values, m, a, d, c.median, c.mean, c.deviation)
		}
		if got := OthersMedians(c.values); !slices.Equal(got, c.others) {
			t.Errorf("%v: the others' medians are %v, want %v", c.values, got, c.others)
		}
	}
}

func TestMedianOfLargeTimes(t *testing.T) {
	if got := Median([]time.Duration{8e18, 9e18}); got != 85e17 {
		t.Errorf("got %d", got)
	}
}
