package cell

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
)

// edits is text to add around nodes, and at the start of blocks and clauses.
type edits struct{ before, after, opening map[ast.Node]string }

func (e edits) wrap(n ast.Node, before, after string) {
	e.before[n] = before + e.before[n]
	e.after[n] += after
}

const interruptCheck = "if nb_rt.Pending() { nb_rt.Host.Stop() }; "

// prepare looks over a declaration or a statement before any text is written.
func (o *output) prepare(root ast.Node) {
	ast.PreorderStack(root, nil, func(n ast.Node, stack []ast.Node) bool {
		switch n := n.(type) {
		case *ast.Ident:
			if o.unused[n.Pos()] && o.entries[o.info.Defs[n]] == nil {
				o.markUsed(n, stack)
			}
		case *ast.StructType:
			o.claimFields(n)
		case *ast.ForStmt:
			o.opening[n.Body] += interruptCheck
		case *ast.RangeStmt:
			if !o.brief(n) {
				o.opening[n.Body] += interruptCheck
			}
		case *ast.BranchStmt:
			if n.Tok == token.GOTO {
				o.wrap(n, "{ "+interruptCheck, " }")
			}
		case *ast.FuncDecl:
			o.checkIfRecursive(n.Body)
		case *ast.FuncLit:
			o.checkIfRecursive(n.Body)
		case *ast.CallExpr:
			o.hook(n)
		}
		o.noteSharing(n, stack)
		return true
	})
}

// checkIfRecursive lets an interrupt stop a function that may call itself: one
// that calls anything that the notebook declares.
func (o *output) checkIfRecursive(body *ast.BlockStmt) {
	for n := range ast.Preorder(body) {
		if call, ok := n.(*ast.CallExpr); ok {
			if callee := typeutil.Callee(o.info, call); callee != nil && inNotebook(callee.Pkg()) {
				o.opening[body] += interruptCheck
				return
			}
		}
	}
}

// markUsed adds a use of a local variable, for which the compiler insists on one.
func (o *output) markUsed(id *ast.Ident, stack []ast.Node) {
	use := "_ = " + id.Name + "; "
	i := len(stack) - 1
	for ; i > 0; i-- {
		if _, ok := stack[i].(ast.Stmt); ok {
			break
		}
	}
	if loop, ok := stack[i].(*ast.RangeStmt); ok {
		o.opening[loop.Body] += use
		return
	}
	if i == 0 {
		return
	}
	inClauses := func(body *ast.BlockStmt) {
		if len(body.List) > 0 {
			o.opening[body.List[0]] += use
			return
		}
		if o.opening[body] == "" {
			o.opening[body] = "default: "
		}
		o.opening[body] += use
	}
	switch parent := stack[i-1].(type) {
	case *ast.IfStmt:
		o.opening[parent.Body] += use
	case *ast.ForStmt:
		o.opening[parent.Body] += use
	case *ast.SwitchStmt:
		inClauses(parent.Body)
	case *ast.TypeSwitchStmt:
		inClauses(parent.Body)
	default:
		if clause, ok := parent.(*ast.CommClause); ok && clause.Comm == stack[i] {
			o.opening[clause] += use
		} else {
			o.after[stack[i]] += "; _ = " + id.Name
		}
	}
}

// hook has calls that print announce their stream, which keeps standard output
// and error in order, and guards functions that a library runs in a goroutine.
func (o *output) hook(call *ast.CallExpr) {
	argument := func(i int, before string) {
		if i >= len(call.Args) {
			return
		}
		value := o.info.Types[call.Args[i]]
		if _, isTuple := value.Type.(*types.Tuple); !isTuple && !value.IsNil() {
			o.wrap(call.Args[i], before, ")")
		}
	}
	var name string
	switch callee := typeutil.Callee(o.info, call).(type) {
	case *types.Func:
		name = callee.FullName()
		o.checkJobs(call, callee)
	case *types.Builtin:
		name = callee.Name()
	}
	// As a method expression, a method has its receiver among its arguments.
	method, _ := call.Fun.(*ast.SelectorExpr)
	bound := o.info.Selections[method] != nil && o.info.Selections[method].Kind() == types.MethodVal
	switch {
	case strings.HasPrefix(name, "fmt.Print"):
		o.wrap(call.Fun, "nb_rt.Before(1, ", ")")
	case strings.HasPrefix(name, "log.Print"):
		o.wrap(call.Fun, "nb_rt.Before(2, ", ")")
	case name == "print" || name == "println":
		argument(0, "nb_rt.Before(2, ")
	case strings.HasPrefix(name, "fmt.Fprint") || name == "io.WriteString" || name == "io.Copy":
		argument(0, "nb_rt.To(")
	case strings.HasPrefix(name, "(*os.File).Write") && bound && o.info.TypeOf(method.X).String() == "*os.File":
		o.wrap(method.X, "nb_rt.To(", ")")
	case name == "(*sync.WaitGroup).Go" && bound:
		argument(0, "nb_rt.Host.Guard(")
	case (name == "main.nb_query" || name == "main.nb_tables") && o.cell != nil:
		o.passVariables(call)
	case name == "time.AfterFunc":
		argument(1, "nb_rt.Host.Guard(")
	}
}

// noteSharing marks the variables that something other than a cell's own
// statements may write: a function, or whoever holds their address.
func (o *output) noteSharing(n ast.Node, stack []ast.Node) {
	var shared []*entry
	switch n := n.(type) {
	case *ast.UnaryExpr:
		if n.Op == token.AND {
			shared = o.variablesAmong(n.X)
		}
	case *ast.SelectorExpr:
		if selection := o.info.Selections[n]; selection != nil && selection.Kind() == types.MethodVal && !isPointer(selection.Recv()) {
			if method, ok := selection.Obj().(*types.Func); ok && isPointer(method.Signature().Recv().Type()) {
				shared = o.variablesAmong(n.X)
			}
		}
	case ast.Stmt:
		if written := o.assigned(n); len(written) > 0 && slices.ContainsFunc(stack, isFunction) {
			shared = written
		}
	}
	for _, e := range shared {
		o.scope.shared[e.slot] = true
	}
}

func isFunction(n ast.Node) bool {
	switch n.(type) {
	case *ast.FuncDecl, *ast.FuncLit:
		return true
	}
	return false
}

func isPointer(t types.Type) bool {
	_, ok := t.Underlying().(*types.Pointer)
	return ok
}

// assigned returns the notebook's variables that a statement sets as a whole.
func (o *output) assigned(n ast.Node) []*entry {
	switch n := n.(type) {
	case *ast.AssignStmt:
		return o.variablesAmong(n.Lhs...)
	case *ast.IncDecStmt:
		return o.variablesAmong(n.X)
	case *ast.RangeStmt:
		return o.variablesAmong(n.Key, n.Value)
	}
	return nil
}

func (o *output) variablesAmong(list ...ast.Expr) []*entry {
	var found []*entry
	for _, e := range list {
		if id, ok := ast.Unparen(e).(*ast.Ident); ok {
			if obj, ok := o.info.ObjectOf(id).(*types.Var); ok && o.entries[obj] != nil {
				found = append(found, o.entries[obj])
			}
		}
	}
	return found
}

var whyNil = map[string]string{jobType: "no job was loaded into it", tableType: "no table was put in it"}

// checkJobs has a job that failed to load, or the table of a failed query, say
// so where a call uses it. The library would meet a nil pointer, far from the cause.
func (o *output) checkJobs(call *ast.CallExpr, callee *types.Func) {
	if callee.Pkg() == nil || !slices.Contains(o.scope.config.Packages, callee.Pkg().Path()) {
		return
	}
	operands := call.Args
	if method, ok := call.Fun.(*ast.SelectorExpr); ok {
		operands = append([]ast.Expr{method.X}, operands...)
	}
	for _, operand := range operands {
		if id, ok := operand.(*ast.Ident); ok {
			if e := o.entries[o.info.Uses[id]]; e != nil && e.cell != "" && whyNil[TypeName(e.obj.Type())] != "" {
				o.wrap(id, fmt.Sprintf("nb_rt.Loaded(%q, %q, %q, ", id.Name, whyNil[TypeName(e.obj.Type())], e.cell), ")")
			}
		}
	}
}

// keepIfInterrupted lets job, err := job.Reanalyze(ctx, …) keep the job when an
// interrupt makes the call give up, as an interrupt promises.
func (o *output) keepIfInterrupted(s ast.Stmt) {
	assign, ok := s.(*ast.AssignStmt)
	if !ok || len(assign.Lhs) != 2 || len(assign.Rhs) != 1 {
		return
	}
	results, ok := o.info.TypeOf(assign.Rhs[0]).(*types.Tuple)
	if _, isCall := assign.Rhs[0].(*ast.CallExpr); !isCall || !ok || !types.Identical(results.At(1).Type(), errorType) {
		return
	}
	for _, e := range o.variablesAmong(assign.Lhs[0]) {
		if old := o.scope.names[e.obj.Name()]; old != nil && old.slot == e.slot {
			o.wrap(assign.Rhs[0], "nb_rt.Uninterrupted(", ")")
		}
	}
}
