package xplane

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
)

// A module is a compiled program, as the plane /host:metadata holds it.
type module struct {
	byName       map[string]*node // also by the name of its kernel, which has "_" for "." and "-"
	computations map[int64]*computation
}

type computation struct {
	nodes []*node // operands before their users
	root  *node
	work  *work // once it is counted
}

// node is an instruction in its place in the program.
type node struct {
	instruction
	inputs []*node
	calls  []int64
	// contracted lists the dimensions of the first operand that a matrix product sums over.
	contracted []int64
	// outputFeature is the dimension of a convolution's filter that counts its outputs.
	outputFeature int64
}

func parseModule(message []byte) *module {
	m := &module{byName: map[string]*node{}, computations: map[int64]*computation{}}
	for f := range fields(child(message, 1).bytes) {
		if f.id != 3 {
			continue
		}
		c, byID := &computation{}, map[int64]*node{}
		for f := range fields(f.bytes) {
			switch f.id {
			case 2:
				n, id := parseNode(f.bytes, byID)
				c.nodes, c.root, byID[id] = append(c.nodes, n), n, n
				m.byName[n.name] = n
				if kernel := strings.ReplaceAll(strings.ReplaceAll(n.name, ".", "_"), "-", "_"); m.byName[kernel] == nil {
					m.byName[kernel] = n
				}
			case 6:
				c.root = cmp.Or(byID[int64(f.number)], c.root)
			}
		}
		m.computations[int64(child(f.bytes, 5).number)] = c
	}
	return m
}

func parseNode(message []byte, earlier map[int64]*node) (n *node, id int64) {
	n = &node{}
	channel, global := false, false
	var config []byte
	for f := range fields(message) {
		switch f.id {
		case 1:
			n.name = string(f.bytes)
		case 2:
			n.opcode = string(f.bytes)
		case 3:
			n.results = appendTensors(nil, f.bytes, 0)
		case 7:
			n.scope = string(child(f.bytes, 2).bytes)
			if file := child(f.bytes, 3).bytes; len(file) > 0 {
				n.source = string(file) + ":" + strconv.FormatUint(child(f.bytes, 4).number, 10)
			}
		case 16:
			n.outputFeature = int64(child(f.bytes, 4).number)
		case 26:
			channel = f.number > 0
		case 28:
			n.target = string(f.bytes)
		case 30:
			n.contracted = repeated(f.bytes, 1)
		case 35:
			id = int64(f.number)
		case 36:
			for _, operand := range f.appendNumbers(nil) {
				n.inputs = append(n.inputs, cmp.Or(earlier[operand], &node{}))
			}
		case 38:
			n.calls = f.appendNumbers(n.calls)
		case 43:
			config = f.bytes
		case 49:
			n.devices.lists = append(n.devices.lists, repeated(f.bytes, 1))
		case 52:
			n.devices.pairs = append(n.devices.pairs, []int64{int64(child(f.bytes, 1).number), int64(child(f.bytes, 2).number)})
		case 71:
			global = f.number != 0
		case 87:
			for f := range fields(f.bytes) {
				switch f.id {
				case 1:
					n.devices.lists = append(n.devices.lists, repeated(f.bytes, 1))
				case 2:
					n.devices.size, n.devices.dims, n.devices.transpose = int64(child(f.bytes, 2).number), repeated(f.bytes, 3), repeated(f.bytes, 4)
				}
			}
		}
	}
	if n.checkNumbering(channel, global); strings.HasPrefix(n.target, "__cublas") {
		n.contracted = contractedIn(config)
	}
	return n, id
}

func repeated(message []byte, id int) (numbers []int64) {
	for f := range fields(message) {
		if int(f.id) == id {
			numbers = f.appendNumbers(numbers)
		}
	}
	return numbers
}

// elementName spells XLA's PrimitiveType.
func elementName(primitive uint64) string {
	names := [...]string{
		1: "pred", "s8", "s16", "s32", "s64", "u8", "u16", "u32", "u64", "f16", "f32", "f64", "tuple", "opaque", "c64", "bf16", "token", "c128",
		"f8e5m2", "f8e4m3fn", "s4", "u4", "f8e4m3b11fnuz", "f8e5m2fnuz", "f8e4m3fnuz", 28: "f8e4m3", "f8e3m4", 32: "f4e2m1fn", "f8e8m0fnu",
	}
	if primitive < uint64(len(names)) {
		return names[primitive]
	}
	return ""
}

func appendTensors(to []tensor, shape []byte, depth int) []tensor {
	element := elementName(child(shape, 2).number)
	if element != "tuple" {
		return append(to, tensor{element: element, dims: repeated(shape, 3)})
	}
	for f := range fields(shape) {
		if f.id == 4 && depth < MaxDepth {
			to = appendTensors(to, f.bytes, depth+1)
		}
	}
	return to
}

// contractedIn reads the settings of a call to cuBLAS or hipBLAS, which older versions do not wrap.
func contractedIn(config []byte) (dims []int64) {
	type product struct {
		Dimensions struct {
			Contracted []json.Number `json:"lhs_contracting_dimensions"`
		} `json:"dot_dimension_numbers"`
	}
	var settings struct {
		product
		Wrapped product `json:"gemm_backend_config"`
	}
	_ = json.Unmarshal(config, &settings) // without them the product's flops stay unknown
	for _, number := range append(settings.Dimensions.Contracted, settings.Wrapped.Dimensions.Contracted...) {
		if d, err := number.Int64(); err == nil {
			dims = append(dims, d)
		}
	}
	return dims
}

// mostOperands bounds the shapes kept for one instruction. A loop's tuple has thousands, and is no kernel.
const mostOperands = 1 << 12

// instruction returns the one that a kernel ran for, with its cost, or nil.
func (m *module) instruction(name string) *instruction {
	n := m.byName[name]
	if n == nil {
		return nil
	}
	if n.opcode == "async-start" && len(n.calls) == 1 { // it only wraps the operation
		if c := m.computations[n.calls[0]]; c != nil && c.root != nil {
			n = c.root
		}
	}
	in := n.instruction
	for _, input := range n.inputs {
		if len(in.operands) < mostOperands {
			in.operands = append(in.operands, input.results...)
		}
	}
	if last := len(in.results) - 1; last > 0 && strings.HasPrefix(in.target, "__cu") && in.results[last].element[min(1, len(in.results[last].element)):] == "8" {
		in.results = in.results[:last] // the library's scratch space
	}
	in.cost, in.convolves = m.cost(n, &in)
	return &in
}
