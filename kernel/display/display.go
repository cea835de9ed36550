// Package display shows rich output in a notebook. It needs no import in a cell,
// and has the names that gophernotes notebooks use.
//
// A cell shows the value of its last expression, and Display(v) shows one
// earlier. A value chooses its own look by having any of the methods of
// [HTMLer], [SVGer] and their like, by being an [image.Image], or by being a
// [Data] made by one of the functions here. Anything else is shown as text.
package display

import (
	"errors"
	"fmt"
	"image"
	"os"
	"strings"

	"github.com/rankbook/rankbook/kernel/internal/link"
	"github.com/rankbook/rankbook/kernel/internal/outlet"
)

// The MIME types that notebooks can show.
const (
	MIMETypeHTML       = "text/html"
	MIMETypeJavaScript = "application/javascript"
	MIMETypeJPEG       = "image/jpeg"
	MIMETypeJSON       = "application/json"
	MIMETypeLatex      = "text/latex"
	MIMETypeMarkdown   = "text/markdown"
	MIMETypePNG        = "image/png"
	MIMETypePDF        = "application/pdf"
	MIMETypeSVG        = "image/svg+xml"
	MIMETypeText       = "text/plain"
)

// MIMEMap holds one thing in several forms, by MIME type.
type MIMEMap = map[string]any

// Data is something to show. The viewer picks the richest form that it can draw.
type Data = struct {
	Data      MIMEMap
	Metadata  MIMEMap
	Transient MIMEMap
}

// MakeData returns data of the given MIME type, with a text form made from it.
func MakeData(mimeType string, data any) Data {
	if raw, ok := data.([]byte); ok && isText(mimeType) {
		data = string(raw)
	}
	if raw, ok := data.([]byte); ok {
		return MakeData3(mimeType, fmt.Sprintf("%s, %d bytes", mimeType, len(raw)), data)
	}
	return MakeData3(mimeType, fmt.Sprint(data), data)
}

// MakeData3 returns data of the given MIME type, with the given text form.
func MakeData3(mimeType, plaintext string, data any) Data {
	forms := MIMEMap{MIMETypeText: plaintext}
	forms[mimeType] = data
	return Data{Data: forms}
}

// MIME returns data in several forms, with metadata by MIME type.
func MIME(data, metadata MIMEMap) Data { return Data{Data: data, Metadata: metadata} }

// File returns a file's contents. An empty mimeType is guessed from them.
func File(mimeType, path string) Data {
	contents, err := os.ReadFile(path)
	if err != nil {
		return failed(err)
	}
	return Any(mimeType, contents)
}

// HTML returns a fragment of HTML.
func HTML(html string) Data { return MakeData(MIMETypeHTML, html) }

// Image returns an image, encoded as PNG.
func Image(img image.Image) Data { return Auto(img) }

// JavaScript returns a script, which a viewer runs only in a trusted notebook.
func JavaScript(script string) Data { return MakeData(MIMETypeJavaScript, script) }

// JPEG returns an encoded JPEG image.
func JPEG(jpeg []byte) Data { return MakeData(MIMETypeJPEG, jpeg) }

// JSON returns an object, which JupyterLab shows as a tree that folds.
func JSON(json map[string]any) Data { return MakeData(MIMETypeJSON, json) }

// Latex returns a formula, set as in a line of text.
func Latex(latex string) Data {
	return MakeData3(MIMETypeLatex, latex, "$"+strings.Trim(latex, "$")+"$")
}

// Markdown returns text in Markdown.
func Markdown(markdown string) Data { return MakeData(MIMETypeMarkdown, markdown) }

// Math returns a formula, set on a line of its own.
func Math(latex string) Data {
	return MakeData3(MIMETypeLatex, latex, "$$"+strings.Trim(latex, "$")+"$$")
}

// PDF returns a PDF document.
func PDF(pdf []byte) Data { return MakeData(MIMETypePDF, pdf) }

// PNG returns an encoded PNG image.
func PNG(png []byte) Data { return MakeData(MIMETypePNG, png) }

// SVG returns a vector image.
func SVG(svg string) Data { return MakeData(MIMETypeSVG, svg) }

// Show shows a value below the running cell. Display, in a cell, is the same.
func Show(value any) error { return send(link.Display, Auto(value)) }

// Update shows a value in the output named id. The first call with an id in a
// cell makes that output; later ones, from that cell, replace its contents.
func Update(id string, value any) error {
	data := Auto(value)
	data.Transient = MIMEMap{"display_id": id}
	return send(link.Update, data)
}

// Clear removes what the running cell has shown so far.
func Clear() error { return send(link.Clear, Data{}) }

func send(kind link.Kind, data Data) error {
	if outlet.Send == nil {
		return errors.New("display: not running in a notebook")
	}
	return outlet.Send(kind, data.Data, data.Metadata, data.Transient)
}
