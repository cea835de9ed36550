package table

import (
	"strings"
	"testing"
)

func TestTwoNamesNeverLookTheSame(t *testing.T) {
	kernels := New("", Column{Name: "kernel", Unit: Name})
	for _, name := range []string{"void gemm<64>(int)", "void gemm<128>(int)", "void gemm<64>(int)", "void add<4>(int)"} {
		kernels.Add(name)
	}
	if got, want := kernels.String(), "Kernel\ngemm [64]\ngemm [128]\ngemm [64]\nadd"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if html := kernels.HTML(); !strings.Contains(html, ">gemm [128]<") {
		t.Errorf("got %s", html)
	}
	if got := kernels.ShortNames(20).Row(0).Text("kernel"); got != "void gemm<64>(int)" {
		t.Errorf("the value became %q", got)
	}
}
