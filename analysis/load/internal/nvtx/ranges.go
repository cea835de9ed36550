package nvtx

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankbook/rankbook/analysis/internal/capture"
	"github.com/rankbook/rankbook/analysis/load/internal/link"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Range adds a range by its text. PyTorch's emit_nvtx writes, for operators and labels alike,
//
//	aten::addmm, seq = 45339, op_id = 990761, sizes = [[512], [8, 256], [256, 512], [], []]
func (t *Thread) Range(start, end int64, text string) {
	if IsNCCL(text) {
		t.NCCL(Call{Start: start, End: end, Name: text, Arguments: NoArguments()})
		return
	}
	rec := t.recording
	if !rec.admit(start, end) {
		return
	}
	name, rest := text, ""
	for _, key := range [...]string{", op_id = ", ", seq = ", ", sizes = "} {
		if i := strings.Index(name, key); i >= 0 {
			name, rest = text[:i], text[i:]
		}
	}
	key, sizes := name, valueOf(rest, ", sizes = ")
	if sizes != "" {
		key += "\x00" + sizes
	}
	signature, ok := rec.signatures[key]
	if !ok {
		var args link.Arguments
		if sizes != "" {
			args = sizeList(strings.Clone(sizes))
		}
		signature = rec.NewSignature(rec.Name(strings.Clone(name)), args)
		rec.signatures[strings.Clone(key)] = signature
	}
	op := link.Operator{Signature: signature}
	if n, err := strconv.ParseInt(valueOf(rest, ", seq = "), 10, 32); err == nil && n >= 0 {
		op.Sequence, op.HasSequence = int32(n), true
		op.Backward = strings.HasSuffix(strings.TrimRight(name, "0123456789"), "Backward") && !strings.HasPrefix(name, "autograd::engine")
	}
	if rest != "" && (op.HasSequence || namesOperator(name)) {
		t.Operator(time.Duration(start), time.Duration(end), op)
	} else {
		t.Annotation(time.Duration(start), time.Duration(end), signature)
	}
}

// namesOperator tells an operator that autograd did not number from a label of record_function.
func namesOperator(name string) bool {
	return strings.Contains(name, "::") || strings.HasPrefix(name, "triton_") || name == "record_param_comms" || name == "detach" || name == "detach_"
}

// valueOf returns what follows a key, up to the next key.
func valueOf(text, key string) string {
	_, value, _ := strings.Cut(text, key)
	if before, _, more := strings.Cut(value, " = "); more {
		return before[:max(0, strings.LastIndex(before, ", "))]
	}
	return value
}

// sizeList is the text of an operator's sizes. It has no types and no plain values.
type sizeList string

// Inputs implements link.Arguments.
func (s sizeList) Inputs() []trace.Arg {
	args := []trace.Arg{}
	depth, from := 0, 0
	for i, c := range []byte(s) {
		switch c {
		case '[':
			if depth++; depth == 2 {
				args = append(args, trace.Arg{})
			}
			from = i + 1
		case ']':
			if depth >= 2 && from > 0 {
				var dims []int64
				for word := range strings.SplitSeq(string(s[from:i]), ",") {
					if n, err := strconv.ParseInt(strings.TrimSpace(word), 10, 64); err == nil && n >= 0 {
						dims = append(dims, n)
					}
				}
				if a := &args[len(args)-1]; depth > 2 {
					a.List, a.Recorded = append(a.List, dims), "TensorList"
				} else if len(dims) > 0 {
					a.Type, a.Dims = trace.UnknownType, dims
				}
			}
			depth, from = max(0, depth-1), 0
		}
	}
	return args
}

// typeShapes gives an operator's tensors the element type that its kernel's name
// shows, since the ranges record none. Without one, its bytes cannot be counted.
func typeShapes(r *capture.Rank) {
	untyped := func(a trace.Arg) bool { return a.Type == trace.UnknownType }
	open := make([]bool, len(r.Ops))
	for i, op := range r.Ops {
		open[i] = slices.ContainsFunc(op.Inputs, untyped)
	}
	if !slices.Contains(open, true) {
		return
	}
	types := make([]trace.DType, len(r.Names))
	for i, name := range r.Names {
		types[i] = typeIn(strings.ToLower(name))
	}
	typed := map[[2]int32]int32{}
	for i, call := range r.Events.Call {
		element := types[r.Events.Name[i]]
		if call == capture.None || element == trace.UnknownType {
			continue
		}
		op := &r.Calls[call].Op
		if int(*op) >= len(open) || !open[*op] {
			continue
		}
		key := [2]int32{*op, int32(element)}
		if _, ok := typed[key]; !ok {
			inputs := slices.Clone(r.Ops[*op].Inputs)
			for k := range inputs {
				if untyped(inputs[k]) {
					inputs[k].Type = element
				}
			}
			typed[key], r.Ops = int32(len(r.Ops)), append(r.Ops, trace.Op{Name: r.Ops[*op].Name, Inputs: inputs})
		}
		*op = typed[key]
	}
}

// typeIn returns the element type that a kernel's name, in lower case, leaves in no doubt.
func typeIn(name string) trace.DType {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(name, w) })
	}
	// cuBLAS's nvjet kernels give a letter for the inputs, the sum and the output.
	if _, rest, ok := strings.Cut(name, "nvjet_"); ok {
		if strings.HasPrefix(rest, "sm") {
			_, rest, _ = strings.Cut(rest, "_")
		}
		letters, _, _ := strings.Cut(rest, "_")
		if element, ok := map[string]trace.DType{"tst": trace.BF16, "tss": trace.BF16, "hsh": trace.FP16, "hss": trace.FP16}[letters]; ok {
			return element
		}
		if len(letters) == 5 && strings.Trim(letters[:2], "qr") == "" { // a letter for each input: e4m3 or e5m2
			return trace.FP8
		}
		return trace.UnknownType
	}
	switch {
	case has("gemm") && has("e4m3e4m3", "e4m3e5m2", "e5m2e4m3"):
		return trace.FP8
	case has("copy", "cast", "index", "gather", "scatter", "embedding", "nll_loss", "where", "mask", "e4m3", "e5m2", "fp8", "nccl"):
		return trace.UnknownType // its arguments are of several types
	case has("bf16", "bfloat16", "_bbs_"):
		return trace.BF16
	case has("f16", "fp16", "half", "hgemm", "_hhs_"):
		return trace.FP16
	case has("sgemm", "tf32", "f32f32_f32f32", "<float>", "<float,"):
		return trace.FP32
	}
	return trace.UnknownType
}
