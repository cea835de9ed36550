package interval

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestWithinAgreesWithCountingEveryTick(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var set Set
		var covered [400]bool
		start := 0
		for range rng.IntN(20) {
			start += rng.IntN(15)
			end := start + rng.IntN(25)
			set.Add(time.Duration(start), time.Duration(end))
			for tick := start; tick < end; tick++ {
				covered[tick] = true
			}
		}
		count := func(from, to int) (n time.Duration) {
			for tick := from; tick < to; tick++ {
				if covered[tick] {
					n++
				}
			}
			return n
		}
		if got, want := set.Length(), count(0, len(covered)); got != want {
			t.Fatalf("Length() = %d, want %d", got, want)
		}
		for range 20 {
			from, to := rng.IntN(400), rng.IntN(400)
			if got, want := set.Within(time.Duration(from), time.Duration(to)), count(from, to); got != want {
				t.Fatalf("Within(%d, %d) = %d, want %d", from, to, got, want)
			}
		}
	}
}
