// Package testprofile writes made-up files of Nsight Systems, XLA and rocprofv3,
// for tests and benchmarks. [Forms] writes one loop of kernels in each form. It
// shares no code with the readers.
package testprofile

import (
	"bufio"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"github.com/klauspost/compress/gzip"
	_ "modernc.org/sqlite" // the driver
)

// A step of the loop has StepKernels kernels and lasts StepNanoseconds. Kernels
// begin 10 µs apart and take 8. Every tenth is an all-reduce that takes 14 on a
// stream of its own, so that 4 are hidden. The last updates the weights.
const (
	StepKernels     = 200
	StepNanoseconds = StepKernels * 10_000
)

// names has the kernels of a layer, and then the one that ends a step.
var names = []string{
	"layer_norm_kernel", "sm90_gemm_bf16_qkv", "rotary_kernel", "flash_fwd_kernel", "ncclDevKernel_AllReduce_Sum_bf16_RING_LL",
	"sm90_gemm_bf16_up", "gelu_kernel", "sm90_gemm_bf16_down", "dropout_kernel", "add_kernel", "adam_kernel",
}

// kernel is one of the loop's. Its launch takes 2 µs.
type kernel struct{ id, name, stream, launch, start, end int }

func loop(n int) iter.Seq[kernel] {
	return func(yield func(kernel) bool) {
		for i := range n {
			start := 1_000_000 + 10_000*i
			k := kernel{id: i + 1, name: i % 10, stream: 1, launch: start - 500_000, start: start, end: start + 8000}
			if k.name == 4 {
				k.stream, k.end = 2, start+14_000
			} else if i%StepKernels == StepKernels-1 {
				k.name = 10
			}
			if !yield(k) {
				return
			}
		}
	}
}

// A Form is one kind of file. Write puts a loop of n kernels at path, and may put companions beside it.
type Form struct {
	File  string
	Write func(path string, n int) error
}

// Forms lists every form that is read.
func Forms() []Form {
	return []Form{
		{"report.sqlite", writeNsight}, {"host.xplane.pb", writeSpace}, {"host.trace.json.gz", writeExport},
		{"7_results.db", writeRocpd}, {"7_results.json.gz", writeRocprofJSON}, {"7_kernel_trace.csv", writeRocprofCSV},
	}
}

// Database makes a SQLite file by running a script.
func Database(path, script string) error { return database(path, script, 0, nil) }

// database then inserts each kernel's rows.
func database(path, script string, n int, inserts map[string]func(kernel) []any) error {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return err
	}
	defer db.Close()
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	if _, err := tx.Exec(script); err != nil {
		return err
	}
	for table, row := range inserts {
		insert, err := tx.Prepare(fmt.Sprintf("INSERT INTO %s VALUES (?%s)", table, strings.Repeat(", ?", len(row(kernel{}))-1)))
		for k := range loop(n) {
			if err == nil {
				_, err = insert.Exec(row(k)...)
			}
		}
		if err != nil {
			return err
		}
	}
	return tx.Commit()
}

// writeText packs the file if its name says so.
func writeText(path string, write func(printf func(string, ...any))) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	var to io.WriteCloser = f
	if strings.HasSuffix(path, ".gz") {
		to = gzip.NewWriter(f)
		defer f.Close()
	}
	w := bufio.NewWriter(to)
	write(func(format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) }) // Flush reports a failure
	return errors.Join(w.Flush(), to.Close())
}
