package commgroup

import (
	"regexp"
	"strings"

	"github.com/rankbook/rankbook/analysis/ranktree"
	"github.com/rankbook/rankbook/analysis/trace"
)

// Purpose is what a group's description says. The zero value says nothing.
type Purpose struct {
	// Axis is the one along which the members lie, or empty.
	Axis ranktree.Axis
	// Part says that the group need not span its axis, so its size is not the axis's.
	Part bool
	// Mixed marks the default group, the model group and others over several axes.
	Mixed     bool
	Expert    bool // of the experts' grid, which need not follow the layout's
	Embedding bool
	Mesh      bool // made by a PyTorch device mesh
	Replicate bool // the outer dimension of hybrid sharding
	Loose     bool // its members say nothing of how ranks are numbered
}

// Dimension returns the dimension that communication along the purpose's axis belongs to.
func (p Purpose) Dimension() trace.Dimension {
	switch p.Axis {
	case ranktree.TP, ranktree.ETP:
		return trace.TP
	case ranktree.CP:
		return trace.CP
	case ranktree.DP, ranktree.DPCP, ranktree.ExpertDP:
		return trace.DP
	case ranktree.EP:
		return trace.EP
	case ranktree.PP:
		return trace.PP
	}
	return trace.Other
}

// AxisOf returns the axis along which a dimension's operations usually run, or "".
func AxisOf(d trace.Dimension) ranktree.Axis {
	switch d {
	case trace.Other:
		return ""
	case trace.DP:
		return ranktree.DPCP
	case trace.MC2:
		return ranktree.TP
	}
	return ranktree.Axis(d.String())
}

// purposes holds the descriptions of Megatron-LM, of device meshes (less
// "mesh_") and of MindSpeed, in lower case.
var purposes = func() map[string]Purpose {
	m := map[string]Purpose{}
	for names, p := range map[string]Purpose{
		"tensor_model_parallel_group tp":                                                         {Axis: ranktree.TP},
		"nd1_dim1 nd1_dim2 nd2_dim1 nd2_dim2":                                                    {Axis: ranktree.TP, Part: true},
		"expert_tensor_parallel_group ep_tp etp":                                                 {Axis: ranktree.ETP, Expert: true},
		"pipeline_model_parallel_group pp pp_new_stream":                                         {Axis: ranktree.PP},
		"embedding_group position_embedding_group embd pos_embd":                                 {Axis: ranktree.PP, Part: true, Embedding: true},
		"context_parallel_group cp cp2":                                                          {Axis: ranktree.CP},
		"hcp cp_ulysses cp_ring cp_ring_intra cp_ring_intra_overlap":                             {Axis: ranktree.CP, Part: true},
		"data_parallel_group dp batch":                                                           {Axis: ranktree.DP},
		"data_parallel_group_with_cp dp_cp":                                                      {Axis: ranktree.DPCP},
		"dp_shard fsdp shard dp_shard_cp intra_dp_cp hybrid_dp_cp_group":                         {Axis: ranktree.DPCP, Part: true},
		"intra_partial_data_parallel_group_with_cp":                                              {Axis: ranktree.DPCP, Part: true},
		"dp_replicate replicate ddp inter_dp_cp":                                                 {Axis: ranktree.DPCP, Part: true, Replicate: true},
		"expert_model_parallel_group ep exp":                                                     {Axis: ranktree.EP, Expert: true},
		"expert_tensor_and_model_parallel_group tp_exp tp_ep_mp":                                 {Axis: ranktree.EP, Part: true, Expert: true},
		"expert_data_parallel_group intra_partial_expert_data_parallel_group":                    {Axis: ranktree.ExpertDP, Part: true, Expert: true},
		"efsdp dp_shard_mod_ep dp_modulo_exp dp_modulo_exp_cp ep_dp":                             {Axis: ranktree.ExpertDP, Part: true, Expert: true},
		"expert_tensor_model_pipeline_parallel_group intra_distributed_optimizer_instance_group": {Mixed: true},
		"default_pg default_group default model_parallel_group mp mp_exp":                        {Mixed: true},
		"tp_ep_pp tp_cp tp_dp tp_dp_cp tensor_and_context_parallel_group":                        {Mixed: true},
		"tensor_and_data_parallel_group tensor_and_data_parallel_group_with_cp":                  {Mixed: true},
	} {
		for name := range strings.FieldsSeq(names) {
			m[name] = p
		}
	}
	return m
}()

// variant matches what Megatron-LM appends to the description of a group's copies and levels.
var variant = regexp.MustCompile(`(_l?\d+|_gloo|_ag|_with_gtp_remat|_with_egtp)+$`)

// Describe reads a group's description.
func Describe(description string) Purpose {
	name, mesh := strings.CutPrefix(strings.ToLower(description), "mesh_")
	name, level := strings.CutPrefix(name, "hierarchical_")
	if level && name == "expert_data_parallel_group_l1" || name == "inter_partial_expert_data_parallel_group" {
		// It joins the instances of the optimizer, and all gradients travel on it, not only the experts'.
		return Purpose{Axis: ranktree.DPCP, Part: true, Replicate: true, Loose: true}
	}
	p, ok := purposes[variant.ReplaceAllString(name, "")]
	if ok {
		p.Mesh, p.Part = mesh, p.Part || level
	}
	return p
}
