package analysis

import (
	"bytes"
	"strings"

	"github.com/rankbook/rankbook/analysis/table"
	"github.com/rankbook/rankbook/internal/runs"
)

// CompareRuns returns a row for each job: its step time, MFU and the lines of its
// account. charts.Runs draws it. For runs that are not loaded yet, load.CompareRuns takes less memory.
func CompareRuns(jobs ...*Job) (*table.Table, error) {
	all := make([]runs.Run, len(jobs))
	for i, j := range jobs {
		saved, err := j.MarshalJSON()
		if err == nil {
			all[i], err = runs.Read(strings.Join(j.Sources(), " "), bytes.NewReader(saved))
		}
		if err != nil {
			return nil, err
		}
	}
	return runs.Table(all), nil
}
