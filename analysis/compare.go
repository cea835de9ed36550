package analysis

import (
	"errors"

	"github.com/rankbook/rankbook/analysis/diagnose"
)

// Compare accounts for the change in step time between two runs, which may
// differ in device and size. Each account is of the mean rank.
func Compare(before, after *Job) (*diagnose.Comparison, error) {
	if before == nil || after == nil {
		return nil, errors.New("one of the two runs is nil; check the error of the call that opened it")
	}
	return before.answers.OnRequest.Compare(after.answers)
}
