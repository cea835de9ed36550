package cell

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
)

// notColumns are the functions of tables and charts whose strings name no existing column.
var notColumns = []string{"Add", "As", "Derive", "HeatMap", "New", "SaveCSV", "Titled"}

// Choices returns Go whose value lists, one to a line, what may stand in a
// string that opens at the end of before: a table's columns, or in Where a
// column's values. Only the running notebook knows those. It returns "" for any
// other string, and where finding the table might do more than read.
func (s *Scope) Choices(before string, importer Importer) string {
	at := s.analyse(before, cursorName, "", importer)
	if at == nil {
		return ""
	}
	call, ok := at.stack[len(at.stack)-1].(*ast.CallExpr)
	if !ok || !at.ours(call, "table", "charts") {
		return ""
	}
	name, place := typeutil.Callee(at.info, call).Name(), slices.Index(call.Args, ast.Expr(at.id))
	if slices.Contains(notColumns, name) || name == "Rename" && place > 0 {
		return ""
	}
	// In r.Float(" or table.Mean(", the table is that of a call further out.
	for _, n := range slices.Backward(at.stack) {
		outer, ok := n.(*ast.CallExpr)
		if !ok || at.tableOf(outer) == nil {
			continue
		}
		table := at.reading(at.tableOf(outer))
		switch {
		case table == "":
			return ""
		case name != "Where" || place == 0:
			return fmt.Sprintf(`func() (nb_s string) { for _, nb_c := range %s.Columns() { nb_s += nb_c.Name + "\n" }; return }()`, table)
		case at.reading(call.Args[0]) != "":
			return fmt.Sprintf(`func() (nb_s string) { for nb_r := range %s.Group(%s).Aggregate().Head(200).Rows() { nb_s += nb_r.At(0).String() + "\n" }; return }()`,
				table, at.reading(call.Args[0]))
		}
	}
	return ""
}

// ours reports whether a call is into one of rankbook's packages with those names.
func (at *site) ours(call *ast.CallExpr, packages ...string) bool {
	f, ok := typeutil.Callee(at.info, call).(*types.Func)
	return ok && f.Pkg() != nil && slices.Contains(at.scope.config.Packages, f.Pkg().Path()) && slices.Contains(packages, f.Pkg().Name())
}

// tableOf returns the table that a call works on: its receiver, its first argument, or that of the call before it in a chain.
func (at *site) tableOf(call *ast.CallExpr) ast.Expr {
	var operands []ast.Expr
	if method, ok := call.Fun.(*ast.SelectorExpr); ok {
		operands = append(operands, method.X)
	}
	for _, e := range append(operands, call.Args[:min(1, len(call.Args))]...) {
		if t := at.info.TypeOf(e); t != nil && TypeName(t) == tableType {
			return e
		}
	}
	if len(operands) > 0 {
		if earlier, ok := operands[0].(*ast.CallExpr); ok {
			return at.tableOf(earlier)
		}
	}
	return nil
}

// reading returns an expression with the same columns that runs none of the
// notebook's own code and changes nothing, or "" if there is none.
func (at *site) reading(e ast.Expr) string {
	source := at.cell.between(e.Pos(), e.End())
	switch e := e.(type) {
	case *ast.BasicLit:
		return source
	case *ast.Ident:
		// A variable of this cell may not exist yet, but what it is set to tells as much.
		for _, s := range at.cell.statements {
			if assign, ok := s.(*ast.AssignStmt); ok && len(assign.Lhs) == 1 && assign.End() < e.Pos() {
				if id, ok := assign.Lhs[0].(*ast.Ident); ok && at.info.Defs[id] != nil && at.info.Defs[id] == at.info.Uses[e] && at.reading(assign.Rhs[0]) != "" {
					return at.reading(assign.Rhs[0])
				}
			}
		}
		return source
	case *ast.CallExpr:
		return at.readingCall(e)
	}
	if at.info.Types[e].Value != nil {
		return source
	}
	return ""
}

func (at *site) readingCall(call *ast.CallExpr) string {
	method, ok := call.Fun.(*ast.SelectorExpr)
	if !ok || !at.ours(call, "analysis", "table", "diagnose", "profiletime", "ranktree", "roofline", "plan") || call.Ellipsis.IsValid() {
		return ""
	}
	receiver, arguments := at.reading(method.X), make([]string, len(call.Args))
	for i, arg := range call.Args {
		arguments[i] = at.reading(arg)
	}
	switch name := method.Sel.Name; {
	case receiver == "" || name == "Filter":
		return receiver
	case name == "Derive" && len(arguments) == 3:
		receiver, arguments[2] = receiver+".Head(0)", "nil"
	}
	if slices.Contains(arguments, "") {
		return ""
	}
	return receiver + "." + method.Sel.Name + "(" + strings.Join(arguments, ", ") + ")"
}
