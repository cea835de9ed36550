package bounds

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/scratch"
	"github.com/rankbook/rankbook/internal/text"
)

// estimate is the work of one distinct operator and argument list.
type estimate struct {
	op         *trace.Op
	work       roofline.Work
	known      bool // an estimator for this operator counted it
	registered bool // and it was the user's
	// matrixOnly marks an autograd function, whose range also holds norms and
	// casts that the work does not include.
	matrixOnly bool
	// byDefault says that work comes from the default estimator, and holds only for a suitable call.
	byDefault bool
	// declined says why an estimator that knows the operator gave no count.
	declined  string
	described string
	// latest is the row of the last call's carrier, which the next call's nearly always is like.
	latest struct {
		name, detail, row int32
		set               bool
	}
}

// covers reports whether an operator answers for one nested in it. A
// convolution does, since only its outer layers have the name that users know.
func (e *estimate) covers(inner *estimate) bool {
	return e.registered || !inner.registered && e.work.Family == roofline.Convolution && inner.work == e.work
}

func (e *estimate) shapes() string {
	if e.described == "" {
		e.described = e.op.Shapes()
	}
	return e.described
}

// call is what is worked out about one of the capture's calls.
type call struct {
	estimate int32
	owner    int32 // the call that its kernels count towards, or None

	// The rest is about the kernels that count towards this call.
	carrier  int32 // the event that stands for the call, or None
	row      int32
	time     time.Duration
	kernels  int32 // memsets aside
	standing int8  // the carrier's
	dropped  bool  // a call nested in it does the same work
}

var spareCalls scratch.Pool[call]

// link finds the one call that each kernel counts towards. That is the
// outermost with a user's estimator, which describes all that the operator
// does. Failing that it is the innermost with a built-in one, so that the copy
// inside aten::linear is not passed off as part of the product.
func (j *judge) link() {
	c := j.capture
	j.estimates = make([]estimate, len(c.Ops))
	for i := range c.Ops {
		j.estimates[i] = j.estimate(&c.Ops[i])
	}
	j.calls = spareCalls.Get(len(c.Calls))[:len(c.Calls)]
	for i, recorded := range c.Calls {
		j.calls[i] = call{estimate: recorded.Op, owner: capture.None, carrier: capture.None, row: capture.None}
	}
	j.enlargeGatheredInputs()
	j.estimateBackwards()
	for i, recorded := range c.Calls {
		this := &j.calls[i]
		if recorded.Parent != capture.None {
			this.owner = j.calls[recorded.Parent].owner
		}
		e := &j.estimates[this.estimate]
		if this.owner != capture.None && j.estimateOf(this.owner).covers(e) {
			continue
		}
		if e.known || e.byDefault && (this.owner == capture.None || j.estimateOf(this.owner).byDefault) {
			this.owner = int32(i)
		}
	}
	j.gather()
	j.dropWrappers()
}

func (j *judge) estimateOf(call int32) *estimate { return &j.estimates[j.calls[call].estimate] }

func (j *judge) estimate(op *trace.Op) (e estimate) {
	e.op = op
	defer func() {
		if cause := recover(); cause != nil {
			e = estimate{op: op}
			failure := fmt.Sprintf("the estimator for %s failed (%s)", text.Clean(op.Name), text.Clean(fmt.Sprint(cause)))
			if !slices.Contains(j.Failures, failure) {
				j.Failures = append(j.Failures, failure)
			}
		}
	}()
	registered := j.analyzer.Estimators.Registered(op.Name, j.Device)
	if op.Inputs == nil && op.Cost == (trace.Cost{}) && !registered {
		return e
	}
	if e.work, e.known = j.analyzer.Estimators.Estimate(op, j.Device); !e.known && !registered {
		e.declined = cmp.Or(j.unknownType(op), e.work.Note)
		e.work, e.known = j.sharePacked(op)
	}
	if e.known {
		e.work.Transfer = nil // a kernel that counts as computing is judged by that part of its work
		e.registered = registered
		e.matrixOnly = !registered && j.isFunction(op) && e.work.Family.Matrix()
	} else if !j.isFunction(op) && !strings.Contains(op.Name, "autograd::") || strings.HasPrefix(op.Name, "triton_") {
		e.work, e.byDefault = roofline.Default(op)
	}
	return e
}

// unknownType names a data type that keeps a matrix operator from being counted, if it has one.
func (j *judge) unknownType(op *trace.Op) string {
	for _, a := range op.Inputs {
		if a.Type == trace.UnknownType && len(a.Dims) > 1 && (isWrapper(op.Name) || j.analyzer.guess(op.Name).family.Matrix()) {
			if a.Recorded == "" {
				return "the capture does not record its data type"
			}
			return fmt.Sprintf("rankbook does not know its data type %q", text.Truncate(text.Clean(a.Recorded), 40))
		}
	}
	return ""
}

// claimant returns the call that an event would count towards, or nil.
func (j *judge) claimant(event int) *call {
	events := &j.capture.Events
	n := events.Call[event]
	if n == capture.None || j.calls[n].owner == capture.None || events.Flags[event]&capture.FromGraph != 0 {
		return nil
	}
	owner := j.calls[n].owner
	e := j.estimateOf(owner)
	if e.byDefault && owner != n || e.matrixOnly && !j.guessOf(events.Name[event]).family.Matrix() {
		return nil
	}
	return &j.calls[owner]
}

// gather picks each call's carrier: its first matrix kernel, else its first
// kernel. Unlike the longest, that is the same one in every call.
func (j *judge) gather() {
	events := &j.capture.Events
	for i, kind := range events.Kind {
		if !kind.Computing() {
			continue
		}
		c := j.claimant(i)
		if c == nil {
			continue
		}
		standing := int8(1)
		if kind == trace.Compute {
			c.kernels++
			if standing = 2; j.guessOf(events.Name[i]).family.Matrix() {
				standing = 3
			}
		}
		if c.time += events.Dur[i]; standing > c.standing {
			c.carrier, c.standing = int32(i), standing
		}
	}
}

// dropWrappers keeps nested operators from being counted twice. A call whose
// work is done by one inside it loses its claim on any stray kernels, and so
// does one that the default estimator does not suit.
func (j *judge) dropWrappers() {
	for i := range j.calls {
		c := &j.calls[i]
		if c.carrier == capture.None {
			continue
		}
		e := &j.estimates[c.estimate]
		// A linear layer with frozen weights runs only one of its two backward products.
		partial := e.matrixOnly && e.work.Family == roofline.MatMul && c.kernels < 2 && strings.HasSuffix(e.op.Name, "Backward")
		if partial || e.byDefault && !j.suitsDefault(c, e) {
			c.dropped = true
		}
		for n := j.capture.Calls[i].Parent; n != capture.None && j.calls[n].owner != capture.None; n = j.capture.Calls[n].Parent {
			n = j.calls[n].owner
			outer := j.estimateOf(n)
			if j.calls[n].dropped {
				continue
			}
			j.calls[n].dropped = outer.byDefault || outer.work.Family == e.work.Family && e.work.Family != roofline.Copy ||
				outer.work.Family.Matrix() && e.work.Family.Matrix()
		}
	}
}

// mostThatCachesExplain is how far above the memory's peak a count is still believed.
const mostThatCachesExplain = 2

// suitsDefault reports whether reading the inputs and writing the output is a
// fair account of a call. It is not for an operator that runs several kernels
// or a matrix kernel, nor for one that is handed a cache or a table and touches
// little of it.
func (j *judge) suitsDefault(c *call, e *estimate) bool {
	q := j.ask(int(c.carrier), c.estimate, true)
	g := *j.guessOf(q.name)
	if j.plain(e.op) {
		g = g.or(j.analyzer.guess(e.op.Name))
	}
	if j.capture.Format.Has(capture.Cores) && q.core != vectorCore {
		return false
	}
	bandwidth := j.Device.Bandwidth
	if !j.Device.Known() {
		bandwidth = fastestMemory()
	}
	if q.counters == roofline.Unknown {
		bandwidth *= mostThatCachesExplain // with nothing better to go by, give it the benefit of the doubt
	}
	touchesPart := g.family == roofline.Embedding || g.family == roofline.Indexing || g.family == roofline.Sorting
	return c.kernels == 1 && g.onCore(q.core).bound == roofline.Memory && !g.family.Matrix() && !touchesPart &&
		e.work.Bytes <= bandwidth*c.time.Seconds()
}

// ownerOf returns the call that an event counts towards, or nil if it is judged by itself.
func (j *judge) ownerOf(event int) *call {
	if c := j.claimant(event); c != nil && !c.dropped {
		return c
	}
	return nil
}
