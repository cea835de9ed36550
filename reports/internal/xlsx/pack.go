package xlsx

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

// copyInOrder copies a workbook so that the same job gives the same bytes.
// excelize packs streamed sheets, and lists kinds of file, in no fixed order.
func copyInOrder(w io.Writer, workbook []byte) error {
	in, err := zip.NewReader(bytes.NewReader(workbook), int64(len(workbook)))
	if err != nil {
		return err
	}
	out := zip.NewWriter(w)
	const kindsPart = "[Content_Types].xml"
	kinds, err := fs.ReadFile(in, kindsPart)
	if err != nil {
		return err
	}
	part, err := out.Create(kindsPart)
	if err != nil {
		return err
	}
	if _, err := part.Write(sortKinds(kinds)); err != nil {
		return err
	}
	byName := func(a, b *zip.File) int { return strings.Compare(a.Name, b.Name) }
	for _, part := range slices.SortedFunc(slices.Values(in.File), byName) {
		if part.Name == kindsPart {
			continue
		}
		if err := out.Copy(part); err != nil {
			return err
		}
	}
	return out.Close()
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
