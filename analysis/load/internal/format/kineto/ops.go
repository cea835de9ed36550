package kineto

import (
	"encoding/binary"
	"slices"

	"github.com/rankbook/rankbook/analysis/trace"
)

var shapeFields = [...]field{fTypes, fDims, fStrides, fValues}

// A signature is a host range's name with its recorded arguments. The arguments
// stay as text until device work turns out to need them, which most never do.
type signature struct {
	name int32 // index into the collector's hostNames
	role role
	text string // the name and then each of shapeFields, each after its length
}

type hostName struct {
	text       string
	role       role
	collective trace.Collective // if it should turn out to name one
}

func (c *collector) hostName(name raw) int32 {
	i, ok := c.hostNames.find(name)
	if !ok {
		text := c.decode(name)
		i = c.hostNames.add(string(name), hostName{text, roleOf(text), collectiveOf(text)})
	}
	return i
}

func (c *collector) signature(e *event) int32 {
	name := e.get(fName)
	key := appendCounted(c.key[:0], name)
	if e.has(fDims) || e.has(fTypes) {
		for _, f := range shapeFields {
			key = appendCounted(key, e.get(f))
		}
	}
	c.key = key
	if i, ok := c.signatures.find(key); ok {
		return i
	}
	n := c.hostName(name)
	s := signature{name: n, role: c.hostNames.values[n].role, text: string(key)}
	return c.signatures.add(s.text, s)
}

func appendCounted(b, part []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(b, uint32(len(part))), part...)
}

func (c *collector) nameOf(signature int32) string {
	return c.hostNames.values[c.signatures.values[signature].name].text
}

func (c *collector) roleOf(signature int32) role { return c.signatures.values[signature].role }

// mostArguments bounds what one operator can cost in memory. Fused kernels reach a few hundred.
const mostArguments = 1 << 14

// inputs decodes the arguments. It returns nil if none were recorded.
func (s signature) inputs() []trace.Arg {
	var parts [1 + len(shapeFields)]raw
	for i, b := 0, []byte(s.text); len(b) > 0; i++ {
		n := 4 + binary.LittleEndian.Uint32(b)
		parts[i], b = b[4:n], b[n:]
	}
	var columns [len(shapeFields)][]raw
	for i := range columns {
		for item := range parts[i+1].elements() {
			if columns[i] = append(columns[i], item); len(columns[i]) > mostArguments {
				return nil
			}
		}
	}
	types, dims, strides, values := columns[0], columns[1], columns[2], columns[3]
	if len(dims) == 0 {
		return nil
	}
	at := func(column []raw, i int) raw {
		if i < len(column) {
			return column[i]
		}
		return nil
	}
	args := make([]trace.Arg, max(len(dims), len(types)))
	for i := range args {
		args[i] = argument(at(types, i).text(), at(dims, i), at(strides, i))
		args[i].Value = at(values, i).text()
	}
	return args
}

func argument(recorded string, dims, strides raw) trace.Arg {
	a := trace.Arg{Recorded: recorded, Type: elementType(recorded)}
	sizes := func(v raw) ([]int64, bool) {
		list, ok := v.integers()
		return list, ok && !slices.ContainsFunc(list, func(n int64) bool { return n < 0 })
	}
	if flat, ok := sizes(dims); ok {
		if len(flat) == 0 {
			return a
		}
		a.Dims = flat
		if a.Type == trace.NotTensor {
			a.Type = trace.UnknownType
		}
		if steps, _ := strides.integers(); len(steps) == len(flat) {
			a.Strides = steps
		}
		return a
	}
	// Dimensions that cannot be read must not pass for those of a one-element tensor.
	if a.Type != trace.NotTensor {
		a.Type = trace.UnknownType
	}
	for item := range dims.elements() {
		one, ok := sizes(item)
		if !ok {
			a.List = nil
			return a
		}
		a.List = append(a.List, one)
	}
	if a.List != nil {
		a.Type = trace.NotTensor
	}
	return a
}
