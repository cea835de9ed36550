package xlsx

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"
)

// repack copies a workbook with its data sheets' rows put in, and so that the same job gives
// the same bytes: excelize packs streamed sheets, and lists kinds of file, in no fixed order.
func repack(w io.Writer, workbook []byte, bodies map[string]func(io.Writer) error) error {
	in, err := zip.NewReader(bytes.NewReader(workbook), int64(len(workbook)))
	if err != nil {
		return err
	}
	out := zip.NewWriter(w)
	// This packs several times faster than the standard library does, into much the same size.
	packer, err := flate.NewWriter(nil, 3)
	if err != nil {
		return err
	}
	out.RegisterCompressor(zip.Deflate, func(part io.Writer) (io.WriteCloser, error) {
		packer.Reset(part)
		return packer, nil
	})
	// The list of kinds comes first, as its name begins with a bracket.
	for _, part := range slices.SortedFunc(slices.Values(in.File), func(a, b *zip.File) int { return strings.Compare(a.Name, b.Name) }) {
		content, err := fs.ReadFile(in, part.Name)
		if err != nil {
			return err
		}
		if part.Name == "[Content_Types].xml" {
			content = sortKinds(content)
		}
		if err := writePart(out, part.Name, content, bodies[part.Name]); err != nil {
			return err
		}
	}
	return out.Close()
}

// writePart writes the body, if there is one, after the content's first row.
func writePart(out *zip.Writer, name string, content []byte, body func(io.Writer) error) error {
	w, err := out.Create(name)
	if err != nil {
		return err
	}
	if body != nil {
		heading := bytes.Index(content, []byte("</row>")) + len("</row>")
		if _, err := w.Write(content[:heading]); err != nil {
			return err
		}
		if err := body(w); err != nil {
			return err
		}
		content = content[heading:]
	}
	_, err = w.Write(content)
	return err
}

func sortKinds(list []byte) []byte {
	element := regexp.MustCompile(`<Default [^>]*></Default>`)
	sorted := element.FindAll(list, -1)
	slices.SortFunc(sorted, bytes.Compare)
	return element.ReplaceAllFunc(list, func([]byte) (next []byte) {
		next, sorted = sorted[0], sorted[1:]
		return next
	})
}
