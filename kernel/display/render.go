package display

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"io"
	"maps"
	"reflect"
	"strings"
)

// The methods by which a value shows itself. It may have several.
type (
	// Renderer gives all of its forms, with metadata.
	Renderer = interface{ Render() Data }
	// SimpleRenderer gives all of its forms.
	SimpleRenderer = interface{ SimpleRender() MIMEMap }
	// HTMLer shows itself as HTML.
	HTMLer = interface{ HTML() string }
	// JavaScripter shows itself by a script.
	JavaScripter = interface{ JavaScript() string }
	// JPEGer shows itself as a JPEG image.
	JPEGer = interface{ JPEG() []byte }
	// JSONer shows itself as a JSON object.
	JSONer = interface{ JSON() map[string]any }
	// Latexer shows itself as LaTeX.
	Latexer = interface{ Latex() string }
	// Markdowner shows itself as Markdown.
	Markdowner = interface{ Markdown() string }
	// PNGer shows itself as a PNG image.
	PNGer = interface{ PNG() []byte }
	// PDFer shows itself as a PDF document.
	PDFer = interface{ PDF() []byte }
	// SVGer shows itself as a vector image.
	SVGer = interface{ SVG() string }
)

// Limits on a value shown as text, which is a glance and not an export.
const (
	maxElements = 1000
	maxText     = 100_000
)

// Any returns a string, bytes or a reader's contents as the given MIME type,
// which is guessed from them if it is empty. Other values are shown as by [Auto].
func Any(mimeType string, data any) Data {
	var contents []byte
	switch data := data.(type) {
	case string:
		contents = []byte(data)
	case []byte:
		contents = data
	case io.Reader:
		var err error
		if contents, err = io.ReadAll(data); err != nil {
			return failed(err)
		}
	case io.WriterTo:
		var buffer bytes.Buffer
		if _, err := data.WriteTo(&buffer); err != nil {
			return failed(err)
		}
		contents = buffer.Bytes()
	default:
		if isJSON(mimeType) {
			return MakeData(mimeType, data)
		}
		return render(data)
	}
	if mimeType == "" {
		mimeType = guessType(contents)
	}
	if isJSON(mimeType) {
		return MakeData3(mimeType, string(contents), json.RawMessage(contents))
	}
	return MakeData(mimeType, contents)
}

// Auto returns every form in which a value can show itself, and its text. The
// MIME type of a string or of bytes is guessed.
func Auto(data any) Data {
	switch data.(type) {
	case string, []byte:
		return Any("", data)
	}
	return render(data)
}

func render(value any) Data {
	if v := reflect.ValueOf(value); v.Kind() == reflect.Pointer && v.IsNil() {
		return MakeData(MIMETypeText, "<nil>")
	}
	var data Data
	switch value := value.(type) {
	case Data:
		return value
	case Renderer:
		data = value.Render()
	case SimpleRenderer:
		data.Data = value.SimpleRender()
	}
	forms := MIMEMap{}
	addForm(forms, MIMETypeHTML, value, HTMLer.HTML)
	addForm(forms, MIMETypeJavaScript, value, JavaScripter.JavaScript)
	addForm(forms, MIMETypeJPEG, value, JPEGer.JPEG)
	addForm(forms, MIMETypeJSON, value, JSONer.JSON)
	addForm(forms, MIMETypeLatex, value, Latexer.Latex)
	addForm(forms, MIMETypeMarkdown, value, Markdowner.Markdown)
	addForm(forms, MIMETypePNG, value, PNGer.PNG)
	addForm(forms, MIMETypePDF, value, PDFer.PDF)
	addForm(forms, MIMETypeSVG, value, SVGer.SVG)
	if img, ok := value.(image.Image); ok {
		var encoded bytes.Buffer
		if err := png.Encode(&encoded, img); err != nil {
			return failed(err)
		}
		size := img.Bounds().Size()
		forms[MIMETypePNG], forms[MIMETypeText] = encoded.Bytes(), fmt.Sprintf("image, %d x %d", size.X, size.Y)
		if data.Metadata == nil {
			data.Metadata = MIMEMap{MIMETypePNG: MIMEMap{"width": size.X, "height": size.Y}}
		}
	}
	maps.Copy(forms, data.Data)
	if forms[MIMETypeText] == nil {
		forms[MIMETypeText] = text(value)
	}
	data.Data = forms
	return data
}

func addForm[I, F any](forms MIMEMap, mimeType string, value any, method func(I) F) {
	if value, ok := value.(I); ok {
		forms[mimeType] = method(value)
	}
}

func text(value any) string {
	v, more := reflect.ValueOf(value), ""
	switch value.(type) {
	case fmt.Stringer, fmt.Formatter, error:
	default:
		if v.Kind() == reflect.Func {
			return v.Type().String()
		}
		if v.Kind() == reflect.Slice && v.Len() > maxElements {
			value = v.Slice(0, maxElements).Interface()
			more = fmt.Sprintf("\n(the first %d of %d elements)", maxElements, v.Len())
		}
	}
	s := fmt.Sprintf("%+v", value)
	if len(s) > maxText {
		return fmt.Sprintf("%s\n(the first %d of %d bytes)%s", strings.ToValidUTF8(s[:maxText], ""), maxText, len(s), more)
	}
	return s + more
}

func failed(err error) Data { return MakeData(MIMETypeText, "cannot display: "+err.Error()) }

func isJSON(mimeType string) bool {
	return mimeType == MIMETypeJSON || strings.HasSuffix(mimeType, "+json")
}

// isText tells the types that travel as text from those that travel as base64.
func isText(mimeType string) bool {
	return strings.HasPrefix(mimeType, "text/") || mimeType == MIMETypeSVG || mimeType == MIMETypeJavaScript
}

// guessType knows only what a notebook can draw. net/http knows more, and would
// be linked into every cell that names this package.
func guessType(contents []byte) string {
	head := string(contents[:min(len(contents), 512)])
	for prefix, mimeType := range map[string]string{
		"\x89PNG": MIMETypePNG, "\xff\xd8\xff": MIMETypeJPEG, "GIF87a": "image/gif", "GIF89a": "image/gif", "%PDF-": MIMETypePDF,
	} {
		if strings.HasPrefix(head, prefix) {
			return mimeType
		}
	}
	head = strings.ToLower(strings.TrimSpace(head))
	if strings.HasPrefix(head, "<svg") || strings.HasPrefix(head, "<?xml") && strings.Contains(head, "<svg") {
		return MIMETypeSVG
	}
	for tag := range strings.FieldsSeq("!doctype html head body div span p a b i h1 h2 h3 table ul ol img style script") {
		if strings.HasPrefix(head, "<"+tag+">") || strings.HasPrefix(head, "<"+tag+" ") {
			return MIMETypeHTML
		}
	}
	return MIMETypeText
}
