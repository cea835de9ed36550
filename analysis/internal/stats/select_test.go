package stats

import (
	"math/rand/v2"
	"testing"
)

func TestMedianInPlaceIsTheMedian(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for n := range 400 {
		values := make([]int64, n)
		for i := range values {
			values[i] = r.Int64N(1 << (2 + n%3*10)) // some lists are full of ties
		}
		if want, got := Median(values), MedianInPlace(values); got != want {
			t.Fatalf("of %d values: got %d, want %d", n, got, want)
		}
	}
}
