package device

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/rankbook/rankbook/internal/text"
	"github.com/rankbook/rankbook/internal/yamlfile"
)

// fileVersion is the version of the device file's format.
const fileVersion = 1

// The units of a device file.
const (
	tera = 1e12
	giga = 1e9
	gibi = 1 << 30
)

// Parse reads a device file. An error begins with file, and names the line and the key.
func Parse(file string, data []byte) (*Profile, error) {
	roots, err := yamlfile.Documents(data)
	if syntax, ok := errors.AsType[*yamlfile.SyntaxError](err); ok && syntax.Line > 0 {
		return nil, fmt.Errorf("%s:%d: not valid YAML: %s", file, syntax.Line, syntax.Cause)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", file, err)
	case len(roots) == 0:
		return nil, fmt.Errorf("%s: the file is empty; 'rankbook devices H100 --yaml' prints one to start from", file)
	case len(roots) > 1:
		return nil, fmt.Errorf("%s:%d: a second YAML document begins here; keep one device in a file", file, roots[1].Line)
	}
	r := reader{file: file, bases: catalogue()}
	p := r.profile(roots[0])
	if r.err != nil {
		return nil, r.err
	}
	return p, nil
}

// reader walks the YAML tree itself, since only the tree knows each value's
// line. It keeps the first error, and is harmless to go on calling after one.
type reader struct {
	file    string
	bases   []*Profile
	builtIn bool
	err     error
}

// value is a node with the path of keys that leads to it.
type value struct {
	*yaml.Node
	key string
}

func (r *reader) fail(v value, format string, args ...any) {
	if r.err == nil {
		where := fmt.Sprintf("%s:%d", r.file, v.Line)
		if v.key != "" {
			where += ": " + text.Truncate(text.Clean(v.key), 60)
		}
		r.err = fmt.Errorf("%s: %s", where, fmt.Sprintf(format, args...))
	}
}

func follow(n *yaml.Node, key string) value { return value{yamlfile.Resolve(n), key} }

// fields returns a mapping's values by key, refusing keys that are not allowed or come twice.
func (r *reader) fields(v value, allowed ...string) map[string]value {
	if v.Kind != yaml.MappingNode {
		r.fail(v, "expected keys with values (%s), not %s", strings.Join(allowed, ", "), describe(v))
		return nil
	}
	found := make(map[string]value, len(v.Content)/2)
	for i := 0; i+1 < len(v.Content); i += 2 {
		name := v.Content[i].Value
		key := value{v.Content[i], strings.TrimPrefix(v.key+"."+name, ".")}
		if first, twice := found[name]; twice {
			r.fail(key, "given twice, first on line %d; remove one", first.Line)
		} else if !slices.Contains(allowed, name) {
			r.fail(key, "unknown key; the nearest is %s (the keys here are %s)", nearest(name, allowed)[0], strings.Join(allowed, ", "))
		}
		found[name] = follow(v.Content[i+1], key.key)
	}
	return found
}

func (r *reader) items(v value) []value {
	if v.Kind != yaml.SequenceNode {
		r.fail(v, "expected a list, not %s", describe(v))
		return nil
	}
	items := make([]value, len(v.Content))
	for i, n := range v.Content {
		items[i] = follow(n, v.key+"["+strconv.Itoa(i)+"]")
	}
	return items
}

func describe(v value) string {
	switch {
	case v.Kind == yaml.MappingNode:
		return "keys with values"
	case v.Kind == yaml.SequenceNode:
		return "a list"
	case v.Tag == "!!null":
		return "nothing"
	}
	return strconv.Quote(text.Truncate(text.Clean(v.Value), 40))
}

func (r *reader) text(v value) string {
	if v.Kind != yaml.ScalarNode || v.Tag == "!!null" {
		r.fail(v, "expected text, not %s", describe(v))
	}
	return text.Clean(strings.Join(strings.Fields(v.Value), " "))
}

func (r *reader) texts(v value) []string {
	var list []string
	for _, item := range r.items(v) {
		list = append(list, r.text(item))
	}
	return list
}

// number reads a figure within limits that are wide, but catch one given in the wrong unit.
func (r *reader) number(v value, low, high float64, unit string) float64 {
	f, err := strconv.ParseFloat(v.Value, 64)
	if v.Kind != yaml.ScalarNode || err != nil || !(f >= low && f <= high) {
		r.fail(v, "expected %s from %s to %s, not %s", unit, plain(low), plain(high), describe(v))
		return low
	}
	return f
}

func plain(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }

func (r *reader) whole(v value, low, high float64) int {
	f := r.number(v, low, high, "a whole number")
	if f != math.Trunc(f) {
		r.fail(v, "expected a whole number, not %s", describe(v))
	}
	return int(f)
}

func (r *reader) bandwidth(v value) float64 {
	return math.Round(r.number(v, 0.001, 1e6, "a number of GB/s") * giga)
}

func (r *reader) share(v value) float64 { return r.number(v, 0.001, 1, "a share") }

func (r *reader) micros(v value) time.Duration {
	return time.Duration(math.Round(r.number(v, 0, 1e6, "a number of microseconds") * 1e3))
}

// set stores the field with that key, if it was given.
func set[T any](fields map[string]value, key string, to *T, read func(value) T) {
	if v, ok := fields[key]; ok {
		*to = read(v)
	}
}
