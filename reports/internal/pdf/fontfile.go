package pdf

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/image/font/sfnt"
)

// face is one TrueType font.
type face struct {
	family string // its name within the document
	data   []byte
	font   *sfnt.Font
}

// has reports whether the face can print r. gofpdf knows only the Basic Multilingual Plane.
func (f *face) has(r rune) bool {
	if f == nil || r >= 0xFFFF {
		return false
	}
	glyph, err := f.font.GlyphIndex(nil, r)
	return err == nil && glyph != 0
}

func newFace(family string, data []byte) (*face, error) {
	data, err := firstFace(data)
	if err != nil {
		return nil, err
	}
	font, err := sfnt.Parse(data)
	if err != nil {
		return nil, errNotTrueType
	}
	return &face{family, data, font}, nil
}

func readFace(path string) (*face, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the font %s: %w; check the path", path, errors.Unwrap(err))
	}
	f, err := newFace("extra", data)
	if err != nil {
		return nil, fmt.Errorf("cannot use the font %s: %w; give a .ttf or .ttc file such as WenQuanYi Micro Hei", path, err)
	}
	return f, nil
}

var errNotTrueType = errors.New("it is not a font with TrueType outlines")

// firstFace returns a font as a file of its own, lifting the first face out of
// a collection, since gofpdf reads neither collections nor PostScript outlines.
func firstFace(data []byte) ([]byte, error) {
	const headerSize, entrySize = 12, 16
	order := binary.BigEndian
	start := int64(0)
	if len(data) >= 16 && string(data[:4]) == "ttcf" {
		start = int64(order.Uint32(data[12:]))
	}
	if start+headerSize > int64(len(data)) {
		return nil, errNotTrueType
	}
	end := start + headerSize + entrySize*int64(order.Uint16(data[start+4:]))
	if end > int64(len(data)) {
		return nil, errNotTrueType
	}
	out, outlines := bytes.Clone(data[start:end]), false
	for entry := headerSize; int64(entry) < end-start; entry += entrySize {
		offset, length := int64(order.Uint32(out[entry+8:])), int64(order.Uint32(out[entry+12:]))
		if offset+length > int64(len(data)) || len(out) > 2*len(data) {
			return nil, errNotTrueType
		}
		outlines = outlines || string(out[entry:entry+4]) == "glyf"
		order.PutUint32(out[entry+8:], uint32(len(out)))
		out = append(out, data[offset:offset+length]...)
		out = append(out, make([]byte, -len(out)&3)...)
	}
	if !outlines {
		return nil, errNotTrueType
	}
	return out, nil
}

// systemFace returns an installed font that can print r, or nil.
func systemFace(r rune) *face {
	windows := filepath.Join(os.Getenv("WINDIR"), "Fonts")
	for _, pattern := range []string{
		"/usr/share/fonts/*/*/wqy-*.tt[cf]",
		"/usr/share/fonts/*/wqy-*.tt[cf]",
		"/usr/share/fonts/*/*/DroidSansFallback*.ttf",
		"/usr/share/fonts/*/DroidSansFallback*.ttf",
		"/usr/share/fonts/*/*/uming.ttc",
		"/System/Library/Fonts/Supplemental/Arial Unicode.ttf",
		"/Library/Fonts/Arial Unicode.ttf",
		filepath.Join(windows, "msyh.tt[cf]"),
		filepath.Join(windows, "simhei.ttf"),
		filepath.Join(windows, "simsun.ttc"),
	} {
		paths, _ := filepath.Glob(pattern) // the patterns are well formed
		for _, path := range paths {
			if f, err := readFace(path); err == nil && f.has(r) {
				return f
			}
		}
	}
	return nil
}
