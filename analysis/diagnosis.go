package analysis

import "context"

type (
	diagnosisState        struct{}
	diagnosisDocument     struct{}
	diagnosisRankDocument struct{}
)

func (j *Job) diagnose(context.Context) error { return nil }

func (j *Job) describeDiagnosis(*document) {}
