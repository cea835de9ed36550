package ipynb

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"go/scanner"
	"go/token"
	"html"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	markdownhtml "github.com/yuin/goldmark/renderer/html"

	"github.com/rankbook/rankbook/internal/chart/echarts"
)

//go:embed page.css
var style string

// Page says how to lay a notebook out.
type Page struct {
	Title    string // for a notebook with no heading
	HideCode bool
	Stopped  string // why the run did not reach the end, if it did not
}

// WriteHTML writes the notebook as one page that needs no network. HTML in its
// Markdown and outputs is kept as it is: whoever runs a notebook trusts it.
func (n *Notebook) WriteHTML(w io.Writer, page Page) error {
	var body strings.Builder
	if page.Stopped != "" {
		fmt.Fprintf(&body, "<p class=\"stopped\"><b>This notebook did not run to its end.</b> %s</p>\n", html.EscapeString(page.Stopped))
	}
	for _, c := range n.Cells {
		switch c.Type {
		case "markdown":
			fmt.Fprintf(&body, "<section class=\"markdown\">\n%s</section>\n", markdown(withAttachments(c)))
		case "code":
			body.WriteString("<section class=\"code\">\n")
			if !page.HideCode && strings.TrimSpace(string(c.Source)) != "" {
				fmt.Fprintf(&body, "<pre class=\"source\">%s</pre>\n", highlight(string(c.Source)))
			}
			for _, out := range c.Outputs {
				fmt.Fprintf(&body, "<div class=\"output\">%s</div>\n", out.html())
			}
			body.WriteString("</section>\n")
		}
	}
	script := ""
	if strings.Contains(body.String(), echarts.Marker) {
		script = "<script>" + echarts.Script() + "</script>\n"
	}
	_, err := fmt.Fprintf(w, `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%s</title>
<style>
%s</style>
%s</head>
<body>
<main>
%s</main>
</body>
</html>
`, html.EscapeString(n.title(page.Title)), style, script, body.String())
	return err
}

func (n *Notebook) title(otherwise string) string {
	for _, c := range n.Cells {
		if heading, ok := strings.CutPrefix(string(c.Source), "# "); ok && c.Type == "markdown" {
			heading, _, _ = strings.Cut(heading, "\n")
			return heading
		}
	}
	return otherwise
}

func withAttachments(c *Cell) string {
	source := string(c.Source)
	// Longest first, as one name may begin another.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(c.Attachments))) {
		for _, mimeType := range slices.Sorted(maps.Keys(c.Attachments[name])) {
			source = strings.ReplaceAll(source, "attachment:"+name, dataURL(mimeType, text(c.Attachments[name][mimeType])))
		}
	}
	return source
}

func markdown(source string) string {
	var b strings.Builder
	converter := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(markdownhtml.WithUnsafe()))
	if err := converter.Convert([]byte(source), &b); err != nil {
		return preformatted("", source)
	}
	return b.String()
}

func text(form json.RawMessage) string {
	var t Text
	if json.Unmarshal(form, &t) != nil {
		return string(form)
	}
	return string(t)
}

func dataURL(mimeType, contents string) string {
	if mimeType == "image/svg+xml" && strings.Contains(contents, "<") {
		contents = base64.StdEncoding.EncodeToString([]byte(contents))
	}
	return html.EscapeString("data:" + mimeType + ";base64," + strings.Join(strings.Fields(contents), ""))
}

var terminalCodes = regexp.MustCompile("\x1b\\[[0-9;]*[A-Za-z]")

func preformatted(class, text string) string {
	return fmt.Sprintf("<pre class=%q>%s</pre>", class, html.EscapeString(terminalCodes.ReplaceAllString(text, "")))
}

// html returns the richest form of an output that a page can show by itself.
func (o *Output) html() string {
	switch o.Type {
	case "stream":
		return preformatted(o.Name, string(o.Text))
	case "error":
		return preformatted("error", strings.Join(o.Traceback, "\n"))
	}
	for _, mimeType := range []string{
		"text/html", "text/markdown", "image/svg+xml", "image/png", "image/jpeg", "image/gif",
		"application/pdf", "application/javascript", "application/json",
	} {
		form, ok := o.Data[mimeType]
		if !ok {
			continue
		}
		switch mimeType {
		case "text/html":
			return text(form)
		case "text/markdown":
			return `<div class="markdown">` + markdown(text(form)) + "</div>"
		case "application/pdf":
			return `<a download="output.pdf" href="` + dataURL(mimeType, text(form)) + `">PDF document</a>`
		case "application/javascript":
			return "<script>(function (element) {\n" + strings.ReplaceAll(text(form), "</script", `<\/script`) + "\n})(document.currentScript.parentElement)</script>"
		case "application/json":
			var indented bytes.Buffer
			_ = json.Indent(&indented, form, "", "  ") // it was parsed to get here
			return preformatted("", indented.String())
		}
		return `<img alt="output" src="` + dataURL(mimeType, text(form)) + `">`
	}
	return preformatted("", text(o.Data["text/plain"]))
}

// highlight returns Go as HTML, with classes on keywords, literals and comments.
func highlight(source string) string {
	source = strings.ReplaceAll(source, "\r", "")
	var b strings.Builder
	var s scanner.Scanner
	file := token.NewFileSet().AddFile("", -1, len(source))
	s.Init(file, []byte(source), nil, scanner.ScanComments)
	for from := 0; ; {
		pos, tok, lit := s.Scan()
		var class string
		switch {
		case tok == token.EOF:
			return b.String() + html.EscapeString(source[from:])
		case tok.IsKeyword():
			class = "keyword"
		case tok == token.COMMENT:
			class = "comment"
		case tok.IsLiteral() && tok != token.IDENT:
			class = "literal"
		default:
			continue
		}
		at := file.Offset(pos)
		fmt.Fprintf(&b, "%s<span class=%q>%s</span>", html.EscapeString(source[from:at]), class, html.EscapeString(lit))
		from = at + len(lit)
	}
}
