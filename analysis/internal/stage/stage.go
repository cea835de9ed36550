// Package stage holds what the stages of an analysis share.
//
// Each package below this one is a stage: a function from the results of
// earlier stages to a result of its own, with notes. A stage changes nothing
// that it is given, and its result never changes once it is returned.
package stage

import "fmt"

// Notes is what a stage tells the user beside its result.
type Notes struct {
	// Warnings say what is wrong with the input, and the figures that this cost.
	Warnings []string
	// Assumptions say what was assumed or left out where the capture is silent.
	Assumptions []string
}

// Warnf adds a warning.
func (n *Notes) Warnf(format string, args ...any) {
	n.Warnings = append(n.Warnings, fmt.Sprintf(format, args...))
}

// Assumef adds an assumption.
func (n *Notes) Assumef(format string, args ...any) {
	n.Assumptions = append(n.Assumptions, fmt.Sprintf(format, args...))
}

// Take appends other notes.
func (n *Notes) Take(more Notes) {
	n.Warnings, n.Assumptions = append(n.Warnings, more.Warnings...), append(n.Assumptions, more.Assumptions...)
}
