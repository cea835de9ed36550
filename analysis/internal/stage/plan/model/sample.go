package model

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
)

// prior says that a factor's logarithm is normal about that of its usual value.
type prior struct{ usual, spread, most float64 }

func around(usual, spread float64) prior { return prior{usual, spread, math.Inf(1)} }

// shareAround is for a factor that cannot pass 1.
func shareAround(usual, spread float64) prior { return prior{usual, spread, 1} }

// posterior is what measurements leave possible of some factors.
type posterior struct {
	// draws are equally likely sets of factors, and mean is their mean.
	draws [][]float64
	mean  []float64
	// evidence is the logarithm of how likely the measurements were, before they were seen.
	evidence float64
	// noise is the standard deviation of the logarithm of what the fit leaves unexplained.
	noise float64
}

func usual(priors []prior) []float64 {
	f := make([]float64, len(priors))
	for i, p := range priors {
		f[i] = p.usual
	}
	return f
}

// sample draws from the posterior by sequential Monte Carlo: a population drawn
// from the priors meets the measurements a little at a time, the unlikely are
// replaced by the likely, and all then move at random so as to stay apart.
//
// Least squares will not do here. Eight runs cannot decide sixteen factors, a
// run out of memory gives only a bound, and the range must say what is left open.
// The seed is fixed, so the same runs give the same answer.
func sample(ctx context.Context, priors []prior, population int, logLikelihood func(factors []float64) float64) (*posterior, error) {
	random, n := rand.New(rand.NewPCG(1, 2)), len(priors)
	type draw struct {
		z          [timeNoise + 1]float64 // in spreads from the usual value
		likelihood float64
	}
	factors := make([]float64, n)
	factorsOf := func(d *draw) []float64 {
		for i, p := range priors {
			factors[i] = min(p.most, p.usual*math.Exp(p.spread*d.z[i]))
		}
		return factors
	}
	draws, weights := make([]draw, population), make([]float64, population)
	for i := range draws {
		for k := range n {
			draws[i].z[k] = random.NormFloat64()
		}
		draws[i].likelihood = logLikelihood(factorsOf(&draws[i]))
	}

	const mostRounds, moves = 60, 12
	result := &posterior{mean: make([]float64, n)}
	for heat, round := 0.0, 0; heat < 1; round++ {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		best := math.Inf(-1)
		for i := range draws {
			best = max(best, draws[i].likelihood)
		}
		// Take the longest stride that leaves half of the population in play.
		stride := 1 - heat
		var sum float64
		for ; ; stride *= 0.7 {
			squares := 0.0
			sum = 0
			for i := range draws {
				weights[i] = math.Exp(stride * (draws[i].likelihood - best))
				sum, squares = sum+weights[i], squares+weights[i]*weights[i]
			}
			if !(sum*sum < squares*float64(population)/2) || round == mostRounds {
				break
			}
		}
		if result.evidence += stride*best + math.Log(sum/float64(population)); stride == 1-heat {
			heat = 1
		} else {
			heat += stride
		}

		earlier, at, passed := slices.Clone(draws), 0, weights[0]
		for i := range draws {
			for passed < (float64(i)+0.5)*sum/float64(population) && at < population-1 {
				at++
				passed += weights[at]
			}
			draws[i] = earlier[at]
		}
		for range moves {
			for i := range draws {
				// The difference of two others has the size and direction that the posterior allows.
				next, a, b := draws[i], &draws[random.IntN(population)], &draws[random.IntN(population)]
				scale, gain := 0.2+0.6*random.Float64(), 0.0
				for k := range n {
					if random.Uint32()&1 == 0 {
						next.z[k] += scale*(a.z[k]-b.z[k]) + 0.02*(random.Float64()-0.5)
						gain += (draws[i].z[k]*draws[i].z[k] - next.z[k]*next.z[k]) / 2
					}
				}
				next.likelihood = logLikelihood(factorsOf(&next))
				if gain += heat * (next.likelihood - draws[i].likelihood); gain > -random.ExpFloat64() {
					draws[i] = next
				}
			}
		}
	}
	for i := range draws {
		f := slices.Clone(factorsOf(&draws[i]))
		result.draws = append(result.draws, f)
		for k := range f {
			result.mean[k] += f[k] / float64(population)
		}
	}
	return result, nil
}

// logStudent is the log density, up to a constant, of an error with so many degrees
// of freedom. The fewer, the less a stray measurement bends the fit.
func logStudent(err, scale, freedom float64) float64 {
	x := err / scale
	return -math.Log(scale) - (freedom+1)/2*math.Log1p(x*x/freedom)
}

// spread returns the median of a figure over the draws, and the standard
// deviations of its logarithm below and above that. They differ: where no run
// was limited by its host, a layout may be far slower than expected but hardly faster.
func (p *posterior) spread(figure func(factors []float64) float64) (median, below, above float64) {
	const enough = 128
	values := make([]float64, 0, 2*enough)
	for i := 0; i < len(p.draws); i += max(1, len(p.draws)/enough) {
		values = append(values, figure(p.draws[i]))
	}
	slices.Sort(values)
	median = values[len(values)/2]
	for _, v := range values {
		if x := math.Log(v / median); x < 0 {
			below += x * x
		} else {
			above += x * x
		}
	}
	half := float64(len(values)) / 2
	return median, math.Sqrt(below / half), math.Sqrt(above / half)
}
