//go:build unix

package atomicfile

import (
	"errors"
	"os"
	"syscall"
)

// lock marks f as in use until it is closed or its process ends. It reports
// false only if another has done so: some file systems have no locks.
func lock(f *os.File) bool {
	return !errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
