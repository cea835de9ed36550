# Kernels that communicate, by name. docs/parallelism.md describes the fields.
# The first rule that matches decides, and a user's rules come before these.
version: 1
rules:
  - name: DeepEP's local bookkeeping
    contains: [get_dispatch_layout]
    compute: true
  - name: expert dispatch and combine
    contains: [deep_ep, "dpsk::ep::", hybrid_ep, nccl_ep, "mori::", "pplx::"]
    with: [dispatch, combine, notify]
    collective: all_to_all
    dimension: ep
  - name: expert dispatch and combine of MoRI and TensorRT-LLM
    contains: [EpDispatchIn, EpCombineIn, moeA2ADispatch, moeA2ACombine]
    collective: all_to_all
    dimension: ep
  - name: NCCL
    contains: [ncclKernel, ncclDevKernel, ncclSymkDevKernel, ncclSymDevKernel]
  - name: NCCL before 2.8
    contains: [ncclAllReduce, ncclAllGather, ncclReduceScatter, ncclBroadcast, ncclReduce, ncclSendRecv]
  - name: RCCL
    contains: [rcclGenericKernel, rcclKernel, rccl_main_kernel]
  - name: MSCCL
    contains: [mscclKernel, "mscclpp::"]
  - name: oneCCL
    contains: [oneccl_]
  - name: HCCL
    contains: [hcom_]
  - name: PyTorch symmetric memory
    contains:
      - multimem_all_reduce_kernel
      - multimem_all_gather_kernel
      - multimem_one_shot_
      - one_shot_all_reduce_kernel
      - two_shot_all_reduce_kernel
  - name: the all-reduces of vLLM, SGLang and AITER
    contains: [cross_device_reduce, "quickreduce::"]
    collective: all_reduce
  - name: Transformer Engine's tensor-parallel all-gather
    contains: [userbuffers_fp16_sum_inplace_gpu_]
    with: [_ag]
    collective: all_gather
    dimension: tp
  - name: Transformer Engine's tensor-parallel reduce-scatter
    contains: [userbuffers_fp16_sum_inplace_gpu_]
    with: [_rs]
    collective: reduce_scatter
    dimension: tp
  - name: Transformer Engine's tensor-parallel all-reduce
    contains: [userbuffers_fp16_sum_inplace_gpu_]
    collective: all_reduce
    dimension: tp
  - name: Transformer Engine's pushes and pulls
    contains: [kuserbuffers_]
    collective: send_recv
    dimension: tp
  - name: NVSHMEM
    contains: [nvshmem]
