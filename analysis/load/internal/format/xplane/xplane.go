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

// Recordings reads an export only where its profile is missing or cannot be read, since it holds less.
func (Reader) Recordings(claims []reader.Claim) (all []reader.Recording) {
	type place struct{ folder, host string }
	files, hosts := map[place][2]*input.File{}, map[string]bool{}
	inFolder := [...]map[string][]*input.File{space: {}, export: {}}
	for _, c := range claims {
		inFolder[c.Role][path.Dir(c.File.Path)] = append(inFolder[c.Role][path.Dir(c.File.Path)], c.File)
	}
	placeOf := func(f *input.File) place {
		folder := path.Dir(f.Path)
		// A folder's one profile and one export are of one recording, unless they are named after two hosts.
		if s, e := inFolder[space][folder], inFolder[export][folder]; len(s) == 1 && len(e) == 1 && (hostOf(s[0]) == "" || hostOf(e[0]) == "") {
			return place{folder: folder}
		}
		stem := strings.TrimSuffix(f.Base(), path.Ext(f.Base()))
		return place{folder, cmp.Or(hostOf(f), stem)}
	}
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
