// Command dist builds the release archives, with checksums and the licences of
// everything that the binary holds. Run it from the module's root.
//
//	go run ./tools/dist [-o DIR] [OS/ARCH ...]
package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rankbook/rankbook/internal/atomicfile"
	"github.com/rankbook/rankbook/internal/version"
)

var allPlatforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}

func main() {
	log.SetFlags(0)
	out := flag.String("o", "dist", "folder for the archives")
	flag.Parse()
	platforms := flag.Args()
	if len(platforms) == 0 {
		platforms = allPlatforms
	}
	if err := release(*out, platforms); err != nil {
		log.Fatal("dist: ", err)
	}
}

func release(out string, platforms []string) error {
	var sums bytes.Buffer
	for _, platform := range platforms {
		system, arch, ok := strings.Cut(platform, "/")
		if !ok {
			return fmt.Errorf("%q is no platform; write it as in linux/amd64", platform)
		}
		dir, err := os.MkdirTemp("", "rankbook-dist")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		name := fmt.Sprintf("rankbook_%s_%s_%s", version.Number, system, arch)
		if err := stage(filepath.Join(dir, name), target{system, arch}); err != nil {
			return err
		}
		pack, archive := packTar, name+".tar.gz"
		if system == "windows" {
			pack, archive = packZip, name+".zip"
		}
		sum := sha256.New()
		err = atomicfile.Write(context.Background(), filepath.Join(out, archive), func(w io.Writer) error {
			return pack(io.MultiWriter(w, sum), os.DirFS(dir))
		})
		if err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sum.Sum(nil), archive)
		log.Println(filepath.Join(out, archive))
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums.Bytes(), 0o644)
}

type target struct{ system, arch string }

// goTool runs the go command for the target and returns what it printed.
func (t target) goTool(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+t.system, "GOARCH="+t.arch)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s for %s/%s: %w", args[0], t.system, t.arch, err)
	}
	return string(out), nil
}

// stage fills dir with what one archive holds.
func stage(dir string, t target) error {
	if _, err := t.goTool("build", "-trimpath", "-ldflags=-s -w", "-o", dir+string(filepath.Separator), "./cmd/rankbook"); err != nil {
		return err
	}
	for _, folder := range []string{"docs", "notebooks"} {
		if err := os.CopyFS(filepath.Join(dir, folder), os.DirFS(folder)); err != nil {
			return err
		}
	}
	for _, file := range []string{"README.md", "LICENSE"} {
		if err := copyFile(file, filepath.Join(dir, file)); err != nil {
			return err
		}
	}
	return copyLicences(filepath.Join(dir, "third-party-licences"), t)
}

func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o644)
}
