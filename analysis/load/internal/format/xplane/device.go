package xplane

import (
	"bytes"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/link"
)

// A device gathers one plane's events.
type device struct {
	capture.Device
	profile *profile
	tpu     bool

	runs     []programRun // in order
	steps    []capture.Step
	inFlight []link.Work // asynchronous communication that has begun
}

// programRun is one run of a compiled program on a TPU.
type programRun struct {
	capture.Span
	correlation int64
}

// A variant is an operation with what its events may differ in. Until a rank is
// filled, an event's Detail indexes the profile's variants.
type variant struct {
	operation int32
	grid      [3]int32
	bytes     int64
}

func (d *device) describe(s stats) {
	d.Name, d.MemoryBytes = string(s.text(deviceType)), int64(min(s.amount(memorySize), 1<<60))
	d.Units, d.Major, d.Minor = int(int32(s.number(cores))), int(int32(s.number(capabilityMajor))), int(int32(s.number(capabilityMinor)))
	if d.tpu {
		// A GPU's stated bandwidth is left alone: an MI300X gives half its true one.
		d.PeakFlops, d.PeakBandwidth = s.amount(peakTeraflops)*1e12, s.amount(peakGigabytes)*1e9
	} else if maker := strings.ToLower(string(s.text(vendor))); maker == "nvidia" {
		d.WarpSize = 32
	} else if maker == "amd" && d.Major == 9 {
		d.WarpSize = 64
	}
}

// line returns the function that takes a line's events, or nil for a line that only repeats the time of others.
func (d *device) line(name string, id int64) func(*event) {
	switch {
	case name == "Steps":
		return d.addStep
	case d.tpu && name == "XLA Modules":
		return func(e *event) {
			if e.stats.has(run) {
				d.runs = append(d.runs, programRun{capture.Span{Start: e.start, End: e.end}, runOn(d.Index, e.stats.number(run))})
			}
		}
	case d.tpu && name == "XLA Ops", !d.tpu && strings.HasPrefix(name, "Stream #"):
		return func(e *event) { d.addWork(e, int32(id)) }
	}
	return nil
}

// addStep takes the steps that TensorFlow worked out. A TPU's own marks, which have no group, are one for each program.
func (d *device) addStep(e *event) {
	if !e.stats.has(stepGroup) && !e.stats.has(stepNumber) || len(d.steps) > 0 && e.start < d.steps[len(d.steps)-1].Host.End {
		return
	}
	number, err := strconv.ParseUint(string(e.name[bytes.LastIndexByte(e.name, ' ')+1:]), 10, 31)
	if last := len(d.steps) - 1; err != nil && last < 0 {
		number = 0
	} else if last >= 0 && (err != nil || int(number) <= d.steps[last].Number) {
		number = uint64(d.steps[last].Number + 1)
	}
	d.steps = append(d.steps, capture.Step{Number: int(number), Host: capture.Span{Start: e.start, End: e.end}})
}

func (d *device) addWork(e *event, stream int32) {
	p := d.profile
	v := variant{operation: d.operationOf(e)}
	o := p.operations[v.operation]
	if o.container {
		return
	}
	w := link.Work{Start: e.start, Dur: e.end - e.start, Name: o.name, Device: int32(d.Index), Stream: stream, Kind: o.kind}
	if d.tpu {
		if i := sort.Search(len(d.runs), func(i int) bool { return d.runs[i].Start > e.start }) - 1; i >= 0 && e.start <= d.runs[i].End {
			w.Correlation = d.runs[i].correlation
		}
	} else {
		w.Correlation = e.stats.number(correlation)
		for i, n := range numbersAfter(e.stats.text(kernelDetails), "grid:") {
			v.grid[i] = int32(n)
		}
		v.bytes = max(numbersAfter(e.stats.text(copyDetails), "size:")[0], numbersAfter(e.stats.text(memsetDetails), "num_bytes:")[0])
	}
	w.Detail = p.variants.Index(v)
	switch {
	case o.begins && len(d.inFlight) < mostInFlight:
		w.Stream = asyncStream
		d.inFlight = append(d.inFlight, w)
	case o.ends:
		p.process.Add(d.joinHalves(o, w))
	default:
		p.process.Add(w)
	}
}

const (
	// asyncStream holds a TPU's asynchronous communication, which runs beside its one line of operations.
	asyncStream = 1000
	// mostInFlight keeps the search for a first half short. XLA allows a few of each kind.
	mostInFlight = 256
)

// joinHalves makes one event of asynchronous communication, from its start to the end
// of its done. A done names its start, unless a loop carried it from the iteration before.
func (d *device) joinHalves(done *operation, w link.Work) link.Work {
	p := d.profile
	of := func(w link.Work) *operation { return p.operations[p.variants.Values[w.Detail].operation] }
	i := slices.IndexFunc(d.inFlight, func(w link.Work) bool { return of(w).instruction == done.waitsFor })
	if i < 0 && !strings.Contains(done.waitsFor, "-start") {
		i = slices.IndexFunc(d.inFlight, func(w link.Work) bool { return of(w).collective == done.collective })
	}
	if i < 0 || d.inFlight[i].Start > w.Start { // it began before recording did
		return w
	}
	whole := d.inFlight[i]
	whole.Dur, d.inFlight = w.Start+w.Dur-whole.Start, slices.Delete(d.inFlight, i, i+1)
	return whole
}

// finishAsync adds the communication whose end was not recorded, for as long as its start took.
func (d *device) finishAsync() {
	for _, w := range d.inFlight {
		d.profile.process.Add(w)
	}
}

// numbersAfter reads the numbers in text such as "regs:32 grid:128,1,1 block:256,1,1".
func numbersAfter(details []byte, key string) (numbers [3]int64) {
	_, rest, _ := bytes.Cut(details, []byte(key))
	for i := 0; len(rest) > 0 && i < len(numbers); rest = rest[1:] {
		switch c := rest[0]; {
		case c == ',':
			i++
		case c < '0' || c > '9' || numbers[i] > 1<<56:
			return numbers
		default:
			numbers[i] = numbers[i]*10 + int64(c-'0')
		}
	}
	return numbers
}

// markSteps gives a rank the steps of its own line, unless the host marked any.
func (d *device) markSteps(r *capture.Rank) {
	if len(r.Steps) > 0 {
		return
	}
	base := d.profile.process.Base
	for _, s := range d.steps {
		r.Steps = append(r.Steps, capture.Step{Number: s.Number})
	}
	for i, start := range r.Events.Start {
		r.Events.Step[i] = int32(sort.Search(len(d.steps), func(s int) bool { return base+d.steps[s].Host.Start > start })) - 1
	}
}
