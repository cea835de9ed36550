package bounds

import (
	"maps"
	"slices"

	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/internal/notice"
	"github.com/rankbook/rankbook/internal/text"
)

// noteRegistered says what became of each estimator that the user registered.
// The registry outlives a job: one left from an earlier cell changes every later
// job's figures, and one with a mistyped name changes nothing, both unseen.
func (res *Result) noteRegistered(estimators roofline.Estimators) {
	keys := estimators.Keys()
	if len(keys) == 0 {
		return
	}
	present, applied := map[string]bool{}, map[string]bool{}
	for _, r := range res.Ranks {
		for _, op := range r.Timeline.Ops {
			present[op.Name] = true
			applied[op.Name] = applied[op.Name] || estimators.Registered(op.Name, r.Device)
		}
	}
	for _, key := range slices.CompactFunc(keys, func(a, b roofline.Key) bool { return a.Operator == b.Operator }) {
		name := text.Quoted([]string{key.Operator})
		var why string
		switch {
		case applied[key.Operator]:
			res.Assumef("%s is counted by a registered estimator, not by rankbook's own; registering nil removes it.", name)
			continue
		case present[key.Operator]:
			why = "it is for the device " + text.Quoted([]string{key.Device}) + ", and the job ran on " + res.Devices.Usual.Name
		case len(present) == 0:
			why = "the capture records no operators"
		default:
			why = "no operator of that name launched a kernel; the nearest are " + text.Quoted(text.Nearest(key.Operator, slices.Collect(maps.Keys(present)), 3))
		}
		// It is no warning about the input, which strict mode would refuse: a program may register for many models.
		res.Assumef("The estimator registered for %s was not used: %s.", name, why)
		notice.Warn(res.Assumptions[len(res.Assumptions)-1])
	}
}
