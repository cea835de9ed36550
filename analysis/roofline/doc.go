// Package roofline says what limits each operator: the device's memory, its
// matrix units (mma) or its vector units (gp).
//
// An Estimator turns one operator call into Work: flops and bytes. A device
// profile turns Work into Times, and the largest of those is the Bound. A Job
// does this for every kernel of a capture and returns an Operator for each
// operator and shape, with its measured time beside its modelled one. A
// Classifier adds operators up into a breakdown.
//
// Both estimators and classifiers can be added: see RegisterEstimator and
// RegisterClassifier.
//
// # Formulas
//
// A multiply-add is 2 flops, and n(x) is the number of elements in x. Unless stated otherwise,
// bytes are each input read once and each output written once. A broadcast or expanded input
// counts at its own size. Whatever a count has to assume is in the Note of its [Work].
//
// Matrix products:
//
//   - mm, bmm, addmm, baddbmm, linear, mv, _int_mm, _scaled_mm*, vLLM's cutlass_scaled_mm and
//     cutlass_scaled_fp4_mm, and Ascend's MatMul* and BatchMatMul* do 2·B·M·N·K flops, and
//     B·M·N vector operations for a bias.
//   - _grouped_mm, _scaled_grouped_mm* and GroupedMatmul do 2·T·K·N for T rows over all
//     experts, and read every expert's weight. Where the groups end is not recorded, so a
//     padded buffer counts too much.
//   - Transformer Engine's te_gemm_ts, _Linear, _LayerNormLinear, _LayerNormMLP and
//     _GroupedLinear count likewise, for the matrix kernels in the range. Backward is twice
//     forward. An input that the range all-gathers counts at its gathered size, which under
//     userbuffers is tp times its own. A kernel's name tells when a layer casts to fp8 or
//     NVFP4.
//   - AllGatherMatmul, MatmulReduceScatter and MatmulAllReduce count the whole product, without
//     its communication.
//
// Attention:
//
//   - PyTorch's flash, efficient and cuDNN attention, FlashAttention 2, 3 and 4, Transformer
//     Engine's FusedAttnFunc and Ascend's FlashAttentionScore do 2·B·Hq·Sq·Sk·(Dqk + Dv) flops,
//     times the share of pairs that the mask and window leave (half, when causal). Grouped keys
//     save bytes only. Backward is 2.5 times the flops and twice the bytes.
//   - Of packed sequences only the longest is recorded. The others are taken to be equal, which
//     is the least work.
//   - Transformer Engine's AttnFuncWithCP* counts the rank's queries against the whole
//     sequence.
//   - FlexAttention's compiled kernels are exact without a block mask. With one, it is taken to
//     be causal, as is a mask on Ascend or in Transformer Engine, which do not record its kind.
//   - FlashAttention's autograd functions record no window, so version 4, which has no operator
//     inside them, counts too much with one.
//
// The other families:
//
//   - Convolutions do 2·n(y)·n(w)/Cout flops, or 2·n(x)·n(w)/Cin if transposed, and as many
//     again for each gradient asked for. Ascend's tiled layouts count with their padding.
//   - Layer, RMS, batch and group norms do 8·n(x) vector operations, and 16·n(x) in PyTorch's
//     backward pass.
//   - Softmax, log softmax and their backward do 5·n(x). nll_loss reads one value for each
//     target.
//   - Elementwise operators do 1, 4 or 8 operations for each element of the broadcast shape, by
//     the function's cost.
//   - Reductions do n(x), and write the reduced shape.
//   - Pooling and upsampling do one operation for each element of each window.
//   - Embeddings and indexing move the indices and the rows or elements that they pick, never
//     the whole table.
//   - Copies read the source and write the destination. A fill only writes, and a slice reads
//     what it writes.
//   - Optimizers read the gradients, and read and write the parameters and each state. PyTorch
//     records no data type for a list of tensors, so it is taken from the kernel's name, or
//     else to be 4 bytes. Above 30 tensors it records no shapes either.
//
// Collectives follow the formulas in package device.
package roofline
