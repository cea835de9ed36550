package cell

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// A variable in a slot is read from memory at every use, which makes sum += x
// several times slower than in a program. So a loop among a cell's statements
// reads a local copy, its shadow, which the compiler keeps in a register. Every
// assignment also goes through to the slot, so that functions, and the cells
// after a panic or an interrupt, see the right value.

func shadowName(slot string) string { return slot + "_value" }

// brief reports whether a loop must end soon by itself, and so needs no check
// for an interrupt: it passes once over something in memory, and calls nothing.
func (o *output) brief(loop *ast.RangeStmt) bool {
	switch o.info.TypeOf(loop.X).Underlying().(type) {
	case *types.Slice, *types.Array:
	default:
		return false
	}
	for n := range ast.Preorder(loop.Body) {
		switch n := n.(type) {
		case *ast.RangeStmt, *ast.SendStmt, *ast.SelectStmt:
			return false
		case *ast.UnaryExpr:
			if n.Op == token.ARROW {
				return false
			}
		case *ast.CallExpr:
			if callee := o.info.Types[n.Fun]; !callee.IsType() && !callee.IsBuiltin() {
				return false
			}
		}
	}
	return true
}

// outermostLoop reports whether n is a loop of the cell's statements that is
// inside no other loop and no function.
func (o *output) outermostLoop(n ast.Node) bool {
	if o.inLoop || o.cell != o.checked.cell || o == o.program.library {
		return false
	}
	if labeled, ok := n.(*ast.LabeledStmt); ok {
		switch labeled.Stmt.(type) {
		case *ast.ForStmt, *ast.RangeStmt:
		default:
			return false
		}
	}
	outermost := true
	for other := range ast.Preorder(o.cell.run) {
		branch, ok := other.(*ast.BranchStmt)
		// A goto could not enter the block that holds the shadows.
		if ok && branch.Tok == token.GOTO || other != o.cell.run && isFunction(other) && other.Pos() <= n.Pos() && n.End() <= other.End() {
			outermost = false
		}
	}
	return outermost
}

func (o *output) loop(n ast.Node) string {
	var used []*entry
	unfit := map[*entry]bool{}
	ast.PreorderStack(n, nil, func(n ast.Node, stack []ast.Node) bool {
		if id, ok := n.(*ast.Ident); ok {
			for _, e := range o.variablesAmong(id) {
				if !slices.Contains(used, e) {
					used = append(used, e)
				}
			}
		}
		for _, e := range o.assigned(n) {
			unfit[e] = unfit[e] || len(stack) == 0 || !inList(n, stack[len(stack)-1])
		}
		return !isFunction(n)
	})
	setUp := ""
	o.shadows, o.inLoop = map[*entry]bool{}, true
	for _, e := range used {
		switch e.obj.Type().Underlying().(type) {
		case *types.Basic, *types.Slice, *types.Map, *types.Pointer:
			if e.slot != 0 && !unfit[e] && !o.scope.shared[e.slot] {
				o.shadows[e] = true
				setUp += fmt.Sprintf("%[1]s_at := %[1]s; %[2]s := *%[1]s_at; _ = %[2]s; ", o.slot(e), shadowName(o.slot(e)))
			}
		}
	}
	text := "{ " + setUp + o.directive(n.Pos()) + o.copy(n) + " }"
	o.shadows, o.inLoop = nil, false
	return text
}

// inList reports whether another statement can be put straight after n.
func inList(n, parent ast.Node) bool {
	if _, isLoop := n.(*ast.RangeStmt); isLoop {
		return false
	}
	switch parent := parent.(type) {
	case *ast.BlockStmt, *ast.CaseClause:
		return true
	case *ast.CommClause:
		return parent.Comm != n
	}
	return false
}

func (o *output) writeThrough(n ast.Node) string {
	text := ""
	for _, e := range o.assigned(n) {
		if o.shadows[e] {
			text += fmt.Sprintf("; *%s_at = %s", o.slot(e), shadowName(o.slot(e)))
		}
	}
	return text
}
