package input

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
)

func TestLimitOnEntries(t *testing.T) {
	defer func(old int) { entryLimit = old }(entryLimit)
	entryLimit = 5
	for _, n := range []int{5, 6} {
		var b bytes.Buffer
		w := tar.NewWriter(&b)
		var headers []*zip.FileHeader
		for i := range n {
			name := strings.Repeat("a", i+1)
			_ = w.WriteHeader(&tar.Header{Name: name})
			headers = append(headers, &zip.FileHeader{Name: name})
		}
		_ = w.Close()
		for _, f := range []*File{FromBytes("a.tar", b.Bytes()), zipOf(headers...)} {
			files, _, err := new(Search).Archive(t.Context(), f)
			if n == 5 && (err != nil || len(files) != n) || n == 6 && (!errors.Is(err, ErrLimit) || !strings.Contains(err.Error(), "entries")) {
				t.Errorf("%s of %d entries: %d files, %v", f.Name, n, len(files), err)
			}
		}
	}
}

func TestLimitOnWhatIsHeld(t *testing.T) {
	content := strings.Repeat("0123456789", 2000)
	if data, err := readAtMost(iotest.HalfReader(strings.NewReader(content)), 20_000); err != nil || string(data) != content {
		t.Errorf("at the limit: %d bytes, %v", len(data), err)
	}
	long := strings.NewReader(strings.Repeat(content, 100))
	if _, err := readAtMost(long, 20_000); !errors.Is(err, ErrLimit) || long.Size()-int64(long.Len()) > 40_000 {
		t.Errorf("past the limit: %v, with %d bytes unread", err, long.Len())
	}
	stated := &File{Size: 3 << 30, open: func() (io.ReadCloser, error) { return nil, errors.New("it was opened") }}
	if _, err := stated.ReadAll(t.Context(), 2<<30); !errors.Is(err, ErrLimit) || !strings.Contains(err.Error(), "2048 MiB") {
		t.Errorf("a size that is stated: %v", err)
	}
}

func TestHeldZipsShareOneLimit(t *testing.T) {
	plain, _ := zipOf(&zip.FileHeader{Name: "a"}).ReadAll(t.Context(), 1<<10)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(plain)
	_ = w.Close()
	s := Search{heldZips: maxHeldZips - int64(len(plain))*3/2}
	for i, want := range []error{nil, ErrLimit} {
		if _, _, err := s.Archive(t.Context(), FromBytes("a.zip.gz", packed.Bytes())); !errors.Is(err, want) {
			t.Errorf("archive %d: %v, want %v", i, err, want)
		}
	}
}

func TestZipOfAnotherMethod(t *testing.T) {
	const lzma = 14
	files, _, _ := new(Search).Archive(t.Context(), zipOf(&zip.FileHeader{Name: "a.json", Method: lzma}))
	if _, err := files[0].Head(t.Context()); !errors.Is(err, ErrUnpackFirst) {
		t.Errorf("the error is %v", err)
	}
}
