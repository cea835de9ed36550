package input

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
)

// An archive too large to hold is read by cursors, and must not be started again for each file.
func TestLargeTarIsReadInLinearTime(t *testing.T) {
	defer func(old int64) { holdBudget = old }(holdBudget)
	holdBudget = 0
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	w := tar.NewWriter(z)
	const n = 200
	for i := range n {
		content := fmt.Sprint("file ", i)
		_ = w.WriteHeader(&tar.Header{Name: fmt.Sprint(i), Size: int64(len(content))})
		_, _ = io.WriteString(w, content)
	}
	_, _ = w.Close(), z.Close()
	archive, starts := FromBytes("a.tgz", packed.Bytes()), 0
	open := archive.open
	archive.open = func() (io.ReadCloser, error) { starts++; return open() }

	var s Search
	defer s.Close()
	files, cutShort, err := s.Archive(t.Context(), archive)
	if err != nil || cutShort || len(files) != n {
		t.Fatalf("%d files, cut short %v, %v", len(files), cutShort, err)
	}
	for i := range n {
		i ^= 3 // as a rank's files are: near each other, but not in the order of reading
		if data, err := files[i].ReadAll(t.Context(), 100); err != nil || string(data) != fmt.Sprint("file ", i) {
			t.Fatalf("file %d is %q, %v", i, data, err)
		}
	}
	if starts > 8 {
		t.Errorf("the archive was started %d times", starts)
	}
}

func zipOf(headers ...*zip.FileHeader) *File {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for _, h := range headers {
		_, _ = w.CreateRaw(h)
	}
	_ = w.Close()
	return FromBytes("a.zip", b.Bytes())
}

func TestZipThatWouldGrowPastTheLimitIsRefusedUnread(t *testing.T) {
	_, _, err := new(Search).Archive(t.Context(), zipOf(&zip.FileHeader{Name: "a.json", Method: zip.Deflate, UncompressedSize64: 1 << 30}))
	if !errors.Is(err, ErrLimit) {
		t.Errorf("the error is %v", err)
	}
}

func TestZipNamesAndPasswords(t *testing.T) {
	files, _, err := new(Search).Archive(t.Context(), zipOf(&zip.FileHeader{Name: "数据\\a.json", Flags: 1}))
	if err != nil || len(files) != 1 || files[0].Name != "a.zip/数据/a.json" {
		t.Fatalf("got %v, %v", files, err)
	}
	if _, err := files[0].Head(t.Context()); err == nil || !strings.Contains(err.Error(), "password") {
		t.Errorf("the error is %v", err)
	}
}
