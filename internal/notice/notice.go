// Package notice lets the libraries speak to a notebook's author. Elsewhere it
// does nothing, since libraries do not print.
package notice

import (
	"cmp"
	"regexp"
	"sync"
)

// Show is set by the notebook's worker before any cell runs. It is nil in other programs.
var Show func(message string)

// Warn tells of an argument that is probably a mistake, where the function has
// no error to return and its result may be summed or counted without being looked at.
func Warn(message string) {
	if Show != nil {
		Show(message)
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

// flags also matches a quoted command line, so that the flags in one stay as they are.
var flags = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:'|&#39;)rankbook [^'&\n]*|\B--[a-z][a-z-]*`)
})

// Reword returns a message that names options in place of command-line flags,
// if it is to be read in a notebook, and otherwise the message as it is.
func Reword(message string) string {
	if Show == nil {
		return message
	}
	return flags().ReplaceAllStringFunc(message, func(flag string) string { return cmp.Or(options[flag], flag) })
}
