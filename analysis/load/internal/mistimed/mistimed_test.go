package mistimed

import (
	"slices"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
)

func TestBounds(t *testing.T) {
	const now = 55 * year
	for name, c := range map[string]struct {
		starts []time.Duration
		out    []time.Duration
	}{
		"one event":              {[]time.Duration{now}, nil},
		"a zero among dates":     {[]time.Duration{0, now, now + 1}, []time.Duration{0}},
		"many zeros":             {[]time.Duration{0, 0, 0, now, now + 1, now + 2, now + 3}, []time.Duration{0, 0, 0}},
		"one two days late":      {[]time.Duration{1, 2, 3, 4, 2 * day}, []time.Duration{2 * day}},
		"a job that runs a week": {[]time.Duration{0, day, 2 * day, 3 * day, 4 * day, 5 * day, 6 * day}, nil},
		"one step a week":        {[]time.Duration{0, 7 * day, 14 * day}, nil},
	} {
		b := Bounds(len(c.starts), func(i int) capture.Span { return capture.Span{Start: c.starts[i], End: c.starts[i] + 1} })
		out := slices.DeleteFunc(slices.Clone(c.starts), func(s time.Duration) bool { return s >= b.Start && s < b.End })
		if !slices.Equal(out, c.out) {
			t.Errorf("%s: left out %v, want %v", name, out, c.out)
		}
	}
}
