package analysis

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/diagnose"
	"github.com/rankbook/rankbook/analysis/internal/capacity"
	"github.com/rankbook/rankbook/analysis/internal/project"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/table"
)

// commonDevices are those that a short list of scenarios shows without being asked.
var commonDevices = []string{"A100 SXM 80GB", "H100 SXM", "H200 SXM", "B200", "MI300X", "MI355X", "Atlas A3 752T"}

// Capacity returns how many devices, days and how much money a goal takes, and
// scenarios to compare. With no inputs it still gives each scenario's step
// time. Each calibration job applies to the device that it ran on.
func (j *Job) Capacity(ctx context.Context, in plan.Inputs, calibration ...*Job) (*plan.Capacity, error) {
	return j.engines.capacity(ctx, j, in, calibration)
}

func planCapacity(ctx context.Context, j *Job, in plan.Inputs, calibration []*Job) (*plan.Capacity, error) {
	if in.PerStep() == 0 && in.Unit() == "tokens" {
		in.TokensPerStep = j.options.TokensPerStep
	}
	if in.Start.IsZero() {
		in.Start = time.Now()
	}
	if err := in.Check(); err != nil {
		return nil, err
	}
	m := market{profiles: []*device.Profile{j.Device()}, prices: map[int]float64{}}
	var job capacity.Job
	var err error
	if job.Target, err = m.find(in.Target.Device); err != nil {
		return nil, err
	}
	if err := m.price(in); err != nil {
		return nil, err
	}
	for _, c := range calibration {
		m.add(c.Device())
	}
	featured := len(m.profiles)
	if j.Device().Known() {
		all := device.All()
		for _, profile := range all {
			if slices.Contains(commonDevices, profile.Name) {
				m.add(profile)
			}
		}
		featured = len(m.profiles)
		for _, profile := range all {
			m.add(profile)
		}
	}

	measured, synthetic := rememberingGains(j.measured()), j.Synthetic()
	for i, profile := range m.profiles {
		options := project.Options{Device: profile}
		if i == 0 {
			options.Device = measured.Device
		}
		for _, c := range calibration {
			if c.Device().Name != profile.Name {
				continue
			}
			if c.Coverage().Shapes == 0 {
				return nil, fmt.Errorf("the calibration trace %v has no operator shapes; record it with record_shapes=True", c.Sources())
			}
			if i > 0 { // on its own device, nothing says more of a job than its own trace
				options.Calibration = append(options.Calibration, c.OperatorList()...)
				synthetic = synthetic || c.Synthetic()
			}
		}
		offer := m.offer(i, in.Target.DevicesPerNode)
		offer.Calibrated, offer.Featured = len(options.Calibration) > 0, i < featured
		job.Devices = append(job.Devices, capacity.Device{Offer: offer, Project: func(t plan.Target) (*plan.Projection, error) {
			p, err := project.Run(measured, t, options)
			if err == nil {
				p.Synthetic = synthetic
			}
			return p, err
		}})
	}
	// Idle time of under a hundredth of the step changes no figure that a plan shows.
	if o, step := j.Overhead(), measured.Step; o.WithStack && !o.PerStep.Known && step.Free > step.Total/100 {
		job.Unpriced = "give --step-time, since recording Python stacks slowed the job"
	}
	c, err := capacity.Plan(ctx, job, in)
	if err != nil {
		return nil, err
	}
	c.Synthetic = synthetic
	if slices.ContainsFunc(calibration, func(c *Job) bool { return c.Device().Name == j.Device().Name }) {
		c.Cautions = append(c.Cautions, "A calibration trace ran on the measured device, and is not used: the job's own trace says more.")
	}
	return c, nil
}

// rememberingGains returns a copy that replays each change once, however many sizes ask for it.
func rememberingGains(m *project.Measured) *project.Measured {
	var mu sync.Mutex
	gains, copied := map[diagnose.Change]table.Maybe[float64]{}, *m
	copied.Gain = func(change diagnose.Change) (float64, bool) {
		mu.Lock()
		defer mu.Unlock()
		gain, ok := gains[change]
		if !ok {
			gain.Value, gain.Known = m.Gain(change)
			gains[change] = gain
		}
		return gain.Value, gain.Known
	}
	return &copied
}

// market is the devices that a plan compares, the measured one first, and their prices.
type market struct {
	profiles []*device.Profile
	prices   map[int]float64
}

func (m *market) add(profile *device.Profile) int {
	if i := slices.IndexFunc(m.profiles, func(p *device.Profile) bool { return p.Name == profile.Name }); i >= 0 {
		return i
	}
	m.profiles = append(m.profiles, profile)
	return len(m.profiles) - 1
}

// find returns the place of the device with that name or file, which it adds if need be.
func (m *market) find(name string) (int, error) {
	if name == "" {
		return 0, nil
	}
	if i := slices.IndexFunc(m.profiles, func(p *device.Profile) bool { return p.Name == name }); i >= 0 {
		return i, nil
	}
	profile, err := device.Lookup(name)
	if err != nil {
		return 0, err
	}
	// A plan knows devices by name, so an edited copy of one needs a name of its own.
	if i := m.add(profile); !reflect.DeepEqual(profile, m.profiles[i]) {
		if builtIn, err := device.Lookup(profile.Name); err != nil || !reflect.DeepEqual(profile, builtIn) {
			profile = profile.Clone()
			profile.Name += " (from file)"
		}
	}
	return m.add(profile), nil
}

func (m *market) price(in plan.Inputs) error {
	if in.Price > 0 {
		m.prices[0] = in.Price
	}
	for _, name := range slices.Sorted(maps.Keys(in.Prices)) {
		i, err := m.find(name)
		if err != nil {
			return fmt.Errorf("a price is given, but %w", err)
		}
		if earlier := m.prices[i]; earlier > 0 && earlier != in.Prices[name] {
			return fmt.Errorf("%s has two prices, %v and %v; give one", m.profiles[i].Name, earlier, in.Prices[name])
		}
		m.prices[i] = in.Prices[name]
	}
	return nil
}

func (m *market) offer(i, perNode int) plan.Offer {
	profile := m.profiles[i]
	o := plan.Offer{
		Device: profile.Name, Price: table.Unknown[float64]("give the device's price"),
		DevicesPerNode: table.Unknown[int]("give the devices per node"),
	}
	if m.prices[i] > 0 {
		o.Price = table.Known(m.prices[i])
	}
	if perNode == 0 {
		perNode = profile.DevicesPerNode()
	}
	if perNode > 0 {
		o.DevicesPerNode = table.Known(perNode)
	}
	return o
}
