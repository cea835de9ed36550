package synth

// A route is a way for a rank to communicate: over one of its groups (the values
// of groupKind), or with one neighbour. Each has a stream of its own.
type route uint8

const (
	sendNextStage route = route(groupKinds) + iota
	recvNextStage
	sendPreviousStage
	recvPreviousStage
	sendRing
	recvRing
	routes

	// computeStream stands beside the routes' streams. No collective runs on the world group.
	computeStream = route(groupWorld)
)

// group is the kind of group that a route's operations are recorded under.
func (r route) group() groupKind {
	switch {
	case r >= sendRing:
		return groupCP
	case r >= sendNextStage:
		return groupPP
	}
	return groupKind(r)
}

type verb uint8

const (
	doLaunch verb = iota // launch op, once stream has drained
	doAwait              // make the compute stream wait for stream
	doOpen               // enter scope on the host
	doClose              // leave the innermost scope
	doLoad               // wait for the data loader
	doSync               // make the host wait for the device
	doSample             // record the memory in use
)

// A role marks a kernel that some figure of the truth singles out.
type role uint8

const (
	roleRingForward  role = 1 << iota // attention with a ring transfer to hide
	roleRingBackward                  // the same, in the backward pass
	roleRingMerge                     // merges partial results between ring steps
	roleRecomputed
	roleTokens // its work grows with the batch
)

// A scope is a named range on the host.
type scope struct {
	name       string
	annotation bool // a user annotation, as opposed to an operator
	node       bool // an autograd node, which runs on the backward thread
}

// An instr is one thing that a rank's host does.
type instr struct {
	verb   verb
	stream route
	role   role
	// batched holds a transfer open until the next one is launched too, as
	// pipelines must so as not to deadlock.
	batched bool
	// value is autograd's sequence number within the step, from 1, or for doSample a number of bytes.
	value int64
	op    *op
	scope *scope
}

// A program is what every rank of one stage does in each step.
type program []instr

// hostUnits is the host's cost of an instruction, in units of hostUnit.
func (in *instr) hostUnits() int64 {
	switch in.verb {
	case doLaunch:
		// Into the operators, the launch itself, out again, and the interpreter's time before the next.
		return in.op.unitsBeforeLaunch() + 2 + int64(len(in.op.calls)) + 2
	case doOpen, doClose:
		return 1
	}
	return 0
}

// hostTime is how long a healthy host takes to launch a step.
func (p program) hostTime() (t int64) {
	for i := range p {
		t += p[i].hostUnits() * hostUnit
	}
	return t
}

// computeTime is the time of the program's kernels with no noise and no fault.
func (p program) computeTime() (t float64) {
	for _, in := range p {
		if in.verb == doLaunch && in.op.class != classComm && in.op.class != classCopy {
			t += in.op.time
		}
	}
	return t
}

// The functions below are the words in which programs are written.

func launch(ops ...*op) program {
	var p program
	for _, o := range ops {
		if o != nil {
			p = append(p, instr{verb: doLaunch, op: o})
		}
	}
	return p
}

func await(o *op) program {
	if o == nil {
		return nil
	}
	return program{{verb: doAwait, stream: o.transfer.route}}
}

// blocking runs a collective with nothing beside it.
func blocking(o *op) program { return join(launch(o), await(o)) }

// together launches transfers as one batch.
func together(ops ...*op) program {
	p := launch(ops...)
	for i := range len(p) - 1 {
		p[i].batched = true
	}
	return p
}

func join(parts ...program) program {
	n := 0
	for _, part := range parts {
		n += len(part)
	}
	p := make(program, 0, n)
	for _, part := range parts {
		p = append(p, part...)
	}
	return p
}

func within(s *scope, parts ...program) program {
	return join(program{{verb: doOpen, scope: s}}, join(parts...), program{{verb: doClose}})
}

func annotated(name string, parts ...program) program {
	return within(&scope{name: name, annotation: true}, parts...)
}

// node wraps a backward computation as the autograd engine does.
func node(name string, parts ...program) program {
	return within(&scope{name: "autograd::engine::evaluate_function: " + name, node: true}, within(&scope{name: name, node: true}, parts...))
}

func (p program) as(r role) program {
	for i := range p {
		p[i].role |= r
	}
	return p
}
