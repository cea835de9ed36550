// Package notice lets the libraries speak to a notebook's author. Elsewhere it
// does nothing, since libraries do not print.
package notice

import (
	"cmp"
	"regexp"
)

// These are nil outside a notebook. As values, they also keep their code out of every cell's link.
var (
	show   func(message string)
	reword func(message string) string
)

// Listen is called by the notebook's worker before any cell runs. Nil stops it again.
func Listen(f func(message string)) {
	if show, reword = f, nil; f == nil {
		return
	}
	// A quoted command line is matched whole, so that the flags in it stay as they are.
	flags := regexp.MustCompile(`(?:'|&#39;)rankbook [^'&\n]*|\B--[a-z][a-z-]*`)
	reword = func(message string) string {
		return flags.ReplaceAllStringFunc(message, func(flag string) string { return cmp.Or(options[flag], flag) })
	}
}

// Warn tells of an argument that is probably a mistake, where the function has
// no error to return and its result may be summed or counted without being looked at.
func Warn(message string) {
	if show != nil {
		show(message)
	}
}

// options names, for each flag that a message may advise, the field that does the same from Go.
var options = map[string]string{
	"--tp": "Options.TP", "--cp": "Options.CP", "--dp": "Options.DP", "--pp": "Options.PP", "--ep": "Options.EP",
	"--etp": "Options.ETP", "--shapes-from": "Options.ShapesFrom",
	"--order": "Options.Order", "--mesh": "Options.Mesh", "--device": "Options.Device", "--comm-rules": "Options.CommRules",
	"--steps": "Options.Steps", "--step-time": "Options.StepTime", "--step-name": "Options.StepName",
	"--one-off-every": "Options.OneOffEvery", "--tokens-per-step": "Options.TokensPerStep", "--model-flops": "Options.ModelFlops",
	"--ranks": "load.Options.Ranks", "--strict": "load.Options.Strict", "--jobs": "load.Options.Jobs", "--memory": "load.Options.Memory",
	"--font": "reports.Options.Font",
}

// Reword returns a message that names options in place of command-line flags,
// if it is to be read in a notebook, and otherwise the message as it is.
func Reword(message string) string {
	if reword == nil {
		return message
	}
	return reword(message)
}
