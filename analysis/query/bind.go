package query

import (
	"database/sql"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// bind keeps the arguments as a table would hold them, so that trace.Backward finds "backward".
func (r *run) bind(args []any) error {
	places := r.parameters()
	var given []string
	for i, arg := range args {
		named, isNamed := arg.(sql.NamedArg)
		name, at := fmt.Sprintf("argument %d", i+1), r.tokens[0][0]
		if isNamed {
			n := slices.IndexFunc(places, func(p parameter) bool { return p.name == named.Name })
			if n < 0 { // a cell passes its variable mm for 'aten::mm' too
				r.args = append(r.args, sql.Named(named.Name, nil))
				continue
			}
			arg, name, at, given = named.Value, named.Name, places[n].at, append(given, named.Name)
		}
		// As a cell, a list would be the text "[0 1]", and equal nothing.
		if _, spelt := arg.(fmt.Stringer); !spelt && slices.Contains([]reflect.Kind{reflect.Slice, reflect.Array, reflect.Map}, reflect.ValueOf(arg).Kind()) {
			return r.errorAt(at, fmt.Sprintf("%s is a %T, and a parameter is one value; put the values in a table, and write IN (SELECT ... FROM it)", name, arg))
		}
		if arg = cellOf(arg).Any(); isNamed {
			arg = sql.Named(name, arg)
		}
		r.args = append(r.args, arg)
	}
	for _, p := range places {
		if !slices.Contains(given, p.name) {
			return r.errorAt(p.at, fmt.Sprintf("no value is given for the parameter %q", p.name))
		}
	}
	return nil
}

// parameter is a :name, @name or $name, and its place in the query.
type parameter struct {
	name string
	at   int
}

func (s *statement) parameters() (all []parameter) {
	for i, token := range s.tokens {
		name, ok := strings.CutPrefix(s.word(i), "$")
		if (name == ":" || name == "@") && i+1 < len(s.tokens) {
			name, ok = s.word(i+1), true
		}
		if ok && name != "" && !unicode.IsDigit(rune(name[0])) { // $1 goes by its place
			all = append(all, parameter{name, token[0]})
		}
	}
	return all
}
