package bounds

import "testing"

func TestNames(t *testing.T) {
	for want, names := range map[string][]string{
		"matmul mma": {
			"ampere_bf16_s16816gemm_bf16_256x128_ldg8_f2f_stages_32x3_tn", "nvjet_tst_128x256_64x4_2x1_v_bz_coopA_NTN",
			"void cutlass::Kernel2<cutlass_80_tensorop_bf16_s16816gemm_relu_bf16_256x128_32x3_tn_align8>(Params)",
			"_ZN7cutlass13device_kernelINS_4gemm6kernel13GemmUniversal", "Cijk_Ailk_Bljk_HHS_BH_MT128x128x32", "Custom_Cijk_Alik_Bljk_BBS",
			"void ck::kernel_gemm_xdl_cshuffle_v3<ck::GridwiseGemm>", "triton_tem_fused_addmm_relu_3", "fused_moe_kernel",
			"aiter::fmoe_bf16_pertokenFp8_g1u1_silu", "void marlin::Marlin<__half>", "deep_gemm::sm90_fp8_gemm_1d2d_impl<>",
			"aclnnMatmul_MatMulV3Common_MatMulV3", "aclnnGroupedMatmulV4_GroupedMatmul_GroupedMatmul", "aten::addmm",
			"nvjet_sm90_tst_64x64_64x16_2x1_v_bz_TNT", "Cijk_Alik_Bljk_BBS_BH_MT256x128x16_MI16x16x1",
		},
		"matmul memory": {
			"void gemv2T_kernel_val<int, float>", "std::enable_if<true, void>::type internal::gemvx::kernel<int>", "wvSplitK_hf_sml_",
			"nvjet_sm90_tst_64x8_64x16_2x1_v_bz_TNT", "Cijk_Alik_Bljk_BBS_BH_MT64x16x128_MI16x16x1",
		},
		"attention mma": {
			"void pytorch_flash::flash_fwd_kernel<Flash_fwd_kernel_traits<64>>", "flash_bwd_dq_dk_dv_loop_seqk_parallel_kernel",
			"void cutlass::device_kernel<flash::enable_sm90_or_later<flash::FlashAttnFwdSm90<flash::CollectiveMainloopFwdSm90<>>>>",
			"cudnn_generated_fort_native_sdpa_sm90_flash_bprop_wgmma_f16_knob_26", "fmha_cutlassF_bf16_aligned_64x64_rf_sm80",
			"aiter::fmha_bwd_hd128_bf16_causal_a32", "attn_fwd", "bwd_kernel_dk_dv", "triton_tem_fused_flex_attention_0",
			"void ck_tile::kentry<256, 2, ck_tile::FmhaFwdKernel<ck_tile::BlockFmhaPipelineQRKSVS>>",
		},
		"attention memory": {"void vllm::paged_attention_v1_kernel<>", "flashinfer::BatchDecodeWithPagedKVCacheKernel<>"},
		"convolution mma": {
			"sm90_xmma_wgrad_implicit_gemm_indexed_bf16bf16", "volta_scudnn_winograd_128x128_ldg1_ldg4_relu_tile148t_nt_v1",
			"igemm_fwd_gtcx3_nhwc_bf16_bx0_ex1", "miopenSp3AsmConv_v30_3_1_gfx9_fp32_f2x3_stride1", "Conv2DBackpropInput5",
		},
		"convolution memory": {"void at::native::(anonymous namespace)::conv_depthwise2d_forward_kernel<3>"},
		"copy memory": {
			"void cudnn::engines_precompiled::nchwToNhwcKernel<float>", "batched_transpose_32x32_half", "Im2d2Col_v2", "Memset (Device)",
			"void transformer_engine::detail::cast_transpose_general_kernel<>", "aclnnMatmul_TransData_TransData",
			"Conv2DBackpropFilter9_MemSet", "void vllm::reshape_and_cache_flash_kernel<>", "fbgemm_gpu::_float_to_fused8bitrowwise_cuda_kernel<float>",
		},
		"norm memory": {
			"void transformer_engine::normalization::ln_fwd_tuned_kernel<>", "void cuApplyLayerNorm<float>", "MIOpenBatchNormBwdSpatial",
			"void cudnn::bn_fw_tr_1C11_kernel_NCHW<float>", "triton_red_fused__to_copy_add_mean_mul_pow_rsqrt_0", "RmsNormGrad",
		},
		"softmax memory":     {"void scaled_upper_triang_masked_softmax_warp_forward<>", "liger_cross_entropy_kernel"},
		"reduction memory":   {"void splitKreduce_kernel<32>", "flash_bwd_dot_do_o_kernel", "void at::native::reduce_kernel<512, 1>"},
		"elementwise memory": {"triton_poi_fused_convolution_relu_1", "void vllm::act_and_mul_kernel<>", "fused_rope_forward_kernel", "aclnnAddmm_AddAiCore_Add"},
		"embedding memory":   {"void split_embedding_codegen_forward_unweighted_kernel<float>"},
		"indexing memory":    {"void fbgemm_gpu::permute_2D_data_kernel<false>"},
		"optimizer memory":   {"void multi_tensor_apply_kernel<TensorListMetadata<4>, AdamFunctor<float>>", "aclnnApplyAdamWV2_ApplyAdamWV2_ApplyAdamWV2"},
		"sorting memory":     {"void cub::DeviceRadixSortOnesweepKernel<>", "void vllm::moe::topkGating<8>"},
		" unknown":           {"", "k1", "forward-compute", "backward-compute", "my_common_summary_kernel"},
	} {
		for _, name := range names {
			if g := guessFrom(name); string(g.family)+" "+g.bound.String() != want {
				t.Errorf("%s: %s %s, want %s", name, g.family, g.bound, want)
			}
		}
	}
}
