package html

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"html/template"
	"regexp"
	"strings"

	"github.com/rankbook/rankbook/internal/chart/echarts"
	"github.com/rankbook/rankbook/internal/chart/model"
	"github.com/rankbook/rankbook/internal/chart/svg"
	"github.com/rankbook/rankbook/internal/text"
)

// markup is HTML in which every name has been escaped.
type markup = template.HTML

// escape makes any text safe in an element or a quoted attribute.
func escape(s string) string { return template.HTMLEscapeString(text.Clean(s)) }

var backquoted = regexp.MustCompile("`([^`]*)`")

// prose escapes a sentence, and sets the names that it has in backquotes as code.
func prose(s string) string {
	return backquoted.ReplaceAllString(escape(text.Truncate(s, longestText)), "<code>$1</code>")
}

// section is a part of the page with an entry in the menu.
type section struct {
	ID, Menu, Title, Lead string
	Findings              []finding
	Panels                []panel
}

// panel is one box of a section.
type panel struct {
	Class   string
	Content markup // for the whole job
	draw    func(scope) markup
}

// whole returns a panel that is about the whole job, whichever ranks are chosen.
func whole(parts ...markup) panel { return panel{Class: "whole", Content: join(parts...)} }

// following returns a panel that the page's script narrows to the chosen ranks:
// tables with a rank column, heat maps, the tree and the timeline.
func following(parts ...markup) panel { return panel{Content: join(parts...)} }

// scoped returns a panel that is drawn once for each set of ranks that can be chosen.
func scoped(draw func(scope) markup) panel { return panel{Class: "scoped", draw: draw} }

// half puts a panel beside the next on a wide window.
func (p panel) half() panel {
	p.Class += " half"
	return p
}

func join(parts ...markup) markup {
	var b strings.Builder
	for _, part := range parts {
		b.WriteString(string(part))
	}
	return markup(b.String())
}

// chart returns a chart that the script draws, with an image for viewers that run none.
func chart(f model.Figure) markup {
	return scriptedChart(f, "<noscript>"+svg.Render(f)+"</noscript>")
}

// chart leaves the image out of every scope but the whole job, since only a script can choose another.
func (s scope) chart(f model.Figure) markup {
	if s.isJob() {
		return chart(f)
	}
	return scriptedChart(f, "")
}

func scriptedChart(f model.Figure, fallback string) markup {
	return markup(`<div class="chart"><script type="application/json">` + string(echarts.JSON(f)) + `</script>` + fallback + `</div>`)
}

// option is one of several charts that share a place.
type option struct {
	key, label string
	figure     model.Figure
}

// chartChoice returns buttons, named by id, that choose between charts.
func chartChoice(id, prompt string, options []option) markup {
	var buttons, charts strings.Builder
	for i, o := range options {
		if i == 0 {
			charts.WriteString("<div>" + string(chart(o.figure)) + "</div>")
		} else {
			charts.WriteString("<div hidden>" + string(deferred(scriptedChart(o.figure, ""))) + "</div>")
		}
		fmt.Fprintf(&buttons, `<label class="control"><input type="radio" name="%s" value="%s" autocomplete="off"%s>%s</label>`, id, o.key, checked(i == 0), escape(o.label))
	}
	return markup(fmt.Sprintf(`<div class="choices needs-script" role="radiogroup" aria-label="%s">%[1]s %s</div><div class="options">%s</div>`,
		escape(prompt), buttons.String(), charts.String()))
}

func checked(on bool) string {
	if on {
		return " checked"
	}
	return ""
}

// folded returns content that shows only its title until it is opened.
func folded(title string, content markup) markup {
	return markup(`<details data-key="`+escape(title)+`"><summary class="title">`+escape(title)+`</summary>`) + deferred(content) + `</details>`
}

// deferred packs long content that starts out of sight, so that a large job's
// page stays small and quick to open. The script unpacks it when it comes into view.
func deferred(content markup) markup {
	const longest = 32 << 10
	if len(content) <= longest {
		return content
	}
	return markup(`<div data-packed="` + base64.StdEncoding.EncodeToString(zipped([]byte(content))) + `"></div>`)
}

func zipped(plain []byte) []byte {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	// Writing to memory cannot fail.
	_, _ = z.Write(plain)
	_ = z.Close()
	return b.Bytes()
}

// list returns a titled list, or nothing if there are no items.
func list(title string, items []string) markup {
	if len(items) == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString("<h3>" + escape(title) + "</h3><ul>")
	for _, item := range items {
		b.WriteString("<li>" + prose(item) + "</li>")
	}
	return markup(b.String() + "</ul>")
}

// nothing says why something has no data.
func nothing(title, why string) markup {
	return markup("<h3>" + escape(title) + `</h3><p class="empty">` + escape(why) + "</p>")
}

// defined returns a label whose definition shows on pointing at it or tabbing to it.
func defined(label, help string) markup {
	if help == "" {
		return markup(escape(label))
	}
	return markup(`<span tabindex="0" data-help="` + escape(help) + `">` + escape(label) + `</span>`)
}
