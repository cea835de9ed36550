package xplane

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/input"
	"github.com/rankbook/rankbook/analysis/load/internal/link"
	"github.com/rankbook/rankbook/analysis/load/internal/reader"
	"github.com/rankbook/rankbook/analysis/load/internal/screen"
	"github.com/rankbook/rankbook/internal/text"
)

// A profile gathers one host's events.
type profile struct {
	file     *input.File
	host     string
	process  *link.Process
	devices  map[int]*device
	programs map[int64]func() *module // by id; few of them ran on a device

	operations []*operation
	known      map[string]int32 // indexes operations by what their events have in common
	key        []byte
	variants   capture.Interner[variant]
	hostNames  map[string]*hostName

	threads []*hostThread

	python   bool           // Python's frames were recorded
	unread   map[string]int // the events of other kinds of device and core
	mistimed int
	damaged  bool
	warnings []string
}

func newProfile(f *input.File) *profile {
	return &profile{
		file: f, host: hostOf(f), process: new(link.Symbols).NewProcess(), devices: map[int]*device{}, programs: map[int64]func() *module{},
		known: map[string]int32{}, hostNames: map[string]*hostName{}, unread: map[string]int{},
	}
}

func (p *profile) warnf(format string, args ...any) {
	p.warnings = append(p.warnings, p.file.Name+": "+fmt.Sprintf(format, args...))
}

var devicePlane = regexp.MustCompile(`/device:([A-Za-z_]+):(\d{1,6})\b`)

// deviceNamed returns the device whose plane has that name, or nil.
func (p *profile) deviceNamed(plane string) *device {
	match := devicePlane.FindStringSubmatch(plane)
	if match == nil || match[1] != "GPU" && match[1] != "TPU" || strings.Contains(plane, "SparseCore") {
		return nil
	}
	index, _ := strconv.Atoi(match[2])
	if p.devices[index] == nil {
		p.devices[index] = &device{profile: p, tpu: match[1] == "TPU", Device: capture.Device{Index: index}}
	}
	return p.devices[index]
}

// line returns the function that takes a line's events.
func (p *profile) line(plane, name string, id int64) func(*event) {
	var add func(*event)
	onDevice := false
	switch d, match := p.deviceNamed(plane), devicePlane.FindStringSubmatch(plane); {
	case d != nil:
		add, onDevice = d.line(name, id), true
	case strings.Contains(plane, "/host:CPU"), strings.Contains(plane, "/host:python"):
		add = p.hostLine(name, id)
	case strings.Contains(plane, "SparseCore"):
		return func(*event) { p.unread["SparseCore"]++ }
	case match != nil && match[1] != "CUSTOM" && match[1] != "CPU":
		return func(*event) { p.unread[match[1]]++ }
	}
	return func(e *event) {
		switch {
		case add == nil:
		case e.start.Abs() < link.Latest && e.end >= e.start && e.end-e.start <= link.Longest:
			add(e)
		case onDevice:
			p.mistimed++
		}
	}
}

// ranks returns one for each device that has work.
func (p *profile) ranks(ctx context.Context, o reader.Options) (ranks []*capture.Rank, err error) {
	for _, index := range slices.Sorted(maps.Keys(p.devices)) {
		p.devices[index].finishAsync()
	}
	p.placeLaunches()
	uses := p.process.Devices()
	others := slices.Sorted(maps.Keys(p.unread))
	switch {
	case len(uses) > 0:
	case p.damaged:
		return nil, errDamaged
	case len(others) > 0:
		return nil, fmt.Errorf("it is a profile of %s devices, which rankbook does not support; of XLA's it reads those of GPUs and TPUs", text.Truncate(others[0], 40))
	default:
		return nil, errors.New("it has no device events; check that the program ran on a GPU or a TPU, and wait for its results with block_until_ready before the trace ends")
	}
	world := 0
	for _, use := range uses {
		d := p.devices[use.Device]
		r := &capture.Rank{ID: capture.None, Host: p.host, Format: Format, Device: d.Device, WithStack: p.python}
		if err := p.process.Link(ctx, r, use.Device, o); err != nil {
			return nil, err
		}
		world = max(world, d.fill(r))
		ranks = append(ranks, r)
	}
	if world >= len(ranks) { // else its programs ran on only some of the devices
		for _, r := range ranks {
			r.World = world
		}
	}
	for _, kind := range others {
		p.warnf("left out %s of %s, which rankbook does not support", text.Plural(p.unread[kind], "event"), text.Truncate(kind, 40))
	}
	ranks[0].Warnings = slices.Concat(p.warnings, screen.Tally{Mistimed: p.mistimed}.Warnings(p.file.Name))
	return ranks, nil
}

// Reconcile finds each rank's members in its replica groups, which it can only
// once the ranks are numbered. Until then a group's name is its whole description.
func (Reader) Reconcile(ranks []*capture.Rank) {
	warnOfPairs(ranks)
	parsed, shared := map[string]*deviceGroups{}, map[string][]int{}
	for _, r := range ranks {
		for i := range r.Groups {
			g := &r.Groups[i]
			if g.Members != nil {
				continue
			}
			if parsed[g.Name] == nil {
				parsed[g.Name] = new(parseGroups(g.Name))
			}
			members := parsed[g.Name].of(r.ID)
			if members == nil {
				continue
			}
			key := fmt.Sprint(g.Name, members[0])
			if shared[key] == nil {
				shared[key] = members
			}
			*g = capture.Group{Name: groupName(members), Size: len(members), Members: shared[key]}
		}
	}
}

// groupName is the same for all the groups along one axis of the mesh.
func groupName(members []int) string {
	name := "replica group of " + strconv.Itoa(len(members))
	if sorted := slices.Sorted(slices.Values(members)); len(sorted) > 1 && sorted[1]-sorted[0] > 1 {
		return fmt.Sprintf("%s, %d apart", name, sorted[1]-sorted[0])
	}
	return name
}
