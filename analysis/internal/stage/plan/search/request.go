package search

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/internal/stage/plan/model"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/internal/text"
)

// CommonDevices are those that a short list shows without being asked.
var CommonDevices = []string{"A100 SXM 80GB", "H100 SXM", "H200 SXM", "B200", "MI300X", "MI355X", "Atlas A3 752T"}

// Market is the types of device that a plan compares, and their prices.
type Market struct {
	Profiles []*device.Profile
	// Prices has the price of one device for an hour, by its place in Profiles.
	Prices map[int]float64
	found  map[string]int
}

// Add returns the place of a profile, which it adds unless one has that name.
func (m *Market) Add(profile *device.Profile) int {
	if i := slices.IndexFunc(m.Profiles, func(p *device.Profile) bool { return p.Name == profile.Name }); i >= 0 {
		return i
	}
	m.Profiles = append(m.Profiles, profile)
	return len(m.Profiles) - 1
}

// Find returns the place of the device with that name or file, which it adds if need be. No name means the first.
func (m *Market) Find(name string) (int, error) {
	if i, ok := m.found[name]; ok || name == "" {
		return i, nil
	}
	if i := slices.IndexFunc(m.Profiles, func(p *device.Profile) bool { return p.Name == name }); i >= 0 {
		return i, nil
	}
	profile, err := device.Lookup(name)
	if err != nil {
		return 0, err
	}
	// A plan knows devices by name, so an edited copy of one needs a name of its own.
	if i := m.Add(profile); !reflect.DeepEqual(profile, m.Profiles[i]) {
		if builtIn, err := device.Lookup(profile.Name); err != nil || !reflect.DeepEqual(profile, builtIn) {
			profile = profile.Clone()
			profile.Name += " (from file)"
		}
	}
	if m.found == nil {
		m.found = map[string]int{}
	}
	m.found[name] = m.Add(profile)
	return m.found[name], nil
}

// Price takes the prices from the inputs, and adds the devices that they name.
func (m *Market) Price(in plan.Inputs) error {
	m.Prices = map[int]float64{}
	if in.Price > 0 {
		m.Prices[0] = in.Price
	}
	for _, name := range slices.Sorted(maps.Keys(in.Prices)) {
		i, err := m.Find(name)
		if err != nil {
			return fmt.Errorf("a price is given, but %w", err)
		}
		if earlier := m.Prices[i]; earlier > 0 && earlier != in.Prices[name] {
			return fmt.Errorf("%s has two prices, %v and %v; give one", m.Profiles[i].Name, earlier, in.Prices[name])
		}
		m.Prices[i] = in.Prices[name]
	}
	return nil
}

// request is a plan.Request with its devices looked up and its layouts complete.
type request struct {
	plan.Request
	Market
	// compared is how many of the market's devices, from the first, are searched.
	compared int
	// guessed says that nothing named a device.
	guessed bool
	runs    []model.Run
}

const largestSize = 1 << 24

func check(r plan.Request) error {
	only := r.Only
	for _, n := range []int{r.Sequence, r.GlobalBatch, r.Devices, r.MostDevices, r.Inputs.Target.DevicesPerNode} {
		if n < 0 || n > largestSize {
			return fmt.Errorf("a size of %d is not possible; give one from 1 to %s", n, text.Integer(largestSize))
		}
	}
	const mostChoices, largestChoice = 64, 4096
	for _, list := range [][]int{only.TP, only.CP, only.PP, only.EP, only.VirtualStages, only.MicroBatch} {
		if len(list) > mostChoices || len(list) > 0 && (slices.Min(list) < 1 || slices.Max(list) > largestChoice) {
			return fmt.Errorf("a size to try must be from 1 to %d; give at most %d of each kind", largestChoice, mostChoices)
		}
	}
	for _, l := range append(
		mapped(only.ZeRO, func(stage int) plan.Layout { return plan.Layout{ZeRO: stage} }),
		mapped(only.Recompute, func(r plan.Recompute) plan.Layout { return plan.Layout{Recompute: r} })...,
	) {
		l.Sequence, l.GlobalBatch = 1, 1
		if _, err := l.Complete(); err != nil {
			return err
		}
	}
	if r.Inputs.Unit() != "tokens" {
		return errors.New("a plan for a model counts in tokens; give the total tokens")
	}
	return r.Inputs.Check()
}

func mapped[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

// resolve looks up a request's devices. traced is that of the trace, or nil.
func resolve(asked plan.Request, traced *device.Profile) (*request, error) {
	r := &request{Request: asked}
	if err := check(asked); err != nil {
		return nil, err
	}
	if traced != nil && len(r.DeviceTypes) == 0 {
		r.Add(traced)
	}
	for _, name := range r.DeviceTypes {
		i, err := r.Find(name)
		if err != nil {
			return nil, err
		}
		// A projection knows the measured device by its profile.
		if traced != nil && reflect.DeepEqual(traced, r.Profiles[i]) {
			r.Profiles[i] = traced
		}
	}
	named := len(r.Profiles)
	complete := func(what string, i int, l plan.Layout) (plan.Layout, *device.Profile, error) {
		l.Sequence, l.GlobalBatch = cmp.Or(l.Sequence, r.Sequence), cmp.Or(l.GlobalBatch, r.GlobalBatch)
		l, err := l.Complete()
		at := 0
		if err == nil && l.Device == "" && cmp.Or(named, len(r.Profiles)) != 1 {
			err = errors.New("it names no device; add a device column, or give one type with --device")
		}
		if err == nil {
			at, err = r.Find(l.Device)
		}
		if err != nil {
			return l, nil, fmt.Errorf("%s %d: %w", what, i+1, err)
		}
		l.Device = r.Profiles[at].Name
		return l, r.Profiles[at], nil
	}
	for i, run := range r.Runs {
		l, profile, err := complete("run", i, run.Layout)
		switch {
		case err != nil:
			return nil, err
		case run.Step < 0 || run.Memory < 0:
			return nil, fmt.Errorf("run %d: its step time or memory is below zero", i+1)
		case profile.MemoryBytes == 0:
			return nil, fmt.Errorf("run %d: the memory of %s is not known; give memory_gib in a device file", i+1, profile.Name)
		case !run.OutOfMemory && float64(run.Memory) > 1.01*profile.MemoryBytes:
			return nil, fmt.Errorf("run %d: its peak of %s is more than the %s of %s; give one rank's peak, in GiB",
				i+1, text.Bytes(float64(run.Memory)), text.Bytes(profile.MemoryBytes), profile.Name)
		case run.OutOfMemory:
			run.Step, run.Memory = 0, 0
		}
		run.Layout = l
		r.runs = append(r.runs, model.Run{Run: run, Profile: profile})
	}
	r.Layouts = slices.Clone(r.Layouts)
	for i := range r.Layouts {
		var err error
		if r.Layouts[i], _, err = complete("layout", i, r.Layouts[i]); err != nil {
			return nil, err
		}
	}
	if r.Inputs.Price > 0 && len(r.Profiles) == 0 {
		return nil, errors.New("a price is given for no device; name it, as in --price H100=2.50")
	}
	if err := r.Price(r.Inputs); err != nil {
		return nil, err
	}
	if r.guessed = len(r.Profiles) == 0; r.guessed {
		for _, name := range CommonDevices {
			if _, err := r.Find(name); err != nil {
				return nil, err
			}
		}
	}
	if r.compared = len(r.Profiles); len(r.DeviceTypes) > 0 {
		r.compared = named
	}
	if len(r.Layouts) > 0 {
		return r, nil
	}
	return r, r.takeBatch()
}

// takeBatch fills in the sequence length and the global batch from the runs, if they agree.
func (r *request) takeBatch() error {
	for _, f := range []struct {
		value *int
		of    func(model.Run) int
		ask   string
	}{
		{&r.Sequence, func(r model.Run) int { return r.Layout.Sequence }, "the tokens in one sequence with --sequence"},
		{&r.GlobalBatch, func(r model.Run) int { return r.Layout.GlobalBatch }, "the sequences in one step with --global-batch"},
	} {
		switch seen := slices.Compact(slices.Sorted(slices.Values(mapped(r.runs, f.of)))); {
		case *f.value > 0:
		case len(seen) == 1:
			*f.value = seen[0]
		case len(seen) > 1:
			return fmt.Errorf("the runs differ, from %d to %d; give %s", seen[0], seen[len(seen)-1], f.ask)
		default:
			return errors.New("give " + f.ask)
		}
	}
	return nil
}

func (r *request) perNode(i int) int {
	return cmp.Or(r.Inputs.Target.DevicesPerNode, r.Profiles[i].DevicesPerNode())
}

// WithNode returns a profile whose first link joins so many devices. Zero leaves it as it is.
func WithNode(profile *device.Profile, devices int) *device.Profile {
	if devices == 0 || len(profile.Links) == 0 {
		return profile
	}
	profile = profile.Clone()
	profile.Links[0].Devices = devices
	return profile
}
