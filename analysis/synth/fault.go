package synth

import (
	"errors"
	"fmt"
	"slices"
)

// FaultKind names something that can go wrong with a job. The values are those
// of the findings that should catch them.
type FaultKind string

// The faults that can be planted, and what Factor means for each.
const (
	// SlowRank makes every kernel of Rank take Factor times as long.
	SlowRank FaultKind = "slow_rank"
	// HeavyStage gives Stage an extra projection, wide enough to make its computing Factor times as long.
	HeavyStage FaultKind = "slow_stage"
	// UnevenBatches shares out the same work unevenly: the heaviest replica of a
	// step has Factor times the mean, and the replicas take turns.
	UnevenBatches FaultKind = "uneven_work"
	// SlowLink makes every transfer that Rank takes part in take Factor times as
	// long; with Dimension, only those of that dimension.
	SlowLink FaultKind = "slow_link"
	// SlowHost makes the host of Rank need Factor healthy steps to launch one step.
	SlowHost FaultKind = "slow_host"
	// InputStall makes the data loader of Rank take Factor - 1 healthy steps longer.
	InputStall FaultKind = "input_stall"
)

// AllRanks is the Rank of a Fault that lies on every rank.
const AllRanks = -1

// A Fault is one thing wrong with a job.
type Fault struct {
	Kind      FaultKind `json:"kind"`
	Rank      int       `json:"rank"`
	Stage     int       `json:"stage"`
	Dimension string    `json:"dimension,omitempty"` // tp, cp, dp, ep or pp
	Factor    float64   `json:"factor"`              // above 1
}

func (f Fault) hits(rank int) bool { return f.Rank == rank || f.Rank == AllRanks }

func (c *Config) checkFaults() error {
	for _, f := range c.Faults {
		if err := c.checkFault(f); err != nil {
			return fmt.Errorf("fault %s: %w", f.Kind, err)
		}
	}
	return nil
}

func (c *Config) checkFault(f Fault) error {
	if !(f.Factor > 1 && f.Factor <= 1000) {
		return fmt.Errorf("the factor is %v; give one above 1 and at most 1000, such as 1.3", f.Factor)
	}
	switch f.Kind {
	case HeavyStage:
		if c.PP == 1 {
			return errors.New("the job has one stage; choose pp above 1")
		}
		if f.Stage < 0 || f.Stage >= c.PP {
			return fmt.Errorf("there is no stage %d; choose from 0 to %d", f.Stage, c.PP-1)
		}
		return nil
	case UnevenBatches:
		if c.DP == 1 || c.Steps == 1 || f.Factor >= 2 {
			return errors.New("work moves between replicas from step to step; choose dp and steps above 1, and a factor below 2")
		}
		return nil
	case SlowLink:
		sizes := map[string]int{"": c.world(), "tp": c.TP, "cp": c.CP, "dp": c.DP * c.CP, "ep": c.EP, "pp": c.PP}
		if sizes[f.Dimension] < 2 {
			return fmt.Errorf("the job has no transfers in dimension %q; choose one of tp, cp, dp, ep and pp whose size is above 1", f.Dimension)
		}
	case SlowRank, SlowHost, InputStall:
	default:
		return errors.New("unknown kind; choose slow_rank, slow_stage, uneven_work, slow_link, slow_host or input_stall")
	}
	if f.Rank == AllRanks {
		return nil
	}
	return c.checkRank(f.Rank)
}

// pace is how the faults bear on one rank.
type pace struct {
	compute float64 // multiplies its kernels' durations
	host    float64 // multiplies its host's costs
	stall   int64   // is added to its data loader's time
}

// plant works the faults into the rank paces, link speeds and batch sizes of s.
func (s *schedule) plant(faults []Fault, healthyStep float64) {
	s.paces = make([]pace, s.cfg.world())
	for rank := range s.paces {
		p := pace{compute: 1, host: 1}
		for _, f := range faults {
			if !f.hits(rank) {
				continue
			}
			switch f.Kind {
			case SlowRank:
				p.compute *= f.Factor
			case SlowHost:
				p.host = max(p.host, f.Factor*healthyStep/float64(s.programs[s.grid.at(rank).pp].hostTime()))
			case InputStall:
				p.stall += int64((f.Factor - 1) * healthyStep)
			}
		}
		s.paces[rank] = p
	}
	for _, f := range faults {
		switch f.Kind {
		case UnevenBatches:
			s.unevenness = max(s.unevenness, f.Factor-1)
		case SlowLink:
			for i := range s.channels {
				ch := &s.channels[i]
				if (f.Dimension == "" || f.Dimension == s.grid.dimension(ch.group.kind)) && slices.ContainsFunc(ch.members, f.hits) {
					ch.slowness *= f.Factor
				}
			}
		}
	}
}

// batchWeight is a replica's share of the work of a step, relative to the mean.
// The replicas climb a ladder of weights, one rung a step, so that none is slow throughout.
func (s *schedule) batchWeight(replica, step int) float64 {
	if s.unevenness == 0 {
		return 1
	}
	rungs := min(s.cfg.DP, s.cfg.Steps)
	rung := (replica + step + int(mix(s.cfg.Seed, drawBatch, 0)>>40)) % rungs
	return 1 + s.unevenness*(2*float64(rung)/float64(rungs-1)-1)
}

// place returns the ranks that a fault lies on.
func (g *grid) place(f Fault) []int {
	var ranks []int
	for rank := range g.cfg.world() {
		switch f.Kind {
		case HeavyStage:
			if g.at(rank).pp != f.Stage {
				continue
			}
		case UnevenBatches:
		default:
			if !f.hits(rank) {
				continue
			}
		}
		ranks = append(ranks, rank)
	}
	return ranks
}
