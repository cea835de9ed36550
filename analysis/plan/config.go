package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rankbook/rankbook/internal/text"
)

// traits is what an architecture's config.json leaves unsaid.
type traits uint8

const (
	ungated   traits = 1 << iota // two feed-forward matrices, not three
	tied                         // unless the file says otherwise
	ungrouped                    // without num_key_value_heads, each head has its own keys
	fourfold                     // without a feed-forward size, it is four times the hidden size
	experts
	latent
)

// architectures lists the values of model_type whose layers are attention and a
// feed-forward block and nothing else of any size. A likeness of keys is not
// enough: hybrids with state-space layers have all of Llama's.
func architectures() map[string]traits {
	all := map[string]traits{}
	for names, t := range map[string]traits{
		"llama phi3 olmo olmo2 olmo3 granite internlm2 baichuan": ungrouped,
		"mistral ministral qwen2 qwen3 stablelm glm glm4":        0,
		"gemma gemma2 gemma3_text smollm3":                       tied,
		"cohere cohere2":                                         tied | ungrouped,
		"gpt_neox phi nemotron":                                  ungated | ungrouped,
		"gptj":                                                   ungated | ungrouped | fourfold,
		"gpt2 opt bloom":                                         ungated | ungrouped | fourfold | tied,
		"starcoder2":                                             ungated | tied,
		"mixtral qwen2_moe qwen3_moe phimoe glm4_moe gpt_oss": experts,
		"olmoe granitemoe deepseek":                           experts | ungrouped,
		"deepseek_v2 deepseek_v3 kimi_k2":                     experts | latent | ungrouped,
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = t
		}
	}
	return all
}

// ReadModel reads a Hugging Face config.json. An error names the size that it
// lacks, or the architecture if that is not modelled.
func ReadModel(path string) (Model, error) {
	f, err := os.Open(path)
	if err != nil {
		return Model{}, fmt.Errorf("cannot read the model's config.json: %w", err)
	}
	defer f.Close()
	const largest = 16 << 20
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(f, largest+1), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return Model{}, fmt.Errorf("cannot read the model's config.json: %w", err)
	}
	if len(data) > largest {
		return Model{}, fmt.Errorf("%s is over 16 MiB, so it is not a model's config.json", path)
	}
	m, err := parseModel(data)
	if err != nil {
		return Model{}, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// config is the keys of a config.json. It gathers what is wrong, so that one error names every size that is missing.
type config struct {
	keys    map[string]json.RawMessage
	missing []string
	err     error
}

func parseModel(data []byte) (Model, error) {
	var c config
	if err := json.Unmarshal(data, &c.keys); err != nil {
		if syntax := new(json.SyntaxError); errors.As(err, &syntax) {
			return Model{}, fmt.Errorf("line %d: %w; give the config.json of a Hugging Face model", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
		}
		return Model{}, errors.New("it is not a JSON object; give the config.json of a Hugging Face model")
	}
	name, t, err := c.architecture()
	if err != nil {
		return Model{}, err
	}
	m := Model{
		Name: name, Gated: t&ungated == 0, Tied: t&tied != 0,
		Layers: c.size(true, "num_hidden_layers", "n_layer"), Hidden: c.size(true, "hidden_size", "n_embd", "n_embed"),
		Heads: c.size(true, "num_attention_heads", "n_head"), KVHeads: c.size(t&ungrouped == 0, "num_key_value_heads"),
		HeadSize: c.size(false, "head_dim"), Vocabulary: c.size(true, "vocab_size"),
		FeedForward: c.size(t&fourfold == 0, "intermediate_size", "n_inner", "ffn_dim"),
	}
	m.FeedForward = cmp.Or(m.FeedForward, 4*m.Hidden)
	if raw, ok := c.value("tie_word_embeddings"); ok {
		if m.Tied, err = strconv.ParseBool(raw); err != nil {
			return Model{}, fmt.Errorf("tie_word_embeddings is %q; give true or false", text.Truncate(raw, 40))
		}
	}
	if t&latent != 0 {
		m.KVRank, m.QueryRank, m.RopeSize = c.size(true, "kv_lora_rank"), c.size(false, "q_lora_rank"), c.size(true, "qk_rope_head_dim")
		m.HeadSize, m.ValueSize, m.KVHeads = c.size(true, "qk_nope_head_dim")+m.RopeSize, c.size(true, "v_head_dim"), m.Heads
	}
	counts := []string{"num_local_experts", "num_experts", "n_routed_experts"}
	if t&experts != 0 || c.size(false, counts...) > 1 {
		c.readExperts(&m, counts)
	}
	switch {
	case c.err != nil:
		return Model{}, c.err
	case len(c.missing) > 0:
		return Model{}, fmt.Errorf("it lacks %s, which a %s model needs; add it from the model's own config.json", strings.Join(c.missing, ", "), name)
	}
	return m.Complete()
}

func (c *config) readExperts(m *Model, counts []string) {
	m.Experts, m.ActiveExperts = c.size(true, counts...), c.size(true, "num_experts_per_tok", "experts_per_token")
	// These families' experts are far smaller than their dense layers, so one size cannot stand in for the other.
	ownSize := slices.ContainsFunc([]string{"qwen", "deepseek", "kimi", "glm"}, func(family string) bool { return strings.HasPrefix(m.Name, family) })
	m.ExpertSize = cmp.Or(c.size(ownSize, "moe_intermediate_size"), m.FeedForward)
	m.SharedSize = cmp.Or(c.size(false, "shared_expert_intermediate_size"), c.size(false, "n_shared_experts")*m.ExpertSize)
	var listed []int
	_ = json.Unmarshal(c.keys["mlp_only_layers"], &listed) // most files have no such list
	first, every, step := c.size(false, "first_k_dense_replace"), max(1, c.size(false, "moe_layer_freq")), max(1, c.size(false, "decoder_sparse_step"))
	for layer := range min(m.Layers, mostLayers) {
		if layer < first || layer%every != 0 || (layer+1)%step != 0 || slices.Contains(listed, layer) {
			m.DenseLayers++
		}
	}
}

func (c *config) architecture() (string, traits, error) {
	known := architectures()
	name, ok := c.value("model_type")
	if !ok {
		return "", 0, errors.New(`it lacks model_type, which names the architecture; add it, as in "model_type": "llama"`)
	}
	if t, ok := known[strings.ToLower(name)]; ok {
		return strings.ToLower(name), t, nil
	}
	remedy := "those that are: " + strings.Join(slices.Sorted(maps.Keys(known)), ", ")
	if _, ok := c.value("text_config"); ok {
		remedy = "to plan for its language model alone, give its text_config as a file of its own"
	}
	return "", 0, fmt.Errorf("the architecture %q is not modelled; %s", text.Truncate(name, 60), remedy)
}

// value returns a key's value without quotes. Null counts as absent.
func (c *config) value(key string) (string, bool) {
	raw := strings.TrimSpace(strings.Trim(string(c.keys[key]), `"`))
	return raw, raw != "" && raw != "null"
}

// size returns the first of the keys that the file has, or 0.
func (c *config) size(needed bool, keys ...string) int {
	for _, key := range keys {
		raw, ok := c.value(key)
		if !ok {
			continue
		}
		f, err := strconv.ParseFloat(raw, 64)
		if err == nil && f == math.Trunc(f) && f <= largestSize && (f > 0 || f == 0 && !needed) {
			return int(f)
		}
		c.err = cmp.Or(c.err, fmt.Errorf("%s is %q; give a whole number from 1 to %s", key, text.Truncate(raw, 40), text.Integer(largestSize)))
		return 0
	}
	if needed {
		c.missing = append(c.missing, keys[0])
	}
	return 0
}
