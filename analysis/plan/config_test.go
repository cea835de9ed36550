package plan

import (
	"strings"
	"testing"
)

const llama = `"model_type": "llama", "num_hidden_layers": 32, "hidden_size": 4096, "num_attention_heads": 32, "intermediate_size": 11008, "vocab_size": 32000`

func TestAConfigsDefaults(t *testing.T) {
	for config, want := range map[string]Model{
		llama + `, "head_dim": null`: {
			Name: "llama", Layers: 32, Hidden: 4096, Vocabulary: 32000, Heads: 32, KVHeads: 32, HeadSize: 128, ValueSize: 128, FeedForward: 11008, Gated: true,
		},
		`"model_type": "gpt2", "n_layer": 12, "n_embd": 768.0, "n_head": "12", "n_inner": null, "vocab_size": 50257`: {
			Name: "gpt2", Layers: 12, Hidden: 768, Vocabulary: 50257, Tied: true, Heads: 12, KVHeads: 12, HeadSize: 64, ValueSize: 64, FeedForward: 3072,
		},
		`"model_type": "qwen2_moe", "num_hidden_layers": 4, "hidden_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2, "intermediate_size": 256,
		"vocab_size": 99, "num_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 32, "shared_expert_intermediate_size": 48, "mlp_only_layers": [0]`: {
			Name: "qwen2_moe", Layers: 4, Hidden: 64, Vocabulary: 99, Heads: 4, KVHeads: 2, HeadSize: 16, ValueSize: 16, FeedForward: 256, Gated: true,
			Experts: 8, ActiveExperts: 2, ExpertSize: 32, SharedSize: 48, DenseLayers: 1,
		},
	} {
		if got, err := parseModel([]byte("{" + config + "}")); got != want || err != nil {
			t.Errorf("got %+v and %v, want %+v", got, err, want)
		}
	}
}

func TestABadConfigIsRefusedByName(t *testing.T) {
	changed := func(old, with string) string { return "{" + strings.Replace(llama, old, with, 1) + "}" }
	for config, says := range map[string]string{
		changed(`"hidden_size": 4096,`, ""):                 "lacks hidden_size",
		changed(`"llama"`, `"mistral"`):                     "lacks num_key_value_heads",
		changed(`"llama"`, `"mixtral"`):                     "num_local_experts, num_experts_per_tok",
		changed(`"llama"`, `"jamba"`):                       `"jamba" is not modelled`,
		changed(`"llama"`, `"llava", "text_config": {}`):    "give its text_config",
		changed(`"model_type": "llama",`, ""):               "lacks model_type",
		changed("4096", "-1"):                               `hidden_size is "-1"`,
		changed("11008", "[1, 2]"):                          "intermediate_size is",
		changed("32000", `32000, "num_key_value_heads": 5`): "5 key-value heads do not divide",
		changed("32,", "100000,"):                           "limit of 4,096",
		"{\n\"a\": 1,\n}":                                   "line 3",
		"[]":                                                "not a JSON object",
	} {
		if _, err := parseModel([]byte(config)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want an error with %q", config, err, says)
		}
	}
}

func FuzzParseModel(f *testing.F) {
	f.Add([]byte("{" + llama + "}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := parseModel(data); err == nil && (m.Layers < 1 || m.HeadSize < 1 || m.Heads%m.KVHeads != 0) {
			t.Errorf("accepted %+v", m)
		}
	})
}
