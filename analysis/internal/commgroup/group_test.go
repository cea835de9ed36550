package commgroup

import (
	"testing"

	"github.com/rankbook/rankbook/analysis/trace"
)

func TestDescriptions(t *testing.T) {
	for want, descriptions := range map[trace.Dimension][]string{
		trace.TP: {"TENSOR_MODEL_PARALLEL_GROUP", "mesh_tp", "tp", "nd1_dim2", "EXPERT_TENSOR_PARALLEL_GROUP", "ep_tp"},
		trace.PP: {"PIPELINE_MODEL_PARALLEL_GROUP", "EMBEDDING_GROUP", "POSITION_EMBEDDING_GROUP", "mesh_pp", "embd", "pp_new_stream"},
		trace.CP: {"CONTEXT_PARALLEL_GROUP", "HIERARCHICAL_CONTEXT_PARALLEL_GROUP_L1", "mesh_cp", "cp2", "cp_ring_intra"},
		trace.DP: {
			"DATA_PARALLEL_GROUP_GLOO", "DATA_PARALLEL_GROUP_WITH_CP_AG", "HYBRID_DP_CP_GROUP_4", "DATA_PARALLEL_GROUP_WITH_GTP_REMAT",
			"EXPERT_DATA_PARALLEL_GROUP", "mesh_dp_shard", "mesh_batch", "mesh_efsdp", "dp_cp", "dp_modulo_exp_cp",
		},
		trace.EP: {"EXPERT_MODEL_PARALLEL_GROUP", "mesh_ep", "exp", "tp_exp"},
		trace.Other: {
			"MODEL_PARALLEL_GROUP", "TENSOR_AND_DATA_PARALLEL_GROUP", "EXPERT_TENSOR_MODEL_PIPELINE_PARALLEL_GROUP",
			"GTP_WEIGHT_REMAT_GROUP", "default_pg", "undefined", "mesh_dim_0", "mp", "tp_dp_cp", "", "7",
		},
	} {
		for _, d := range descriptions {
			if got := Describe(d).Dimension(); got != want {
				t.Errorf("%q is %s, want %s", d, got, want)
			}
		}
	}
}
