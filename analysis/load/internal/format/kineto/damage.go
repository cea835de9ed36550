package kineto

import (
	"errors"
	"fmt"
	"io"

	"github.com/rankbook/rankbook/internal/text"
)

// smallestHole tells lost data from a stray zero in a name.
const smallestHole = 64

// damage is what was wrong with a file as text.
type damage struct {
	whole int // events that were read

	flaws flaws

	skips              int
	firstSkip, skipped int64

	zeros int64 // a crash or a broken copy leaves blocks of them, which may join two events into one

	cut     bool
	cutAt   int64
	packing error // why unpacking stopped, if it did

	trailingAt int64
}

func (d *damage) note(f flaws) { d.flaws |= f }

// ending says how the file ends early, or is empty.
func (d *damage) ending() string {
	if !d.cut {
		return ""
	}
	what := "the file is cut off"
	if errors.Is(d.packing, io.ErrUnexpectedEOF) {
		what = "the compressed stream is cut off"
	} else if d.packing != nil {
		what = d.packing.Error()
	}
	return fmt.Sprintf("%s after %s of JSON and %s", what, text.Bytes(float64(d.cutAt)), text.Plural(d.whole, "complete event"))
}

func (d *damage) warnings() []string {
	var all []string
	switch {
	case d.cut:
		all = append(all, d.ending()+"; those count, and whatever followed is lost, so copy or record it again if you can")
	case errors.Is(d.packing, io.ErrUnexpectedEOF):
		all = append(all, "the compressed stream is cut off after the trace's end; every event counts, but the checksum is lost")
	case d.packing != nil:
		all = append(all, d.packing.Error()+", so any figure may be wrong; copy the file again")
	}
	if d.zeros >= smallestHole {
		all = append(all, text.Bytes(float64(d.zeros))+" of it is zeros, as after a crash or a broken copy; the events there are lost, so copy it again")
	}
	if d.skips > 0 {
		all = append(all, fmt.Sprintf("%s could not be read in %s, first at byte %s; the events there are left out",
			text.Bytes(float64(d.skipped)), text.Plural(d.skips, "place"), text.Integer(d.firstSkip)))
	}
	if d.trailingAt > 0 {
		all = append(all, fmt.Sprintf("more follows the trace's end at byte %s and was not read; keep each trace in a file of its own", text.Integer(d.trailingAt)))
	}
	if d.flaws != 0 {
		all = append(all, fmt.Sprintf("not valid JSON (%v); it was repaired in reading, and the events concerned still count", d.flaws))
	}
	return all
}
