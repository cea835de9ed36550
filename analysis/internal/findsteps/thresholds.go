package findsteps

// thresholds holds every figure on which the inference turns.
type thresholds struct {
	// unlike is the share of its kernels in which a repeat may differ from the
	// usual one. Routing, shapes and libraries' choices change a few from step to step.
	unlike float64
	// alike is the share of the repeats that must be like the usual one. The rest
	// are warm-up, evaluation or steps with lost records.
	alike float64
	// covered is the share of all kernels, and of their time, that the repeats must
	// hold when they look like whole steps: they update weights or run many layers.
	// plainCovered is that for any other sequence, which may as well be one part
	// of a step; a backward pass's layers hold about two thirds of one.
	covered, plainCovered float64
	// layerAttention is the most times that one attention kernel runs in a layer:
	// twice with cross-attention, or where two kinds of layer alternate.
	layerAttention int32
	// negligible is the share of a repeat's time under which extra work in every
	// nth repeat, such as logging, does not make the n of them one step. A model's
	// head and sampling cost far more than this beside one layer.
	negligible float64
	// whole is the share of its kernels that the first or last repeat may lack and still count.
	whole float64
	// launched is the share of kernels that must have their launch for the
	// launches to give the order. Those without were queued before recording began.
	launched float64
	// rankSpread is the greatest ratio between two ranks' periods. Ranks of a job
	// keep in step, so at 2 one of them has found a part of the other's step.
	rankSpread float64
	// counts and anchors bound the search: the numbers of occurrences that are
	// tried, rarest first, and the anchors that are tried for each.
	counts, anchors int
	// context is how many kernels on either side of a cut are compared to find it again.
	context int
	// pause is how many times longer than all the others some pauses must be to stand out.
	pause float64
	// tail is the share by which later work must lengthen the last marked step to be
	// set aside. Less is a stray copy or two, and within what steps differ by.
	tail float64
}

var limits = thresholds{
	unlike: 0.15, alike: 0.6, covered: 0.5, plainCovered: 0.8, layerAttention: 2, negligible: 0.05,
	whole: 0.02, launched: 0.5, rankSpread: 1.5, counts: 200, anchors: 4, context: 8, pause: 1.5, tail: 0.03,
}
