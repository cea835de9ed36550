package bounds

import (
	_ "embed"
	"strings"
	"sync"

	"github.com/rankbook/rankbook/analysis/roofline"
	"github.com/rankbook/rankbook/analysis/trace"
)

// guess is what a name suggests. The zero value suggests nothing.
type guess struct {
	family    roofline.Family
	bound     roofline.Bound
	precision trace.DType // of a matrix kernel's arithmetic
	element   trace.DType // of any other kernel's data
}

// or fills in a guess that suggests no family from another.
func (g guess) or(other *guess) guess {
	if g.family == "" {
		g.family, g.bound = other.family, other.bound
	}
	return g
}

//go:embed names.txt
var namesFile string

// rule says what a name means if it matches any of the patterns. The top of
// names.txt gives their syntax. They are not regular expressions, which take
// too long on the kilobyte names of templated kernels.
type rule struct {
	means    guess
	patterns [][]string // each is fragments that must all be there
}

type ruleSet struct{ families, precisions, elements []rule }

var rules = sync.OnceValue(func() (set ruleSet) {
	var current *rule
	for line := range strings.Lines(namesFile) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		switch {
		case len(words) == 0:
		case line[0] == ' ':
			for _, pattern := range words {
				current.patterns = append(current.patterns, strings.Split(pattern, "+"))
			}
		case words[0] == "precision":
			set.precisions = append(set.precisions, rule{means: guess{precision: named(words[1], trace.Complex128)}})
			current = &set.precisions[len(set.precisions)-1]
		case words[0] == "element":
			set.elements = append(set.elements, rule{means: guess{element: named(words[1], trace.Complex128)}})
			current = &set.elements[len(set.elements)-1]
		default:
			set.families = append(set.families, rule{means: guess{family: roofline.Family(words[0]), bound: named(words[1], roofline.GP)}})
			current = &set.families[len(set.families)-1]
		}
	}
	return set
})

// named returns the value of an enumeration, up to last, that has the name.
func named[T interface {
	~uint8
	String() string
}](name string, last T) T {
	for v := range last + 1 {
		if v.String() == name {
			return v
		}
	}
	panic("names.txt: unknown word " + name) // the file is part of the program
}

func (c *Analyzer) guess(name string) *guess {
	g, ok := c.names.Load(name)
	if !ok {
		g, _ = c.names.LoadOrStore(name, new(guessFrom(name)))
	}
	return g.(*guess)
}

// guessFrom tries a function's own name before its template arguments, which
// often mention other things than the kernel does.
func guessFrom(name string) guess {
	whole := strings.ReplaceAll(strings.ToLower(name[:min(len(name), 2000)]), "(anonymous namespace)::", "")
	whole = strings.TrimPrefix(whole, "void ")
	own := whole
	if i := strings.IndexAny(whole, "<("); i > 0 {
		own = whole[:i]
	} else if strings.HasPrefix(whole, "aclnn") { // the host's call, and last the operator that ran
		own = whole[strings.LastIndexByte(whole, '_')+1:]
	}
	g := firstMatch(rules().families, own)
	if g.family == "" && own != whole {
		g = firstMatch(rules().families, whole)
	}
	if g.family == "" || g.family.Matrix() {
		g.precision = firstMatch(rules().precisions, whole).precision
	} else {
		g.element = firstMatch(rules().elements, whole).element
	}
	return g
}

func firstMatch(rules []rule, name string) guess {
	for _, r := range rules {
	patterns:
		for _, fragments := range r.patterns {
			for _, f := range fragments {
				if !contains(name, f) {
					continue patterns
				}
			}
			return r.means
		}
	}
	return guess{}
}

func contains(name, fragment string) bool {
	switch fragment[0] {
	case '^':
		return strings.HasPrefix(name, fragment[1:])
	case '=':
		return containsWord(name, fragment[1:])
	}
	return strings.Contains(name, fragment)
}

func containsWord(name, word string) bool {
	letter := func(i int) bool { return i >= 0 && i < len(name) && name[i] >= 'a' && name[i] <= 'z' }
	for from := 0; ; {
		i := strings.Index(name[from:], word)
		if i < 0 {
			return false
		}
		if from += i + 1; !letter(from-2) && !letter(from-1+len(word)) {
			return true
		}
	}
}
