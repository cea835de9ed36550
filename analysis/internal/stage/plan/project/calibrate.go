package project

import (
	"math"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/roofline"
)

// calibration holds how operators really ran on the target, by family.
type calibration map[roofline.Family][]sample

type sample struct {
	name, shapes string
	bound        roofline.Bound
	size         float64 // the logarithm of a call's modelled time
	slowness     float64 // the logarithm of its measured time over that
	weight       float64
}

func newCalibration(operators []roofline.Operator, p *device.Profile) calibration {
	c := calibration{}
	for _, o := range operators {
		if times, ok := o.Work.On(p); ok && o.Calls > 0 && o.Time > 0 {
			measured := o.Time.Seconds() / float64(o.Calls)
			c[o.Work.Family] = append(c[o.Work.Family], sample{
				o.Name, o.Shapes, times.Bound(), math.Log(times.Total()), math.Log(measured / times.Total()), float64(o.Calls),
			})
		}
	}
	return c
}

// likeness is what calibration says of one operator.
type likeness struct {
	seconds float64 // for one call
	// trust falls from 1 to 0 as the nearest sample's size moves away: large
	// products tell little of small ones.
	trust float64
	exact bool // the same operator ran with the same shapes
}

// find returns what one call of an operator should take on the target. That is
// the measured time of the same operator with the same shapes, if there is one.
// Otherwise it is the modelled time, as much slower as like operators ran: those
// of its family, counting for more the nearer they are in size.
func (c calibration) find(o roofline.Operator, p *device.Profile) (likeness, bool) {
	times, ok := o.Work.On(p)
	samples := c[o.Work.Family]
	if !ok || len(samples) == 0 {
		return likeness{}, false
	}
	size := math.Log(times.Total())
	var sum, weights, trust float64
	for _, s := range samples {
		if s.name == o.Name && s.shapes == o.Shapes && o.Shapes != "" {
			return likeness{times.Total() * math.Exp(s.slowness), 1, true}, true
		}
		nearness := 1 / (1 + (s.size-size)*(s.size-size))
		weight := math.Sqrt(s.weight) * nearness * nearness
		if s.name != o.Name {
			weight /= 4
		}
		if s.bound != times.Bound() {
			weight /= 4
		}
		sum, weights, trust = sum+weight*s.slowness, weights+weight, max(trust, nearness)
	}
	return likeness{seconds: times.Total() * math.Exp(sum/weights), trust: trust}, true
}
