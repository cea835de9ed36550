package bounds

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/internal/stage"
	"github.com/rankbook/rankbook/analysis/internal/timeline"
	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/text"
)

// Devices says what each rank ran on. Ranks on the same part share one profile.
type Devices struct {
	stage.Notes
	OfRank []*device.Profile // parallel to the ranks, and never nil
	Usual  *device.Profile
}

// recordedDevice is a device as some ranks recorded it.
type recordedDevice struct {
	profile *device.Profile
	note    string
	silent  bool // the ranks recorded too little to tell
	ranks   []*timeline.Rank
}

func (s *recordedDevice) where(all int) string {
	if len(s.ranks) == all {
		return ""
	}
	ids := make([]int, len(s.ranks))
	for i, r := range s.ranks {
		ids[i] = r.ID
	}
	return " on " + text.Ranks(ids)
}

func recordedDevices(ranks []*timeline.Rank) (parts []*recordedDevice, ofRank []*recordedDevice) {
	seen := map[device.Properties]*recordedDevice{}
	for _, r := range ranks {
		d := r.Device
		props := device.Properties{Name: d.Name, MemoryBytes: d.MemoryBytes, Units: d.Units,
			Major: d.Major, Minor: d.Minor, WarpSize: d.WarpSize, ClockMHz: d.ClockMHz, PeakFlops: d.PeakFlops, PeakBandwidth: d.PeakBandwidth}
		if d.Name == "" {
			props.Name = r.Format.Family
		}
		s := seen[props]
		if s == nil {
			s = new(recordedDevice)
			s.profile, s.note = device.Detect(props)
			s.silent = !s.profile.Known() && d.Units == 0 && (d.Name == "" || r.Format.Family != "")
			for _, other := range parts {
				if other.profile.Name == s.profile.Name && other.profile.Known() == s.profile.Known() {
					if s.profile = other.profile; other.note == s.note {
						s = other
						break
					}
				}
			}
			if seen[props] = s; len(s.ranks) == 0 {
				parts = append(parts, s)
			}
		}
		s.ranks, ofRank = append(s.ranks, r), append(ofRank, s)
	}
	return parts, ofRank
}

// FindDevices gives each rank a profile: the one that the user chose, or else the one that fits what it recorded.
func FindDevices(ranks []*timeline.Rank, chosen string) (*Devices, error) {
	d := new(Devices)
	parts, ofRank := recordedDevices(ranks)
	var recorded []*device.Profile
	for _, s := range parts {
		if !s.silent && !slices.Contains(recorded, s.profile) {
			recorded = append(recorded, s.profile)
		}
	}
	if chosen != "" {
		if err := d.choose(chosen, parts, len(ranks)); err != nil {
			return nil, err
		}
	} else {
		for _, s := range parts {
			d.accept(s, recorded, len(ranks))
		}
	}
	count := map[*device.Profile]int{}
	for _, s := range ofRank {
		d.OfRank = append(d.OfRank, s.profile)
		if count[s.profile]++; count[s.profile] > count[d.Usual] {
			d.Usual = s.profile
		}
	}
	if chosen == "" && len(recorded) > 1 {
		var names []string
		for _, p := range recorded {
			names = append(names, p.Name)
		}
		d.Assumef("The ranks ran on different devices (%s); each is judged by its own peaks.", strings.Join(names, ", "))
	}
	d.noteUnverified()
	return d, nil
}

// choose gives every rank the device that the user named.
func (d *Devices) choose(name string, parts []*recordedDevice, all int) error {
	p, err := device.Lookup(name)
	if err != nil {
		return err
	}
	builtIn, _ := device.Lookup(p.Name)
	for _, s := range parts {
		// A user's own file is likely to describe the recorded part better than ours.
		if s.profile.Known() && s.note == "" && s.profile.Name != p.Name && builtIn != nil {
			d.Warnings = append(d.Warnings, fmt.Sprintf(
				"--device says %s, but the capture says %s%s; bounds and efficiencies use the peaks of %[1]s",
				p.Name, s.profile.Name, s.where(all)))
		}
		s.profile = p
	}
	d.Assumef("The device is %s, as given.", p.Name)
	return nil
}

func (d *Devices) accept(s *recordedDevice, recorded []*device.Profile, all int) {
	hasKernels := slices.ContainsFunc(s.ranks, func(r *timeline.Rank) bool { return !r.SummaryOnly() })
	profiled := slices.ContainsFunc(s.ranks, func(r *timeline.Rank) bool { return !r.SummaryOnly() && r.Format.Has(capture.Kernels) })
	statesFlops := slices.ContainsFunc(s.ranks, func(r *timeline.Rank) bool {
		return r.Format.Has(capture.Stated) && slices.ContainsFunc(r.Details.Unpack(), func(d capture.Detail) bool { return d.Flops > 0 })
	})
	switch {
	case s.silent && len(recorded) == 1:
		if s.profile = recorded[0]; hasKernels {
			d.Assumef("No device is recorded%s; it is taken to be the other ranks' %s.", s.where(all), s.profile.Name)
		}
	case !s.profile.Known() && profiled:
		d.Warnings = append(d.Warnings, fmt.Sprintf(
			"%s%s, so no peaks are assumed and efficiencies and utilization are unknown; give --device a name from 'rankbook devices' or a YAML file",
			s.note, s.where(all)))
	case !s.profile.Known() && statesFlops: // no fault of the input, which has no place for one
		d.Assumef("An event table names no device, so no peaks are assumed and efficiencies and utilization are unknown; --device gives one.")
	case s.profile.Known() && s.note != "" && !slices.Contains(d.Assumptions, s.note):
		d.Assumptions = append(d.Assumptions, s.note)
	}
}

// noteUnverified names doubtful figures that bounds rest on. Those of links matter only to projections, and fp64 hardly ever.
func (d *Devices) noteUnverified() {
	var noted []*device.Profile
	for _, p := range d.OfRank {
		if slices.Contains(noted, p) {
			continue
		}
		noted = append(noted, p)
		figures := slices.DeleteFunc(slices.Clone(p.Unverified), func(key string) bool {
			return strings.HasPrefix(key, "links.") || strings.HasSuffix(key, ".fp64")
		})
		if len(figures) > 0 {
			d.Assumef("These figures of %s are unverified: %s.", p.Name, strings.Join(figures, ", "))
		}
	}
}

// DeviceTable returns each rank's device: what the capture recorded, and the profile that it is judged by.
func (res *Result) DeviceTable() *table.Table {
	t := table.New("Devices by rank",
		table.Column{Name: "rank", Unit: table.Index},
		table.Column{Name: "device", Help: "The profile whose peaks the rank is judged by."},
		table.Column{Name: "recorded", Title: "Recorded as", Help: "The device's name in the capture."},
	)
	for n, r := range res.times.Ranks {
		p := res.Devices.OfRank[n]
		t.Add(r.ID, table.Maybe[string]{Value: p.Name, Known: p.Known(), Reason: "the device was not recognised"},
			table.Maybe[string]{Value: r.Device.Name, Known: r.Device.Name != "", Reason: "the capture names no device"})
	}
	return t
}
