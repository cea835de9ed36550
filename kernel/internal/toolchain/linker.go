package toolchain

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// linkerOptions returns the quickest options that the C compiler has for
// linking. That is most of a cell's time, and gold takes half as long as GNU ld.
func (t *Toolchain) linkerOptions(ctx context.Context, compiler string) string {
	for _, options := range []string{
		"-fuse-ld=gold -fno-use-linker-plugin -Wl,-O0,--hash-style=gnu,--build-id=none",
		"-fuse-ld=gold",
	} {
		if _, err := t.run(ctx, compiler, append(strings.Fields(options), "-Wl,--version")...); err == nil {
			return options
		}
	}
	return ""
}

// rememberingCC stands in for the C compiler. Before each link, Go's linker
// finds out which flags the compiler takes by building trivial.c with each. That
// is a tenth of a cell's time, and the answers never change.
const rememberingCC = `#!/bin/sh
case $* in
*trivial.c) ;;
*) exec CC "$@" ;;
esac
for argument; do flag=$last; last=$argument; done
[ -e "$0$flag.yes" ] && exit 0
[ -e "$0$flag.no" ] && exit 1
said=$(CC "$@" 2>&1) || said=unknown
case $said in
*unrecognized* | *unknown*) true >"$0$flag.no"; exit 1 ;;
esac
true >"$0$flag.yes"
exit 0
`

// linkFlags returns the flags for Go's linker in a workspace's folder.
func (t *Toolchain) linkFlags(dir string) ([]string, error) {
	flags := []string{"-s", "-w", "-compressdwarf=false"}
	if t.linking != "" {
		flags = append(flags, "-extldflags="+t.linking)
	}
	if runtime.GOOS != "linux" || strings.Contains(dir, `"`) {
		return append(flags, "-extld", t.CC), nil
	}
	script := filepath.Join(dir, "cc")
	err := os.WriteFile(script, []byte(strings.ReplaceAll(rememberingCC, "CC ", t.CC+" ")), 0o700)
	return append(flags, "-extld", `"`+script+`"`), err
}
