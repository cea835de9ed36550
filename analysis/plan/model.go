package plan

import (
	"cmp"
	"fmt"

	"github.com/rankbook/rankbook/internal/text"
)

// Model holds the sizes of a decoder-only transformer. ReadModel fills it from a Hugging Face config.json.
type Model struct {
	// Name is the architecture, such as "llama".
	Name       string `json:"name"`
	Layers     int    `json:"layers"`
	Hidden     int    `json:"hidden"`
	Vocabulary int    `json:"vocabulary"`
	// Tied says that the output layer shares the embedding's weights.
	Tied bool `json:"tied"`

	// Heads counts the query heads. KVHeads defaults to that, and HeadSize to Hidden / Heads.
	Heads    int `json:"heads"`
	KVHeads  int `json:"kv_heads"`
	HeadSize int `json:"head_size"`
	// KVRank above zero makes the attention latent. HeadSize then includes RopeSize,
	// and QueryRank is zero where queries are not compressed.
	KVRank    int `json:"kv_rank"`
	QueryRank int `json:"query_rank"`
	RopeSize  int `json:"rope_size"`
	ValueSize int `json:"value_size"`

	// FeedForward is the inner size of a dense layer. Gated says that it has three matrices, not two.
	FeedForward int  `json:"feed_forward"`
	Gated       bool `json:"gated"`

	// Each token passes ActiveExperts of Experts, of inner size ExpertSize, and
	// shared experts of SharedSize in all. DenseLayers of the layers have none.
	Experts       int `json:"experts"`
	ActiveExperts int `json:"active_experts"`
	ExpertSize    int `json:"expert_size"`
	SharedSize    int `json:"shared_size"`
	DenseLayers   int `json:"dense_layers"`
}

// The limits are far above any model, and keep a search short and every product finite.
const mostLayers, largestSize = 4096, 1 << 24

// Complete returns the model with its defaults filled in, or an error for a size that is missing or not possible.
func (m Model) Complete() (Model, error) {
	type size struct {
		name         string
		value, least int
	}
	sizes := []size{
		{"the number of layers", m.Layers, 1}, {"the hidden size", m.Hidden, 1}, {"the number of heads", m.Heads, 1},
		{"the vocabulary", m.Vocabulary, 0}, {"the number of key-value heads", m.KVHeads, 0}, {"the head size", m.HeadSize, 0},
		{"the key-value rank", m.KVRank, 0}, {"the query rank", m.QueryRank, 0}, {"the rotary size", m.RopeSize, 0},
		{"the value size", m.ValueSize, 0}, {"the number of experts", m.Experts, 0}, {"the shared experts' size", m.SharedSize, 0},
		{"the number of dense layers", m.DenseLayers, 0},
	}
	if m.Experts > 0 {
		sizes = append(sizes, size{"the number of active experts", m.ActiveExperts, 1}, size{"an expert's size", m.ExpertSize, 1})
	}
	if m.Experts == 0 || m.DenseLayers > 0 {
		sizes = append(sizes, size{"the feed-forward size", m.FeedForward, 1})
	}
	for _, s := range sizes {
		if s.value < s.least || s.value > largestSize {
			return m, fmt.Errorf("%s is %d; give one from %d to %s", s.name, s.value, s.least, text.Integer(largestSize))
		}
	}
	m.KVHeads, m.HeadSize = cmp.Or(m.KVHeads, m.Heads), cmp.Or(m.HeadSize, m.Hidden/m.Heads)
	m.ValueSize = cmp.Or(m.ValueSize, m.HeadSize)
	switch {
	case m.Layers > mostLayers:
		return m, fmt.Errorf("%s layers are more than the limit of %s", text.Integer(int64(m.Layers)), text.Integer(mostLayers))
	case m.HeadSize <= m.RopeSize:
		return m, fmt.Errorf("%d heads leave no room in a hidden size of %d; check both, or give the head size", m.Heads, m.Hidden)
	case m.Heads%m.KVHeads != 0:
		return m, fmt.Errorf("%d key-value heads do not divide %d attention heads; check both", m.KVHeads, m.Heads)
	case m.ActiveExperts > m.Experts:
		return m, fmt.Errorf("each token cannot pass %d of %d experts; check both", m.ActiveExperts, m.Experts)
	case m.DenseLayers > m.Layers:
		return m, fmt.Errorf("%d of %d layers cannot be dense; check both", m.DenseLayers, m.Layers)
	}
	return m, nil
}
