// Package commrules tells communication kernels from computing ones by their
// names, and by what they were launched in. The rules are data: a built-in list, and any that a user puts before it.
//
// Besides what a rule names, an event communicates if its own name holds all-reduce,
// all-gather, reduce-scatter or all-to-all, or if it was launched inside a collective:
// record_param_comms, c10d::, _c10d_functional::, symm_mem::, or an operator such as
// vllm::all_reduce. That includes a peer copy by the copy engine, there or in a layer of
// Transformer Engine. What packs, unpacks or multiplies stays computing, as do PyTorch's own
// kernels and those that its compiler generates. Where several such events make up one
// collective, their sizes are unknown.
package commrules

import (
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/rankbook/rankbook/analysis/trace"
	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/internal/yamlfile"
)

//go:embed rules.yaml
var builtIn []byte

const formatVersion = 1

// Rules is an ordered list of rules. It is safe to use from several goroutines.
type Rules struct {
	rules []rule
	own   int // how many of the first came from the user
	// verdicts remembers each question's, since all ranks run much the same kernels.
	verdicts sync.Map
}

type rule struct {
	Name       string   `yaml:"name"`
	Contains   []string `yaml:"contains"`
	With       []string `yaml:"with"`
	Collective string   `yaml:"collective"`
	Dimension  string   `yaml:"dimension"`
	Compute    bool     `yaml:"compute"`

	collective trace.Collective
	dimension  trace.Dimension
}

type file struct {
	Version string `yaml:"version"`
	Rules   []rule `yaml:"rules"`
}

// Load returns the rules in the YAML file at path followed by the built-in
// ones, or those alone if path is empty.
func Load(path string) (*Rules, error) {
	rules, err := parse(builtIn)
	if err != nil {
		return nil, fmt.Errorf("built-in communication rules: %w", err)
	}
	if path == "" {
		return &Rules{rules: rules}, nil
	}
	data, err := yamlfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; give a YAML file of communication rules", path, err)
	}
	own, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; write rules as in `rules: [{contains: [my_kernel], collective: all_reduce}]`", path, err)
	}
	return &Rules{rules: append(own, rules...), own: len(own)}, nil
}

// decode reads a mapping into a struct that has the given keys, and refuses others.
func decode(n *yaml.Node, into any, keys ...string) error {
	if n.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: expected keys with values (%s)", n.Line, strings.Join(keys, ", "))
	}
	for pair := range slices.Chunk(n.Content, 2) {
		if key := pair[0]; !slices.Contains(keys, key.Value) && key.Value != "<<" {
			return fmt.Errorf("line %d: field %s is unknown", key.Line, text.Truncate(text.Clean(key.Value), 60))
		}
	}
	return n.Decode(into)
}

// UnmarshalYAML implements yaml.Unmarshaler.
func (r *rule) UnmarshalYAML(n *yaml.Node) error {
	type fields rule // without this method
	return decode(n, (*fields)(r), "name", "contains", "with", "collective", "dimension", "compute")
}

func parse(data []byte) ([]rule, error) {
	roots, err := yamlfile.Documents(data)
	if err != nil {
		return nil, err
	}
	var f file
	for _, root := range roots {
		earlier := f.Rules
		f.Rules = nil
		if err := decode(root, &f, "version", "rules"); err != nil {
			plain := strings.NewReplacer("yaml: ", "", "unmarshal errors:", "", "commrules.", "a ").Replace(err.Error())
			return nil, errors.New(strings.Join(strings.Fields(plain), " "))
		}
		f.Rules = append(earlier, f.Rules...)
	}
	if v, err := strconv.ParseFloat(f.Version, 64); f.Version != "" && (err != nil || v > formatVersion) {
		return nil, fmt.Errorf("the file has version %s, and this rankbook reads version %d", f.Version, formatVersion)
	}
	if len(f.Rules) == 0 {
		return nil, errors.New("the file has no rules")
	}
	for i := range f.Rules {
		if err := f.Rules[i].prepare(); err != nil {
			return nil, fmt.Errorf("rule %d: %w", i+1, err)
		}
	}
	return f.Rules, nil
}

func (r *rule) prepare() error {
	if len(r.Contains) == 0 || slices.Contains(r.Contains, "") || slices.Contains(r.With, "") {
		return errors.New("`contains` must list parts of kernel names, none of them empty")
	}
	for _, parts := range [][]string{r.Contains, r.With} {
		for i := range parts {
			parts[i] = strings.ToLower(parts[i])
		}
	}
	var collectives []trace.Collective
	for c := trace.AllReduce; c <= trace.SendRecv; c++ {
		collectives = append(collectives, c)
	}
	var err error
	if r.collective, err = oneOf("collective", r.Collective, collectives); err != nil {
		return err
	}
	r.dimension, err = oneOf("dimension", r.Dimension, trace.Dimensions())
	return err
}

// oneOf returns the choice with the given name, or the zero value for no name.
func oneOf[T fmt.Stringer](field, name string, choices []T) (zero T, err error) {
	if name == "" {
		return zero, nil
	}
	names := make([]string, len(choices))
	for i, c := range choices {
		if names[i] = c.String(); strings.EqualFold(names[i], name) {
			return c, nil
		}
	}
	return zero, fmt.Errorf("%s %q is not one of %s", field, name, strings.Join(names, ", "))
}

func (r *rule) matches(lower string) bool {
	has := func(part string) bool { return strings.Contains(lower, part) }
	return slices.ContainsFunc(r.Contains, has) && (len(r.With) == 0 || slices.ContainsFunc(r.With, has))
}

// collectiveIn guesses the kind of communication from a kernel's name.
func collectiveIn(lower string) trace.Collective {
	// The arguments of a C++ signature may name anything.
	if cut := strings.IndexByte(strings.ReplaceAll(lower, "(anonymous", "_anonymous"), '('); cut > 0 {
		lower = lower[:cut]
	}
	lower = strings.ReplaceAll(lower, "_", "")
	for _, w := range []struct {
		word       string
		collective trace.Collective
	}{
		{"allreduce", trace.AllReduce}, {"allgather", trace.AllGather}, {"reducescatter", trace.ReduceScatter},
		{"alltoall", trace.AllToAll}, {"sendrecv", trace.SendRecv}, {"broadcast", trace.Broadcast},
		{"barrier", trace.Barrier}, {"reduce", trace.Reduce}, {"gather", trace.Gather}, {"scatter", trace.Scatter},
		{"send", trace.Send}, {"recv", trace.Recv}, {"receive", trace.Recv},
	} {
		if strings.Contains(lower, w.word) {
			return w.collective
		}
	}
	return trace.UnknownCollective
}
