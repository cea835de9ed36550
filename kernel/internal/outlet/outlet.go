// Package outlet joins package display to the worker that sends its outputs.
package outlet

import "github.com/rankbook/rankbook/kernel/internal/link"

// Send is set by the worker before any cell runs. It is nil in other programs.
var Send func(kind link.Kind, data, metadata, transient map[string]any) error
