package kernel

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankbook/rankbook/kernel/internal/cell"
	"github.com/rankbook/rankbook/kernel/internal/ipynb"
	"github.com/rankbook/rankbook/kernel/internal/session"
)

// These tags are papermill's, so that a notebook works with either tool.
const (
	parametersTag = "parameters"
	injectedTag   = "injected-parameters"
)

// placeParameters adds an empty cell after each that declares parameters. It is
// filled in when its turn comes, and their types are known.
func (r *run) placeParameters() error {
	if len(r.Parameters) == 0 {
		return nil
	}
	cells := slices.DeleteFunc(r.notebook.Cells, func(c *ipynb.Cell) bool { return c.HasTag(injectedTag) })
	after := map[int][]string{}
	for _, name := range slices.Sorted(maps.Keys(r.Parameters)) {
		i, err := declaringCell(cells, name)
		if err != nil {
			return err
		}
		after[i] = append(after[i], name)
	}
	r.injected = map[*ipynb.Cell][]string{}
	for _, i := range slices.Backward(slices.Sorted(maps.Keys(after))) {
		c := &ipynb.Cell{Type: "code", Metadata: ipynb.Object{"tags": json.RawMessage(`["` + injectedTag + `"]`)}}
		if r.notebook.Minor >= 5 {
			c.ID = fmt.Sprintf("%s-%d", injectedTag, i+1)
		}
		c.Clear()
		cells, r.injected[c] = slices.Insert(cells, i+1, c), after[i]
	}
	r.notebook.Cells = cells
	return nil
}

// declaringCell returns the index of the cell after which a parameter is set, or
// -1 for one that the notebook uses and leaves to its caller to declare.
func declaringCell(cells []*ipynb.Cell, name string) (int, error) {
	if !token.IsIdentifier(name) || name == "_" {
		return 0, fmt.Errorf("%q is not a name that a parameter can have", name)
	}
	var offered []string
	untagged, used := -1, false
	for i, c := range cells {
		if c.Type != "code" {
			continue
		}
		names := cell.Settings(string(c.Source))
		switch declares := slices.Contains(names, name); {
		case c.HasTag(parametersTag) && declares:
			return i, nil
		case c.HasTag(parametersTag):
			offered = append(offered, names...)
		case declares && untagged < 0:
			untagged = i
		}
		used = used || cell.Uses(string(c.Source), name) > 0
	}
	switch {
	case len(offered) > 0 && (untagged >= 0 || !used):
		return 0, fmt.Errorf("it has no parameter %s; it has %s", name, strings.Join(offered, ", "))
	case !used:
		return 0, fmt.Errorf("it has no parameter %s; declare it in a cell tagged %q", name, parametersTag)
	case untagged >= 0 && cell.Uses(string(cells[untagged].Source), name) > 1:
		return 0, fmt.Errorf("%s is used in the cell that declares it, before it could be set; declare it in an earlier cell, tagged %q", name, parametersTag)
	}
	return untagged, nil
}

// assignments returns the code that sets parameters.
func (r *run) assignments(s *session.Session, names []string) (string, error) {
	lines := []string{"// Parameters given to rankbook run."}
	for _, name := range names {
		value, obj := r.Parameters[name], s.Lookup(name)
		t, left := guessType(value), name+" :="
		if obj != nil {
			t, left = obj.Type(), name+" ="
		}
		if _, isConst := obj.(*types.Const); isConst {
			if left = "const " + name + " ="; types.Default(t) == t {
				left = "const " + name + " " + cell.TypeName(t) + " ="
			}
		}
		right, err := r.literal(types.Default(t), value)
		if err != nil {
			return "", fmt.Errorf("parameter %s is of type %s, and %q is not %w", name, cell.TypeName(types.Default(t)), value, err)
		}
		lines = append(lines, left+" "+right)
	}
	return strings.Join(lines, "\n"), nil
}

func guessType(value string) types.Type {
	if n, err := strconv.Atoi(value); err == nil && strconv.Itoa(n) == value {
		return types.Typ[types.Int]
	}
	if _, err := strconv.ParseFloat(value, 64); err == nil && strings.Contains(value, ".") {
		return types.Typ[types.Float64]
	}
	if value == "true" || value == "false" {
		return types.Typ[types.Bool]
	}
	return types.Typ[types.String]
}

// literal writes a value as Go of type t. Its error says what the value should be.
func (r *run) literal(t types.Type, value string) (string, error) {
	if t.String() == "time.Duration" {
		d, err := time.ParseDuration(value)
		if err != nil {
			return "", errors.New("a duration such as 1.5s")
		}
		return fmt.Sprintf("%d /* %v */", d, d), nil
	}
	switch u := t.Underlying().(type) {
	case *types.Basic:
		return r.basicLiteral(u, value)
	case *types.Slice:
		if _, basic := u.Elem().Underlying().(*types.Basic); basic {
			var elements []string
			for element := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' }) {
				text, err := r.literal(u.Elem(), strings.TrimSpace(element))
				if err != nil {
					return "", fmt.Errorf("a list, with commas, in which each is %w", err)
				}
				elements = append(elements, text)
			}
			return cell.TypeName(t) + "{" + strings.Join(elements, ", ") + "}", nil
		}
	}
	if _, err := parser.ParseExpr(value); err != nil {
		return "", errors.New("a Go expression")
	}
	return value, nil
}

func (r *run) basicLiteral(t *types.Basic, value string) (string, error) {
	switch info := t.Info(); {
	case info&types.IsString != 0:
		return strconv.Quote(r.fromCaller(value)), nil
	case info&types.IsBoolean != 0:
		b, err := strconv.ParseBool(value)
		if err != nil {
			return "", errors.New("true or false")
		}
		return strconv.FormatBool(b), nil
	case info&types.IsInteger != 0:
		if n, err := strconv.ParseInt(value, 10, 64); err == nil {
			return strconv.FormatInt(n, 10), nil
		}
	}
	f, err := strconv.ParseFloat(value, 64)
	finite := err == nil && !math.IsInf(f, 0) && !math.IsNaN(f)
	switch {
	case t.Info()&types.IsInteger != 0 && (!finite || f != math.Trunc(f)):
		return "", errors.New("a whole number")
	case !finite:
		return "", errors.New("a number")
	}
	text := strconv.FormatFloat(f, 'g', -1, 64)
	if t.Info()&types.IsInteger == 0 && !strings.ContainsAny(text, ".e") {
		text += ".0" // or an untyped constant would become an integer
	}
	return text, nil
}

// fromCaller makes absolute a path that leads somewhere from the caller's folder
// and nowhere from the notebook's, in which the cells run.
func (r *run) fromCaller(value string) string {
	if !strings.Contains(value, "/") || filepath.IsAbs(value) {
		return value
	}
	_, missingHere := os.Stat(value)
	_, missingThere := os.Stat(filepath.Join(r.dir, value))
	if absolute, err := filepath.Abs(value); err == nil && missingHere == nil && missingThere != nil {
		return absolute
	}
	return value
}
