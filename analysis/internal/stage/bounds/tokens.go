package bounds

import (
	"cmp"

	"github.com/rankbook/rankbook/analysis/device"
	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
)

// byTokens is the note on a kernel that has no shapes, and is judged by its step's batch.
const byTokens = "judged by the tokens in its step"

// boundByTokens returns Memory for a matrix kernel that an engine step cannot
// keep busy, and otherwise Unknown. A product does 2 flops with each weight for
// each token at most, whatever its shapes. Attention in decoding reads a whole
// cache for each query.
func boundByTokens(w roofline.Work, q question, p *device.Profile) roofline.Bound {
	dtype := cmp.Or(w.Type, trace.BF16)
	if _, ok := p.MatrixPeak(dtype); !ok && p.Known() {
		dtype = trace.FP16
	}
	size := dtype.Size()
	if dtype == trace.FP4 {
		size /= 2
	}
	oneWeight := roofline.Work{Type: dtype, MatrixFlops: 2 * float64(q.tokens), Bytes: size}
	if w.Family == roofline.Attention && q.decoding || w.Family == roofline.MatMul && q.tokens > 0 && boundByWork(oneWeight, p, false) == roofline.Memory {
		return roofline.Memory
	}
	return roofline.Unknown
}
