package cell

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// text returns a node's source, rewritten. What needs no change is copied from
// the cell, so that the compiler's positions are the cell's own.
func (o *output) text(n ast.Node) string { return o.before[n] + o.rewrite(n) + o.after[n] }

func (o *output) rewrite(n ast.Node) string {
	switch n := n.(type) {
	case *ast.Ident:
		return o.ident(n)
	case *ast.SelectorExpr:
		return o.selector(n)
	case *ast.StructType:
		if t, ok := o.info.TypeOf(n).(*types.Struct); ok && hoistable(t) {
			o.at = n.Pos()
			return o.spell(t)
		}
	case *ast.CompositeLit:
		return o.literal(n)
	case *ast.UnaryExpr:
		if lit, ok := ast.Unparen(n.X).(*ast.CompositeLit); ok && n.Op == token.AND && o.needsMirror(lit) {
			return "nb_rt.Ptr(" + o.text(lit) + ")"
		}
	case *ast.CallExpr:
		return o.call(n)
	case *ast.GoStmt:
		return o.goStatement(n)
	case *ast.FuncLit:
		shadows, inLoop := o.shadows, o.inLoop
		o.shadows, o.inLoop = nil, false
		defer func() { o.shadows, o.inLoop = shadows, inLoop }()
	case *ast.ForStmt, *ast.RangeStmt, *ast.LabeledStmt:
		if o.outermostLoop(n) {
			return o.loop(n)
		}
	case *ast.AssignStmt, *ast.IncDecStmt:
		return o.copy(n) + o.writeThrough(n)
	case *ast.BlockStmt:
		return "{" + o.opening[n] + o.span(n.Lbrace+1, n.End(), nodes(n.List))
	case *ast.CaseClause:
		return o.span(n.Pos(), n.Colon+1, nodes(n.List)) + o.opening[n] + o.span(n.Colon+1, n.End(), nodes(n.Body))
	case *ast.CommClause:
		head := children(n)
		return o.span(n.Pos(), n.Colon+1, head[:len(head)-len(n.Body)]) + o.opening[n] + o.span(n.Colon+1, n.End(), nodes(n.Body))
	}
	return o.copy(n)
}

func (o *output) copy(n ast.Node) string { return o.span(n.Pos(), n.End(), children(n)) }

// span copies the text between two positions, rewriting the given nodes in it.
func (o *output) span(from, to token.Pos, within []ast.Node) string {
	var b strings.Builder
	for _, n := range within {
		text := o.text(n)
		b.WriteString(o.cell.between(from, n.Pos()) + text)
		if strings.Count(text, "\n") != strings.Count(o.cell.between(n.Pos(), n.End()), "\n") {
			b.WriteString(o.directive(n.End()))
		}
		from = n.End()
	}
	return b.String() + o.cell.between(from, to)
}

// children returns the nodes directly below n, in the order of the text.
func children(n ast.Node) []ast.Node {
	var list []ast.Node
	ast.Inspect(n, func(child ast.Node) bool {
		switch child := child.(type) {
		case nil, *ast.CommentGroup:
		case *ast.FuncType:
			// In a declaration, the type begins before the receiver and the name.
			if _, declaration := n.(*ast.FuncDecl); declaration || child == n {
				return true
			}
			list = append(list, child)
		default:
			if child == n {
				return true
			}
			list = append(list, child)
		}
		return false
	})
	return list
}

func nodes[N ast.Node](list []N) []ast.Node {
	all := make([]ast.Node, len(list))
	for i, n := range list {
		all[i] = n
	}
	return all
}

// standIns replace the functions that would end the worker or ignore an interrupt.
var standIns = map[string]string{
	"os.Exit":     "nb_rt.Exit",
	"time.Sleep":  "nb_rt.Sleep",
	"log.Fatal":   "nb_rt.Fatal(%sPrint)",
	"log.Fatalln": "nb_rt.Fatal(%sPrintln)",
	"log.Fatalf":  "nb_rt.Fatalf(%sPrintf)",
}

func (o *output) ident(id *ast.Ident) string {
	obj := o.info.Uses[id]
	if obj == nil {
		obj = o.info.Defs[id]
	}
	if obj == nil || obj.Pkg() == nil {
		return id.Name
	}
	if m, ok := obj.(*types.Func); ok && m.Signature().Recv() != nil {
		return methodName(m)
	}
	if e := o.entries[obj]; e != nil {
		return o.notebookName(id, e)
	}
	if isLocal(obj) || inNotebook(obj.Pkg()) {
		return id.Name
	}
	if standIn, ok := standIns[obj.Pkg().Path()+"."+obj.Name()]; ok {
		return strings.ReplaceAll(standIn, "%s", o.from(obj.Pkg().Path()))
	}
	return o.qualified(obj)
}

func (o *output) notebookName(id *ast.Ident, e *entry) string {
	o.at = id.Pos()
	_, isFunction := e.obj.(*types.Func)
	switch field, _ := o.info.Defs[id].(*types.Var); {
	case e.code != "":
		return e.code
	case field != nil && field.Embedded():
		name, _ := e.obj.(*types.TypeName)
		return o.embeddedName(name)
	case e.slot == 0:
		return o.qualified(e.obj)
	// A function may be redefined, but not under itself or during a statement:
	// there it is called directly, which lets the compiler inline it.
	case isFunction && (e.obj == o.function || o.inLoop && !o.postponed(e)):
		return o.qualified(e.obj)
	case o.shadows[e]:
		return shadowName(o.slot(e))
	}
	return "(*" + o.slot(e) + ")"
}

func (o *output) selector(n *ast.SelectorExpr) string {
	if id, ok := n.X.(*ast.Ident); ok {
		if name, ok := o.info.Uses[id].(*types.PkgName); ok {
			if name.Imported() == types.Unsafe {
				return "nb_unsafe." + n.Sel.Name
			}
			return o.ident(n.Sel)
		}
	}
	if selection := o.info.Selections[n]; selection != nil && selection.Kind() == types.FieldVal {
		if field, ok := selection.Obj().(*types.Var); ok && o.foreign(field) {
			return o.foreignField(n, selection)
		}
	}
	return o.copy(n)
}

// goStatement runs the call under the worker's guard, having evaluated its
// function and arguments first, as a go statement does.
func (o *output) goStatement(n *ast.GoStmt) string {
	var setUp string
	temporaries := 0
	evaluate := func(e ast.Expr) string {
		names := make([]string, 1)
		if tuple, ok := o.info.TypeOf(e).(*types.Tuple); ok {
			names = make([]string, tuple.Len())
		}
		for i := range names {
			temporaries++
			names[i] = fmt.Sprintf("nb_a%d", temporaries)
		}
		setUp += strings.Join(names, ", ") + " := " + o.directive(e.Pos()) + o.text(e) + "; "
		return strings.Join(names, ", ")
	}
	parts := make([]string, 1+len(n.Call.Args))
	for i, e := range slices.Concat([]ast.Expr{n.Call.Fun}, n.Call.Args) {
		if value := o.info.Types[e]; value.Value != nil || value.IsNil() || value.IsBuiltin() || o.generic(e) {
			parts[i] = o.text(e)
		} else {
			parts[i] = evaluate(e)
		}
	}
	dots := ""
	if n.Call.Ellipsis.IsValid() {
		dots = "..."
	}
	return fmt.Sprintf("{ %sgo nb_rt.Host.Guard(func() { %s%s(%s%s) })() }", setUp, o.directive(n.Pos()), parts[0], strings.Join(parts[1:], ", "), dots)
}

// generic reports whether e names a generic function, whose type arguments may
// have to be inferred where it stands.
func (o *output) generic(e ast.Expr) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return o.info.Instances[e].Type != nil
	case *ast.SelectorExpr:
		return o.generic(e.Sel)
	case *ast.IndexExpr:
		return o.generic(e.X)
	case *ast.IndexListExpr:
		return o.generic(e.X)
	}
	return false
}
