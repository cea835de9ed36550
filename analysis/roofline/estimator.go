package roofline

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Estimator counts the work in one call of an operator, from its recorded
// arguments alone. It returns false if they are not enough. It is called once
// for each distinct set of arguments on a rank, from several goroutines.
type Estimator func(op *trace.Op) (Work, bool)

// Key says which calls an estimator is for.
type Key struct {
	// Operator is the name in the trace, such as "aten::mm" or "MatMulV3".
	Operator string
	// Device limits the estimator to the profile with that name or alias, in any letter case.
	Device string
}

// Estimators is the registry as it stood at one moment, so that one analysis
// judges all its ranks alike. The zero value holds only the built-in estimators.
type Estimators struct{ byKey map[Key]Estimator }

// registered is replaced on each change, and never changed in place.
var registered struct {
	sync.Mutex
	Estimators
}

// CurrentEstimators returns the registry as it is now. Later changes do not reach it.
func CurrentEstimators() Estimators {
	registered.Lock()
	defer registered.Unlock()
	return registered.Estimators
}

// RegisterEstimator adds an estimator for the jobs analysed from now on;
// Job.Reanalyze applies it to one that is already open. It answers for every
// kernel that the operator launches, those of nested operators included. It
// replaces any other with that key and hides a built-in one. Nil removes it again.
func RegisterEstimator(key Key, e Estimator) {
	key.Device = strings.ToLower(key.Device)
	registered.Lock()
	defer registered.Unlock()
	byKey := map[Key]Estimator{}
	maps.Copy(byKey, registered.byKey)
	// It gets a copy, since the operator is the capture's own, which every job of it shares.
	if byKey[key] = func(op *trace.Op) (Work, bool) { return e(op.Clone()) }; e == nil {
		delete(byKey, key)
	}
	registered.byKey = byKey
}

// Registered reports whether RegisterEstimator has added one for the operator on that device.
func Registered(operator string, p *device.Profile) bool {
	return CurrentEstimators().Registered(operator, p)
}

// Registered reports whether RegisterEstimator had added one for the operator on that device.
func (s Estimators) Registered(operator string, p *device.Profile) bool {
	return s.find(operator, p) != nil
}

// Keys lists what the estimators were registered for, in order.
func (s Estimators) Keys() []Key {
	return slices.SortedFunc(maps.Keys(s.byKey), func(a, b Key) int {
		return cmp.Or(cmp.Compare(a.Operator, b.Operator), cmp.Compare(a.Device, b.Device))
	})
}

func (s Estimators) find(operator string, p *device.Profile) Estimator {
	if len(s.byKey) == 0 {
		return nil
	}
	if p != nil {
		for _, name := range append([]string{p.Name}, p.Aliases...) {
			if e := s.byKey[Key{operator, strings.ToLower(name)}]; e != nil {
				return e
			}
		}
	}
	return s.byKey[Key{Operator: operator}]
}

// Estimate returns the work in one call, by the estimator for the operator on
// that device, or else for the operator. The profile may be nil. It returns
// false if there is no such estimator, or if the arguments give no sound count:
// a missing shape, an unknown data type, or a size that no device could hold.
// The work is then empty, but for a Note where there is a reason to give.
func Estimate(op *trace.Op, p *device.Profile) (Work, bool) {
	return CurrentEstimators().Estimate(op, p)
}

// Estimate is the package's Estimate, by these estimators.
func (s Estimators) Estimate(op *trace.Op, p *device.Profile) (Work, bool) {
	if op == nil {
		return Work{}, false
	}
	if e := s.find(op.Name, p); e != nil {
		if w, ok := e(op); ok {
			return sound(w)
		}
	} else if op.Cost != (trace.Cost{}) {
		return sound(compiledWork(op))
	} else if f := formulaFor(op.Name); f != nil {
		return sound(f(call{op}))
	}
	return Work{}, false
}

// compiledWork takes the count that came with an operator.
func compiledWork(op *trace.Op) Work {
	c := op.Cost
	w := Work{MatrixFlops: c.MatrixFlops, VectorOps: c.VectorOps, Bytes: c.Bytes, Type: c.Type}
	switch {
	case c.MatrixFlops == 0:
		w.Type = trace.FP32 // in which a fusion computes, whatever it stores
	case strings.HasSuffix(op.Name, "::convolution"):
		w.Family = Convolution
	case strings.HasSuffix(op.Name, "::dot"):
		w.Family = MatMul
	}
	return w
}

// Default is the estimator for operators that have none: read the inputs, write
// the output. It returns false for one that has a built-in estimator. A job
// applies it only to a call that runs a single kernel, whose name shows that it
// does no matrix work.
func Default(op *trace.Op) (Work, bool) {
	if op == nil || formulaFor(op.Name) != nil {
		return Work{}, false
	}
	c := call{op}
	w := Work{Family: Other, Bytes: c.readAll(), Type: c.largest().Type}
	switch {
	case len(op.Outputs) > 0:
		w.Bytes += c.writeOutputs()
	case strings.HasPrefix(op.Name, "triton_"): // its outputs are among its arguments
	case strings.HasPrefix(op.Name, "aten::"):
		w.Bytes, w.Note = w.Bytes+c.largest().bytes(), "the output is taken to be as large as the largest input"
	default:
		w.Note = "counts each argument once, and no other output"
	}
	return sound(w)
}

// The most that one call is believed to do.
const (
	mostFlops = 1e20
	mostBytes = 1e14
)

// sound refuses a count that is empty or out of range. NaN is out of every range.
func sound(w Work) (Work, bool) {
	within := func(v, most float64) bool { return v >= 0 && v <= most }
	if w == declined(w.Note) {
		return w, false
	}
	if !w.Known() || !within(w.MatrixFlops, mostFlops) || !within(w.VectorOps, mostFlops) || !within(w.Bytes, mostBytes) {
		return Work{}, false
	}
	if w.Family == "" {
		w.Family = Other
	}
	return w, true
}

// formula is a built-in estimator. Whatever it reads that was not recorded is
// NaN, which spreads to its result, so a formula needs no checks of its own.
type formula func(call) Work

// formulas maps operators, with spaces between those that share a formula.
type formulas map[string]formula

// each lists operators one to a key, with a prefix on every name that has no namespace of its own.
func (f formulas) each(prefix string) formulas {
	all := formulas{}
	for names, formula := range f {
		for name := range strings.FieldsSeq(names) {
			if !strings.Contains(name, "::") {
				name = prefix + name
			}
			all[name] = formula
		}
	}
	return all
}

// builtIn is no sync.OnceValue: naming gatherFormulas in a variable's
// initialiser would link every formula into every notebook cell.
func builtIn() formulas {
	gathered.once.Do(func() { gathered.formulas = gatherFormulas() })
	return gathered.formulas
}

var gathered struct {
	once     sync.Once
	formulas formulas
}

func gatherFormulas() formulas {
	all := formulas{}
	for _, f := range []formulas{
		matmulFormulas(), attentionFormulas(), convolutionFormulas(), elementwiseFormulas(),
		reductionFormulas(), movementFormulas(), optimizerFormulas(),
	} {
		maps.Copy(all, f.each("aten::"))
	}
	maps.Copy(all, functionFormulas())
	maps.Copy(all, attentionFunctions())
	for name, f := range ascendFormulas().each("") {
		all[ascendKey(name)] = f
	}
	return all
}

// ascendKey ignores letter case, in which Huawei's own spelling varies.
func ascendKey(opType string) string { return "ascend " + strings.ToLower(opType) }

func formulaFor(operator string) formula {
	if f := builtIn()[operator]; f != nil {
		return f
	}
	if strings.HasPrefix(operator, "aten::_foreach_") {
		return foreach
	}
	if isFlexAttention(operator) {
		return flexAttention
	}
	if strings.Contains(operator, "::") {
		return nil
	}
	return builtIn()[ascendKey(operator)]
}
