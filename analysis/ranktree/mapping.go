package ranktree

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Mapping places a job's ranks on its grid. Megatron and Mesh return the
// built-in ones; pass your own in a job's options for any other scheme.
type Mapping interface {
	// Name says how ranks are numbered, as in "tp-cp-ep-dp-pp".
	Name() string
	Sizes() Sizes
	// Coord places a rank from 0 to Sizes().World()-1. No two ranks share a place.
	Coord(rank int) Coord
}

// DefaultOrder is Megatron's usual order of axes, fastest-varying first.
const DefaultOrder = "tp-cp-ep-dp-pp"

// grid numbers ranks as the digits of a number, the fastest-varying first.
type grid struct {
	name   string
	sizes  Sizes
	digits []digit
	// expertsLast says that ep varies more slowly than expert dp.
	expertsLast bool
}

type digit struct {
	axis Axis
	size int
}

func (g *grid) Name() string { return g.name }
func (g *grid) Sizes() Sizes { return g.sizes }

func (g *grid) Coord(rank int) Coord {
	var c Coord
	data, dp, ep := place{scale: 1}, place{scale: 1}, place{scale: 1}
	expertDP := place{scale: 1}
	for _, d := range g.digits {
		value := rank % d.size
		rank /= d.size
		switch d.axis {
		case TP:
			if c.TP = value; g.sizes.ETP > 0 {
				data.push(value, d.size)
			}
			continue
		case PP:
			c.PP = value
			continue
		case CP:
			c.CP = value
		default:
			dp.push(value, d.size)
		}
		data.push(value, d.size)
		if d.axis == EP {
			ep.push(value, d.size)
		} else {
			expertDP.push(value, d.size)
		}
	}
	c.DP = dp.value
	// Experts lie on a second grid over the ranks of one dp x cp group or, with a tensor size of their own, of one stage.
	if g.sizes.ETP > 0 {
		data = place{data.value / g.sizes.ETP, data.scale / g.sizes.ETP}
	}
	switch replicas := data.scale / g.sizes.EP; {
	case ep.scale > 1:
		c.EP, c.ExpertDP = ep.value, expertDP.value
	case g.expertsLast:
		c.EP, c.ExpertDP = data.value/replicas, data.value%replicas
	default:
		c.EP, c.ExpertDP = data.value%g.sizes.EP, data.value/g.sizes.EP
	}
	return c
}

// place builds a number from its digits, the lowest first.
type place struct{ value, scale int }

func (p *place) push(digit, size int) {
	p.value += digit * p.scale
	p.scale *= size
}

// Megatron numbers ranks as Megatron-LM does. order lists the axes,
// fastest-varying first, and may leave out ep and those of size 1. An empty
// order is DefaultOrder, and a size of 0 is 1.
func Megatron(sizes Sizes, order string) (Mapping, error) {
	sizes = sizes.filled()
	if err := sizes.check(); err != nil {
		return nil, err
	}
	if order == "" {
		order = DefaultOrder
	}
	g := &grid{name: strings.ToLower(strings.TrimSpace(order)), sizes: sizes}
	var axes []Axis
	for name := range strings.SplitSeq(g.name, "-") {
		axis := Axis(name)
		if !slices.Contains([]Axis{TP, CP, EP, DP, PP}, axis) || slices.Contains(axes, axis) {
			return nil, fmt.Errorf("the order %q has an unknown or repeated axis %q; write it as in %s", order, name, DefaultOrder)
		}
		if axis == EP {
			g.expertsLast = slices.Contains(axes, DP)
		} else {
			g.digits = append(g.digits, digit{axis, sizes.Of(axis)})
		}
		axes = append(axes, axis)
	}
	for _, axis := range []Axis{TP, CP, DP, PP} {
		if n := sizes.Of(axis); n > 1 && !slices.Contains(axes, axis) {
			return nil, fmt.Errorf("the order %q leaves out %s, which has size %d; write it as in %s", order, axis, n, DefaultOrder)
		}
	}
	return g, nil
}

// MeshDim is one dimension of a PyTorch device mesh.
type MeshDim struct {
	Name string
	Size int
}

// Mesh numbers ranks as a PyTorch DeviceMesh does: dims are in the order given
// to init_device_mesh, so the last varies fastest. The names are tp, cp, pp, ep
// and any for data parallelism, such as dp, dp_replicate, dp_shard or fsdp. The
// data-parallel dimensions and ep together make dp.
func Mesh(dims ...MeshDim) (Mapping, error) {
	g := &grid{sizes: Sizes{}.filled()}
	names := make([]string, len(dims))
	for i, d := range slices.Backward(dims) {
		axis, ok := meshAxis(d.Name)
		size := g.sizes.field(axis)
		switch {
		case !ok:
			return nil, fmt.Errorf("the mesh dimension %q is unknown; name it tp, cp, pp, ep, dp, dp_replicate or dp_shard", d.Name)
		case d.Size < 1 || d.Size > maxWorld || g.sizes.World()*d.Size > maxWorld:
			return nil, fmt.Errorf("the mesh dimension %s has size %d; sizes must be at least 1 and multiply to at most %d", d.Name, d.Size, maxWorld)
		case axis != DP && axis != EP && *size > 1:
			return nil, fmt.Errorf("the mesh names %s twice; give it once", axis)
		}
		*size *= d.Size
		if axis == EP {
			g.sizes.DP *= d.Size
		}
		g.digits = append(g.digits, digit{axis, d.Size})
		names[i] = d.Name + "=" + strconv.Itoa(d.Size)
	}
	g.name = "mesh " + strings.Join(names, ",")
	return g, nil
}

func meshAxis(name string) (Axis, bool) {
	switch name = strings.TrimPrefix(strings.ToLower(name), "mesh_"); name {
	case "tp", "cp", "pp", "ep":
		return Axis(name), true
	case "dp_shard_in_ep":
		return EP, true
	case "dp", "ddp", "fsdp", "efsdp", "batch", "replicate", "shard":
		return DP, true
	}
	return DP, strings.HasPrefix(name, "dp_")
}

// ParseMesh is Mesh for dimensions written as "dp_replicate=2,dp_shard=4,tp=2".
func ParseMesh(spec string) (Mapping, error) {
	var dims []MeshDim
	for part := range strings.SplitSeq(spec, ",") {
		name, size, _ := strings.Cut(part, "=")
		n, err := strconv.Atoi(strings.TrimSpace(size))
		if err != nil {
			return nil, fmt.Errorf("the mesh %q cannot be read; write it as in dp_replicate=2,dp_shard=4,tp=2", spec)
		}
		dims = append(dims, MeshDim{strings.TrimSpace(name), n})
	}
	return Mesh(dims...)
}
