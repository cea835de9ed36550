// Package nvtx makes ranks of what a system profiler records: device work,
// runtime calls, and the text ranges of NVTX or its AMD twin, ROCTx.
//
// Such a profiler knows no framework. What it shows of one is in the ranges'
// text, where PyTorch writes its operators (ranges.go), and in the calls of NCCL
// or RCCL (nccl.go). Package link does the rest.
package nvtx

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/link"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/analysis/load/internal/screen"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// A Recording gathers the processes of one file or set of files. The zero value is ready to use.
type Recording struct {
	link.Symbols

	processes  map[int64]*Process
	details    capture.Interner[detail]
	signatures map[string]link.Signature // by a range's name and sizes
	// Host and device events whose times cannot be held.
	impossible, impossibleWork int
}

// A Process is one process of a recording.
type Process struct {
	*link.Process
	// Template holds what its ranks have in common. ID and World are those of the process.
	Template capture.Rank
	// Describe says what one of its devices is. It may be nil.
	Describe func(device int) capture.Device

	recording *Recording
	threads   map[int64]*Thread
	last      *Thread
}

// A Thread is one thread of a process.
type Thread struct {
	*link.Thread
	recording *Recording
	nccl      []Call
}

// Process returns the process with that id, adding it if need be.
func (rec *Recording) Process(id int64) *Process {
	p := rec.processes[id]
	if p == nil {
		if rec.processes == nil {
			rec.processes, rec.signatures = map[int64]*Process{}, map[string]link.Signature{}
		}
		p = &Process{Process: rec.NewProcess(), recording: rec, threads: map[int64]*Thread{}}
		p.Template.ID, p.Template.Process.ID, rec.processes[id] = capture.None, id, p
	}
	return p
}

// Processes returns those that have device work, in order of id. Nothing may be added afterwards.
func (rec *Recording) Processes() (all []*Process) {
	for _, id := range slices.Sorted(maps.Keys(rec.processes)) {
		if p := rec.processes[id]; len(p.Devices()) > 0 {
			all = append(all, p)
		}
	}
	return all
}

// Workers returns those of the processes that are ranks, and not helpers that only touched a device.
func (rec *Recording) Workers() []*Process {
	all := rec.Processes()
	var uses []link.Use
	for _, p := range all {
		uses = append(uses, p.Devices()...)
	}
	busiest := link.Busiest(uses)
	return slices.DeleteFunc(all, func(p *Process) bool { return link.Busiest(p.Devices()).Negligible(busiest) })
}

// Thread returns the thread with that id, adding it if need be.
func (p *Process) Thread(id int64) *Thread {
	if p.last == nil || p.last.ID != id {
		if p.threads[id] == nil {
			p.threads[id] = &Thread{Thread: p.NewThread(id), recording: p.recording}
		}
		p.last = p.threads[id]
	}
	return p.last
}

// NameThread names a thread, unless it has no events.
func (p *Process) NameThread(id int64, name string) {
	if t := p.threads[id]; t != nil {
		t.Name = name
	}
}

type detail struct {
	bytes int64
	grid  [3]int32
}

// Work is a device event as a system profiler records it. Times are in nanoseconds.
type Work struct {
	Start, End, Correlation int64
	Device, Stream          int64
	Name                    link.Name
	Kind                    trace.Kind
	FromGraph               bool
	Bytes                   int64    // or less than 1 if not recorded
	Grid                    [3]int64 // in blocks; likewise
}

// Add adds a device event.
func (p *Process) Add(w *Work) {
	start, end := time.Duration(w.Start), time.Duration(w.End)
	out := link.Work{
		Start: start, Dur: end - start, Correlation: max(0, w.Correlation), Name: w.Name, Detail: capture.None,
		Device: int32(max(0, w.Device) & 0xffffff), Stream: int32(w.Stream), Kind: w.Kind, FromGraph: w.FromGraph,
	}
	if !possible(w.Start, w.End) {
		p.recording.impossibleWork++
		return
	}
	d := detail{bytes: max(0, w.Bytes)}
	for i, n := range w.Grid {
		d.grid[i] = int32(max(0, n) & (1<<31 - 1))
	}
	if d != (detail{}) {
		out.Detail = p.recording.details.Index(d)
	}
	p.Process.Add(out)
}

// possible reports whether something can have run between those times. A device that fails to time an event reports zero.
func possible(start, end int64) bool {
	return start > -int64(link.Latest) && end < int64(link.Latest) && start <= end && end-start <= int64(link.Longest) && start != 0
}

// Call adds a call of the runtime or the driver.
func (t *Thread) Call(start, end int64, name link.Name, correlation int64) {
	if t.recording.admit(start, end) {
		t.Thread.Call(time.Duration(start), time.Duration(end), name, max(0, correlation))
	}
}

func (rec *Recording) admit(start, end int64) bool {
	ok := possible(start, end)
	if !ok {
		rec.impossible++
	}
	return ok
}

// Ranks returns a rank for each device on which a process worked. Warnings begin with name.
func (rec *Recording) Ranks(ctx context.Context, name string, o reader.Options) (ranks []*capture.Rank, err error) {
	workers, warnings := rec.Workers(), screen.Tally{Mistimed: rec.impossibleWork}.Warnings(name)
	details := make([]capture.Detail, len(rec.details.Values))
	for i, d := range rec.details.Values {
		details[i] = capture.Detail{Bytes: d.bytes, Grid: d.grid}
	}
	helped := 0
	for _, p := range rec.Processes() {
		if !slices.Contains(workers, p) {
			for _, use := range p.Devices() {
				helped += use.Events
			}
			continue
		}
		first := len(ranks)
		devices, strays := link.Working(p.Devices(), len(workers) > 1 || p.Template.World > 1)
		if strays != "" {
			warnings = append(warnings, fmt.Sprintf("%s: process %d %s", name, p.Template.Process.ID, strays))
		}
		for _, device := range devices {
			r := p.Template
			r.Device.Index, r.Details = device, capture.PackDetails(details)
			if err := p.Link(ctx, &r, device, o); err != nil {
				return nil, err
			}
			if p.Describe != nil {
				r.Device = p.Describe(device)
			}
			p.describeCollectives(&r)
			typeShapes(&r)
			ranks = append(ranks, &r)
		}
		for _, r := range ranks[first:] {
			if len(ranks) > first+1 {
				r.World = 0 // it counts processes, and ranks are devices
			}
		}
	}
	if len(ranks) == 0 {
		return nil, nil
	}
	if helped > 0 {
		warnings = append(warnings, fmt.Sprintf("%s: left out %s of processes that ran next to no kernels, and are taken to be no ranks", name, text.Plural(helped, "device event")))
	}
	if rec.impossible > 0 {
		warnings = append(warnings, fmt.Sprintf("%s: left out %s with impossible times; the device work concerned still counts, but may lack its operator or step",
			name, text.Plural(rec.impossible, "host event")))
	}
	ranks[0].Warnings = append(ranks[0].Warnings, warnings...)
	return ranks, nil
}
