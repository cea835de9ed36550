package xplane

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"strings"

	"github.com/rankbook/rankbook/analysis/load/internal/link"
	"github.com/rankbook/rankbook/analysis/trace"
)

// An operation is what all the events of one kernel of one instruction have in common.
type operation struct {
	name link.Name
	kind trace.Kind
	// container marks a loop or a call, whose time is that of the operations inside it.
	container bool
	// instruction tells the kernels of one instruction from those of the next. It is empty if unknown.
	instruction string
	op          *trace.Op // or nil
	scope       string    // the path of functions and named scopes in the user's program
	source      string
	phase       trace.Phase

	communicates bool
	collective   trace.Collective
	in, out      float64 // bytes
	element      trace.DType
	groups       string
	world        int
	// begins and ends mark the halves of asynchronous communication. The second names the first.
	begins, ends bool
	waitsFor     string
}

// operationOf returns the index of an event's operation.
func (d *device) operationOf(e *event) int32 {
	p := d.profile
	p.key = append(p.key[:0], e.name...)
	for i := range e.stats {
		switch v := &e.stats[i]; {
		case v.stat <= bytesAccessed:
			p.key = append(binary.AppendVarint(append(p.key, 0, byte(v.stat)), v.number), v.text...)
		case v.stat == copyDetails || v.stat == memsetDetails:
			p.key = append(p.key, 0, byte(v.stat))
		}
	}
	i, ok := p.known[string(p.key)]
	if !ok {
		o := &operation{scope: string(e.stats.text(frameworkOp)), source: string(e.stats.text(source))}
		if d.tpu {
			p.describeTPU(o, e)
		} else {
			p.describeGPU(o, e)
		}
		o.scope, _, _ = strings.Cut(strings.TrimPrefix(strings.ReplaceAll(o.scope, "::", "\x00"), "XlaModule"), ":")
		o.scope, o.phase = strings.ReplaceAll(o.scope, "\x00", "::"), phaseIn(o.scope)
		if file, line, ok := strings.Cut(o.source, ".py:"); ok {
			o.source = file + ".py(" + line + "): " + cmp.Or(o.scope[strings.LastIndexByte(o.scope, '/')+1:], "?")
		}
		i = int32(len(p.operations))
		p.known[string(p.key)], p.operations = i, append(p.operations, o)
	}
	return i
}

// phaseIn reads JAX's transformations, which it writes into an operation's scope.
func phaseIn(scope string) trace.Phase {
	switch {
	case strings.Contains(scope, "rematted_computation"):
		return trace.Recompute
	case strings.Contains(scope, "transpose(jvp("):
		return trace.Backward
	case strings.Contains(scope, "jvp("):
		return trace.Forward
	}
	return trace.UnknownPhase
}

// describeTPU goes by the category, since an instruction may have any name: all-reduces are often "psum".
func (p *profile) describeTPU(o *operation, e *event) {
	text := e.stats.text(longName)
	if text == nil && bytes.HasPrefix(e.name, []byte("%")) {
		text = e.name
	}
	in := parseInstruction(string(text))
	name, kind := cmp.Or(in.name, string(e.name)), cmp.Or(string(e.stats.text(category)), in.opcode)
	o.name, o.instruction = p.process.Name(name), name
	action := cmp.Or(in.opcode, kind)
	// A wrapper or a fusion that communicates says how only in its name.
	wraps := strings.HasPrefix(action, "async-") || strings.HasPrefix(name, "async-collective-")
	if o.collective = cmp.Or(collectiveIn(kind), collectiveIn(action)); wraps {
		o.collective = cmp.Or(o.collective, collectiveIn(name))
	}
	transfers := strings.HasPrefix(action, "send") || strings.HasPrefix(action, "recv")
	switch {
	case action == "while" || action == "conditional" || action == "call":
		o.container = true
	case o.collective != trace.UnknownCollective || strings.HasPrefix(name, "async-collective-") || transfers && !in.toHost:
		if transfers {
			o.collective = trace.SendRecv
		}
		half := action
		if wraps {
			half += stem(name)
		}
		o.kind, o.ends, o.waitsFor = trace.Communication, strings.Contains(half, "-done"), in.firstOperand
		o.begins = !o.ends && (transfers || strings.Contains(half, "-start"))
		o.describeCommunication(in)
	case wraps, transfers, strings.HasPrefix(action, "copy-"), strings.HasPrefix(action, "infeed"), strings.HasPrefix(action, "outfeed"),
		strings.HasPrefix(kind, "async-"):
		o.kind = trace.Copy // the core only issues or awaits a transfer
	default:
		in.cost, in.convolves = statedCost(in, kind, e.stats), strings.Contains(o.scope[strings.LastIndexByte(o.scope, '/')+1:], "conv")
		if in.opcode == "fusion" || in.opcode == "" {
			in.opcode = kind
		}
		if in.target == "tpu_custom_call" { // a Pallas kernel, which is known by the function that wraps it
			in.target = cmp.Or(innermostFunction(o.scope), stem(name))
		}
		o.op = in.operator()
	}
}

// innermostFunction returns "attention" for "jit(step)/jit(attention)/pallas_call". The outermost is the whole program's.
func innermostFunction(scope string) string {
	i := strings.LastIndex(scope, "/jit(")
	if i < 0 || strings.Count(scope[i+1:], "/") > 2 {
		return ""
	}
	name, _, _ := strings.Cut(scope[i+len("/jit("):], ")")
	if name == "main" {
		return ""
	}
	return name
}

// onChipSpeedup is about how many times faster a TPU's own memory is than its HBM; a v6e states 10 to 14.
const onChipSpeedup = 10

// statedCost is the compiler's count. That includes bytes in the core's own
// memory, which are left out unless they are what limits the operation.
func statedCost(in *instruction, kind string, s stats) trace.Cost {
	c := trace.Cost{Bytes: s.amount(bytesAccessed)}
	onChip := 0.0
	for _, list := range [][]tensor{in.operands, in.results} {
		for _, t := range list {
			if t.onChip {
				onChip += t.bytes()
			}
		}
	}
	if (c.Bytes-onChip)*onChipSpeedup >= onChip {
		c.Bytes -= onChip
	}
	// The plain count includes the padding of tiles, and the passes that fp32 takes.
	arithmetic := cmp.Or(s.amount(modelFlops), s.amount(flops))
	matrix := strings.Contains(kind, "convolution") || kind == "output fusion" || strings.HasSuffix(in.opcode, "dot")
	// A kernel of the user's that does this much for each byte multiplies matrices.
	const mostVectorIntensity = 16
	if matrix || in.opcode == "custom-call" && arithmetic > mostVectorIntensity*c.Bytes {
		// Unless told otherwise, the matrix unit rounds wider inputs to bf16, and it widens fp8 and fp16.
		if c.MatrixFlops, c.Type = arithmetic, trace.BF16; productType(in.operands) == trace.Int8 {
			c.Type = trace.Int8
		}
	} else {
		c.VectorOps = arithmetic
	}
	return c
}

func (p *profile) describeGPU(o *operation, e *event) {
	name := strings.TrimSuffix(string(e.name), ".kd")
	o.name, o.kind = p.process.Name(name), link.KernelKind(name)
	switch {
	case e.stats.has(copyDetails) || strings.HasPrefix(name, "Memcpy"):
		o.kind = trace.Copy
	case e.stats.has(memsetDetails) || strings.HasPrefix(name, "Memset"):
		o.kind = trace.Memset
	}
	o.scope = cmp.Or(string(e.stats.text(scopePath)), o.scope)
	parse := p.programs[e.stats.number(program)]
	if parse == nil || !e.stats.has(program) {
		return
	}
	// Inside a graph, kernels name only the graph's instruction. But XLA names its own kernels after theirs.
	in := parse().instruction(name)
	if in == nil || in.opcode != "fusion" {
		in = parse().instruction(string(e.stats.text(instructionName)))
	}
	if in == nil || in.opcode == "call" || in.opcode == "while" || in.opcode == "conditional" {
		return
	}
	o.instruction, o.scope, o.source = in.name, cmp.Or(in.scope, o.scope), in.source
	if o.collective = collectiveIn(in.opcode); o.collective != trace.UnknownCollective {
		o.describeCommunication(in) // its kernel's name says whether it communicates or only copies
	} else {
		o.op = in.operator()
	}
}

// operator returns the instruction as the roofline takes it.
func (in *instruction) operator() *trace.Op {
	name := cmp.Or(in.target, in.opcode)
	switch {
	case in.cost.MatrixFlops > 0 && in.convolves:
		name = "convolution"
	case in.cost.MatrixFlops > 0 && (in.target == "" || strings.HasPrefix(in.target, "__cublas")):
		name = "dot" // a TPU runs matrix products as convolutions
	case name == "fusion":
		name = stem(in.name)
	case name == "":
		return nil
	}
	op := &trace.Op{Name: "xla::" + name, Cost: in.cost}
	if len(in.results) > 0 {
		op.Inputs, op.Outputs = arguments(in.operands), arguments(in.results)
	}
	return op
}

// describeCommunication takes sizes from shapes. The stated bytes count reading and writing.
func (o *operation) describeCommunication(in *instruction) {
	o.communicates, o.groups, o.world = true, in.devices.String(), in.devices.world()
	if len(in.operands) == 0 || o.ends { // the operand of a second half is the first half's bookkeeping
		return
	}
	o.in, o.element = totalBytes(in.operands), elementType(in.operands[0].element)
	members := float64(in.devices.size)
	if len(in.devices.lists) > 0 {
		members = float64(len(in.devices.lists[0]))
	}
	switch o.out = o.in; {
	case o.collective != trace.AllGather && o.collective != trace.ReduceScatter:
	case !strings.Contains(in.opcode, "start"):
		o.out = totalBytes(in.results)
	case members <= 0:
		o.out = 0
	case o.collective == trace.AllGather:
		o.out = o.in * members
	default:
		o.out = o.in / members
	}
}

// sumsProducts reports whether the compiler added this collective to sum the parts of a
// forward matrix product, which is tensor parallelism. In the backward pass it may as well sum gradients.
func (o *operation) sumsProducts() bool {
	return (o.collective == trace.AllReduce || o.collective == trace.ReduceScatter) && strings.HasSuffix(o.scope, "/dot_general") &&
		!strings.Contains(o.scope, "transpose(")
}
