package cell

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"testing"
)

func TestCompleteness(t *testing.T) {
	for code, want := range map[string]string{
		"":                          "complete",
		"x := 1":                    "complete",
		"func f() {}\nf()":          "complete",
		"$echo it's\n%cd /":         "complete",
		"for i := 0; i < 3; i++ {}": "complete",
		"for {":                     "incomplete",
		"f(1,":                      "incomplete",
		"x := 1 +":                  "incomplete",
		"job.Bounds().":             "incomplete",
		"s := `a":                   "incomplete",
		"/* a":                      "incomplete",
		"x := := 1":                 "invalid",
		"f(]":                       "invalid",
		"}":                         "invalid",
		`s := "a`:                   "invalid",
		"%nope":                     "invalid",
	} {
		if got, _ := Completeness(code); got != want {
			t.Errorf("%q is %s, want %s", code, got, want)
		}
	}
}

func TestPathBefore(t *testing.T) {
	for code, want := range map[string]string{`f("a/b`: "a/b", `f("`: "", "%cd tra": "tra", "$ls -l a/": "a/", `f("a") + b`: "none", `f("a"`: "none", "x": "none"} {
		got, ok := PathBefore(code)
		if !ok {
			got = "none"
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", code, got, want)
		}
	}
}

// onlyContext is a library of one package, which every scope needs for ctx.
func onlyContext(tb testing.TB, fset *token.FileSet) Importer {
	file, err := parser.ParseFile(fset, "context.go", "package context\ntype Context interface{ Err() error }", 0)
	if err != nil {
		tb.Fatal(err)
	}
	pkg, err := new(types.Config).Check("context", fset, []*ast.File{file}, nil)
	if err != nil {
		tb.Fatal(err)
	}
	return func(paths []string) (imported []*types.Package, err error) {
		for _, path := range paths {
			if path != "context" {
				return nil, Errors{{Message: "no package " + path}}
			}
			imported = append(imported, pkg)
		}
		return imported, nil
	}
}

// FuzzCells runs two cells through everything short of the compiler. Nothing
// may panic, and what is generated must be Go.
func FuzzCells(f *testing.F) {
	for _, seed := range [][2]string{
		{"x := 1\nfunc f() int { return x }", "x := x + f()\nx"},
		{"type p struct{ a int; *p }\nv := &p{a: 1}", "func (q p) m() int { return q.p.a }\nfor i := range v.m() { v.a += i }"},
		{"const (a = iota; b)\ntype s[T any] struct{ v []T }", "var w, _ = s[int]{[]int{b}}, 2\ngo func(n int) { u := n }(a)"},
		{"$echo 'a\n%cd x", "l: for { switch y := any(ctx).(type) {}; select { case z := <-make(chan int): break l } };"},
		{"package main\nimport c \"context\"\nfunc main() {}", "var e c.Context\nif (struct{ a int }{1}).a > 0 { return e.Err() }"},
	} {
		f.Add(seed[0], seed[1], 3)
	}
	f.Fuzz(func(t *testing.T, first, second string, cursor int) {
		fset := token.NewFileSet()
		importer := onlyContext(t, fset)
		s := NewScope(Config{Files: fset, Runtime: "rt", Dir: func(string) string { return "testdata" }})
		for _, code := range []string{first, second} {
			Completeness(code)
			if cursor >= 0 && cursor <= len(code) {
				s.Complete(code, cursor, importer)
				s.Inspect(code, cursor, importer)
			}
			c, err := s.Parse("In[1]", code)
			if err != nil {
				continue
			}
			program, err := s.Compile(c, importer)
			if err != nil {
				continue
			}
			for _, pkg := range program.Packages {
				if _, err := parser.ParseFile(token.NewFileSet(), "", pkg.Source, 0); err != nil {
					t.Fatalf("%q became:\n%s\n%v", code, pkg.Source, err)
				}
			}
			program.Commit(len(c.statements))
		}
	})
}
