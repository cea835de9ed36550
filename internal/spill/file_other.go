//go:build !linux

package spill

// Only Linux has the file so far.
type file struct{ dir string }

func (*file) add(int, []byte) []byte { return nil }
