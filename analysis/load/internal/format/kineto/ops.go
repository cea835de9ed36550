package kineto

import (
	"encoding/binary"
	"slices"

	"github.com/rankbook/rankbook/analysis/load/internal/link"
	"github.com/rankbook/rankbook/analysis/trace"
)

var shapeFields = [...]field{fTypes, fDims, fStrides, fValues}

// arguments is a host range's name and then each of shapeFields, each after its
// length. They stay as text until device work turns out to need them.
type arguments string

// name decodes a name once.
func (c *collector) name(name raw) link.Name {
	i, ok := c.names.find(name)
	if !ok {
		i = c.names.add(string(name), c.symbols.Name(c.decode(name)))
	}
	return c.names.values[i]
}

func (c *collector) signature(e *event) link.Signature {
	name := e.get(fName)
	key := appendCounted(c.key[:0], name)
	if e.has(fDims) || e.has(fTypes) {
		for _, f := range shapeFields {
			key = appendCounted(key, e.get(f))
		}
	}
	c.key = key
	i, ok := c.signatures.find(key)
	if !ok {
		text := string(key)
		i = c.signatures.add(text, c.symbols.NewSignature(c.name(name), arguments(text)))
	}
	return c.signatures.values[i]
}

func appendCounted(b, part []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(b, uint32(len(part))), part...)
}

// mostArguments bounds what one operator can cost in memory. Fused kernels reach a few hundred.
const mostArguments = 1 << 14

// Inputs decodes the arguments. It returns nil if none were recorded.
func (s arguments) Inputs() []trace.Arg {
	var parts [1 + len(shapeFields)]raw
	for i, b := 0, []byte(s); len(b) > 0; i++ {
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
