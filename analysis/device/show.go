package device

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/analysis/trace"
)

// YAML returns the profile as a device file, with comments, for a user to edit.
func (p *Profile) YAML() []byte {
	var b []byte
	line := func(format string, args ...any) { b = fmt.Appendf(b, format+"\n", args...) }
	rates := func(key, comment string, rates map[trace.DType]float64) {
		line("%s: # %s", key, comment)
		for _, t := range rateTypes {
			if rates[t] > 0 {
				line("  %s: %s", t, plain(rates[t]/tera))
			}
		}
	}
	list := func(key, comment string, items []string) {
		if len(items) > 0 {
			line("%s: # %s", key, comment)
		}
		for _, item := range items {
			line("  - %s", strconv.Quote(item))
		}
	}
	line("# A rankbook device file. Use it with --device FILE.\nversion: %d\nname: %q", fileVersion, p.Name)
	list("aliases", "other names for it, as in an estimator's key", p.Aliases)
	if p.Vendor != "" {
		line("vendor: %q", p.Vendor)
	}
	rates("matrix_tflops", "dense peaks of the matrix units, for the device that one rank sees", p.Matrix)
	rates("vector_tflops", "peaks of the vector units; fp32 stands in for any type not listed", p.Vector)
	if p.MemoryBytes > 0 {
		line("memory_gib: %s", plain(p.MemoryBytes/gibi))
	}
	line("memory_gb_per_s: %s", plain(p.Bandwidth/giga))
	if len(p.Links) > 0 {
		line("links: # nearest level first; bandwidth is for one device in one direction")
	}
	for _, l := range p.Links {
		line("  - name: %q", l.Name)
		if l.Devices > 0 {
			line("    devices: %d", l.Devices)
		}
		line("    gb_per_s: %s\n    latency_us: %s\n    efficiency: %s", plain(l.Bandwidth/giga), micros(l.Latency), plain(l.Efficiency))
		if l.Mesh {
			line("    mesh: true # a wire for each pair, so a smaller group gets less")
		}
	}
	line("efficiency: # the share of a peak that tuned work attains\n  compute: %s\n  memory: %s", plain(p.Efficiency.Compute), plain(p.Efficiency.Memory))
	line("fixed_us: # the cost of one operation, however small\n  matrix: %s\n  vector: %s\n  communication: %s",
		micros(p.Fixed.Matrix), micros(p.Fixed.Vector), micros(p.Fixed.Communication))
	list("unverified", "figures that no source confirms", p.Unverified)
	list("derived", "figures worked out from another, or taken from a twin part", p.Derived)
	list("sources", "where the figures come from", p.Sources)
	if p.Note != "" {
		line("note: %q", p.Note)
	}
	return b
}

func micros(d time.Duration) string { return plain(float64(d) / 1e3) }

type linkDocument struct {
	Name       string           `json:"name"`
	Devices    table.Maybe[int] `json:"devices"`
	Bandwidth  float64          `json:"bytes_per_s"`
	Latency    time.Duration    `json:"latency_ns"`
	Efficiency float64          `json:"efficiency"`
	Mesh       bool             `json:"mesh"`
}

func positive(v float64) table.Maybe[float64] {
	return table.Maybe[float64]{Value: v, Known: v > 0, Reason: "the device lacks it, or no figure was found"}
}

// MarshalJSON gives the profile in base units: bytes, flops and nanoseconds.
func (p *Profile) MarshalJSON() ([]byte, error) {
	byName := func(rates map[trace.DType]float64) map[string]float64 {
		named := map[string]float64{}
		for t, rate := range rates {
			named[t.String()] = rate
		}
		return named
	}
	links := []linkDocument{}
	for _, l := range p.Links {
		links = append(links, linkDocument{l.Name, table.Maybe[int]{Value: l.Devices, Known: l.Devices > 0}, l.Bandwidth, l.Latency, l.Efficiency, l.Mesh})
	}
	list := func(items []string) []string { return append([]string{}, items...) }
	return json.Marshal(struct {
		Name       string                   `json:"name"`
		Known      bool                     `json:"known"`
		Aliases    []string                 `json:"aliases"`
		Vendor     string                   `json:"vendor,omitempty"`
		Matrix     map[string]float64       `json:"matrix_flops_per_s"`
		Vector     map[string]float64       `json:"vector_flops_per_s"`
		Memory     table.Maybe[float64]     `json:"memory_bytes"`
		Bandwidth  table.Maybe[float64]     `json:"memory_bytes_per_s"`
		Links      []linkDocument           `json:"links"`
		Efficiency map[string]float64       `json:"efficiency"`
		Fixed      map[string]time.Duration `json:"fixed_ns"`
		Unverified []string                 `json:"unverified"`
		Derived    []string                 `json:"derived"`
		Sources    []string                 `json:"sources"`
		Note       string                   `json:"note,omitempty"`
	}{
		p.Name, p.Known(), list(p.Aliases), p.Vendor, byName(p.Matrix), byName(p.Vector), positive(p.MemoryBytes), positive(p.Bandwidth), links,
		map[string]float64{"compute": p.Efficiency.Compute, "memory": p.Efficiency.Memory},
		map[string]time.Duration{"matrix": p.Fixed.Matrix, "vector": p.Fixed.Vector, "communication": p.Fixed.Communication},
		list(p.Unverified), list(p.Derived), list(p.Sources), p.Note,
	})
}

// Table returns every figure of the profile, with how far it can be trusted.
func (p *Profile) Table() *table.Table {
	t := table.New(p.Name, table.Column{Name: "figure", Help: "Its key in a device file."}, table.Column{Name: "value"},
		table.Column{Name: "status", Help: "unverified: no source confirms it. derived: worked out from another figure or a twin part."})
	add := func(key, value, unit string) {
		status := ""
		if slices.Contains(p.Unverified, key) {
			status = "unverified"
		} else if slices.Contains(p.Derived, key) {
			status = "derived"
		}
		t.Add(key, strings.TrimSpace(value+" "+unit), status)
	}
	if !p.Known() {
		t.Note = "The device was not recognised, and no peaks are assumed."
		return t
	}
	for i, rates := range []map[trace.DType]float64{p.Matrix, p.Vector} {
		for _, dtype := range rateTypes {
			if rates[dtype] > 0 {
				add([]string{"matrix_tflops.", "vector_tflops."}[i]+dtype.String(), strconv.FormatFloat(rates[dtype]/tera, 'g', 6, 64), "TFLOP/s")
			}
		}
	}
	if p.MemoryBytes > 0 {
		add("memory_gib", plain(p.MemoryBytes/gibi), "GiB")
	}
	add("memory_gb_per_s", plain(p.Bandwidth/giga), "GB/s")
	for _, l := range p.Links {
		unit := "GB/s, " + micros(l.Latency) + " µs"
		if l.Mesh {
			unit += ", mesh"
		}
		if add("links."+l.Name, plain(l.Bandwidth/giga), unit); l.Devices > 0 {
			add("links."+l.Name+".devices", strconv.Itoa(l.Devices), "")
		}
	}
	add("efficiency.compute", plain(p.Efficiency.Compute), "")
	add("efficiency.memory", plain(p.Efficiency.Memory), "")
	add("fixed_us.matrix", micros(p.Fixed.Matrix), "µs")
	add("fixed_us.vector", micros(p.Fixed.Vector), "µs")
	add("fixed_us.communication", micros(p.Fixed.Communication), "µs")
	if t.Note = p.Note; len(p.Sources) > 0 {
		t.Note = strings.TrimSpace(p.Note + " Sources: " + strings.Join(p.Sources, "; ") + ".")
	}
	return t
}

// HTML returns the profile's figures as a table, for a notebook.
func (p *Profile) HTML() string { return p.Table().HTML() }

// Table compares profiles by their main figures, one to a row.
func Table(profiles []*Profile) *table.Table {
	number := func(name, title, help string) table.Column {
		return table.Column{Name: name, Title: title, Unit: table.Number, Help: help}
	}
	t := table.New("Devices", table.Column{Name: "device"},
		number("tflops_16_bit", "16-bit", "The dense matrix peak in bf16 or fp16, in TFLOP/s."),
		number("tflops_fp8", "fp8", "The dense matrix peak in fp8, in TFLOP/s."),
		number("tflops_vector", "Vector", "The vector peak in fp32, in TFLOP/s."),
		number("memory_gib", "GiB", "The size of the memory."),
		number("memory_gb_per_s", "Memory", "Memory bandwidth in GB/s."),
		number("link_gb_per_s", "Link", "Bandwidth within a node in GB/s, for one device in one direction."),
		number("network_gb_per_s", "Net", "Typical bandwidth between nodes in GB/s, for one device in one direction."),
		table.Column{Name: "unverified", Help: "The kinds of figure among which some are not confirmed by any source."},
	)
	t.Note = "Peaks are dense TFLOP/s; memory, link and net are GB/s."
	for _, p := range profiles {
		var node, network float64
		for i, l := range p.Links {
			if i == 0 || l.Name == "node" {
				node = l.Bandwidth
			} else if l.Devices == 0 {
				network = l.Bandwidth
			}
		}
		var doubts []string
		for _, key := range p.Unverified {
			doubts = append(doubts, key[:strings.IndexAny(key+".", "._")])
		}
		t.Add(p.Name, positive(max(p.Matrix[trace.BF16], p.Matrix[trace.FP16])/tera), positive(p.Matrix[trace.FP8]/tera),
			positive(p.Vector[trace.FP32]/tera), positive(p.MemoryBytes/gibi), positive(p.Bandwidth/giga),
			positive(node/giga), positive(network/giga), strings.Join(slices.Compact(doubts), ", "))
	}
	return t
}
