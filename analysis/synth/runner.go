package synth

// An event is one run of an op. Times are nanoseconds since the job began.
type event struct {
	*instr
	serial     int64 // counts the rank's launches, from 1
	step       int
	backward   bool  // launched from the backward thread
	entered    int64 // when the host entered the outermost operator
	unit       int64 // the host's time to enter or leave one operator
	start, end int64
	matmul     int64 // of a fused kernel, the matmul's own time
	dropped    bool  // the files have its launch, but not the event

	// Of a communication:
	channel  *channel
	position int // among the channel's meetings
	// number is the one that the profiler gives it. Members agree on a collective's,
	// but each rank counts its own sends and receives in a group.
	number     int
	shortest   int64
	unrecorded int64 // the wait that came before start
}

// launchAt is when the host began the launch call, which lasts two units.
func (e *event) launchAt() int64 { return e.entered + e.op.unitsBeforeLaunch()*e.unit }

// A span is a range on the host that has ended.
type span struct {
	scope      *scope
	step       int
	sequence   int64
	backward   bool
	start, end int64
}

// An observer is told what one rank does, in the order in which its host does it.
type observer interface {
	device(*event)
	span(*span)
	sync(start, end int64)
	memory(at, bytes int64)
	stepEnded(step int, start, end int64)
}

// deviceOnly is the part of an observer that ignores the host.
type deviceOnly struct{}

func (deviceOnly) span(*span)                  {}
func (deviceOnly) sync(_, _ int64)             {}
func (deviceOnly) memory(_, _ int64)           {}
func (deviceOnly) stepEnded(_ int, _, _ int64) {}

// A runner is one rank working through its program.
type runner struct {
	*schedule
	rank     int
	at       coords
	program  program
	pace     pace
	observer observer            // nil while the schedule is being made
	wake     func(members []int) // nil once it is

	step, next       int // the instruction to run next
	stepStart        int64
	speed            float64 // multiplies this step's kernels' durations
	weight           float64 // and this, those that grow with the batch
	host             int64
	serial           int64
	dropFrom, dropTo int64         // the serial numbers that this step's record loses
	streams          [routes]int64 // when each is free
	positions        [routes]int
	hops             [groupKinds]int // sends and receives so far
	open             []span
	nodes            int // autograd nodes among the open spans
	pending          [2]event
	waiting          int // how many of pending are in use
}

func (s *schedule) newRunner(rank int) runner {
	at := s.grid.at(rank)
	late := uniform(mix(s.cfg.Seed, drawStart, uint64(rank))) * float64(s.cfg.StartSkew)
	return runner{schedule: s, rank: rank, at: at, program: s.programs[at.pp], pace: s.paces[rank], host: int64(late) + s.untidy.lateness(rank)}
}

func (r *runner) draw(purpose uint64, n int64, deviation float64) float64 {
	if deviation == 0 {
		return 1
	}
	return jitter(mix(r.cfg.Seed, purpose|uint64(r.rank)<<8, uint64(n)), deviation)
}

// runStep goes on to the end of the step, and reports false if it must first wait for another rank.
func (r *runner) runStep() bool {
	if r.waiting > 0 && !r.settle() {
		return false
	}
	if r.next == 0 {
		r.stepStart = r.host
		// Clocks drift with heat, so some of the noise lasts for a whole step.
		r.speed = r.pace.compute * r.draw(drawStep, int64(r.step), r.cfg.Noise/4)
		if r.stageScale != nil {
			r.speed *= r.stageScale[r.at.pp]
		}
		r.weight = r.batchWeight(r.at.dp, r.step)
		r.dropFrom, r.dropTo = r.dropped()
	}
	unit := int64(hostUnit * r.pace.host)
	for r.next < len(r.program) {
		in := &r.program[r.next]
		r.next++
		switch in.verb {
		case doLaunch:
			r.launch(in)
			if r.waiting > 0 && !in.batched && !r.settle() {
				return false
			}
		case doAwait:
			r.streams[computeStream] = max(r.streams[computeStream], r.streams[in.stream])
		case doOpen, doClose:
			r.observeScope(in, unit)
			r.host += unit
		case doLoad:
			r.host += int64(loaderTime*r.draw(drawHost, -1-int64(r.step), r.cfg.Noise)) + r.pace.stall
		case doSync:
			start := r.host
			r.host = max(r.host, r.streams[computeStream]) + launchLatency
			if r.observer != nil {
				r.observer.sync(start, r.host)
			}
		case doSample:
			if r.observer != nil {
				r.observer.memory(r.host, in.value)
			}
		}
	}
	r.pause()
	r.host += hostUnit
	if r.observer != nil {
		r.observer.stepEnded(r.step, r.stepStart, r.host)
	}
	r.host += stepPause
	r.step, r.next = r.step+1, 0
	return true
}

func (r *runner) observeScope(in *instr, unit int64) {
	if r.observer == nil {
		return
	}
	if in.verb == doOpen {
		if in.scope.node {
			r.nodes++
		}
		r.open = append(r.open, span{scope: in.scope, step: r.step, sequence: in.value, backward: r.nodes > 0, start: r.host + unit/2})
		return
	}
	top := &r.open[len(r.open)-1]
	top.end = r.host + unit/2
	r.observer.span(top)
	if top.scope.node {
		r.nodes--
	}
	r.open = r.open[:len(r.open)-1]
}

func (r *runner) launch(in *instr) {
	r.serial++
	e := &r.pending[r.waiting]
	*e = event{instr: in, serial: r.serial, step: r.step, backward: r.nodes > 0, entered: r.host}
	e.dropped = r.serial >= r.dropFrom && r.serial < r.dropTo
	e.unit = int64(hostUnit * r.pace.host * r.draw(drawHost, r.serial, r.cfg.Noise))
	r.host += in.hostUnits() * e.unit
	// Every stream follows the kernels launched before, as PyTorch's process groups see to.
	e.start = max(e.launchAt()+2*e.unit+launchLatency, max(r.streams[computeStream], r.streams[in.stream])+kernelGap)

	var own int64
	if in.op.class != classComm {
		t := in.op.time * r.draw(drawKernel, r.serial, r.cfg.Noise)
		if in.op.class != classCopy {
			t *= r.speed
		}
		if in.role&roleTokens != 0 {
			t *= r.weight
		}
		own = max(int64(t), 1)
	}
	if in.op.transfer == nil {
		e.end = e.start + own
		r.streams[computeStream] = e.end
		if r.observer != nil {
			r.observer.device(e)
		}
		return
	}

	via := in.op.transfer.route
	id := r.routes[r.rank][via]
	e.start = max(e.start, r.streams[via]+kernelGap)
	e.matmul, e.channel, e.position = own, &r.channels[id], r.positions[via]
	r.positions[via]++
	if e.number = e.position; in.op.transfer.pointToPoint() {
		e.number = r.hops[via.group()]
		r.hops[via.group()]++
	}
	r.waiting++
	if r.wake != nil && r.arrive(id, r.rank, e) {
		r.wake(e.channel.members)
	}
}

// settle ends the pending communications, and reports false if a member has yet to arrive at one.
func (r *runner) settle() bool {
	pending := r.pending[:r.waiting]
	for i := range pending {
		if e := &pending[i]; e.position >= len(e.channel.meetings) {
			return false
		}
	}
	for i := range pending {
		e := &pending[i]
		m := e.channel.meetings[e.position]
		e.end, e.shortest = m.end+r.exitDelay(r.rank, e), m.shortest
		if r.hidesWait(e) {
			e.start, e.unrecorded = m.start, m.start-e.start
		}
		r.streams[e.op.transfer.route] = e.end
		if e.op.class == classFused {
			r.streams[computeStream] = e.end
		}
		if r.observer != nil {
			r.observer.device(e)
		}
	}
	r.waiting = 0
	return true
}
