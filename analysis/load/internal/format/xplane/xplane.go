// Package xplane reads the profiles of XLA, which JAX and TensorFlow write for
// GPUs and TPUs: HOST.xplane.pb (space.go), and its export HOST.trace.json.gz (json.go).
//
// A profile is one host's. It has a plane for each device and one for the host,
// each with lines of events, and each event with named values called stats. Both
// forms hand their events to a profile (profile.go), which keeps the devices' work
// (device.go) and the host's spans (host.go). What an event did is in the
// instruction of the compiled program that it ran (hlo.go, operation.go).
package xplane

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
)

// Format describes XLA's profiles.
var Format = capture.Format{
	Name: "xla", Noun: "an XLA profile",
	Features: capture.Kernels | capture.Unranked | capture.Launches | capture.Shapes | capture.HostSpans | capture.MemoryCounters,
	HowTo: capture.HowTo{
		Operators: "give the xplane.pb, which holds the compiled programs",
		Shapes:    "give the xplane.pb, which holds the compiled programs, and state a custom kernel's work with a cost estimate",
		Graphs:    "record with XLA_FLAGS=--xla_gpu_enable_command_buffer=",
		Groups:    "give the xplane.pb of every host",
		Steps:     "run each iteration inside jax.profiler.StepTraceAnnotation",
		HostSpans: "record with a host_tracer_level of 2",
		Stacks:    "record with a python_tracer_level of 1",
		Memory:    "give the xplane.pb",
	},
}

// Reader implements reader.Reader.
type Reader struct{}

// The roles of files.
const (
	space = iota
	export
)

// perfettoCopy is one more copy of the export, which JAX writes on request.
const perfettoCopy = "perfetto_trace.json"

// Format returns Format.
func (Reader) Format() capture.Format { return Format }

// Claim knows both forms by the name of their first plane.
func (Reader) Claim(f *input.File, head []byte) (reader.Claim, bool) {
	beginning := head[:min(len(head), 4<<10)]
	has := func(s string) bool { return bytes.Contains(beginning, []byte(s)) }
	if bytes.HasPrefix(bytes.TrimSpace(beginning), []byte("{")) && has(`"traceEvents"`) {
		return reader.Claim{Role: export, Rank: capture.None}, has(`"process_name"`) && (has("/device:") || has("/host:")) && !has(`"cat"`)
	}
	// A plane's length and id come before its name.
	beginning = head[:min(len(head), 48)]
	named := strings.HasSuffix(f.Base(), ".xplane.pb")
	return reader.Claim{Role: space, Rank: capture.None}, len(head) > 0 && head[0] == 0x0a && (named || bytes.IndexByte(beginning, 0x12) > 0 && (has("/device:") || has("/host:")))
}

// hostOf returns the host that a file is named after, or "".
func hostOf(f *input.File) string {
	name := path.Base(f.Path)
	for _, ending := range []string{".xplane.pb", ".trace.json"} {
		if host, _, ok := strings.Cut(name, ending); ok {
			return host
		}
	}
	return ""
}

// withoutForm leaves what the names of a profile and its export have in common.
var withoutForm = strings.NewReplacer(".xplane", "", ".trace", "", ".pb", "", ".json", "")

// Recordings reads an export only where its profile is missing or cannot be read, since it holds less.
func (Reader) Recordings(claims []reader.Claim) (all []reader.Recording) {
	type place struct{ folder, name string }
	files, hosts := map[place][2]*input.File{}, map[string]bool{}
	placeOf := func(f *input.File) place { return place{path.Dir(f.Path), withoutForm.Replace(f.Base())} }
	for _, c := range claims {
		both := files[placeOf(c.File)]
		both[c.Role] = cmp.Or(both[c.Role], c.File)
		if files[placeOf(c.File)] = both; hostOf(c.File) != "" {
			hosts[path.Dir(c.File.Path)] = true
		}
	}
	for _, c := range claims {
		both := files[placeOf(c.File)]
		if c.File != cmp.Or(both[space], both[export]) || c.File.Base() == perfettoCopy && hosts[path.Dir(c.File.Path)] {
			continue
		}
		all = append(all, reader.EachAlone([]reader.Claim{c}, func(ctx context.Context, c reader.Claim, o reader.Options) ([]*capture.Rank, error) {
			ranks, err := read(ctx, c.File, c.Role, o)
			if errors.Is(err, errDamaged) && c.Role == space && both[export] != nil {
				if ranks, err := read(ctx, both[export], export, o); err == nil {
					ranks[0].Warnings = append(ranks[0].Warnings, fmt.Sprintf("%s is damaged, so %s is read in its place; copy it again", c.File.Name, both[export].Name))
					return ranks, nil
				}
			}
			return ranks, err
		})...)
	}
	return all
}

// warnOfPairs warns of a profile and its export that their names did not pair, so that both were read.
func warnOfPairs(ranks []*capture.Rank) {
	type work struct {
		device, events int
		span           time.Duration // an export rounds times
	}
	files, warned := map[work]string{}, map[string]bool{}
	for _, r := range ranks {
		e := &r.Events
		if e.Len() < 2 || len(r.Files) == 0 {
			continue
		}
		file := r.Files[0]
		w := work{r.Device.Index, e.Len(), (e.Start[e.Len()-1] - e.Start[0]).Round(100 * time.Nanosecond)}
		if other := files[w]; other != "" && strings.Contains(path.Base(other), ".json") != strings.Contains(path.Base(file), ".json") && !warned[file] {
			warned[file] = true
			r.Warnings = append(r.Warnings, fmt.Sprintf("%s and %s seem to be one recording, whose devices then count twice; give only the xplane.pb", other, file))
		}
		files[w] = file
	}
}

var errDamaged = errors.New("it is damaged or cut short before the events of any device are whole; copy it again, and check that the profiler finished writing")

func read(ctx context.Context, f *input.File, role int, o reader.Options) ([]*capture.Rank, error) {
	p := newProfile(f)
	var err error
	if role == space {
		err = p.readSpace(ctx)
	} else {
		err = p.readExport(ctx)
	}
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	return p.ranks(ctx, o)
}
