package session_test

import "testing"

type step struct{ code, want string }

// scenarios are notebooks, each run in a session of its own.
var scenarios = map[string][]step{
	"variables": {
		{"x := 1\nfunc get() int { return x }\nget()", "=1"},
		{"x := x + 1\nget()", "=2"},
		{`x := fmt.Sprint("was ", x); fmt.Println(x, get())`, "<Note: get, from In[1], keeps to the earlier definitions…>was 2 2\n"},
		{"get()", "<Note: get still uses the earlier x; change it in In[1], and run that cell again\n>=2"},
		{"x := 7\nget()", "=7"},
		{"y := 1\ny := y + 1\nvar y float64 = 0.5\nvar (\n\tz []int\n\ta, b = 1, \"b\"\n)\nfmt.Println(y, z == nil, a, b)", "0.5 true 1 b\n"},
		{"var a int\nn, err := strconv.Atoi(\"7\")\nm, err := strconv.Atoi(\"z\")\na + n + m", "<err is not nil: strconv.Atoi: parsing \"z\": invalid syntax\n>=7"},
		{"sort := sort.IntSlice{2, 1}\nsort.Sort()\nsort", "=[1 2]"},
		{"sort := sort.IntSlice{4, 3}\nsort.Len();", ""},
		{"ctx, cancel := context.WithCancel(ctx)\ncancel()\nctx.Err() != nil", "=true"},
		{"%who", "var a int\n…func get() int\n…"},
	},
	"variables of another type": {
		{"limit := 100\nfunc show() string { return fmt.Sprint(limit) }\nstored := func() any { return limit }", ""},
		{"limit := float64(len(show())) / 2\nshow()", "<Note: the function in stored still uses the earlier limit; run In[1] again\n>=1.5"},
		{"limit := 10\nstored := func() any { return limit }\nfmt.Println(show(), stored())", "10 10\n"},
		{"limit := []string{}[len(show())]", "…!Panic …"},
		{"show()", "=10"},
		{"type hist struct{ n int }\nh := hist{}", ""},
		{"func add() { h.n++ }\nfunc size(h hist) int { return h.n }", ""},
		{"type hist struct{ n, m int }", ""},
		{"size(h)", "!CompileError …; h was made with an earlier hist, so run In[6] again…"},
		{"h := hist{}\nadd()\nsize(h)", "=1"},
	},
	"functions kept as values": {
		{`lim := 100
			func read() any { return lim }
			func maker() func() any { return func() any { return lim } }
			func same[T any](T) any { return lim }
			var all []func() any
			func add(f func() any) { all = append(all, f) }
			func call(f func() any) any { return f() }
			type t struct{}
			func (t) Get() any { return lim }`, ""},
		{"kept, value := read, read()\nmade := maker()\nmethod := t{}.Get\ninstance := same[int]\nvar boxed interface{ Get() any } = t{}\nadd(func() any { return lim })\ncall(read)", "=100"},
		{"lim := 2.5", "<Note: the function in kept still uses the earlier lim; run In[2] again\nNote: the function in made …\nNote: the function in method …\n" +
			"Note: the function in instance …\nNote: the function in boxed …\nNote: the function in all still uses the earlier lim; run In[2] again\n>"},
		{"call(read)", "=2.5"},
		{"made()", "<Note: the function in made still uses the earlier lim; run In[2] again\n>=100"},
		{"kept = read\nkept()", "=2.5"},
		{"func read() any { return lim }", ""},
		{"func read() any { return -lim }", "<Note: the function in kept still uses the earlier read; run In[6] again\n>"},
	},
	"where functions are kept": {
		{`func one() int { return 1 }
			type box struct{ f func() int }
			byName, boxed := map[string]func() int{}, &box{}
			func count(f func() int) int { return f() + func(g func() int) int { return g() }(f) }`, ""},
		{"for _, name := range []string{\"a\"} { f := one; byName[name] = f }\nif true { boxed = &box{one} }\ncount(one)", "=2"},
		{"func one() int { return 2 }", "<Note: the function in byName still uses the earlier one; run In[2] again\nNote: the function in boxed …again\n>"},
		{"boxed = nil\ncount(one)", "=4"},
		{"func one() int { return 3 }", ""},
	},
	"a cell that stops early": {
		{"panic(0)\nlate := 2\nfunc get() int { return late }", "!Panic …"},
		{"get()", "<Note: get uses late, which is zero since In[1] stopped before setting it; run that cell again\n>=0"},
		{"late := 2.5", "<Note: get, from In[1], keeps to the earlier definitions…>"},
		{"1 + 1", "=2"},
	},
	"mixing": {
		{"// Only a comment.", ""},
		{"package main\nimport (\n\tstr \"strings\"\n\t\"os\"\n\t. \"math\"\n\t_ \"image/gif\"\n)\nfunc main() { fmt.Println(str.ToUpper(\"a\"), Sqrt(4)) }", "A 2\n"},
		{"s := twice(str.Repeat(\"a\", n))\nconst n = 2\nfunc twice(s string) string { unused := Pi; return s + s }\n1 + 1\ns", "=aaaa"},
		{`for i, v := range []int{1} { w := 1; if u := 2; true {} }
			switch q := any(1).(type) {}
			switch q := any(1).(type) { case int: r := q }
			select { case v := <-time.After(0): }
			defer fmt.Println("deferred")
			func() { fmt.Println("literal") }()`, "literal\ndeferred\n"},
		{`strconv.Atoi("12")`, "=12"},
		{`strings.Cut("a=b", "=")`, "=a b true"},
		{`strconv.Atoi("x")`, `!Error Error: strconv.Atoi: parsing "x": invalid syntax`},
		{"if _, err := os.Open(\"absent\"); err != nil {\n\treturn err\n}\nfmt.Println(\"not reached\")", "!Error Error: open absent: no such file or directory"},
		{"make([]int, 5000)", "=[0 0 …0]\n(the first 1000 of 5000 elements)"},
		{"s := `a\r\n% b\n$c`\r\nlen(s)", "=8"},
	},
	"failing": {
		{"x := 1\nfunc f() int { return 1 }", ""},
		{"x := 2\nfunc f() int { return 2 }\ny := 3\n  z := nope + 1", "!CompileError In[2]:4:8: undefined: nope\n    z := nope + 1\n         ^"},
		{"y", "!CompileError In[3]:1:1: undefined: y…"},
		{"if x {\n", "!CompileError In[4]:1:6: this { is never closed…"},
		{"x := := 1", "!CompileError In[5]:1:6: expected operand…"},
		{"before := x + f()\nfunc at(s []int) int {\n\treturn s[5]\n}\nx := at(nil)\nafter := 1",
			"!Panic Panic: runtime error: index out of range [5] with length 0\n  at In[6]:3, in at\n    return s[5]\n  at In[6]:5\n    x := at(nil)"},
		{"fmt.Println(before, x)", "2 1\n"},
		{"after", "!CompileError …undefined: after…"},
		{"1 << 70", "!CompileError In[9]:1: …overflows…"},
		{`import "no/such"`, "!CompileError In[10]:1:8: …no/such is not in std…"},
		{`import "github.com/rankbook/rankbook/internal/text"`, "!CompileError …use of internal package…"},
		{"%nope", "!CompileError …unknown command %nope…"},
		{"n := 0\nfor range 10 {\n\tn++\n\tif n == 4 { panic(\"four\") }\n}", "!Panic Panic: four\n  at In[13]:4…"},
		{"n", "=4"},
	},
	"functions": {
		{"func f(n int) int { return n + 1 }\nfunc g() int { return f(k) }\nconst k = 10\nkept := func() int { return f(0) }", ""},
		{"func f(n int) int { return n + 2 }\nfmt.Println(g(), kept())", "12 2\n"},
		{"const k = 20\ng()", "=22"},
		{"func f(s string) string { return s }\nfmt.Println(f(\"s\"), g())", "<Note: g, from In[1], keeps to the earlier definitions…>s 22\n"},
		{`func mapped[T, U any](all []T, f func(T) U) (out []U) { for _, v := range all { out = append(out, f(v)) }; return }
			type stack[T any] struct{ items []T }
			func (s *stack[T]) push(v T) { s.items = append(s.items, v) }
			func count(n int) iter.Seq[int] { return func(yield func(int) bool) { for i := range n { if !yield(i) { return } } } }
			func counter() func() int { n := 0; return func() int { n++; return n } }
			next := counter()
			func fib(n int) int { if n < 2 { return n }; return fib(n-1) + fib(n-2) }`, ""},
		{`s := stack[string]{items: []string{"a"}}
			total := 0
			for i := range count(5) { if i == 3 { break }; s.push(strconv.Itoa(i)); total += next() }
			fmt.Println(mapped(s.items, strings.ToUpper), total, fib(10))`, "[A 0 1 2] 6 55\n"},
		{"func (s stack[T]) top() T { return s.items[len(s.items)-1] }\ns.top()", "=2"},
	},
	"loops": {
		{"sum, seen := 0, 0\nfunc peek() int { return sum }\nfor i := range 4 { sum += i; seen += peek() }\nfmt.Println(sum, seen)", "6 10\n"},
		{"func bump() { sum++ }\np := &seen\nfor range 3 { bump(); sum++; *p = 0; seen++ }\nfmt.Println(sum, seen)", "12 1\n"},
		{"i, xs := 0, []int{}\nouter:\nfor i = 0; i < 9; i++ { for { xs = append(xs, i); if i == 2 { break outer }; continue outer } }\nfmt.Println(i, xs)", "2 [0 1 2]\n"},
		{"j := 0\nagain:\nj++\nif j < 3 { goto again }\nj", "=3"},
	},
	"types": {
		{"type point struct{ x, y int }\nfunc norm(p point) int { return p.x + p.y }\np := point{1, 2}\nall := map[string][]*point{\"a\": {{3, 4}}}", ""},
		{"func (p point) String() string { return fmt.Sprint(\"at \", p.x) }\nfmt.Println(p, all[\"a\"][0], norm(p))", "at 1 at 3 3\n"},
		{"func (p *point) move() { p.x += 10 }\np.move()\nvar boxed any = p\np", "=at 11"},
		{"func (p *point) move() { p.x += 10 }\n_, same := boxed.(point)\nsame", "=true"},
		{"type point struct{ x, y, z int }\nq := point{z: 1, x: 5}\nfmt.Println(p.y, q, norm(q))", "2 at 5 5\n"},
		{"p.z", "!CompileError …p.z undefined…"},
		{"type shape interface{ area() float64 }\nfunc total(all ...shape) (sum float64) { for _, s := range all { sum += s.area() }; return }", ""},
		{"type square struct{ side float64 }\nfunc (s square) area() float64 { return s.side * s.side }\nshapes := []shape{square{2}}\ntotal(shapes...)", "=4"},
		{"type square struct{ side float64 }\nfunc (s square) area() float64 { return s.side * s.side }\nshapes[0].(square).side", "=2"},
		{"type day int\nconst (\n\tmon day = iota\n\ttue\n)\ntype week struct{ first day }\nw := week{tue}", ""},
		{"func (d day) String() string { return [...]string{\"Mon\", \"Tue\"}[d] }\nfmt.Println(mon, w.first, w.first == tue)", "Mon Tue true\n"},
	},
	"lower-case fields": {
		{`type base struct{ id int }
			type node struct {
				base
				Name string ` + "`json:\"name\"`" + `
				next *node
				tags []struct{ k, v string }
			}
			type rows []struct{ n int }
			func made() node { return node{base: base{9}} }
			anon := struct{ a int; B string }{1, "b"}`, ""},
		{`n := &node{base: base{id: 1}, Name: "n", next: &node{}}
			n.next.id = 2
			n.tags = append(n.tags, struct{ k, v string }{"k", "v"})
			data, _ := json.Marshal(n)
			fmt.Printf("%+v %s %T %d %d %v\n", *n.next, data, n, made().id, map[int]node{0: *n}[0].next.id, n.tags[0].k)`,
			"{base:{id:2} Name: next:<nil> tags:[]} {\"name\":\"n\"} *notebook.node 9 2 k\n"},
		{`anon.a++
			anon = struct{ a int; B string }{anon.a + 1, "c"}
			type outer struct{ *node; sync.Mutex; base }
			type twin struct{ id int }
			o := outer{node: n}
			o.Lock()
			fmt.Printf("%+v %v %v %v %v\n", anon, rows{{7}}[0].n, o.next.id, o.id, twin(n.base))`, "{a:3 B:c} 7 2 0 {1}\n"},
		{"func local() int { type pair struct{ a, b int }; type two struct{ p pair }; if v := (two{pair{1, 2}}); v.p.b > 0 { return v.p.b }; return 0 }\nlocal()", "=2"},
	},
	"unexported library types": {
		{"import \"encoding/binary\"\norder := binary.BigEndian\norders := map[string]any{\"a\": order}\nboth := pair(order)\nfunc pair[T any](v T) []T { return []T{v, v} }", ""},
		{"func read() uint16 { return order.Uint16([]byte{1, 0}) }\ncopied := both[1]\nfmt.Println(read(), copied)", "256 BigEndian\n"},
	},
	"goroutines": {
		{"var wg sync.WaitGroup\nout := make([]int, 3)\nfunc set[T any](all []T, i int, v T) { defer wg.Done(); all[i] = v }\nfor i := 0; i < 3; i++ { wg.Add(1); go set(out, i, i*i) }\nwg.Wait()\nout", "=[0 1 4]"},
		{"go func() {\n\tpanic(\"boom\")\n}()\ntime.Sleep(time.Hour)", "!Panic Panic: boom (in a goroutine)\n  at In[2]:2…"},
		{"wg.Go(func() { var m map[int]int; m[0] = 1 })\nwg.Wait()\ntime.Sleep(time.Hour)", "!Panic Panic: assignment to entry in nil map (in a goroutine)…"},
		{"os.Exit(3)", "!Exit Exit: the cell exited with status 3; variables are kept"},
		{"log.SetFlags(0)\nlog.Fatalf(\"no %d\", 1)", "<no 1\n>!Exit …"},
		{"runtime.Goexit()", "!Exit …"},
		{"len(out)", "=3"},
		{"import \"runtime/debug\"\ndebug.SetMaxStack(1 << 20)\nfunc deep(n int) int { return deep(n+1) + 1 }\nfmt.Println(\"going\")\ndeep(0)",
			"going\n!WorkerDied WorkerDied: the worker ended (stack overflow) and is restarted; variables are lost…In[8]:3…"},
		{"out", "!CompileError …undefined: out…"},
		{"import \"syscall\"\nsyscall.Exit(4)", "!WorkerDied …exit status 4…"},
		{"6 * 7", "=42"},
	},
	"output": {
		{"w := os.Stderr\nfor i := range 3 { fmt.Print(i); fmt.Fprint(w, i); Display(i) }\nos.Stdout.WriteString(\"a\"); println(\"b\"); fmt.Print(\"c\")",
			"0<0>[display 0]1<1>[display 1]2<2>[display 2]a<b\n>c"},
		{"done := make(chan bool)\ngo func() { fmt.Println(\"inside\"); done <- true }()\n<-done;", "inside\n"},
		{"for i := range 200_000 { fmt.Println(i, strings.Repeat(\"é\", 40)) }", "0 éé…<\nThis cell shows too much…Left out: …\n199999 …éé\n"},
		{"for i := range 2 { display.Update(\"a\", i) }\ndisplay.Clear()", "[display 0][update 1][clear ]"},
	},
	"commands": {
		{"%go111module on\n$mkdir 'a b' && echo it\\'s made\n%cd a b\ndir, _ := os.Getwd()\nfilepath.Base(dir)", "it's made\n=a b"},
		{"$echo no >&2; exit 2\n1", "<no\n>!Error Error: $echo no >&2; exit 2: exit status 2"},
		{"%cd absent", "!Error Error: %cd absent: no such file or directory"},
		{"%help", "A cell is Go…load.Open…%%sql…analysis charts device…"},
	},
}

func TestCells(t *testing.T) {
	for name, steps := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := open(t)
			for _, s := range steps {
				n.expect(s.code, s.want)
			}
		})
	}
}
