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

func TestAWalkAgreesWithTheSetInAnyOrder(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	set := Borrow()
	defer set.Release()
	for i := range time.Duration(200) {
		set.Add(10*i, 10*i+3)
	}
	upTo := func(t time.Duration) time.Duration { return min(t/10*3+min(t%10, 3), 600) }
	walk, from := set.Walk(), time.Duration(0)
	for range 2000 {
		reach := []int{30, 170, 2100}[rng.IntN(3)] // near, about as far as it steps, and anywhere
		from = min(max(0, from+time.Duration(rng.IntN(2*reach)-reach)), 2100)
		to := from + time.Duration(rng.IntN(reach))
		if got, want := walk.Within(from, to), upTo(to)-upTo(from); got != want {
			t.Fatalf("Within(%d, %d) = %d, want %d", from, to, got, want)
		}
	}
}
