//go:build !unix

package toolchain

import "os/exec"

func makePrivate(string) error { return Supported() }

func ownGroup(*exec.Cmd) {}
