package replay

import "time"

// A flight is an event that has begun, and that later events do not yet follow.
type flight struct {
	release time.Duration // recorded
	// at is the replayed end, or for a communication the replayed start, since
	// its end may not be known yet.
	at    times
	event int32
	link  int32 // a place in lane.links, or none
}

// flights is a heap with the earliest release first. It seldom holds more than
// one event a stream. container/heap would allocate for every event.
type flights []flight

func (h *flights) push(f *flight) {
	*h = append(*h, *f)
	s := *h
	for i := len(s) - 1; i > 0 && s[i].release < s[(i-1)/2].release; i = (i - 1) / 2 {
		s[i], s[(i-1)/2] = s[(i-1)/2], s[i]
	}
}

func (h *flights) pop() {
	s, n := *h, len(*h)-1
	*h = s[:n]
	if n == 0 {
		return
	}
	s[0] = s[n]
	for i := 0; 2*i+1 < n; {
		child := 2*i + 1
		if child+1 < n && s[child+1].release < s[child].release {
			child++
		}
		if s[i].release <= s[child].release {
			return
		}
		s[i], s[child] = s[child], s[i]
		i = child
	}
}
