package unpack

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
)

func gzipped(s string) string {
	var b strings.Builder
	z := gzip.NewWriter(&b)
	_, _ = io.WriteString(z, s)
	z.Close()
	return b.String()
}

func zstded(s string) string {
	z, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	return string(z.EncodeAll([]byte(s), nil))
}

func wide(s string, order unicode.Endianness, mark unicode.BOMPolicy) string {
	out, _ := unicode.UTF16(order, mark).NewEncoder().String(s)
	return out
}

func all(in io.Reader) (string, error) {
	r, err := Open(in)
	if err != nil {
		return "", err
	}
	defer r.Close()
	out, err := io.ReadAll(r)
	return string(out), err
}

func long() string {
	var b strings.Builder
	for i := range 100_000 {
		fmt.Fprintln(&b, i*i)
	}
	return b.String()
}

func TestOpen(t *testing.T) {
	const text = `{"name":"训练 😀"}`
	for name, c := range map[string]struct{ in, want string }{
		"plain":        {text, text},
		"bzip2":        {"\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\xa7\x26\xdd\x4e\x00\x00\x00\x00\x80\x00\x0a\x20\x00\x21\x00\x82\xb1\x77\x24\x53\x85\x09\x0a\x72\x6d\xd4\xe0", "{}"},
		"empty":        {"", ""},
		"short":        {"a", "a"},
		"binary":       {"a\x00\x00\x00\x00\x00\x00\x00\x00", "a\x00\x00\x00\x00\x00\x00\x00\x00"},
		"mark":         {"\xef\xbb\xbf" + text, text},
		"utf-16":       {wide(text, unicode.LittleEndian, unicode.UseBOM), text},
		"big-endian":   {wide(text, unicode.BigEndian, unicode.UseBOM), text},
		"gzip":         {gzipped(long()), long()},
		"gzip members": {gzipped("a") + gzipped("b"), "ab"},
		"padded gzip":  {gzipped(text) + strings.Repeat("\x00", 512), text},
		"zstd":         {zstded(text), text},
		"pzstd":        {"\x50\x2a\x4d\x18\x01\x00\x00\x00x" + zstded(text), text},
		"all of them":  {zstded(gzipped(wide(text, unicode.LittleEndian, unicode.UseBOM))), text},
	} {
		if got, err := all(iotest.HalfReader(strings.NewReader(c.in))); got != c.want || err != nil {
			t.Errorf("%s: got %.40q, %v", name, got, err)
		}
	}
}

func TestCutOff(t *testing.T) {
	text := long()
	for _, packed := range []string{gzipped(text), zstded(text)} {
		got, err := all(strings.NewReader(packed[:len(packed)/2]))
		if !errors.Is(err, ErrDamaged) || !errors.Is(err, io.ErrUnexpectedEOF) || len(got) < len(text)/4 || !strings.HasPrefix(text, got) {
			t.Errorf("got %d of %d bytes and %v", len(got), len(text), err)
		}
		if _, err := all(strings.NewReader(packed[:9])); !errors.Is(err, ErrDamaged) {
			t.Errorf("cut in the header: %v", err)
		}
	}
}

func TestFailureOfTheFileIsNotDamage(t *testing.T) {
	broken := errors.New("input/output error")
	_, err := all(io.MultiReader(strings.NewReader(gzipped(long())[:100_000]), iotest.ErrReader(broken)))
	if !errors.Is(err, broken) || errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestLimits(t *testing.T) {
	if _, err := all(strings.NewReader(gzipped(gzipped(gzipped(gzipped("a")))))); !errors.Is(err, ErrTooLarge) {
		t.Errorf("four layers: %v", err)
	}
	r, err := Open(strings.NewReader(strings.Repeat(zstded(strings.Repeat(" ", 4<<20)), 250)))
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	if n, err := io.Copy(io.Discard, r); !errors.Is(err, ErrTooLarge) || n > 2*ratioFrom {
		t.Errorf("read %d bytes of a bomb, then %v", n, err)
	}
}

func TestCloseStopsReading(t *testing.T) {
	in := strings.NewReader(strings.Repeat(gzipped(long()), 10))
	r, err := Open(in)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := io.CopyN(io.Discard, r, 2*aheadFrom); err != nil {
		t.Fatal(err)
	}
	r.Close()
	if _, err := r.Read(make([]byte, 1)); err == nil || in.Len() == 0 {
		t.Errorf("after Close: %v, with %d bytes unread", err, in.Len())
	}
}

func FuzzOpen(f *testing.F) {
	for _, seed := range []string{gzipped("\xff\xfea\x00"), zstded(gzipped("hello")), "\xfe\xff\xd8\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := Open(bytes.NewReader(data))
		if err == nil {
			_, err = io.Copy(io.Discard, io.LimitReader(r, 1<<20))
			r.Close()
		}
		if err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrTooLarge) {
			t.Fatal(err)
		}
	})
}
