package svg

import (
	"testing"
	"time"

	"github.com/rankbook/rankbook/internal/chart/model"
)

// Spans far narrower than a slot must neither vanish nor fill the lane.
func TestShortSpansKeepTheirShares(t *testing.T) {
	var spans []model.Span
	for i := range time.Duration(10_000) {
		spans = append(spans, model.Span{Start: 10 * i, Length: 2}, model.Span{Start: 10*i + 2, Length: 5, Kind: 1})
	}
	var slots [2]int
	eachRun(spans, model.Scale{Divisor: 1, Max: 100_000}, 100, 2, func(s model.Span) int { return s.Kind }, func(kind, from, to int) { slots[kind] += to - from })
	if slots != [2]int{20, 50} {
		t.Errorf("the kinds got %v of 100 slots, want 20 and 50", slots)
	}
}
