//go:build !unix

package main

// Go has no plugins here, and the kernel says so before it would build this.
func main() {}
