package main

import (
	"strings"
	"testing"
)

func TestJSONCannotSteerATerminal(t *testing.T) {
	var out strings.Builder
	if err := printJSON(&out, "数\x1b\u009b2J\u202e\x7fµ"); err != nil || out.String() != `"数\u001b\u009b2J\u202e\u007fµ"`+"\n" {
		t.Errorf("printed %q, %v", out.String(), err)
	}
}
