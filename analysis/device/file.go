package device

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

var fileKeys = []string{
	"version", "name", "base", "aliases", "vendor", "matrix_tflops", "vector_tflops", "memory_gib", "memory_gb_per_s",
	"links", "efficiency", "fixed_us", "unverified", "derived", "sources", "note",
}

// profile reads one device. What it does not give comes from its base, if it names one.
func (r *reader) profile(n *yaml.Node) *Profile {
	root, keys := follow(n, ""), fileKeys
	if r.builtIn {
		keys = append(slices.Clip(keys), "detect")
	} else {
		r.checkVersion(root)
	}
	f := r.fields(root, keys...)
	p := blank()
	if v, ok := f["base"]; ok {
		base, err := find(r.bases, r.text(v))
		if err != nil {
			r.fail(v, "%v", err)
			return p
		}
		p = base.Clone()
		p.Name, p.Aliases, p.Note, p.signature = "", nil, "", signature{}
	}
	set(f, "name", &p.Name, r.text)
	set(f, "aliases", &p.Aliases, r.texts)
	set(f, "vendor", &p.Vendor, r.text)
	set(f, "sources", &p.Sources, r.texts)
	set(f, "note", &p.Note, r.text)
	set(f, "detect", &p.signature, r.signature)
	r.figures(p, f)
	if v, ok := f["unverified"]; ok {
		p.Unverified = r.marks(v, p, p.Unverified)
	}
	if v, ok := f["derived"]; ok {
		p.Derived = r.marks(v, p, p.Derived)
	}
	for _, need := range []struct {
		key, example string
		missing      bool
	}{
		{"name", "name: My device", p.Name == ""},
		{"matrix_tflops", "matrix_tflops: {bf16: 989.4}", len(p.Matrix) == 0},
		{"vector_tflops.fp32", "vector_tflops: {fp32: 66.9}", p.Vector[trace.FP32] == 0},
		{"memory_gb_per_s", "memory_gb_per_s: 3350", p.Bandwidth == 0},
	} {
		if need.missing {
			r.fail(value{root.Node, need.key}, "missing; add a line such as '%s'", need.example)
		}
	}
	return p
}

// checkVersion comes before all else, so that a newer file is not blamed for its new keys.
func (r *reader) checkVersion(root value) {
	if root.Kind != yaml.MappingNode {
		r.fail(root, "not a device file; 'rankbook devices H100 --yaml' prints one to start from")
		return
	}
	for i := 0; i+1 < len(root.Content); i += 2 {
		if root.Content[i].Value == "version" {
			if v := follow(root.Content[i+1], "version"); r.whole(v, 1, 1e6) != fileVersion {
				r.fail(v, "this rankbook reads version %d, not %s; use a newer rankbook", fileVersion, v.Value)
			}
			return
		}
	}
	r.fail(value{root.Node, "version"}, "missing; begin a device file with 'version: %d'", fileVersion)
}

func (r *reader) figures(p *Profile, f map[string]value) {
	r.rates(p, f, "matrix_tflops", p.Matrix)
	r.rates(p, f, "vector_tflops", p.Vector)
	if v, ok := f["memory_gib"]; ok {
		p.MemoryBytes = math.Round(r.number(v, 0.001, 1e5, "a number of GiB") * gibi)
		p.unmark(v.key)
	}
	if v, ok := f["memory_gb_per_s"]; ok {
		p.Bandwidth = r.bandwidth(v)
		p.unmark(v.key)
	}
	if v, ok := f["links"]; ok {
		for _, l := range p.Links {
			p.unmark("links."+l.Name, "links."+l.Name+".devices")
		}
		p.Links = r.links(v)
	}
	if v, ok := f["efficiency"]; ok {
		e := r.fields(v, "compute", "memory")
		set(e, "compute", &p.Efficiency.Compute, r.share)
		set(e, "memory", &p.Efficiency.Memory, r.share)
	}
	if v, ok := f["fixed_us"]; ok {
		c := r.fields(v, "matrix", "vector", "communication")
		set(c, "matrix", &p.Fixed.Matrix, r.micros)
		set(c, "vector", &p.Fixed.Vector, r.micros)
		set(c, "communication", &p.Fixed.Communication, r.micros)
	}
}

// rates reads peaks by type. Zero takes away a type that the base has.
func (r *reader) rates(p *Profile, f map[string]value, key string, rates map[trace.DType]float64) {
	v, ok := f[key]
	if !ok {
		return
	}
	names := make([]string, len(rateTypes))
	for i, t := range rateTypes {
		names[i] = t.String()
	}
	given := r.fields(v, names...)
	for _, t := range rateTypes {
		if v, ok := given[t.String()]; ok {
			if rates[t] = math.Round(r.number(v, 0, 1e6, "a number of TFLOP/s") * tera); rates[t] == 0 {
				delete(rates, t)
			}
			p.unmark(v.key)
		}
	}
}

func (r *reader) links(v value) []Link {
	var links []Link
	for i, item := range r.items(v) {
		f := r.fields(item, "name", "devices", "gb_per_s", "latency_us", "efficiency", "mesh")
		l := Link{Name: "level" + strconv.Itoa(i+1), Efficiency: defaultLinkEfficiency, Latency: 1500}
		if i == 0 {
			l.Latency = 500
		}
		set(f, "name", &l.Name, r.text)
		set(f, "devices", &l.Devices, func(v value) int { return r.whole(v, 1, 1e6) })
		set(f, "gb_per_s", &l.Bandwidth, r.bandwidth)
		set(f, "latency_us", &l.Latency, r.micros)
		set(f, "efficiency", &l.Efficiency, r.share)
		set(f, "mesh", &l.Mesh, func(v value) (mesh bool) {
			if v.Tag == "!!null" || v.Kind != yaml.ScalarNode || v.Decode(&mesh) != nil {
				r.fail(v, "expected true or false, not %s", describe(v))
			}
			return mesh
		})
		devices := value{item.Node, item.key + ".devices"}
		switch {
		case l.Bandwidth == 0:
			r.fail(value{item.Node, item.key + ".gb_per_s"}, "missing; give the bandwidth of one device in one direction")
		case l.Devices == 0 && (l.Mesh || i < len(v.Content)-1):
			r.fail(devices, "missing; only the last level, if it is no mesh, may join any number of devices")
		case i > 0 && l.Devices != 0 && l.Devices <= links[i-1].Devices:
			r.fail(devices, "must be more than the %d of the level before; list the levels nearest first", links[i-1].Devices)
		}
		links = append(links, l)
	}
	return links
}

// marks adds a list of figures to those marked already. The key of a group stands for all in it.
func (r *reader) marks(v value, p *Profile, marked []string) []string {
	figures := p.figureKeys()
	for _, item := range r.items(v) {
		key := r.text(item)
		switch {
		case key == "matrix_tflops" || key == "vector_tflops":
			for _, figure := range figures {
				if strings.HasPrefix(figure, key) {
					marked = append(marked, figure)
				}
			}
		case slices.Contains(figures, key):
			marked = append(marked, key)
		default:
			r.fail(item, "the file has no figure %q; the nearest is %s", text.Truncate(key, 40), nearest(key, figures)[0])
		}
	}
	return slices.DeleteFunc(figures, func(key string) bool { return !slices.Contains(marked, key) })
}

// figureKeys lists the figures that can be marked, in the order of a file.
func (p *Profile) figureKeys() []string {
	var keys []string
	for _, t := range rateTypes {
		if p.Matrix[t] > 0 {
			keys = append(keys, "matrix_tflops."+t.String())
		}
	}
	for _, t := range rateTypes {
		if p.Vector[t] > 0 {
			keys = append(keys, "vector_tflops."+t.String())
		}
	}
	keys = append(keys, "memory_gib", "memory_gb_per_s")
	for _, l := range p.Links {
		keys = append(keys, "links."+l.Name, "links."+l.Name+".devices")
	}
	return keys
}

// unmark drops the base's marks from figures that a file gives anew.
func (p *Profile) unmark(keys ...string) {
	given := func(key string) bool { return slices.Contains(keys, key) }
	p.Unverified, p.Derived = slices.DeleteFunc(p.Unverified, given), slices.DeleteFunc(p.Derived, given)
}

func (r *reader) signature(v value) signature {
	var s signature
	f := r.fields(v, "names", "units", "capability", "mhz")
	set(f, "names", &s.names, r.texts)
	set(f, "units", &s.units, func(v value) int { return r.whole(v, 1, 1e4) })
	set(f, "capability", &s.capability, r.text)
	set(f, "mhz", &s.mhz, func(v value) int { return r.whole(v, 1, 1e4) })
	return s
}
