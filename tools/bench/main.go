//go:build unix

// Command bench measures rankbook against its targets for speed and memory, and
// exits with 1 if it misses any. Every target is a ratio of two things measured
// in the same run, or an amount of memory, so it means the same on any machine.
//
//	go run ./tools/bench [-trace FILE] [speed] [memory] [large] [ranks] [stages] [steps] [variety] [long] [digest] [plan] [profilers] [release] [cell] [ascend]
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
)

// cores is what the targets are set for.
const cores = 2

type bench struct {
	program, release, trace, dir string
	missed                       int
}

type part struct {
	name string
	run  func(*bench) error
	// onRequest keeps a part that takes long, or very large inputs, out of a run that names none.
	onRequest bool
}

var parts = []part{
	{name: "speed", run: (*bench).speed},
	{name: "memory", run: (*bench).memory},
	{name: "large", run: (*bench).large},
	{name: "profilers", run: (*bench).profilers},
	{name: "ranks", run: (*bench).ranks},
	{name: "stages", run: (*bench).stages},
	{name: "steps", run: (*bench).steps},
	{name: "variety", run: (*bench).variety},
	{name: "long", run: (*bench).long, onRequest: true},
	{name: "digest", run: (*bench).digest},
	{name: "plan", run: (*bench).plan},
	{name: "release", run: (*bench).againstRelease, onRequest: true},
	{name: "cell", run: (*bench).cell, onRequest: true},
	{name: "ascend", run: (*bench).ascend, onRequest: true},
}

func main() {
	log.SetFlags(0)
	b := new(bench)
	flag.StringVar(&b.program, "program", "bin/rankbook", "the binary to measure")
	flag.StringVar(&b.release, "release", "", "an earlier binary, for the parts steps, release and cell to compare with")
	flag.StringVar(&b.trace, "trace", "../shared/traces/kineto/bench-large/df_index_resolver.json.gz", "a gzipped trace; a synthetic one stands in if it is absent")
	flag.StringVar(&b.dir, "dir", "out/bench", "where generated inputs are kept between runs")
	write := flag.String("write", "", "only write this form of profile into -dir, with as many events as the argument says")
	flag.Parse()
	if *write != "" {
		if err := writeForm(*write, b.dir, flag.Arg(0)); err != nil {
			log.Fatal(err)
		}
		return
	}
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(parts, func(p part) bool { return p.name == name }) {
			log.Fatalf("there is no part %q; give speed, memory, large, ranks, stages, steps, variety, long, digest, plan, profilers, release, cell or ascend", name)
		}
	}
	runtime.GOMAXPROCS(cores)
	if err := b.install(); err != nil {
		log.Fatal(err)
	}
	if _, err := os.Stat(b.trace); err != nil {
		fmt.Printf("%s is absent, so a synthetic trace stands in\n", b.trace)
		if b.trace, err = b.oneRank("small", 8); err != nil {
			log.Fatal(err)
		}
	}
	for _, p := range parts {
		if flag.NArg() == 0 && !p.onRequest || slices.Contains(flag.Args(), p.name) {
			fmt.Printf("\n%s\n", p.name)
			if err := p.run(b); err != nil {
				log.Fatal(err)
			}
		}
	}
	if b.missed > 0 {
		log.Fatalf("\ntargets missed: %d", b.missed)
	}
}

func (b *bench) atMost(what string, got, target float64, unit string) {
	b.judge(what, got, "at most", target, unit, got <= target)
}

func (b *bench) judge(what string, got float64, relation string, target float64, unit string, holds bool) {
	verdict := "holds"
	if !holds {
		verdict = "MISSED"
		b.missed++
	}
	fmt.Printf("  %-46s %8.2f %-5s  %s %.4g: %s\n", what, got, unit, relation, target, verdict)
}
