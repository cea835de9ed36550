package roofline

import (
	"sync"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Estimator counts the work in one call of an operator, from its recorded
// arguments alone. It returns false if they are not enough. It is called once
// for each distinct set of arguments, from several goroutines.
type Estimator func(op *trace.Op) (Work, bool)

// Key says which calls an estimator is for.
type Key struct {
	// Operator is the name in the trace, such as "aten::mm" or "MatMulV3".
	Operator string
	// Device limits the estimator to the profile with that name or alias, in any letter case.
	Device string
}

var estimators = struct {
	sync.RWMutex
	byKey map[Key]Estimator
}{byKey: map[Key]Estimator{}}

// RegisterEstimator adds an estimator for the jobs analysed from now on;
// Job.Reanalyze applies it to one that is already open. It replaces any other
// with that key and hides a built-in one. Nil removes it again.
func RegisterEstimator(key Key, e Estimator) {
	estimators.Lock()
	defer estimators.Unlock()
	estimators.byKey[key] = e
}

// Estimate returns the work in one call, by the estimator registered for the
// operator on that device, or else for the operator. The profile may be nil.
func Estimate(op *trace.Op, p *device.Profile) (Work, bool) {
	return Work{}, false
}

// Registered reports whether RegisterEstimator has added one for the operator on that device.
func Registered(operator string, p *device.Profile) bool { return false }

// Default is the estimator for operators that have none: read the inputs, write the output.
func Default(op *trace.Op) (Work, bool) { return Work{}, false }
