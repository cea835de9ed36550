package session_test

import (
	"strings"
	"testing"

	"github.com/rankbook/rankbook/kernel/internal/session"
)

// interruptAt interrupts whenever a cell prints or displays one of the texts.
func (n *notebook) interruptAt(texts ...string) {
	n.onOutput = func(out session.Output) {
		for _, text := range texts {
			if strings.Contains(out.Text+form(out, "text/plain"), text) {
				n.interrupts <- struct{}{}
			}
		}
	}
}

func TestInterrupt(t *testing.T) {
	t.Parallel()
	const kept = "running\n!Interrupted Interrupted: the cell was interrupted; variables are kept"
	n := open(t)
	n.interruptAt("running", "Interrupt again")
	n.expect("spins := 0\nfunc fib(n int) int { if n < 2 { return n }; return fib(n-1) + fib(n-2) }", "")
	for _, code := range []string{
		"for { spins++ }",
		"fib(200)",
		"time.Sleep(time.Hour)",
		"<-ctx.Done()",
		"var wg sync.WaitGroup\nwg.Go(func() { for {} })\nwg.Wait()",
		"$sleep 1000 #",
	} {
		n.expect("fmt.Println(\"running\")\n"+code+";", strings.Replace(kept, "running\n", "running\n…", 1))
	}
	n.expect("for range 3 { spins++ }\nspins > 3", "=true")

	// A goroutine of an earlier cell is not the one that is being interrupted.
	n.expect("ticks := make(chan int)\ngo func() { for i := 0; ; i++ { select { case ticks <- i: default: runtime.Gosched() } } }()", "")
	n.expect("fmt.Println(\"running\")\nfor {}", kept)
	n.expect("<-ticks > 0", "=true")

	n.expect("fmt.Println(\"running\")\nselect {}", "running\n<The cell has not stopped yet…>!Interrupted …the worker was restarted; variables are lost…")
	n.expect("spins", "!CompileError …undefined: spins…")
	n.expect("1 + 1", "=2")
}

func TestOutputComesAsItHappens(t *testing.T) {
	t.Parallel()
	n := open(t)
	// The cell ends only if its half line arrives while it is still running.
	n.interruptAt("half a line")
	n.expect("go fmt.Fprint(os.Stderr, \"half a line\")\n<-ctx.Done();", "<half a line>!Interrupted …")
}
