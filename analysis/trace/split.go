package trace

import "time"

// Split divides a stretch of one rank's time.
// Computing + Communication + Copy + Free = Total, exactly.
type Split struct {
	Total time.Duration `json:"total"`
	// Computing is the time in which a compute kernel or a memset runs on any stream.
	Computing time.Duration `json:"computing"`
	// Communication is the exposed part: communication runs and nothing computes.
	Communication time.Duration `json:"communication"`
	// Copy is the time in which only memory copies run.
	Copy time.Duration `json:"copy"`
	// Free is the time in which nothing runs.
	Free time.Duration `json:"free"`
	// Overlapped is communication that runs under computing. It is not part of the sum.
	Overlapped time.Duration `json:"overlapped"`
}

// Add returns the sum of two splits.
func (s Split) Add(o Split) Split {
	return Split{
		Total:         s.Total + o.Total,
		Computing:     s.Computing + o.Computing,
		Communication: s.Communication + o.Communication,
		Copy:          s.Copy + o.Copy,
		Free:          s.Free + o.Free,
		Overlapped:    s.Overlapped + o.Overlapped,
	}
}

// StepTime is the job's step time, over ranks and usual steps: those that are complete and no one-off.
type StepTime struct {
	// Mean is the usual step of the mean rank. Accounts, savings and projections divide it.
	Mean   time.Duration `json:"mean"`
	Median time.Duration `json:"median"`
	Min    time.Duration `json:"min"`
	Max    time.Duration `json:"max"`
	// Count is the number of different steps behind the figures.
	Count int `json:"count"`
	// Samples is the number of them over all ranks.
	Samples int `json:"samples"`
}
