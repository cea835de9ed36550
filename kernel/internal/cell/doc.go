// Package cell turns a notebook's cells into Go packages, and answers what an
// editor asks about them.
//
// A cell goes through three steps. [Scope.Parse] sorts its text into imports,
// declarations and statements. [Scope.Compile] type-checks it as if the whole
// notebook were one package, and then rewrites it into at most two real ones: a
// library with its types, constants and functions, which later cells import, and
// a plugin with its statements. Once the plugin has run, [Program.Commit] makes
// its names visible; a cell that fails earlier has changed nothing.
//
// The rewriting hides the seams between those packages:
//
//   - A variable or function lives in a numbered slot of the worker, which each
//     cell reaches through a pointer. Declaring it again with the same type keeps
//     the slot, so earlier code sees the new value. With another type it gets a new
//     slot, and earlier code is compiled again or reported as stale (stale.go).
//   - Lower-case types, constants, functions and methods get an exported name.
//   - Lower-case fields keep theirs, since fmt and encoding/json show them. Another
//     package reaches them through a struct of the same layout (fields.go).
//   - A type cannot gain a method in another package. So it is declared again,
//     with whatever depends on it, and its variables are given the new type (plan.go).
//   - A library's unexported type has no name to write, and is inferred (witness.go).
//
// Generated names begin with nb_ or Nb_.
package cell
