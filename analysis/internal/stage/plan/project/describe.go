package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/rankbook/rankbook/analysis/internal/stage/plan/model"
	"github.com/rankbook/rankbook/analysis/plan"
	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
)

// Description is the traced job as a model in a layout, which memory and the search need.
type Description struct {
	// Estimator is fitted to the trace. It is nil where the model is not known, and Unknown then says why and what to give.
	Estimator *model.Estimator
	Unknown   string
	// Run is the traced layout with its step time, and its peak if that is the fullest rank's.
	Run model.Run
	// Assumptions says where the sizes and the memory come from.
	Assumptions []string
}

// TokensPerStep returns the whole job's batch as its shapes show it, or 0. Padding counts as tokens.
func (m *Measured) TokensPerStep(microbatches int) float64 {
	if len(m.Work.passes) == 0 || m.layoutIsGuessed() || !m.Work.trains {
		return 0
	}
	return m.Work.passes[0].tokens * float64(m.Layout.CP*m.Layout.DP*cmp.Or(microbatches, m.Work.Microbatches))
}

// OtherBatch says that the tokens a step that were given are not those of the shapes, or returns "".
func (m *Measured) OtherBatch(given float64, microbatches int) string {
	shown := m.TokensPerStep(microbatches)
	if given == 0 || shown == 0 || math.Abs(given/shown-1) <= thresholds.sameBatch {
		return ""
	}
	return fmt.Sprintf("The batch was given as %s tokens a step, but the trace's shapes show %s, padding included.",
		text.Integer(int64(given)), text.Integer(int64(shown)))
}

func (m *Measured) layoutIsGuessed() bool {
	return m.Layout.Source == ranktree.Assumed && m.Layout.World > 1
}

// Describe finds the model and its layout: from the trace's shapes, and from
// the target for what those do not show. It fails only for a model that was given and cannot be used.
func Describe(ctx context.Context, m *Measured, t plan.Target, tokensPerStep float64) (*Description, error) {
	given := t.Model != plan.Model{}
	d, err := describe(ctx, m, t, tokensPerStep)
	switch {
	case err == nil || ctx.Err() != nil:
		return d, ctx.Err()
	case given:
		return nil, fmt.Errorf("the model cannot be applied to the trace: %w", err)
	}
	return &Description{Unknown: err.Error()}, nil
}

func describe(ctx context.Context, m *Measured, t plan.Target, tokensPerStep float64) (*Description, error) {
	const askModel = "give its config.json with --model"
	w, sizes, given := &m.Work, m.Layout.Sizes, t.Model != plan.Model{}
	microbatches := cmp.Or(t.MeasuredMicrobatches, w.Microbatches)
	switch {
	case !given && len(w.passes) == 0:
		return nil, errors.New("the trace has no shapes of a transformer's attention; if it is of a transformer, " + askModel)
	case !w.trains && t.MeasuredMicrobatches == 0:
		return nil, errors.New("the trace shows no backward pass, and only training is modelled")
	case m.layoutIsGuessed():
		return nil, errors.New("the layout is only assumed to be data parallel; give it with --tp, --dp, --pp and the like, or to rankbook plan with --traced-layout")
	case microbatches == 0:
		return nil, errors.New("the trace does not show how many microbatches a step has; give the number with --measured-microbatches")
	case sizes.ETP > 0:
		return nil, errors.New("experts that are split otherwise than by tp are not modelled; rankbook plan --model, without the trace, splits them by tp")
	case !m.Device.Known():
		return nil, errors.New("the measured device is not known; name it with --device, or to rankbook plan with --traced-device")
	}
	l := model.Canonical(plan.Layout{
		Device: m.Device.Name, TP: sizes.TP, CP: sizes.CP, PP: sizes.PP, DP: sizes.DP, EP: sizes.EP, VirtualStages: max(1, w.Chunks),
		ZeRO: m.zero(), SequenceParallel: m.scatters(trace.TP), Recompute: w.Recompute, Sequence: t.Sequence,
	})
	tokens := tokensPerStep / float64(sizes.DP*microbatches)
	if len(w.passes) > 0 {
		tokens, l.Sequence = w.passes[0].tokens*float64(sizes.CP), cmp.Or(l.Sequence, int(w.passes[0].sequence)*sizes.CP)
	}
	if tokens == 0 || l.Sequence == 0 {
		return nil, errors.New("it has no shapes that show the batch; give --sequence and --tokens-per-step")
	}
	if l.MicroBatch = int(math.Round(min(tokens/float64(l.Sequence), mostRanks))); l.MicroBatch == 0 {
		return nil, fmt.Errorf("a microbatch has %s tokens, less than one sequence of %d; check --sequence and --tokens-per-step", text.Number(tokens), l.Sequence)
	}
	l.GlobalBatch = l.MicroBatch * microbatches * sizes.DP
	l, err := l.Complete()
	if err != nil {
		return nil, err
	}

	d := &Description{Run: model.Run{Run: plan.Run{Layout: l, Step: m.Step.Total}, Profile: m.Device}}
	described := t.Model
	if !given {
		if described, err = readModel(w.passes, sizes, microbatches); err != nil {
			return nil, fmt.Errorf("the shapes do not give the model's sizes, since %w; %s", err, askModel)
		}
		embedding := ""
		if described.Tied = m.tiedGradientBytes(described) > 0; described.Tied {
			embedding = " The pipeline's ends reduce a tensor of the embedding's size, so the output layer shares its weights."
		} else if described.Vocabulary > 0 {
			embedding = " The output layer is taken not to share the embedding's weights."
		}
		d.Assumptions = append(d.Assumptions, fmt.Sprintf("The shapes show a model of %s, hidden size %d, %d heads (%d for keys), feed-forward size %d and vocabulary %d.%s If that is wrong, %s.",
			text.Plural(described.Layers, "layer"), described.Hidden, described.Heads, described.KVHeads, described.FeedForward, described.Vocabulary, embedding, askModel))
	} else if len(w.passes) > 0 {
		if err := checkModel(described, w.passes[0], w.Layers); err != nil {
			return nil, err
		}
	}
	// The fullest rank is on the first stage or the last, so a peak without both says too little.
	if w.bothEnds {
		d.Run.Memory = w.Allocated
	}
	precision, why := t.Precision, ""
	switch {
	case precision != "":
	case len(w.passes) > 0 && w.passes[0].fp32:
		precision = plan.FP32
	case m.tiedGradientBytes(described) == 4 || m.scattersWiderThanItGathers():
		precision, why = plan.Mixed, " The sizes of the transfers show fp32 gradients."
	default:
		why = " The precision is a guess; --precision sets it."
	}
	e, err := choosePrecision(described, precision, d.Run)
	if err != nil {
		return nil, err
	}
	if d.Estimator, err = e.FitTrace(ctx, d.Run, w.Reserved); err != nil {
		return nil, err
	}
	source := "No peak was recorded to check it by (profile_memory=True records one), so its range is wide."
	if d.Run.Memory > 0 {
		source = "It is scaled to the measured peak of " + text.Bytes(float64(d.Run.Memory)) + "."
	}
	d.Assumptions = append(d.Assumptions, fmt.Sprintf("Memory is modelled for %s precision and sequences of %s, traced as %s. %s%s",
		e.Precision, text.Plural(l.Sequence, "token"), l, source, why))
	return d, nil
}

// tiedGradientBytes returns the bytes in an element of the embedding's gradient
// if the ends of the pipeline reduce it, as they do when it is tied, and else 0.
func (m *Measured) tiedGradientBytes(described plan.Model) int64 {
	elements := int64(described.Vocabulary/m.Layout.TP) * int64(described.Hidden)
	for _, c := range m.Communication.Collectives {
		if c.Dimension == trace.PP && c.Kind == trace.AllReduce && elements > 0 && (c.Bytes.Value == 2*elements || c.Bytes.Value == 4*elements) {
			return c.Bytes.Value / elements
		}
	}
	return 0
}

// scattersWiderThanItGathers reports whether the replicas' largest bucket has twice the bytes as gradients that it has as weights.
func (m *Measured) scattersWiderThanItGathers() bool {
	largest := map[trace.Collective]float64{}
	for _, c := range m.classes[trace.DP] {
		largest[c.kind] = max(largest[c.kind], c.bytes)
	}
	return math.Round(4*largest[trace.ReduceScatter]/largest[trace.AllGather]) == 8
}

// choosePrecision returns an estimator in the precision that is known, or
// else in the one that explains the peak. Without a peak it takes the usual one, which needs most.
func choosePrecision(m plan.Model, known plan.Precision, r model.Run) (best *model.Estimator, err error) {
	candidates := []plan.Precision{plan.Mixed, plan.BF16}
	switch {
	case known != "":
		candidates = []plan.Precision{known}
	case r.Memory == 0:
		candidates = candidates[:1]
	}
	least := 0.0
	for _, precision := range candidates {
		e, err := model.New(m, precision)
		if err != nil {
			return nil, err
		}
		d, err := e.On(r.Profile)
		if err != nil {
			return nil, err
		}
		if miss := math.Abs(math.Log(d.ExpectedMemory(&r.Layout) / float64(r.Memory))); best == nil || miss < least-thresholds.otherPrecision {
			best, least = e, miss
		}
	}
	return best, nil
}
