// Package batch reads the ranges that inference servers put around each step
// of their engine, whose names give the step's requests and tokens.
package batch

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Kind is what a step does for its requests.
type Kind uint8

// The kinds, in the order in which results show them.
const (
	None    Kind = iota // no engine step
	Prefill             // reads prompts
	Mixed
	Decode // adds to answers
	Idle   // keeps in step with other ranks, with no request of its own
	Other  // a mode that rankbook does not know
	Kinds
)

func (k Kind) String() string {
	return [Kinds]string{"", "prefill", "mixed", "decode", "idle", "other"}[k]
}

// Batch is what one engine step worked on. Zero counts were not stated.
type Batch struct {
	Kind     Kind
	Requests int
	// Tokens counts those that go through the model, and Context those that attention may read.
	Tokens, Context int
}

// vllmRange matches "execute_context_1(888)_generation_3(3)" and the detailed
// "execute_891_context_1(sq888sk900…)_generation_3(sq3sk70…)".
var vllmRange = sync.OnceValue(func() *regexp.Regexp {
	const part = `(\d{1,9})\((?:sq)?(\d{1,9})(?:sk(\d{1,15}))?(?:[a-z_]\w*)?\)`
	return regexp.MustCompile(`^execute_(?:\d+_)?context_` + part + `_generation_` + part)
})

// Parse reads a range's name. It returns the zero Batch for one that is no engine step.
func Parse(name string) Batch {
	if inner, ok := strings.CutPrefix(name, "step["); ok && strings.HasSuffix(inner, "]") {
		return parseSGLang(strings.Fields(strings.TrimSuffix(inner, "]")))
	}
	if !strings.HasPrefix(name, "execute_") {
		return Batch{}
	}
	m := vllmRange().FindStringSubmatch(name)
	if m == nil {
		if strings.Contains(name, "context_") && strings.Contains(name, "_generation_") || strings.HasPrefix(name, "execute_new_") {
			return Batch{Kind: Other}
		}
		return Batch{}
	}
	prompts, answers := count(m[1]), count(m[4])
	return Batch{Kind: kindOf(prompts, answers), Requests: prompts + answers, Tokens: count(m[2]) + count(m[5]), Context: count(m[3]) + count(m[6])}
}

func count(digits string) int {
	n, err := strconv.ParseUint(digits, 10, 50)
	if err != nil {
		return 0
	}
	return int(n)
}

func kindOf(prompts, answers int) Kind {
	switch {
	case prompts > 0 && answers > 0:
		return Mixed
	case prompts > 0:
		return Prefill
	case answers > 0:
		return Decode
	}
	return Idle
}

// parseSGLang reads a mode and its counts, as in "EXTEND bs=15 toks=15360".
func parseSGLang(words []string) Batch {
	if len(words) < 2 || !strings.HasPrefix(words[1], "bs=") || strings.HasPrefix(words[0], "DRAFT") { // a draft model's pass is part of a step
		return Batch{}
	}
	stated := map[string]int{}
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(word, "=")
		stated[key] = count(value)
	}
	b := Batch{Kind: Other, Requests: stated["bs"], Tokens: max(stated["toks"], stated["c_sq"]+stated["g_sq"]), Context: stated["c_sk"] + stated["g_sk"]}
	switch words[0] {
	case "DECODE":
		b.Kind, b.Tokens = Decode, max(b.Tokens, b.Requests)
	case "TARGET_VERIFY": // several drafted tokens for each request
		b.Kind = Decode
	case "EXTEND", "SPLIT_PREFILL":
		b.Kind = Prefill
	case "MIXED":
		if b.Kind = Mixed; stated["c"]+stated["g"] > 0 {
			b.Kind = kindOf(stated["c"], stated["g"])
		}
	case "IDLE":
		b.Kind = Idle
	}
	return b
}
