package session

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rankbook/rankbook/kernel/internal/cell"
	"github.com/rankbook/rankbook/kernel/internal/toolchain"
)

func (s *Session) command(ctx context.Context, command cell.Command) error {
	switch command.Name {
	case "help":
		s.outlet.print(fmt.Sprintf(help, strings.Join(s.packageNames(), " ")))
	case "who":
		for _, line := range s.scope.Names() {
			s.outlet.print(line + "\n")
		}
	case "require":
		if command.Argument == "" {
			return errors.New("%require takes a package and a version, as in %require gonum.org/v1/plot@v0.15.0")
		}
		return s.workspace.Fetch(ctx, command.Argument)
	}
	return nil
}

var question = regexp.MustCompile(`^\s*(\?{0,2})([\pL\pN_.]+)(\?{0,2})\s*$`)

// IsQuestion reports whether a cell is a name with one or two question marks.
func IsQuestion(code string) bool {
	m := question.FindStringSubmatch(code)
	return m != nil && m[1]+m[3] != ""
}

// Question answers such a cell, and reports whether code is one.
func (s *Session) Question(ctx context.Context, code string) (answer string, asked bool) {
	if !IsQuestion(code) {
		return "", false
	}
	m := question.FindStringSubmatch(code)
	if help := s.Inspect(ctx, m[2], len(m[2])); help != nil {
		return help.Text(len(m[1]+m[3]) > 1), true
	}
	return "Nothing is known about " + m[2] + ".", true
}

func (s *Session) packageNames() []string {
	names := toolchain.PublicPackages(s.options.Source)
	for i, path := range names {
		names[i] = path[strings.LastIndexByte(path, '/')+1:]
	}
	slices.Sort(names)
	return names
}

const help = `A cell is Go: imports, declarations and statements in any order. Its last
expression is shown, unless a semicolon follows. "return err" fails the cell.

  job, err := load.Open(ctx, "traces/")   read a job; load.DemoPath is a synthetic one
  job                                     its summary; "job." and Tab lists its tables
  charts.Bounds(job)                      a chart; so are charts.Bars(table, ...) and others
  reports.Write(ctx, job, "out")          the three reports
  load.Options{...}.Open(ctx, "traces/")  what the command line sets with flags

  ctx                    the cell's context; an interrupt cancels it
  Display(v)             show a value now
  name?                  describe a name (Shift-Tab does too; Tab completes)
  $command               run a line in the shell
  %%%%sql [NAME]           first in a cell: the rest is a query, and NAME keeps its result
  %%tables [TABLE]        list what a query can name
  %%cd DIR                change the working folder
  %%require PATH@VERSION  choose the version of a package, before importing it
  %%who                   list what the notebook has declared
  %%help                  this text

Common standard packages need no import, nor do these:
  %s
`
