package session

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rankbook/rankbook/kernel/internal/cell"
	"github.com/rankbook/rankbook/kernel/internal/link"
	"github.com/rankbook/rankbook/kernel/internal/toolchain"
)

// Failure is why a cell did not run to its end, in Jupyter's terms.
type Failure struct {
	Name      string   `json:"ename"`
	Value     string   `json:"evalue"`
	Traceback []string `json:"traceback"` // viewers show this alone, so it says everything
}

const (
	variablesLost = "; variables are lost, so run the earlier cells again"
	maxFaults     = 10
	maxFrames     = 20
)

func newFailure(name, value string) *Failure {
	return &Failure{name, value, []string{name + ": " + value}}
}

var compilerLine = regexp.MustCompile(`(?m)(In\[[^\]]*\]):(\d+)(?::(\d+))?: (.*(?:\n\t.*)*)`)

// explain reports why a cell could not be compiled.
func (s *Session) explain(err error) *Failure {
	if errors.Is(err, context.Canceled) {
		return newFailure("Interrupted", "the cell was interrupted before it ran")
	}
	var faults cell.Errors
	if tool := (*toolchain.ToolError)(nil); errors.As(err, &tool) {
		for _, m := range compilerLine.FindAllStringSubmatch(tool.Output, -1) {
			// Rewriting has moved things along the line, so the column is not the cell's.
			line, _ := strconv.Atoi(m[2])
			faults = append(faults, cell.Error{Cell: m[1], Line: line, Message: cell.Tidy(m[4])})
		}
	}
	if len(faults) == 0 && !errors.As(err, &faults) {
		return newFailure("Error", err.Error())
	}
	failure := &Failure{Name: "CompileError"}
	for i, fault := range faults[:min(len(faults), maxFaults)] {
		place := fmt.Sprintf("%s:%d", fault.Cell, fault.Line)
		if fault.Column > 0 {
			place += fmt.Sprintf(":%d", fault.Column)
		}
		text := place + ": " + fault.Message
		if i == 0 {
			failure.Value = text
		}
		failure.Traceback = append(append(failure.Traceback, text), s.quote(fault.Cell, fault.Line, fault.Column)...)
	}
	if more := len(faults) - maxFaults; more > 0 {
		failure.Traceback = append(failure.Traceback, fmt.Sprintf("and %d more", more))
	}
	return failure
}

// quote returns a line of a cell, with a mark under the column if that is known.
func (s *Session) quote(name string, line, column int) []string {
	lines := strings.Split(s.sources[name], "\n")
	if line < 1 || line > len(lines) {
		return nil
	}
	text := strings.TrimRight(lines[line-1], "\r")
	quoted := []string{"    " + strings.TrimLeft(text, " \t")}
	if column > 0 && column <= len(text)+1 {
		before := []rune(strings.TrimLeft(text[:column-1], " \t"))
		quoted = append(quoted, strings.Repeat(" ", 4+len(before))+"^")
	}
	return quoted
}

func (s *Session) explainRun(name string, reported *link.Failure) *Failure {
	if reported == nil {
		return nil
	}
	message := reported.Message
	if strings.Contains(message, "(types from different") && strings.Contains(message, "notebook.") {
		message += "; the value was made with an earlier version of the type, so run the cell that made it again"
	}
	source := strings.Split(s.sources[name], "\n")
	if line := reported.Line; line > 0 && line <= len(source) {
		failure := newFailure(reported.Name, fmt.Sprintf("%s:%d:%d: %s", name, line, reported.Column, message))
		characters := []rune(source[line-1])
		before := string(characters[:min(reported.Column-1, len(characters))])
		failure.Traceback = append(failure.Traceback, s.quote(name, line, len(before)+1)...)
		return failure
	}
	failure := newFailure(reported.Name, message)
	if reported.Name != "SQLError" { // whose frames are those of generated code
		s.addFrames(failure, reported.Stack)
	}
	return failure
}

func (s *Session) addFrames(failure *Failure, stack []link.Frame) {
	stack = slices.Compact(stack) // recursion
	for _, frame := range stack[:min(len(stack), maxFrames)] {
		name := path.Base(frame.File)
		if _, inCell := s.sources[name]; !inCell {
			name = frame.File
		}
		text := fmt.Sprintf("  at %s:%d", name, frame.Line)
		if function := cell.Tidy(frame.Function); function != "" && function != "cell" {
			text += ", in " + path.Base(function)
		}
		failure.Traceback = append(append(failure.Traceback, text), s.quote(name, frame.Line, 0)...)
	}
}

// crash is how a worker ended.
type crash struct {
	Value string
	stack []link.Frame
}

var (
	crashStart  = regexp.MustCompile(`(?m)^(runtime: goroutine stack exceeds|fatal error: |panic: )`)
	crashReason = regexp.MustCompile(`(?m)^(?:fatal error: (.*)|(panic: .*))`)
	crashFrame  = regexp.MustCompile(`(In\[[^\]]*\]):(\d+)`)
)

// readCrash shortens the pages that Go's runtime prints as it dies.
func readCrash(report, exit string) crash {
	c := crash{Value: exit}
	if m := crashReason.FindStringSubmatch(report); m != nil {
		c.Value = m[1] + m[2]
	}
	for _, m := range crashFrame.FindAllStringSubmatch(report, -1) {
		line, _ := strconv.Atoi(m[2])
		if frame := (link.Frame{File: m[1], Line: line}); !slices.Contains(c.stack, frame) {
			c.stack = append(c.stack, frame)
		}
	}
	if exit == "signal: killed" {
		c.Value = "it was killed, most likely for want of memory"
	}
	return c
}

func (s *Session) explainCrash(c crash) *Failure {
	failure := newFailure("WorkerDied", "the worker ended ("+c.Value+") and is restarted"+variablesLost)
	s.addFrames(failure, c.stack)
	return failure
}
