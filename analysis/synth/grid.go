package synth

import (
	"fmt"
	"strconv"
)

// groupKind is what a process group is for.
type groupKind uint8

const (
	groupWorld groupKind = iota
	groupDP              // replicas alone; listed in the files, but idle
	groupShard           // dp x cp: the ranks that shard the ordinary parameters
	groupReplicate
	groupCP
	groupModel
	groupTP
	groupPP
	groupEmbedding
	groupEP
	groupExpertShard
	groupETP // only where experts are folded; otherwise they use the tp group
	groupKinds
)

// groupNames holds each kind's description in Megatron-LM, in a device mesh and on Ascend.
var groupNames = [groupKinds]struct{ megatron, mesh, ascend string }{
	groupWorld:       {"default_pg", "default_pg", "default_group"},
	groupDP:          {"DATA_PARALLEL_GROUP", "mesh_dp_shard", "dp"},
	groupShard:       {"DATA_PARALLEL_GROUP_WITH_CP", "mesh_dp_shard_cp", "dp_cp"},
	groupReplicate:   {"", "mesh_dp_replicate", "inter_dp_cp"},
	groupCP:          {"CONTEXT_PARALLEL_GROUP", "mesh_cp", "cp"},
	groupModel:       {"MODEL_PARALLEL_GROUP", "", "mp"},
	groupTP:          {"TENSOR_MODEL_PARALLEL_GROUP", "mesh_tp", "tp"},
	groupPP:          {"PIPELINE_MODEL_PARALLEL_GROUP", "mesh_pp", "pp"},
	groupEmbedding:   {"EMBEDDING_GROUP", "", "embd"},
	groupEP:          {"EXPERT_MODEL_PARALLEL_GROUP", "mesh_ep", "exp"},
	groupExpertShard: {"EXPERT_DATA_PARALLEL_GROUP", "mesh_dp_shard_mod_ep", "dp_modulo_exp_cp"},
	groupETP:         {"EXPERT_TENSOR_PARALLEL_GROUP", "mesh_etp", "ep_tp"},
}

type group struct {
	kind    groupKind
	number  int // counts the groups of the job, in the order of their making
	members []int
}

// coords is a rank's place. The experts' grid, of etp, ep and edp, lies over tp, cp and dp.
type coords struct{ tp, cp, dp, pp, etp, ep, edp int }

// A grid lays the ranks out and knows their groups.
type grid struct {
	cfg    *Config
	groups [][groupKinds]*group // by rank; nil where the rank has none of that kind
}

func newGrid(cfg *Config) *grid {
	g := &grid{cfg: cfg, groups: make([][groupKinds]*group, cfg.world())}
	number := 0
	for kind := range groupKinds {
		byKey := map[[4]int]*group{}
		for rank := range g.groups {
			key, member := g.key(kind, g.at(rank))
			if !member {
				continue
			}
			if byKey[key] == nil {
				// Ascend's operation names tell groups apart by three digits of a hash.
				// Numbers are skipped so that no two groups of one rank share them.
				for cfg.Format == Ascend && hcclHash(hcclName(number))%1000%uint64(groupKinds) != uint64(kind) {
					number++
				}
				byKey[key] = &group{kind: kind, number: number}
				number++
			}
			byKey[key].members = append(byKey[key].members, rank)
			g.groups[rank][kind] = byKey[key]
		}
	}
	return g
}

func (g *grid) at(rank int) coords {
	c := g.cfg
	at := coords{tp: rank % c.TP, cp: rank / c.TP % c.CP}
	if rest := rank / (c.TP * c.CP); c.Order == orderDPFirst {
		at.dp, at.pp = rest%c.DP, rest/c.DP
	} else {
		at.pp, at.dp = rest%c.PP, rest/c.PP
	}
	inStage := at.tp + c.TP*(at.cp+c.CP*at.dp)
	at.etp, at.ep, at.edp = inStage%c.ETP, inStage/c.ETP%c.EP, inStage/c.ETP/c.EP
	return at
}

// key returns what the members of one group of a kind have in common, and whether a rank there has such a group.
func (g *grid) key(kind groupKind, at coords) (key [4]int, member bool) {
	c := g.cfg
	shards := c.DP / c.Replicate
	replica := at.dp / shards
	// Megatron-LM makes every group, even of one rank. A mesh has only the dimensions above 1.
	made := func(size int) bool { return !c.FSDP || size > 1 }
	switch kind {
	case groupDP:
		return [4]int{at.tp, at.cp, at.pp, replica}, !c.FSDP || c.CP > 1 && shards > 1
	case groupShard:
		return [4]int{at.tp, at.pp, replica}, made(shards * c.CP)
	case groupReplicate:
		return [4]int{at.tp, at.cp, at.pp, at.dp % shards}, c.Replicate > 1
	case groupCP:
		return [4]int{at.tp, at.dp, at.pp}, made(c.CP)
	case groupModel:
		return [4]int{at.cp, at.dp}, !c.FSDP
	case groupTP:
		return [4]int{at.cp, at.dp, at.pp}, made(c.TP)
	case groupPP:
		return [4]int{at.tp, at.cp, at.dp}, made(c.PP)
	case groupEmbedding:
		return [4]int{at.tp, at.cp, at.dp}, !c.FSDP && c.PP > 1 && (at.pp == 0 || at.pp == c.PP-1)
	case groupEP:
		return [4]int{at.etp, at.pp, at.edp}, c.EP > 1
	case groupExpertShard:
		return [4]int{at.etp, at.pp, at.ep, replica}, c.EP > 1 && made(c.expertRanks()/c.EP)
	case groupETP:
		return [4]int{at.pp, at.ep, at.edp}, c.ETP != c.TP && made(c.ETP)
	}
	return key, true
}

// size is the number of members of every group of a kind.
func (g *grid) size(kind groupKind) int {
	if first := g.groups[0][kind]; first != nil {
		return len(first.members)
	}
	return 1
}

// dimension names the dimension that a kind of group's communication belongs to.
func (g *grid) dimension(kind groupKind) string {
	switch c := g.cfg; kind {
	case groupDP, groupShard, groupReplicate, groupExpertShard:
		return "dp"
	case groupCP:
		return "cp"
	case groupTP, groupETP:
		return "tp"
	case groupPP, groupEmbedding:
		return "pp"
	case groupEP:
		return "ep"
	case groupModel:
		if c.world() == c.TP {
			return "tp"
		}
		if c.world() == c.PP {
			return "pp"
		}
	}
	return "other"
}

// description is what the files say that a kind of group is for.
func (g *grid) description(kind groupKind) string {
	switch names := groupNames[kind]; {
	case g.cfg.Format == Ascend && kind == groupShard && g.cfg.Replicate > 1:
		return "intra_dp_cp"
	case g.cfg.Format == Ascend:
		return names.ascend
	case !g.cfg.FSDP:
		return names.megatron
	case kind == groupShard && g.cfg.CP == 1:
		return groupNames[groupDP].mesh
	default:
		return names.mesh
	}
}

func (g *grid) node(rank int) int { return rank / g.cfg.DevicesPerNode }

func (g *grid) host(rank int) string { return fmt.Sprintf("synthetic-node%03d", g.node(rank)) }

func hcclName(number int) string { return "group_name_" + strconv.Itoa(number) }

// hcclHash is the number by which Ascend's files refer to a communicator.
func hcclHash(name string) uint64 {
	var high, low uint32
	for _, c := range []byte(name) {
		high, low = 29*high+uint32(c), 131*low+uint32(c)
	}
	return uint64(high)<<32 | uint64(low)
}
