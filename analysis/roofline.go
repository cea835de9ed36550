package analysis

import "context"

type (
	rooflineState        struct{}
	rooflineDocument     struct{}
	rooflineRankDocument struct{}
	rooflineStepDocument struct{}
)

func (j *Job) analyseRoofline(context.Context) error { return nil }

func (j *Job) describeRoofline(*document) {}
