package roofline

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// Classifier adds one rank's operators up into named parts. Besides all that
// computes, it is given the collectives whose size and members were recorded,
// in the family Collective. It must not change the operators.
type Classifier func(operators []Operator) []Part

// Part is one share of a classifier's breakdown.
type Part struct {
	Name string
	Time time.Duration
}

var classifiers = struct {
	sync.RWMutex
	byName map[string]Classifier
}{byName: map[string]Classifier{"measured": Measured, "modelled": Modelled}}

// RegisterClassifier makes a classifier available to Job.Classify. It replaces
// any other of that name, and nil removes it.
func RegisterClassifier(name string, c Classifier) {
	classifiers.Lock()
	defer classifiers.Unlock()
	if classifiers.byName[name] = c; c == nil {
		delete(classifiers.byName, name)
	}
}

// Classifiers lists the names of the registered classifiers, in order.
func Classifiers() []string {
	classifiers.RLock()
	defer classifiers.RUnlock()
	return slices.Sorted(maps.Keys(classifiers.byName))
}

// LookupClassifier returns the classifier with that name.
func LookupClassifier(name string) (Classifier, error) {
	classifiers.RLock()
	c := classifiers.byName[name]
	classifiers.RUnlock()
	if c == nil {
		return nil, fmt.Errorf("no classifier is named %q; choose from %s", name, strings.Join(Classifiers(), ", "))
	}
	return c, nil
}

// Measured is the classifier "measured": each operator's measured time goes to
// its bound. The parts add up to the computing time.
func Measured(operators []Operator) []Part {
	by := map[Bound]time.Duration{}
	for _, o := range operators {
		by[o.Bound] += o.Computing
	}
	var parts []Part
	for _, b := range []Bound{Memory, MMA, GP, Unknown} {
		parts = append(parts, Part{b.String(), by[b]})
	}
	return parts
}

// Modelled is the classifier "modelled": each call adds the modelled time of
// its dominant resource. An operator that cannot be modelled adds nothing.
func Modelled(operators []Operator) []Part {
	var sum Times
	for _, o := range operators {
		if t, ok := o.Work.On(o.Device); ok {
			t, calls := t.dominant(), float64(o.Calls)
			sum.Memory += t.Memory * calls
			sum.Communication += t.Communication * calls
			sum.MMA += t.MMA * calls
			sum.GP += t.GP * calls
		}
	}
	return []Part{
		{Memory.String(), fromSeconds(sum.Memory)}, {Communication.String(), fromSeconds(sum.Communication)},
		{MMA.String(), fromSeconds(sum.MMA)}, {GP.String(), fromSeconds(sum.GP)},
	}
}

// dominant keeps only the times of the dominant resource. Compute is one resource with two times.
func (t Times) dominant() Times {
	switch t.Bound() {
	case Memory:
		return Times{Memory: t.Memory}
	case Communication:
		return Times{Communication: t.Communication}
	case MMA, GP:
		return Times{MMA: t.MMA, GP: t.GP}
	}
	return Times{}
}
