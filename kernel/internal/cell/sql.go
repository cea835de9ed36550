package cell

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The types that SQL can query, as a cell writes them.
const jobType, tableType = "*analysis.Job", "*table.Table"

// sqlHeader is the first line of a cell of SQL. A word alone on it names the result.
var sqlHeader = regexp.MustCompile(`^\s*%%sql(?:[ \t]+([\pL_][\pL\pN_]*)[ \t\r]*(?:\n|$)|\s|$)`)

// IsSQL reports whether a cell is a query.
func IsSQL(code string) bool { return sqlHeader.MatchString(code) }

// asGo returns the Go that runs a cell of SQL, and any other cell as it is.
func (s *Scope) asGo(code string) string {
	m := sqlHeader.FindStringSubmatch(code)
	if m == nil {
		return code
	}
	header, result := m[0], m[1]
	if !token.IsIdentifier(result) || strings.EqualFold(result, "select") || strings.EqualFold(result, "with") {
		header, result = code[:strings.Index(code, "%%sql")+len("%%sql")], ""
	}
	// With the header blanked, a place in the query is the same place in the cell.
	sql := regexp.MustCompile(`[^\n]`).ReplaceAllString(header, " ") + code[len(header):]
	if result == "" || result == "_" {
		return fmt.Sprintf("nb_query(%q)", sql)
	}
	return fmt.Sprintf("import nb_table %q; %s := nb_query(%q).(*nb_table.Table); %[2]s", s.config.Table, result, sql)
}

var sqlParameter = regexp.MustCompile(`[:@$]([\pL_][\pL\pN_]*)`)

// passVariables adds to a call of nb_query or nb_tables the notebook's jobs and
// tables, and the variables and constants that the query names as :name.
func (o *output) passVariables(call *ast.CallExpr) {
	o.queries, o.at = true, call.Pos()
	named := map[string]bool{}
	for _, m := range sqlParameter.FindAllStringSubmatch(o.cell.between(call.Pos(), call.End()), -1) {
		named[m[1]] = true
	}
	visible := maps.Clone(o.scope.names)
	for _, v := range o.variables {
		if o.cell.statements[v.statement].End() <= call.Pos() {
			visible[v.obj.Name()] = v.entry
		}
	}
	var arguments strings.Builder
	for _, name := range slices.Sorted(maps.Keys(visible)) {
		e := visible[name]
		switch e.obj.(type) {
		case *types.Var:
			if t := TypeName(e.obj.Type()); e.slot != 0 && (named[name] || t == jobType || t == tableType) {
				fmt.Fprintf(&arguments, ", %q, *%s", name, o.slot(e))
			}
		case *types.Const:
			if named[name] {
				fmt.Fprintf(&arguments, ", %q, %s", name, o.qualified(e.obj))
			}
		}
	}
	o.wrap(call.Args[0], "", arguments.String())
}
