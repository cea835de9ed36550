//go:build !unix

package main

import "log"

func main() { log.Fatal("the benchmarks need Linux or macOS") }
