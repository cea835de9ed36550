package device

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankbook/rankbook/analysis/trace"
)

func mustLookup(t testing.TB, name string) *Profile {
	t.Helper()
	p, err := Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestCatalogue(t *testing.T) {
	owner := map[string]string{}
	for _, p := range All() {
		if !p.Known() || len(p.Sources) == 0 || p.Vendor == "" || p.MemoryBytes == 0 {
			t.Errorf("%s lacks peaks, sources, a vendor or a size", p.Name)
		}
		for _, source := range p.Sources {
			if !strings.Contains(source, "/") {
				t.Errorf("%s has the undefined source %q", p.Name, source)
			}
		}
		for _, name := range append([]string{p.Name}, p.Aliases...) {
			if other, taken := owner[fold(name)]; taken {
				t.Errorf("%q names both %s and %s", name, other, p.Name)
			}
			owner[fold(name)] = p.Name
		}
	}
}

func TestLookup(t *testing.T) {
	for name, want := range map[string]string{
		"H100": "H100 SXM", "h100-pcie": "H100 PCIe", "mi300x": "MI300X", "AMD Instinct MI300X": "MI300X",
		"NVIDIA H100 80GB HBM3": "H100 SXM", "h20": "H20 96GB", "H200": "H200 SXM", "gh200": "GH200 96GB",
		"a10": "A10", "a100": "A100 SXM 80GB", "L4": "L4", "b200": "B200", "910b3": "Atlas A2 313T",
	} {
		if got := mustLookup(t, name).Name; got != want {
			t.Errorf("Lookup(%q) = %s, want %s", name, got, want)
		}
	}
	for name, want := range map[string]string{
		"H1000": "nearest are H100 SXM", "MI300": "MI300X", "l40x": "L40", "": "unknown device", "absent.yaml": "absent.yaml: no such file",
	} {
		if _, err := Lookup(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Lookup(%q) gave %v, want an error with %q", name, err, want)
		}
	}
}

func TestLookupReturnsACopy(t *testing.T) {
	p := mustLookup(t, "H100")
	p.Matrix[trace.BF16], p.Links[0].Bandwidth = 1, 1
	if again := mustLookup(t, "H100"); again.Matrix[trace.BF16] != 989.4e12 || again.Links[0].Bandwidth != 450e9 {
		t.Errorf("changing a profile changed the built-in one: %+v", again)
	}
}

func TestMatrixPeak(t *testing.T) {
	for _, c := range []struct {
		device string
		dtype  trace.DType
		want   float64
	}{
		{"H100", trace.BF16, 989.4e12}, {"H100", trace.TF32, 494.7e12}, {"H100", trace.FP32, 66.9e12}, {"H100", trace.FP4, 0},
		{"V100", trace.BF16, 0}, {"V100", trace.TF32, 15.7e12}, {"V100", trace.FP64, 7.8e12},
		{"MI210", trace.TF32, 45.3e12}, {"MI300X", trace.Complex64, 163.4e12}, {"A100", trace.FP8, 0}, {"A100", trace.UnknownType, 0},
	} {
		if got, ok := mustLookup(t, c.device).MatrixPeak(c.dtype); got != c.want || ok != (c.want > 0) {
			t.Errorf("%s in %s: %g, %v; want %g", c.device, c.dtype, got, ok, c.want)
		}
	}
}

func TestMarksSurviveInheritance(t *testing.T) {
	if p := mustLookup(t, "H100 96GB"); !slices.Contains(p.Unverified, "matrix_tflops.bf16") || slices.Contains(p.Unverified, "memory_gb_per_s") {
		t.Errorf("H100 96GB has the unverified figures %v", p.Unverified)
	}
	if p := mustLookup(t, "MI325X"); !slices.Equal(p.Unverified, []string{"links.network"}) {
		t.Errorf("MI325X has the unverified figures %v", p.Unverified)
	}
}

func TestDetect(t *testing.T) {
	const gib = 1 << 30
	for _, c := range []struct {
		props Properties
		want  string // "" for no peaks
		noted bool
	}{
		{Properties{Name: "Tesla V100-SXM2-16GB", MemoryBytes: 16945512448, Units: 80}, "V100 SXM2 16GB", false},
		{Properties{Name: "NVIDIA A100-PG509-200", MemoryBytes: 42297524224, Units: 108}, "A100 SXM 40GB", false},
		{Properties{Name: "NVIDIA PG509-210", MemoryBytes: 84990623744, Units: 108}, "A100 SXM 80GB", false},
		{Properties{Name: "NVIDIA A100 80GB PCIe"}, "A100 PCIe 80GB", false},
		{Properties{Name: "NVIDIA H100 80GB HBM3", MemoryBytes: 85018279936, Units: 132}, "H100 SXM", false},
		{Properties{Name: "NVIDIA H800", MemoryBytes: 84943110144, Units: 132}, "H800 SXM", false},
		{Properties{Name: "NVIDIA H100", MemoryBytes: 95 * gib, Units: 132}, "H100 96GB", false},
		{Properties{Name: "NVIDIA H20", MemoryBytes: 95 * gib, Units: 78}, "H20 96GB", false},
		{Properties{Name: "NVIDIA H20-3e", MemoryBytes: 140 * gib}, "H20 141GB", false},
		{Properties{Name: "NVIDIA GH200 480GB", MemoryBytes: 95 * gib, Units: 132}, "GH200 96GB", false},
		{Properties{Name: "NVIDIA GB200", MemoryBytes: 184 * gib, Units: 152}, "GB200", false},
		{Properties{Name: "NVIDIA L40S", MemoryBytes: 44 * gib, Units: 142}, "L40S", false},
		{Properties{Name: "NVIDIA L4", MemoryBytes: 22 * gib, Units: 58}, "L4", false},
		{Properties{Name: "NVIDIA A10G", MemoryBytes: 22502 << 20, Units: 80}, "A10G", false},
		{Properties{Name: "NVIDIA A40", MemoryBytes: 45416 << 20, Units: 84}, "A40", false},
		{Properties{Name: "NVIDIA L40", MemoryBytes: 45373 << 20, Units: 142}, "L40", false},
		{Properties{Name: "NVIDIA L20", MemoryBytes: 45589 << 20, Units: 92}, "L20", false},
		{Properties{Name: "NVIDIA B300 SXM6 AC", MemoryBytes: 274100 << 20, Units: 148}, "B300", false},
		{Properties{Name: "NVIDIA GB300", MemoryBytes: 283000 << 20, Units: 152}, "GB300", false},
		{Properties{Name: "NVIDIA H200 NVL", MemoryBytes: 143155 << 20, Units: 132}, "H200 NVL", false},
		{Properties{Name: "NVIDIA H800 PCIe", MemoryBytes: 81000 << 20, Units: 114}, "H800 PCIe", false},
		{Properties{Name: "NVIDIA A800 80GB PCIe", MemoryBytes: 81000 << 20, Units: 108}, "A800 PCIe 80GB", false},
		{Properties{Name: "Tesla V100-PCIE-16GB", MemoryBytes: 16160 << 20, Units: 80}, "V100 PCIe 16GB", false},
		{Properties{Name: "Tesla V100-DGXS-32GB", MemoryBytes: 32500 << 20, Units: 80}, "V100 DGXS 32GB", false},
		{Properties{Name: "NVIDIA RTX A6000", MemoryBytes: 48670 << 20, Units: 84}, "RTX A6000", false},
		{Properties{Name: "NVIDIA RTX PRO 6000 Blackwell Server Edition", MemoryBytes: 97250 << 20, Units: 188}, "RTX PRO 6000 Server", false},
		{Properties{Name: "NVIDIA GeForce RTX 5090", MemoryBytes: 32100 << 20, Units: 170}, "RTX 5090", false},
		{Properties{Name: "NVIDIA GeForce RTX 3090", MemoryBytes: 24250 << 20, Units: 82}, "RTX 3090", false},
		{Properties{Name: "GeForce RTX 2080 Ti", MemoryBytes: 11000 << 20, Units: 68}, "RTX 2080 Ti", false},
		{Properties{Name: "AMD Instinct MI300A", MemoryBytes: 131072 << 20, Units: 228}, "MI300A", false},
		{Properties{Name: "AMD Instinct MI308X", MemoryBytes: 196592 << 20, Units: 80}, "MI308X", false},
		{Properties{Name: "AMD Instinct MI350X", MemoryBytes: 294896 << 20, Units: 256}, "MI350X", false},
		{Properties{Name: "AMD Instinct MI300X VF", MemoryBytes: 205571227648, Units: 304}, "MI300X", false},
		{Properties{Name: "AMD Instinct MI250X/MI250", MemoryBytes: 64 * gib, Units: 110}, "MI250X", false},
		{Properties{Name: "AMD Instinct MI250X/MI250", MemoryBytes: 64 * gib, Units: 104}, "MI210", false},
		{Properties{MemoryBytes: 206141652992, Units: 304, Major: 9, Minor: 4, WarpSize: 64}, "MI300X", true},
		{Properties{MemoryBytes: 255 * gib, Units: 304, Major: 9, Minor: 4}, "MI325X", true},
		{Properties{Name: "AMD Radeon Graphics", MemoryBytes: 68702699520, Units: 104, Major: 9, WarpSize: 64}, "MI210", true},
		{Properties{Name: "NVIDIA Graphics Device", MemoryBytes: 85018279936, Units: 132, Major: 9, WarpSize: 32}, "H100 SXM", true},
		{Properties{Name: "Ascend910B", Units: 24, ClockMHz: 1799.7}, "Atlas A2 376T", true},
		{Properties{Name: "Ascend", Units: 20, ClockMHz: 1800}, "Atlas A2 313T", true},
		{Properties{Name: "Ascend", Units: 20, ClockMHz: 1650}, "Atlas A2 280T at 1650 MHz", true},

		{Properties{}, "", true},
		{Properties{Name: "NVIDIA H2000", MemoryBytes: 140 * gib, Units: 132, Major: 9}, "", true},
		{Properties{Name: "NVIDIA A100-SXM4-40GB MIG 3g.20gb", MemoryBytes: 20 * gib, Units: 42}, "", true},
		{Properties{Name: "AMD Instinct MI300X", MemoryBytes: 24 * gib, Units: 38}, "", true},
		{Properties{Name: "NVIDIA Graphics Device", MemoryBytes: 64 * gib, Units: 104, Major: 9, WarpSize: 32}, "", true},
		{Properties{Name: "Ascend", Units: 20}, "", true},
		{Properties{Name: "Ascend310P", Units: 24, ClockMHz: 1800}, "", true},
	} {
		p, note := Detect(c.props)
		if p.Known() != (c.want != "") || p.Known() && p.Name != c.want || (note != "") != c.noted {
			t.Errorf("%+v: %s (known %v, note %q), want %q", c.props, p.Name, p.Known(), note, c.want)
		}
	}
	if p, _ := Detect(Properties{Name: "Ascend", Units: 20, ClockMHz: 1650}); math.Round(p.Matrix[trace.BF16]/1e11) != 2703 {
		t.Errorf("20 cores at 1650 MHz have a peak of %g, want 270.3e12", p.Matrix[trace.BF16])
	}
}

func TestLinkTime(t *testing.T) {
	// 100 bytes a microsecond, once the efficiency is applied.
	switched := Link{Bandwidth: 200e6, Efficiency: 0.5, Latency: 2 * time.Microsecond, Devices: 8}
	mesh := switched
	mesh.Mesh = true
	for _, c := range []struct {
		link       Link
		collective trace.Collective
		n          int
		bytes      float64
		micros     time.Duration
	}{
		{switched, trace.AllReduce, 8, 80000, 14*2 + 1400}, // the ring
		{switched, trace.AllReduce, 8, 800, 2*2*3 + 16},    // the tree
		{switched, trace.AllGather, 8, 800, 3*2 + 56},
		{switched, trace.ReduceScatter, 8, 800, 3*2 + 7},
		{switched, trace.AllToAll, 4, 800, 2*2 + 6},
		{switched, trace.Send, 8, 800, 2 + 8},
		{switched, trace.AllReduce, 1, 800, 0},
		{mesh, trace.AllGather, 8, 800, 3*2 + 56},
		{mesh, trace.Recv, 2, 800, 2 + 7*8}, // a pair has one wire of seven
	} {
		if got, ok := c.link.Time(c.collective, c.n, c.bytes); !ok || got != c.micros*time.Microsecond {
			t.Errorf("%s of %g bytes among %d: %v, %v; want %d µs", c.collective, c.bytes, c.n, got, ok, c.micros)
		}
	}
	if got, _ := switched.AllToAll(4, 300, 900); got != (2*2+9)*time.Microsecond {
		t.Errorf("an uneven all-to-all takes %v, want 13 µs", got)
	}
	for _, bytes := range []float64{-1, math.NaN(), math.Inf(1)} {
		if d, ok := switched.Time(trace.AllReduce, 8, bytes); ok {
			t.Errorf("%g bytes take %v, want no answer", bytes, d)
		}
	}
}

func TestLinkFor(t *testing.T) {
	for _, c := range []struct {
		device  string
		members []int
		want    string
	}{
		{"H100", []int{8, 15}, "node"}, {"H100", []int{7, 8}, "network"}, {"GB200", []int{0, 71}, "rack"},
		{"GB200", []int{71, 72}, "network"}, {"MI250X", []int{2, 3}, "pair"}, {"V100", []int{0, 8}, ""}, {"H100", nil, ""},
	} {
		if l, ok := mustLookup(t, c.device).LinkFor(c.members); l.Name != c.want || ok != (c.want != "") {
			t.Errorf("%v on %s use %q, %v; want %q", c.members, c.device, l.Name, ok, c.want)
		}
	}
}

func TestUnrecognisedDeviceHasNullPeaks(t *testing.T) {
	data, err := json.Marshal(Unrecognised("X1"))
	if err != nil || !strings.Contains(string(data), `"name":"X1","known":false`) || !strings.Contains(string(data), `"memory_bytes_per_s":null`) {
		t.Errorf("got %s, %v", data, err)
	}
}
