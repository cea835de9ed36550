package main

import (
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rankbook/rankbook/internal/notice"
)

func TestNotebooksNameAnOptionForEveryFlag(t *testing.T) {
	notice.Listen(func(string) {})
	defer notice.Listen(nil)
	cmd := &cobra.Command{}
	new(input).declareOptions(cmd)
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if flag := "--" + f.Name; notice.Reword(flag) == flag {
			t.Errorf("name the field for %s in internal/notice", flag)
		}
	})
}
