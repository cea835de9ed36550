//go:build !unix

package atomicfile

import "os"

// lock has nothing to do on Windows, which will not remove an open file.
func lock(*os.File) bool { return true }
