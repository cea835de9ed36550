package analysis

import (
	"slices"

	"github.com/rankbook/rankbook/analysis/diagnose"
)

// copies makes one copy of each value that a job shares, however often it is asked for.
type copies[T any] map[*T]*T

func (c copies[T]) of(original *T, clone func(*T) *T) *T {
	if original != nil && c[original] == nil {
		c[original] = clone(original)
	}
	return c[original]
}

func copyCauses(causes []diagnose.Cause) []diagnose.Cause {
	causes = slices.Clone(causes)
	for i := range causes {
		causes[i].Within = slices.Clone(causes[i].Within)
	}
	return causes
}
